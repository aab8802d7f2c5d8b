"""What a command says on standard error: notices, progress and summaries."""

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from crowdbp.runtime.progress import listening, log

BAR_AFTER = 1.0  # seconds; shorter work needs no bar
LINE_EVERY = 10.0  # seconds between the lines that stand in for a bar in a log file

# Ids and labels are strangers' text, and these characters would let it drive the terminal.
_CONTROLS = {code: f"\\x{code:02x}" for code in (*range(9), *range(11, 32), *range(127, 160))}


def say(text: str) -> None:
    """Write a notice or a readable summary to standard error, clear of any progress bar."""
    log.info("%s", text)


def printable(text: str) -> str:
    return text.translate(_CONTROLS)


@contextmanager
def talking() -> Iterator[None]:
    """Show the notices and steps of the work done inside the block."""
    terminal, level = _Terminal(), log.level
    log.addHandler(terminal)
    log.setLevel(logging.INFO)
    try:
        with listening(terminal.step):
            yield
    finally:
        terminal.clear()
        log.removeHandler(terminal)
        log.setLevel(level)


class _Terminal(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.started = self.last_line = time.monotonic()
        self.work, self.steps = "", 0
        self.bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        self.clear()
        click.echo(printable(record.getMessage()), err=True)

    def step(self, work: str) -> None:
        self.work, self.steps = work, self.steps + 1 if work == self.work else 1
        now = time.monotonic()
        if sys.stderr.isatty():
            if now - self.started >= BAR_AFTER:
                self._draw()
        elif now - self.last_line >= LINE_EVERY:
            self.last_line = now
            say(f"{work}: step {self.steps}, after {now - self.started:.0f} s")

    def clear(self) -> None:
        if self.bar is not None:
            self.bar.close()
            self.bar = None

    def _draw(self) -> None:
        if self.bar is None:
            from tqdm import tqdm

            tqdm.set_lock(threading.RLock())  # its own lock is a semaphore, which can leak
            self.bar = tqdm(
                desc=f"{self.work}: step {self.steps}",
                bar_format="{desc} [{elapsed}]",
                leave=False,
                ncols=79,  # some terminals report no size, and would get no bar
                nrows=24,
                miniters=1,
            )
        self.bar.set_description_str(f"{self.work}: step {self.steps}", refresh=False)
        self.bar.update()
