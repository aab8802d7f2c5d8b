"""Simulated crowds of many shapes, as the frames and files that users would bring."""

import numpy as np
import polars as pl

from crowdbp.theory.simulate import SPAMMER_HAMMER, simulate

KINDS = {
    "varied": {},  # every worker has a skill and a leaning, and every task a difficulty
    "rough": {"prior": "beta:9,1", "biased": 0.2, "hard": 0.2},
    "paper's": {"prior": SPAMMER_HAMMER},
}


def crowd(answers, per_task=5, per_worker=200, text=False, seed=7, kind="varied", **shape):
    """A Polars frame with its rows in random order, and the truth by task number."""
    made = simulate(answers // per_task, per_task, per_worker, seed=seed, **KINDS[kind], **shape)
    graph, rng = made.graph, np.random.default_rng(seed + 1)
    label = varied_answers(graph, made.truth, rng) if kind == "varied" else graph.label
    frame = pl.DataFrame({"task": graph.task(), "worker": graph.worker, "label": label})
    frame = frame[rng.permutation(len(frame))].cast(pl.Int64)
    if text:
        frame = frame.select(
            pl.format(f"{name[0]}{{}}", name).alias(name) for name in frame.columns
        )
    return frame, made.truth


def varied_answers(graph, truth, rng):
    """A worker knows the answer by skill over difficulty, and else leans to a class or guesses."""
    task, worker, k = graph.task(), graph.worker, graph.n_classes
    skill, difficulty = rng.lognormal(0.3, 0.6, graph.n_workers), rng.lognormal(0, 0.7, len(truth))
    favourite, lean = rng.integers(k, size=graph.n_workers), rng.beta(1, 2, graph.n_workers)
    label = rng.integers(k, size=len(task), dtype=np.int16)
    np.putmask(label, rng.random(len(task)) < lean[worker], favourite[worker].astype(np.int16))
    knows = rng.exponential(size=len(task)) < skill[worker] / difficulty[task]
    return np.where(knows, truth[task], label)
