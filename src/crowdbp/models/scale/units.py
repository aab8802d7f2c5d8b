"""Puts answers into standard units, so that one set of priors serves every scale."""

from dataclasses import dataclass, replace

import numpy as np

from crowdbp.data.graph import Graph
from crowdbp.data.scale import Scale
from crowdbp.engine.shards import Shard, Shards, Totals
from crowdbp.models.counts import count_answers
from crowdbp.runtime.arrays import Floats, Ints

LOG_GAIN = 0.15  # in log likelihood a number, past which logarithms are clearly the better units
OWN_SCALES = 3.0  # times that the variance within tasks must exceed that of a worker's answers


@dataclass(frozen=True)
class Axis:
    """The numbers as they are or, given a `knee`, their logarithms.

    The inverse hyperbolic sine is a logarithm above the knee, and also takes zero and less.
    """

    knee: float | None = None

    @classmethod
    def best_for(cls, values: Floats, counts: Floats) -> "Axis":
        """Whichever makes the numbers likelier under a normal law, as in Box and Cox's method."""
        sizes = np.abs(values[(counts > 0) & (values != 0)])
        if np.count_nonzero(counts) < 3:
            return cls()
        knee = float(np.quantile(sizes, 0.05, method="lower"))
        spreads = [moments(axis.forward(values), counts)[1] for axis in (cls(), cls(knee))]
        gain = np.log(spreads[0] / spreads[1]) - moments(np.log(np.hypot(values, knee)), counts)[0]
        return cls(knee if gain > LOG_GAIN else None)

    def forward(self, values: Floats) -> Floats:
        return values if self.knee is None else np.arcsinh(values / self.knee)

    def back(self, places: Floats) -> Floats:
        return places if self.knee is None else np.sinh(places.clip(-700, 700)) * self.knee


@dataclass(frozen=True)
class Estimates:
    """Each task's score, as a law of Student's on `axis`."""

    mean: Floats
    error: Floats
    axis: Axis
    ends: tuple[float, float]  # of the scale
    freedom: float

    def at(self, errors: float) -> Floats:
        """On the scale itself, so many standard errors above the mean."""
        return self.axis.back(self.mean + errors * self.error).clip(*self.ends)


@dataclass(frozen=True)
class Units:
    """An answer of class c is `places[c]` in standard units, and stands for `values[c]`.

    Workers with scales of their own are each moved by a `centre` and divided by a `unit` too.
    """

    values: Floats
    counts: Floats  # of the answers of each class
    axis: Axis
    mean: float
    deviation: float
    centre: Floats | None = None
    unit: Floats | None = None

    @classmethod
    def of(cls, shards: Shards, values: Floats, scale: Scale) -> "Units":
        counts = count_answers(shards)[1]
        mean, deviation = moments(values, counts)
        if not deviation:  # every answer is the same, so any unit will do
            length = scale.high - scale.low if scale.bounded else abs(mean) or 1.0
            return cls(values, counts, Axis(), mean, length / 4)
        plain = cls(values, counts, Axis(), mean, deviation)
        if scale.bounded:
            return plain
        axis = Axis.best_for(values, counts)
        common = cls(values, counts, axis, *moments(axis.forward(values), counts))
        sums = _sums(shards, common)
        if not _have_own_scales(sums):
            return common
        _, centre, variance = _spread_of_workers(
            sums if axis.knee is None else _sums(shards, plain)
        )
        return replace(plain, centre=centre, unit=np.sqrt(np.where(variance > 0, variance, 1)))

    @property
    def places(self) -> Floats:
        return (self.axis.forward(self.values) - self.mean) / self.deviation

    @property
    def varied(self) -> bool:
        return bool(np.count_nonzero(self.counts) > 1)

    @property
    def common(self) -> bool:
        """Whether the workers share one scale."""
        return self.centre is None

    def standard(self, graph: Graph) -> Floats:
        """Every answer in standard units."""
        if self.centre is None or self.unit is None:
            return self.places.astype(np.float32).take(graph.label)
        moved = self.places[graph.label] - self.centre[graph.worker]
        return (moved / self.unit[graph.worker]).astype(np.float32)

    @property
    def size(self) -> float:
        """Of one standard unit, on the axis of the scores."""
        return self.deviation if self.common else 1.0

    def on_axis(self, standard: Floats) -> Floats:
        """Without a common scale there is none to go back to, and standard units stay."""
        return standard * self.size + (self.mean if self.common else 0.0)


def moments(values: Floats, counts: Floats) -> tuple[float, float]:
    """The mean and the standard deviation."""
    used = values[counts > 0]
    if used.min() == used.max():  # where rounding would leave a deviation just above zero
        return float(used[0]), 0.0
    mean = counts @ values / counts.sum()
    return float(mean), float(np.sqrt(counts @ (values - mean) ** 2 / counts.sum()))


def _sums(shards: Shards, units: Units) -> Totals:
    return shards.total(_add_sums, {"workers": (3, shards.n_workers), "tasks": (2,)}, units.places)


def _add_sums(shard: Shard, totals: Totals, places: Floats) -> None:
    """Each worker's count, sum and sum of squares; the squares within tasks and their freedom."""
    graph = shard.graph
    place, sizes = places[graph.label], graph.answers_per_task()
    for row, weights in zip(totals["workers"], (None, place, place**2), strict=True):
        row += np.bincount(graph.worker, weights, graph.n_workers)
    answered = sizes > 0
    between = (by_task(graph, place)[answered] ** 2 / sizes[answered]).sum()
    totals["tasks"] += place @ place - between, len(place) - np.count_nonzero(answered)


def by_task(graph: Graph, values: Floats) -> Floats:
    """The sum of a number an answer over each task."""
    sums = np.zeros(graph.n_tasks)
    answered: Ints = np.flatnonzero(graph.answers_per_task())
    sums[answered] = np.add.reduceat(values, graph.start[answered], dtype=np.float64)
    return sums


def _spread_of_workers(sums: Totals) -> tuple[Floats, Floats, Floats]:
    """Each worker's count, mean and variance."""
    count, total, squares = sums["workers"]
    mean = total / np.maximum(count, 1)
    spread = squares - total * mean
    spread[spread < 1e-14 * squares] = 0  # what rounding leaves of a constant answer
    return count, mean, spread / np.maximum(count - 1, 1)


def _have_own_scales(sums: Totals) -> bool:
    """Whether answers on one task differ far more than a typical worker's do from task to task."""
    count, _, variance = _spread_of_workers(sums)
    varied, (squares, freedom) = (variance > 0) & (count >= 3), sums["tasks"]
    if not freedom or count[varied].sum() < count.sum() / 2:
        return False
    typical = np.exp(np.average(np.log(variance[varied]), weights=count[varied]))
    return bool(squares / freedom > OWN_SCALES * typical)
