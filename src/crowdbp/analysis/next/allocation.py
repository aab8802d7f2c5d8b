"""Greedy allocation: hand out answers one at a time, each where it gains most."""

import heapq
from typing import NamedTuple

import numpy as np

from crowdbp.analysis.next.gain import removed
from crowdbp.analysis.workers.record import NOBODY
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import helper, kernel

NEAR_ENOUGH = 0.95  # of the best gain; without slack, each full worker would re-rank every task


class OpenTasks(NamedTuple):
    """The tasks on offer. Each holds one question, or with tick lists one for each option."""

    error: Floats  # tasks by questions
    margin: Floats
    discount: Floats  # the part of an answer's information that is new to each task
    removed: Floats  # the share of the error that information removes, as `gain.removed` reads it
    start: Ints  # as in a Graph; tasks past its end have no answers
    worker: Ints
    first_passed: Ints  # likewise, but for every task, the workers who were asked in vain
    passed: Ints


class Workers(NamedTuple):
    information: Floats  # in one answer of each
    group: Ints  # of duplicates, of whom a task gets only one
    room: Ints  # the answers that each can still take


class Queue(NamedTuple):
    """Task i is offered to the first in `workers[place[i]:stop[i]]` who is free and new to it."""

    workers: Ints
    place: Ints
    stop: Ints
    shared: bool  # all tasks have the same workers, so a full one can be dropped for good


class Made(NamedTuple):
    """The offers so far."""

    offers: Ints  # a row each: the task, the worker, and the task's offer before
    gain: Floats
    latest: Ints  # each task's last offer
    held: Floats  # the information on order for each task


class Allocation:
    """Rounds of offers, each of which allows for those before it."""

    def __init__(
        self, tasks: OpenTasks, available: tuple[Ints, Ints] | None, information: Floats,
        group: Ints, most: int,
    ) -> None:  # fmt: skip
        self.tasks, self.available, self.count, n = tasks, available, 0, len(tasks.error)
        self.information, self.group = information, group.astype(np.int64)
        latest = np.full(n, NOBODY, np.int64)
        self.made = Made(np.empty((most, 3), np.int64), np.empty(most), latest, np.zeros(n))

    def offer(self, ranked: Ints, room: Ints, budget: int, least_gain: float) -> bool:
        """Offer up to `budget` answers to the `ranked` workers, who each take `room[u]` at most.

        None gains less than `least_gain`. Return whether some pair could still be asked.
        """
        queue = self._queue(ranked.astype(np.int64))
        workers = Workers(self.information, self.group, room.astype(np.int64))
        end = min(self.count + budget, len(self.made.gain))
        self.count = _offer(self.tasks, workers, queue, self.made, least_gain, self.count, end)
        return bool((workers.room[queue.workers[queue.place[queue.place < queue.stop]]] > 0).any())

    def load(self) -> Ints:
        return np.bincount(self.made.offers[: self.count, 1], minlength=len(self.group))

    def _queue(self, ranked: Ints) -> Queue:
        n, n_workers = len(self.tasks.error), len(self.group)
        if self.available is None:
            return Queue(ranked, np.zeros(n, np.int64), np.full(n, len(ranked)), True)
        task, worker = self.available
        rank = np.full(n_workers, len(ranked))
        rank[ranked] = np.arange(len(ranked))
        keys = task.astype(np.int64) * n_workers + rank[worker]
        keys = np.sort(keys[rank[worker] < len(ranked)])
        cuts = np.searchsorted(keys, np.arange(n + 1) * n_workers)
        return Queue(ranked[keys % n_workers], cuts[:-1].copy(), cuts[1:], False)


@kernel
def _offer(
    tasks: OpenTasks, workers: Workers, queue: Queue, made: Made, least: float, count: int, end: int
) -> int:
    """Lazy greedy choice: a task's gain only falls, as it gets offers and as workers fill up.

    So the heap holds old gains as bounds, and renews one only when it comes to the top.
    """
    (information, group, room), (waiting, place, stop, shared) = workers, queue
    offers, gains, latest, held = made
    heap = [(0.0, 0)]
    heap.pop()
    asked = np.full(len(group), NOBODY, np.int64)  # the last task seen to have each group
    head = unseen = 0
    while count < end and (heap or unseen < len(held)):
        first_look = unseen < len(held)
        i = unseen if first_look else heapq.heappop(heap)[1]
        unseen += first_look
        _mark_asked(tasks, made, group, i, asked)
        while shared and head < len(waiting) and room[waiting[head]] <= 0:
            head += 1
        j = max(place[i], head)
        while j < stop[i] and (room[waiting[j]] <= 0 or asked[group[waiting[j]]] == i):
            j += 1
        place[i] = j
        if j >= stop[i]:
            continue
        u = waiting[j]
        more = held[i] + tasks.discount[i] * information[u]
        gain = _gain(tasks, i, held[i], more)
        if gain < least or gain <= 0:
            continue
        if not first_look and (not heap or gain >= -NEAR_ENOUGH * heap[0][0]):
            offers[count, 0], offers[count, 1], offers[count, 2] = i, u, latest[i]
            gains[count], held[i], latest[i] = gain, more, count
            room[u] -= 1
            count += 1
        heapq.heappush(heap, (-gain, i))
    return count


@helper
def _mark_asked(tasks: OpenTasks, made: Made, group: Ints, i: int, asked: Ints) -> None:
    """The groups who have answered task i, passed it over, or been offered it."""
    if i < len(tasks.start) - 1:
        for e in range(tasks.start[i], tasks.start[i + 1]):
            asked[group[tasks.worker[e]]] = i
    for e in range(tasks.first_passed[i], tasks.first_passed[i + 1]):
        asked[group[tasks.passed[e]]] = i
    offer = made.latest[i]
    while offer != NOBODY:
        asked[group[made.offers[offer, 1]]], offer = i, made.offers[offer, 2]


@helper
def _gain(tasks: OpenTasks, i: int, held: float, more: float) -> float:
    """The mean over task i's questions of error * (removed(more) - removed(held))."""
    error, table, gain = tasks.error, tasks.removed, 0.0
    for q in range(error.shape[1]):
        margin = tasks.margin[i, q]
        gain += error[i, q] * (removed(table, margin, more) - removed(table, margin, held))
    return float(gain / error.shape[1])
