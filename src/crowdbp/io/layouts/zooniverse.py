"""Zooniverse's classification export."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about
from crowdbp.io.layouts import questions as asked
from crowdbp.io.options import ReadOptions
from crowdbp.io.sources.json_text import Record, json_cells, objects
from crowdbp.io.table import Table

_FIELDS = "subject_ids user_name workflow_id workflow_version created_at gold_standard annotations"
_LOST = "unknown answer label"  # what the export writes for an answer since removed


def recognises(table: Table, options: ReadOptions) -> bool:
    return table.has("annotations", "subject_ids") or table.has("annotations", "classification_id")


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    cells = table.need("annotations", "the answers")
    named = [*_FIELDS.split(), *options.task, options.worker or "user_name"]
    rows = table.text([table.get(name) for name in named])
    base, task, worker = asked.identify(table, rows, options, ["subject_ids"], "user_name")
    workflows = table.cells(rows, "workflow_id").fill_null("")
    # T0 of one workflow has nothing to do with T0 of another, so each is called `workflow:T0`.
    wordings: dict[str, set[str]] = {}
    drawn: set[str] = set()

    def answers_of(workflow: str, annotations: Any) -> Record:
        answers = {}
        for step in _steps(annotations):
            name = f"{workflow}:{step.get('task')}"
            if isinstance(wording := step.get("task_label"), str):
                wordings.setdefault(name, set()).add(wording.strip())
            if (value := _value(step.get("value"))) is NotImplemented:
                drawn.add(name)
            else:
                answers[name] = value
        return answers

    found = asked.from_records(map(answers_of, workflows, json_cells(rows[cells], table.name)))
    questions = {name: answers for name, answers in found.items() if name not in drawn}
    name = _choose(table, questions, drawn, wordings, options)
    ours = workflows == name.partition(":")[0]
    versions = table.cells(rows, "workflow_version").filter(ours).drop_nulls().unique().sort()
    if len(wordings.get(name, ())) > 1 or versions.str.split(".").list.first().n_unique() > 1:
        account.note(
            f"{table.name}: the answers come from versions {listed(versions)} of the workflow."
            " Remove the rows of any version that asked something else."
        )
    gold = table.cells(rows, "gold_standard").str.to_lowercase().eq_missing("true")
    lost = pl.when(questions[name] == _LOST).then(pl.lit(_LOST))
    skip = pl.when(ours).then(lost).otherwise(pl.lit("another workflow"))
    base = base.with_columns(time=table.cells(rows, "created_at"), skip=skip)
    marked = {name: questions[name].set(~gold, None)}
    batches = asked.kept(asked.stacked(base, questions, [name], marked), account)
    return Answers(batches, "zooniverse", about(task, worker, name.lstrip(":")), name)


def _steps(annotations: Any) -> Iterator[Record]:
    """A combo task holds others as its value."""
    for step in objects(annotations):
        inner = objects(step.get("value"))
        if inner and all("task" in item for item in inner):
            yield from _steps(inner)
        else:
            yield step


def _value(value: Any) -> Any:
    """A label or a list of them, or NotImplemented for a drawing."""
    items = [value] if isinstance(value, dict) else objects(value)
    if not items:
        return value
    if all("choice" in item for item in items):  # a survey
        return [item["choice"] for item in items]
    if all("select_label" in item or "option" in item for item in items):  # linked dropdowns
        parts = [item.get("label") or item.get("value") for item in items]
        return [" > ".join(str(part) for part in parts if part)]
    return NotImplemented


def _choose(
    table: Table,
    questions: asked.Questions,
    drawn: set[str],
    wordings: dict[str, set[str]],
    options: ReadOptions,
) -> str:
    def is_asked(name: str) -> bool:
        ways = {name, name.partition(":")[2], *wordings.get(name, ())}
        return (options.label or "").casefold() in map(str.casefold, ways)

    found = list(filter(is_asked, questions)) if options.label else asked.plausible(questions)
    if len(found) == 1:
        return found[0]
    if not found and (not questions or any(map(is_asked, drawn))):
        raise table.error(
            "it holds no answers that choose a class there, and drawings are not labels."
            " Name a question task with --label."
        )
    several = len({name.partition(":")[0] for name in found or questions}) > 1
    shown = [
        (name if several else name.partition(":")[2])
        + "".join(f" ({wording[:50]})" for wording in sorted(wordings.get(name, ()))[:1])
        for name in (found or list(questions))[:30]
    ]
    cause = "workflows must not be mixed, and " * several
    cause = cause if found else f"there is no question {options.label!r}, and "
    raise table.error(f"{cause}the label could be {', '.join(shown)}. Choose with --label.")
