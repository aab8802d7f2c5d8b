"""All in one file, so that a parallel run starts one cluster."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import crowdbp
from crowdbp.cluster import gathered, team
from crowdbp.errors import InputError
from crowdbp.runtime.progress import listening
from tests.cluster.compare import (
    assert_as_on_one_machine,
    assert_same_summary,
    assert_same_table,
    read_parts,
    write_parts,
)
from tests.cluster.loopback import HOST, Loopback, until
from tests.reference.ratings import normal, rate


@pytest.fixture(scope="module")
def job():
    return crowdbp.simulate(6000, per_worker=100, classes=3, biased=0.3, hard=0.2, seed=1)


@pytest.fixture(scope="module")
def parts(job, tmp_path_factory):
    rows = job.answers.sample(fraction=1, shuffle=True, seed=0)
    return write_parts(rows, tmp_path_factory.mktemp("job") / "answers", 5)


@pytest.fixture(scope="module")
def alone(parts):
    return crowdbp.aggregate(parts)


@pytest.fixture
def hasty(monkeypatch):
    monkeypatch.setattr(team, "PATIENCE", 0.5)


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def at_step(name, action, count=1):
    """Act when the driver begins a step for the `count`th time."""
    seen = []

    def listener(step):
        seen.append(step)
        if step == name and seen.count(name) == count:
            action()

    return listening(listener)


# The same results as on one machine


@pytest.mark.parametrize("model", ["auto", "one-coin", "confusion", "em"])
def test_models(cluster, job, parts, model, monkeypatch):
    monkeypatch.setattr(gathered, "_TURNS", 2500)
    assert_as_on_one_machine(parts, cluster.client, model=model, gold=job.truth[::100])


@pytest.mark.parametrize("model", ["auto", "one-coin", "confusion"])
def test_trec(cluster, shared, model):
    assert_as_on_one_machine(shared / "data/trec/answers.csv", cluster.client, model=model)


def test_many_classes_and_threads(cluster, tmp_path):
    answers = crowdbp.simulate(25_000, per_worker=500, classes=14).answers
    parts = write_parts(answers, tmp_path / "answers", 2, "parquet")
    assert_as_on_one_machine(parts, cluster.client, model="confusion", threads=2)


def messy(seed):
    """Repeats, blanks, padded ids and other spellings, some of them only in the last file."""
    rng = np.random.default_rng(seed)
    rows = pl.DataFrame(
        {
            "task": rng.choice([*map(str, range(40)), " 7", "007", "", "=1+1"], 400),
            "worker": rng.choice([*"abcdefgh", "a ", ""], 400),
            "label": rng.choice(["yes", "Yes", "YES ", "no", "No", "NA", ""], 400),
            "time": [f"{day}/03/2024" for day in rng.integers(1, 13, 400)],
        }
    )
    last = [
        ("late", "nobody", "", ""),
        ("x", "a", "rare", "1/03/2024"),
        ("x", "a", "no", "13/03/2024"),
    ]
    return pl.concat([rows, pl.DataFrame(last, rows.schema, orient="row")])


SETTINGS = [
    {},
    {"repeats": "first"},
    {"repeats": "all", "prior": "beta:2,1"},
    {"classes": ["no", "yes"], "gold": {"1": "yes", "2": "maybe"}},
    {"gold": {"1": "YES", "2": "maybe", "X": "no", "late": "no"}},
    {"worker_from_file": True, "repeats": "last"},
]


@pytest.mark.parametrize("seed", range(12))
def test_rules(cluster, tmp_path, seed):
    settings = SETTINGS[seed % 6]
    times = ["day first", "none", "one unreadable", "not in one file", "day first"][seed % 5]
    rows = messy(seed).drop(["time"] * (times == "none"))
    if times == "one unreadable":
        rows[-1, "time"] = "soon"
    parts = write_parts(rows, tmp_path / "answers", 2 + seed % 4)
    if times == "not in one file":
        rows[:9].drop("time").write_csv(parts / "part-9.csv")
    assert_as_on_one_machine(parts, cluster.client, model="majority", **settings)


def test_files_of_different_types_and_relative_paths(cluster, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = job.answers.with_columns(pl.all().cast(pl.String).rank("dense")).sort("worker")
    rows[:9000].write_parquet("a.parquet")
    rows[9000:20_000].cast(pl.Float64).write_parquet("b.parquet")
    rows[20_000:].with_columns(gold=1).write_csv("c.csv")
    files = ["a.parquet", "b.parquet", "c.csv"]
    result = assert_as_on_one_machine(files, cluster.client, model="majority")
    assert (result.summary["tasks"], result.notices[0][:6]) == (6000, "c.csv:")


def test_platforms(cluster, root):
    for export in sorted((root / "examples/exports").glob("[!.]*")):
        settings = {"model": "majority", "worker_from_file": export.name.endswith("per-person")}
        try:
            crowdbp.aggregate(export, **settings)
        except InputError:  # it needs options
            with pytest.raises(InputError):
                crowdbp.aggregate(export, scheduler=cluster.client, **settings)
        else:
            assert_as_on_one_machine(export, cluster.client, **settings)


def test_repeats_that_a_column_tells_apart_across_nodes(cluster, tmp_path):
    for system in "ab":
        rows = [f"{task},{worker},x,{system}" for task in range(20) for worker in "pq"]
        (tmp_path / f"{system}.csv").write_text("\n".join(["task,worker,label,system", *rows]))
    with pytest.raises(InputError, match="differ in 'system'"):
        crowdbp.aggregate(tmp_path, scheduler=cluster.address)
    assert_as_on_one_machine(tmp_path, cluster.address, repeats="first")


def test_counts_in_several_files(cluster, tmp_path):
    for part in "ab":
        rows = [f"{part}{task},{task % 4},{3 - task % 4}" for task in range(20)]
        (tmp_path / f"{part}.csv").write_text("\n".join(["id,yes,no", *rows]))
    ours, alone = (crowdbp.aggregate(tmp_path, scheduler=one) for one in (cluster.address, None))
    assert_same_table(ours.labels, alone.labels)


def test_fewer_tasks_than_nodes(cluster, tmp_path):
    (file := tmp_path / "a.csv").write_text("task,worker,label\nt,a,x\nt,b,y\nt,c,y\n")
    assert_as_on_one_machine(file, cluster.client)
    assert_as_on_one_machine(pl.read_csv(file), cluster.client)
    crowdbp.aggregate_to_folder(file, tmp_path / "out", scheduler=cluster.client)
    assert read_parts(tmp_path / "out")["label"].to_list() == ["y"]


def test_a_table_and_a_warm_start_are_sent_from_the_driver(cluster, job, alone):
    batch = job.answers[:3000].with_columns(task="new " + pl.col("task").cast(pl.String))
    assert_as_on_one_machine(batch, cluster.client, model="one-coin", warm_start=alone)


def test_calls_can_go_through_the_scheduler(cluster, parts, monkeypatch):
    monkeypatch.setattr(cluster.client, "direct_to_workers", False)
    assert_as_on_one_machine(parts, cluster.client, model="majority")


# A folder of labels


def test_the_command_writes_a_folder(cluster, job, parts, run):
    gold = job.truth[::20]  # of which a few are wrong
    pl.concat([gold[:30].with_columns(pl.col("label").shuffle(0)), gold[30:]]).write_csv("gold.csv")
    tables = ["workers", "confusion", "kappas", "doubtful-answers", "doubtful-gold"]
    for side, more in [("one", ["-o", "one.csv"]), ("all", ["-o", "all/"])]:
        more += ["--scheduler", cluster.address] * (side == "all")
        more += [word for name in tables for word in (f"--{name}", f"{side}-{name}.csv")]
        more += ["--summary", f"{side}.json", "--gold", "gold.csv", "--doubts", "9"]
        run("aggregate", parts, *more)
    labels = pl.read_csv("one.csv", schema_overrides={"task": pl.String, "label": pl.String})
    assert_same_table(read_parts(Path("all")).sort("task"), labels.sort("task"))
    assert len(names("all")) == 3
    assert_same_summary(*(json.loads(Path(f"{side}.json").read_text()) for side in ("all", "one")))
    for name in tables:
        ours, theirs = (pl.read_csv(f"{side}-{name}.csv") for side in ("all", "one"))
        assert len(theirs)
        assert_same_table(ours.sort(ours.columns[:2]), theirs.sort(ours.columns[:2]))


def test_the_driver_gets_nothing_that_grows_with_the_tasks(cluster, tmp_path, monkeypatch):
    teams, received = [], []
    monkeypatch.setattr(team, "Team", lambda c, real=team.Team: teams.append(real(c)) or teams[-1])
    for tasks in (1000, 20_000):
        answers = crowdbp.simulate(tasks, per_worker=tasks // 4).answers
        parts = write_parts(answers, tmp_path / str(tasks), 3)
        crowdbp.aggregate_to_folder(
            parts, tmp_path / "out", scheduler=cluster.client, model="one-coin"
        )
        received.append(teams[-1].received)
    assert 0 < received[1] < 1.5 * received[0]


def test_a_folder_is_guarded_and_replaced_whole(cluster, run):
    Path("a.csv").write_text("task,worker,label\n=1+1,a,x\n=1+1,b,x\nt,a,y\n")
    command = ["aggregate", "a.csv", "--scheduler", cluster.address, "--model", "majority", "-o"]
    Path("out").mkdir()
    Path("out/labels-00077.csv").write_text("from an earlier run")
    assert "out: put an apostrophe before 1 cell" in run(*command, "out").stderr
    assert sorted(read_parts(Path("out"))["task"]) == ["'=1+1", "t"]
    run(*command, "out.parquet/")
    assert sorted(pl.read_parquet("out.parquet")["task"]) == ["=1+1", "t"]
    assert names() == ["a.csv", "out", "out.parquet"]
    Path("truth.csv").write_text("task,label\n=1+1,x\nt,x\n")
    assert crowdbp.evaluate("out", "truth.csv").accuracy == 0.5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in -o out/ --report r.html", "cannot be combined with --report"),
        ("in -o out/ --save s.state", "cannot be combined with --save"),
        ("in -o out/ --warm-start s.state", "cannot be combined with --warm-start"),
        ("in -o out/ --multi-select", "cannot be combined with --multi-select"),
        ("- -o out/", "cannot be combined with standard input"),
        ("in -o in", "cannot hold in"),
        ("in -o mine", "holds 'notes.txt', which would be lost"),
        ("in -o mine/notes.txt/", "is a file"),
        ("in -o empty --workers empty/w.csv", "replaced whole"),
        ("in -o no/such/", "does not exist"),
        ("absent.csv -o out/", "absent.csv: No such file"),
        ("in -o out/ --label vote", "Error: in/a.csv: there is no column 'vote'"),
        ("in -o out/ --gold mine/notes.txt", "the gold matches no task"),
    ],
)
def test_refusals_leave_nothing(cluster, run, words, message):
    for folder in ("in", "mine", "empty"):
        Path(folder).mkdir()
    Path("in/a.csv").write_text("task,worker,label\nt,a,x\n")
    Path("mine/notes.txt").write_text("task,label\nu,x\n")
    before = sorted(Path().rglob("*"))
    done = run("aggregate", *words.split(), "--scheduler", cluster.address, status=2)
    assert message in done.stderr
    assert sorted(Path().rglob("*")) == before


def test_nodes_free_the_answers(cluster, parts, tmp_path):
    alive = []
    with at_step("Writing the labels", lambda: alive.append(cluster.graphs_alive())):
        crowdbp.aggregate_to_folder(
            parts, tmp_path / "out", scheduler=cluster.client, model="majority"
        )
    assert alive[0] >= 3
    until(lambda: not cluster.graphs_alive(), seconds=10)


# When things go wrong


def test_a_file_that_nodes_do_not_see(cluster, tmp_path):
    (file := tmp_path / "a.csv").write_text("task,worker,label\nt,a,x\n")
    with at_step("Reading", file.unlink), pytest.raises(InputError, match="does not see the same"):
        crowdbp.aggregate(file, scheduler=cluster.client)


def test_another_version(cluster, parts, monkeypatch):
    monkeypatch.setattr("crowdbp.cluster.node.__version__", "99.0")
    with pytest.raises(InputError, match=r"has crowdbp \S+, and this machine has 99\.0"):
        crowdbp.aggregate(parts, scheduler=cluster.client)


class Absent:
    """No node can import this module."""

    def __init__(self, key):
        self.key = key


def test_a_node_without_crowdbp(cluster, parts, monkeypatch):
    monkeypatch.setattr(team, "Node", Absent)
    with pytest.raises(InputError, match="cannot load crowdbp"):
        crowdbp.aggregate(parts, scheduler=cluster.client)


def test_an_interrupted_call(cluster, parts, tmp_path):
    def interrupt():
        raise KeyboardInterrupt

    with at_step("Reading", interrupt, count=4), pytest.raises(KeyboardInterrupt):
        crowdbp.aggregate_to_folder(parts, tmp_path / "out", scheduler=cluster.client)
    assert names(tmp_path) == []


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c(cluster, parts, tmp_path):
    command = ["crowdbp", "aggregate", parts, "-o", "out", "--scheduler", cluster.address]
    with subprocess.Popen([sys.executable, "-m", *command], cwd=tmp_path, stderr=-1) as process:
        until(lambda: names(tmp_path))
        process.send_signal(signal.SIGINT)
        said = process.stderr.read().decode()
    assert (process.returncode, names(tmp_path)) == (130, [])
    assert "Traceback" not in said


def test_nodes_killed_while_reading_and_writing(cluster, parts, alone, tmp_path, hasty, caplog):
    kills = {"Reading": 3, "Writing the labels": 1}

    def listener(step):
        kills[step] = kills.get(step, 0) - 1
        if kills[step] == 0:
            cluster.kill()

    with listening(listener):
        summary = crowdbp.aggregate_to_folder(parts, tmp_path / "out", scheduler=cluster.client)
    assert caplog.text.count("Lost the node") == 2
    assert_same_table(read_parts(tmp_path / "out").sort("task"), alone.labels.sort("task"))
    assert_same_summary(summary, alone.summary)
    assert names(tmp_path) == ["out"]


@pytest.mark.parametrize("crowd", ["simulated", "trec"])
def test_a_node_killed_in_a_sweep(cluster, parts, crowd, request, hasty, caplog):
    answers = (
        request.getfixturevalue("shared") / "data/trec/answers.csv" if crowd == "trec" else parts
    )
    with at_step("one-coin", cluster.kill, count=3):
        ours = crowdbp.aggregate(answers, scheduler=cluster.client)
    assert "Lost the node" in caplog.text
    assert_same_table(ours.labels, crowdbp.aggregate(answers).labels)


def test_losses_are_bounded(running):
    running.resize(max(1, len(running.nodes)))
    attempts = []

    def work(nodes):
        attempts.append(nodes)
        raise team.NodeLost("a node")

    with pytest.raises(InputError, match="Gave up"):
        team.with_team(running.client, work)
    assert len(attempts) == team.MOST_LOSSES + 1


def test_a_scheduler_without_nodes_and_one_that_dies(parts, tmp_path, hasty):
    with Loopback(tmp_path) as own:
        with pytest.raises(InputError, match="has no nodes"):
            crowdbp.aggregate(parts, scheduler=own.client)
        own.resize(1)
        killing = at_step("Reading", own.scheduler.kill, count=2)
        with killing, pytest.raises(InputError, match="Lost the scheduler"):
            crowdbp.aggregate_to_folder(parts, tmp_path / "out", scheduler=own.client)
    assert list(tmp_path.glob("*out*")) == []


@pytest.mark.parametrize("listens", [False, True])
def test_an_unreachable_scheduler(parts, run, hasty, listens):
    with socket.socket() as reserved:
        reserved.bind((HOST, 0))
        if listens:  # and never speaks
            reserved.listen()
        address, start = f"{HOST}:{reserved.getsockname()[1]}", time.monotonic()
        done = run("aggregate", parts, "-o", "out/", "--scheduler", address, status=2)
    assert time.monotonic() - start < 20  # Dask's own limit is 30 s
    assert f"No Dask scheduler answers at {address}" in done.stderr
    assert names() == []


@pytest.mark.parametrize("scheduler", ["", " ", 8786])
def test_what_is_no_address(parts, scheduler):
    with pytest.raises(InputError, match="a Dask client or an address"):
        crowdbp.aggregate(parts, scheduler=scheduler)


def test_without_the_extra(parts, run, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("crowdbp.cluster")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "distributed", None)
    for output in ("out.csv", "out/"):
        done = run("aggregate", parts, "-o", output, "--scheduler", "", status=2)
        assert "crowdbp[cluster]" in done.stderr
        assert "pip install '.[cluster]'" in done.stderr


@pytest.mark.parametrize(("scale", "ends"), [("1..5", (1, 5)), ("numbers", None)])
def test_a_scale_is_as_on_one_machine(cluster, tmp_path, scale, ends):
    truth = normal(900, 3, 0.9)
    rows = rate(truth, 8, leniency=normal(8, 0, 0.4), ends=ends).cast({"label": pl.String})
    rows[0, "label"], rows[1, "label"] = "error", "9999"
    parts = write_parts(rows.sample(fraction=1, shuffle=True, seed=0), tmp_path / "answers", 4)
    settings = {"scale": scale, "gold": dict(enumerate(truth[:40]))}
    whole = assert_as_on_one_machine(parts, cluster.address, **settings)
    crowdbp.aggregate_to_folder(
        parts, tmp_path / "out", scheduler=cluster.address, workers=tmp_path / "w.csv", **settings
    )
    written = pl.read_csv(tmp_path / "out" / "*.csv", schema_overrides={"task": pl.String})
    assert_same_table(written.sort("task"), whole.labels.sort("task"))
    assert pl.read_csv(tmp_path / "w.csv")["verdict"].equals(whole.workers["verdict"])
