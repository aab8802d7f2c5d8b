"""Two one-thread nodes on 127.0.0.1, beside two threads of one process.

Usage: python benchmarks/cluster.py [ANSWERS] [RUNS]

The answers (5 a task, 200 a worker, two classes) lie in random order in eight Parquet files. Times
are of the whole command, with the nodes already running. The three ways take turns, after a small
job to compile the kernels, and the medians are printed. Memory is the peak resident size, and the
share of the answers and the traffic are counted in one more run. Linux only.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl
from distributed import Client, LocalCluster

from crowdbp.cluster.folder import _count_tasks
from crowdbp.cluster.loading import Files, load
from crowdbp.cluster.team import with_team
from crowdbp.io.inputs import Source
from crowdbp.models.fitting import fit_question
from crowdbp.options import FitOptions
from crowdbp.runtime.progress import listening
from crowdbp.theory.simulate import simulate

FILES, HOST = 8, "127.0.0.1"


def write_answers(folder, answers):
    graph = simulate(answers // 5, per_task=5, per_worker=200).graph
    rows = pl.DataFrame({"task": graph.task(), "worker": graph.worker, "label": graph.label})
    order = np.random.default_rng(0).permutation(len(rows))
    folder.mkdir()
    for number, part in enumerate(np.array_split(order, FILES)):
        rows[part].write_parquet(folder / f"part-{number}.parquet")


def command(*words):
    """Seconds, and peak resident MB."""
    start = time.perf_counter()
    words = [sys.executable, "-m", "crowdbp", "aggregate", *words]
    process = subprocess.Popen(words, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{words} failed")
    return time.perf_counter() - start, used.ru_maxrss / 1024


def resident(field):
    status = Path("/proc/self/status").read_text()
    return int(status.split(f"{field}:")[1].split()[0]) / 1024


def count_traffic(team, answers):
    files = Files.find(Source.of(answers), FitOptions())
    for model in ("one-coin", "confusion"):
        options, marks = FitOptions(model), []
        question, shares, shards = load(team, files, options)

        def mark(_, marks=marks):
            marks.append((team.sent, team.received, time.perf_counter()))

        with listening(mark):
            fit = fit_question(shards, question, options)
        sent, received, seconds = np.median(np.diff(marks, axis=0), axis=0)
        tasks = np.array(team.all(_count_tasks, shares))
        each = len(team) * shards.n_workers
        print(
            f"{model}: {fit.sweeps} sweeps of {seconds:.2f} s. In each, a node gets"
            f" {sent / len(team) / 1e6:.1f} MB and returns {received / len(team) / 1e6:.1f} MB:"
            f" {sent / each:.0f} and {received / each:.0f} bytes a worker."
        )
    print("Shares of the tasks:", np.round(tasks / shards.n_tasks, 4))


def main(answers=30_000_000, runs=3):
    with tempfile.TemporaryDirectory() as scratch:
        small, large, here = Path(scratch, "small"), Path(scratch, "large"), Path(scratch)
        for job in (small, 100_000), (large, int(answers)):
            # In a process of its own, since a child's peak memory starts at its parent's.
            writer = multiprocessing.get_context("spawn").Process(target=write_answers, args=job)
            writer.start()
            writer.join()
        cluster = LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, memory_limit=0, host=HOST,
            dashboard_address=f"{HOST}:0", worker_dashboard_address=f"{HOST}:0",
            local_directory=scratch, env={"POLARS_MAX_THREADS": "1"},
        )  # fmt: skip
        with cluster, Client(cluster) as client:
            nodes = ["--scheduler", cluster.scheduler_address]
            ways = {
                "two threads, one file": ["-o", here / "local.csv", "--threads", "2"],
                "two nodes, a folder": ["-o", here / "labels", *nodes],
                "two nodes, one file": ["-o", here / "gathered.csv", *nodes],
            }
            for words in ways.values():
                command(small, *words)
            idle = client.run(resident, "VmHWM").values()
            command(large, *ways["two nodes, a folder"])
            peaks = client.run(resident, "VmHWM").values()
            time.sleep(2)
            after = client.run(resident, "VmRSS").values()
            turns = [[command(large, *words) for words in ways.values()] for _ in range(int(runs))]
            print("| | seconds | ratio | the command's peak MB |\n|---|---|---|---|")
            figures = [
                [median(column) for column in zip(*way, strict=True)]
                for way in zip(*turns, strict=True)
            ]
            for name, (seconds, memory) in zip(ways, figures, strict=True):
                print(f"| {name} | {seconds:.1f} | {seconds / figures[0][0]:.2f} | {memory:.0f} |")
            for when, sizes in ("before", idle), ("at most in", peaks), ("after", after):
                print(f"Nodes' MB {when} a run to a folder:", *map(round, sizes))
            print("Same labels:", same_labels(here))
            with_team(client, lambda team: count_traffic(team, large))


def same_labels(folder):
    tables = [pl.read_csv(folder / name) for name in ("local.csv", "gathered.csv", "labels/*.csv")]
    local, *others = (table.sort("task") for table in tables)
    gaps = [(local["p_0"] - other["p_0"]).abs().max() for other in others]
    return f"probabilities differ by at most {max(gaps):.1g}"


if __name__ == "__main__":
    main(*sys.argv[1:])
