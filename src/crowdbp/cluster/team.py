"""The driver's hold on the nodes: finding them, calling them, and going on when one is lost."""

import asyncio
import pickle
import secrets
import time
import weakref
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from distributed import Actor

from crowdbp.cluster.connection import connected
from crowdbp.cluster.node import POLL, Held, Node, software
from crowdbp.cluster.wire import Address, NodeLost, Parcel, ask
from crowdbp.errors import InputError
from crowdbp.io.account import counted
from crowdbp.runtime.progress import log, step

T = TypeVar("T")

PATIENCE = 5.0  # seconds for a scheduler to answer, and for a first node or a new one to join
MOST_LOSSES = 5  # a job that kills its nodes, as by filling their memory, would do so for ever


def with_team(scheduler: Any, work: Callable[["Team"], T]) -> T:
    """Run `work` on the nodes of a client or an address, from the start again if one is lost."""
    with connected(scheduler, PATIENCE) as client:
        expected, losses = 1, 0
        while True:
            team = Team(client)
            try:
                team.assemble(expected)
                return work(team)
            except NodeLost as lost:
                if (losses := losses + 1) > MOST_LOSSES:
                    raise InputError(
                        f"Gave up after losing a node {losses} times, last {lost}. See its log. If"
                        " it ran out of memory, add nodes or raise their --memory-limit."
                    ) from None
                log.warning("Lost the node %s, so the work starts again.", lost)
                expected = max(len(team), 1)
            finally:
                team.dismiss()


@dataclass(frozen=True)
class Apiece:
    """An argument that has a value for each node."""

    values: Sequence[Any]


class Team:
    """A Node on each of the cluster's workers."""

    def __init__(self, client: Any) -> None:
        self.client = client
        self.nodes: list[Address] = []
        self.sent = self.received = 0  # bytes
        self._scheduler = client.scheduler.address
        self._actors: dict[Address, Any] = {}  # a node lives as long as its future is held
        self._numbers = count()  # of handles
        self._dropped: list[int] = []  # handles that the nodes have yet to hear the end of

    def __len__(self) -> int:
        return len(self.nodes)

    def assemble(self, expected: int) -> None:
        """Start on all the workers there are, after a short wait if fewer than `expected`."""
        deadline = time.monotonic() + PATIENCE
        while True:
            step("Waiting for nodes")
            workers, late = self._workers(), time.monotonic() > deadline
            if late and not workers:
                raise InputError(
                    f"The scheduler at {self._scheduler} has no nodes. Start some with:"
                    f" dask worker {self._scheduler}"
                )
            if late or len(workers) >= expected:
                with suppress(NodeLost):  # the scheduler may be slow to learn of a loss
                    self._start(workers)
                    break
                self.dismiss()
            time.sleep(POLL)
        self._compare_software()
        log.info("Running on %s.", counted(len(self), "node"))

    def dismiss(self) -> None:
        if self.client.status == "running":
            self.client.cancel(list(self._actors.values()), force=True)
        self._actors.clear()

    def all(self, job: Callable[..., T], *args: Any) -> list[T]:
        """Return `job(node, *args)` of every node, in order."""
        return self._run(job, args, None)

    def keep(self, job: Callable[..., T], *args: Any) -> Held[T]:
        """Leave `job(node, *args)` on every node, until the handle is dropped."""
        handle: Held[T] = Held(next(self._numbers))
        self._run(job, args, handle.number)
        weakref.finalize(handle, self._dropped.append, handle.number)
        return handle

    def _run(self, job: Callable[..., Any], args: Sequence[Any], keep_as: int | None) -> list[Any]:
        dropped = [self._dropped.pop() for _ in range(len(self._dropped))]

        def call(n: int) -> Parcel:
            own = [arg.values[n] if isinstance(arg, Apiece) else arg for arg in args]
            return Parcel.of((job, own, keep_as, dropped))

        alike = not any(isinstance(arg, Apiece) for arg in args)
        calls = [call(0)] * len(self) if alike else list(map(call, range(len(self))))
        replies = self._ask("run", [(call,) for call in calls])
        self.sent += sum(call.size for call in calls)
        self.received += sum(reply.size for reply in replies)
        return [replies.pop(0).open() for _ in calls]

    def _workers(self) -> list[str]:
        self._require_scheduler()
        try:
            return sorted(self.client.nthreads())
        except OSError:
            raise self._scheduler_lost() from None

    def _start(self, workers: list[str]) -> None:
        run = secrets.token_hex(8)
        self.nodes = [Address(worker, f"crowdbp-{run}-{n}") for n, worker in enumerate(workers)]
        for node in self.nodes:
            # The scheduler unpickles what it is given, and need not have crowdbp to pass on bytes.
            self._actors[node] = self.client.submit(
                pickle.loads, pickle.dumps(Node(node.key)),
                key=node.key, workers=[node.worker], actor=True,
            )  # fmt: skip
        for node, future in self._actors.items():
            while not future.done():
                step("Waiting for nodes")
                if node.worker not in self._workers():
                    raise NodeLost(node.worker)
                time.sleep(POLL / 10)
            if future.status == "error" and node.worker in self._workers():
                raise InputError(
                    f"The node {node.worker} cannot load crowdbp ({future.exception()}). Install"
                    f" crowdbp[cluster]=={software()['crowdbp']} there, and start it again."
                )

    def _compare_software(self) -> None:
        nothing: list[tuple[Any, ...]] = [()] * len(self)
        try:
            found = self._ask("greet", nothing, PATIENCE if self.client.direct_to_workers else None)
        except TimeoutError:  # a firewall may let the driver reach only the scheduler
            log.info("The nodes do not answer directly, so calls go through the scheduler.")
            self.client.direct_to_workers = False
            found = self._ask("greet", nothing)
        for node, theirs in zip(self.nodes, found, strict=True):
            for name, ours in software().items():
                if theirs.get(name) != ours:
                    raise InputError(
                        f"The node {node.worker} has {name} {theirs.get(name)}, and this machine"
                        f" has {ours}. Install the same on both, and start the node again."
                    )

    def _ask(
        self, method: str, args: list[tuple[Any, ...]], limit: float | None = None
    ) -> list[Any]:
        async def ask_all() -> list[Any]:
            each = zip(actors, self.nodes, args, strict=True)
            calls = [ask(actor, node, method, *own) for actor, node, own in each]
            return await asyncio.wait_for(self._watching(calls), limit)

        self._require_scheduler()
        with self.client.as_current():  # or an actor would call through the default client
            actors = [Actor(Node, node.worker, node.key) for node in self.nodes]
        replies: list[Any] = self.client.sync(ask_all)
        return replies

    async def _watching(self, calls: Sequence[Awaitable[T]]) -> list[T]:
        """A call on a dead node can hang, so the scheduler's word on each is heeded meanwhile."""
        tasks = [asyncio.ensure_future(call) for call in calls]
        try:
            while True:
                done, pending = await asyncio.wait(
                    tasks, timeout=POLL, return_when=asyncio.FIRST_EXCEPTION
                )
                replies = [task.result() for task in tasks if task in done]
                if not pending:
                    return replies
                self._require_scheduler()
                for node, future in self._actors.items():
                    if future.status != "finished":
                        raise NodeLost(node.worker)
        finally:
            for task in tasks:
                if not task.cancel() and not task.cancelled():
                    task.exception()  # or asyncio would print every failure after the first

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise self._scheduler_lost()

    def _scheduler_lost(self) -> InputError:
        return InputError(f"Lost the scheduler at {self._scheduler}. Start it, and run this again.")
