"""Every model, by the name that users know it by."""

from dataclasses import replace

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.data.prior import Prior
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import FEWEST_ANSWERS, Shard, Shards, usable_cores
from crowdbp.models.auto import fit_auto
from crowdbp.models.baselines import fit_baseline
from crowdbp.models.confusion import fit_confusion
from crowdbp.models.counts import most_columns
from crowdbp.models.majority import fit_majority
from crowdbp.models.one_coin import fit_one_coin
from crowdbp.models.skills import LEARNED_ATOMS

NEARLY_SURE = np.float32(0.999999)  # the highest probability that six digits show as less than 1


def fit(shards: Shards, model: str = "auto", prior: Prior | None = None) -> Posterior:
    """Fit the named model. The shards given are left as they are."""
    posterior = _fit(shards.blank(), model, prior)
    posterior.shards.each(withhold_certainty)
    return replace(posterior, model=model)


def by_default(posterior: Posterior) -> Posterior:
    """The default model's posterior of the same answers, which alone describes the workers."""
    return posterior if posterior.crowd else fit(posterior.shards)


def _fit(shards: Shards, model: str, prior: Prior | None) -> Posterior:
    if model == "auto":
        return fit_auto(shards, prior)
    if model == "one-coin":
        return fit_one_coin(shards, prior)
    if model == "confusion":
        return fit_confusion(shards)
    return fit_majority(shards) if model == "majority" else fit_baseline(shards, model)


def withhold_certainty(shard: Shard) -> None:
    """Only gold is certain, however many workers agree and whatever a model has rounded."""
    np.minimum(shard.beliefs.p, NEARLY_SURE, out=shard.beliefs.p)
    if (p := shard.clamped()) is not shard.beliefs.p:
        shard.blind, shard.beliefs = shard.beliefs, replace(shard.beliefs, p=p)


def memory_needed(model: str, n_tasks: int, n_workers: int, n_classes: int, n_answers: int) -> int:
    """Roughly the most bytes that a fit adds to the graph, from the sizes of its arrays."""
    threads = min(usable_cores(), n_answers // FEWEST_ANSWERS + 1)
    # With many classes a task lists only those named, which are seldom more than ALL_LISTED.
    options = min(n_classes, ALL_LISTED)
    if n_classes > ALL_LISTED:
        options = min(options, n_answers // n_tasks + 1)
    arrays = {"auto": 14, "confusion": 4}.get(model, 3)  # of a number for each option of each task
    beliefs = 16 * n_tasks + 4 * arrays * n_tasks * options
    coin = 4 * n_answers + n_workers * LEARNED_ATOMS * (8 + 8 * threads)
    if model not in ("auto", "confusion"):
        return beliefs + coin
    cells = n_workers * (most_columns(n_workers, n_classes, n_answers) + 2) ** 2
    return beliefs + coin + cells * (8 + 8 * threads)
