"""Runs the command as a process of its own, which can start and end faster than a library may."""

import ctypes
import gc
import io
import os
import sys
from contextlib import suppress
from typing import Any

M_ARENA_MAX = -8  # from malloc.h


def main() -> None:
    _mend_streams()
    # Imports make many objects and no garbage, and data lives in arrays, which are freed at once.
    gc.set_threshold(200_000, 50, 50)
    # OpenBLAS's idle threads spin, which slows ours. The matrices that it gets here are tiny.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _share_one_heap()
    from crowdbp.cli import cli
    from crowdbp.cli.signals import stop_on_signals

    stop_on_signals()
    try:
        cli(prog_name="crowdbp")
    finally:
        gc.freeze()  # searching Numba's objects for cycles on the way out would only cost time
        try:
            sys.stdout.flush()
        except OSError:  # it has been reported, and Python would try again and report it again
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)


def _share_one_heap() -> None:
    """glibc gives each thread a heap, and what one has freed is then of no use to the others."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # another C library
            ctypes.CDLL(None).mallopt(M_ARENA_MAX, 1)


def _mend_streams() -> None:
    """Fill the place of a closed stream, or the next file to be opened would take it.

    Input and output are opened the wrong way round, so that using them still fails.
    """
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY))
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    elif not sys.stderr.isatty():
        notices = _Notices(sys.stderr.fileno(), "w", closefd=False)
        sys.stderr = io.TextIOWrapper(notices, sys.stderr.encoding, "backslashreplace")
        sys.stderr.reconfigure(line_buffering=True)


class _Notices(io.FileIO):
    """Standard error. A notice that nobody can take is no reason to lose the labels."""

    def write(self, data: Any) -> int:
        with suppress(OSError):
            super().write(data)
        return len(data)


if __name__ == "__main__":
    main()
