"""Class shares or mean scores, overall and in groups of tasks, with 90% intervals."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from crowdbp.analysis.estimates.differences import differences
from crowdbp.analysis.estimates.means import Known, Means, measured, opinion
from crowdbp.analysis.review.claims import blind_beliefs
from crowdbp.analysis.review.sample import Sample
from crowdbp.data.question import Question
from crowdbp.engine.shards import Shard
from crowdbp.errors import InputError
from crowdbp.io.table import trimmed
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.quantiles import TAIL, t_quantile

MOST_ROWS = 2_000_000  # of either table
MOST_COMPARED = 500  # groups


@dataclass(frozen=True)
class Groups:
    keys: pl.DataFrame  # a row a group, in order. A missing value makes a group like any other.
    of_task: Ints

    @classmethod
    def of(cls, columns: pl.DataFrame, n_tasks: int) -> "Groups":
        if not columns.width:
            return cls(columns, np.zeros(n_tasks, np.int64))
        cells = [trimmed(c) if c.dtype == pl.String else c for c in columns[:n_tasks]]
        codes: Ints = np.zeros(n_tasks, np.int64)
        for column in cells:
            codes = _ranks(pl.Series(codes * (n_tasks + 1) + _ranks(column)))
        first = np.zeros(codes.max() + 1, np.int64)
        first[codes] = np.arange(n_tasks)
        return cls(pl.DataFrame(cells)[first], codes)

    @cached_property
    def sizes(self) -> Ints:
        return np.bincount(self.of_task)

    def names(self) -> list[str]:
        if not self.keys.width:
            return [""]
        parts = pl.all().cast(pl.String).fill_null("(blank)")
        found: list[str] = self.keys.select(pl.concat_str(parts, separator=" / "))[:, 0].to_list()
        return found


@dataclass(frozen=True)
class Estimator:
    """Its tables hold an estimate, a low and a high end, each by row and then by class."""

    question: Question
    whole: Shard  # all the tasks, fitted
    sample: Sample
    groups: Groups

    @property
    def n_columns(self) -> int:
        """The classes or options, or the one score."""
        q = self.question
        return 1 if q.scale else q.graph.n_classes if q.options is None else q.width

    @property
    def gold(self) -> Ints:
        """How much of each group's gold is used."""
        used = self.sample.tasks[: 0 if self.sample.flaw else None]
        return np.bincount(self.groups.of_task[used], minlength=len(self.groups.sizes))

    @cached_property
    def estimates(self) -> Floats:
        """A row a group, and a last one for all the tasks."""
        sizes, columns = self.groups.sizes, []
        _require_rows(len(sizes) * self.n_columns)
        for means in self._means():
            mean, variance = means.overall(sizes.astype(np.float64))
            if self.sample.flaw and len(sizes) > 1:  # other tasks would fall into other groups too
                variance += sizes @ (means.mean - mean) ** 2 / sizes.sum() ** 2
            reach = t_quantile(1 - TAIL, means.freedom) * np.sqrt(np.r_[means.variance(), variance])
            columns.append((np.r_[means.mean, mean], reach))
        mean, reach = np.transpose(columns, (1, 2, 0))
        mean = mean.clip(*self.ends)
        if not self.question.scale and self.question.options is None:
            mean /= mean.sum(1, keepdims=True)
        found: Floats = np.clip([mean, mean - reach, mean + reach], *self.ends)
        return found

    def differences(self, item: Ints | None) -> tuple[Floats, Ints]:
        """A row for each pair of groups, and the number of items on which it is paired."""
        if (n := len(self.groups.sizes)) > MOST_COMPARED:
            raise InputError(
                f"There are {n:,} groups, and at most {MOST_COMPARED} can be compared in pairs."
                " Choose a --by with fewer values."
            )
        _require_rows(n * (n - 1) // 2 * self.n_columns)
        (a, b), columns = np.triu_indices(n, 1), []
        for means, shown in zip(self._means(), self.estimates[0].T, strict=True):
            found = differences(means, self.groups.of_task, item, measured=not self.sample.flaw)
            # The estimates were brought within bounds, and their differences must agree with them.
            moved = shown[:-1] - means.mean
            gap = found.difference + moved[a] - moved[b]
            reach = np.vectorize(t_quantile, [float])(1 - TAIL, found.freedom)
            columns.append((gap, reach * np.sqrt(found.variance)))
        gap, reach = np.transpose(columns, (1, 2, 0))
        most = self.ends[1] - self.ends[0]
        return np.clip([gap, gap - reach, gap + reach], -most, most), found.shared

    @cached_property
    def ends(self) -> tuple[float, float]:
        """What no mean can pass. Scores that keep within their scale are taken to be on it."""
        if not (scale := self.question.scale):
            return 0, 1
        scores = self.whole.scores
        assert scores is not None
        values = scores.without_gold if self.sample.flaw else scores.score
        inside = scale.low <= values.min() and values.max() <= scale.high
        return (scale.low, scale.high) if inside else (-math.inf, math.inf)

    def _means(self) -> Iterator[Means]:
        sample, group, share = self.sample, self.groups.of_task, not self.question.scale
        for guess, known in self._columns():
            if sample.flaw or not sample.rest:
                means = opinion(guess, guess * (1 - guess) if share else 0 * guess, known, group)
                yield means if sample.flaw else replace(means, own=0 * means.own)
            else:
                yield measured(guess, known, group, share=share)

    def _columns(self) -> Iterator[tuple[Floats, Known]]:
        """For each column, every task's guess, made without its own gold, and the gold."""
        q, tasks, weight = self.question, self.sample.tasks, self.sample.weight
        gold = q.graph.gold.reshape(-1, q.width)[tasks]
        beliefs = blind_beliefs(self.whole)
        if (scores := self.whole.scores) and self.sample.flaw:  # the gold may be on another scale
            yield scores.without_gold.astype(np.float64), Known(tasks[:0], weight[:0], weight[:0])
        elif scores and q.values is not None:
            yield scores.predicted.astype(np.float64), Known(tasks, q.values[gold[:, 0]], weight)
        elif q.options is not None:
            ticked = beliefs.dense()[:, 1].reshape(-1, q.width)
            for guess, truth in zip(ticked.T, gold.T, strict=True):
                yield guess.astype(np.float64), Known(tasks, truth.astype(np.float64), weight)
        else:
            for code, guess in enumerate(beliefs.columns()):
                yield guess, Known(tasks, (gold[:, 0] == code).astype(np.float64), weight)


def items_of(columns: pl.DataFrame, n_tasks: int) -> Ints:
    """Each task's item, or -1 where a column of it is blank."""
    items = Groups.of(columns, n_tasks)
    blank = items.keys.select(pl.any_horizontal(pl.all().is_null())).to_series().to_numpy()
    return np.where(blank[items.of_task], -1, items.of_task)


def _ranks(column: pl.Series) -> Ints:
    """From 0, with numbers in the order of their size even as text, and blanks last."""
    values = column.unique().sort(nulls_last=True)
    if column.dtype == pl.String:
        values = values[
            values.cast(pl.Float64, strict=False).fill_null(math.inf).rank("ordinal").arg_sort()
        ]
    return column.replace_strict(values, np.arange(len(values)), return_dtype=pl.Int64).to_numpy()


def _require_rows(rows: int) -> None:
    if rows > MOST_ROWS:
        raise InputError(
            f"That table would have {rows:,} rows, and the limit is {MOST_ROWS:,}. Choose a --by"
            " with fewer values."
        )
