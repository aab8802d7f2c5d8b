"""Zooniverse's classification export."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import Any

import polars as pl

from crowdbp.io import names
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about
from crowdbp.io.cleaning.classes import class_key
from crowdbp.io.cleaning.ticks import bracketed
from crowdbp.io.layouts import questions as asked
from crowdbp.io.sources.json_text import Record, json_cells, objects
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

_FIELDS = "subject_ids user_name workflow_id workflow_version created_at gold_standard annotations"
_LOST = "unknown answer label"  # what the export writes for an answer since removed
_TWICE = "answered twice in one classification"
_BY_CHANCE = 0.05  # how seldom two labels may fall on opposite sides of a change by luck alone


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
    catalogues: set[str] = (
        set()
    )  # surveys and dropdowns, whose choices come and go with the subjects

    def answers_of(workflow: str, annotations: Any) -> Record:
        answers: Record = {}
        for step in _steps(annotations):
            name = f"{workflow}:{step.get('task')}"
            if isinstance(wording := step.get("task_label"), str):
                wordings.setdefault(name, set()).add(wording.strip())
            value = _value(step.get("value"))
            if objects(step.get("value")):
                catalogues.add(name)
            of_a_mark = "markIndex" in step or re.fullmatch(r".*:T\d+\.\d+\.\d+", name)
            if value is NotImplemented or of_a_mark:
                drawn.add(name)
            elif answers.get(name) is None:
                answers[name] = value
            elif value not in (None, answers[name]):
                answers[name] = _TWICE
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
    labels = questions[name]
    if (labels == _TWICE).sum() > asked.GLITCHES * labels.count():
        raise table.error(
            f"{name.partition(':')[2]} is asked several times in one classification, as about each"
            " thing that was drawn, so it gives no label to a subject. Name another with --label."
        )
    # A workflow branches, so a blank is a question that was not shown. No ticks are `[]`.
    skip = (
        pl.when(~ours)
        .then(pl.lit("another workflow"))
        .when(labels.is_null() | labels.is_in([_LOST, _TWICE]))
        .then(labels.fill_null("blank label"))
    )
    base = base.with_columns(time=table.cells(rows, "created_at"), skip=skip)
    if options.classes is None and name not in catalogues:
        dated = pl.DataFrame({"version": table.cells(rows, "workflow_version"), "label": labels})
        _refuse_rewording(table, dated.filter(base["skip"].is_null()))
    answers = asked.stacked(base, questions, [name], {name: labels.set(~gold, None)})
    batches = asked.kept(table, answers, options, account)
    return Answers(batches, "zooniverse", about(task, worker, name.lstrip(":")), name, task=task)


def _refuse_rewording(table: Table, answers: pl.DataFrame) -> None:
    """The export gives each answer as its version worded it, so a new wording is a new class."""
    by_version: defaultdict[str, Counter[str]] = defaultdict(Counter)
    spelling: dict[str, str] = {}
    for version, text, count in answers.drop_nulls().group_by(answers.columns).len().iter_rows():
        for label in [text] if (ticks := bracketed(text)) is None else ticks:
            spelling[class_key(label)] = label
            by_version[version][class_key(label)] += count
    before, after = Counter[str](), sum(by_version.values(), Counter[str]())
    n_labels = len(after)
    for version in sorted(by_version, key=lambda text: [part.zfill(9) for part in text.split(".")]):
        gone = Counter({key: n for key, n in before.items() if key not in after})
        new = Counter({key: n for key, n in after.items() if key not in before})
        if gone and new:
            share = before.total() / (before.total() + after.total())
            chance = share ** max(gone.values()) * (1 - share) ** max(new.values())
            replaced = len(gone) == len(before) > 1 and len(new) == len(after) > 1
            old_words, new_words = (
                [set(names.words(key)) for key, _ in side.most_common(20)] for side in (gone, new)
            )
            extended = any(a < b or b < a for a, b in product(old_words, new_words) if a and b)
            if chance * n_labels**2 < _BY_CHANCE or replaced or extended:
                raise table.error(
                    f"the answers {listed(sorted(map(spelling.__getitem__, gone)))} end, and"
                    f" {listed(sorted(map(spelling.__getitem__, new)))} begin, at version {version}"
                    " of the workflow. If they were reworded, spell them alike in the file."
                    " Otherwise name the classes to read with --classes."
                )
        before += by_version[version]
        after -= by_version[version]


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
    if not items and isinstance(value, list) and _LOST in value:
        return [item for item in value if item != _LOST] or _LOST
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
            "it holds no answers that choose a class there, and drawings are not labels, nor are"
            " questions about one mark. Name a question task with --label."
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
