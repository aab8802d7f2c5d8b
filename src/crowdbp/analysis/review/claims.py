"""What the fit claims of each of the user's tasks, without the help of that task's own gold."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards, Shard, Shards
from crowdbp.runtime.arrays import Flags, Floats, Ints

SCORE_BANDS = np.array([-1.3, -0.5, 0, 0.5, 1.3])  # in deviations of the scores


@dataclass(frozen=True)
class Claims:
    """An entry a task."""

    doubt: Floats  # 1 less the confidence in the label, or 0 where tasks have no labels
    kind: Ints  # the label, the number of options ticked, or the band of scores
    known: Flags  # whether it has gold
    wrong: Floats  # where it has: whether the label is wrong, or a half for gold between two levels

    @classmethod
    def of(cls, shard: Shard, width: int) -> "Claims":
        gold = shard.graph.gold
        if scores := shard.scores:
            band, known = np.searchsorted(SCORE_BANDS, scores.standard), gold != NO_GOLD
            if not scores.p.size:
                return cls(np.zeros(len(gold)), band, known, np.zeros(len(gold)))
            wrong = 1 - scores.p[np.arange(len(gold)), scores.blind.argmax(1)]
            return cls(1 - scores.blind.max(1).astype(np.float64), band, known, wrong)
        label, confidence, _ = blind_beliefs(shard).best()
        return cls(  # a set of options is right if each of them is
            1 - confidence.reshape(-1, width).prod(1, dtype=np.float64),
            label.reshape(-1, width).sum(1),
            gold[::width] != NO_GOLD,
            (label != gold).reshape(-1, width).any(1).astype(np.float32),
        )

    @classmethod
    def join(cls, parts: list["Claims"]) -> "Claims":
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def take(self, tasks: Ints | Flags) -> "Claims":
        return Claims(self.doubt[tasks], self.kind[tasks], self.known[tasks], self.wrong[tasks])


def blind_beliefs(shard: Shard) -> Beliefs:
    """The beliefs with no trace of a task's own gold.

    With many classes a task lists its gold class though no answer names it, and that alone draws
    probability to the class.
    """
    return shard.blind.as_answered(shard.graph) if shard.blind else shard.beliefs


def every_claim(posterior: Posterior, width: int) -> Claims:
    return Claims.join(whole_tasks(posterior.shards, width).each(Claims.of, width))


def whole_tasks(shards: Shards, width: int) -> Shards:
    """Shards that part no task's options. Only a multi-select question needs to be cut anew."""
    if width == 1:
        return shards
    assert isinstance(shards, LocalShards), "a multi-select question is gathered on one machine"
    return LocalShards([Shard.join(shards.pieces)])
