"""Answers and gold on a scale, as the classes of a graph: the distinct numbers, ascending."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.data.scale import Scale, number_text
from crowdbp.errors import InputError
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.cleaning.classes import NO_LABEL, NOT_A_CLASS, Classes
from crowdbp.io.cleaning.grades import read_grades, read_levels
from crowdbp.io.cleaning.ticks import bracketed
from crowdbp.io.columns import as_text
from crowdbp.runtime.arrays import Floats, Ints

OFF_SCALE = "not on the --scale"
BETWEEN = "\x1f"  # stands between the ratings that several people gave one task
STRAYS = 0.2  # if more of the gold than this lies far off the scale, it has a scale of its own


@dataclass(frozen=True, eq=False)
class Ratings(Classes):
    """Each class is named by its level, or else by its number."""

    scale: Scale
    values: Floats

    @classmethod
    def of(cls, scale: Scale, numbers: Floats) -> "Ratings":
        values = _thinned(np.unique(np.r_[scale.levels, numbers]))
        levels = dict(zip(scale.levels.tolist(), scale.level_names, strict=True))
        return cls([levels.get(x) or number_text(x) for x in values.tolist()], scale, values)

    def find(self, spellings: Iterable[str | None]) -> Ints:
        return self.nearest(numbers_of(pl.Series(list(spellings), dtype=pl.String), self.scale))

    def nearest(self, numbers: Floats) -> Ints:
        codes = np.searchsorted(self.values[:-1] + np.diff(self.values) / 2, numbers)
        return np.where(np.isnan(numbers), NOT_A_CLASS, codes).astype(np.int32)

    def adding(self, numbers: Floats) -> "Ratings":
        return Ratings.of(self.scale, np.r_[self.values, numbers])


def _thinned(values: Floats) -> Floats:
    """Of too many numbers keep some at even steps, half by rank and half by value."""
    if len(values) <= MAX_CLASSES:
        return values
    by_rank = np.linspace(0, len(values) - 1, MAX_CLASSES // 2).astype(np.intp)
    by_value = np.searchsorted(values[:-1], np.linspace(values[0], values[-1], MAX_CLASSES // 2))
    return values[np.union1d(by_rank, by_value)]


def numbers_of(spellings: pl.Series, scale: Scale) -> Floats:
    """What each cell stands for, or NaN. Among words a number is a place, counted from 1."""
    if not scale.in_words:
        return read_grades(spellings, scale)
    levels = read_levels(as_text(spellings), scale)
    return np.where(np.isnan(levels), read_grades(spellings, scale), levels)


def settle_ratings(
    spellings: pl.Series, counts: Ints, scale: Scale, name: str, account: Account
) -> tuple[Ratings, Ints]:
    """The classes, and each spelling's place among them, NO_LABEL or NOT_A_CLASS."""
    numbers = (
        read_levels(as_text(spellings), scale) if scale.in_words else numbers_of(spellings, scale)
    )
    used, kept = counts > 0, np.isfinite(numbers) & scale.holds(numbers)
    ratings = Ratings.of(scale, numbers[used & kept])
    found = ratings.nearest(np.where(kept, numbers, np.nan))
    others = np.flatnonzero(used & ~kept)
    texts = as_text(spellings.gather(others)).fill_null("").str.strip_chars()
    blank = texts.is_in(["", "[]"]).to_numpy() | spellings.gather(others).is_null().to_numpy()
    if spellings.dtype.is_float():
        blank |= spellings.gather(others).is_nan().fill_null(True).to_numpy()
    found[others[blank]] = NO_LABEL
    off = pl.DataFrame({"text": texts, "count": counts[others]}).filter(~blank)
    examples = listed(off.sort("count", "text", descending=[True, False])["text"])
    if len(off) and not (used & kept).any():
        raise InputError(
            f"{name}: no answer is on the scale {scale}. They are {examples}. Give --scale their"
            " range, such as 1..5, or their levels in order, such as low,medium,high."
        )
    if len(off):
        skipped = counted(int(off["count"].sum()), "answer")
        account.note(f"Skipped {skipped} off the scale {scale}: {examples}.")
    return ratings, found


def mean_ratings(cells: pl.Series, scale: Scale, name: str, account: Account) -> Floats:
    """The mean of the ratings in each cell of gold or truth, or NaN if it has none."""
    lists = {
        text: BETWEEN.join(bracketed(text) or [text])
        for text in cells.filter(cells.str.starts_with("[")).unique()
    }
    each = cells.replace(lists).str.split(BETWEEN).to_frame("text").with_row_index("row")
    each = each.explode("text")
    texts, row = each["text"], each["row"].to_numpy()
    numbers = numbers_of(texts, scale)
    read, near = ~np.isnan(numbers), scale.is_near(numbers)
    if account.peers.total(int((read & ~near).sum())) <= STRAYS * account.peers.total(
        int(read.sum())
    ):
        read &= near
    unread = sorted(set(account.peers.total(texts.filter(~read).unique().sort().head(9).to_list())))
    if not account.peers.total(int(read.sum())):
        raise InputError(
            f"{name} has {listed(unread)}, which are not on the scale {scale}. Give numbers, or"
            " the scale's own levels."
        )
    if unread:
        account.note(f"{name}: left out what is not on the scale {scale}: {listed(unread)}.")
    count = np.bincount(row[read], minlength=len(cells))
    means: Floats = np.bincount(row[read], numbers[read], len(cells)) / np.where(
        count, count, np.nan
    )
    return means


def match_ratings(
    gold: pl.DataFrame, ratings: Ratings, name: str, account: Account
) -> tuple[pl.DataFrame, Ratings]:
    """The gold with each label as its class, and the classes with the numbers that it brings."""
    means = mean_ratings(gold["label"], ratings.scale, name, account)
    ratings = ratings.adding(np.concatenate(account.peers.each(np.unique(means[~np.isnan(means)]))))
    return gold.with_columns(label=ratings.nearest(means)).filter(pl.col("label") >= 0), ratings
