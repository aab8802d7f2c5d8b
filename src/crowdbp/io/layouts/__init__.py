"""From a table of cells to answers. Each layout has `recognises` and `read`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from types import ModuleType

from crowdbp.io.account import Account
from crowdbp.io.answers import Answers
from crowdbp.io.layouts import (
    appen,
    counts,
    label_studio,
    long,
    matrix,
    mturk,
    nested,
    prodigy,
    respondents,
    sagemaker,
    slots,
    tally,
    toloka,
    wide,
    zooniverse,
)
from crowdbp.io.options import ReadOptions
from crowdbp.io.sources.paths import holds_more, with_dotted_columns
from crowdbp.io.table import Table

# Tried in this order. A table that none recognises is long, whose reader says what is missing.
# Where the data fits two layouts, `recognises` raises the choice.
_IN_CELLS = {
    "mturk": mturk,
    "toloka": toloka,
    "appen": appen,
    "prodigy": prodigy,
    "zooniverse": zooniverse,
    "sagemaker": sagemaker,
    "label-studio": label_studio,
    "nested": nested,
}
_IN_COLUMNS = {
    "slots": slots,
    "respondents": respondents,
    "tally": tally,
    "counts": counts,
    "matrix": matrix,
    "wide": wide,
}
LAYOUTS = _IN_CELLS | _IN_COLUMNS | {"long": long, "snorkel": matrix}


def read_layout(table: Table, options: ReadOptions, account: Account) -> Answers:
    if not table.columns:
        raise table.error("it has no columns, so it holds no answers.")
    table = replace(table, sample=cache(table.sample))
    layout = LAYOUTS.get(options.format or "")
    if layout is counts and nested.holds_counts_in_cells(table, options):
        layout = nested
    if not layout and _is_plainly_long(table, options):
        layout = long
    layout = layout or _first(_IN_CELLS.values(), table, options)
    if layout not in _IN_CELLS.values() and not _is_plainly_long(table, options):
        table = with_dotted_columns(table, [*options.task, options.worker, options.label])
    layout = layout or _first(_IN_COLUMNS.values(), table, options) or long
    answers: Answers = layout.read(table, options, account)
    return answers


def _first(layouts: Iterable[ModuleType], table: Table, options: ReadOptions) -> ModuleType | None:
    return next((layout for layout in layouts if layout.recognises(table, options)), None)


def _is_plainly_long(table: Table, options: ReadOptions) -> bool:
    """A task, a worker and a label by those very names, and one plain value in each cell."""
    task, worker, label = options.task or ["task"], options.worker or "worker", options.label
    named = [*task, worker, label or "label"]
    if not table.has("task", "worker", "label") or not table.has(*named):
        return False
    sample = table.sample().head(20)
    return not slots.recognises(table, options) and not any(
        holds_more(sample[table.need(name, "")]) for name in named[:-1]
    )
