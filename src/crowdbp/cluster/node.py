"""What a run keeps in each process of the cluster."""

import asyncio
import platform
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar

import polars as pl
from distributed import Actor, get_worker

from crowdbp import __version__
from crowdbp.cluster.wire import Address, NodeLost, Parcel, ask
from crowdbp.engine.shards import Sharded
from crowdbp.runtime.progress import listening

T = TypeVar("T")

POLL = 0.1  # seconds between looks at whether a wait is still worth while


@dataclass(frozen=True)
class Held(Sharded[T]):
    """The driver's handle on one value a node. As an argument, it arrives as the node's own."""

    number: int


class Node:
    """A Dask actor. The scheduler drops it when the driver lets go or dies."""

    def __init__(self, key: str) -> None:
        self.key = key
        self._held: dict[int, Any] = {}  # what the driver's handles stand for
        self.outbox: dict[int, Parcel] = {}  # for other nodes to fetch, by their numbers

    # Dask calls these. Coroutines run on its event loop, so they answer while a job is running.

    async def greet(self) -> dict[str, str]:
        self.worker: Any = get_worker()
        self._watcher = asyncio.ensure_future(self._empty_when_dropped())
        return software()

    async def hand_over(self, number: int) -> Parcel:
        return self.outbox.pop(number)

    def run(self, call: Parcel) -> Parcel | Exception:
        try:
            return self._run(call)
        except Exception as failure:
            return failure

    def _run(self, call: Parcel) -> Parcel:
        job, args, keep_as, dropped = call.open()
        for number in dropped:
            del self._held[number]
        own = (self._held[arg.number] if isinstance(arg, Held) else arg for arg in args)
        result = self.attempt(job, *own)
        if keep_as is not None:
            self._held[keep_as], result = result, None
        return Parcel.of(result)

    # Jobs call these.

    @property
    def threads(self) -> int:
        return int(self.worker.state.nthreads)

    def attempt(self, job: Callable[..., T], *args: Any) -> T:
        """Run `job(self, *args)`, and end it at its next step if the run is given up."""
        with listening(lambda _: self._require_wanted()):
            return job(self, *args)

    def fetch(self, peer: Address, number: int) -> Any:
        """What another node has put in its outbox for this one."""
        actor = Actor(Node, peer.worker, peer.key, worker=self.worker)
        request, loop = ask(actor, peer, "hand_over", number), self.worker.loop.asyncio_loop
        return self.wait_for(asyncio.run_coroutine_threadsafe(request, loop)).open()

    def wait_for(self, future: "Future[T]") -> T:
        try:
            while not wait([future], POLL).done:
                self._require_wanted()
            return future.result()
        finally:
            future.cancel()

    async def _empty_when_dropped(self) -> None:
        """A traceback or a cycle can hold on to the actor, and must not hold the answers too."""
        while self.key in self.worker.state.actors:
            await asyncio.sleep(POLL)
        self._held.clear()
        self.outbox.clear()

    def _require_wanted(self) -> None:
        if self.key not in self.worker.state.actors:
            raise NodeLost(self.worker.address)


def software() -> dict[str, str]:
    """What must be alike everywhere: pickles cross between them, and hashes assign the tasks."""
    hashes = [pl.Series([value]).hash(0)[0] for value in (7, "seven", "seven " * 7)]
    return {
        "crowdbp": __version__,
        "Python": ".".join(platform.python_version_tuple()[:2]),
        "numpy": version("numpy").split(".")[0],
        "polars": pl.__version__,
        "a build of polars with the hash": f"{sum(hashes) % 2**32:08x}",
    }
