"""Text that a spreadsheet would run as a formula."""

import polars as pl

# An equals sign, or a sign that leads to a call: brackets, or the bar and bang of a DDE link.
_RUNS = r"\s*(?:=|[-+@][\s\S]*(?:\(|\|[\s\S]*!))"


def would_run(cells: pl.Series) -> pl.Series:
    return cells.str.contains(f"^{_RUNS}").fill_null(False)


def guarded(cells: pl.Series, runs: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(runs, cells).alias(cells.name)


def unguarded(cells: pl.Series) -> pl.Series:
    """Undo `guarded`, so that our own outputs can be read back."""
    return cells.str.replace(f"^'({_RUNS})", "$1")
