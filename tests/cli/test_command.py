import inspect
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

import crowdbp
from crowdbp.cli import COMMANDS, terminal
from crowdbp.cli.aggregate import command
from crowdbp.errors import InputError
from crowdbp.models import registry
from crowdbp.options import OutputOptions
from crowdbp.runtime import memory
from crowdbp.runtime.progress import step

CROWDBP = [sys.executable, "-m", "crowdbp"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and pipes")


def test_help_imports_nothing_heavy():
    code = (
        "import sys; from crowdbp.cli import cli, COMMANDS\n"
        "for name in ([], *([name] for name in COMMANDS)):\n"
        "    cli([*name, '--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'numba', 'polars', 'narwhals'} & set(sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.count("Usage:") == len(COMMANDS) + 1


def test_gold_that_may_be_repeated_may_be_absent_and_is_never_replaced(run, examples):
    run("plan", "--prior", "0.8:1", "--per-task", 1)
    shutil.copy(examples / "gold.csv", "gold.csv")
    for words in (["plan", examples / "pilot.csv"], ["evaluate", *[examples / "truth.csv"] * 2]):
        assert "is an input" in run(*words, "--gold", "gold.csv", "-o", "gold.csv", status=2).stderr


def test_an_option_given_twice_is_refused(run, examples):
    done = run("aggregate", examples / "answers.csv", "--model", "em", "--model=kos", status=2)
    assert "--model is given 2 times" in done.stderr


def test_every_option_of_the_command_is_a_keyword_of_the_call_and_in_its_help():
    keywords = inspect.signature(crowdbp.aggregate).parameters
    assert list(keywords)[:5] == ["answers", "model", "gold", "prior", "classes"]
    assert {param.name for param in command.params} - {"files"} == set(keywords) - {"answers"}
    assert all(name in crowdbp.aggregate.__doc__ for name in keywords)


def test_the_table_goes_to_standard_output_and_all_else_to_standard_error(run):
    done = run("aggregate", "-", "--model", "majority", stdin="task,worker,label\n007,a,NA\n7,a,\n")
    assert (
        done.stdout == "task,label,confidence,answers,tie,p_NA\n007,NA,0.999999,1,false,0.999999\n"
    )
    assert "1 answer from 1 worker on 1 task, with 1 class." in done.stderr
    assert "Skipped 1 row" in done.stderr


def test_every_output_is_written(run, examples):
    names = [
        name for name, _, _ in OutputOptions.described() if name not in ("labels", "differences")
    ]
    ends = {"summary": "json", "report": "html", "save": "state"}
    paths = {name: f"{name}.{ends.get(name, 'csv')}" for name in names}
    named = [word for name, path in paths.items() for word in ("--" + name.replace("_", "-"), path)]
    inputs = examples / "answers.csv", "--gold", examples / "gold.csv"
    done = run("aggregate", *inputs, "-o", "labels.parquet", "--doubts", 7, *named)
    assert done.stdout == ""
    assert {path.name for path in Path().iterdir()} == {"labels.parquet", *paths.values()}
    summary = json.loads(Path("summary.json").read_text())
    assert [summary[key] for key in ("tasks", "workers", "answers", "gold")] == [400, 20, 2000, 30]
    assert summary["classes"] == ["negative", "neutral", "positive"]
    assert {"skipped", "model", "converged", "sweeps", "krippendorff_alpha"} < set(summary)
    assert (pd.read_parquet("labels.parquet")["confidence"] == 1).sum() == 30
    assert len(pd.read_csv("doubtful_answers.csv")) == 7


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["missing.csv"], "missing.csv"),
        (["a.csv", "--prior", "high"], "prior"),
        (["a.csv", "--model", "kos"], "two classes"),
        (["a.csv", "--threads", "0"], "--threads"),
        (["a.csv", "--workers", "a.csv"], "is an input"),
        (["a.csv", "--workers", "w.txt"], "extension"),
        (["a.csv", "--report", "no/r.html"], "does not exist"),
        (["a.csv", "--summary", "out.csv"], "two outputs"),
        (["a.csv", "--warm-start", "a.csv"], "--save"),
    ],
)
def test_bad_input_gets_status_2_and_leaves_old_outputs_alone(run, args, word):
    Path("a.csv").write_text("task,worker,label\n1,a,x\n1,b,y\n2,a,z\n")
    Path("out.csv").write_text("old")
    assert word in run("aggregate", *args, "-o", "out.csv", status=2).stderr
    assert sorted(map(str, Path().iterdir())) == ["a.csv", "out.csv"]
    assert Path("out.csv").read_text() == "old"


def test_a_class_with_a_comma_can_be_quoted(run):
    text = 'task,worker,label\n1,a,"yes, fully"\n'
    done = run("aggregate", "-", "--classes", 'no, "yes, fully"', stdin=text)
    assert done.stdout.splitlines()[0].endswith('p_no,"p_yes, fully"')


def test_users_text_cannot_drive_the_terminal(capsys):
    with terminal.talking():
        terminal.say("\x1b[2Jgone\x9b")
    assert capsys.readouterr().err == "\\x1b[2Jgone\\x9b\n"


@pytest.mark.parametrize("tty", [True, False])
def test_long_work_shows_progress_and_short_work_does_not(tty, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: tty)
    with terminal.talking():
        step("Sweeping")
        assert capsys.readouterr().err == ""
        monkeypatch.setattr(terminal, "BAR_AFTER", 0)
        monkeypatch.setattr(terminal, "LINE_EVERY", 0)
        step("Sweeping")
    assert "Sweeping: step 2" in capsys.readouterr().err


def test_a_job_too_large_for_memory_is_told_so_before_it_starts(run, examples, monkeypatch):
    monkeypatch.setattr(registry, "memory_needed", lambda *_: 10**15)
    monkeypatch.setattr(registry, "fit", None)
    said = run("aggregate", examples / "answers.csv", status=2).stderr
    assert "needs about 1,000,000.0 GB of memory" in said


@pytest.mark.parametrize(
    ("line", "folder", "files"),
    [
        ("0::/job/step", "job", ("memory.max", "memory.current", "inactive_file")),
        (
            "4:memory:/hidden",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_counts(line, folder, files, tmp_path, monkeypatch):
    (group := tmp_path / folder).mkdir()
    (group / files[0]).write_text("300000000\n")
    (group / files[1]).write_text("250000000\n")
    (group / "memory.stat").write_text(f"anon 5\n{files[2]} 50000000\n")
    (tmp_path / "own").write_text(f"9:cpu:/\n{line}\n")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    memory.require_memory(99e6, "This")
    with pytest.raises(InputError, match="and 100 MB is free"):
        memory.require_memory(101e6, "This")


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_writing_leaves_no_file(number, examples, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")  # nobody reads it, so the command stalls there
    outputs = "-o", tmp_path / "labels.csv", "--summary", pipe
    with subprocess.Popen(
        [*CROWDBP, "aggregate", examples / "answers.csv", "--model", "one-coin", *outputs],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            while len(list(tmp_path.iterdir())) == 1 and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(number)
            said = process.communicate(timeout=30)[1]
        finally:
            process.kill()
    assert (process.returncode, said.splitlines()[-1]) == (128 + number, b"Interrupted.")
    assert list(tmp_path.iterdir()) == [pipe]


@posix
def test_a_reader_that_leaves_early_causes_no_traceback(examples):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*CROWDBP, "aggregate", examples / "answers.csv", "--model", "one-coin"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert "Error" not in done.stderr


@pytest.mark.parametrize("name", COMMANDS)
def test_help_lists_every_option_under_a_purpose(run, name):
    general = run(name, "--help").stdout.partition("\nOptions:\n")[2]
    assert general.split() == ["-h,", "--help", "Show", "this", "message", "and", "exit."]
