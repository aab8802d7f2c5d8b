"""How far workers agree, beyond what chance would bring. Classes are taken as unordered."""

from dataclasses import dataclass

import numpy as np

from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import index, kernel


@dataclass(frozen=True)
class Agreement:
    """Each figure covers the tasks with two answers or more, and is None where it is undefined."""

    krippendorff_alpha: float | None
    fleiss_kappa: float | None
    observed: float | None  # the chance that two answers to one task agree


def agreement(shards: Shards) -> Agreement:
    """Alpha weighs every answer alike and kappa every task, so tasks may differ in size."""
    k = shards.n_classes
    totals = shards.total(_count, {"classes": (k, 2), "agreeing": (2,)})
    answers, tasks = totals["classes"].T
    agreeing_answers, agreeing_tasks = totals["agreeing"]
    if not answers.any():
        return Agreement(None, None, None)
    observed = float(agreeing_tasks / tasks.sum())
    if np.count_nonzero(answers) == 1:
        return Agreement(None, None, observed)
    n = answers.sum()
    alpha = 1 - (n - 1) * (n - agreeing_answers) / (answers @ (n - answers))
    chance = tasks @ tasks / tasks.sum() ** 2
    return Agreement(float(alpha), float((observed - chance) / (1 - chance)), observed)


def _count(shard: Shard, totals: Totals) -> None:
    _count_agreeing(shard.graph.start, shard.graph.label, totals["classes"], totals["agreeing"])


@kernel
def _count_agreeing(start: Ints, label: Ints, classes: Floats, agreeing: Floats) -> None:
    seen = np.zeros(len(classes), np.int64)
    by_answer = by_task = 0.0
    for i in range(len(start) - 1):
        size = start[i + 1] - start[i]
        if size < 2:
            continue
        pairs, part = 0, 1 / size
        answers = range(index(start[i]), index(start[i + 1]))
        for e in answers:
            c = index(label[e])
            pairs += seen[c]
            seen[c] += 1
            classes[c, 0] += 1
            classes[c, 1] += part
        for e in answers:
            seen[index(label[e])] = 0
        matched = 2 * pairs / (size - 1)
        by_answer += matched
        by_task += matched * part
    agreeing[0] += by_answer
    agreeing[1] += by_task
