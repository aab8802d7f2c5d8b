"""Score --scale beside the answers' mean, on simulated rating jobs and on public sets.

    python benchmarks/ratings_accuracy.py [--data FOLDER] [--constants]

FOLDER has sets.csv (set, scale, family) and, for each set, answers.csv and truth.csv. With
--constants, each family is scored with the constants that do best on all the other families.
"""

import logging
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import NamedTuple
from unittest.mock import patch

import click
import numpy as np
import polars as pl
from scoring import print_table

import crowdbp

GOLD, DRAWS = 50, 5
KINDS = ("crowd", "crowd with guessers", "teams on unlike batches", "panel", "metrics")
CONSTANTS = {
    "spacing.BEND": (0.35, 0.7, 0.9),
    "sweep.HIDDEN_NOISE": (0.15, 0.4, 1.0),
    "workers.NOISE_ANSWERS": (8.0, 20.0, 50.0),
    "workers.LEAST_GAIN": (0.1, 0.25, 0.4),
    "shared_errors.DISCOUNT_POWER": (1.0, 1.75, 2.5),
    "shared_errors.SLACK": (0.05, 0.2, 0.5),
    "gold.CURVE": (0.005, 0.02, 0.08),
}
HEADER = ["correlation", "of the mean", "error with gold", "of the mean", "cover with gold"]


class Job(NamedTuple):
    family: str
    scale: str
    answers: pl.DataFrame
    truth: dict


def simulated(kind, seed):
    """Truth of several shapes; workers with offsets, gains, heavy tails and shared errors."""
    rng = np.random.default_rng([KINDS.index(kind), seed])
    n, per_task = rng.choice([120, 300, 600]), rng.choice([2, 3, 5, 8])
    shapes = rng.normal(size=n), rng.uniform(size=n), rng.gamma(2, size=n), -rng.gamma(1.5, size=n)
    truth = shapes[rng.integers(4)]
    if kind in ("panel", "metrics"):
        workers = per_task = rng.choice([3, 4, 6, 10])
        worker = np.tile(np.arange(workers), (n, 1))
    elif kind.startswith("teams"):
        teams, size = rng.choice([2, 4, 10]), per_task + 1
        team, workers = np.arange(n) % teams, teams * size
        worker = team[:, None] * size + rng.random((n, size)).argsort(1)[:, :per_task]
        truth = truth / truth.std() + np.linspace(-1, 1, teams)[team]
    else:
        workers = max(per_task + 1, n * per_task // rng.choice([4, 8, 20, 60]))
        load = rng.normal(0, rng.choice([0, 1, 1.5]), workers)
        worker = (load + rng.gumbel(size=(n, workers))).argsort(1)[:, -per_task:]
    truth = (truth - truth.mean()) / truth.std()
    task, worker = np.repeat(np.arange(n), per_task), worker.ravel()

    offset = rng.normal(0, rng.choice([0.1, 0.4, 0.8]), workers)
    gain = rng.lognormal(0, rng.choice([0.1, 0.25, 0.4]), workers)
    noise = rng.choice([0.4, 0.7, 1, 1.5]) * rng.lognormal(0, rng.choice([0.1, 0.3, 0.6]), workers)
    error = rng.standard_t(rng.choice([4, 50]), len(task))
    if kind in ("panel", "metrics") and rng.random() < 0.5:
        error = 0.7 * (error + rng.normal(size=(n, 3))[task, rng.integers(3, size=workers)[worker]])
    seen = truth + rng.normal(0, rng.choice([0, 0.4, 0.7]), n)
    label = offset[worker] + gain[worker] * (seen[task] + noise[worker] * error)
    if kind == "metrics":
        scale = "numbers"
        label = label * rng.lognormal(0, 2, workers)[worker] + rng.normal(0, 3, workers)[worker]
    else:
        top = rng.choice([2, 4, 4, 6, 10, 100])
        scale, middle, unit = f"0..{top}", top * rng.uniform(0.4, 0.7), top / rng.choice([3, 4.5])
        label = (middle + unit * label / np.hypot(1, np.median(noise))).round().clip(0, top)
        guesses = (rng.random(workers) < 0.25 * kind.endswith("guessers"))[worker]
        label = np.where(guesses, rng.integers(top + 1, size=len(task)), label)
        truth = (middle + unit * (0.8 * truth + rng.choice([0, 0.5, -0.5]))).clip(0, top)
    answers = pl.DataFrame({"task": task, "worker": worker, "label": label})
    return Job(kind, scale, answers, dict(enumerate(truth.tolist())))


def public(folder):
    for about in pl.read_csv(folder / "sets.csv").iter_rows(named=True):
        answers, truth = (
            pl.read_csv(folder / about["set"] / name, infer_schema=False).cast(
                {"label": pl.Float64}
            )
            for name in ("answers.csv", "truth.csv")
        )
        truth = dict(truth.select("task", "label").rows())
        yield about["set"], Job(about["family"], about["scale"], answers, truth)


def measure(job, draws=DRAWS):
    """The figures of HEADER. Errors are in deviations of the truth, on the tasks without gold."""
    labels = crowdbp.aggregate(job.answers, scale=job.scale).labels
    tasks = labels["task"].to_list()
    means = dict(job.answers.group_by("task").agg(pl.col("label").mean()).rows())
    true, plain = (np.array([table[task] for task in tasks]) for table in (job.truth, means))
    rows = []
    for seed in range(draws):
        gold = {task: job.truth[task] for task in Random(seed).sample(sorted(job.truth), GOLD)}
        rest = np.array([task not in gold for task in tasks])
        found = crowdbp.aggregate(job.answers, scale=job.scale, gold=gold).labels
        line = np.polyval(np.polyfit(plain[~rest], true[~rest], 1), plain)
        errors = [(x - true)[rest] / true.std() for x in (found["score"].to_numpy(), line)]
        held = (found["score_low"].to_numpy() <= true) & (true <= found["score_high"].to_numpy())
        rows.append([*(np.sqrt(np.mean(error**2)) for error in errors), held[rest].mean()])
    return np.r_[[np.corrcoef(x, true)[0, 1] for x in (labels["score"], plain)], np.mean(rows, 0)]


def with_constants(jobs, constants):
    with ExitStack() as stack:
        for name, value in constants.items():
            stack.enter_context(patch(f"crowdbp.models.scale.{name}", value))
        return np.array([measure(job) for job in jobs])


def families_left_out(jobs):
    """Each constant is chosen alone, by correlation less error, and the choices are then joined."""
    family = np.array([job.family for job in jobs])
    merit = {
        name: np.array([with_constants(jobs, {name: value}) @ [1, 0, -1, 0, 0] for value in values])
        for name, values in CONSTANTS.items()
    }
    figures = np.empty((len(jobs), len(HEADER)))
    for left_out in dict.fromkeys(family):
        own = family == left_out
        best = {name: CONSTANTS[name][merit[name][:, ~own].mean(1).argmax()] for name in CONSTANTS}
        print(f"Without {left_out}: {list(best.values())}")
        figures[own] = with_constants([jobs[i] for i in np.flatnonzero(own)], best)
    return figures


def show(title, names, figures):
    rows = zip([*names, "mean"], [*figures, np.mean(figures, 0)], strict=True)
    print_table([title, *HEADER], [[name, *(f"{x:.3f}" for x in row)] for name, row in rows])


@click.command()
@click.option("--data", type=click.Path(exists=True, path_type=Path))
@click.option("--constants", is_flag=True)
def main(data, constants):
    logging.disable(logging.WARNING)
    if data is None:
        each = [[measure(simulated(kind, seed), draws=1) for seed in range(40)] for kind in KINDS]
        show("simulated jobs", KINDS, np.mean(each, 1))
        return
    names, jobs = zip(*public(data), strict=True)
    show("set", names, families_left_out(jobs) if constants else with_constants(jobs, {}))


if __name__ == "__main__":
    main()
