"""How far workers agree, beyond what chance would bring.

Every coefficient is 1 less the ratio of two means over tasks: the disagreement observed, and that
expected by chance. One more pass over the tasks gives the ratio's variance by the delta method.
"""

import math
from dataclasses import dataclass

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.runtime.arrays import Floats, Ints, slices
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.quantiles import TAIL, t_quantile

_TASKS_AT_ONCE = 1 << 13  # whose scratch stays in cache


@dataclass(frozen=True)
class Coefficient:
    """With its 90% interval over the choice of tasks, which takes two tasks. None if undefined."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Agreement:
    """Each figure compares the answers on the tasks that have two or more."""

    observed: float | None  # the chance that two answers to one task are the same
    coefficients: dict[str, Coefficient]

    def summary(self) -> dict[str, float | None]:
        figures = {"observed_agreement": self.observed}
        for name, found in self.coefficients.items():
            figures |= {name: found.value, f"{name}_low": found.low, f"{name}_high": found.high}
        return figures


def agreement(shards: Shards, values: Floats | None = None, choices: int = 0) -> Agreement:
    """Given the ascending `values` of the classes, the ordinal and interval alphas are added.

    `choices` is how many answers workers could choose from, where that is not every class.
    """
    counts = shards.total(_count, {"counts": (shards.n_classes, 3)})["counts"]
    names = ["krippendorff_alpha", "fleiss_kappa", "gwet_ac1"]
    names += ["ordinal_alpha", "interval_alpha"] * (values is not None)
    found = dict.fromkeys(names, Coefficient())
    answers, n = counts[:, 0], counts[:, 0].sum()
    if not n:
        return Agreement(None, found)
    # Alpha weighs every answer alike, and the other two every task. Gwet's counts lone answers.
    shares, choices = counts / counts.sum(0), max(choices or shards.n_classes, 1)
    chance = [1 - shares[:, 0], 1 - shares[:, 1], 1 - (1 - shares[:, 2]) / max(choices - 1, 1)]
    # The ordinal distance is the interval one between the classes' middle ranks.
    for place in () if values is None else (np.cumsum(answers) - answers / 2, values):
        moved = place - place[answers.argmax()]
        moved = (moved - shares[:, 0] @ moved) / (np.abs(moved[answers > 0]).max() or 1)
        chance += [moved, moved**2]
    table = np.ascontiguousarray(np.transpose(chance))
    spreads = shares[:, 0] @ table[:, 4::2]
    sums = shards.total(_add_terms, {"sums": (len(names), 5, 5)}, table, spreads)["sums"]
    tasks = round(sums[1, 0, 1])
    for name, products in zip(names, sums, strict=True):
        if np.count_nonzero(answers) > 1 or (name == "gwet_ac1" and choices > 1):
            found[name] = _coefficient(products, tasks, 1 - 1 / n if "alpha" in name else 1)
    return Agreement(float(1 - sums[1, 0, 2] / tasks), found)


def _coefficient(products: Floats, tasks: int, correction: float) -> Coefficient:
    """`products` sums the products of the terms that `_add_terms` lists.

    As in Wilson's interval, the variance is taken to grow with the ratio itself. A crowd that has
    never disagreed so keeps an interval, and none reaches past 1.
    """
    weight, apart, chance_weight, chance = products[0, 1:]
    observed, expected = max(apart / weight, 0), chance / chance_weight
    ratio = correction * observed / expected
    if tasks < 2:
        return Coefficient(float(1 - ratio))
    twice = 2 * observed / chance_weight / expected  # chance is a product of two shares
    slope = np.array([-observed / weight, 1 / weight, twice * expected, -twice]) / expected
    variance = max(slope @ products[1:, 1:] @ slope, 0) * tasks / (tasks - 1)
    # One more task of chance disagreement stands in where too few were seen to give a variance.
    one = 1 / tasks / math.sqrt(min(expected, 1))
    dispersion = (variance + one**2) / (ratio + one)
    half = t_quantile(1 - TAIL, tasks - 1) ** 2 * dispersion / 2
    reach = math.sqrt(half * (2 * ratio + half))
    low, high = max(1 - ratio - half - reach, min(-1, 1 - ratio)), min(1 - ratio - half + reach, 1)
    return Coefficient(float(1 - ratio), float(low), float(high))


def _count(shard: Shard, totals: Totals) -> None:
    _count_classes(shard.graph.start, shard.graph.label, totals["counts"])


def _add_terms(shard: Shard, totals: Totals, table: Floats, spreads: Floats) -> None:
    """A task's terms are 1, then a weight and a weighted disagreement: observed, and by chance."""
    graph = shard.graph
    for tasks in slices(graph.n_tasks, _TASKS_AT_ONCE):
        start = graph.start[tasks.start : tasks.stop + 1]
        sums = np.zeros((1 + table.shape[1], len(start) - 1))
        _sum_by_task(start, graph.label, table, sums, np.zeros(len(table), np.int64))
        size = np.diff(start).astype(np.float64)
        one, paired = np.ones(len(size)), 1.0 * (size > 1)
        each, others, answers = 1 / np.maximum(size, 1), np.maximum(size - 1, 1), size * paired
        apart = answers - 2 * sums[0] / others
        terms = [
            (one, answers, apart, answers, sums[1] * paired),
            (one, paired, apart * each, paired, sums[2] * each * paired),
            (one, paired, apart * each, size * each, sums[3] * each),
        ]
        for total, squares, spread in zip(sums[4::2], sums[5::2], spreads, strict=True):
            within = 2 * (size * squares - total**2) / others * paired
            terms.append((one, answers, within, answers, squares * paired + spread * answers))
        for products, rows in zip(totals["sums"], np.array(terms), strict=True):
            products += rows @ rows.T


@kernel
def _count_classes(start: Ints, label: Ints, counts: Floats) -> None:
    """By class: answers on tasks with several; their shares of those tasks; shares of any task."""
    for i in range(len(start) - 1):
        size = start[i + 1] - start[i]
        paired, part = 1.0 * (size > 1), 1 / size
        for e in range(index(start[i]), index(start[i + 1])):
            c = index(label[e])
            counts[c, 0] += paired
            counts[c, 1] += paired * part
            counts[c, 2] += part


@kernel
def _sum_by_task(start: Ints, label: Ints, table: Floats, sums: Floats, seen: Ints) -> None:
    """A column a task: its pairs of like answers, then the sum of its answers' rows of `table`."""
    for i in range(len(start) - 1):
        answers, pairs = range(index(start[i]), index(start[i + 1])), 0
        for e in answers:
            pairs += seen[index(label[e])]
            seen[index(label[e])] += 1
        for e in answers:
            seen[index(label[e])] = 0
        sums[0, i] = pairs
        for column in range(table.shape[1]):
            total = 0.0
            for e in answers:
                total += table[index(label[e]), column]
            sums[1 + column, i] = total
