"""How well the theory agrees with simulation, and our Figure 1 with the paper's.

python benchmarks/paper.py plans
python benchmarks/paper.py figure OURS.csv PAPERS.csv
"""

import time
from itertools import product

import click
import numpy as np
import polars as pl

import crowdbp
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit
from crowdbp.theory.oracles import error_rate
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate

TASKS = 50_000


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
def plans() -> None:
    """Compare plans from a prior with BP's error on simulated jobs."""
    misses = []
    for text, per_worker, classes in product(
        (SPAMMER_HAMMER, WITH_ADVERSARIES, "beta:2,1"), (2, 5, 25), (2, 4)
    ):
        prior, started = crowdbp.Prior.parse(text), time.perf_counter()
        plan = crowdbp.plan(prior=prior, per_task=[3, 5, 9], per_worker=per_worker, classes=classes)
        seconds = time.perf_counter() - started
        for per_task, planned in plan.table.select("per_task", "bp_error").rows():
            crowd = simulate(TASKS, per_task, per_worker, prior, classes=classes, seed=len(misses))
            shards = LocalShards.of(crowd.graph)
            posterior = fit(shards, "one-coin", prior)
            misses.append(planned - error_rate(posterior.beliefs(), crowd.truth))
        shown = " ".join(f"{miss:+.4f}" for miss in misses[-3:])
        print(f"{text:26} r={per_worker:<3} {classes} classes  {shown}  {seconds:.1f} s")
    print(f"mean miss {np.abs(misses).mean():.4f}, largest {np.abs(misses).max():.4f}")


@main.command()
@click.argument("ours", type=click.Path(exists=True))
@click.argument("papers", type=click.Path(exists=True))
def figure(ours: str, papers: str) -> None:
    """Give each curve's mean distance from the paper's."""
    table = pl.read_csv(ours)
    both = table.join(pl.read_csv(papers), on=["panel", "method", "x"], maintain_order="left")
    both = both.with_columns(miss=(pl.col("error") - pl.col("error_right")).abs())
    panels = both["panel"].unique(maintain_order=True).to_list()
    print("| method |", " | ".join(panels), "|\n|---|" + "---|" * len(panels))
    for (method,), curves in both.group_by("method", maintain_order=True):
        cells = (f"{curves.filter(panel=panel)['miss'].to_numpy().mean():.3f}" for panel in panels)
        print(f"| {method} |", " | ".join(cells), "|")
    errors = table.pivot("method", index=["panel", "x"], values="error")
    excess = (errors["Oracle-Task"] - errors["BP-True"]).to_numpy().max()
    print(f"Oracle-Task exceeds BP-True by at most {excess:.4f}")


if __name__ == "__main__":
    main()
