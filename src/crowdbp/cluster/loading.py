"""Nodes read the files, apply the rules together, and each keep their own tasks."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.cluster.lockstep import Lockstep, in_lockstep
from crowdbp.cluster.node import Held, Node
from crowdbp.cluster.regroup import regroup
from crowdbp.cluster.shards import ClusterShards
from crowdbp.cluster.team import Apiece, Team
from crowdbp.data.graph import Graph
from crowdbp.data.question import Question
from crowdbp.errors import InputError
from crowdbp.io.account import Account
from crowdbp.io.cleaning.rules import Gold
from crowdbp.io.inputs import Source, is_stream, require_one_question
from crowdbp.io.layouts.platforms import sagemaker
from crowdbp.io.load import Read, announce, question_of, read_gold, read_source
from crowdbp.io.side_tables.task_table import TaskReader
from crowdbp.options import FitOptions, ReadOptions
from crowdbp.runtime.arrays import Ints


@dataclass(frozen=True)
class Files:
    """Answers that nodes can read for themselves."""

    given: Source  # as the user named them
    paths: list[Path]  # of each file, from the root, since nodes have other working folders
    sizes: list[int]
    options: ReadOptions
    gold: Gold | None

    @classmethod
    def find(cls, source: Source, options: FitOptions) -> "Files":
        files, reading = source.files, options.only(ReadOptions)
        gold = read_gold(options.gold, reading)
        try:
            sizes = [file.stat().st_size for file in files]
        except OSError as error:
            raise InputError(f"{error.filename}: {error.strerror}. Check the path.") from None
        return cls(source, [file.absolute() for file in files], sizes, reading, gold)

    def run_of(self, number: int, count: int) -> slice:
        """The consecutive files that one of `count` nodes reads, about its share of the bytes."""
        sizes = np.add(self.sizes, 1)
        middles = (np.cumsum(sizes) - sizes / 2) / sizes.sum()
        return slice(*np.searchsorted(middles * count, [number, number + 1]).tolist())

    def as_given(self, message: str) -> str:
        for path in self.given.paths:
            message = message.replace(str(path.absolute()), str(path))
        return message


def driver_only(source: Source, options: FitOptions) -> str | None:
    """What keeps nodes from reading these answers, if anything does."""
    if options.warm_start is not None:
        return "--warm-start"
    if not (paths := list(source.paths)):
        return "a table in memory"
    if any(map(is_stream, paths)):
        return "standard input or a pipe"
    if options.content:
        return f"--{options.content[0]}"
    if options.task_table is not None or options.task_columns():
        return "columns of the tasks, as for --keep"
    if getattr(options, "precision", None) is not None:
        return "--precision"
    if options.differ_by_question:
        return "several questions"
    if options.multi_select:
        return "--multi-select"
    if options.format in (None, "sagemaker") and sagemaker.job_files(paths, options):
        return "a SageMaker job"
    return None


@dataclass(frozen=True)
class Share:
    """The tasks that have fallen to one node."""

    question: Question
    turns: Ints  # when each first appeared in the files, which can be compared between nodes


def load(
    team: Team, files: Files, options: FitOptions
) -> tuple[Question, Held[Share], ClusterShards]:
    """The question has no tasks or answers, since those stay on the nodes."""
    try:
        shares = in_lockstep(team, "Reading", _load, files)
    except InputError as error:
        raise InputError(files.as_given(str(error))) from None
    fields = team.all(_describe, shares, Apiece(range(len(team))))[0]
    fields["notices"] = list(map(files.as_given, fields["notices"]))
    wrapped = {k: nw.from_native(v, series_only=True, pass_through=True) for k, v in fields.items()}
    announce([question := Question(**wrapped)])
    return question, shares, ClusterShards.of(team, team.keep(_graph, shares), options)


def _load(node: Node, peers: Lockstep, files: Files) -> Share:
    mine = files.run_of(peers.number, len(peers.nodes))
    for path, size in zip(files.paths[mine], files.sizes[mine], strict=True):
        if not os.path.isfile(path) or path.stat().st_size != size:  # noqa: PTH113
            raise InputError(
                f"The node {node.worker.address} does not see the same {path} as this machine. Put"
                " the answers on a file system that every node has at the same path."
            )
    account = Account()
    read = read_source(Source(tuple(files.paths)), files.options, account, TaskReader(), mine)
    account = _compare_notes(read, account, files.paths[mine], peers)
    read.answers = regroup(read.answers, peers)
    question = question_of(files.given, read, files.gold, files.options, account)
    return Share(question, read.answers.task.first_rows)


def _graph(node: Node, share: Share) -> Graph:
    return share.question.graph


def _describe(node: Node, share: Share, number: int) -> dict[str, Any]:
    """The fields of the question without its tasks, from one node. Narwhals cannot pickle."""
    q = share.question
    fields = vars(replace(q, graph=q.graph.part(0, 0), tasks=q.tasks[:0], passed=()))
    return {} if number else {k: nw.to_native(v, pass_through=True) for k, v in fields.items()}


def _compare_notes(read: Read, mine: Account, paths: list[Path], peers: Lockstep) -> Account:
    """Bring `read` and the account to what one machine would know after reading every file."""
    no_ids = None if read.first.all_tasks is None else pl.Series(dtype=pl.String)
    first = replace(read.first, all_tasks=no_ids, native={})
    firsts = peers.total([(path, first) for path in paths[:1]])
    for path, later in firsts[1:]:
        require_one_question((firsts[0][0], firsts[0][1].question), (path, later.question))
    read.tasks.key = peers.either(read.tasks.key)  # a node may have had no file
    layouts = peers.total(list(read.layouts.items()))
    read.first, read.layouts = firsts[0][1], {}
    for name, about in layouts:
        read.layouts.setdefault(name, about)
    skipped, notices = peers.total(mine.skipped), peers.total(mine.notices)
    return Account(
        skipped,
        list(dict.fromkeys(notices)),
        empty_lines=peers.either(mine.empty_lines),
        peers=peers,
    )
