"""The one error that users are meant to see."""

import math
from numbers import Integral, Real


class InputError(ValueError):
    """Bad input. The message names the file, the row or column, and the remedy."""


def require_within(name: str, value: object, low: float, high: float = math.inf) -> None:
    """A whole lower bound asks for a whole number."""
    whole = isinstance(low, int)
    if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
        span = f"from {low:,.10g} to {high:,.10g}" if high < math.inf else f"of {low} or more"
        raise InputError(f"{name} must be a {'whole ' * whole}number {span}, not {value!r}.")
