"""Fits on the nodes, and brings the question and the posterior here as one machine has them."""

from dataclasses import dataclass, replace
from itertools import pairwise

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.cluster.loading import Files, Share, load
from crowdbp.cluster.node import Node
from crowdbp.cluster.shards import ClusterShards
from crowdbp.cluster.team import Apiece, Team, with_team
from crowdbp.data.graph import Graph
from crowdbp.data.question import Question
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.models.fitting import fit_question
from crowdbp.options import FitOptions
from crowdbp.runtime.arrays import Ints, starts
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import step

_TURNS = 1 << 19  # the most tasks that are fetched at once
_BYTES_AN_ANSWER, _BYTES_A_TASK = 12, 100  # the least that gathering and tabulating them take


@dataclass(frozen=True)
class _Tasks:
    """Tasks from one node, or from all."""

    turns: Ints
    ids: pl.Series
    shard: Shard

    @classmethod
    def join(cls, parts: list["_Tasks"]) -> "_Tasks":
        return cls(
            np.concatenate([part.turns for part in parts]),
            pl.concat([part.ids for part in parts], rechunk=True),
            Shard.join([part.shard for part in parts]),
        )

    def in_turn(self) -> "_Tasks":
        order = np.argsort(self.turns, kind="stable")
        return _Tasks(self.turns[order], self.ids.gather(order), self.shard.take(order))


def fit_files(files: Files, options: FitOptions) -> tuple[Question, Posterior]:
    """The nodes read the answers."""

    def work(team: Team) -> tuple[Question, Posterior]:
        question, shares, shards = load(team, files, options)
        require_memory(
            _BYTES_AN_ANSWER * shards.n_answers + _BYTES_A_TASK * shards.n_tasks,
            f"Gathering {shards.n_tasks:,} tasks on this machine",
            "Make the output a folder, so that the nodes write the labels themselves.",
        )
        posterior, parts = fit_question(shards, question, options), []
        for first in range(0, max(team.all(_last_turn, shares)) + 1, _TURNS):
            step("Gathering")
            nodes = team.all(_tasks, shares, posterior.shards, first, first + _TURNS)
            if found := [part for node in nodes for part in node]:
                parts.append(_Tasks.join(found).in_turn())
        whole = _Tasks.join(parts)
        tasks = nw.from_native(whole.ids, series_only=True)
        posterior = replace(posterior, shards=LocalShards.of(whole.shard, options.threads))
        return replace(question, graph=whole.shard.graph, tasks=tasks), posterior

    return with_team(options.scheduler, work)


def fit_graph(graph: Graph, question: Question, options: FitOptions) -> Posterior:
    """The driver has read the answers, and gives each node a run of tasks."""

    def work(team: Team) -> Posterior:
        inner = np.searchsorted(graph.start, np.arange(1, len(team)) * graph.n_answers / len(team))
        parts = [graph.part(*cut) for cut in pairwise([0, *inner.tolist(), graph.n_tasks])]
        posterior = fit_question(ClusterShards.of(team, Apiece(parts), options), question, options)
        return replace(posterior, shards=LocalShards(posterior.shards.each(_copy), options.threads))

    return with_team(options.scheduler, work)


def _copy(shard: Shard) -> Shard:
    return replace(shard)  # without what it has cached


def _last_turn(node: Node, share: Share) -> int:
    return int(share.turns.max(initial=0))


def _tasks(
    node: Node, share: Share, shards: LocalShards, first_turn: int, stop_turn: int
) -> list[_Tasks]:
    """The node's tasks that have these turns, shard by shard."""
    wanted, ids = np.searchsorted(share.turns, [first_turn, stop_turn]), share.question.tasks
    edges, parts = starts(np.array([shard.graph.n_tasks for shard in shards.pieces])), []
    for shard, (low, high) in zip(shards.pieces, pairwise(edges.tolist()), strict=True):
        first, stop = wanted.clip(low, high).tolist()
        if first < stop:
            own = shard.part(first - low, stop - low)
            parts.append(_Tasks(share.turns[first:stop], ids[first:stop].to_native(), own))
    return parts
