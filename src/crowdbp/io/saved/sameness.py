"""Whether ids that two batches share name the same tasks.

Follow-up answers and a growing export repeat ids for the same tasks. Batches that are each numbered
from 1 repeat them for different ones, and pooling those would give wrong labels. The answers tell
the two apart: on the same task they agree beyond chance, and on different tasks they do not. Where
neither they nor the ids tell, the user must.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdbp.data.graph import Graph
from crowdbp.errors import InputError
from crowdbp.io.account import counted
from crowdbp.runtime.arrays import Flags, Floats, Ints

CLEAR = 3.0  # standard errors that count as clear evidence
USUAL = 0.25  # agreement beyond chance, where no task has two answers to measure it on


@dataclass(frozen=True)
class Signs:
    """What the answers show, for each earlier series of ids."""

    repeated: Flags  # on the shared ids, one side's answers are all among the other's
    agreeing: Flags  # clearly beyond chance
    unrelated: Flags  # clearly less than on the same tasks


@dataclass(frozen=True)
class Overlap:
    """Saved answers and new ones, with the same codes for workers and classes."""

    old: Graph
    new: Graph
    series: Ints  # of each old task
    numbered: bool  # the new ids merely count the tasks
    width: int  # with tick lists, this many of the new graph's tasks make one of the user's

    def matches(self, namesake: Ints, reused_ids: str) -> Ints:
        """Each old task's own self among the new, or -1. `namesake` has the task with its id."""
        match = np.full_like(namesake, -1)
        while namesake.max() >= 0:
            same = np.flatnonzero(self._same(namesake, reused_ids))
            if not len(same):
                break
            # An id is one task, so the other series keep only the ids that this one lacks.
            match = np.where(self.series == same[-1], namesake, match)
            namesake = np.where(np.isin(namesake, match), -1, namesake)
        return match

    def _same(self, namesake: Ints, reused_ids: str) -> Flags:
        shared: Flags = np.bincount(self.series, namesake >= 0) > 0
        if reused_ids == "same":
            return shared
        signs = self._signs(namesake)
        if reused_ids == "different":  # a script that always says so may be run twice on one file
            return signs.repeated & signs.agreeing
        likely = signs.agreeing if self.numbered else shared & ~signs.unrelated
        # A task that waited with its content alone is met again when it is first answered.
        both = (self.old.answers_per_task() > 0) & (self.new.answers_per_task()[namesake] > 0)
        waiting = shared & (np.bincount(self.series, both & (namesake >= 0)) == 0)
        for same in (signs.repeated, signs.agreeing, likely, waiting):
            if same.any():
                return same
        if self.numbered and signs.unrelated[shared].all():
            return likely
        ids = counted(-(-len(np.unique(namesake[namesake >= 0])) // self.width), "task id")
        raise InputError(
            f"The warm start also has {ids} of this batch, and the answers do not settle whether "
            "they name the same tasks. If they do, as with follow-up answers or a corrected file, "
            "give --reused-ids same. If this batch is numbered afresh, give --reused-ids different."
        )

    def _signs(self, namesake: Ints) -> Signs:
        """Set the agreement across batches beside chance, and beside what is due on one task.

        With f and g the two batches' vote shares on a task, less the overall shares, f.g is near 0
        for different tasks. For one task it is near f.f times f's reliability (Spearman-Brown).
        """
        old, new, k = self.old, self.new, self.old.n_classes
        before, after = old.answers_per_task(), new.answers_per_task()
        paired = (namesake >= 0) & (before > 0) & (after[namesake] > 0)
        old_task, new_task = old.task().astype(np.int64), new.task().astype(np.int64)
        old_keys, new_keys = old_task * k + old.label, new_task * k + new.label
        n, match = before[paired], namesake[paired]

        def mean(values: Floats) -> Floats:
            return np.bincount(old_task, values, old.n_tasks)[paired] / n

        def total(values: Floats | Ints | Flags) -> Floats:
            return np.bincount(self.series[paired], values, self.series.max() + 1).astype(float)

        def clear(values: Floats) -> Flags:
            return total(values) > CLEAR * np.sqrt(total(values**2))

        # Each option of a tick list has shares of its own.
        old_cell = namesake[old_task] % self.width * k + old.label
        new_cell = new_task % self.width * k + new.label
        cells = np.r_[old_cell[paired[old_task]], new_cell]
        counts = np.bincount(cells, minlength=self.width * k).reshape(-1, k)
        shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
        chance = (shares**2).sum(1)[match % self.width]
        f_chance = mean(shares.ravel()[old_cell])
        g_chance = np.bincount(new_task, shares.ravel()[new_cell], new.n_tasks)

        def beyond_chance(partner: Ints) -> Floats:
            alike = mean(occurrences(partner[old_task] * k + old.label, new_keys))
            size = np.maximum(after[partner[paired]], 1)
            beyond: Floats = (alike - g_chance[partner[paired]]) / size - f_chance + chance
            return beyond

        seen = beyond_chance(namesake)
        # Batches that are both sorted by class agree too, but as much with the task next door.
        nearby = beyond_chance((namesake + self.width) % new.n_tasks)

        # Agreement is measured on these very tasks, as follow-ups go to those that have the least.
        within, several = mean(occurrences(old_keys, old_keys)), n > 1
        agreed = several * ((within - 1) / np.maximum(n - 1, 1) - 2 * f_chance + chance)
        alpha = (total(agreed) + USUAL / 2) / (total(several * (1 - chance)) + 1 / 2)
        alpha = np.clip(alpha, 0, 1)[self.series[paired]]
        due = (within / n - 2 * f_chance + chance) * alpha * n / (1 + (n - 1) * alpha)

        given = (namesake[old_task] * k + old.label) * old.n_workers + old.worker
        again = occurrences(given, new_keys * old.n_workers + new.worker) > 0
        repeats = total(np.rint(n * mean(1.0 * again)))
        return Signs(
            repeated=(repeats > 0) & (repeats >= np.minimum(total(n), total(after[match]))),
            agreeing=clear(seen) & (total(seen) > np.maximum(total(due), 4 * total(nearby)) / 2),
            unrelated=clear(due - seen) & (total(seen) < total(due) / 3),
        )


def counts_up(ids: pl.Series) -> bool:
    """Whether the ids run up from 0 or 1 with few gaps, as 1, 2, 3 or row_1, row_2, row_3 do."""
    numbers = ids.str.extract(r"(\d+)\D*$").cast(pl.Int64, strict=False).unique()
    if numbers.has_nulls():
        return False
    return bool(numbers.to_numpy().min() <= 1 and numbers.to_numpy().max() < 1.25 * len(numbers))


def occurrences(keys: Ints, among: Ints) -> Floats:
    """How often each key stands among the others."""
    among = np.sort(among)
    return 1.0 * (np.searchsorted(among, keys, "right") - np.searchsorted(among, keys))
