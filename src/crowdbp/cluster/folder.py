"""Results that stay on the nodes, which write the labels in parts, one for each shard."""

import os
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.cluster.node import Node
from crowdbp.cluster.shards import ClusterShards, shards_of
from crowdbp.cluster.team import Team
from crowdbp.engine.shards import Shard
from crowdbp.errors import InputError
from crowdbp.findings import Findings
from crowdbp.io.columns import Series
from crowdbp.io.crowd import Crowd
from crowdbp.io.parts import part_format, part_name
from crowdbp.io.writers import write_rows
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.progress import step
from crowdbp.tabulate import labels_table

_SHARE_IT = "Put the output on a file system that every node has at the same path."


class ClusterFindings(Findings):
    """Tasks are numbered node after node, and the driver asks only for the ids that it shows."""

    def __init__(self, crowd: Crowd, shards: ClusterShards, doubts: int) -> None:
        self._crowd, self._shards, self.every_batch, self._doubts = crowd, shards, shards, doubts

    @property
    def crowd(self) -> Crowd:
        return self._crowd

    @property
    def shards(self) -> ClusterShards:
        return self._shards

    def _task(self, codes: Ints) -> dict[str, Series]:
        starts = np.cumsum([0, *self.shards.tasks_by_node])
        order = np.argsort(codes, kind="stable")
        runs = np.split(codes[order], np.searchsorted(codes[order], starts[1:-1]))
        own = [(run - start,) for run, start in zip(runs, starts[:-1], strict=True)]
        ids = pl.concat(self.shards.team.apiece(_ids, own)).gather(np.argsort(order))
        return {"task": nw.from_native(ids, series_only=True)}


def require_shared(team: Team, staged: Path, folder: Path) -> None:
    for node, writable in zip(team.nodes, team.all(_can_write, staged), strict=True):
        if not writable:
            raise InputError(f"The node {node.worker} cannot write beside {folder}. {_SHARE_IT}")


def write_parts(
    shards: ClusterShards, staged: Path, folder: Path, probabilities: bool | None
) -> int:
    """Fill `staged`, which is to become `folder`. Returns how many cells were guarded."""
    step("Writing the labels")
    firsts = np.cumsum([0, *shards.shards_by_node[:-1]]).tolist()
    shards.team.apiece(_name_parts, [(first, part_format(folder)) for first in firsts])
    try:
        written = shards.each(_write, staged, folder, probabilities)
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{folder} cannot be written ({cause}). Choose another place.") from None
    for name, size, _ in written:
        if not (staged / name).is_file() or (staged / name).stat().st_size != size:
            raise InputError(f"This machine does not see the {name} that a node wrote. {_SHARE_IT}")
    return sum(guarded for _, _, guarded in written)


def _ids(node: Node, codes: Ints) -> Any:
    return node.kept["tasks"].gather(codes)


def _can_write(node: Node, staged: Path) -> bool:
    return os.access(staged, os.W_OK | os.X_OK)


def _name_parts(node: Node, first_number: int, kind: str) -> None:
    first = 0
    for number, shard in enumerate(shards_of(node), first_number):
        ids = node.kept["tasks"].slice(first, shard.graph.n_tasks)
        shard.kept["part"] = part_name(number, kind), kind, ids, node.kept["classes"]
        first += len(ids)


def _write(
    shard: Shard, staged: Path, folder: Path, probabilities: bool | None
) -> tuple[str, int, int]:
    name, kind, ids, classes = shard.kept.pop("part")
    tasks, answers = nw.from_native(ids, series_only=True), shard.graph.answers_per_task()
    labels = labels_table(tasks, classes, answers, shard.beliefs, probabilities)
    with (staged / name).open("xb") as file:
        guarded = write_rows(labels, file, kind, str(folder / name))
    return name, (staged / name).stat().st_size, guarded
