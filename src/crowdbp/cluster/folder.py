"""Results that stay on the nodes, which write the labels in parts, one for each shard."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.cluster.loading import Files, Share, load
from crowdbp.cluster.node import Held, Node
from crowdbp.cluster.team import Apiece, Team
from crowdbp.data.question import Question
from crowdbp.engine.shards import LocalShards, Pieces, Shard
from crowdbp.errors import InputError
from crowdbp.io.columns import Series
from crowdbp.io.writing.parts import part_format, part_name
from crowdbp.io.writing.writers import write_rows
from crowdbp.models.fitting import fit_question
from crowdbp.options import FolderOptions
from crowdbp.outputs import scale_tables
from crowdbp.outputs.carried import with_task_columns
from crowdbp.outputs.fitted import Fitted
from crowdbp.outputs.tables import labels_of
from crowdbp.runtime.arrays import Ints, starts
from crowdbp.runtime.progress import step

_SHARE_IT = "Put the output on a file system that every node has at the same path."


def fit_to_folder(
    team: Team, files: Files, options: FolderOptions, staged: Path
) -> tuple[Fitted, int]:
    """Fill `staged`, which is to become the folder. Also returns how many cells were guarded."""
    folder = Path(options.folder)
    for node, writable in zip(team.nodes, team.all(_can_write, staged), strict=True):
        if not writable:
            raise InputError(f"The node {node.worker} cannot write beside {folder}. {_SHARE_IT}")
    question, shares, shards = load(team, files, options)
    fitted = Fitted.of(question, fit_question(shards, question, options), options)
    guarded = _write_parts(team, shares, fitted, staged, folder)
    return replace(fitted, remote_ids=partial(_fetch_ids, team, shares)), guarded


def _fetch_ids(team: Team, shares: Held[Share], codes: Ints) -> Series:
    """Tasks are numbered node after node, and the driver asks only for the ids that it shows."""
    first = starts(np.array(team.all(_count_tasks, shares)))
    order = np.argsort(codes, kind="stable")
    runs = np.split(codes[order], np.searchsorted(codes[order], first[1:-1]))
    own = Apiece([run - start for run, start in zip(runs, first[:-1], strict=True)])
    ids = pl.concat(team.all(_ids, shares, own)).gather(np.argsort(order))
    wrapped: Series = nw.from_native(ids, series_only=True)
    return wrapped


def _write_parts(
    team: Team, shares: Held[Share], fitted: Fitted, staged: Path, folder: Path
) -> int:
    step("Writing the labels")
    shards = fitted.posterior.shards
    firsts = Apiece(starts(np.array(team.all(_count_shards, shards))).tolist())
    parts = team.keep(_number_parts, shares, shards, firsts)
    try:
        written = shards.each(_write, parts, staged, folder, fitted.options.probabilities)
    except (OSError, pl.exceptions.ComputeError) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"{folder} cannot be written ({cause}). Choose another place.") from None
    for name, size, _ in written:
        if not (staged / name).is_file() or (staged / name).stat().st_size != size:
            raise InputError(f"This machine does not see the {name} that a node wrote. {_SHARE_IT}")
    return sum(guarded for _, _, guarded in written)


def _count_tasks(node: Node, share: Share) -> int:
    return share.question.graph.n_tasks


def _count_shards(node: Node, shards: LocalShards) -> int:
    return len(shards.pieces)


def _ids(node: Node, share: Share, codes: Ints) -> Any:
    return share.question.tasks.to_native().gather(codes)


def _can_write(node: Node, staged: Path) -> bool:
    return os.access(staged, os.W_OK | os.X_OK)


def _number_parts(
    node: Node, share: Share, shards: LocalShards, first_number: int
) -> Pieces[tuple[int, Series, Question]]:
    """Each shard's number among all, its tasks' ids, and the question."""
    first, parts = 0, []
    for number, shard in enumerate(shards.pieces, first_number):
        ids = share.question.tasks[first : first + shard.graph.n_tasks]
        parts.append((number, ids, share.question))
        first += len(ids)
    return Pieces(parts)


def _write(
    shard: Shard,
    part: tuple[int, Series, Question],
    staged: Path,
    folder: Path,
    probabilities: bool | None,
) -> tuple[str, int, int]:
    (number, tasks, question), kind = part, part_format(folder)
    name, answers = part_name(number, kind), shard.graph.answers_per_task()
    if question.scale and shard.scores:
        labels = scale_tables.labels_of(tasks, question.scale, answers, shard.scores, probabilities)
    else:
        labels = labels_of(tasks, question.classes, answers, shard.beliefs, probabilities)
    labels = with_task_columns(labels, question.task_table)
    with (staged / name).open("xb") as file:
        guarded = write_rows(labels, file, kind, str(folder / name))
    return name, (staged / name).stat().st_size, guarded
