"""How crowdbp's cost grows with size, shape and threads. Each part runs alone. Linux only."""

import logging
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import click
import numpy as np
from calls import CALLS, Job
from command import CROWDBP, measure
from crowds import crowd
from scoring import print_table

import crowdbp

MILLION = 1_000_000
SHAPES = {
    "5 a task, 200 a worker": {},
    "text ids": {"text": True},
    "10 classes": {"classes": 10},
    "30 classes": {"classes": 30},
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
    """In a new process, since a child's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def seconds(prepare, runs, clock=time.perf_counter):
    """The best time of the work that `prepare` returns."""
    times = []
    for _ in range(runs):
        work = prepare()
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def write_crowd(path, answers, shape):
    crowd(answers, **shape)[0].write_csv(path)


def from_file(answers, shape):
    """What the whole command takes, from CSV to CSV."""
    with tempfile.TemporaryDirectory() as folder:
        path, labels = Path(folder, "answers.csv"), Path(folder, "labels.csv")
        apart(write_crowd, path, answers, shape)
        return measure([*CROWDBP, "aggregate", path, "-o", labels])


@click.group(help=__doc__)
def main():
    logging.disable(logging.WARNING)


@main.command()
@click.argument("only", nargs=-1, type=click.Choice([name.lstrip("-") for name in CALLS]))
@click.option("--answers", default="300,10000,100000,1000000,10000000", show_default=True)
@click.option("--shape", type=click.Choice([s for s in SHAPES if "text" not in s]))
@click.option("--runs", default=2, show_default=True)
@click.option("--cpu", is_flag=True, help="Count CPU seconds, as on a busy machine.")
def growth(only, answers, shape, runs, cpu):
    """Every call and output at each size. An output's time is what it adds to the fit."""
    sizes, clock = (
        list(map(int, answers.split(","))),
        time.process_time if cpu else time.perf_counter,
    )
    header = ["seconds", *(f"{n:,}" for n in sizes), "most for ten times the answers"]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    with tempfile.TemporaryDirectory() as folder:
        small, *jobs = (Job(n, SHAPES.get(shape, {}), Path(folder)) for n in (5000, *sizes))
        for name, call in CALLS.items():
            if only and name.lstrip("-") not in only:
                continue
            call(small)()  # loads the kernels
            times = [seconds(partial(call, job), runs, clock) for job in jobs]
            steps = pairwise(zip(times, sizes, strict=True))
            most = max(((b / a) ** (1 / np.log10(n / m)) for (a, m), (b, n) in steps), default=1)
            print(f"| {name} |", *(f"{t:.3g} |" for t in times), f"{most:.1f} |", flush=True)


@main.command()
@click.argument("only", nargs=-1, type=click.Choice(list(SHAPES)))
def shapes(only):
    """The command's time and peak memory on a million answers."""
    from_file(50_000, {"classes": 30, "text": True})  # compiles the kernels
    found = {name: from_file(MILLION, SHAPES[name]) for name in only or SHAPES}
    rows = [
        [n, f"{u.seconds:.1f}", f"{u.cpu:.1f}", f"{u.peak / 1e6:.0f}"] for n, u in found.items()
    ]
    print_table(["a million answers", "seconds", "CPU seconds", "peak MB"], rows)


@main.command()
@click.argument("millions", nargs=-1, type=int)
def memory(millions):
    """The command's peak memory on 30 and 100 million answers, which needs 12 GB free."""
    found = {n: from_file(n * MILLION, {"text": True}) for n in millions or (30, 100)}
    rows = [[str(n), f"{u.seconds:.0f}", f"{u.peak / (n * MILLION):.0f}"] for n, u in found.items()]
    print_table(["million answers", "seconds", "peak bytes an answer"], rows)


@main.command()
@click.option("--answers", default=5 * MILLION, show_default=True)
def threads(answers):
    """The whole call on one thread and on two."""
    frame, rows = crowd(answers)[0], []
    for model in ("one-coin", "confusion", "auto"):
        calls = [partial(crowdbp.aggregate, frame, model, threads=n) for n in (1, 2)]
        one, two = (call().labels["p_0"] for call in calls)
        alone, both = (seconds(lambda call=call: call, runs=2) for call in calls)
        gap = (one - two).abs().max()
        rows.append(
            [f"`{model}`", f"{alone:.2f}", f"{both:.2f}", f"{alone / both:.2f}", f"{gap:.0e}"]
        )
    header = [f"{answers:,} answers", "one thread, s", "two, s", "ratio", "largest difference"]
    print_table(header, rows)


if __name__ == "__main__":
    main()
