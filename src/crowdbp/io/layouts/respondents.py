"""A row a worker and a column a task, as Qualtrics, Google Forms and other surveys write them."""

import re

import numpy as np
import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers
from crowdbp.io.cleaning.keys import beside, other_columns
from crowdbp.io.cleaning.times import are_times
from crowdbp.io.layouts import sheets
from crowdbp.io.layouts.long import time_column, usual_columns
from crowdbp.io.table import Table, matching, trimmed
from crowdbp.options import ReadOptions

# Columns that only a survey tool writes: Qualtrics, SurveyMonkey, Microsoft Forms, LimeSurvey.
_TOOLS = (
    ("ResponseId", "StartDate"),
    ("ResponseId", "RecordedDate"),
    ("Respondent ID", "Collector ID"),
    ("Start time", "Completion time"),
    ("submitdate", "lastpage"),
)
_ABOUT_THE_RESPONSE = """
    startdate enddate recordeddate status ipaddress progress durationinseconds finished responseid
    responseset externalreference externaldatareference locationlatitude locationlongitude
    distributionchannel userlanguage collectorid starttime completiontime lastmodifiedtime
    submitdate lastpage startlanguage seed totalpoints totalscore score age gender sex education
    country language experience
"""
# Qualtrics' timers, display orders, text boxes, scores and checks; a quiz's marks; consent.
_ABOUT_A_QUESTION = re.compile(
    r"_(first click|last click|page submit|click count|text|do(_.*)?)$|^(sc\d+$|q_[a-z]{3})"
    r"|\[(score|feedback)\]$|^(points|feedback) - |consent|attention",
    re.IGNORECASE,
)
_NOT_REAL = {"survey preview": "1", "survey test": "2", "spam": "8"}  # Qualtrics' words and codes
_UNANSWERED = -99  # Qualtrics' code for a question that was seen and left
_A_PERSON = re.compile(
    r"(your|full|first|last|nick|user)*(name|initials)|(your)?email(address)?|pid"
)


def recognises(table: Table, options: ReadOptions) -> bool:
    if not table.has_header or options.worker_from_file:
        return False
    names_task = any(map(table.has, options.task)) or sheets.names_tasks(table)
    names_label = table.has(options.label) if options.label else usual_columns(table, "label")
    if _from_a_tool(table):
        return not (names_task and names_label)
    if names_task or (options.label and names_label):
        return False
    if options.worker and not table.has(options.worker):
        return False
    rows = table.sample()
    if not all(sheets.mostly_distinct(rows[column]) for column in usual_columns(table, "task")):
        return False  # an id that comes again is a task's
    worker = _worker_column(table, rows, options)
    if not worker and (options.worker or usual_columns(table, "worker")):
        return False
    columns = sheets.sharing_labels(sheets.label_uses(_task_like(rows, worker)))
    if len(columns) < 2 or sheets.mostly(names.sounds_like_worker, columns):
        return False
    return _is_a_survey(table, rows[columns], worker, bool(options.worker))


def _is_a_survey(table: Table, cells: pl.DataFrame, worker: str | None, given: bool) -> bool:
    """The rows' ids, the columns' names and the answers each give a sign. It takes two."""
    within, stamped = sheets.Agreement.of(cells), _is_stamped(table)
    by_rows = bool(worker) or stamped
    by_names = sheets.mostly(sheets.sounds_like_task, cells.columns)
    by_answers = within.favours_columns and cells.width >= cells.height
    if by_rows + by_names + by_answers >= 2:
        return True
    if not by_rows or usual_columns(table, "label"):
        return False
    sure = given
    if worker:
        ids = trimmed(table.sample()[worker]).drop_nulls()
        sure |= stamped or names.is_surely_worker(worker)
        sure |= sheets.mostly(names.sounds_like_worker, ids)
    if sure and (cells.width > cells.height or not within.favours_rows):
        return True
    if sure or within.columns > within.rows or usual_columns(table, "worker"):
        raise sheets.which_way(table, f"{worker or table.columns[0]!r} may stand for workers")
    return False


def _is_stamped(table: Table) -> bool:
    """Whether each row starts with the time when it was sent, as Google Forms has it."""
    first = trimmed(table.sample().to_series(0)).drop_nulls()
    return names.plain(table.columns[0]) == "timestamp" or (
        are_times(first) and first.str.contains(r"\d:\d\d").all()
    )


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if options.worker_from_file:
        raise table.error("each row of a survey is a worker, so give no --worker-from-file.")
    rows = _responses(table, account)
    worker = _worker_column(table, rows, options)
    if not worker and not _from_a_tool(table):
        first = sheets.task_columns(table, rows, ReadOptions())[:1]
        worker = next((c for c in first if not _is_stamped(table)), None)
    if named := ",".join([*options.task, *filter(None, [options.label])]):
        tasks = [column for column in matching(rows.columns, named) if column != worker]
        if not tasks:
            raise table.error(f"{named!r} names no columns of tasks. {table.choices()}")
    else:
        tasks = sheets.find_columns(table, _task_like(rows, worker), "task", options.scale)
        unread = [c for c in _task_like(rows, worker).drop(tasks) if trimmed(c).count()]
        sheets.note_unread(table, [cells.name for cells in unread], "task", account)
    ids = rows[worker] if worker else pl.Series(np.arange(len(rows)))
    if trimmed(ids).null_count():  # someone who left the name blank has still answered
        ids = trimmed(ids).fill_null(pl.Series([f"row {row}" for row in range(len(rows))]))
    time = time_column(table, [worker])
    others = other_columns(rows.drop(*tasks, worker or [], strict=False).head(200), options)
    others = [column for column in others if names.plain(column) not in _ABOUT_THE_RESPONSE.split()]
    more = {"time": rows[time] if time else None, "beside": beside(rows, others)}
    silence = _UNANSWERED if _from_a_tool(table) else None
    batches = sheets.melt(rows[tasks], ids, pl.Series(tasks), silence, **more)
    turned = (batch.rename({"task": "worker", "worker": "task"}) for batch in batches)
    where = f"worker: {worker or 'the row, from 0'}; tasks: {listed(tasks, 12)}"
    return Answers(turned, "respondents", where, numbered=not worker)


def _from_a_tool(table: Table) -> bool:
    """Qualtrics is known by its further headers too, in case its columns have other names."""
    marks = trimmed(table.sample().head(2).to_series(0)).str.contains("ImportId|^ResponseID$")
    return any(table.has(*columns) for columns in _TOOLS) or marks.any()


def _responses(table: Table, account: Account) -> pl.DataFrame:
    """The rows, less the further headers and the trial runs of a survey tool."""
    rows = table.read()
    rows = rows.filter(pl.any_horizontal(trimmed(cells).is_not_null() for cells in rows))
    if not _from_a_tool(table):
        return rows
    if rows.head(1).to_series(0).to_list() == ["ResponseID"]:  # its own were once V1, V2...
        rows = rows.drop(pl.selectors.matches(r"^V([2-9]|10)$")).rename(
            {"V1": "ResponseId"}, strict=False
        )
    # A response has an id or a date, and so a digit, where a header has words or nothing.
    own = [table.get(column) for columns in _TOOLS for column in columns if table.has(column)]
    head = pl.DataFrame([trimmed(cells).fill_null("") for cells in rows.head(2)])
    marked = head.select(
        pl.any_horizontal(pl.all().str.contains("ImportId|^ResponseID$"))
    ).to_series()
    has_data = [head[column].str.contains(r"\d|^R_") for column in own if column and column in head]
    headers = marked | ~pl.select(pl.any_horizontal(has_data or [True])).to_series()
    rows = rows[max(headers.arg_true(), default=-1) + 1 :]
    for reason, code in _NOT_REAL.items() if table.has("ResponseId", "Status") else ():
        trial = trimmed(table.cells(rows, "Status")).str.to_lowercase().is_in([reason, code])
        account.skip(reason, int(trial.sum()))
        rows = rows.filter(~trial.fill_null(False))
    return rows


def _worker_column(table: Table, rows: pl.DataFrame, options: ReadOptions) -> str | None:
    """The column that tells the rows' people apart, if one does."""
    if options.worker:
        found = table.need(options.worker, "--worker")
        return found if options.format or sheets.mostly_distinct(rows[found]) else None
    people = sorted(
        filter(_names_people, rows.columns), key=lambda c: not names.is_surely_worker(c)
    )
    people = [column for column in rows.columns if names.plain(column) == "responseid"] + people
    people += [c for c in rows.columns if names.words(c)[1:] == ["name"] and _is_stamped(table)]
    first = trimmed(rows.to_series(0)).drop_nulls()
    people += table.columns[:1] * sheets.mostly(names.sounds_like_worker, first)
    filled = [c for c in people if 2 * trimmed(rows[c]).count() > len(rows)]
    fewest = 0.3 if options.format or _is_stamped(table) else 0.7  # some send a form again
    return next((c for c in filled if sheets.mostly_distinct(rows[c], fewest)), None)


def _names_people(column: str) -> bool:
    words = names.words(column)
    if words[-2:] in (["your", "name"], ["your", "email"], ["prolific", "id"], ["prolific", "pid"]):
        return True
    if _A_PERSON.fullmatch(names.plain(column)) or words[:1] in (["student"], ["subject"]):
        return len(words) <= 2 and not re.search(r"\d", column)
    return names.role_of(column) == "worker"


def _task_like(rows: pl.DataFrame, worker: str | None) -> pl.DataFrame:
    """A question's wording may hold any word, so only short names are judged by their words."""

    def could_be_a_task(column: str) -> bool:
        words = names.words(column)
        if column == worker or names.plain(column) in _ABOUT_THE_RESPONSE.split():
            return False
        if _ABOUT_A_QUESTION.search(column) or (_names_people(column) and len(words) < 5):
            return False
        short = len(words) < 4 and not column.endswith("?")
        return not short or not (
            names.is_aside(words)
            or names.role_of(column)
            or "id" in words
            or names.counts_something(column)
        )

    return rows[[column for column in rows.columns if could_be_a_task(column)]]
