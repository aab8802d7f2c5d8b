"""The one way in which kernels are compiled."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from crowdbp.runtime.cache import keep_on_disk
from crowdbp.runtime.progress import log

F = TypeVar("F", bound=Callable[..., Any])

# These flags let loops vectorise. Full fastmath would also assume that no infinity occurs.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": {"reassoc", "contract", "nsz"},
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}

# Numba tests every signed index for being negative, which a kernel avoids by casting to this.
index: Any = np.uintp

_lock = threading.RLock()


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk."""
    with _compiling():
        compiled = numba.njit(**_OPTIONS)(function)
    keep_on_disk(compiled)
    compiled.compile = _compiling()(compiled.compile)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a small function that only kernels call, and that LLVM folds into them."""
    with _compiling():
        return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


@contextmanager
def _compiling() -> Iterator[None]:
    """NUMBA_DISABLE_JIT is for a host program's code: vector primitives have no Python form."""
    with _lock:
        disabled, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = disabled


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    told = False

    def on_start(self, happening: Any) -> None:
        if not self.told and happening.data["dispatcher"].py_func.__module__.startswith("crowdbp"):
            self.told = True
            log.info(
                "Compiling for this machine. It takes some seconds, once for each kind of job."
            )

    def on_end(self, happening: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _CompileNotice())
