"""Simulated crowds: the paper's model on random regular graphs, and departures from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdbp.data.graph import MAX_CLASSES, NO_GOLD, Graph
from crowdbp.data.prior import Prior
from crowdbp.errors import InputError, require_within
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import step

SPAMMER_HAMMER = "0.5:0.5,0.9:0.5"
WITH_ADVERSARIES = "0.1:0.25,0.5:0.25,0.9:0.5"
MAX_ANSWERS = 2**31 - 1  # tasks and workers are numbered in 32 bits
BYTES_AN_ANSWER, BYTES_A_TASK_OR_WORKER = 16, 48

HABIT = 0.6  # how often a biased worker names their favourite class without looking
LURE = (0.2, 0.8)  # the range of the chance that a hard task shows a worker its decoy class
TRADES = 3  # each round of trades halves what is left of the columns' structure
BLOCK = 1 << 20  # answers handled at a time, which bounds the scratch memory


@dataclass(frozen=True)
class Simulation:
    """A crowd's answers, and what lies behind them."""

    graph: Graph
    truth: Ints  # each task's class
    accuracy: Floats  # each worker's chance of being right on a random task
    biased: Flags  # the workers who have a favourite class
    hard: Flags  # the tasks that have a decoy class


def simulate(
    tasks: int,
    per_task: int = 5,
    per_worker: int = 20,
    prior: str | Prior = SPAMMER_HAMMER,
    *,
    classes: int = 2,
    seed: int | np.random.Generator = 0,
    biased: float = 0.0,
    hard: float = 0.0,
    shares: Sequence[float] | None = None,
    heavy_tail: float = 0.0,
) -> Simulation:
    """Draw a crowd. With the last four options left alone, it follows the paper's model.

    `biased` is the share of workers with a favourite class, and `hard` the share of tasks that
    mislead workers toward one wrong class. `shares` are the classes' relative sizes. `heavy_tail`
    is the standard deviation of the log of the workloads, whose mean stays `per_worker`.
    """
    require_within("The number of tasks", tasks, 1, MAX_ANSWERS)
    require_within("The number of answers a task", per_task, 1, MAX_ANSWERS)
    require_within("The number of answers a worker", per_worker, 1, MAX_ANSWERS)
    require_within("The number of answers in all", tasks * per_task, 1, MAX_ANSWERS)
    require_within("The number of classes", classes, 2, MAX_CLASSES)
    require_within("The share of biased workers", biased, 0.0, 1.0)
    require_within("The share of hard tasks", hard, 0.0, 1.0)
    require_within("The heaviness of the tail", heavy_tail, 0.0, 10.0)
    each = BYTES_AN_ANSWER + BYTES_A_TASK_OR_WORKER * (1 / per_task + 1 / per_worker)
    require_memory(tasks * per_task * each, "The simulation", "Ask for fewer answers.")
    share = _class_shares(shares, classes)
    rng = np.random.default_rng(seed)
    loads = workloads(tasks, per_task, per_worker, heavy_tail, rng)
    worker = assign(tasks, per_task, loads, rng)
    skill = Prior.parse(prior).sample(len(loads), rng)
    truth = rng.choice(classes, tasks, p=share).astype(np.int16)
    is_biased, is_hard = rng.random(len(loads)) < biased, rng.random(tasks) < hard
    favourite = rng.integers(classes, size=len(loads), dtype=np.int16)

    def another(than: Ints) -> Ints:
        return (than + rng.integers(1, classes, than.shape, dtype=np.int16)) % classes

    label = np.empty(worker.shape, np.int16)
    for rows in _blocks(tasks, per_task):
        who = worker[rows]
        seen: Ints = np.broadcast_to(truth[rows, None], who.shape)
        if hard:
            lure = is_hard[rows] * rng.uniform(*LURE, len(who))
            seen = np.where(rng.random(who.shape) < lure[:, None], another(truth[rows, None]), seen)
        said = np.where(rng.random(who.shape) < skill[who], seen, another(seen))
        if biased:
            said = np.where(is_biased[who] & (rng.random(who.shape) < HABIT), favourite[who], said)
        label[rows] = said

    misled = hard * sum(LURE) / 2
    looking = (1 - misled) * skill + misled * (1 - skill) / (classes - 1)
    accuracy = np.where(is_biased, HABIT * share[favourite] + (1 - HABIT) * looking, looking)
    start, gold = np.arange(tasks + 1) * per_task, np.full(tasks, NO_GOLD, np.int16)
    graph = Graph(start, worker.ravel(), label.ravel(), gold, len(loads), classes)
    return Simulation(graph, truth, accuracy, is_biased, is_hard)


def workloads(
    tasks: int, per_task: int, per_worker: int, heavy_tail: float, rng: np.random.Generator
) -> Ints:
    """Each worker's number of answers. Without a tail they differ by one at most."""
    answers = tasks * per_task
    workers = -(-answers // min(per_worker, tasks))
    if not heavy_tail:
        return answers // workers + (np.arange(workers) < answers % workers)
    appetite = rng.lognormal(0, heavy_tail, workers)
    loads = np.ones(workers, np.int64)
    # Nobody answers a task twice, so what a worker cannot take is dealt again among the others.
    while left := answers - int(loads.sum()):
        wanted = appetite * (loads < tasks)
        loads = np.minimum(loads + rng.multinomial(left, wanted / wanted.sum()), tasks)
    return loads


def assign(tasks: int, per_task: int, loads: Ints, rng: np.random.Generator) -> Ints:
    """A random tasks-by-`per_task` table of workers, with these loads and no repeat in a row.

    Workers fill the table column by column, each column in a random order of rows. Only one who
    spills into the next column could meet a row twice, so that worker is given other rows first.
    Trades between rows then let workers of one column meet.
    """
    columns = np.repeat(np.arange(len(loads), dtype=np.int32), loads).reshape(per_task, tasks)
    table = np.empty((tasks, per_task), np.int32)
    for c, column in enumerate(columns):
        order = rng.permutation(tasks)
        if c and (met := table[order, c - 1] == column[0]).any():
            free = np.flatnonzero(~met)[: np.count_nonzero(column == column[0])]
            order = np.r_[order[free], rng.permutation(np.delete(order, free))]
        table[order, c] = column
    for _ in range(TRADES):
        step("simulate")
        pairs = rng.permutation(tasks)[: tasks - tasks % 2].reshape(-1, 2)
        for block in _blocks(len(pairs), 2 * per_task):
            table[pairs[block]] = _trade(table.take(pairs[block], axis=0), rng)
    return table


def _trade(pairs: Ints, rng: np.random.Generator) -> Ints:
    """Pool the workers of two tasks and deal them out again. One who is on both stays on both."""
    pool = np.sort(pairs.reshape(len(pairs), -1))
    place = rng.integers(1, 1 << 30, pool.shape)
    twice = pool[:, 1:] == pool[:, :-1]
    place[:, :-1][twice], place[:, 1:][twice] = 0, 1 << 30
    return np.sort(place << 32 | pool).astype(np.int32).reshape(pairs.shape)


def subsample(graph: Graph, per_task: int, rng: np.random.Generator) -> Graph:
    """Keep a random `per_task` of each task's answers, or all where it has no more."""
    task = graph.task()
    shuffled = np.argsort(task + rng.random(len(task)))
    kept = shuffled[np.arange(len(task)) - graph.start[task] < per_task]
    start = np.r_[0, np.cumsum(np.minimum(graph.answers_per_task(), per_task))]
    return replace(graph, start=start, worker=graph.worker[kept], label=graph.label[kept])


def _blocks(rows: int, width: int) -> list[slice]:
    size = max(BLOCK // width, 1)
    return [slice(first, first + size) for first in range(0, rows, size)]


def _class_shares(shares: Sequence[float] | None, classes: int) -> Floats:
    sizes = np.ones(classes) if shares is None else np.array(shares, float)
    if sizes.shape != (classes,) or not (np.all(sizes >= 0) and 0 < sizes.sum() < np.inf):
        raise InputError(f"Give one share for each of the {classes} classes, and none below 0.")
    return sizes / float(sizes.sum())
