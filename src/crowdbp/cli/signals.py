"""Ends the process at once on Ctrl-C, with no partial file left behind.

Python's own way, an exception in the main thread, waits for whatever native call is running. It is
also lost if raised in one of LLVM's callbacks, and hangs the process if raised in Numba's lock.
"""

import atexit
import os
import signal
import socket
import sys
import threading

GRACE = 1.0  # seconds that libraries get to end their child processes and remove their files
SIGNALS = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, x)]


def stop_on_signals() -> None:
    """Have a thread wait for the signals. Python writes the number of each to a socket."""
    ours, theirs = socket.socketpair()
    theirs.setblocking(False)
    signal.set_wakeup_fd(theirs.fileno())
    for number in SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, lambda *_: None)
    threading.Thread(target=_watch, args=(ours, theirs), daemon=True).start()


def _watch(ours: socket.socket, _kept_open: socket.socket) -> None:
    while (number := ours.recv(1)[0]) not in SIGNALS:
        pass
    status = 128 + number  # what shells report for a program that a signal ended
    try:
        # Until that module is imported, nothing has been written.
        if discard := getattr(sys.modules.get("crowdbp.io.write"), "discard_staged", None):
            discard()
        threading.Timer(GRACE, os._exit, [status]).start()
        atexit._run_exitfuncs()
        os.write(2, b"\nInterrupted.\n" if os.isatty(2) else b"Interrupted.\n")
    finally:
        os._exit(status)
