"""Workers who repeat each other, mistakes included.

Independent workers agree beyond chance by the product of their skills. So a worker's squared skill
is their agreement with outsiders, squared, over the outsiders' agreement among themselves. Two
workers are duplicates as far as they agree more than those skills explain, however good they are.
"""

from dataclasses import dataclass

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Tasks, Totals
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel

MOST_WORKERS = 1024  # pairs grow as the square, so only the busiest workers are compared
PAIRS_AN_ANSWER = 64  # and fewer still where hundreds of them answer every task
BLOCK = 128  # the busiest of those show whether agreement is a product of skills
FEWEST_ANSWERS = 20
IMAGINED = 10.0  # shared tasks that fit, which steady a small job's misfit
# Between these correlations of their errors, a pair goes from independent to one voice.
ALIKE, SAME = 0.4, 0.65
# Between these shares of its tasks' answers, a group goes from harmless to wholly discounted.
QUIET, LOUD = 0.2, 0.4


@dataclass(frozen=True)
class Duplicates:
    group: Ints  # for each worker, the first of those who are more likely their duplicates than not
    discount: Floats  # each worker's share of one voice
    misfit: float  # the variance of pairs' agreement about the product of their skills


@dataclass(frozen=True)
class _Pairs:
    """Square tables over some workers, with zeros on the diagonal."""

    shared: Floats  # tasks that both answered
    by_chance: Floats  # those on which their habits alone would make them agree
    excess: Floats  # those on which they do agree, less that
    scale: Floats  # what the excess would be if they always agreed

    @classmethod
    def of(cls, counted: Floats, habits: Floats) -> "_Pairs":
        shared, agreed = np.triu(counted, 1), np.tril(counted, -1)
        shared, agreed = shared + shared.T, agreed + agreed.T
        chance = habits @ habits.T
        spread = np.sqrt(np.maximum(1 - np.diag(chance), 0))
        return cls(
            shared, shared * chance, agreed - shared * chance, shared * np.outer(spread, spread)
        )


def find_duplicates(
    shards: Shards, habits: Floats, answers: Floats, company: Floats, attention: Floats
) -> Duplicates:
    """`habits` are such that the product of two rows is the chance that those workers agree.

    `company` is the mean number of answers on each worker's tasks.
    """
    chosen = _busiest(answers, company, shards.n_tasks)
    discount = np.ones(len(answers), np.float32)
    seat = np.full(len(answers), -1, np.int16)
    seat[chosen] = np.arange(len(chosen))
    counted = shards.total(_count, {"pairs": (len(chosen),) * 2}, seat)["pairs"]
    first, second, strength = _duplicate_pairs(counted, habits[chosen], answers[chosen])
    ends, overlap = np.r_[first, second], np.tile(counted[first, second] * strength, 2)
    size = 1 + np.bincount(ends, overlap, len(chosen)) / answers[chosen]
    discount[chosen] = size ** -np.interp(size / company[chosen], [QUIET, LOUD], [0, 1])

    group = _connect(chosen[first[strength > 0.5]], chosen[second[strength > 0.5]], len(answers))

    block = chosen[:BLOCK]
    say, apart = (discount * attention)[block], group[block, None] != group[block]
    misfit = _misfit(_Pairs.of(counted[:BLOCK, :BLOCK], habits[block]), np.outer(say, say) * apart)
    return Duplicates(group, discount, misfit)


def _connect(first: Ints, second: Ints, n: int) -> Ints:
    """Number each connected set of workers by its first member."""
    group = np.arange(n)
    while (group[first] != group[second]).any():
        least = np.minimum(group[first], group[second])
        np.minimum.at(group, np.r_[first, second], np.r_[least, least])
    return group


def _busiest(answers: Floats, company: Floats, n_tasks: int) -> Ints:
    eligible = np.flatnonzero(answers >= FEWEST_ANSWERS)
    order = eligible[np.lexsort((-company[eligible], -answers[eligible]))][:MOST_WORKERS]
    pairs = np.cumsum(answers[order]) ** 2 / n_tasks / 2
    return order[: np.searchsorted(pairs, PAIRS_AN_ANSWER * answers.sum(), "right")]


def _duplicate_pairs(counted: Floats, habits: Floats, answers: Floats) -> tuple[Ints, Ints, Floats]:
    """Pairs, with a strength from 0 to 1. Luck is read in their favour throughout."""
    first, second = np.nonzero(counted >= FEWEST_ANSWERS)
    first, second = first[first < second], second[first < second]
    differ = counted[first, second] - counted[second, first]
    by_chance = counted[first, second] * (1 - np.einsum("pc,pc->p", habits[first], habits[second]))
    kappa = 1 - (differ + 2 * np.sqrt(differ + 1) + 2) / np.maximum(by_chance, 1e-9)
    # Two rules for one class can differ only in where they fire.
    rules = by_chance < 1e-9
    kappa[rules] = (counted[first, second] / np.maximum(answers[first], answers[second]))[rules]
    first, second, kappa, rules = (x[kappa > ALIKE] for x in (first, second, kappa, rules))
    if not len(kappa):
        return first, second, kappa
    suspects, place = np.unique([first, second], return_inverse=True)
    explained = _skills(_Pairs.of(counted, habits), suspects)[place.reshape(2, -1)].prod(0)
    explained[rules] = SAME
    part = np.interp((kappa - explained) / (1 - explained + 1e-9), [ALIKE, SAME], [0, 1])
    strength = np.zeros((len(suspects),) * 2)
    strength[tuple(place.reshape(2, -1))] = part**2 * (3 - 2 * part)
    strength += strength.T
    # Two copies of one worker are one voice, though their slips make them less like each other.
    # The high power lets only strong links pass that on.
    strength = np.maximum(strength, np.minimum(strength**4 @ strength**4, 1) ** 0.25)
    first, second = np.nonzero(np.triu(strength, 1))
    return suspects[first], suspects[second], strength[first, second]


def _skills(pairs: _Pairs, workers: Ints) -> Floats:
    """The most skill that these workers can have, by outsiders who are unlike them but no fools."""
    shared, excess, scale = pairs.shared[workers], pairs.excess[workers], pairs.scale[workers]
    alike = np.clip(excess / (scale + 1e-9), 0, 1)
    say = (alike + 0.05) * (1 - alike) ** 4 * shared / (shared + FEWEST_ANSWERS) + 1e-9 * shared
    weight = (say * scale).sum(1) + 1e-30
    across = np.abs((say * excess).sum(1)) + 2 * np.sqrt((say**2 * scale).sum(1))
    luck = np.sqrt(2 * (say**2 @ pairs.scale * say**2).sum(1))
    among = (say @ pairs.excess * say).sum(1) - 2 * luck
    among /= (say @ pairs.scale * say).sum(1) + 1e-30
    skills: Floats = (across / weight + 1e-3) / np.sqrt(np.maximum(among, 1e-9))
    return np.minimum(skills, 1)


def _misfit(pairs: _Pairs, weights: Floats) -> float:
    """Fit a skill to each worker by least squares, and take luck's part from what is left."""
    excess, scale = weights * pairs.excess, weights * pairs.scale
    skill = np.full(len(weights), 0.5)
    for _ in range(20):
        skill = np.clip((skill + excess @ skill / (scale @ skill**2 + 0.1)) / 2, -1, 1)
    explained = np.outer(skill, skill)
    shared = np.maximum(pairs.shared, 1)
    agreed = np.clip(pairs.by_chance + pairs.scale * explained, 0, pairs.shared)
    # A pair counts by how much their answers vary, so a constant worker counts for nothing.
    variety = pairs.scale / shared
    say = weights * variety / shared
    left, luck = (
        say * (pairs.excess - pairs.scale * explained) ** 2,
        say * agreed * (1 - agreed / shared),
    )
    beyond = left.sum() - luck.sum() - 2 * np.sqrt((luck**2).sum())  # less a standard error
    return max(float(beyond / ((scale * variety**2).sum() + IMAGINED)), 0.0)


def _count(shard: Shard, totals: Totals, seat: Ints) -> None:
    pairs = totals["pairs"]
    _add_pairs(shard.tasks, seat, pairs, *np.empty((2, len(pairs)), np.int16))


@kernel
def _add_pairs(tasks: Tasks, seat: Ints, pairs: Floats, seats: Ints, said: Ints) -> None:
    """Above the diagonal, the tasks that two workers share. Below it, those on which they agree."""
    start, worker, _, slot, _, _, _ = tasks
    for i in range(len(start) - 1):
        seated = 0
        for e in range(index(start[i]), index(start[i + 1])):
            mine = seat[index(worker[e])]
            if mine >= 0 and seated < len(seats):  # with repeats kept, a worker comes many times
                for other in range(seated):
                    low = index(mine if mine < seats[other] else seats[other])
                    high = index(mine + seats[other]) - low
                    pairs[low, high] += 1
                    pairs[high, low] += said[other] == slot[e]
                seats[seated], said[seated] = mine, slot[e]
                seated += 1
