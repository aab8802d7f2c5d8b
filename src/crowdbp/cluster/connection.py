"""From what the user gives as the scheduler to an open Dask client."""

import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Any

from distributed import Client

from crowdbp.errors import InputError


@contextmanager
def connected(scheduler: Any, patience: float) -> Iterator[Any]:
    """Always a client of our own, since actors call nodes directly only if theirs is set to."""
    options = {"direct_to_workers": True}
    if isinstance(scheduler, Client):
        if scheduler.asynchronous or scheduler.status != "running":
            raise InputError("The Dask client must be open, and not asynchronous.")
        direct = scheduler.direct_to_workers is not False
        options = {"direct_to_workers": direct, "security": scheduler.security}
        scheduler = scheduler.scheduler.address
    address = getattr(scheduler, "scheduler_address", scheduler)  # as a LocalCluster has
    if not isinstance(address, str) or not address.strip():  # Dask would start a cluster instead
        raise InputError(
            "The scheduler must be a Dask client or an address such as tcp://127.0.0.1:8786, not"
            f" {scheduler!r}."
        )
    try:
        client = _connect(scheduler, patience, options)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = str(error) or "it stays silent"
        raise InputError(
            f"No Dask scheduler answers at {address} ({cause}). Give the address that"
            " `dask scheduler` printed, such as tcp://127.0.0.1:8786."
        ) from None
    try:
        yield client
    finally:
        with suppress(OSError):
            client.close(timeout=patience)


def _connect(scheduler: Any, patience: float, options: dict[str, Any]) -> Any:
    """Dask's own limit does not cover a port that accepts the call and never speaks."""
    opened: Future[Any] = Future()

    def attempt() -> None:
        try:
            client = Client(
                scheduler, timeout=patience, set_as_default=False, name="crowdbp", **options
            )
        except Exception as error:
            opened.set_exception(error)
        else:
            opened.set_result(client)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return opened.result(patience + 1)
    except BaseException:
        opened.add_done_callback(lambda late: late.exception() or late.result().close())
        raise
