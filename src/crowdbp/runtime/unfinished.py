"""The files and folders that are still being written, which must not outlast the process."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

paths: set[Path] = set()
changing = threading.RLock()  # held while one is made, moved into place or removed


def remove(path: Path) -> None:
    """A folder is renamed first, so that whoever is still at work can add nothing to it."""
    with changing:
        if path.is_dir():
            with suppress(OSError):
                shutil.rmtree(path.rename(path.with_suffix(".old")))
        else:
            path.unlink(missing_ok=True)
        paths.discard(path)


def remove_all() -> None:
    """For any thread, just before the process ends without unwinding.

    The lock is never given back, so no output can be begun or moved into place afterwards.
    """
    changing.acquire()
    for path in list(paths):
        remove(path)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with changing:
        paths.add(folder := Path(tempfile.mkdtemp(prefix="crowdbp-")))
    try:
        yield folder
    finally:
        remove(folder)
