"""Refuses work that cannot fit in memory, before the system kills it half way."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from crowdbp.errors import InputError

ALWAYS_FITS = 64 << 20  # bytes; less than Python has taken already, so not worth asking about
GROUPS = Path("/sys/fs/cgroup")
OWN_GROUPS = Path("/proc/self/cgroup")
# By a control group's controller: its limit, its use, and the file cache within that use.
_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def require_memory(
    needed: float, work: str, remedy: str = "Split the job, or use a machine with more memory."
) -> None:
    """Raise InputError unless this process can take `needed` more bytes."""
    if needed > ALWAYS_FITS and needed > (free := free_memory()):
        raise InputError(
            f"{work} needs about {_size(needed)} of memory, and {_size(free)} is free. {remedy}"
        )


def free_memory() -> int:
    """The bytes left under the tightest limit: the machine's or a container's."""
    import psutil

    return max(0, min([int(psutil.virtual_memory().available), *_left_in_groups()]))


def _left_in_groups() -> Iterator[int]:
    """What each Linux control group above this process has left. psutil does not look there."""
    lines = OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []
    for _, controller, group in (line.split(":", 2) for line in lines):
        if controller not in _FILES:
            continue
        limit, use, cache = _FILES[controller]
        own = Path(group.lstrip("/"))
        for folder in (GROUPS / controller / level for level in (own, *own.parents)):
            with suppress(OSError, ValueError):  # the group is hidden, or its limit is "max"
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                used = int((folder / use).read_text()) - sum(int(counts.get(x, 0)) for x in cache)
                yield int((folder / limit).read_text()) - used


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"
