"""Text that a spreadsheet would run as a formula."""

import polars as pl

_NUMBER = r"(?:\d[\d.,]*|[.,]\d+)(?:e[-+]?\d+)?\s*%?"
_CELL = r"\$?[a-z]{1,3}\$?\d{1,7}"
_VALUE = rf'(?:{_NUMBER}|{_CELL}|"[^"]*"|true|false)'
_FORMULAS = (
    r"=",
    r"[-+@].*(?:\(|\|.*!)",  # a call: brackets, or the bar and bang of a DDE link
    r"""[-+].*[\w"'%}\]]\s*[-+*/^&<>=:!]*[+*/^&<>=:!][-+\s]*[\w"'$.{\[]""",  # an operator
    rf"[-+][-+\s]*{_VALUE}(?:\s*-[-+\s]*{_VALUE})*\s*$",  # words and ids have hyphens too
)


def would_run(cells: pl.Series) -> pl.Series:
    runs = cells.str.contains(rf"(?is)^\s*(?:{'|'.join(_FORMULAS)})").fill_null(False)
    return runs & ~cells.str.contains(rf"(?i)^\s*[-+]{_NUMBER}\s*$") if runs.any() else runs


def guarded(cells: pl.Series, runs: pl.Series) -> pl.Series:
    return ("'" + cells).zip_with(runs, cells).alias(cells.name)


def unguarded(cells: pl.Series) -> pl.Series:
    """Undo `guarded`, so that our own outputs can be read back."""
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(would_run(bare), cells)
