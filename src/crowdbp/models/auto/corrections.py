"""Gold that contradicts the answers: a list of corrections, or a crowd that is upside down.

Corrections show only the mistakes of the workers whom the labels follow. Counted as evidence, they
would turn a small job's labels over to the other workers.
"""

from typing import Literal

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.auto.gold import answered_gold
from crowdbp.models.majority import votes
from crowdbp.models.weighted import is_mirrored

UNFORESEEN = 0.5  # the share of mistakes that fall on tasks whatever their confidence


def mostly_outvoted(shards: Shards) -> bool:
    """A cheap first look, which spares ordinary gold a second fit."""
    if not any(shards.each(Shard.has_gold)):
        return False
    return bool(shards.total(_count_outvoted, {"lead": (1,)})["lead"][0] > 0)


def account_of_gold(shards: Shards) -> Literal["corrections", "mirror"] | None:
    """The beliefs must have been fitted without the gold. None where neither account fits.

    Mistakes gather on doubtful tasks, whereas a fair sample of a crowd that is upside down
    contradicts the sure ones too.
    """
    doubt, tasks = shards.total(_sum_doubts, {"sums": (2,)})["sums"]
    confirmed, log_odds = shards.total(_weigh, {"sums": (2,)}, doubt / tasks + 1e-9)["sums"]
    if log_odds > 0:
        return None if confirmed else "corrections"
    return "mirror" if is_mirrored(shards, np.ones(shards.n_workers)) else None


def turn_over(shard: Shard) -> None:
    shard.beliefs.p[:] = 1 - shard.beliefs.p  # there are two classes


def _count_outvoted(shard: Shard, totals: Totals) -> None:
    count, known, start = votes(shard), shard.clamped(), shard.beliefs.start[:-1]
    for_gold = np.add.reduceat(count * known, start)
    for_others = np.maximum.reduceat(count * (1 - known), start)
    totals["lead"] += np.where(for_others >= for_gold, 1, -1)[answered_gold(shard)].sum()


def _sum_doubts(shard: Shard, totals: Totals) -> None:
    answered = shard.graph.answers_per_task() > 0
    totals["sums"] += (1 - shard.beliefs.best()[1][answered]).sum(dtype=float), answered.sum()


def _weigh(shard: Shard, totals: Totals, usual_doubt: float) -> None:
    g, (label, confidence, _) = shard.graph, shard.beliefs.best()
    tested = answered_gold(shard)
    sure = confidence[tested].astype(np.float64)
    as_mistake = UNFORESEEN + (1 - UNFORESEEN) * (1 - sure) / usual_doubt
    totals["sums"] += np.sum(label[tested] == g.gold[tested]), np.log(as_mistake / sure).sum()
