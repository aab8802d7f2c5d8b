"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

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


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first importing all of the compiler: a fifth of a small job.

    This leans on two of Numba's private names, so `kernel` uses it only where they exist.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with suppress(PermissionError):  # on Windows, while another process writes the cache
            return self._load_overload(sig, target_context)
        return None


def kernel(function: F) -> F:
    """Compile on first use, and keep the machine code on disk.

    Numba renews that code only when the kernel's own file changes, so after editing a helper that
    kernels in other files call, delete the `__pycache__` folders.
    """
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache folder is writable
        compiled.enable_caching()
        if hasattr(compiled, "_cache") and hasattr(FunctionCache, "_load_overload"):
            compiled._cache = _QuickCache(function)
    return cast(F, compiled)


def helper(function: F) -> F:
    """Compile a small function that only kernels call, and that LLVM folds into them."""
    return cast(F, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause of a first run, once."""

    told = False

    def on_start(self, happening: Any) -> None:
        if not self.told and happening.data["dispatcher"].py_func.__module__.startswith("crowdbp"):
            self.told = True
            log.info("Compiling for this machine. It takes some seconds, on first use only.")

    def on_end(self, happening: Any) -> None:
        """Numba requires this method."""


event.register("numba:compile", _CompileNotice())
