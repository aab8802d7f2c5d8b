"""Fills the templates. They escape every value, and the page holds no script."""

import math
import re
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import narwhals as nw

from crowdbp import __version__
from crowdbp.analysis.review.sample import WHY_NOT
from crowdbp.io.account import counted
from crowdbp.io.columns import as_text
from crowdbp.outputs.accuracy import precision_sentence
from crowdbp.outputs.fitted import Fitted
from crowdbp.outputs.summary import percent, sentences
from crowdbp.report.crowd import ClassFacts, WorkerFacts
from crowdbp.report.groups import group_facts
from crowdbp.report.labels import DOUBTFUL, ROWS, LabelFacts
from crowdbp.report.scale import scale_facts
from crowdbp.report.words import shortened

NOTES, NOTE_LENGTH = 30, 600  # notices quote the user's text, so they are bounded too
QUESTIONS = 30  # the most that are shown in full
PREVIEW_ROWS, PREVIEW_COLUMNS = 5, 11


def report_page(questions: list[Fitted], summary: dict[str, Any], inputs: list[Path]) -> str:
    inputs, each = [path for path in inputs if str(path) != "-"], summary.get("questions", {})
    # Only the name: a folder's path is private, and the page is made to be shared.
    source, parts = shortened(inputs[0].name) if inputs else "", []
    for number, fitted in enumerate(questions[:QUESTIONS], 1):
        part = _part(fitted, each.get(fitted.question.name, summary), inputs, source)
        if each:  # anchors must differ. The user's text is escaped, so it holds no such quote.
            part = re.sub(r'( id="|href="#|"url\(#)', rf"\1q{number}-", part)
        parts.append(part)
    return _template("base.html").render(
        title="Rating report" if all(f.question.scale for f in questions) else "Labelling report",
        source=source,
        summary=summary,
        questions=[(shortened(name), own) for name, own in each.items()],
        parts=parts,
        version=__version__,
    )


def _part(fitted: Fitted, summary: dict[str, Any], inputs: list[Path], source: str) -> str:
    """What the page says of one question."""
    return _template("scale.html" if fitted.question.scale else "page.html").render(
        scale_facts(fitted) if fitted.question.scale else _class_facts(fitted, summary),
        summary=summary,
        groups=group_facts(fitted),
        gold_unused=WHY_NOT.get(summary["gold_unused"]),
        accepted=summary["precision"] and precision_sentence(summary["precision"]),
        source=source,
        alone=fitted.question.name is None,
        notes=_bounded(summary["notes"], inputs),
        notices=_bounded(summary["notices"], inputs),
    )


def _class_facts(fitted: Fitted, summary: dict[str, Any]) -> dict[str, Any]:
    measured = summary["expected_accuracy"] if summary["accuracy_basis"] == "measured" else None
    labels, joined = LabelFacts(fitted, measured), fitted.joined
    # The curve's axis starts at a round figure below the accuracy, and has four equal steps.
    gap = 1 - labels.kept(1).accuracy if labels.count else 1
    span = next(span for span in (0.04, 0.08, 0.2, 0.4, 0.6, 0.8, math.inf) if gap < 0.95 * span)
    return {
        "labels": labels,
        "workers": WorkerFacts(fitted),
        "classes": ClassFacts(fitted, labels.label),
        "any_gold": summary["gold"] or (joined and joined.state.graph.gold.max() >= 0),
        "span": min(span, 1),
        "doubtful": DOUBTFUL,
        "rows": ROWS,
    }


def notebook_card(table: Any, summary: dict[str, Any], inputs: list[Path]) -> str:
    """The summary and the first labels. It styles nothing outside itself."""
    labels = nw.from_native(table, eager_only=True)
    head = labels[:PREVIEW_ROWS, :PREVIEW_COLUMNS]
    columns = [
        [f"{p:.6g}" for p in column]
        if column.name.startswith(("confidence", "score", "p_"))
        else as_text(column).to_list()
        for column in head.iter_columns()
    ]
    return _template("card.html").render(
        sentences=_bounded([*sentences(summary), *summary["notices"]], inputs),
        header=list(map(shortened, head.columns)),
        rows=[list(map(shortened, row)) for row in zip(*columns, strict=True)],
        shape=labels.shape,
    )


def _bounded(notes: list[str], inputs: list[Path]) -> list[str]:
    notes = notes[:NOTES]
    for path in inputs:
        notes = [note.replace(str(path), path.name) for note in notes]
    return [shortened(note, NOTE_LENGTH) for note in notes]


def _roughly(share: float) -> str:
    text = percent(share)
    return {"<": f"under {text[1:]}", ">": f"over {text[1:]}"}.get(text[0], f"about {text}")


@cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crowdbp.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    filters: dict[str, Any] = {
        "percent": percent,
        "roughly": _roughly,
        "counted": counted,
        "number": "{:,}".format,
        "css": "{:.1%}".format,
    }
    environment.filters |= filters
    return environment.get_template(name)
