"""Answers inside cells: parallel lists, lists of records, mappings, and lists with no workers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from crowdbp.data.question import UNKNOWN_WORKER
from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about, answer_rows, task_key
from crowdbp.io.cleaning.keys import beside, other_columns
from crowdbp.io.layouts import counts, sheets, wide
from crowdbp.io.layouts.questions import is_free_text
from crowdbp.io.sources.paths import Each, Field, fields, holds_more, parsed
from crowdbp.io.table import Table, trimmed
from crowdbp.options import ReadOptions
from crowdbp.runtime.arrays import Ints

_NOT_ANSWERS = {
    "soft",
    "dist",
    "distribution",
    "probs",
    "probabilities",
    "suggestion",
    "suggestions",
}
_UNFINISHED = ("discarded", "draft", "pending", "rejected", "skipped")
_LONGEST_LABEL = 200  # bytes
_ROLES = ("task", "worker", "label")
_ROW = "the row, from 0"


@dataclass(frozen=True, eq=False)
class _Seen:
    """A field, with what some rows hold in it."""

    field: Field
    cells: pl.Series
    sizes: list[Ints]

    @property
    def words(self) -> list[str]:
        return names.own_words(self.field.name)

    def rank(self, role: str) -> int | None:
        """How usual its name is for this role, the lowest first."""
        return None if self.field.is_key else names.rank_of(self.field.name, role)

    def lines_up_with(self, label: "_Seen") -> bool:
        """Whether it has a value for each answer, or for something that holds answers."""
        return len(self.sizes) <= len(label.sizes) and all(
            len(ours) == len(theirs) and 2 * np.sum(ours != theirs) <= len(ours)
            for ours, theirs in zip(self.sizes, label.sizes, strict=False)
        )


@dataclass(frozen=True)
class _Plan:
    """Which field holds what."""

    task: list[Field]
    numbered: bool  # the row's number is part of the task
    label: Field
    counted: bool  # the labels say how many chose each of `classes`, or each place in a list
    others: list[Field]  # that may tell repeats apart
    worker: Field | None
    classes: Field | None
    status: Field | None
    time: Field | None


def recognises(table: Table, options: ReadOptions) -> bool:
    holders = [cells.name for cells in table.sample() if holds_more(cells)]
    if not holders:
        return False
    seen = _survey(table)
    labels = _labels(seen, options)
    outer = [one for one in seen if not one.field.depth]
    task, worker, label = ([one for one in outer if one.rank(r) is not None] for r in _ROLES)
    worker = _named(outer, options.worker) if options.worker else worker
    once = all(sheets.mostly_distinct(one.cells) for one in worker)
    sure = any(options.worker or names.is_surely_worker(one.field.name) for one in worker)
    if sure or options.worker_from_file:
        # A row is then an answer, unless it holds one worker's answers on many tasks.
        plain = task and (label or not once or any(one.rank("task") in (0, 1) for one in task))
        inner = (_tasks(seen, one, _worker(seen, one, options), options) for one in labels)
        return not plain and any(one.field.depth for found in inner for one in found)
    named = [one for one in labels if _worker(seen, one, options, inside=True)]
    plain = [one for one in labels if one in named or _agrees(one) or _says_counts(one)]
    if not any(map(_is_about_answers, plain)) and wide.recognises(table, options):
        return False
    if not (worker and task):
        return bool(labels)
    # A `model` or a `user` beside the lists may be the worker, or may describe the task.
    label = [
        one for one in label if not is_free_text(one.cells) and one.field.column not in holders
    ]
    if not plain or not label or options.label:
        return bool(plain)
    repeated = not all(sheets.mostly_distinct(one.cells) for one in task)
    if not any(map(_is_about_answers, plain)) or (repeated and not named):
        return False
    if named and not repeated and not named[0].cells.str.contains(r"^-?\d*\.\d").any():
        return True
    ways = {"--format long": "a row is an answer", "--format nested": "a row is a task"}
    both = f"{label[0].field.name!r} and {plain[0].field.name!r}"
    raise table.undecided(f"both {both} may hold the answers", ways)


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    plan = _plan(table, options)
    task = [_ROW] * plan.numbered + [field.name for field in plan.task]
    where = about(task, plan.worker.name if plan.worker else "unknown", plan.label.name)
    batches = _batches(table, plan, task, options, account)
    return Answers(
        batches, "nested", where, numbered=plan.numbered, task=task * (not plan.numbered)
    )


def _plan(table: Table, options: ReadOptions) -> _Plan:
    seen = _survey(table)
    label = _label(table, seen, options)
    counted = _holds_counts(table, seen, label, options)
    keys = _keys_of(seen, label) if counted else None
    worker = None if counted else _worker(seen, label, options)
    if options.worker and not worker:
        raise table.error(f"there is no field {options.worker!r} for --worker. {_choices(seen)}")
    if worker and worker.field.is_key and not (options.format or options.worker):
        sheets.require_worker_names(table, worker.cells.unique().to_list(), "--format nested")
    task = [one.field for one in _tasks(seen, label, worker, options) if one is not keys]
    if len(task) < len(options.task):
        raise table.error(f"--task names no field beside {label.field.name!r}. {_choices(seen)}")
    # Row numbers stand in for an id that the rows lack, unless a row is a worker or the whole file.
    by_worker = options.worker_from_file or (worker is not None and not worker.field.depth)
    whole = options.task or by_worker or len(table.sample()) == 1
    numbered = not task or not (whole or any(not field.depth for field in task))

    free = [one for one in seen if one.lines_up_with(label) and one not in (worker, keys, label)]
    free = [one for one in free if one.field not in task]
    own = [one for one in free if one.field.depth == label.field.depth]
    status = _nearest([one for one in own if one.words == ["status"]], label)
    time = _nearest([one for one in own if one.rank("time") is not None], label)
    others = other_columns([one.cells for one in free if worker], options)
    return _Plan(
        task,
        numbered,
        label.field,
        counted,
        [one.field for one in free if one.cells.name in others],
        *(one.field if one else None for one in (worker, keys, status, time)),
    )


def _batches(
    table: Table, plan: _Plan, task: list[str], options: ReadOptions, account: Account
) -> Iterator[pl.DataFrame]:
    named = (plan.label, plan.worker, plan.classes, plan.status, plan.time)
    wanted = list(dict.fromkeys([*plan.task, *filter(None, named), *plan.others]))
    before, ids = 0, []
    for outer in table.batches(list(dict.fromkeys(field.column for field in wanted))):
        rows, holder = _opened(table, outer, wanted, plan.label, before)
        before += len(outer)
        if not plan.worker:
            ids.append(task_key(rows.filter(holder.is_first_distinct()), task))
        if plan.counted:
            classes = rows[plan.classes.name] if plan.classes else counts.by_place(holder, options)
            yield counts.expanded(table, task_key(rows, task), classes, rows[plan.label.name])
            continue
        if plan.status:
            state = rows[plan.status.name].str.to_lowercase()
            for reason in _UNFINISHED:
                account.skip(reason, int((state == reason).sum()))
            rows = rows.filter(~state.is_in(_UNFINISHED).fill_null(False))
        yield answer_rows(
            rows,
            task,
            worker=plan.worker.name
            if plan.worker
            else pl.repeat(UNKNOWN_WORKER, len(rows), eager=True),
            label=plan.label.name,
            time=plan.time.name if plan.time else None,
            beside=beside(rows, [field.name for field in plan.others]),
        )
    if ids:
        counts.require_one_row_each(table, pl.concat(ids), options)


def holds_counts_in_cells(table: Table, options: ReadOptions) -> bool:
    """For a table that is known to hold counts somewhere."""
    found = _labels(_survey(table), options) if any(map(holds_more, table.sample())) else []
    return any(counts.numbers(one.cells) is not None for one in found)


def _survey(table: Table) -> list[_Seen]:
    seen = []
    for cells in table.sample():
        if holds_more(cells):
            values = parsed(cells)
            seen += [_Seen(field, *field.follow(values)) for field in fields(values, (cells.name,))]
        else:
            seen.append(_Seen(Field((cells.name,)), trimmed(cells), []))
    # A list is known by the same name as its items, which are what a user would mean by it.
    return list({one.field.name: one for one in sorted(seen, key=lambda s: s.field.depth)}.values())


def _opened(
    table: Table, rows: pl.DataFrame, wanted: Sequence[Field], label: Field, before: int
) -> tuple[pl.DataFrame, pl.Series]:
    """A row for each value of the label's field, and the number of the list that held it."""
    inner = {field.column for field in wanted if len(field.steps) > 1}
    values = {column: parsed(rows[column]) for column in inner}
    if odd := [v for v in values[label.column] if isinstance(v, str) and v.startswith(("[", "{"))]:
        raise table.error(f"a cell of {label.column!r} is damaged: {listed(odd, 1)}. Mend it.")
    sizes = label.follow(values[label.column])[1]
    owners = [np.arange(sizes[-1].sum())]  # at each depth, of each answer
    for opened in reversed(sizes):
        owners.insert(0, np.repeat(np.arange(len(opened)), opened)[owners[0]])
    columns = [pl.Series(_ROW, owners[0] + before)]
    for field in wanted:
        plain = len(field.steps) == 1
        cells, own = (rows[field.column], []) if plain else field.follow(values[field.column])
        for depth, (ours, theirs) in enumerate(zip(own, sizes, strict=False)):
            if len(at := np.flatnonzero(ours != theirs)):
                row = f" in row {before + at[0] + 1:,}" * (depth == 0)
                raise table.error(
                    f"{field.name!r} has {ours[at[0]]} values{row} where {label.name!r} has"
                    f" {theirs[at[0]]}, so they cannot be paired. Mend that row."
                )
        columns.append(cells.gather(owners[field.depth]))
    return pl.DataFrame({column.name: column for column in columns}), pl.Series(owners[-2])


def _labels(seen: list[_Seen], options: ReadOptions) -> list[_Seen]:
    """The likeliest fields of answers, among any that --label names in whole or in part."""
    found = [one for one in seen if one.field.depth and not one.field.is_key]
    # A mapping of mappings is by task and worker in a wrapper, but elsewhere holds several answers.
    twice = [one for one in found if one.field.steps.count(Each.VALUE) > 1]
    whole_file = [one for one in twice if len(one.sizes[0]) == 1]
    found = whole_file or [one for one in found if one not in twice]
    if options.label:
        wanted = f".{options.label.casefold()}."
        if whole := [one for one in _named(seen, options.label) if not _holds_ids(seen, one)]:
            return [one for one in whole if one.field.depth]
        found = [one for one in found if wanted in f".{one.field.name.casefold()}."]
    found = [one for one in found if _could_be_answers(seen, one, options)]

    def merit(one: _Seen) -> tuple[bool, bool, int]:
        rank = 0 if _keys_of(seen, one) and one.rank("worker") is not None else one.rank("label")
        named = _worker(seen, one, options, inside=True) is not None
        has_workers = named and (rank is not None or _is_about_answers(one))
        return not (has_workers or _agrees(one)), not has_workers, 9 if rank is None else rank

    best = min(map(merit, found), default=None)
    return [one for one in found if merit(one) == best]


def _label(table: Table, seen: list[_Seen], options: ReadOptions) -> _Seen:
    found = _labels(seen, options)
    if not found:
        raise table.error(
            f"no list or mapping of answers is found. {_choices(seen)} Name it with --label."
        )
    if len(found) > 1:
        fields = listed((one.field.name for one in found), 30)
        raise table.error(f"the label could be {fields}. Choose with --label.")
    label = found[0]
    may_be_ticks = label.field.steps[-1] is Each.ITEM and not (
        _agrees(label) or _worker(seen, label, options) or _says_counts(label)
    )
    if may_be_ticks and options.multi_select and label.field.depth == 1:
        raise table.error(
            f"nothing says who ticked the options in {label.field.name!r}. Name that field with"
            " --worker, or give --worker-from-file if each file is one worker's."
        )
    if may_be_ticks and not options.format:
        ways = {
            "--multi-select with --worker or --worker-from-file": "a list is one worker's ticks",
            "--format nested": "each item of a list is the answer of another worker",
        }
        raise table.undecided(f"no list in {label.field.name!r} has a label twice", ways)
    return label


def _could_be_answers(seen: list[_Seen], one: _Seen, options: ReadOptions) -> bool:
    cells, words = one.cells.drop_nulls(), one.words
    if one.field.steps[-1] is Each.VALUE and not options.multi_select:
        if cells.str.contains(r'^\[".*", "').any() and not _is_about_answers(one):
            return False  # lists by question, not ticks by worker
    elif words[-1:] == ["id"] and one.rank("label") is None:
        return False
    aside = (names.is_aside(words) or "gold" in words) and not counts.names_counts(words)
    roles = (one.rank(role) is not None for role in ("task", "time", "gold"))
    if (
        aside
        or (any(roles) and one.field.steps[-1] is not Each.VALUE)
        or _holds_ids(seen, one)
        or _NOT_ANSWERS.intersection(words)
    ):
        return False
    short = 2 * (cells.str.len_bytes() < _LONGEST_LABEL).sum() > len(cells)
    return short and not is_free_text(cells)


def _holds_ids(seen: list[_Seen], one: _Seen) -> bool:
    """Whether it names workers. The values of `judges: {ann: yes}` do not, nor `raters: [1, 1]`."""
    named = one.rank("worker") is not None or one.words[-1:] == ["by"]
    is_value = one.field.steps[-1] is Each.VALUE
    return named and not is_value and not (one.field.steps[-1] is Each.ITEM and _agrees(one, 0.5))


def _is_about_answers(one: _Seen) -> bool:
    roles = map(names.role_of, names.words(one.field.name))
    return not {"label", "worker"}.isdisjoint(roles)


def _says_counts(one: _Seen) -> bool:
    """`votes` may be how many there are, or what they are."""
    return counts.names_counts([word for word in one.words if word != "votes"])


def _agrees(one: _Seen, share: float = 0.0) -> bool:
    """Whether its lists hold a value twice, as answers do and ticks, options or ids do not."""
    if not one.sizes:
        return False
    lists = np.repeat(np.arange(len(one.sizes[-1])), one.sizes[-1])
    pairs = pl.DataFrame({"list": lists, "value": one.cells}).drop_nulls()
    return pairs.filter(pairs.is_duplicated())["list"].n_unique() > share * pairs["list"].n_unique()


def _keys_of(seen: list[_Seen], label: _Seen) -> _Seen | None:
    """The keys of the mapping that holds the answers, if it is one."""
    steps = label.field.steps
    last = max(place for place, step in enumerate(steps) if isinstance(step, Each))
    return next((one for one in seen if one.field.steps == (*steps[:last], Each.KEY)), None)


def _worker(
    seen: list[_Seen], label: _Seen, options: ReadOptions, *, inside: bool = False
) -> _Seen | None:
    """The field that names each answer's worker. `inside` rules out one that many answers share."""
    near = [one for one in seen if one is not label and one.lines_up_with(label)]
    level = [one for one in near if one.field.depth == label.field.depth]
    if options.worker:
        return _nearest(_named(level if inside else near, options.worker), label)
    named = [one for one in level if _holds_ids(seen, one)]
    keys = _keys_of(seen, label)
    if keys:  # only a field in the mapping's own records says more than its keys do
        named = [one for one in named if one.field.steps[:-1] == label.field.steps[:-1]]
    outer = [one for one in near if one not in level and names.is_surely_worker(one.field.name)]
    if named or inside or not (outer or options.worker_from_file):
        best = min((one.rank("worker") or 0 for one in named), default=0)
        found = _nearest([one for one in named if (one.rank("worker") or 0) == best], label) or keys
        has_tasks = any(one.rank("task") is not None for one in level)
        keyed = (one for one in near if one.field.name == names.KEY or one.field.is_key)
        return found or (next(keyed, None) if has_tasks and not inside else None)
    return None if options.worker_from_file else outer[-1]


def _tasks(
    seen: list[_Seen], label: _Seen, worker: _Seen | None, options: ReadOptions
) -> list[_Seen]:
    """An id from each depth but the worker's, or else one that stands beside the worker."""
    near = [one for one in seen if one not in (label, worker) and one.lines_up_with(label)]
    if options.task:
        return [one for name in options.task for one in _named(near, name)[:1]]

    def ids(depth: int) -> list[_Seen]:
        level = [one for one in near if one.field.depth == depth and not _holds_ids(seen, one)]
        found = [one for one in level if one.rank("task") is not None or one.field.is_key]
        found += [one for one in level if one.words[-1:] == ["id"] and one not in found]
        found = found or [one for one in level[:1] if one.cells.is_unique().all() and not depth]
        return sorted(found, key=merit)[:1]

    def merit(one: _Seen) -> tuple[bool, bool, bool, int]:
        is_id = one.field.is_key or bool({*names.IDS, names.KEY}.intersection(one.words))
        rank = one.rank("task")
        distinct = bool(one.field.depth) or sheets.mostly_distinct(one.cells)
        return not distinct, is_free_text(one.cells), not is_id, 3 if rank is None else rank

    depth = label.field.depth
    own = worker.field.depth if worker else 0 if options.worker_from_file else depth
    single = len(label.sizes[0]) == 1  # a wrapper around everything
    found = [one for level in range(single, depth + 1) if level != own for one in ids(level)]
    return found or (ids(own) if single and worker else []) or (ids(0) if own else [])


def _holds_counts(table: Table, seen: list[_Seen], label: _Seen, options: ReadOptions) -> bool:
    """Whether the numbers say how many chose each class, which keys or places name."""
    if options.format or options.worker or isinstance(label.field.steps[-1], str):
        return options.format == "counts"
    keys = _keys_of(seen, label)
    holder = pl.Series(np.repeat(np.arange(len(label.sizes[-1])), label.sizes[-1]))
    classes = keys.cells if keys else counts.by_place(holder, ReadOptions())
    if classes.n_unique() > counts.MOST_GUESSED or (not keys and _worker(seen, label, options)):
        return False
    cells = pl.DataFrame({"row": holder, "class": classes, "n": label.cells})
    cells = cells.pivot("class", index="row", values="n", aggregate_function="first").drop("row")
    named = _says_counts(label) and counts.numbers(label.cells) is not None
    return named or bool(counts.guess(table, cells, "--format nested"))


def _named(seen: Sequence[_Seen], wanted: str) -> list[_Seen]:
    """By a whole path, or else by its end."""
    paths = {f".{one.field.name.casefold()}": one for one in seen}
    wanted = f".{wanted.casefold()}"
    return [paths[wanted]] if wanted in paths else [paths[p] for p in paths if p.endswith(wanted)]


def _nearest(found: list[_Seen], label: _Seen) -> _Seen | None:
    def shared(one: _Seen) -> tuple[int, bool]:
        return len(
            set(one.field.name.split(".")) & set(label.field.name.split("."))
        ), "id" in one.words

    return max(found, key=shared, default=None)


def _choices(seen: list[_Seen]) -> str:
    return f"Its fields are {listed((one.field.name for one in seen), 30)}."
