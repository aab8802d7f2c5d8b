"""How crowdbp's cost grows with size, shape and threads. Each job runs in a process of its own.

    python benchmarks/scale.py [growth|shapes|memory|threads|kernels|compile]...

`memory` needs 10 GB free. Linux only.
"""

import cProfile
import logging
import multiprocessing
import os
import pstats
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import click
import numpy as np
from crowds import ROUGH, crowd
from scoring import print_table

import crowdbp
from crowdbp.engine.shards import LocalShards
from crowdbp.models import registry
from crowdbp.theory.simulate import simulate

MILLION = 1_000_000
SHAPES = {
    "5 a task, 200 a worker": {},
    "text ids": {"text": True},
    "10 classes": {"classes": 10},
    "100 classes": {"classes": 100},
    "1,000 classes": {"classes": 1000},
    "five judges on every task": {"per_worker": MILLION},
    "five judges, 1,000 classes": {"per_worker": MILLION, "classes": 1000},
    "one answer a worker": {"per_worker": 1},
    "one answer a worker, 10 classes": {"per_worker": 1, "classes": 10},
    "heavy-tailed workloads": {"per_worker": 20, "heavy_tail": 2},
    "1,000 a task": {"per_task": 1000},
}


def apart(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def seconds(call, runs=1):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def write_crowd(path, answers, shape):
    crowd(answers, **shape)[0].write_parquet(path)


def label_file(path):
    """Seconds, peak bytes and the model chosen."""
    logging.disable(logging.WARNING)
    start = time.perf_counter()
    result = crowdbp.aggregate(path)
    result.write(labels=path.with_name("labels.parquet"))
    taken = time.perf_counter() - start
    peak = 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return taken, peak, result.summary["findings"]["chosen"]


def from_file(answers, shape):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answers.parquet")
        apart(write_crowd, path, answers, shape)
        return apart(label_file, path)


def shapes():
    found = {name: from_file(MILLION, shape) for name, shape in SHAPES.items()}
    rows = [
        [name, f"{s:.1f}", f"{peak / 2**20:.0f}", chosen]
        for name, (s, peak, chosen) in found.items()
    ]
    print_table(["a million answers", "seconds", "peak MB", "chosen"], rows)


def memory():
    found = {n: from_file(n * MILLION, {"text": True}) for n in (30, 100)}
    rows = [
        [str(n), f"{s:.0f}", f"{peak / (n * MILLION):.0f}", chosen]
        for n, (s, peak, chosen) in found.items()
    ]
    print_table(["million answers", "seconds", "peak bytes an answer", "chosen"], rows)


def time_calls(answers):
    logging.disable(logging.WARNING)
    frame = crowd(answers)[0]
    found = {"`aggregate`": seconds(lambda: crowdbp.aggregate(frame).labels, runs=2)}
    found["`next`"] = seconds(lambda: crowdbp.next_answers(frame, answers // 100).pairs, runs=2)
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            "agreement figures": lambda result: (result.summary, result.kappas),
            "workers table": lambda result: result.workers,
            "report": lambda result: result.write(report=Path(folder, "report.html")),
        }
        for _ in range(2):  # the first round loads the kernels
            result = crowdbp.aggregate(frame)
            found |= {name: seconds(partial(call, result)) for name, call in calls.items()}
    return found


def growth():
    small, large = (apart(time_calls, answers) for answers in (MILLION, 10 * MILLION))
    rows = [[n, f"{small[n]:.2f}", f"{large[n]:.2f}", f"{large[n] / small[n]:.1f}"] for n in small]
    print_table(["seconds", "a million answers", "ten million", "ratio"], rows)


def fitted(graph, model, threads):
    shards = LocalShards.of(graph, threads)
    return registry.fit(shards, model)


def threads():
    graph, rows = simulate(MILLION, 5, 200, **ROUGH).graph, []
    for model in ("one-coin", "confusion", "auto"):
        one, two = (fitted(graph, model, n).beliefs().p for n in (1, 2))
        alone, both = (seconds(partial(fitted, graph, model, n), runs=3) for n in (1, 2))
        gap = np.abs(one - two).max()
        rows.append(
            [f"`{model}`", f"{alone:.2f}", f"{both:.2f}", f"{alone / both:.2f}", f"{gap:.0e}"]
        )
    header = ["five million answers", "one thread, s", "two, s", "ratio", "largest difference"]
    print_table(header, rows)


# The bytes that a kernel reads and writes for an answer, with two classes and five answers a task.
# Rows of workers' tables are counted, though they are often in the cache.
TRAFFIC = {
    ("one-coin", "one_coin", "_to_tasks"): 4 + 4 + 4 + 64,
    ("one-coin", "one_coin", "_believe"): 2 + 4 + 4 + (8 + 8 + 2 + 4 + 16) / 5,
    ("one-coin", "one_coin", "_to_workers"): 4 + 4 + 2 * 128,
    ("confusion", "confusion", "_believe"): 4 + 2 + 8 + 8 + 32 + (8 + 8 + 2 + 4 + 16 + 16) / 5,
    ("confusion", "confusion", "_count"): 8 + 2 * 16 + (8 + 8 + 4 + 8) / 5,
    ("kinds", "confusion", "_believe"): 4 + 2 + 8 + 8 + 32 + 128 + (8 + 8 + 2 + 4 + 16 + 128) / 5,
    ("kinds", "confusion", "_count"): 8 + 2 * 128 + (8 + 8 + 4 + 64) / 5,
    ("kos", "kos", "_sweep"): 4 + 2 + 8 + 8 + 16 + (8 + 2 + 8) / 5,
}


def kernels():
    from crowdbp.models.cells import Cells
    from crowdbp.models.census import Census
    from crowdbp.models.seeding import draw_tastes

    from crowdbp.models.confusion import run_confusion

    def kinds(graph):
        shards = LocalShards.of(graph, 1)
        census = Census.take(shards)
        run_confusion(shards, Cells.number(shards), census.answers, draw_tastes(census, 0))

    source, target = np.ones((2, 1 << 26))
    bandwidth = 2 * source.nbytes / seconds(lambda: np.copyto(target, source), runs=3)
    graph, rows = simulate(200_000, 5, 200, **ROUGH).graph, []
    for (model, file, name), traffic in TRAFFIC.items():
        job = partial(kinds, graph) if model == "kinds" else partial(fitted, graph, model, 1)
        job()
        with cProfile.Profile() as profile:
            job()
        calls, _, spent, *_ = next(
            figures
            for (path, _, function), figures in pstats.Stats(profile).stats.items()
            if (Path(path).stem, function) == (file, name)
        )
        each, floor = spent / calls / graph.n_answers * 1e9, traffic / bandwidth * 1e9
        rows.append([model, f"`{name}`", f"{each:.1f}", f"{traffic:.0f}", f"{floor:.1f}"])
    allowed = f"ns at {bandwidth / 1e9:.0f} GB/s"
    print_table(["model", "kernel", "ns an answer", "bytes an answer", allowed], rows)


def compile_time():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "answers.csv")
        crowd(20_000, per_task=10)[0].write_csv(path)
        for model in ("auto", "one-coin", "majority"):
            command = [sys.executable, "-m", "crowdbp", "aggregate", path, "--model", model]
            env = {**os.environ, "NUMBA_CACHE_DIR": str(Path(folder, model))}
            run = partial(subprocess.run, command, env=env, check=True, capture_output=True)
            rows.append([f"`{model}`", f"{seconds(run):.1f}", f"{seconds(run):.1f}"])
    print_table(["the command, 20,000 answers", "first run, s", "later, s"], rows)


PARTS = {
    "growth": growth,
    "shapes": shapes,
    "memory": memory,
    "threads": threads,
    "kernels": kernels,
    "compile": compile_time,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts):
    for name in parts or PARTS:
        PARTS[name]()


if __name__ == "__main__":
    main()
