"""Time --scale on a million ratings, beside the default model on a million answers.

python benchmarks/ratings_speed.py [--answers N]
"""

import logging
import time
from statistics import median

import click
import numpy as np
import polars as pl
from crowds import crowd
from scoring import print_table

import crowdbp

# The scale, the answers of a typical worker, and the step to which answers are rounded.
JOBS = {
    "1..5, a crowd": ("1..5", 200, 1),
    "1..5, five answers a worker": ("1..5", 5, 1),
    "1..5, five judges": ("1..5", None, 1),
    "0..100, a crowd": ("0..100", 200, 1),
    "numbers, all different": ("numbers", 200, None),
}


def ratings(answers, scale, per_worker, step, per_task=5, seed=7):
    """A frame with its rows in random order."""
    rng = np.random.default_rng(seed)
    tasks = answers // per_task
    teams = answers // per_worker // per_task if per_worker else 1
    task = np.repeat(np.arange(tasks), per_task)
    worker = rng.integers(teams, size=len(task)) * per_task + np.tile(np.arange(per_task), tasks)
    offset, gain, noise = rng.normal(
        [[0], [1], [0.7]], [[0.4], [0.2], [0.15]], (3, teams * per_task)
    )
    truth = rng.normal(size=tasks)
    label = offset[worker] + gain[worker] * truth[task] + noise[worker] * rng.normal(size=len(task))
    if step:
        low, high = map(int, scale.split(".."))
        label = ((low + high) / 2 + label * (high - low) / 5).round().clip(low, high).astype(int)
    frame = pl.DataFrame({"task": task, "worker": worker, "label": label})
    return frame[rng.permutation(len(frame))]


def seconds(frame, **options):
    """The median of five warm calls, each up to its table of labels."""
    times = []
    for _ in range(6):
        start = time.perf_counter()
        assert len(crowdbp.aggregate(frame, **options).labels)
        times.append(time.perf_counter() - start)
    return median(times[1:])


@click.command()
@click.option("--answers", default=1_000_000)
def main(answers):
    logging.disable(logging.WARNING)
    rows = []
    for name, (scale, per_worker, step) in JOBS.items():
        ours = seconds(ratings(answers, scale, per_worker, step), scale=scale)
        default = seconds(crowd(answers, classes=5, per_worker=per_worker or answers // 5)[0])
        rows.append([name, f"{ours:.2f}", f"{default:.2f}", f"{ours / default:.2f}"])
    print_table(["job", "--scale, s", "default on 5 classes, s", "ratio"], rows)


if __name__ == "__main__":
    main()
