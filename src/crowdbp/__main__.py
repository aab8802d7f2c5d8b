"""Runs the command as a process of its own, which can start and end faster than a library may."""

import atexit
import gc
import os
import sys
from contextlib import suppress

from crowdbp.cli.signals import stop_on_signals


def main() -> None:
    stop_on_signals()
    _start_lightly()
    from crowdbp.cli import cli

    try:
        cli(prog_name="crowdbp")
    except SystemExit as ending:
        _leave(int(ending.code or 0))


def _start_lightly() -> None:
    # Imports make many objects and no garbage, and data lives in arrays, which are freed at once.
    gc.set_threshold(200_000, 50, 50)
    # OpenBLAS's idle threads spin, which slows ours. The matrices that it gets here are tiny.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Where SciPy is installed Numba imports it, for linear algebra that no kernel of ours uses.
    sys.modules.setdefault("scipy", None)  # type: ignore[arg-type]


def _leave(status: int) -> None:
    """Outputs are closed by now. Taking Numba and LLVM apart would only cost time."""
    atexit._run_exitfuncs()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, AttributeError):  # closed, or its reader has gone
            stream.flush()
    os._exit(status)


if __name__ == "__main__":
    main()
