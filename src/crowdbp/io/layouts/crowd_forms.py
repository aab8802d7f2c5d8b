"""Amazon's crowd forms, which MTurk and SageMaker Ground Truth share."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import polars as pl

from crowdbp.io.columns import texts
from crowdbp.io.layouts.questions import Questions


def form_fields(content: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """What an Amazon crowd form submits, by dotted names. Boxes and spans are left out."""
    if isinstance(content, dict):
        for key, value in content.items():
            yield from form_fields(value, f"{path}.{key}" if path else key)
    elif not isinstance(content, list) or all(isinstance(item, str) for item in content):
        yield path, content


def join_buttons(fields: Questions, multi_select: bool) -> Questions:
    """A crowd form has a true/false field for each button. Make each group one list of ticks."""
    groups: defaultdict[str, dict[str, str]] = defaultdict(dict)  # question: option: field
    pressed = {}
    for name, cells in fields.items():
        lower = cells.str.to_lowercase()
        group, _, option = name.partition(".")
        if option and lower.null_count() < len(lower) and lower.is_in(["true", "false"]).all():
            groups[group][option] = name
            pressed[name] = lower == "true"
    # Buttons with a name each (`cat.on`, `dog.on`) are one question if no two are ever pressed.
    lone = {g: field for g, group in groups.items() if len(group) == 1 for field in group.values()}
    if len(lone) > 1 and "choice" not in groups and "choice" not in fields:
        together = pl.DataFrame({field: pressed[field] for field in lone.values()}).sum_horizontal()
        if multi_select or (together <= 1).all():
            groups["choice"] = lone
    questions = dict(fields)
    for group, options in groups.items():
        if len(options) > 1:
            buttons = pl.DataFrame({str(j): pressed[f] for j, f in enumerate(options.values())})
            quoted = texts([[option] for option in options]).str.slice(1).str.strip_suffix("]")
            ticks = [pl.when(pl.nth(j)).then(pl.lit(text)) for j, text in enumerate(quoted)]
            listing = "[" + pl.concat_str(ticks, separator=", ", ignore_nulls=True) + "]"
            shown = pl.any_horizontal(pl.all().is_not_null())
            questions[group] = buttons.select(pl.when(shown).then(listing)).to_series()
            for field in options.values():
                del questions[field]
    return questions
