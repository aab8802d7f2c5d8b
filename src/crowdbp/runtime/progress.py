"""How long work tells whoever is waiting what it is doing.

Notices go to the `crowdbp` logger. Steps go to a listener, which the command sets to a bar.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("crowdbp")

Listener = Callable[[str], None]
_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Send the name of each step taken inside the block to `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def step(name: str) -> None:
    """Say that one more step of the work called `name` has begun."""
    if listener := _listener.get():
        listener(name)
