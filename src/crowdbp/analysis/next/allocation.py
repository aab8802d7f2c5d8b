"""Hand out answers one at a time, each where it gains most."""

import heapq
from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.next.gain import removed
from crowdbp.analysis.workers.record import NOBODY
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.jit import kernel

NEAR_ENOUGH = 0.95  # of the best gain; without slack, each full worker would re-rank every task


@dataclass(frozen=True)
class Lots:
    """The tasks on offer. Each holds one question, or with tick lists one for each option."""

    error: Floats  # tasks by questions
    margin: Floats
    discount: Floats  # the part of an answer's information that is new to each task
    start: Ints  # as in a Graph; tasks past its end have no answers
    worker: Ints
    first_passed: Ints  # likewise, but for every task, the workers who were asked in vain
    passed: Ints
    available: tuple[Ints, Ints] | None  # tasks and workers; None for any pair
    removed: Floats  # the share of the error that information removes, as `gain.removed` reads it


class Auction:
    """Rounds of offers, each of which allows for those before it."""

    def __init__(self, lots: Lots, information: Floats, voice: Ints, most: int) -> None:
        self.lots, self.information, self.voice = lots, information, voice.astype(np.int64)
        n = len(lots.error)
        self.held = np.zeros(n)  # the information already on order for each task
        self.latest = np.full(n, NOBODY, np.int64)  # each task's last offer
        self.offers = np.empty((most, 3), np.int64)  # task, worker, the task's offer before
        self.gain = np.empty(most)
        self.count = 0

    def sell(self, ranked: Ints, room: Ints, budget: int, least_gain: float) -> bool:
        """Offer up to `budget` answers to the `ranked` workers, who each take `room[u]` at most.

        None gains less than `least_gain`. Return whether some pair could still be asked.
        """
        lots, n, room = self.lots, len(self.held), room.astype(np.int64)
        if lots.available is None:
            queue, place, stop = ranked, np.zeros(n, np.int64), np.full(n, len(ranked))
        else:
            task, worker = lots.available
            rank = np.full(len(room), len(ranked))
            rank[ranked] = np.arange(len(ranked))
            keys = task.astype(np.int64) * len(room) + rank[worker]
            keys = np.sort(keys[rank[worker] < len(ranked)])
            queue = ranked[keys % len(room)]
            cuts = np.searchsorted(keys, np.arange(n + 1) * len(room))
            place, stop = cuts[:-1].copy(), cuts[1:]
        self.count = _sell(
            lots.error, lots.margin, lots.discount, lots.start, lots.worker,
            lots.first_passed, lots.passed,
            queue.astype(np.int64), place, stop, lots.available is None,
            self.information, self.voice, room, lots.removed, least_gain,
            self.held, self.latest, self.offers, self.gain,
            self.count, min(self.count + budget, len(self.gain)),
        )  # fmt: skip
        return bool((room[queue[place[place < stop]]] > 0).any())

    def load(self) -> Ints:
        return np.bincount(self.offers[: self.count, 1], minlength=len(self.voice))


@kernel
def _sell(
    error: Floats, margin: Floats, discount: Floats, start: Ints, worker: Ints,
    first_passed: Ints, passed: Ints, queue: Ints, place: Ints, stop: Ints, one_queue: bool,
    information: Floats, voice: Ints, room: Ints, table: Floats, least_gain: float,
    held: Floats, latest: Ints, offers: Ints, gains: Floats, count: int, end: int,
) -> int:  # fmt: skip
    """Task i takes the first worker in `queue[place[i]:stop[i]]` who is free and new to it.

    A task's gain falls as it gets offers and as workers fill up, so the heap holds old gains as
    bounds, and renews one only when it comes to the top.
    """
    heap = [(0.0, 0)]
    heap.pop()
    heard = np.full(len(voice), NOBODY, np.int64)  # the last task seen to have each voice
    head = unseen = 0
    while count < end and (heap or unseen < len(held)):
        first_look = unseen < len(held)
        i = unseen if first_look else heapq.heappop(heap)[1]
        unseen += first_look
        if i < len(start) - 1:
            for e in range(start[i], start[i + 1]):
                heard[voice[worker[e]]] = i
        for e in range(first_passed[i], first_passed[i + 1]):
            heard[voice[passed[e]]] = i
        offer = latest[i]
        while offer != NOBODY:
            heard[voice[offers[offer, 1]]], offer = i, offers[offer, 2]
        while one_queue and head < len(queue) and room[queue[head]] <= 0:
            head += 1
        j = max(place[i], head)
        while j < stop[i] and (room[queue[j]] <= 0 or heard[voice[queue[j]]] == i):
            j += 1
        place[i] = j
        if j >= stop[i]:
            continue
        u, gain = queue[j], 0.0
        more = held[i] + discount[i] * information[u]
        for q in range(error.shape[1]):
            m = margin[i, q]
            gain += error[i, q] * (removed(table, m, more) - removed(table, m, held[i]))
        gain /= error.shape[1]
        if gain < least_gain or gain <= 0:
            continue
        if not first_look and (not heap or gain >= -NEAR_ENOUGH * heap[0][0]):
            offers[count, 0], offers[count, 1], offers[count, 2] = i, u, latest[i]
            gains[count], held[i], latest[i] = gain, more, count
            room[u] -= 1
            count += 1
        heapq.heappush(heap, (-gain, i))
    return count
