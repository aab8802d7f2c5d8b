"""The streams, signals and forks of a real process."""

import os
import signal
import subprocess
import sys
import time

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full, sh and fork")
CROWDBP = [sys.executable, "-m", "crowdbp"]
SIMULATE = ["simulate", "--tasks", "50", "--truth", "truth.csv"]


def redirected(redirection, folder):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *CROWDBP, *SIMULATE]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("redirection", [">/dev/full", ">&-"])
def test_failing_standard_output_replaces_nothing(tmp_path, redirection):
    (truth := tmp_path / "truth.csv").write_text("kept")
    done = redirected(redirection, tmp_path)
    assert (done.returncode, list(tmp_path.iterdir()), truth.read_text()) == (2, [truth], "kept")
    assert done.stderr.splitlines()[-1].startswith("Error: The system refused")


@pytest.mark.parametrize("redirection", ["2>/dev/full", "2>&- <&-"])
def test_failing_standard_error_loses_nothing(tmp_path, redirection):
    done = redirected(redirection, tmp_path)
    assert (done.returncode, done.stdout[:17]) == (0, "task,worker,label")
    assert len((tmp_path / "truth.csv").read_text().splitlines()) == 51


def test_a_signal_while_a_workbook_is_written_leaves_no_file(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [*CROWDBP, "simulate", "--tasks", "100000", "-o", "answers.xlsx"]
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | {"TMPDIR": str(scratch)}) as run:
        while run.poll() is None and not any(file.is_file() for file in scratch.glob("*/*")):
            time.sleep(0.02)
        run.send_signal(signal.SIGTERM)
    assert (run.returncode, list(tmp_path.rglob("*"))) == (143, [scratch])


FORKS = """
import multiprocessing, sys
import crowdbp

crowdbp.runtime.forks.PATIENCE = 2


def tasks(path):
    try:
        return len(crowdbp.aggregate(path, model="one-coin").labels)
    except crowdbp.InputError as error:
        return error


for _ in range(2):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(pool.apply(tasks, sys.argv[1:]))
    tasks(sys.argv[1])
"""


def test_a_fork_works_or_says_why_it_cannot(root):
    command = [sys.executable, "-c", FORKS, root / "examples" / "answers.csv"]
    before, after = subprocess.check_output(command, text=True, timeout=300).splitlines()
    assert before == "400"
    assert "get_context('spawn')" in after
