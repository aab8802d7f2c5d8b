"""How far a plan from a pilot is from the accuracy that more answers really give.

    python benchmarks/pilot.py DATA [SET...]

DATA holds a folder for each data set, with answers.csv and truth.csv.
"""

import logging
from pathlib import Path

import click
import numpy as np
import polars as pl

import crowdbp

SETS = ("rte", "dog", "tweets", "polarity-amt", "face")
PILOT, FULL, GOLD = 3, 9, 50


def thinned(answers: pl.DataFrame, per_task: int, seed: int) -> pl.DataFrame:
    shuffled = answers.sample(fraction=1, shuffle=True, seed=seed)
    return shuffled.filter(pl.int_range(pl.len()).over("task") < per_task)


def accuracy(answers: pl.DataFrame, truth: pl.DataFrame) -> float:
    scored = crowdbp.aggregate(answers).labels.join(truth, on="task", suffix="_true")
    return float(np.mean(scored["label"].to_numpy() == scored["label_true"].to_numpy()))


def planned(pilot: pl.DataFrame, gold: pl.DataFrame | None) -> float:
    plan = crowdbp.plan(pilot, gold=gold, per_task=FULL, target=None)
    return float(1 - plan.table["bp_error"].item())


@click.command(help=__doc__)
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("sets", nargs=-1)
@click.option("--draws", default=20, show_default=True, help="Random pilots of each set.")
def main(data: Path, sets: tuple[str, ...], draws: int) -> None:
    logging.disable(logging.WARNING)
    print(f"| set | real | planned | mean miss | planned with {GOLD} gold | mean miss |")
    print("|---|---|---|---|---|---|")
    misses = []
    for name in sets or SETS:
        answers, truth = (
            pl.read_csv(data / name / file, infer_schema=False)
            for file in ("answers.csv", "truth.csv")
        )
        answers = answers.unique(["task", "worker"], keep="last", maintain_order=True)
        truth = truth.join(answers, on="task", how="semi", maintain_order="left")
        real = np.mean([accuracy(thinned(answers, FULL, seed), truth) for seed in range(draws)])
        plans = np.zeros((draws, 2))
        for seed in range(draws):
            pilot = thinned(answers, PILOT, seed)
            plans[seed] = planned(pilot, None), planned(pilot, truth.sample(GOLD, seed=seed))
        mean, miss = plans.mean(0), 100 * np.abs(plans - real).mean(0)
        misses.append(miss)
        cells = (f"{plan:.1%} | {off:.1f}" for plan, off in zip(mean, miss, strict=True))
        print(f"| {name} | {real:.1%} |", " | ".join(cells), "|", flush=True)
    print("| mean | | | {:.1f} | | {:.1f} |".format(*np.mean(misses, axis=0)))


if __name__ == "__main__":
    main()
