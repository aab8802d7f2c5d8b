"""The cells of workers' confusion tables: one for each (worker, answer, class) that can occur."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.beliefs import ALL_LISTED, REST
from crowdbp.engine.shards import Shard, Sharded, Shards
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.jit import index, kernel


@dataclass(frozen=True)
class Cells:
    """What each cell stands for."""

    worker: Ints
    option: Ints  # the task's class
    answer: Ints
    row: Ints  # numbers the (worker, class) pairs
    pair: Ints  # numbers the (class, answer) pairs
    n_rows: int
    n_pairs: int
    cell: Sharded[Ints]  # of each answer and option

    @classmethod
    def number(cls, shards: Shards) -> "Cells":
        k = shards.n_classes
        whole = k <= ALL_LISTED and shards.n_workers * k <= 2 * shards.n_answers
        worker: Ints
        answer: Ints
        option: Ints
        if whole:  # nearly all cells occur, so a key is its own number and nothing is sorted
            cell = shards.make(_keys, np.uint32)
            worker, answer, option = np.indices((shards.n_workers, k, k), np.int32).reshape(3, -1)
            row, pair = worker * k + option, option * k + answer
        else:
            distinct = shards.make(_distinct_keys)
            keys = np.sort(np.concatenate(shards.each(_keys_alone, distinct)))
            keys = keys[np.diff(keys, prepend=-1) > 0]
            cell = shards.make(_places, distinct, keys)
            worker, answer, option = np.unravel_index(keys, (shards.n_workers, k, k))
            row = np.unique(worker * k + option, return_inverse=True)[1]
            pair = np.unique(option * k + answer, return_inverse=True)[1]
        ids = (a.astype(np.int32) for a in (worker, option, answer, row, pair))
        worker, option, answer, row, pair = ids
        return cls(worker, option, answer, row, pair, int(row.max()) + 1, int(pair.max()) + 1, cell)


def _distinct_keys(shard: Shard) -> tuple[Ints, Ints]:
    keys, places = np.unique(_keys(shard, np.int64), return_inverse=True)
    return keys, places.astype(np.uint32)


def _keys_alone(shard: Shard, distinct: tuple[Ints, Ints]) -> Ints:
    return distinct[0]


def _places(shard: Shard, distinct: tuple[Ints, Ints], all_keys: Ints) -> Ints:
    keys, places = distinct
    return np.searchsorted(all_keys, keys).astype(np.uint32)[places]


def _keys(shard: Shard, dtype: type) -> Ints:
    g, b = shard.graph, shard.beliefs
    keys: Ints = np.empty(g.answers_per_task() @ np.diff(b.start), dtype)
    _fill_keys(g.start, g.worker, g.label, g.n_classes, b.start, b.option, keys)
    return keys


@kernel
def _fill_keys(
    start: Ints, worker: Ints, label: Ints, k: int, first: Ints, option: Ints, keys: Ints
) -> None:
    """Answer by answer, and within it option by option. REST has no cell, so it names any."""
    place = 0
    for i in range(len(start) - 1):
        for e in range(index(start[i]), index(start[i + 1])):
            for j in range(index(first[i]), index(first[i + 1])):
                listed = label[e] if option[j] == REST else option[j]
                keys[index(place)] = (worker[e] * k + label[e]) * k + listed
                place += 1
