from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import settings

from crowdbp.cli import cli
from crowdbp.theory.simulate import simulate

ROOT = Path(__file__).resolve().parent.parent

# The same examples on every run, and no deadline, since a first call may compile a kernel.
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def root():
    """The checkout."""
    return ROOT


@pytest.fixture(scope="session")
def shared():
    """The folder of public data sets and reference results that lies beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("../shared, with the public data sets, is not beside this checkout")
    return folder


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command in this process, in an empty folder, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(*args, status=0, stdin=None):
        done = CliRunner().invoke(cli, list(map(str, args)), input=stdin, catch_exceptions=False)
        assert done.exit_code == status, done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def crowd():
    """Makes a simulated job: a frame of answers, and the truth indexed by task."""

    def crowd(tasks=200, per_task=5, per_worker=50, prior="0.55:0.4,0.9:0.6", **settings):
        sim = simulate(tasks, per_task, per_worker, prior, **settings)
        g = sim.graph
        answers = pd.DataFrame({"task": g.task(), "worker": g.worker, "label": g.label})
        return answers.astype("int64"), pd.Series(sim.truth).astype("int64")

    return crowd


@pytest.fixture(scope="session")
def examples(root):
    return root / "examples"
