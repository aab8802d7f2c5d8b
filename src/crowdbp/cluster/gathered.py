"""Fits on the nodes, and brings the crowd and the beliefs to the driver as one machine has them."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.cluster.loading import Files, load
from crowdbp.cluster.node import Node
from crowdbp.cluster.shards import ClusterShards, shards_of
from crowdbp.cluster.team import Team, with_team
from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import Graph
from crowdbp.engine.shards import Shard
from crowdbp.engine.sweeps import Fit
from crowdbp.io.crowd import Crowd
from crowdbp.method import Method
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.memory import require_memory
from crowdbp.runtime.progress import step

_TURNS = 1 << 19  # the most tasks that are fetched at once
_BYTES_AN_ANSWER, _BYTES_A_TASK = 12, 100  # the least that gathering and tabulating them take


@dataclass(frozen=True)
class _Tasks:
    """Tasks from one node, or from all."""

    turns: Ints
    ids: pl.Series
    graph: Graph
    beliefs: Beliefs


def fit_files(scheduler: Any, files: Files, method: Method) -> tuple[Crowd, Beliefs, Fit]:
    """The nodes read the answers."""

    def work(team: Team) -> tuple[Crowd, Beliefs, Fit]:
        crowd, shards = load(team, files, method)
        require_memory(
            _BYTES_AN_ANSWER * shards.n_answers + _BYTES_A_TASK * shards.n_tasks,
            f"Gathering {shards.n_tasks:,} tasks on this machine",
            "Make the output a folder, so that the nodes write the labels themselves.",
        )
        fit = method.fit(shards)
        parts = []
        for first in range(0, max(team.all(_join_beliefs)), _TURNS):
            step("Gathering")
            if found := [part for part in team.all(_tasks, first, first + _TURNS) if part]:
                parts.append(_in_turn(_joined(found)))
        whole = _joined(parts)
        tasks = nw.from_native(whole.ids, series_only=True)
        return replace(crowd, graph=whole.graph, tasks=tasks), whole.beliefs, fit

    return with_team(scheduler, work)


def fit_graph(scheduler: Any, graph: Graph, method: Method) -> tuple[Beliefs, Fit]:
    """The driver has read the answers, and gives each node a run of tasks."""

    def work(team: Team) -> tuple[Beliefs, Fit]:
        inner = np.searchsorted(graph.start, np.arange(1, len(team)) * graph.n_answers / len(team))
        cuts = pairwise([0, *inner.tolist(), graph.n_tasks])
        team.apiece(_keep_graph, [(graph.part(*cut),) for cut in cuts])
        shards = ClusterShards(team, method)
        fit = method.fit(shards)
        return Beliefs.join(shards.each(_beliefs)), fit

    return with_team(scheduler, work)


def _keep_graph(node: Node, graph: Graph) -> None:
    node.kept["graph"] = graph


def _beliefs(shard: Shard) -> Beliefs:
    return shard.beliefs


def _join_beliefs(node: Node) -> int:
    """Returns the turn after the node's last."""
    if not shards_of(node):
        return 0
    node.kept["beliefs"] = node.kept.pop("shards").beliefs()
    return int(node.kept["turns"][-1]) + 1


def _tasks(node: Node, first_turn: int, stop_turn: int) -> _Tasks | None:
    kept = node.kept
    first, stop = np.searchsorted(kept["turns"], [first_turn, stop_turn]).tolist()
    if first == stop:
        return None
    graph, beliefs = kept["graph"].part(first, stop), kept["beliefs"].part(first, stop)
    return _Tasks(kept["turns"][first:stop], kept["tasks"][first:stop], graph, beliefs)


def _joined(parts: list[_Tasks]) -> _Tasks:
    graphs = [part.graph for part in parts]
    graph = replace(
        graphs[0],
        start=_starts(np.concatenate([g.answers_per_task() for g in graphs])),
        worker=np.concatenate([g.worker for g in graphs]),
        label=np.concatenate([g.label for g in graphs]),
        gold=np.concatenate([g.gold for g in graphs]),
    )
    return _Tasks(
        np.concatenate([part.turns for part in parts]),
        pl.concat([part.ids for part in parts], rechunk=True),
        graph,
        Beliefs.join([part.beliefs for part in parts]),
    )


def _in_turn(tasks: _Tasks) -> _Tasks:
    order, g, b = np.argsort(tasks.turns, kind="stable"), tasks.graph, tasks.beliefs
    start, answers = _reordered(g.start, order)
    graph = replace(
        g, start=start, worker=g.worker[answers], label=g.label[answers], gold=g.gold[order]
    )
    start, slots = _reordered(b.start, order)
    beliefs = replace(b, start=start, option=b.option[slots], p=b.p[slots])
    return _Tasks(tasks.turns[order], tasks.ids.gather(order), graph, beliefs)


def _reordered(start: Ints, order: Ints) -> tuple[Ints, Ints]:
    """Where each task's entries start in the new order, and where each entry comes from."""
    lengths = np.diff(start)[order]
    moved = _starts(lengths)
    return moved, np.arange(moved[-1]) + np.repeat(start[order] - moved[:-1], lengths)


def _starts(lengths: Ints) -> Ints:
    return np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)])
