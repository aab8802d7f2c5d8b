"""Whole-number facts about each worker, which no row order, name or model can change."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED
from crowdbp.engine.shards import Shapes, Shard, Shards, Totals
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.jit import index, kernel

MOSTLY_RULES = 0.75
BEYOND_CHANCE = 0.5
WEAK_AGREEMENT = 0.1


@dataclass(frozen=True)
class Census:
    """Sums over each worker's answers."""

    answers: Floats
    company: Floats  # of the number of answers on the task
    support: Floats  # of the number of those that say the same
    named: Floats  # workers by classes; past ALL_LISTED, classes share columns by their remainder
    shares: Floats  # for each class, not each worker: its share of all answers

    @classmethod
    def take(cls, shards: Shards) -> "Census":
        k = shards.n_classes
        shapes: Shapes = {"census": (shards.n_workers, 2 + min(k, ALL_LISTED)), "classes": (k,)}
        totals = shards.total(_count, shapes)
        census, classes = totals["census"], totals["classes"]
        named = census[:, 2:]
        return cls(
            np.einsum("uk->u", named), census[:, 0], census[:, 1], named, classes / classes.sum()
        )

    def one_sided(self) -> Flags:
        """Workers who name one class only."""
        sided: Flags = np.einsum("uk,uk->u", self.named, self.named) == self.answers**2
        return sided

    def agree_by_chance(self) -> bool:
        """Whether answers to a task agree no more than guesses would, and are enough to tell."""
        chance, answers = self.shares @ self.shares, self.answers.sum()
        pairs = (self.company.sum() - answers) / 2
        if not pairs or chance == 1:
            return False
        kappa = ((self.support.sum() - answers) / 2 / pairs - chance) / (1 - chance)
        error = np.sqrt(chance / (1 - chance) / pairs)
        return bool(kappa < 3 * error and max(kappa, 0) + 2 * error < WEAK_AGREEMENT)

    def are_rules(self) -> bool:
        """Whether most answers come from one-sided workers, and far more than would by chance."""
        total = self.answers.sum()
        found = self.answers[self.one_sided()].sum() / total
        if found < MOSTLY_RULES:
            return False
        counts, workers = np.unique(self.answers, return_counts=True)
        shares = self.named.sum(axis=0) / total
        chance = np.array([(shares**count).sum() for count in counts])
        return bool(found - (chance * counts) @ workers / total >= BEYOND_CHANCE)


def busiest(counts: Floats, most: int) -> Flags:
    """Up to `most` workers with the highest counts above zero.

    Those who tie at the cut are all left out, since their order must not matter.
    """
    cut = np.partition(counts, -most - 1)[-most - 1] if len(counts) > most else 0
    chosen: Flags = counts > cut
    return chosen


def _count(shard: Shard, totals: Totals) -> None:
    g = shard.graph
    _add_up(g.start, g.worker, g.label, np.zeros(g.n_classes), totals["census"], totals["classes"])


@kernel
def _add_up(
    start: Ints, worker: Ints, label: Ints, votes: Floats, census: Floats, classes: Floats
) -> None:
    for i in range(len(start) - 1):
        answers = range(index(start[i]), index(start[i + 1]))
        for e in answers:
            votes[index(label[e])] += 1
        for e in answers:
            u = index(worker[e])
            census[u, 0] += start[i + 1] - start[i]
            census[u, 1] += votes[index(label[e])]
            census[u, index(2) + index(label[e]) % index(ALL_LISTED)] += 1
            classes[index(label[e])] += 1
        for e in answers:
            votes[index(label[e])] = 0
