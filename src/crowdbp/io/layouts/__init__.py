"""From a table of cells to answers. Each layout has `recognises` and `read`."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from types import ModuleType

from crowdbp.io import names
from crowdbp.io.account import Account
from crowdbp.io.answers import Answers
from crowdbp.io.layouts import counts, long, matrix, nested, respondents, slots, tally, wide
from crowdbp.io.layouts.platforms import (
    appen,
    label_studio,
    mturk,
    prodigy,
    sagemaker,
    toloka,
    zooniverse,
)
from crowdbp.io.sources.paths import holds_more, with_dotted_columns
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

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
    if layout is nested and names.KEY in table.columns and not _holders(table):
        layout = wide  # JSON keyed by task has come as a column a worker
    if not layout and _is_plainly_long(table, options):
        layout = long
    layout = layout or _first(_IN_CELLS.values(), table, options)
    if layout not in _IN_CELLS.values() and not _has_every_role(table, options):
        table = with_dotted_columns(table, [*options.task, options.worker, options.label])
    layout = layout or _first(_IN_COLUMNS.values(), table, options) or long
    answers: Answers = layout.read(table, options, account)
    return answers


def _first(layouts: Iterable[ModuleType], table: Table, options: ReadOptions) -> ModuleType | None:
    return next((layout for layout in layouts if layout.recognises(table, options)), None)


def _holders(table: Table) -> list[str]:
    return [cells.name for cells in table.sample().head(20) if holds_more(cells)]


def _has_every_role(table: Table, options: ReadOptions) -> bool:
    """Whether the task, the worker and the label are found without opening any cell."""
    if not table.has(*options.task, *filter(None, [options.worker, options.label])):
        return False
    given = {"task": options.task, "worker": options.worker, "label": options.label}
    holders = _holders(table)
    return all(name or long.usual_columns(table, role, holders) for role, name in given.items())


def _is_plainly_long(table: Table, options: ReadOptions) -> bool:
    """A task, a worker and a label by those very names, and one worker in a row."""
    named = [*options.task, *filter(None, [options.worker, options.label])]
    if not table.has("task", "worker", "label", *named):
        return False
    if len(table.columns) > 3 and slots.recognises(table, options):
        return False
    return not holds_more(table.sample()[table.need(options.worker or "worker", "")].head(20))
