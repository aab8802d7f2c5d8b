"""Calls on a node, from the driver or from another node."""

import pickle
from dataclasses import dataclass
from typing import Any

import numpy as np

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


async def ask(actor: Any, node: Address, method: str, *args: object) -> Any:
    """Call an actor's method. It returns a failure of its own, so what Dask raises is a loss."""
    try:
        reply = await getattr(actor, method)(*args)
    except (OSError, RuntimeError) as error:  # it is out of reach, or its worker is closing
        raise NodeLost(node.worker) from error
    if isinstance(reply, Exception):
        raise reply
    return reply
