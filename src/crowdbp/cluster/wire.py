"""Calls on a node, from the driver or from another node."""

import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed.protocol.serialize import to_serialize

from crowdbp.runtime.simd import aligned


class NodeLost(Exception):
    """A node has gone, and with it the shards that it held."""


@dataclass(frozen=True)
class Parcel:
    """A value pickled once, however many nodes get it. Its arrays travel as raw buffers."""

    buffers: list[Any]  # the pickle, then its arrays, each as an array of bytes

    @classmethod
    def of(cls, value: object) -> "Parcel":
        buffers: list[pickle.PickleBuffer] = []
        head = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        raw: list[Any] = [head, *(buffer.raw() for buffer in buffers)]
        return cls([np.frombuffer(part, np.uint8) for part in raw])

    @property
    def size(self) -> int:
        return sum(map(len, self.buffers))

    def open(self) -> Any:
        """Arrays are copied out, since kernels want them writable and on a cache line."""
        head, *buffers = self.buffers
        copies = [aligned(buffer.shape, np.uint8) for buffer in buffers]
        for copy, buffer in zip(copies, buffers, strict=True):
            copy[:] = buffer
        return pickle.loads(head.data, buffers=[copy.data for copy in copies])


@dataclass(frozen=True)
class Address:
    worker: str  # Dask's address of the process
    key: str  # of the actor in it


async def ask(rpc: Any, node: Address, method: str, *args: object, relay: bool = False) -> Any:
    """Call an actor's method. `rpc` reaches its worker or, to `relay` the call, the scheduler.

    This is the message that Dask's `Actor` sends. That class binds itself to whichever client is
    the default, starts one in every worker, and cannot be told to stop waiting.
    """
    message = {"actor": node.key, "function": method, "args": list(map(to_serialize, args))}
    try:
        if relay:
            reply = await rpc.proxy(worker=node.worker, msg={"op": "actor_execute", **message})
        else:
            reply = await rpc.actor_execute(**message)
    except (OSError, KeyError) as error:  # the process or the actor is not there
        raise NodeLost(node.worker) from error
    if reply["status"] == "OK":
        return reply["result"]
    failure = reply["exception"]
    # A worker that is closing still takes calls, but its threads no longer run them.
    if isinstance(failure, RuntimeError) and "new futures after" in str(failure):
        raise NodeLost(node.worker) from failure
    raise failure
