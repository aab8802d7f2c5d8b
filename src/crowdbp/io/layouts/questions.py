"""An export holds several questions. This picks the one to read, and never guesses between two."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import task_key
from crowdbp.io.columns import texts
from crowdbp.io.table import Table, blanks, matching
from crowdbp.options import ReadOptions

Questions = dict[str, pl.Series]  # each question's answers as text, a row an assignment

NO_TICKS = "[]"
GLITCHES = 0.01  # the share of forms that may answer a question twice without meaning to
EMPTY = "empty annotation"  # a reason to skip a form that was submitted with nothing on it

_REMARKS = {"comment", "comments", "feedback", "note", "notes", "remark", "remarks", "explanation"}


def plausible(questions: Questions) -> list[str]:
    """The questions that someone answered, less comment boxes and other free text."""
    answered = [name for name, cells in questions.items() if cells.null_count() < len(cells)]
    closed = [
        name
        for name in answered
        if not _REMARKS.intersection(names.words(name)) and not is_free_text(questions[name])
    ]
    return closed or answered


def is_free_text(cells: pl.Series) -> bool:
    filled = cells.drop_nulls().head(2000)
    phrases = (filled.str.count_matches(" ") >= 3) & ~filled.str.starts_with("[")
    return 2 * filled.n_unique() > len(filled) and 2 * phrases.sum() > len(filled)


def varying(rows: pl.DataFrame, task: str, columns: Sequence[str]) -> list[str]:
    """The columns that differ within some task, as answers do and a task's data does not."""
    tasks = rows[task].n_unique()
    return [c for c in columns if pl.DataFrame({"t": rows[task], "c": rows[c]}).n_unique() > tasks]


def choose(
    table: Table, questions: Questions, options: ReadOptions, likely: Sequence[str] | None = None
) -> list[str]:
    """The questions that --label names, or else the only likely one."""
    if options.label:
        # A form's classifier `animal` has its answer in the field `animal.label`.
        short = options.label.removeprefix("Answer.").removeprefix("OUTPUT:")
        for wanted in (
            options.label,
            short,
            f"{short}.label",
            f"{short}.labels",
            f"{short}.on",
            f"{short}_[0-9]*",
        ):
            if found := matching(list(questions), wanted):
                break
        else:
            raise table.error(
                f"there is no question {options.label!r} for --label."
                f" The questions are {listed(questions, 30) or 'none'}."
            )
    else:
        found = plausible(questions) if likely is None else list(likely)
        if not found and not any(len(cells) > cells.null_count() for cells in questions.values()):
            raise table.error("it holds no answers that choose a class. Check the export.")
        if len(found) != 1:
            patterns = Counter(
                re.sub(r"\d+", "*", name) for name in found if "," not in name
            ).most_common(1)
            hint = "".join(f" The pattern {p!r} makes each a task." for p, n in patterns if n > 1)
            # A group of buttons has a long name, which must be given whole.
            shown = [repr(name[:1000]) for name in (found or questions)]
            choices = ", ".join(shown[:30] + ["..."] * (len(shown) > 30))
            raise table.error(
                f"the label could be {choices}. Choose with --label, once a question.{hint}"
            )
    _require_alike(table, {name: questions[name] for name in found})
    if twice := [name for name in questions if name != names.original(name) in found]:
        raise table.error(f"two columns are called {names.original(twice[0])!r}. Rename one.")
    return found


def _require_alike(table: Table, chosen: Questions) -> None:
    """What one --label names is pooled, which suits only one question asked of several inputs."""
    if len({re.sub(r"\d+", "", name) for name in chosen}) < 2:
        return
    given = {name: set(cells.drop_nulls().str.to_lowercase()) for name, cells in chosen.items()}
    uses = Counter(answer for answers in given.values() for answer in answers)
    for name, answers in given.items():
        if len(answers) > 1 and len(uses) > len(answers) and all(uses[a] == 1 for a in answers):
            raise table.error(
                f"{name!r} shares no answer with the rest of {listed(chosen)}, so they are"
                " different questions. Give each its own --label."
            )


def stacked(
    base: pl.DataFrame,
    questions: Questions,
    chosen: Sequence[str],
    gold: Mapping[str, pl.Series] | None = None,
    tasks: Mapping[str, pl.Series] | None = None,
) -> pl.DataFrame:
    """Answers from `base`, which has `task`, `worker` and perhaps `time` and `skip`, a reason.

    Of several questions, each is a task of its own: `tasks[question]`, or else `task|question`.
    """
    parts = []
    for name in chosen:
        part = base.with_columns(label=questions[name])
        if gold:
            part = part.with_columns(gold=gold.get(name, pl.lit(None, pl.String)))
        if tasks:
            part = part.with_columns(task=tasks[name])
        elif len(chosen) > 1:
            part = part.with_columns(task=pl.col("task").cast(pl.String) + f"|{name}")
        parts.append(part)
    if len(parts) == 1:
        return parts[0]
    return pl.concat(part.with_row_index() for part in parts).sort("index", maintain_order=True)


def kept(
    table: Table, answers: pl.DataFrame, options: ReadOptions, account: Account
) -> list[pl.DataFrame]:
    """The batch of answers that have no reason to `skip`. Each row is a form that was submitted."""
    skip = pl.col("skip").cast(pl.String)
    if options.multi_select:
        answers = answers.with_columns(
            pl.col("label").fill_null(NO_TICKS), skip.replace(EMPTY, None)
        )
    elif options.classes is None:
        _refuse_tick_boxes(table, answers.drop_nulls("task").filter(skip.fill_null(EMPTY) == EMPTY))
    for reason, count in answers["skip"].drop_nulls().value_counts().sort("skip").iter_rows():
        account.skip(reason, count)
    if "worker" in answers:
        account.passed.append(answers.drop_nulls("skip").select("task", "worker").lazy())
    return [answers.filter(pl.col("skip").is_null()).drop("skip")]


def _refuse_tick_boxes(table: Table, forms: pl.DataFrame) -> None:
    """Skipping the forms with nothing ticked would give a task to the one person who ticked."""
    empty = pl.col("label").fill_null(NO_TICKS) == NO_TICKS
    if forms.select(empty.sum()).item() < 2:
        return
    counts = forms.filter(~empty)["label"].value_counts(sort=True)
    # A blank may also be a question that was not shown, so alone it only tells of a single box.
    if len(counts) == 1 or (len(counts) and (forms["label"] == NO_TICKS).sum() > counts[0, 1]):
        raise table.error(
            f"{len(forms) - counts['count'].sum():,} submitted forms have nothing ticked, beside"
            f" {listed(counts['label'], 3)}. If ticking nothing is an answer, give --multi-select."
            " If it is none, name the classes with --classes."
        )


def identify(
    table: Table, rows: pl.DataFrame, options: ReadOptions, task: Sequence[str], worker: str
) -> tuple[pl.DataFrame, list[str], str | None]:
    """Each row's `task` and `worker`, and their columns: the platform's, unless options differ."""
    tasks = [table.need(column, "--task") for column in options.task] or [
        table.need(column, "the task") for column in task
    ]
    ids = task_key(rows, tasks).to_frame("task")
    if options.worker_from_file:
        return ids, tasks, None
    worker = table.need(options.worker or worker, "--worker")
    return ids.with_columns(worker=rows[worker]), tasks, worker


def from_records(records: Iterable[Mapping[str, Any]]) -> Questions:
    """From each row's answers by question."""
    places: defaultdict[str, list[int]] = defaultdict(list)
    values: defaultdict[str, list[Any]] = defaultdict(list)
    height = 0
    for height, record in enumerate(records, 1):
        for name, value in record.items():
            places[name].append(height - 1)
            values[name].append(value)
    return {
        name: blanks(height).scatter(places[name], texts(values[name])).replace("", None)
        for name in places
    }
