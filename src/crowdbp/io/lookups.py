"""The small tables beside the answers: a label for each task, and pairs of task and worker."""

import os
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.errors import InputError
from crowdbp.io import draws, names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import task_key
from crowdbp.io.classes import class_key, without_missing
from crowdbp.io.columns import Series, as_text, texts, to_polars
from crowdbp.io.formulas import unguarded
from crowdbp.io.inputs import expand
from crowdbp.io.layouts import label_studio, prodigy
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.layouts.questions import is_free_text
from crowdbp.io.numbering import Numbering
from crowdbp.io.options import ReadOptions
from crowdbp.io.peers import ALONE
from crowdbp.io.ratings import BETWEEN
from crowdbp.io.sources import open_table
from crowdbp.io.sources.frames import read_frame
from crowdbp.io.sources.paths import with_dotted_columns
from crowdbp.io.table import Table, plain_ids, trimmed
from crowdbp.runtime.arrays import Ints

_DEFAULTS = ReadOptions()
INTERVAL = ("score_low", "score_high")
LINES = "lines"  # a column with the length of a file whose tasks are only line numbers
KEPT = "kept_"  # stands before the name of a carried column that a table has a use for itself
# Words for a column that overrules the label, whatever it holds, and for one that may.
_DECIDES = {"decision", "corrected", "correction", "final", "adjudicated", "revised", "override"}
_REVIEWS = {"review", "reviewer", "reviewed", "verified", "checked", "fixed", "new", "manual"}
_SORTS = {"fold", "split", "batch", "round", "group", "version", "id", "count", "votes", "worker"}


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
    keys = {text: class_key(text) for text in labels["label"].unique()}
    labels = labels.filter(pl.struct("task", pl.col("label").replace(keys)).is_first_distinct())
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
    pairs = pl.DataFrame({"task": _ids(task_key(rows, task)), "worker": _ids(rows[worker[0]])})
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
            labels = _rater_columns(table, options, task) or [
                _label_column(table, options, task, what)
            ]
        extra = [c for c in table.columns if keep and (c == "confidence" or c.startswith("p_"))]
        extra += interval
        rows = draws.rows_of(table) if sheet else table.read([*task, *labels, *extra])
    label = _ids(rows[labels[0]])
    if len(labels) > 1:
        each = pl.concat_str([_ids(rows[c]) for c in labels], separator=BETWEEN, ignore_nulls=True)
        label = pl.select(each.replace("", None)).to_series()
    cells = {"task": _ids(task_key(rows, task)), "label": label}
    cells |= draws.recorded(rows, label, table) if sheet else {}
    return table.name, pl.DataFrame(cells | {c: _numbers(rows[c], table) for c in extra})


def _line_for_line(table: Table) -> pl.DataFrame:
    """MACE's controls and keys: a label or a blank for each row of the matrix."""
    if table.has_header:  # whose blank lines were passed over
        raise table.error(
            "it has one column. Add a column task, or remove the header if the lines stand for the"
            " rows of a matrix."
        )
    labels = _ids(table.read().to_series())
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


def _rater_columns(table: Table, options: ReadOptions, task: list[str]) -> list[str]:
    """On a scale, gold may have a column a person, as in rater_1, rater_2 and rater_3."""
    others = [c for c in table.columns if c not in task and not names.is_unnamed(c)]
    stems = {re.sub(r"\d+$|[\W_][A-Za-z]$", "", column) for column in others}
    several = len(others) > 1 and len(stems) == 1 and not options.gold_label
    return others if options.scale and several else []


def _label_column(table: Table, options: ReadOptions, task: list[str], what: str) -> str:
    known = what in ("gold", "truth")
    if known and options.gold_label:
        return table.need(options.gold_label, "--gold-label")
    marked = usual_columns(table, "gold", task) if known else []
    asked = table.get(options.label) if options.label else None
    named = asked or table.get("label")
    found = marked or ([named] if named else usual_columns(table, "label", task))
    found = found or [c for c in table.columns if c not in task and not names.is_unnamed(c)]
    if known and len(found) == 1:
        found += _rivals(table, found[0], task, by_name_only=bool(marked or asked))
    if len(found) > 1 and known:
        raise table.error(f"the {what} could be {listed(found, 30)}. Choose with --gold-label.")
    if len(found) != 1:
        raise table.error(f"the {what} table needs one column called label. {table.choices()}")
    return found[0]


def _rivals(table: Table, label: str, task: list[str], *, by_name_only: bool) -> list[str]:
    """The other columns that hold labels too, and not the same ones."""
    others = [c for c in table.columns if c not in (*task, label, "answers", "tie", "accepted")]
    others = [c for c in others if not (c.startswith("p_") or names.is_unnamed(c))]
    others = [c for c in others if names.role_of(c) not in ("task", "time")]
    others = [c for c in others if not names.is_aside(names.words(c))]
    rows = table.text([label, *others]) if others else pl.DataFrame()
    named = list(map(class_key, table.after("p_")))  # the classes, in crowdbp's own labels

    def keys(cells: pl.Series) -> pl.Series:
        return cells.replace({text: class_key(text) for text in cells.drop_nulls().unique()})

    def is_rival(column: str) -> bool:
        words = set(names.words(column))
        if by_name_only and names.role_of(column) == "worker":  # the answers are the gold too
            return False
        if is_free_text(rows[column]) or rows[column].n_unique() > MAX_CLASSES:
            return False
        both = pl.DataFrame({"ours": keys(rows[label]), "theirs": keys(rows[column])})
        both = both.drop_nulls("theirs")
        if both["ours"].eq_missing(both["theirs"]).all():
            return False
        alike = 2 * both["theirs"].is_in(
            [*keys(rows[label]).drop_nulls().unique(), *named]
        ).sum() > len(both)
        # `label_name` beside `label` only spells the same labels another way.
        respelled = len(both) == rows[label].count() > both.n_unique() and not alike
        if respelled and both.n_unique() == both["ours"].n_unique() == both["theirs"].n_unique():
            return False
        labelled = names.rank_of(column, "label") == 0
        if words & _DECIDES or (words & _REVIEWS and (alike or labelled)):
            return not words & {"id", "by", "at", "date"}
        return not by_name_only and (labelled or (alike and not words & _SORTS))

    return list(filter(is_rival, others))


def _ids(column: pl.Series) -> pl.Series:
    return unguarded(plain_ids(trimmed(column)))


def _numbers(column: pl.Series, table: Table) -> pl.Series:
    if column.dtype.is_numeric():
        return column.cast(pl.Float64)
    text = trimmed(column)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if len(odd := text.filter(numbers.is_null()).drop_nulls()):
        raise InputError(f"{table.name}: {column.name} must hold numbers, not {listed(odd, 1)}.")
    return numbers
