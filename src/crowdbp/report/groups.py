"""The report's chart of groups: a dot and an interval each, for the score or for each class."""

import math
from typing import Any, NamedTuple

import numpy as np

from crowdbp.outputs.estimates import basis, class_names
from crowdbp.outputs.fitted import Fitted
from crowdbp.report.words import shortened
from crowdbp.runtime.arrays import Floats, Ints

GROUPS, CLASSES = 60, 6  # the most that are shown, which are the largest


class Bar(NamedTuple):
    name: str
    tasks: int
    gold: int
    figures: list[str]  # the estimate and its two ends
    places: list[float]  # the same, from 0 to 1 along the axis


class Chart(NamedTuple):
    name: str | None  # of the class
    ends: list[str]
    overall: Bar
    bars: list[Bar]


def group_facts(fitted: Fitted) -> dict[str, Any] | None:
    if not fitted.options.by:
        return None
    found, names = fitted.estimator, class_names(fitted)
    sizes, overall = found.groups.sizes, found.estimates[0, -1]
    shown = np.argsort(-sizes, kind="stable")[:GROUPS]
    columns = np.argsort(-overall, kind="stable")[:CLASSES]
    return {
        "by": shortened(" and ".join(fitted.options.by)),
        "basis": basis(fitted),
        "opinion": bool(fitted.sample.flaw),
        "charts": [_chart(fitted, names[c], found.estimates[:, :, c], shown) for c in columns],
        "cut": len(shown) < len(sizes) or len(columns) < len(names),
    }


def _chart(fitted: Fitted, name: str | None, figures: Floats, shown: Ints) -> Chart:
    found = fitted.estimator
    rows = np.r_[-1, shown[np.argsort(-figures[0, shown], kind="stable")]]
    low, high = figures[1, rows].min(), figures[2, rows].max()
    length = high - low or 1.0
    digits = max(0, 2 - math.floor(math.log10(length * 2)))

    def text(number: float) -> str:
        return f"{number:z,.{digits}f}" if name is None else f"{number:.1%}"

    names = [*found.groups.names(), "All tasks"]
    tasks, gold = (np.r_[counts, counts.sum()] for counts in (found.groups.sizes, found.gold))
    overall, *bars = (
        Bar(
            shortened(names[row]),
            int(tasks[row]),
            int(gold[row]),
            list(map(text, figures[:, row])),
            ((figures[:, row] - low) / length).tolist(),
        )
        for row in rows
    )
    return Chart(name and shortened(name), [text(low), text(high)], overall, bars)
