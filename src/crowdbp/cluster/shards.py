"""The shards of all the nodes, as models and analysis see them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from crowdbp.cluster.node import Held, Node
from crowdbp.cluster.team import Team
from crowdbp.data.graph import Graph
from crowdbp.engine.shards import LocalShards, Shapes, Shard, Sharded, Shards, Totals, add_totals
from crowdbp.models.fitting import require_room
from crowdbp.options import FitOptions

T = TypeVar("T")


@dataclass
class ClusterShards(Shards):
    """A node runs a job on shards of its own, so arguments and totals cross once a node."""

    team: Team
    local: Held[LocalShards]
    n_tasks: int
    n_answers: int
    n_workers: int
    n_classes: int

    @classmethod
    def of(cls, team: Team, graphs: Any, options: FitOptions) -> "ClusterShards":
        """Cut up a graph on each node. `graphs` are `Held` there, or are given `Apiece`."""
        local = team.keep(_cut, graphs, options.model, options.threads)
        sizes = np.array(team.all(_sizes, local))
        return cls(team, local, *sizes[:, :2].sum(0).tolist(), *sizes[:, 2:].max(0).tolist())

    def total(self, job: Callable[..., None], shapes: Shapes, *args: Any) -> Totals:
        return add_totals(self.team.all(_call, LocalShards.total, self, job, shapes, *args))

    def each(self, job: Callable[..., T], *args: Any) -> list[T]:
        nodes = self.team.all(_call, LocalShards.each, self, job, *args)
        return [result for results in nodes for result in results]

    def make(self, job: Callable[..., T], *args: Any) -> Sharded[T]:
        return self.team.keep(_call, LocalShards.make, self, job, *args)

    def derive(self, job: Callable[..., Shard], *args: Any) -> "ClusterShards":
        return replace(self, local=self.team.keep(_call, LocalShards.derive, self, job, *args))

    def __reduce__(self) -> tuple[Any, ...]:
        """Sent to a node, these are the node's own shards."""
        return Held, (self.local.number,)


def _cut(node: Node, graph: Graph, model: str, threads: int | None) -> LocalShards:
    if graph.n_tasks:
        require_room(graph, model, f"That is the share of {node.worker.address}. Add nodes.")
    return LocalShards.of(graph, threads or node.threads)


def _sizes(node: Node, local: LocalShards) -> tuple[int, ...]:
    return local.n_tasks, local.n_answers, local.n_workers, local.n_classes


def _call(node: Node, method: Callable[..., Any], *args: Any) -> Any:
    return method(*args)
