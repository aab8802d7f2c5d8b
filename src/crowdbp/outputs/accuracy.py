"""What the summary says of how right the labels are, and of those that --precision accepts."""

from typing import Any

from crowdbp.analysis.review.label_accuracy import label_accuracy
from crowdbp.analysis.review.sample import ABSENT
from crowdbp.io.account import counted
from crowdbp.io.writing.tabulate import Frame, table
from crowdbp.outputs.fitted import Fitted

BASES = {
    "measured": "That is measured on the gold.",
    "estimate": "That is an estimate, which crowdbp review can turn into a measurement.",
}


def accuracy_summary(fitted: Fitted, claim: float | None) -> dict[str, Any]:
    """`claim` is the model's own figure."""
    keys = ("expected_accuracy", "accuracy_low", "accuracy_high", "accuracy_basis")
    if claim is None:
        return dict.fromkeys(keys) | {"gold_unused": None}
    sample = fitted.sample
    *figures, measured = label_accuracy(claim, sample)
    found = dict(zip(keys, [*figures, "measured" if measured else "estimate"], strict=True))
    return found | {"gold_unused": None if sample.flaw == ABSENT else sample.flaw}


def precision_summary(fitted: Fitted) -> dict[str, Any] | None:
    if fitted.options.precision is None:
        return None
    accepted = fitted.accepted
    return {
        "asked": fitted.options.precision,
        "accepted": accepted.count,
        "others": fitted.sample.rest - accepted.count,
        "least_confidence": accepted.least_confidence,
        "more_gold": accepted.more_gold,
        "then_accepted": accepted.then_accepted,
    }


def with_accepted(labels: Frame, fitted: Fitted) -> Frame:
    if fitted.options.precision is None:
        return labels
    accepted, columns = fitted.accepted.tasks.copy(), {c.name: c for c in labels.iter_columns()}
    names = list(columns)
    names.insert(names.index("confidence") + 1, "accepted")
    return table(labels["task"], **{name: columns.get(name, accepted) for name in names})


def precision_sentence(found: dict[str, Any]) -> str:
    asked, open_ = f"{100 * found['asked']:g}%", found["accepted"] + found["others"]
    if not open_:
        return "Every label is gold, and so is accepted."
    if found["accepted"]:
        return (
            f"Accepted {found['accepted']:,} of the {counted(open_, 'label')} without gold, those"
            f" of confidence {found['least_confidence']:.6g} and up. The gold shows, with 90%"
            f" confidence, that at least {asked} of them are right."
        )
    said = f"No label without gold is accepted, since no gold shows that {asked} of any are right."
    if not found["more_gold"]:
        return (
            f"{said} More gold is unlikely to show it, short of deciding most of the tasks. Ask for"
            " a lower --precision, or get better answers."
        )
    return (
        f"{said} About {found['more_gold']:,} more gold labels, drawn at random, should let in some"
        f" {found['then_accepted']:,}: crowdbp review --budget {found['more_gold']} --even 1."
    )
