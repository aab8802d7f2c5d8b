"""Simulated rating jobs whose truth and workers are known."""

import numpy as np
import polars as pl


def rate(truth, workers=12, per_task=4, *, leniency=0.0, gain=1.0, noise=0.5, ends=None, seed=0):
    """A frame of answers. With `ends`, they are whole numbers in that range."""
    rng, n = np.random.default_rng([seed, 1]), len(truth)
    task = np.repeat(np.arange(n), per_task)
    worker = rng.random((n, workers)).argsort(1)[:, :per_task].ravel()
    leniency, gain, noise = (np.broadcast_to(x, workers)[worker] for x in (leniency, gain, noise))
    label = truth.mean() + leniency + gain * (truth - truth.mean())[task]
    label += noise * rng.normal(size=len(task))
    label = label if ends is None else label.round().clip(*ends).astype(int)
    return pl.DataFrame({"task": task, "worker": worker, "label": label})


def normal(n, mean=0.0, deviation=1.0, seed=0):
    return np.random.default_rng([seed, 2]).normal(mean, deviation, n)


def mean_answers(answers):
    return answers.group_by("task").agg(pl.col("label").mean()).sort("task")["label"].to_numpy()


def error(scores, truth):
    return float(np.sqrt(np.mean((np.asarray(scores) - truth) ** 2)))


def coverage(labels, truth):
    return np.mean(
        (labels["score_low"] <= pl.Series(truth)).to_numpy()
        & (truth <= labels["score_high"].to_numpy())
    )


def correlation(scores, truth):
    return np.corrcoef(scores, truth)[0, 1]
