"""Whether a review finds mistakes, and whether the accuracy's interval and --precision hold.

    python benchmarks/review.py sheets|unchecked|precision DATA... [--draws N]

Each DATA is a folder of data sets with known truth. `unchecked` also fits the constants of the
interval without gold, and checks them on families of sets that were left out.
"""

import logging
from pathlib import Path

import click
import numpy as np
import polars as pl
from jobs import cut_down, simulated
from scipy.optimize import minimize
from scoring import print_table, read_sets

import crowdbp
from crowdbp.analysis.review import label_accuracy

BUDGET, LARGE, CUTS, SIMULATED = 100, 800, 8, 150


def answers_of(job):
    return pl.DataFrame({"task": job.task, "worker": job.worker, "label": job.label})


def known_only(job):
    """A reviewer can decide any task, so those without a known label are left out."""
    return job.only(job.truth[job.task] >= 0)


def right(result, job):
    """By task number."""
    return result.labels.sort("task")["label"].to_numpy() == job.truth


def filled(sheet, job):
    return sheet.with_columns(decision=job.truth[sheet["task"].to_numpy()])


def random_gold(job, size, seed):
    tasks = np.random.default_rng(seed).choice(len(job.truth), size, replace=False)
    return pl.DataFrame({"task": tasks, "label": job.truth[tasks]})


def checked(job, gold, **options):
    """The result, and whether each label without gold is right."""
    result = crowdbp.aggregate(answers_of(job), gold=gold, **options)
    rest = ~np.isin(np.arange(len(job.truth)), gold["task"].to_numpy())
    return result, rest, right(result, job)


def interval(job, gold):
    result, rest, hits = checked(job, gold)
    s, real = result.summary, hits[rest].mean()
    low, high = s["accuracy_low"], s["accuracy_high"]
    return low <= real <= high, high - low, s["expected_accuracy"] - real, not s["gold_unused"]


def sheets(sets, draws):
    rows = {}
    for data in sets:
        if len((job := known_only(data.job())).truth) < LARGE:
            continue
        result, figures = crowdbp.aggregate(answers_of(job)), []
        wrong = ~right(result, job)
        for seed in range(draws):
            sheet = filled(crowdbp.review(result, BUDGET, seed=seed).sheet, job)
            found = wrong[sheet["task"].to_numpy()].mean() / wrong.mean()
            at_random = interval(job, random_gold(job, BUDGET, seed))
            figures.append((found, *interval(job, sheet), *at_random))
        rows[data.name] = np.mean(figures, axis=0)
    rows["mean"] = np.mean(list(rows.values()), axis=0)
    about = ["cover", "width", "bias", "measured"]
    header = ["set", "mistakes over random", *about, *(f"random gold: {name}" for name in about)]
    print_table(header, [[name, *(f"{x:.3f}" for x in row)] for name, row in rows.items()])


def claim_of(job):
    """The claim, the tasks, and the real accuracy."""
    result, known = crowdbp.aggregate(answers_of(job)), job.truth >= 0
    claim = result.labels.sort("task")["confidence"].to_numpy()[known].mean(dtype=float)
    return claim, known.sum(), right(result, job)[known].mean()


def ends(claims, constants):
    return np.array([label_accuracy.estimated(*row[:2], *constants)[1:3] for row in claims]).T


def fit(claims, weights):
    """By the interval score, which is least at the 5% and 95% points."""

    def loss(constants):
        (low, high), real = ends(claims, constants), claims[:, 2]
        missed = np.maximum(low - real, 0) + np.maximum(real - high, 0)
        return weights @ (high - low + missed / label_accuracy.TAIL)

    return np.abs(minimize(loss, [0.2, 0.2], method="Nelder-Mead", tol=1e-3).x)


def unchecked(sets, _):
    """The fit also sees cut-down copies of the sets, since most users' jobs are small."""
    rng, claims, families, whole = np.random.default_rng(0), [], [], []
    for data in sets:
        jobs = [data.job(), *(cut_down(data.job(), rng) for _ in range(CUTS))]
        for job in (job for job in jobs if (job.truth >= 0).sum() >= 20):
            claims.append(claim_of(job))
            families.append(data.family)
            whole.append(job is jobs[0])
    claims, families, whole = map(np.array, (claims, families, whole))
    weights, left_out = np.where(whole, CUTS, 1), np.zeros((2, len(claims)))
    for family in np.unique(families):
        out = families == family
        left_out[:, out] = ends(claims[out], fit(claims[~out], weights[~out]))
    made_up = np.array([claim_of(simulated(10**6 + seed)) for seed in range(SIMULATED)])
    shipped = label_accuracy.BELOW, label_accuracy.ABOVE

    def row(name, claims, low, high):
        cover = np.mean((low <= claims[:, 2]) & (claims[:, 2] <= high))
        return [name, str(len(claims)), f"{cover:.3f}", f"{np.mean(high - low):.3f}"]

    rows = [
        row("real sets, family left out", claims[whole], *left_out[:, whole]),
        row("cut-down copies, family left out", claims[~whole], *left_out[:, ~whole]),
        row("real sets, constants in the package", claims[whole], *ends(claims[whole], shipped)),
        row("simulated jobs, constants in the package", made_up, *ends(made_up, shipped)),
    ]
    print_table(["jobs", "count", "cover", "width"], rows)
    print("BELOW and ABOVE:", fit(claims, weights).round(2))


def precision(sets, draws):
    """A draw breaks the promise if too few of the accepted labels without gold are right."""
    cases = [("50 random", 0.9), ("200 random", 0.8), ("200 random", 0.9), ("200 random", 0.95)]
    cases += [("100 reviewed", 0.8), ("200 reviewed", 0.9)]
    jobs = [job for data in sets if len((job := known_only(data.job())).truth) >= 400]
    results, rows = [crowdbp.aggregate(answers_of(job)) for job in jobs], []
    for name, asked in cases:
        size, kept, shares = int(name.split()[0]), np.zeros((len(jobs), draws)), []
        for (n, seed), _ in np.ndenumerate(kept):
            job, gold = jobs[n], random_gold(jobs[n], size, seed)
            if "reviewed" in name:
                gold = filled(crowdbp.review(results[n], size, seed=seed).sheet, job)
            result, rest, hits = checked(job, gold, precision=asked)
            accepted = result.labels.sort("task")["accepted"].to_numpy() & rest
            kept[n, seed] = hits[accepted].sum() >= asked * accepted.sum()
            shares.append(accepted.sum() / rest.sum())
        some = np.array(shares) > 0
        figures = kept.mean(), kept.mean(1).min(), some.mean(), kept.ravel()[some].mean()
        rows.append([name, str(asked), *(f"{x:.3f}" for x in (*figures, np.mean(shares)))])
    header = ["gold", "precision", "kept", "on the worst set", "draws that accept any"]
    print_table([*header, "kept in those", "share accepted"], rows)


@click.command()
@click.argument("part", type=click.Choice(["sheets", "unchecked", "precision"]))
@click.argument("data", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--draws", default=20, help="Of gold, for each set.")
def main(part, data, draws):
    logging.disable(logging.WARNING)
    sets = [found for folder in data for found in read_sets(folder)]
    {"sheets": sheets, "unchecked": unchecked, "precision": precision}[part](sets, draws)


if __name__ == "__main__":
    main()
