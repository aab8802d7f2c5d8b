"""One function run on every node at once, pausing wherever their values must be combined."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, TypeVar

from crowdbp.cluster.node import Held, Node
from crowdbp.cluster.team import Apiece, Team
from crowdbp.cluster.wire import Address, Parcel
from crowdbp.io.peers import Peers
from crowdbp.runtime.progress import step

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class _Pause:
    value: Any
    how: Callable[[list[Any]], Any] | None  # None once the function has returned


class Lockstep(Peers):
    """The function has a thread of its own, which takes turns with the driver's calls."""

    def __init__(self, node: Node, nodes: list[Address], number: int) -> None:
        self.node, self.nodes, self.number = node, nodes, number
        self.paused: Future[_Pause] = Future()
        self.resumed: Future[Any] = Future()
        self.result: Any = None

    def combine(self, mine: T, how: Callable[[list[T]], R]) -> R:
        self.resumed = Future()
        self.paused.set_result(_Pause(mine, how))
        combined: R = self.node.wait_for(self.resumed)
        return combined

    def exchange(self, pieces: list[T]) -> list[T]:
        """Give piece i to node i, not by way of the driver, and return those given to this one."""
        own, count = pieces[self.number], len(self.nodes)
        self.node.outbox = {n: Parcel.of(pieces[n]) for n in range(count) if n != self.number}
        pieces.clear()
        self.each(None)  # every outbox is full
        got = {self.number: own}
        for ahead in range(1, count):  # each starts at its neighbour, so that none is crowded
            peer = (self.number + ahead) % count
            got[peer] = self.node.fetch(self.nodes[peer], self.number)
        return [got[n] for n in range(count)]


def in_lockstep(team: Team, name: str, function: Callable[..., T], *args: Any) -> Held[T]:
    """Leave `function(node, peers, *args)` on every node. `name` is for the progress bar."""
    step(name)
    peers = team.keep(Lockstep, team.nodes, Apiece(range(len(team))))
    pauses = team.all(_begin, peers, function, *args)
    while (how := pauses[0].how) is not None:
        step(name)
        pauses = team.all(_resume, peers, how([pause.value for pause in pauses]))
    return team.keep(_result, peers)


def _begin(node: Node, peers: Lockstep, function: Callable[..., Any], *args: Any) -> _Pause:
    def work() -> None:
        try:
            peers.result = node.attempt(function, peers, *args)
            peers.paused.set_result(_Pause(None, None))
        except BaseException as error:  # a panic in Polars is no Exception
            if not peers.paused.done():
                failure = error if isinstance(error, Exception) else RuntimeError(error)
                peers.paused.set_exception(failure)

    threading.Thread(target=work, name="crowdbp", daemon=True).start()
    return node.wait_for(peers.paused)


def _result(node: Node, peers: Lockstep) -> Any:
    result, peers.result = peers.result, None
    return result


def _resume(node: Node, peers: Lockstep, combined: Any) -> _Pause:
    peers.paused = Future()
    peers.resumed.set_result(combined)
    return node.wait_for(peers.paused)
