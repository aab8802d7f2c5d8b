"""Amazon Mechanical Turk's batch results."""

import re
from dataclasses import replace

import polars as pl

from crowdbp.io.account import Account
from crowdbp.io.answers import Answers, about, task_key
from crowdbp.io.layouts import questions as asked
from crowdbp.io.layouts.platforms.crowd_forms import form_fields, join_buttons
from crowdbp.io.layouts.questions import Questions
from crowdbp.io.sources.json_text import json_cells
from crowdbp.io.table import Table, matching
from crowdbp.options import ReadOptions

_NUMBER = re.compile(r"\d+")
_NEEDED = ("HITId", "WorkerId", "AssignmentStatus", "Reject", "SubmitTime")


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("WorkerId") and bool(table.after("Answer."))


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    answers, inputs = table.after("Answer."), table.after("Input.")
    named = [table.get(name) for name in (*options.task, options.worker, options.label) if name]
    rows = table.text([*map(table.get, _NEEDED), *answers.values(), *inputs.values(), *named])
    questions = _questions(table, rows, options)
    chosen = _one_family(questions, inputs) if not options.label else []
    chosen = chosen or sorted(asked.choose(table, questions, options), key=_numbers)
    tasks, paired = _paired_tasks(table, rows, chosen, options)
    if tasks:
        options = replace(options, task=())
    hit = ["HITId"] if table.has("HITId") or not inputs else list(inputs.values())
    base, task, worker = asked.identify(table, rows, options, hit, "WorkerId")
    # Submitted only means that nobody has reviewed it yet. Reject is filled in before an upload.
    rejected = table.cells(rows, "AssignmentStatus").str.to_lowercase().eq_missing("rejected")
    rejected |= table.cells(rows, "Reject").is_not_null()
    base = base.with_columns(
        time=table.cells(rows, "SubmitTime"), skip=pl.when(rejected).then(pl.lit("rejected"))
    )
    batches = asked.kept(
        table, asked.stacked(base, questions, chosen, tasks=tasks), options, account
    )
    label = chosen[0] if len(chosen) == 1 else f"{chosen[0]} and {len(chosen) - 1} more"
    question = _NUMBER.sub("*", chosen[0]) if len(chosen) > 1 else label
    where = about(paired or task, worker, label)
    return Answers(batches, "mturk", where, question, task=None if tasks else task)


def _questions(table: Table, rows: pl.DataFrame, options: ReadOptions) -> Questions:
    fields = {name: rows[c].replace("{}", None) for name, c in table.after("Answer.").items()}
    if packed := next((name for name in fields if name.casefold() == "taskanswers"), None):
        forms = json_cells(fields.pop(packed), table.name)
        firsts = (form[0] if isinstance(form, list) and form else form for form in forms)
        fields |= asked.from_records(dict(form_fields(form or {})) for form in firsts)
    questions = join_buttons(fields, options)
    if options.label and options.label not in questions and (column := table.get(options.label)):
        return {column.removeprefix("Answer."): rows[column].replace("{}", None)} | questions
    return questions


def _numbers(name: str) -> tuple[int, ...]:
    return tuple(int(number[-18:]) for number in _NUMBER.findall(name))


def _families(names: list[str]) -> dict[str, dict[tuple[int, ...], str]]:
    """Names that differ only in their numbers, such as `adj_1` and `adj_2`, by those numbers."""
    families: dict[str, dict[tuple[int, ...], str]] = {}
    for name in sorted(names, key=_numbers):
        families.setdefault(_NUMBER.sub("*", name), {})[_numbers(name)] = name
    return families


def _one_family(questions: Questions, inputs: dict[str, str]) -> list[str]:
    """The answers, if they are one question put about several numbered inputs."""
    likely = asked.plausible(questions)
    families = _families(likely)
    if len(likely) < 2 or len(families) > 1:
        return []
    ((pattern, family),) = families.items()
    twins = [p for p, found in _families(list(inputs)).items() if found.keys() >= family.keys()]
    used = [set(questions[name].drop_nulls().unique()) for name in likely]
    alike = all(labels & used[0] for labels in used)
    return list(family.values()) if pattern in twins or (twins and alike) else []


def _paired_tasks(
    table: Table, rows: pl.DataFrame, chosen: list[str], options: ReadOptions
) -> tuple[Questions, list[str]]:
    """Each numbered question's task is the inputs with its number, and their columns for show."""
    slots = {name: _numbers(name) for name in chosen}
    if len(chosen) == 1 or len(set(slots.values())) < len(slots):
        return {}, []
    inputs = list(table.after("Input.").values())
    if options.task:
        inputs = [column for name in options.task for column in matching(table.columns, name)]
    # Each part of a task is a column for every question: its own, or one that the HIT shares.
    own: dict[str, list[str]] = {}
    shared: dict[str, list[str]] = {}
    for pattern, found in _families(inputs).items():
        if found.keys() >= set(slots.values()):
            own[pattern] = [found[slot] for slot in slots.values()]
        else:
            shared |= {column: [column] * len(slots) for column in found.values()}
    if not own:
        return {}, []
    parts = shared | own
    cells = pl.DataFrame(
        {part: pl.concat(rows[c].alias("") for c in parts[part]) for part in parts}
    )
    if not options.task:
        # The item is the input of the question's name. Others count if an item comes with several.
        twin = "Input." + _NUMBER.sub("*", chosen[0])
        item = [twin] if twin in own else list(own)
        keyed = cells.with_columns(task_key(cells, item).alias("")).drop_nulls("")
        context = asked.varying(keyed, "", list(parts))
        cells = cells[[part for part in parts if part in item or part in context]]
    keys = task_key(cells, cells.columns)
    return {
        name: keys.slice(i * len(rows), len(rows)) for i, name in enumerate(chosen)
    }, cells.columns
