"""Amazon's crowd forms, which MTurk and SageMaker Ground Truth share."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdbp.io.columns import texts
from crowdbp.io.layouts.questions import Questions
from crowdbp.io.table import matching
from crowdbp.options import ReadOptions

Buttons = dict[str, pl.Series]  # by field, whether it was pressed, or null where it was not shown


def form_fields(content: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What an Amazon crowd form submits, by dotted names. Boxes and spans are left out."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from form_fields(value, f"{path}.{key}" if path else key)
    elif not isinstance(content, list) or all(isinstance(item, str) for item in content):
        yield path, content


def join_buttons(fields: Questions, options: ReadOptions) -> Questions:
    """A crowd form has a true/false field for each button. Make each group one list of ticks."""
    named: defaultdict[str, Buttons] = defaultdict(dict)
    for field, cells in fields.items():
        lower = cells.str.to_lowercase()
        name, _, value = field.partition(".")
        if value and lower.null_count() < len(lower) and lower.is_in(["true", "false"]).all():
            named[name][field] = lower == "true"
    questions = dict(fields)
    lone: Buttons = {}

    def join(question: str, buttons: Buttons, part: int) -> None:
        for field in buttons:
            del questions[field]
        questions[question] = _ticks({f.split(".", 1)[part]: on for f, on in buttons.items()})

    for name, buttons in named.items():
        if len(buttons) > 1:
            join(name, buttons, 1)
        else:
            lone |= buttons
    for question, buttons in _groups(lone, options, "choice" not in questions).items():
        join(question, buttons, 0)
    return questions


def _groups(lone: Buttons, options: ReadOptions, may_be_choice: bool) -> dict[str, Buttons]:
    """The questions among buttons with a name each (`cat.on`, `dog.on`), as --label calls them."""
    label = options.label or ""
    parts = [part.strip().removeprefix("Answer.") for part in label.split(",")]
    spelled = [part if "." in part else f"{part}.*" for part in parts]
    if named := {field: lone[field] for field in matching(list(lone), ",".join(spelled))}:
        is_one = options.multi_select or (len(named) > 1 and len(_exclusive(named)) == 1)
        return {label: named} if is_one else {}
    groups = [lone] if options.multi_select else _exclusive(lone)
    if len(groups) == 1 and len(lone) > 1 and may_be_choice:
        return {"choice": lone}
    if len({re.sub(r"\d+", "", field) for field in lone}) == 1:
        return {}  # a box for each of several inputs, of which some may never be ticked together
    return {",".join(group): group for group in groups if len(group) > 1}


def _exclusive(buttons: Buttons) -> list[Buttons]:
    """Groups in which no two are ever pressed together. The most pressed are placed first."""
    groups: list[list[str]] = []
    taken: list[pl.Series] = []  # the rows in which each group has a press
    for field in sorted(buttons, key=lambda field: -buttons[field].sum()):
        on = buttons[field].fill_null(False)
        place = next((i for i, rows in enumerate(taken) if not (rows & on).any()), len(groups))
        if place == len(groups):
            groups.append([])
            taken.append(on)
        groups[place].append(field)
        taken[place] |= on
    return [{field: buttons[field] for field in sorted(group)} for group in groups]


def _ticks(options: Buttons) -> pl.Series:
    buttons = pl.DataFrame({str(j): on for j, on in enumerate(options.values())})
    quoted = texts([[option] for option in options]).str.slice(1).str.strip_suffix("]")
    ticks = [pl.when(pl.nth(j)).then(pl.lit(text)) for j, text in enumerate(quoted)]
    listing = "[" + pl.concat_str(ticks, separator=", ", ignore_nulls=True) + "]"
    return buttons.select(pl.when(pl.any_horizontal(pl.all().is_not_null())).then(listing))[:, 0]
