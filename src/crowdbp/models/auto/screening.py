"""What the answers show of each worker before any model is fitted."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crowdbp.engine.shards import Shapes, Shard, Shards, Tasks, Totals
from crowdbp.models.auto.duplicates import Duplicates, find_duplicates
from crowdbp.models.counts import Columns
from crowdbp.models.majority import votes
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.jit import index, kernel

LUCK = 1.5  # standard errors that are added to a worker's agreement before it is judged
# Full attention is earned by this share of the agreement among the others, or else by this kappa,
# since the others may agree only because they copy each other.
OF_USUAL, KAPPA = 0.5, 0.08
LEAST_ATTENTION = 0.01  # an answer that nothing contradicts still decides its task
MOSTLY_RULES, BEYOND_CHANCE = 0.75, 0.5  # shares of the answers; see `are_rules`
# The sums over each worker's answers. All but the first cover the tasks with three or more.
COMPANY, JUDGED, AGREEING, OTHERS_AGREEING = range(4)


@dataclass(frozen=True)
class Screening:
    shards: Shards
    columns: Columns
    said: Floats  # workers by columns: their answers
    heard: Floats  # workers by columns: the share of the others' answers, summed over judged tasks
    sums: Floats

    @classmethod
    def of(cls, shards: Shards) -> "Screening":
        columns = Columns.choose(shards)
        table = shards.n_workers, len(columns.sizes) + 1
        shapes: Shapes = {"said": table, "heard": table, "sums": (shards.n_workers, 4)}
        totals = shards.total(_count, shapes, columns.of)
        return cls(shards, columns, totals["said"][:, :-1], totals["heard"][:, :-1], totals["sums"])

    @cached_property
    def habits(self) -> Floats:
        """Scaled so that the product of two rows is the chance that those workers agree."""
        return self._scaled(self.said, self.columns.answers)

    @cached_property
    def attention(self) -> Floats:
        """From 1 down to nearly 0, for a worker whose answers are surely unrelated to the task.

        It compares their agreement with the others to the others' agreement among themselves, on
        the same tasks. So a rare class, or a batch of one class, counts against nobody.
        """
        n = np.maximum(self.sums[:, JUDGED], 1e-9)
        ours, theirs = self.habits, self._scaled(self.heard, n)
        both, we, they = (
            np.einsum("uc,uc->u", *pair) for pair in ((ours, theirs), (ours,) * 2, (theirs,) * 2)
        )
        luck = np.sqrt(np.maximum((1 - we + 2 / (n + 2)) * (1 - they), 0) / n / 2)
        own = np.abs(self.sums[:, AGREEING] / n - both) + LUCK * luck + 1e-9
        usual = self.sums[:, OTHERS_AGREEING] / n - they - 0.5 / np.sqrt(n)
        enough = np.minimum(OF_USUAL * usual, KAPPA * (1 - they))
        share = np.minimum(own / np.maximum(enough, 1e-12), 1)
        attention: Floats = np.maximum(share**2, LEAST_ATTENTION).astype(np.float32)
        return attention

    @cached_property
    def duplicates(self) -> Duplicates:
        answers = self.columns.answers
        company = self.sums[:, COMPANY] / np.maximum(answers, 1)
        return find_duplicates(self.shards, self.habits, answers, company, self.attention)

    @cached_property
    def weights(self) -> Floats:
        """What one of each worker's answers counts for."""
        return self.attention * self.duplicates.discount

    @cached_property
    def one_sided(self) -> Flags:
        """The workers who name one class only."""
        sided: Flags = np.einsum("uc,uc->u", self.habits, self.habits) > 1 - 1e-9
        return sided

    @cached_property
    def are_rules(self) -> bool:
        """Whether most answers come from one-sided workers, and far more than would by chance."""
        answers = self.columns.answers
        found = answers[self.one_sided].sum() / answers.sum()
        if found < MOSTLY_RULES:
            return False
        counts, workers = np.unique(answers, return_counts=True)
        chance = ((self.said.sum(0) / answers.sum()) ** counts[:, None]).sum(1)
        return bool(found - (chance * counts) @ workers / answers.sum() >= BEYOND_CHANCE)

    def _scaled(self, counts: Floats, totals: Floats) -> Floats:
        root = np.sqrt(self.columns.sizes, dtype=np.float64)
        scaled: Floats = counts / np.maximum(totals, 1e-9)[:, None] / root
        return scaled


def _count(shard: Shard, totals: Totals, column: Ints) -> None:
    at = np.empty(len(column), np.uintp)
    _add_up(shard.tasks, votes(shard), column, at, totals["said"], totals["heard"], totals["sums"])


@kernel
def _add_up(
    tasks: Tasks, votes: Floats, column: Ints, at: Ints, said: Floats, heard: Floats, sums: Floats
) -> None:
    """Of n answers with v_s on class s, the pairs that agree number the sum of v_s (v_s - 1)."""
    start, worker, _, slot, _, first, option = tasks
    for i in range(len(start) - 1):
        n, base, width = start[i + 1] - start[i], index(first[i]), index(first[i + 1] - first[i])
        pairs, judged = 0.0, 1.0 * (n > 2)
        for j in range(width):
            at[j] = column[option[base + j]]
            pairs += votes[base + j] * (votes[base + j] - 1)
        an_other = 1 / (n - 1) if n > 2 else 0.0
        a_pair = an_other / (n - 2) if n > 2 else 0.0
        for e in range(index(start[i]), index(start[i + 1])):
            u, a = index(worker[e]), index(slot[e])
            said[u, at[a]] += 1
            for j in range(width):
                heard[u, at[j]] += (votes[base + j] - (j == a)) * an_other
            sums[u, COMPANY] += n
            sums[u, JUDGED] += judged
            sums[u, AGREEING] += (votes[base + a] - 1) * an_other
            sums[u, OTHERS_AGREEING] += (pairs - 2 * (votes[base + a] - 1)) * a_pair
