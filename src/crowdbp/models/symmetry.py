"""Tests of whether the answers treat all classes alike, as those of a one-coin crowd do.

Under that model, renaming the classes of any one task leaves the answers as likely as before. So
sums of terms centred task by task should be no larger than their scatter explains.
"""

import math

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.census import Census
from crowdbp.models.majority import places

DEVIATIONS = 4.0
SLIGHT = 0.002  # a squared relative difference too small to matter, however sure


def find_asymmetries(shards: Shards, census: Census) -> list[str]:
    """Name the ways in which the classes are not alike."""
    k, answers = shards.n_classes, census.answers.sum()
    # Each task's votes, less their mean, squared and summed.
    scatter = census.support.sum() - census.company.sum() / k
    uneven = answers**2 * ((census.shares - 1 / k) ** 2).sum()
    tests = {
        "uneven classes": _exceeds(uneven, scatter, k - 1, answers**2 / k),
        "biased workers": _are_biased(census, max(scatter / answers / (1 - 1 / k), 1)),
        "confusable classes": 2 < k <= ALL_LISTED and _are_confusable(shards),
    }
    return [name for name, found in tests.items() if found]


def _exceeds(square: float, expected: float, freedom: float, scale: float) -> bool:
    """A chi-square test, on a sum whose square would be `scale` for an effect of full size."""
    return bool(square > expected * (1 + DEVIATIONS * math.sqrt(2 / freedom)) + SLIGHT * scale)


def _are_biased(census: Census, overlap: float) -> bool:
    """Whether workers repeat their own answers more than they repeat the crowd's.

    Workers who meet the same tasks stray from the crowd together, by at most `overlap` at a time.
    """
    several = census.answers > 1
    if not several.any():
        return False
    named, answers = census.named[several], census.answers[several]
    shares = census.named.sum(axis=0) / census.answers.sum()
    chance = shares @ shares
    squares = (
        np.einsum("uk,uk->u", named, named) - 2 * answers * (named @ shares) + answers**2 * chance
    )
    freedom = (len(shares) - 1) * (1 - 1 / answers).sum() / overlap
    return _exceeds(
        (squares / answers).sum(),
        (1 - chance) * len(answers),
        freedom,
        (1 - chance) * answers.sum(),
    )


def _are_confusable(shards: Shards) -> bool:
    """Whether some pairs of classes are named on one task more often than other pairs."""
    k = shards.n_classes
    totals = shards.total(_count_pairs, {"pairs": (k, k), "scatter": (1,)})
    pairs = totals["pairs"][~np.eye(k, dtype=np.bool_)]
    uneven = ((pairs - pairs.mean()) ** 2).sum()
    return _exceeds(uneven, totals["scatter"][0], len(pairs) / 2 - 1, pairs.sum() * pairs.mean())


def _count_pairs(shard: Shard, totals: Totals) -> None:
    k = shard.graph.n_classes
    named = np.zeros((shard.graph.n_tasks, k), np.float32)
    named.ravel()[places(shard)] = 1
    classes = np.einsum("ik->i", named).astype(np.float64)
    pairs = classes * (classes - 1)
    totals["pairs"] += np.einsum("ik,il->kl", named, named, optimize=True)
    totals["scatter"] += (pairs - pairs**2 / (k * (k - 1))).sum()
