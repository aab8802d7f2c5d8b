"""Moves scores onto the gold's scale, by a Bayesian regression of the gold on them.

The regression also sees how far each busy worker departed from the score, so gold can show that
one judge was right against the rest. It conditions on the answers, and so holds for gold that was
chosen by looking at them.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.data.scale import Scale
from crowdbp.engine.shards import Shapes, Shard, Sharded, Shards, Totals
from crowdbp.models.counts import commonest
from crowdbp.models.scale.sweep import Shared, TaskState
from crowdbp.models.scale.units import Axis, Estimates, by_task, moments
from crowdbp.runtime.arrays import Floats, Ints, slices

MOST_WORKERS = 40
FEWEST_FOR_UNITS = 3  # gold labels that can show that the gold is in other units than the answers
OTHER_UNITS = 5.0  # times by which its deviation must then differ from theirs
PRIOR_GOLD = 2.0  # the error is first thought to be the model's own, as if seen on this many tasks
# Prior variances of the coefficients, over the error variance. The evidence weighs the choices.
LINES = ((4.0, 0.1), (25.0, 1.0), (1e4, 1e3))  # a shift and a tilt away from the score as it is
CURVE = 0.02  # each of two bends
DEPARTURES = {0.01: 1.0, 0.04: 1.0, 0.15: 0.5, 1.0: 0.05}  # all of them together: prior weight
SMOOTH = 4  # features that depend on the score alone
_TASKS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Features:
    """What the regression is given of each task."""

    shared: Shared
    centre: float  # of the standard scores, over all tasks
    spread: float
    workers: Ints

    def smooth(self, tasks: TaskState) -> Floats:
        x = (tasks.mean - self.centre) / self.spread
        return np.stack([np.ones(len(x)), x, 3 * np.tanh(x) - 1.8 * x, 3 * np.hypot(x, 1) - 4])

    def departures(self, graph: Graph, tasks: TaskState) -> Floats:
        """For each answer, how far it lies from what the worker would give for the score."""
        w, u = self.shared.workers, graph.worker
        expected = w.offset[u] + w.gain[u] * tasks.mean.repeat(graph.answers_per_task())
        answers = tasks.answers + self.shared.bend[graph.label]
        found: Floats = (answers - expected) / np.sqrt(w.noise + w.gain**2)[u]
        return found

    def of_gold(self, graph: Graph, tasks: TaskState) -> Iterator[tuple[Ints, Floats]]:
        """The gold tasks, a block at a time, with a column of features each."""
        seat = np.full(graph.n_workers, len(self.workers))
        seat[self.workers] = np.arange(len(self.workers))
        known = np.flatnonzero(graph.gold != NO_GOLD)
        for block in slices(len(known), _TASKS_AT_ONCE):
            part, theirs = graph.take(known[block]), tasks.take(graph, known[block])
            table = np.zeros((len(self.workers) + 1, part.n_tasks))
            np.add.at(table, (seat[part.worker], part.task()), self.departures(part, theirs))
            yield known[block], np.r_[self.smooth(theirs), table[:-1]]


@dataclass(frozen=True)
class Regression:
    """On `axis`, gold = `shift` + `stretch` * score + features @ coefficients + error."""

    features: Features
    axis: Axis
    same_scale: bool  # the gold is on the workers' scale, if not at their level
    ends: tuple[float, float]  # which no prediction passes
    shift: float
    stretch: float
    gold: int
    coefficients: Floats
    covariance: Floats  # of the coefficients, over the error variance
    error: float  # a variance
    doubt: float  # the mean posterior variance of the gold tasks' standard scores

    def predict(self, graph: Graph, tasks: TaskState) -> Estimates:
        """Each task's gold. Where it is known, the prediction is made without it."""
        f, smooth = self.features, self.features.smooth(tasks)
        weight = np.zeros(graph.n_workers)
        weight[f.workers] = self.coefficients[SMOOTH:]
        mean = self.shift + self.stretch * tasks.mean + self.coefficients[:SMOOTH] @ smooth
        mean += by_task(graph, f.departures(graph, tasks) * weight[graph.worker])
        unsure = ((self.covariance[:SMOOTH, :SMOOTH] @ smooth) * smooth).sum(0)
        # A task with fewer or worse answers than the gold tasks have is further from the truth.
        slope = (self.stretch + self.coefficients[1] / f.spread) ** 2
        rest = max(self.error - slope * self.doubt, self.error / 2)
        own = (self.error - rest) / self.doubt
        variance = self.error * unsure + rest + own * tasks.variance
        gold = self.axis.forward(f.shared.units.values)
        for known, x in f.of_gold(graph, tasks):
            kept = 1 - np.minimum(((self.covariance @ x) * x).sum(0), 1 - 1e-6)
            true = gold[graph.gold[known]]
            mean[known], variance[known] = true - (true - mean[known]) / kept, self.error / kept
        return Estimates(mean, np.sqrt(variance), self.axis, self.ends, max(self.gold - 1, 2))


def regress(
    shards: Shards, tasks: Sharded[TaskState], shared: Shared, answers: Floats, scale: Scale
) -> Regression | None:
    """None if there is no gold. `answers` are counts by worker."""
    units, crowd = shared.units, shared.workers.population
    shapes: Shapes = {"gold": (len(units.values),), "scores": (3,)}
    counts, (total, squares, doubt) = shards.total(_count, shapes, tasks).values()
    if not (n := int(counts.sum())):
        return None
    centre = total / shards.n_tasks
    spread = np.sqrt(max(squares / shards.n_tasks - centre**2, 1e-4))
    features = Features(shared, centre, spread, commonest(answers, MOST_WORKERS))

    given = units.values[counts > 0]
    axis, (level, size) = units.axis, (float(units.on_axis(np.zeros(1))[0]), units.size)
    same = units.common and bool(scale.is_near(given).all())
    ends = min(scale.low, given[0]), max(scale.high, given[-1])
    outside = counts[(units.values < scale.low) | (units.values > scale.high)].sum()
    deviation = moments(axis.forward(units.values), counts)[1]
    if n >= FEWEST_FOR_UNITS and deviation:
        same &= outside < n / 2
        same &= deviation < OTHER_UNITS * size and (size < OTHER_UNITS * deviation or n < 10)
    if not same:
        axis = Axis.best_for(units.values, counts) if axis.knee else axis
        level, deviation = moments(axis.forward(units.values), counts)
        size, ends = deviation or abs(level) or 1.0, (-np.inf, np.inf)
    shift, stretch = level + size * crowd.offset, size * crowd.gain

    width = SMOOTH + len(features.workers) + 1
    gold = axis.forward(units.values) - shift
    sums = shards.total(_add, {"products": (width, width)}, tasks, features, gold, stretch)
    expected = stretch**2 * (2 * doubt / n + 0.1 * spread**2) or 1e-12
    fitted = _average_fits(sums["products"], n, expected)
    return Regression(features, axis, bool(same), ends, shift, stretch, n, *fitted, doubt / n)


def _average_fits(products: Floats, n: int, expected: float) -> tuple[Floats, Floats, float]:
    """The coefficients, their covariance and the error variance, over all choices of prior."""
    xx, xy, yy = products[:-1, :-1], products[:-1, -1], products[-1, -1]
    size = max(np.trace(xx[SMOOTH:, SMOOTH:]) / n, 0.05)  # of a task's departures, squared
    fits, evidence = [], []
    for line, (together, weight) in product(LINES, DEPARTURES.items()):
        prior = np.r_[line, CURVE, CURVE, np.full(len(xy) - SMOOTH, together / size)]
        covariance = np.linalg.inv(xx + np.diag(1 / prior))
        squares = max(yy - xy @ covariance @ xy, 0) + PRIOR_GOLD * expected
        fits.append((covariance @ xy, covariance, squares / (n + PRIOR_GOLD)))
        volume = np.linalg.slogdet(covariance)[1] - np.log(prior).sum()
        evidence.append(np.log(weight) + (volume - (n + PRIOR_GOLD) * np.log(squares)) / 2)
    weights = np.exp(evidence - np.max(evidence))
    coefficients, _, error = (np.average(part, 0, weights) for part in zip(*fits, strict=True))
    # A mean of covariances would be swamped by the widest prior, however little weight that has.
    return coefficients, fits[weights.argmax()][1], float(error)


def _count(shard: Shard, totals: Totals, tasks: TaskState) -> None:
    known = shard.graph.gold != NO_GOLD
    totals["gold"] += np.bincount(shard.graph.gold[known], minlength=len(totals["gold"]))
    totals["scores"] += tasks.mean.sum(), tasks.mean @ tasks.mean, tasks.variance[known].sum()


def _add(
    shard: Shard, totals: Totals, tasks: TaskState, features: Features, gold: Floats, stretch: float
) -> None:
    for known, x in features.of_gold(shard.graph, tasks):
        rows = np.r_[x, [gold[shard.graph.gold[known]] - stretch * tasks.mean[known]]]
        totals["products"] += rows @ rows.T
