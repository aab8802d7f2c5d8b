"""Belief propagation with Gaussian messages, on the shared sweep loop."""

from dataclasses import dataclass, replace

import numpy as np

from crowdbp.data.graph import AHEAD, Graph
from crowdbp.engine.shards import Shapes, Shard, Totals
from crowdbp.models.scale.spacing import bends
from crowdbp.models.scale.units import Units
from crowdbp.models.scale.workers import Population, Sums, Workers
from crowdbp.runtime.arrays import Floats, Ints, take_runs
from crowdbp.runtime.jit import index, kernel
from crowdbp.runtime.simd import aligned, prefetch

TOLERANCE = 1e-3  # in deviations of the scores, so far inside any interval
DAMPING = 0.3
# Error that workers share looks like signal, so nobody is believed beyond this much of the
# crowd's noise variance.
HIDDEN_NOISE = 0.4
LEAST_WEIGHT = 1e-3  # a task that only guessers answered still leans their way

# A worker's row: the message to a task has this precision, and the precision times its mean is
# INTERCEPT + SLOPE * answer.
PRECISION, INTERCEPT, SLOPE, WEIGHT, OFFSET, GAIN = range(6)
ROW = 8  # a power of two, so that no row straddles two cache lines
CACHED = 1 << 13  # so many workers' rows stay in cache, and need no prefetch


@dataclass(frozen=True)
class Shared:
    workers: Workers
    messages: Floats  # a row a worker
    bend: Floats  # added to the answers of each class
    discount: Floats
    units: Units
    learns_spacing: bool

    @classmethod
    def at_start(cls, discount: Floats, units: Units, learns_spacing: bool) -> "Shared":
        workers = Workers.like(Population(), len(discount))
        messages = worker_messages(workers, discount)
        bend = np.zeros(len(units.values), np.float32)
        return cls(workers, messages, bend, discount, units, learns_spacing)


@dataclass(frozen=True)
class TaskState:
    """What a shard keeps between sweeps."""

    answers: Floats  # in standard units
    batch: Floats  # the answer that each task would get, going by who was given it
    mean: Floats  # of each task's score
    variance: Floats

    def take(self, graph: Graph, tasks: Ints) -> "TaskState":
        answers = self.answers[take_runs(graph.start, tasks)[1]]
        return TaskState(answers, self.batch[tasks], self.mean[tasks], self.variance[tasks])


class ScaleModel:
    name = "scale"

    def begin(self, shard: Shard, answers: Floats, batch: Floats) -> TaskState:
        return TaskState(answers, batch, *np.zeros((2, shard.graph.n_tasks)))

    def shapes(self, shared: Shared) -> Shapes:
        workers, classes = len(shared.messages), len(shared.bend)
        return {"workers": (workers, ROW), "classes": (classes, 3), "scores": (4,)}

    def sweep(self, shard: Shard, messages: TaskState, shared: Shared, totals: Totals) -> float:
        g = shard.graph
        return _sweep(
            (g.start, g.worker, g.label, messages.answers),
            (shared.messages, shared.bend, 1 / shared.workers.population.gain),
            (messages.batch, messages.mean, messages.variance),
            (totals["workers"], totals["classes"], totals["scores"]),
        )

    def update(self, shared: Shared, totals: Totals) -> Shared:
        sums = worker_sums(totals)
        workers = shared.workers.given(sums)
        messages = worker_messages(workers, shared.discount)
        messages[:, :WEIGHT] += DAMPING * (shared.messages - messages)[:, :WEIGHT]
        bend = shared.bend
        if shared.learns_spacing and sums.n.any():
            units, slope = shared.units, _slope(shared.workers, sums)
            bend = bends(units.places, units.counts, totals["classes"], slope).astype(np.float32)
        return replace(shared, workers=workers, messages=messages, bend=bend)


def worker_sums(totals: Totals) -> Sums:
    """The answers leave the scores' axis open, so hold it to a standard one within batches."""
    sums = Sums(*totals["workers"].T[: len(Sums._fields)].copy())
    tasks, total, squares, _ = totals["scores"]
    if not tasks:
        return sums
    return sums.standardised(total / tasks, np.sqrt(squares / tasks - (total / tasks) ** 2))


def worker_messages(workers: Workers, discount: Floats) -> Floats:
    w = workers
    reverses = (w.gain < 0) & (w.gain**2 > 4 * w.gain_variance)
    gain = np.where(reverses, w.gain, np.maximum(w.gain, 0.02))
    hidden = HIDDEN_NOISE * w.population.noise * gain**2
    noise = w.noise + w.offset_variance + w.gain_variance + hidden
    slope = np.maximum(w.attentive, LEAST_WEIGHT) * discount * gain / noise
    rows = aligned((len(gain), ROW), np.float32)
    weight = w.attentive * ~reverses
    columns = slope * gain, -slope * w.offset, slope, weight, w.offset, gain
    for column, values in enumerate(columns):
        rows[:, column] = values
    return rows


def _slope(w: Workers, sums: Sums) -> float:
    """Of gain times cavity score on answer less offset, over the crowd."""
    weight = w.attentive * (w.gain > 0)
    together = weight @ (w.gain * (sums.mz - w.offset * sums.m))
    squares = weight @ (sums.zz + w.offset * (w.offset * sums.n - 2 * sums.z))
    return max(float(together / (squares + 1e-9)), 0.02)


@kernel
def _sweep(
    graph: tuple[Ints, Ints, Ints, Floats],
    shared: tuple[Floats, Floats, float],
    tasks: tuple[Floats, Floats, Floats],
    totals: tuple[Floats, Floats, Floats],
) -> float:
    """A score's precision is the prior's plus its messages', and a cavity leaves one out."""
    start, worker, label, answers = graph
    rows, bend, stretch = shared
    (batch, mean, variance), (by_worker, by_class, by_task) = tasks, totals
    flat_rows, flat_sums = rows.reshape(-1), by_worker.reshape(-1)
    early = index(max(len(worker) - AHEAD, 0) if len(rows) > CACHED else 0)
    change = count = total = squares = doubt = 0.0
    for i in range(len(mean)):
        first, stop = index(start[i]), index(start[i + 1])
        precision, pull = 1.0, batch[i] * stretch
        for e in range(first, stop):
            if e < early:
                prefetch(flat_rows, ROW * worker[e + index(AHEAD)])
                prefetch(flat_sums, ROW * worker[e + index(AHEAD)])
            u, z = index(worker[e]), answers[e] + bend[index(label[e])]
            precision += rows[u, PRECISION]
            pull += rows[u, INTERCEPT] + rows[u, SLOPE] * z
        change += (pull / precision - mean[i]) ** 2
        mean[i], variance[i] = pull / precision, 1 / precision
        if stop - first < 2:  # a lone answer cannot tell a lenient worker from a good task
            continue
        own = mean[i] - batch[i] * stretch
        count, total, squares = count + 1, total + own, squares + own**2 + variance[i]
        doubt += variance[i]
        for e in range(first, stop):
            u, c = index(worker[e]), index(label[e])
            z = answers[e] + bend[c]
            v = 1 / (precision - rows[u, PRECISION])
            m = (pull - rows[u, INTERCEPT] - rows[u, SLOPE] * z) * v
            for column, term in enumerate((1.0, m, 1.0 * z, m * m, m * z, 1.0 * z * z, v)):
                by_worker[u, column] += term
            weight = rows[u, WEIGHT]
            by_class[c, 0] += weight
            by_class[c, 1] += weight * rows[u, OFFSET]
            by_class[c, 2] += weight * rows[u, GAIN] * m
    by_task[0] += count
    by_task[1] += total
    by_task[2] += squares
    by_task[3] += doubt
    return change
