"""Keeps Numba's cache of machine code from going stale, and from failing a run.

Numba renews a kernel only when the kernel's own file changes, though helpers and constants from
other files are compiled into it, and pip leaves the cache behind on an upgrade. It also trusts
whatever it finds there. So a kernel's files get a key in their names, and a checksum beside them.
"""

import hashlib
import os
import re
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from crowdbp import __version__

_ROOT = Path(__file__).parents[2]  # the folder that holds the package
_IMPORT = re.compile(rb"(?:from|import) (crowdbp[\w.]*)(?: import (\([^)]*\)|.*))?")
_folders: dict[tuple[Path, str], Path] = {}


def keep_on_disk(kernel: Any) -> None:
    """Have the kernel load and save its machine code, as far as the disk allows.

    The caller must let only one thread at a time call its `compile`.
    """
    function, compile_or_load = kernel.py_func, kernel.compile
    if not _source(function.__module__):  # as in a zipped or frozen package
        return
    key = _key(function.__module__)  # now, while the sources are those that were imported

    @cache
    def files() -> str | None:
        with suppress(OSError, RuntimeError):  # no folder for it is writable
            return _enable(kernel, key)
        return None

    def compile(signature: Any) -> Any:
        start, misses = files(), kernel.stats.cache_misses.total()
        try:
            code = compile_or_load(signature)
        except OSError:  # it is compiled by now, and only could not be saved
            return compile_or_load(signature)
        if start and kernel.stats.cache_misses.total() > misses:
            with suppress(OSError):
                folder = Path(kernel.stats.cache_path)
                (folder / f"{start}.crc").write_bytes(_checksum(folder, start))
                _remove_stale(folder, Path(function.__code__.co_filename), key)
        return code

    kernel.compile = compile


def _enable(kernel: Any, key: str) -> str:
    """Return how the kernel's files begin. Numba names them after its module and its own name."""
    function = kernel.py_func
    name, source = function.__qualname__, Path(function.__code__.co_filename)
    files = f"{source.stem}.{key}.{function.__name__}"
    place = source.parent, numba.config.CACHE_DIR
    if place not in _folders:  # Numba picks it, but tells only once a kernel is bound to it
        _folders[place] = Path(numba.njit(cache=True)(function).stats.cache_path)
    (folder := _folders[place]).mkdir(parents=True, exist_ok=True)
    whole = False
    with suppress(OSError):
        whole = (folder / f"{files}.crc").read_bytes() == _checksum(folder, files)
    if not whole:
        for file in _found(folder, files):
            file.unlink(missing_ok=True)
    function.__qualname__ = f"{key}.{function.__name__}"
    try:
        kernel.enable_caching()
    finally:
        function.__qualname__ = name
    return files


def _checksum(folder: Path, files: str) -> bytes:
    return b" ".join(b"%x" % zlib.crc32(file.read_bytes()) for file in _found(folder, files))


def _found(folder: Path, files: str) -> list[Path]:
    names = sorted(name for name in os.listdir(folder) if name.startswith(f"{files}-"))  # noqa: PTH208 (quicker)
    return [folder / name for name in names if name.endswith((".nbi", ".nbc"))]


def _remove_stale(folder: Path, source: Path, key: str) -> None:
    """The folder serves only the modules beside `source`, wherever Numba has put it."""
    for file in folder.iterdir():
        module, _, rest = file.name.partition(".")
        if re.search(r"\.(nbi|nbc|crc)(\.tmp\.\w+)?$", file.name) and (
            not rest.startswith(key)
            if module == source.stem
            else not source.with_name(f"{module}.py").exists()
        ):
            file.unlink(missing_ok=True)


@cache
def _key(module: str) -> str:
    """A digest of all that a kernel can see: its module, and whatever that imports, however far."""
    seen, waiting = {module, "crowdbp"}, [module]
    while waiting:
        found = set(_imported(waiting.pop())) - seen
        seen |= found
        waiting += found
    digests = b"".join(hashlib.sha256(_source(name)).digest() for name in sorted(seen))
    return hashlib.sha256(digests).hexdigest()[:12]


@cache
def _imported(module: str) -> list[str]:
    found = []
    for package, members in _IMPORT.findall(_source(module)):
        found.append(name := package.decode())
        if _place(name).is_dir():  # then its members may be modules
            found += (f"{name}.{member}" for member in re.findall(r"\w+", members.decode()))
    return found


@cache
def _source(module: str) -> bytes:
    """Empty where the name is not that of a module."""
    if module == "crowdbp":  # which names every call, but imports none until it is used
        return __version__.encode()
    place = _place(module)
    file = place / "__init__.py" if place.is_dir() else place.with_suffix(".py")
    return file.read_bytes() if file.is_file() else b""


def _place(module: str) -> Path:
    return _ROOT.joinpath(*module.split("."))
