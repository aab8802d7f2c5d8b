"""Whether groups' intervals hold, beside the gold alone and prediction-powered inference.

    python benchmarks/estimates.py [GRADED] [--draws N]

GRADED holds a folder for each set, with answers.csv, truth.csv and tasks.csv (task, system, item),
and a sets.csv that gives each set's scale. Without it the jobs are simulated. It needs ppi-python.
"""

import logging
import warnings
from itertools import product
from pathlib import Path

import click
import numpy as np
import polars as pl
from ppi_py import ppi_mean_ci
from scipy import stats
from scoring import print_table

import crowdbp

GOLD = 150


def real_jobs(folder):
    for name, scale in pl.read_csv(folder / "sets.csv").select("set", "scale").iter_rows():
        if (folder / name / "tasks.csv").exists():
            answers, truth, tasks = (
                pl.read_csv(folder / name / f"{part}.csv", infer_schema=False)
                for part in ("answers", "truth", "tasks")
            )
            tasks = tasks.join(truth.cast({"label": float}), "task", maintain_order="left")
            yield name, lambda _, job=(answers, tasks, scale): job


def simulated_job(seed, systems, bias, passing):
    """Four judges, with a shared error and a `bias` for each system, grade or pass replies."""
    rng, n = np.random.default_rng(seed), 1600
    item, system = np.divmod(np.arange(n), systems)
    true = rng.normal(0, 0.5, systems)[system] + rng.normal(0, 0.5, n)[item] + rng.normal(0, 0.6, n)
    seen = true + 0.4 + rng.normal(0, 0.4, n) + bias(rng, systems)[system]
    grades = seen[:, None] + rng.normal(0, 0.3, 4) + rng.normal(0, 0.5, (n, 4))
    grades, true = (
        x > stats.norm.isf(passing) if passing else (x + 3).round().clip(1, 5)
        for x in (grades, true)
    )
    task, worker = np.indices(grades.shape).reshape(2, -1)
    answers = pl.DataFrame({"task": task, "worker": worker, "label": grades.ravel().astype(int)})
    tasks = {"task": np.arange(n), "system": system, "item": item, "label": true.astype(int)}
    return answers, pl.DataFrame(tasks), None if passing else "1..5"


def simulated_jobs():
    biases = {
        "no bias": lambda rng, n: np.zeros(n),
        "each biased": lambda rng, n: rng.normal(0, 0.4, n),
        "one favoured": lambda rng, n: np.arange(n) == 0,
    }
    kinds = {"grades": None, "half pass": 0.5, "a tenth pass": 0.1}
    for kind, systems, bias in product(kinds, (3, 16), biases):
        settings = systems, biases[bias], kinds[kind]
        yield f"{kind}, {systems} systems, {bias}", lambda seed, s=settings: simulated_job(seed, *s)


def peers(system, true, guess, gold):
    """The ends by the gold alone, with a pooled variance, and by PPI++ in each group."""
    n = np.bincount(system[gold], minlength=system.max() + 1)
    mean = np.bincount(system[gold], true[gold], len(n)) / np.maximum(n, 1)
    freedom = gold.sum() - np.count_nonzero(n)
    variance = np.sum((true - mean[system])[gold] ** 2) / freedom * (1 - gold.mean())
    reach = stats.t.ppf(0.95, freedom) * np.sqrt(variance / np.maximum(n, 1))
    alone, powered = np.array([mean - reach, mean + reach]), []
    line = np.polyval(np.polyfit(guess[gold], true[gold], 1), guess)
    for code in range(len(n)):
        seen, rest = (system == code) & gold, (system == code) & ~gold
        ends = n[code] > 1 and ppi_mean_ci(true[seen], line[seen], line[rest], alpha=0.1)
        powered.append(np.ravel(ends) if ends and np.isfinite(ends).all() else alone[:, code])
    return alone, np.array(powered).T


def trial(answers, tasks, scale, seed):
    names, system = np.unique(tasks["system"], return_inverse=True)
    true = tasks["label"].to_numpy().astype(float)
    gold = np.random.default_rng(seed).permutation(len(true)) < GOLD
    options = {"scale": scale, "task_table": tasks.drop("label"), "by": "system"}
    found = crowdbp.estimate(
        answers, gold=tasks.filter(gold)["task", "label"], paired_on="item", **options
    )
    unchecked = crowdbp.aggregate(answers, **options)

    def wanted(table):
        return table if scale else table.filter(pl.col("class") == 1)

    def ends(table):
        return wanted(table).sort("system")["low", "high"].to_numpy().T

    guess = tasks.join(unchecked.labels, "task", maintain_order="left")["score" if scale else "p_1"]
    guess, sizes = guess.to_numpy().astype(float), np.bincount(system)
    means = np.bincount(system, true) / sizes
    # The group that a line through all the truth leaves furthest off.
    missed = np.bincount(system, true - np.polyval(np.polyfit(guess, true, 1), guess)) / sizes
    figures = []
    for low, high in (ends(found.estimates), *peers(system, true, guess, gold)):
        holds = (low <= means) & (means <= high)
        figures += [holds.mean(), np.mean(high - low) / true.std(), holds[np.abs(missed).argmax()]]
    low, high = ends(unchecked.estimates)
    by_item = tasks.pivot("system", index="item", values="label", aggregate_function="mean")
    pairs = []
    for a, b, least, most in wanted(found.differences)["first", "second", "low", "high"].rows():
        gap = (by_item[str(a)] - by_item[str(b)]).drop_nulls()
        whole = means[names == a][0] - means[names == b][0]
        pairs.append(least <= (gap.mean() if len(gap) >= 5 else whole) <= most)
    return [*figures, np.mean(pairs), np.mean((low <= means) & (means <= high))]


@click.command()
@click.argument("graded", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--draws", default=30, help="Of gold, for each job.")
def main(graded, draws):
    logging.disable(logging.WARNING)
    warnings.simplefilter(
        "ignore", RuntimeWarning
    )  # the peer's, on a group whose gold is all alike
    rows = {
        name: np.mean([trial(*make(seed), seed) for seed in range(draws)], axis=0)
        for name, make in (real_jobs(graded) if graded else simulated_jobs())
    }
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    methods = product(("crowdbp", "gold alone", "PPI++"), ("cover", "width", "most misjudged"))
    header = ["job", *map(": ".join, methods), "differences: cover", "no gold: cover"]
    print_table(header, [[name, *(f"{x:.3f}" for x in row)] for name, row in rows.items()])


if __name__ == "__main__":
    main()
