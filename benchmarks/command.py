"""The whole command, in a process of its own. Each part runs alone. Linux only.

The things compared take turns, and the medians are printed. With --beside, another version's
`src` folder runs in turn with this one.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from typing import NamedTuple

import click
import psutil

CROWDBP = [sys.executable, "-m", "crowdbp"]
EXAMPLES = Path(__file__).parents[1] / "examples"
PEER = """import sys, pandas
from crowdkit.aggregation import DawidSkene
DawidSkene().fit_predict(pandas.read_csv(sys.argv[1])).to_csv(sys.argv[2])"""
FIGURES = ("seconds", "CPU seconds", "peak resident MB", "peak private MB")
runs_option = click.option("--runs", default=3, show_default=True)
beside_option = click.option("--beside", type=click.Path(exists=True, file_okay=False))


class Used(NamedTuple):
    seconds: float
    cpu: float
    peak: int  # resident bytes, with the pages of libraries' code, which the system shares


def measure(command, **variables):
    # An installed package has its bytecode.
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **variables}
    start = time.perf_counter()
    process = subprocess.Popen(command, env=env, stderr=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return Used(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)


def private_peak(command):
    """Sampled every 5 ms."""
    process, peak = psutil.Popen(command, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
        time.sleep(0.005)
    return peak


def compare(names, figures, turns):
    """`turns[run][side][figure]`"""
    names = [*names, "ratio"] if len(names) == 2 else names
    print("| |", " | ".join(names), "|\n|" + " --- |" * (len(names) + 1))
    for place, figure in enumerate(figures):
        cells = [median(run[place] for run in side) for side in zip(*turns, strict=True)]
        cells += [cells[0] / cells[1]] if len(cells) == 2 else []
        print(f"| {figure} |", *(f"{cell:.3g} |" for cell in cells), flush=True)


def versions(beside):
    return {"crowdbp": {}} | ({beside: {"PYTHONPATH": beside}} if beside else {})


@click.group(help=__doc__)
@click.pass_context
def main(context):
    context.obj = Path(context.with_resource(tempfile.TemporaryDirectory()))


@main.command()
@click.argument("answers", type=click.Path(exists=True, dir_okay=False))
@runs_option
@click.pass_obj
def peer(folder, answers, runs):
    """CSV to CSV, beside a script with pandas and crowd-kit's DawidSkene."""

    def figures(command):
        seconds, cpu, peak = measure(command)
        return seconds, cpu, peak / 1e6, private_peak(command) / 1e6

    ours = [*CROWDBP, "aggregate", answers, "-o", folder / "labels.csv"]
    theirs = [sys.executable, "-c", PEER, answers, folder / "theirs.csv"]
    turns = [(figures(ours), figures(theirs)) for _ in range(runs + 1)][1:]
    compare(["crowdbp", "pandas and DawidSkene"], FIGURES, turns)


@main.command()
@runs_option
@beside_option
@click.pass_obj
def first(folder, runs, beside):
    """The example with its report, on an empty cache and then again."""
    command = [*CROWDBP, "aggregate", EXAMPLES / "answers.csv", "-o", folder / "labels.csv"]
    command += ["--report", folder / "report.html"]

    def figures(variables):
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (measure(command, NUMBA_CACHE_DIR=cache, **variables) for _ in range(2))
        return *cold[:2], *warm[:2]

    turns = [list(map(figures, versions(beside).values())) for _ in range(runs)]
    names = [f"{run} run, {figure}" for run in ("first", "second") for figure in FIGURES[:2]]
    compare(list(versions(beside)), names, turns)


@main.command()
@runs_option
@beside_option
@click.pass_obj
def plan(folder, runs, beside):
    """A plan from the example's pilot, warm."""
    command = [*CROWDBP, "plan", EXAMPLES / "pilot.csv", "--gold", EXAMPLES / "pilot-gold.csv"]
    command += ["--target", "0.9", "-o", folder / "plan.csv"]
    turns = [[measure(command, **v) for v in versions(beside).values()] for _ in range(runs + 1)]
    compare(list(versions(beside)), FIGURES[:2], turns[1:])


if __name__ == "__main__":
    main()
