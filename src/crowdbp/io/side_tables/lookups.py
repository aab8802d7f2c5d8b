"""The small tables beside the answers: a label for each task, and pairs of task and worker."""

import os
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import task_key
from crowdbp.io.cleaning.classes import class_keys, without_missing
from crowdbp.io.cleaning.numbering import Numbering
from crowdbp.io.cleaning.ratings import BETWEEN
from crowdbp.io.columns import Series, as_text, texts, to_polars
from crowdbp.io.inputs import expand
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.layouts.platforms import label_studio, prodigy
from crowdbp.io.peers import ALONE
from crowdbp.io.side_tables import draws
from crowdbp.io.side_tables.label_column import label_column, rater_columns
from crowdbp.io.sources import open_table
from crowdbp.io.sources.frames import read_frame
from crowdbp.io.sources.paths import with_dotted_columns
from crowdbp.io.table import Table, decimals, plain_ids, trimmed
from crowdbp.io.writing.formulas import unguarded
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Ints

_DEFAULTS = ReadOptions()
INTERVAL = ("score_low", "score_high")
LINES = "lines"  # a column with the length of a file whose tasks are only line numbers
KEPT = "kept_"  # stands before the name of a carried column that a table has a use for itself


def read_labels(
    source: Any, options: ReadOptions = _DEFAULTS, what: str = "gold", *, keep: bool = False
) -> pl.DataFrame:
    """Text `task` and `label`, a row a task. `keep` adds `confidence` and each `p_<class>`.

    Of a table of scores it keeps the INTERVAL too, and the score is the label.
    """
    in_parts = isinstance(source, str | os.PathLike) and os.path.isdir(Path(source).expanduser())  # noqa: PTH112
    several = source if isinstance(source, tuple) else [source]
    sources = expand([Path(source).expanduser()]) if in_parts else several
    parts = [_label_rows(one, options, what, keep) for one in sources]
    name = str(source) if in_parts else " and ".join(name for name, _ in parts)
    labels = pl.concat([rows for _, rows in parts], how="diagonal")
    if what != "labels" and options.classes is None:
        written = labels["label"].value_counts()
        kept = without_missing(written["label"].to_list(), written["count"])
        labels = labels.with_columns(pl.col("label").replace(written["label"], texts(kept)))
    if not options.multi_select or what == "gold":  # elsewhere, a blank is the empty set
        labels = labels.drop_nulls("label")
    labels = labels.drop_nulls("task").with_columns(pl.col("label").fill_null("[]"))
    if labels["task"].n_unique() == len(labels):
        return labels
    drawn = [pl.col(c).drop_nulls().first() for c in draws.COLUMNS if c in labels]
    if options.scale and not keep:  # a row a rater
        ratings = pl.col("label").str.join(BETWEEN)
        return labels.group_by("task", maintain_order=True).agg(ratings, *drawn)
    if options.multi_select and not keep:  # a row a tick
        ticks = pl.col("label").unique(maintain_order=True).str.join("|")
        return labels.group_by("task", maintain_order=True).agg(ticks, *drawn)
    labels = labels.filter(pl.struct("task", class_keys(labels["label"])).is_first_distinct())
    if len(twice := labels.filter(pl.col("task").is_duplicated())):
        both = twice.filter(pl.col("task") == twice["task"][0])
        raise InputError(
            f"{name}: task {both['task'][0]!r} has the labels {listed(both['label'])}."
            " Keep one label for each task."
        )
    return labels


def read_pairs(source: Any, options: ReadOptions = _DEFAULTS) -> pl.DataFrame:
    """Text `task` and `worker`."""
    with ExitStack() as stack:
        table = open_lookup(source, "available pairs", options, stack)
        task = id_columns(table, options, "available pairs")
        named = table.get(options.worker) if options.worker else None
        worker = [named] if named else usual_columns(table, "worker", task)
        if len(worker) != 1:
            raise table.error(f"the pairs need the columns task and worker. {table.choices()}")
        rows = table.read([*task, *worker])
    pairs = pl.DataFrame(
        {"task": written_ids(task_key(rows, task)), "worker": written_ids(rows[worker[0]])}
    )
    return pairs.drop_nulls()


def lined_up(
    labels: pl.DataFrame, tasks: pl.Series, name: str, account: Account | None = None
) -> pl.DataFrame:
    """Labels by line as labels by task, since an empty line of a matrix is not a task."""
    if LINES not in labels or labels.is_empty():
        return labels
    peers = account.peers if account else ALONE
    count, empty = peers.total(len(tasks)), sorted(account.empty_lines) if account else []
    if not peers.either("0" in as_text(tasks)):
        raise InputError(
            f"{name} has a label a line and no ids, which suits only tasks numbered from 0."
            " Add a column task."
        )
    line = labels["task"].cast(pl.Int64).to_numpy()
    if len(labels) == count:
        line = np.arange(count)
    elif labels[LINES][0] != count:
        labels, line = labels.filter(~np.isin(line, empty)), line[~np.isin(line, empty)]
        line = line - np.searchsorted(empty, line)
        if line.max(initial=0) >= count or (not account and labels[LINES][0] > count):
            raise InputError(
                f"{name} has {labels[LINES][0]:,} lines for {count:,} tasks. Give it a line a task."
            )
    return labels.with_columns(task=pl.Series(line).cast(pl.String))


def holds_decisions(path: Path) -> bool:
    """Whether this is a sheet for review on which someone has begun."""
    with suppress(InputError), ExitStack() as stack:
        if path.is_file() and draws.is_sheet(table := open_lookup(path, "", _DEFAULTS, stack)):
            return bool(trimmed(table.read([table.need("decision", "")]).to_series()).count())
    return False


def positions(ids: pl.Series, among: Series | pl.Series, *, resaved: bool = False) -> Ints:
    """Where each id stands among distinct ids, or -1. Text such as `007` finds the number 7.

    Ids that we wrote and a spreadsheet `resaved` are also found where it took them for numbers.
    """
    known = to_polars(among)
    if resaved:
        place = positions(ids, known)
        return place if place.min(initial=0) >= 0 else draws.by_number(ids, as_text(known), place)
    if known.dtype.is_integer():
        wanted = as_text(ids).str.strip_suffix(".0").cast(known.dtype, strict=False)
    else:
        wanted, known = as_text(ids), as_text(known)
    # The wanted ids are usually the fewer, so they fill the table and the others pass through it.
    numbering = Numbering()
    codes = numbering.add(wanted)
    hits = known.is_in(wanted.drop_nulls().implode()).arg_true()
    place = np.full(numbering.count + 1, -1, np.int64)
    place[numbering.add(known.gather(hits))] = hits.to_numpy()
    return place[codes]


def _label_rows(
    source: Any, options: ReadOptions, what: str, keep: bool
) -> tuple[str, pl.DataFrame]:
    """What messages call one file or table, and its rows."""
    with ExitStack() as stack:
        table = open_lookup(_as_table(source), what, options, stack)
        platform = prodigy if prodigy.recognises(table, options) else label_studio
        if (marked := platform.ground_truth(table, options)) is not None:
            table, options = (
                read_frame(marked, table.name),
                ReadOptions(multi_select=options.multi_select),
            )
        if len(table.columns) == 1:
            return table.name, _line_for_line(table)
        table = with_dotted_columns(_with_header(table), [*options.task, options.gold_label])
        task = id_columns(table, options, what)
        interval = [c for c in INTERVAL if keep and c in table.columns]
        sheet = what in ("gold", "truth") and draws.is_sheet(table)
        if sheet:  # whose `label` is crowdbp's own
            labels = [table.need(options.gold_label or "decision", "--gold-label")]
        elif "score" in table.columns and keep and (interval or options.scale):
            labels = ["score"]
        else:
            labels = rater_columns(table, options, task) or [
                label_column(table, options, task, what)
            ]
        extra = [c for c in table.columns if keep and (c == "confidence" or c.startswith("p_"))]
        extra += interval
        rows = draws.rows_of(table) if sheet else table.read([*task, *labels, *extra])
    label = written_ids(rows[labels[0]])
    if len(labels) > 1:
        each = pl.concat_str(
            [written_ids(rows[c]) for c in labels], separator=BETWEEN, ignore_nulls=True
        )
        label = pl.select(each.replace("", None)).to_series()
    cells = {"task": written_ids(task_key(rows, task)), "label": label}
    cells |= draws.recorded(rows, label, table) if sheet else {}
    return table.name, pl.DataFrame(cells | {c: _numbers(rows[c], table) for c in extra})


def _line_for_line(table: Table) -> pl.DataFrame:
    """MACE's controls and keys: a label or a blank for each row of the matrix."""
    if table.has_header:  # whose blank lines were passed over
        raise table.error(
            "it has one column. Add a column task, or remove the header if the lines stand for the"
            " rows of a matrix."
        )
    labels = written_ids(table.read().to_series())
    return pl.DataFrame(
        {"task": np.arange(len(labels)).astype(str), "label": labels, LINES: len(labels)}
    )


def _as_table(source: Any) -> Any:
    if nw.dependencies.is_pandas_series(source):
        frame = source.to_frame("label")
        return frame.rename_axis("task") if source.index.nlevels == 1 else frame
    if isinstance(source, Mapping):
        ids = list(source)
        if ids and all(isinstance(key, tuple) and len(key) == len(ids[0]) for key in ids):
            parts = pl.DataFrame(
                {str(i): texts(part) for i, part in enumerate(zip(*ids, strict=True))}
            )
            ids = task_key(parts, parts.columns).to_list()
        return pl.DataFrame({"task": texts(ids), "label": texts(list(source.values()))})
    if isinstance(source, np.ndarray) and source.ndim == 1:  # beside a label matrix
        labels = texts(source.tolist())
        if set(labels) == {"-1", "1"}:
            raise InputError(
                "In an array of -1 and 1, -1 may be a class or mean unknown. Give a mapping from"
                " task to label instead."
            )
        labels = labels.replace("-1", None)
        return pl.DataFrame({"task": np.arange(len(source)), "label": labels})
    return source


def open_lookup(source: Any, what: str, options: ReadOptions, stack: ExitStack) -> Table:
    if isinstance(source, Table):
        return source
    if isinstance(source, str | os.PathLike):
        source = Path(source).expanduser()
    hints = ReadOptions(
        task=options.task, label=None if options.several_questions else options.label
    )
    return open_table(source, f"The {what} table", hints, Account(), stack)


def _with_header(table: Table) -> Table:
    """Two columns under no header are the task and the label."""
    if len(table.columns) != 2 or any(map(names.role_of, table.columns)):
        return table
    if table.has_header and table.columns[1] not in trimmed(table.sample().to_series(1)):
        return table
    rows = table.text()
    if table.has_header:  # what was taken for one is the first row
        first = [names.original(column) for column in table.columns]
        rows = pl.concat([pl.DataFrame([first], rows.schema, orient="row"), rows])
    rows.columns = ["task", "label"]
    return read_frame(rows, table.name)


def id_columns(table: Table, options: ReadOptions, what: str) -> list[str]:
    named = [table.get(KEPT + column, column) for column in options.task]
    if named and all(named):
        return [column for column in named if column]
    found = ["task"] if "task" in table.columns else usual_columns(table, "task")
    if not found and len(table.columns) == 2 and names.role_of(table.columns[1]):
        found = table.columns[:1]
    if len(found) != 1:
        raise table.error(f"the {what} table needs one column called task. {table.choices()}")
    return found


def written_ids(column: pl.Series) -> pl.Series:
    """As the answers have them, though crowdbp or a person has written them since."""
    return unguarded(plain_ids(trimmed(column)))


def _numbers(column: pl.Series, table: Table) -> pl.Series:
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    text = trimmed(column)
    numbers = decimals(text)
    if len(odd := text.filter(numbers.is_null()).drop_nulls()):
        raise InputError(f"{table.name}: {column.name} must hold numbers, not {listed(odd, 1)}.")
    return numbers
