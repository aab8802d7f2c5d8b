"""Numbers for ids, in order of first appearance, a batch at a time."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from crowdbp.data.graph import AHEAD
from crowdbp.io.columns import as_text
from crowdbp.runtime.arrays import Ints, slices
from crowdbp.runtime.jit import helper, kernel
from crowdbp.runtime.simd import prefetch

BLANK = -1
SPARSEST = 16  # integers index a table directly while it has at most this many places a row
_CACHED = 1 << 17  # a table of this many four-byte words stays in cache, and needs no prefetch
_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio spreads any run of keys
_HALF = np.uint64(32)
_LOW = np.uint64(0xFFFFFFFF)


class Numbering:
    """Gives each distinct value the next number, and holds only the distinct values.

    Numbers are their own keys. Text is known by 96 bits of hash, which is ten times as fast as
    comparing it, and confuses two of a billion ids in fewer than one in 10**11 runs.
    """

    def __init__(self) -> None:
        self.count = 0
        self._rows = 0
        self._values: list[pl.Series] = []
        self._first_rows: list[Ints] = []
        self._direct: Ints | None = np.zeros(0, np.int32)
        self._slots: Ints = np.zeros(2 << 13, np.uint64)

    def add(self, column: pl.Series) -> Ints:
        """The number of each value, or BLANK for a null."""
        if not column.null_count():
            codes, new = self._number(column)
        else:
            filled = np.flatnonzero(column.is_not_null().to_numpy())
            codes = np.full(len(column), BLANK, np.int32)
            codes[filled], new = self._number(column.drop_nulls())
            new = filled[new]
        self._first_rows.append(new.astype(np.int64) + self._rows)
        self._rows += len(column)
        return codes

    def values(self) -> pl.Series:
        return pl.concat(self._values, rechunk=True) if self._values else pl.Series(dtype=pl.String)

    def first_rows(self) -> Ints:
        """Where each value first stood."""
        return np.concatenate([np.zeros(0, np.int64), *self._first_rows])

    def _number(self, column: pl.Series) -> tuple[Ints, Ints]:
        codes, new = np.empty(len(column), np.int32), np.empty(len(column), np.int32)
        if not len(column):
            return codes, new
        column = self._comparable(column)
        before = self.count
        keys = _bits(column) if column.dtype.is_integer() and _is_number(column) else None
        if (direct := self._direct_table(keys)) is not None and keys is not None:
            self.count = _number_directly(keys, direct, before, codes, new)
        else:
            self._number_by_hash(column, codes, new)
        new = new[: self.count - before]
        values = column.gather(new).alias("")
        # Gathered text still points into its batch, and joining is what makes Polars copy it.
        self._values.append(values + "" if values.dtype == pl.String else values)
        return codes, new

    def _comparable(self, column: pl.Series) -> pl.Series:
        """Batches of different types are compared as text."""
        if not self._values:
            return column if _is_number(column) or column.dtype.is_temporal() else as_text(column)
        held = self._values[0].dtype
        if held not in (column.dtype, pl.String):
            self._values = [as_text(self.values())]
            self._rekey()
        return column if column.dtype == self._values[0].dtype else as_text(column)

    def _direct_table(self, keys: Ints | None) -> Ints | None:
        if self._direct is None:
            return None
        if keys is not None:
            top = int(keys.max())  # a negative number reads as a huge one
            if top < SPARSEST * (self._rows + len(keys) + 4096):
                if top >= len(self._direct):
                    wider = np.zeros(2 * top + 1, np.int32)
                    wider[: len(self._direct)] = self._direct
                    self._direct = wider
                return self._direct
        self._rekey()
        return None

    def _rekey(self) -> None:
        """Enter the values held so far in an empty hash table."""
        self._direct, self.count = None, 0
        self._slots = np.zeros(len(self._slots), np.uint64)
        for values in self._values:
            self._number_by_hash(values, *np.empty((2, len(values)), np.int32))

    def _number_by_hash(self, column: pl.Series, codes: Ints, new: Ints) -> None:
        before = self.count
        for row, keys, checks in _keys(column):
            done = 0
            while True:
                done, self.count = _number_hashed(
                    keys, checks, done, row, self._slots, self.count, before, codes, new
                )
                if done == len(keys):
                    break
                wider = np.zeros(len(self._slots) * (4 if self.count < 1 << 18 else 2), np.uint64)
                _move_slots(self._slots, wider)
                self._slots = wider


def recode(codes: Ints, mapping: Ints) -> None:
    """Replace each code by `mapping[code]`, in place. BLANK stays."""
    if np.array_equal(mapping, np.arange(len(mapping))):
        return
    table = np.append(mapping, BLANK).astype(codes.dtype)
    for part in slices(len(codes), 1 << 16):
        codes[part] = table.take(codes[part])


def count_codes(codes: Ints, n: int) -> Ints:
    """How often each code occurs, BLANK aside."""
    counts = np.zeros(n + 1, np.int64)
    for part in slices(len(codes), max(1 << 16, n)):
        counts += np.bincount(np.add(codes[part], 1, dtype=np.intp), minlength=n + 1)
    return counts[1:]


def _is_number(column: pl.Series) -> bool:
    """Whether each value fits in 64 bits."""
    if column.dtype.is_integer():
        return "128" not in str(column.dtype)
    return column.dtype.is_float() or column.dtype == pl.Boolean


def _bits(column: pl.Series) -> Ints:
    numbers = column.to_physical().to_numpy()
    if numbers.dtype.kind == "f":
        numbers = np.add(numbers, 0.0, dtype=np.float64).view(np.int64)  # turns -0.0 into 0.0
    return _read_only(numbers.astype(np.int64, copy=False).view(np.uint64))


def _read_only(keys: Ints) -> Ints:
    """Polars lends its memory read-only, and Numba would compile again for a writable array."""
    keys.flags.writeable = False
    return keys


def _keys(column: pl.Series) -> Iterator[tuple[int, Ints, Ints]]:
    """The first row of each slice, and two words for each of its values."""
    for part in slices(len(column), 1 << 18):
        values = column[part]
        if values.dtype == pl.String:
            keys, checks = (_read_only(values.hash(seed).to_numpy()) for seed in (1, 2))
        else:
            keys = checks = _bits(values)
        yield part.start, keys, checks


@kernel
def _number_directly(keys: Ints, table: Ints, count: int, codes: Ints, new: Ints) -> int:
    before = count
    early = len(keys) - AHEAD if len(table) > _CACHED else 0
    for row in range(len(keys)):
        if row < early:
            prefetch(table, keys[row + AHEAD])
        if table[keys[row]] == 0:
            new[count - before] = row
            count += 1
            table[keys[row]] = count
        codes[row] = table[keys[row]] - 1
    return count


@helper
def _home(key: np.uint64, size: int) -> int:
    """The first word of the slot where the search for a key starts."""
    return 2 * int(np.int64(((key * _SCATTER) >> _HALF) * np.uint64(size) >> _HALF))


@kernel
def _number_hashed(
    keys: Ints,
    checks: Ints,
    done: int,
    first_row: int,
    slots: Ints,
    count: int,
    before: int,
    codes: Ints,
    new: Ints,
) -> tuple[int, int]:
    """Linear probing, until the table is 5/8 full. Returns the keys done and the values held.

    A slot is two words: the key, then the top of its check above its number plus one.
    """
    size = len(slots) // 2
    early = len(keys) - AHEAD if 4 * size > _CACHED else 0
    for j in range(done, len(keys)):
        if j < early:
            prefetch(slots, _home(keys[j + AHEAD], size))
        key, check = keys[j], checks[j] & ~_LOW
        at = _home(key, size)
        while slots[at + 1] and (slots[at] != key or slots[at + 1] & ~_LOW != check):
            at = (at + 2) & (2 * size - 1)
        if not slots[at + 1]:
            if 8 * count >= 5 * size:
                return j, count
            new[count - before] = first_row + j
            count += 1
            slots[at], slots[at + 1] = key, check | np.uint64(count)
        codes[first_row + j] = np.int64(slots[at + 1] & _LOW) - 1
    return len(keys), count


@kernel
def _move_slots(old: Ints, slots: Ints) -> None:
    size = len(slots) // 2
    for j in range(0, len(old), 2):
        if old[j + 1]:
            key = old[j]
            at = _home(key, size)
            while slots[at + 1]:
                at = (at + 2) & (2 * size - 1)
            slots[at], slots[at + 1] = key, old[j + 1]
