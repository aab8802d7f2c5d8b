"""The gold as a sample of the other tasks: how many each gold task stands for, if it is one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.review.claims import SCORE_BANDS, Claims, whole_tasks
from crowdbp.data.draws import Draws
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import Shard
from crowdbp.io.columns import Series
from crowdbp.io.side_tables.lookups import positions
from crowdbp.models.representative import DOUBTS, unlike
from crowdbp.runtime.arrays import Floats, Ints

FEWEST = 10  # less gold than this measures nothing
PLAINLY = 3.0  # the log Bayes factor past which gold is plainly unlike the other tasks
# Gold was picked for contradicting its labels if it does so this often, or, with few classes, if it
# is nearer to always doing so than to what guessed labels would give.
CORRECTIONS = 0.9
BEYOND_DOUBT = 0.25  # and by this much more often than the model expects, as on a long scale
ABSENT, FEW, UNLIKE, CORRECTED = "no gold", "too little gold", "not a sample", "only corrections"
WHY_NOT = {
    FEW: f"It takes {FEWEST} gold labels, drawn by chance, to measure the other tasks.",
    UNLIKE: "The gold is plainly unlike the other tasks, and was not used to measure them.",
    CORRECTED: "Nearly all the gold contradicts the labels, as if only corrections were given, and"
    " it was not used to measure the other tasks. Decide the tasks whose label is right too.",
}


@dataclass(frozen=True)
class Sample:
    """An entry a gold task. If the gold cannot be used, the weights are 0 and `flaw` says why."""

    tasks: Ints  # as the user counts them
    claims: Claims
    weight: Floats  # in proportion to the tasks without gold that it stands for
    flaw: str | None
    rest: int  # how many tasks have no gold
    doubt: float  # and their mean doubt

    @property
    def size(self) -> int:
        return int(np.count_nonzero(self.weight))


def sample_of(
    posterior: Posterior, width: int, draws: Draws | None, ids: Callable[[Ints], Series]
) -> Sample:
    """`ids` names tasks of the graph."""
    shards = whole_tasks(posterior.shards, width)
    kinds = max(shards.n_classes, width + 1, len(SCORE_BANDS) + 1)
    sizes, places, parts, doubts, mixes = zip(*shards.each(_survey, width, kinds), strict=True)
    tasks = np.concatenate(
        [own + first for own, first in zip(places, np.cumsum([0, *sizes]), strict=False)]
    )
    claims, total = Claims.join(list(parts)), sum(sizes)
    rest, job = total - len(tasks), np.sum(mixes, axis=0)

    chance, rounds = np.ones(len(tasks)), np.zeros(len(tasks), np.int64)
    changed, most = np.zeros(len(tasks)), min(CORRECTIONS, 1 - shards.n_classes**-width / 2)
    if draws and len(tasks):
        place = positions(draws.tasks, ids(tasks * width), resaved=True)
        chance[place[place >= 0]] = draws.chance[place >= 0]
        rounds[place[place >= 0]] = draws.round[place >= 0]
        changed[place[place >= 0]] = draws.changed[place >= 0] & (posterior.model != "scale")
    weight, flaws, left = np.zeros(len(tasks)), [], total
    for number in np.unique(rounds):  # gold that no sheet drew is taken to have come first
        own = rounds == number
        # Rows that were left blank or deleted lower the chances of the others.
        drawn = chance[own] * min(np.sum(1 / chance[own]) / left, 1)
        later = np.count_nonzero(rounds > number) / len(drawn)
        odds = (1 - drawn) / drawn * np.maximum(1 - drawn * later * (number > 0), 0)
        gold = claims.take(own)
        unexpected = gold.wrong.mean() > max(most, gold.doubt.mean() + BEYOND_DOUBT)
        if unexpected or changed[own].mean() > CORRECTIONS:
            flaws.append(CORRECTED)
        elif _plainly_unlike(gold, 1 / drawn, job, kinds):
            flaws.append(UNLIKE)
        elif odds.any():
            weight[own] = odds * odds.sum() / (odds @ odds)  # a round counts for what it is worth
        left -= len(drawn)

    if np.count_nonzero(weight) >= FEWEST or (len(tasks) and not rest):
        return Sample(tasks, claims, weight, None, rest, sum(doubts) / max(rest, 1))
    flaw = flaws[0] if flaws else FEW if len(tasks) else ABSENT
    return Sample(tasks, claims, 0 * weight, flaw, rest, sum(doubts) / max(rest, 1))


def worth(weight: Floats, doubt: Floats) -> Floats:
    """For each run of tasks from the first, how many drawn evenly would measure accuracy as well.

    Mistakes vary the estimate by their weights. They are taken to fall half by doubt, half evenly.
    """
    doubt = doubt + 1e-6
    total, squares = np.cumsum(weight), np.cumsum(weight**2)
    by_doubt = np.cumsum(weight**2 * doubt) * total / np.cumsum(weight * doubt)
    found: Floats = 2 * total**2 / (squares + by_doubt)
    return found


def _survey(shard: Shard, width: int, kinds: int) -> tuple[int, Ints, Claims, float, Floats]:
    claims = Claims.of(shard, width)
    known, doubt = np.flatnonzero(claims.known), float(claims.doubt[~claims.known].sum())
    return (
        len(claims.known),
        known,
        claims.take(known),
        doubt,
        _mix(claims, np.ones(len(claims.known)), kinds),
    )


def _mix(claims: Claims, weight: Floats, kinds: int) -> Floats:
    """The tasks of each kind, and then those of each level of doubt.

    A task is shared between the two levels nearest to it. Leaving out its own gold moves a task's
    doubt a little, and that must not carry many like tasks across a sharp cut.
    """
    above, level = np.modf(np.interp(claims.doubt, DOUBTS, np.arange(len(DOUBTS))))
    levels = sum(
        np.bincount(level.astype(np.intp) + step, weight * part, len(DOUBTS) + 1)
        for step, part in enumerate([1 - above, above])
    )
    return np.concatenate([np.bincount(claims.kind, weight, kinds), levels])


def _plainly_unlike(claims: Claims, weight: Floats, job: Floats, kinds: int) -> bool:
    mix = _mix(claims, weight * weight.sum() / (weight @ weight), kinds)
    parts = slice(kinds), slice(kinds, None)
    return max(unlike(mix[part], job[part]) for part in parts) > PLAINLY
