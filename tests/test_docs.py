"""Runs the `sh` and `python` blocks of every page, in order, beside a copy of examples/."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from crowdbp.cli import COMMANDS, cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, run, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    variables = {}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), variables)
            continue
        commands = [line for line in code.replace("\\\n", "").splitlines() if line.strip()]
        if all(re.fullmatch(r"crowdbp [^|<>*$;&]*", line) for line in commands):
            for line in commands:  # in this process, which saves a start-up for each
                run(*shlex.split(line, comments=True)[1:])
        else:
            subprocess.run(["bash", "-euc", code], check=True, stdin=subprocess.DEVNULL)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_option_is_documented(name):
    docs = "".join(page.read_text("utf-8") for page in PAGES)
    options = [p.opts for p in cli.get_command(None, name).params if p.opts[0].startswith("-")]
    assert [names for names in options if not any(name in docs for name in names)] == []
