"""Whether intervals, verdicts and expected accuracy hold.

    python benchmarks/workers.py [--data DATA]

The crowds are simulated, unless DATA holds a folder for each set, with answers.csv and truth.csv.
"""

from pathlib import Path

import click
import numpy as np
import polars as pl

import crowdbp
from crowdbp.analysis.doubts import expected_accuracy
from crowdbp.analysis.workers import rate_workers
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate

GOOD = 0.7  # a worker at least this accurate, and not biased, deserves no bad verdict
BAD_VERDICTS = ("weak", "uninformative", "adversarial", "biased", "echoing")
USUAL = {"tasks": 10_000, "per_task": 5, "per_worker": 50, "prior": "beta:6,2"}
# Each crowd's number of draws, and how it differs from the usual.
CROWDS = {
    "the usual": (1, {}),
    "1 answer a worker": (1, {"per_worker": 1}),
    "5 answers a worker": (1, {"per_worker": 5}),
    "heavy-tailed workloads": (1, {"heavy_tail": 1.5}),
    "2 answers a task": (3, {"per_task": 2}),
    "3 answers a task": (2, {"per_task": 3}),
    "spammers and hammers": (2, {"prior": SPAMMER_HAMMER, "per_worker": 100}),
    "with adversaries": (2, {"prior": WITH_ADVERSARIES, "per_worker": 100}),
    "5 classes": (1, {"classes": 5}),
    "100 classes": (1, {"classes": 100}),
    "classes of 9 to 1": (1, {"shares": [9, 1]}),
    "30% biased workers": (2, {"biased": 0.3, "per_worker": 100}),
    "20% hard tasks": (2, {"hard": 0.2, "per_worker": 100}),
    "60 tasks": (40, {"tasks": 60, "per_worker": 20}),
    "5 judges on every task": (60, {"per_worker": 10_000}),
    "3 judges on every task": (100, {"tasks": 2000, "per_task": 3, "per_worker": 2000}),
}


def percent(flags: list[np.ndarray]) -> str:
    joined = np.concatenate(flags)
    return f"{joined.mean():.1%}" if len(joined) else ""


def simulated(model: str) -> None:
    print("| crowd | intervals that cover | good workers with a bad verdict |", end="")
    print(" poor workers with one | expected less real accuracy, points |")
    print("|---" * 5 + "|")
    for name, (draws, changes) in CROWDS.items():
        covered, wronged, caught, misses = [], [], [], []
        for seed in range(draws):
            crowd = simulate(**USUAL | changes, seed=seed)
            shards = LocalShards.of(crowd.graph)
            posterior = fit(shards, model)
            ratings = rate_workers(posterior)
            covered.append((ratings.low <= crowd.accuracy) & (crowd.accuracy <= ratings.high))
            bad = np.isin(ratings.verdicts(), BAD_VERDICTS)
            wronged.append(bad[(crowd.accuracy >= GOOD) & ~crowd.biased])
            caught.append(bad[(crowd.accuracy <= 0.5) | crowd.biased])
            real = np.mean(posterior.beliefs().best()[0] == crowd.truth)
            misses.append(expected_accuracy(posterior) - real)
        cells = [*map(percent, (covered, wronged, caught)), f"{100 * np.mean(misses):+.1f}"]
        print(f"| {name} |", *(f"{cell} |" for cell in cells), flush=True)


def recorded(data: Path, model: str) -> None:
    """Means over the sets. Real accuracy is a worker's share right on 20 or more known tasks."""
    print("| gold tasks | mean error of accuracy | intervals that cover |\n|---|---|---|")
    for n_gold in (0, 50):
        scores = []
        for path in sorted(data.glob("*/answers.csv")):
            answers, truth = (
                pl.read_csv(file, infer_schema=False)
                for file in (path, path.with_name("truth.csv"))
            )
            answers = answers.unique(["task", "worker"], keep="last", maintain_order=True)
            truth = truth.join(answers, on="task", how="semi", maintain_order="left")
            gold = truth.sample(min(n_gold, len(truth) // 3), seed=0) if n_gold else None
            marked = answers.join(truth, on="task").group_by("worker")
            real = marked.agg(pl.len(), real=(pl.col("label") == pl.col("label_right")).mean())
            rated = crowdbp.aggregate(answers, model, gold).workers
            both = rated.join(real.filter(pl.col("len") >= 20), on="worker")
            inside = both["real"].is_between(both["accuracy_low"], both["accuracy_high"])
            scores.append([(both["accuracy"] - both["real"]).abs().mean(), inside.mean()])
        error, covered = np.mean(scores, axis=0)
        print(f"| {n_gold} | {100 * error:.1f} points | {covered:.0%} |")


@click.command(help=__doc__)
@click.option("--model", default="auto", show_default=True)
@click.option("--data", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(model: str, data: Path | None) -> None:
    if data:
        recorded(data, model)
    else:
        simulated(model)


if __name__ == "__main__":
    main()
