"""The shards of all the nodes, as models and advice see them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from crowdbp.cluster.node import Node
from crowdbp.cluster.team import Team
from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.engine.shards import LocalShards, Shapes, Shard, Totals, add_totals
from crowdbp.method import Method

T = TypeVar("T")


class ClusterShards:
    """A node runs a job on shards of its own, so arguments and totals cross once a node."""

    def __init__(self, team: Team, method: Method) -> None:
        """Cut up the graph that each node has been given."""
        self.team = team
        sizes = np.array(team.all(_cut, method))
        self.tasks_by_node, self.shards_by_node = sizes[:, 0], sizes[:, 1]
        self.n_tasks, _, self.n_answers, self.n_gold = map(int, sizes[:, :4].sum(axis=0))
        self.n_workers, self.n_classes = map(int, sizes[0, 4:])

    def total(self, job: Callable[..., None], shapes: Shapes, *args: Any) -> Totals:
        return add_totals([part for part in self.team.all(_total, job, shapes, args) if part])

    def each(self, job: Callable[..., T], *args: Any) -> list[T]:
        return [result for results in self.team.all(_each, job, args) for result in results]


def shards_of(node: Node) -> list[Shard]:
    """There are none where a small crowd left a node without a task."""
    return node.kept["shards"].shards if "shards" in node.kept else []


def _cut(node: Node, method: Method) -> tuple[int, ...]:
    g: Graph = node.kept["graph"]
    if g.n_tasks:
        method.require_room(g, f"That is the share of {node.worker.address}. Add nodes.")
        node.kept["shards"] = LocalShards.of(g, method.threads or node.threads)
    gold = int(np.count_nonzero(g.gold != NO_GOLD))
    return g.n_tasks, len(shards_of(node)), g.n_answers, gold, g.n_workers, g.n_classes


def _total(node: Node, job: Callable[..., None], shapes: Shapes, args: Any) -> Totals:
    return node.kept["shards"].total(job, shapes, *args) if shards_of(node) else {}


def _each(node: Node, job: Callable[..., T], args: Any) -> list[T]:
    return node.kept["shards"].each(job, *args) if shards_of(node) else []
