"""Ends the process at once on Ctrl-C, with no partial file left behind.

Python's own way, an exception in the main thread, waits for whatever native call is running. It is
also lost if raised in one of LLVM's callbacks, and hangs the process if raised in Numba's lock.
"""

import os
import signal
import socket
import sys
import threading
import time
from contextlib import suppress

from crowdbp.runtime import unfinished

GRACE = 1.0  # seconds that a pool of processes gets to end them
SIGNALS = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, x)]
_unwinding = threading.Event()


def stop_on_signals() -> None:
    """Have a thread wait for the signals. Python writes the number of each to a socket."""
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    signal.set_wakeup_fd(theirs.fileno())
    for number in SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, _end_pool)
    threading.Thread(target=_watch, args=(ours, theirs), daemon=True).start()


def _watch(ours: socket.socket, _kept_open: socket.socket) -> None:
    while (number := ours.recv(1)[0]) not in SIGNALS:
        pass
    with suppress(OSError):
        os.write(2, b"\nInterrupted.\n" if os.isatty(2) else b"Interrupted.\n")
    try:
        if _has_children() or _unwinding.is_set():
            time.sleep(GRACE)
        unfinished.remove_all()
    finally:
        os._exit(128 + number)  # what shells report for a program that a signal ended


def _end_pool(number: int, _frame: object) -> None:
    """Only unwinding ends a pool's processes. It is safe, since this one just waits for them."""
    if _has_children():
        _unwinding.set()
        sys.exit(128 + number)


def _has_children() -> bool:
    children = getattr(sys.modules.get("multiprocessing"), "active_children", list)
    return bool(children())
