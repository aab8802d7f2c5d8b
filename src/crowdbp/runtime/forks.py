"""A forked process inherits Polars' pools without their threads, and would wait for ever."""

import os
import threading
from functools import cache

from crowdbp.errors import InputError

PATIENCE = 5.0  # seconds, for work that takes a millisecond
_IMPORTED_IN = os.getpid()


def require_threads() -> None:
    """Refuse to go on in a fork whose parent had used Polars. Nothing can start them again."""
    if os.getpid() != _IMPORTED_IN and not _polars_answers(os.getpid()):
        raise InputError(
            "This process was forked after its parent had used crowdbp or Polars, whose threads do"
            " not survive a fork. Start the pool with multiprocessing.get_context('spawn') or"
            " 'forkserver', or use threads."
        )


@cache
def _polars_answers(_process: int) -> bool:
    import polars as pl

    trial = threading.Thread(target=lambda: pl.read_csv(b"a\n2\n1\n").sort("a"), daemon=True)
    trial.start()
    trial.join(PATIENCE)
    return not trial.is_alive()
