"""Parts a job of several questions, so that each is read as if it were alone."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, TypeVar

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.cleaning.classes import class_key, class_keys
from crowdbp.io.cleaning.rules import Gold
from crowdbp.io.inputs import Opened, Source, is_stream
from crowdbp.io.layouts.platforms import label_studio, prodigy
from crowdbp.io.limits import MAX_QUESTIONS
from crowdbp.io.side_tables import draws
from crowdbp.io.side_tables.lookups import id_columns, open_lookup, read_labels
from crowdbp.io.sources import open_table
from crowdbp.io.sources.paths import with_dotted_columns
from crowdbp.io.table import SAMPLE_ROWS, Table, blanks, matching, trimmed
from crowdbp.io.writing.formulas import unguarded
from crowdbp.options import ReadOptions

QUESTION = "question"  # the column that tables gain
# In a wide table these are <question>_score and so on.
BESIDE_A_LABEL = ("confidence", "accepted", "score", "score_low", "score_high")


_KINDS = ("classes", "scale", "multi_select")  # the options that say what kind a question is
Options = TypeVar("Options", bound=ReadOptions)


def options_for(options: Options, name: str, names: Sequence[str]) -> Options:
    """Those of one of the questions. What names it comes before what is given for them all."""
    own: dict[str, Any] = {}
    general, defaults = {}, {}
    for key, option, default in options.described():
        if not option.by_question:
            continue
        given, defaults[key] = getattr(options, key), default
        flag = "--" + key.replace("_", "-")
        for pattern, value in (given if isinstance(given, Mapping) else {"*": given}).items():
            if pattern == "*":
                general[key] = value
            elif not (found := matching(names, str(pattern))):
                known = (
                    f"The questions are {listed(names, 30)}."
                    if any(names)
                    else "Name it with --label."
                )
                raise InputError(f"There is no question {pattern!r} for {flag}. {known}")
            elif name in found:
                if key in own and own[key] != value:
                    raise InputError(f"{flag} names the question {name!r} twice. Name it once.")
                own[key] = value
    if not own.keys().isdisjoint(_KINDS):
        general = {key: value for key, value in general.items() if key not in _KINDS}
    label = name if isinstance(options.label, tuple) else options.label
    return replace(options, question=None, label=label, **defaults | general | own)


def answers_by_question(source: Source, options: ReadOptions) -> dict[str, Source]:
    """In the order of --label, or of first appearance in the column of --question."""
    if options.question is not None:
        return _by_column(source, options, options.question)
    opened: dict[int, Opened | None] = {}
    if any(map(is_stream, source.paths)):  # each question reads the files anew, where it can
        opened = {n: _read_whole(path, source, options) for n, path in enumerate(source.files)}
    return dict.fromkeys(options.label, replace(source, opened=opened))


def _by_column(source: Source, options: ReadOptions, wanted: str) -> dict[str, Source]:
    items = source.files or [source.table]
    opened: dict[str, dict[int, Opened | None]] = {}
    spellings: dict[str, str] = {}
    for place, item in enumerate(items):
        table, account = _read_whole(item, source, options)
        column, _, chosen = (wanted, "", "") if wanted in table.columns else wanted.partition("=")
        if not table.has(column):
            table = with_dotted_columns(table)
        parts = _parts(table, table.need(column, "--question"), account)
        for name in list(parts) if chosen else ():
            if not any(matching([name], one) for one in chosen.split(",")):
                account.skip("another question", len(parts.pop(name).read()))
        for name, part in parts.items():
            name = spellings.setdefault(class_key(name), name)
            opened.setdefault(name, dict.fromkeys(range(len(items))))[place] = part, account
            account = Account(notices=account.notices)  # skipped rows count once, not for each
    if not opened:
        raise InputError(f"{source.name()} has no row of a question for --question {wanted!r}.")
    return {name: replace(source, opened=own) for name, own in opened.items()}


def gold_by_question(
    gold: Any, asked: Mapping[str, ReadOptions], column: str | None, account: Account
) -> dict[str, Gold]:
    """Of the questions that have any. `column` may name the questions, as may `question`."""
    found = {}
    for name, own in known_by_question(gold, asked, column, account, "gold").items():
        if len(labels := read_labels(own, asked[name])):
            found[name] = Gold(Source.of(own[0]).name("The gold"), labels)
    if gold is not None and not found:
        name = Source.of(gold).name("The gold")
        raise InputError(f"{name} has no label or decision for {listed(asked)}. Fill some in.")
    return found


def known_by_question(
    given: Any, asked: Mapping[str, ReadOptions], column: str | None, account: Account, what: str
) -> dict[str, tuple[Any, ...]]:
    """From gold or truth in one table or several, what `read_labels` takes for each question."""
    found: dict[str, tuple[Any, ...]] = {}
    for one in () if given is None else given if isinstance(given, tuple) else [given]:
        if isinstance(one, Mapping) and one and set(one) <= set(asked):
            parts = one
        elif hasattr(one, "columns") or isinstance(one, str | os.PathLike) or len(asked) > 1:
            parts = _known_parts(_held(one, what, asked), asked, column, account, what)
        else:
            parts = dict.fromkeys(asked, one)
        found |= {name: (*found.get(name, ()), part) for name, part in parts.items()}
    return found


def labels_by_question(source: Any, column: str | None) -> dict[str, Table] | Any:
    """A table of labels, parted if it is of several questions. Else what is left to read."""
    is_file = isinstance(source, str | os.PathLike) and not os.path.isdir(source)  # noqa: PTH112
    if not (is_file or hasattr(source, "columns")):
        return source
    table = _held(source, "labels", {})
    wide = [c for c in table.columns if {f"{c}_confidence", f"{c}_score_low"} & {*table.columns}]
    if wide and "task" in table.columns and not table.has("label"):
        return {name: _wide_part(table, name) for name in wide}
    if column is None and {QUESTION, "task"} <= {*table.columns}:
        # One question's table may carry a column of that name too, but after its distinct tasks.
        repeats = table.read(["task"]).is_duplicated().any()
        column = QUESTION if repeats or table.columns[0] == QUESTION else None
    if column is None:
        return table
    return _parts(table, table.get(column, QUESTION) or table.need(column, "--question"))


def content_by_question(
    source: Any, asked: Mapping[str, ReadOptions], column: str | None, account: Account, what: str
) -> Mapping[str, Any]:
    """Predictions or features. Without a column of questions, the table serves for each."""
    if source is None or (isinstance(source, Mapping) and set(source) <= set(asked)):
        return source or {}
    table = _held(source, what, asked)
    if not (named := table.get((column or QUESTION).partition("=")[0], QUESTION)):
        return dict.fromkeys(asked, table)
    return _named(_parts(table, named), list(asked), table, account)


def pairs_by_question(source: Any, asked: Sequence[str], options: ReadOptions) -> dict[str, Table]:
    """Without a column of questions, every pair is available for each."""
    table = _held(source, "available pairs", {"": options})
    if not (column := table.get(options.question or QUESTION, QUESTION)):
        return dict.fromkeys(asked, table)
    parts = _named(_parts(table, column), asked, table, Account())
    return {name: parts.get(name, _holding(table, table.read().clear())) for name in asked}


def _known_parts(
    table: Table, asked: Mapping[str, ReadOptions], column: str | None, account: Account, what: str
) -> Mapping[str, Table]:
    options = next(iter(asked.values()))
    if label_studio.recognises(table, options) or prodigy.recognises(table, options):
        return dict.fromkeys(asked, table)
    wide = {name: found for name, own in asked.items() if (found := _column_for(name, table, own))}
    long = table.has("label") or draws.is_sheet(table) or len({*wide.values()}) < max(len(wide), 1)
    if long and (named := table.get((column or QUESTION).partition("=")[0], QUESTION)):
        return _named(_parts(table, named), list(asked), table, account)
    if long and len(asked) == 1:
        return dict.fromkeys(asked, table)
    if not wide or len({*wide.values()}) < len(wide):
        raise table.error(
            f"with several questions, the {what} needs a column called question, or a column for"
            f" each of {listed(asked)} that it covers. {table.choices()}"
        )
    rows, others = table.read(), [c for c in table.columns if c not in wide.values()]
    ids = rows[id_columns(replace(table, columns=others or table.columns), options, what)]
    return {
        name: _holding(table, ids.with_columns(rows[own].alias(asked[name].gold_label or "label")))
        for name, own in wide.items()
    }


def _column_for(name: str, table: Table, options: ReadOptions) -> str | None:
    """A wide table's column for a question. One that is marked as gold comes before the plain."""
    short = name.removeprefix("Answer.").removeprefix("OUTPUT:")
    marked = [f"{a}_{b}" for mark in ("gold", "truth") for a, b in ((short, mark), (mark, short))]
    return table.get(options.gold_label) if options.gold_label else table.get(*marked, name, short)


def _wide_part(table: Table, name: str) -> Table:
    """One question of a table that --wide wrote, as it would be alone."""
    rows = table.read()
    columns = {role: f"{name}_{role}" for role in BESIDE_A_LABEL if f"{name}_{role}" in rows}
    answered = trimmed(rows[next(iter(columns.values()))]).is_not_null()
    columns["label" if "confidence" in columns else "score"] = name
    own = pl.DataFrame({"task": rows["task"]} | {role: rows[c] for role, c in columns.items()})
    return _holding(table, own.filter(answered))


def _named(
    parts: dict[str, Table], asked: Sequence[str], table: Table, account: Account
) -> dict[str, Table]:
    """The parts that are of the questions asked, however spelled, under those names."""
    known = {class_key(name): name for name in asked}
    if strange := [name for name in parts if class_key(name) not in known]:
        if len(strange) == len(parts):
            raise table.error(
                f"it has the questions {listed(parts)}, but those here are {listed(asked)}."
                " Name them alike."
            )
        account.note(f"{table.name}: left out its other questions, {listed(strange)}.")
    return {known[class_key(name)]: part for name, part in parts.items() if name not in strange}


def _read_whole(item: Any, source: Source, options: ReadOptions) -> Opened:
    account, name = Account(), source.name()
    hints = ReadOptions(
        task=options.task, worker=options.worker, format=options.format, sheet=options.sheet
    )
    with ExitStack() as stack:
        table = open_table(item, name, hints, account, stack)
        return replace(_holding(table, table.read()), native=table.native), account


def _held(source: Any, what: str, asked: Mapping[str, ReadOptions]) -> Table:
    if isinstance(source, Mapping):
        raise InputError(
            f"With several questions, a mapping of {what} goes from each question to its own, but"
            f" this one names {listed(source, 3)}. The questions are {listed(asked)}."
        )
    with ExitStack() as stack:
        table = open_lookup(source, what, next(iter(asked.values()), ReadOptions()), stack)
        return _holding(table, draws.rows_of(table) if draws.is_sheet(table) else table.read())


def _parts(table: Table, column: str, account: Account | None = None) -> dict[str, Table]:
    """Each question's rows, without this column that names it or any that only others fill."""
    rows = table.read()
    names = unguarded(trimmed(rows[column]))
    if account:
        account.skip("blank question", names.null_count())
    if (count := names.drop_nulls().n_unique()) <= 10 * MAX_QUESTIONS:
        keys = class_keys(names)
        count = keys.drop_nulls().n_unique()
    if count > MAX_QUESTIONS:
        raise table.error(
            f"the column {column!r} names {count:,} questions, and the limit is"
            f" {MAX_QUESTIONS:,}. If it names the tasks, give it to --task."
        )
    places = pl.DataFrame({"name": names, "key": keys}).with_row_index().drop_nulls()
    found = places.group_by("key", maintain_order=True).agg(pl.col("name").first(), "index")
    rows, parts = rows.drop(column), {}
    for name, own in zip(found["name"], found["index"], strict=True):
        native = {c: cells[own.to_numpy()] for c, cells in table.native.items() if c != column}
        part = rows[own]
        results = [c for c in part if c.name.startswith("p_") or c.name in BESIDE_A_LABEL]
        part = part.drop(c.name for c in results if not (account or trimmed(c).count()))
        parts[name] = replace(_holding(table, part), native=native)
    return parts


def _holding(table: Table, rows: pl.DataFrame) -> Table:
    """The table with these rows in place of its own. It needs no open file."""

    def batches(wanted: Sequence[str] | None) -> Iterator[pl.DataFrame]:
        names = rows.columns if wanted is None else wanted
        # JSON may lack a field.
        yield pl.DataFrame([rows[c] if c in rows else blanks(len(rows), c) for c in names])

    return replace(
        table,
        columns=rows.columns,
        batches=batches,
        sample=lambda: rows.head(SAMPLE_ROWS),
        records=None,
        native={},
    )
