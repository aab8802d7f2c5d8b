"""The summary of a job, as JSON values and in plain sentences."""

from typing import Any

from crowdbp.analysis.agreement import agreement
from crowdbp.analysis.review import expected_accuracy
from crowdbp.engine.posterior import Posterior
from crowdbp.io.account import counted
from crowdbp.io.columns import Series, as_text, to_polars
from crowdbp.io.crowd import Crowd


def describe_input(
    crowd: Crowd, classes: Series, tasks: int, answers: int, gold: int
) -> dict[str, Any]:
    """The part of the summary that comes of reading. A cluster's crowd cannot count itself."""
    return {
        "tasks": tasks,
        "workers": len(crowd.workers),
        "answers": answers,
        "classes": _json(classes),
        "multi_select": crowd.options is not None,
        "gold": gold,
        "rows_read": answers + sum(crowd.skipped.values()),
        "skipped": dict(crowd.skipped),
        "format": crowd.format,
    }


def describe_fit(fit: Posterior) -> dict[str, Any]:
    """The part of the summary that comes of fitting. It reads the shards through jobs alone."""
    agreed = agreement(fit.shards)
    return {
        "model": fit.model,
        "converged": bool(fit.converged),
        "sweeps": int(fit.sweeps),
        "expected_accuracy": expected_accuracy(fit),
        "krippendorff_alpha": agreed.krippendorff_alpha,
        "fleiss_kappa": agreed.fleiss_kappa,
        "observed_agreement": agreed.observed,
        "prior": str(fit.prior) if fit.prior else None,
        "findings": dict(fit.findings),
        "notes": list(fit.notes),
    }


def sentences(summary: dict[str, Any]) -> list[str]:
    """What someone who ran the job wants to know first."""
    classes = len(summary["classes"])
    kinds = f"{classes:,} class{'es' * (classes > 1)}"
    kinds = counted(classes, "option") if summary["multi_select"] else kinds
    said = [
        f"{counted(summary['answers'], 'answer')} from {counted(summary['workers'], 'worker')} "
        f"on {counted(summary['tasks'], 'task')}, with {kinds}"
        + (f" and {counted(summary['gold'], 'gold label')}." if summary["gold"] else ".")
    ]
    if skipped := summary["skipped"]:
        reasons = ", ".join(f"{reason} ({rows:,})" for reason, rows in skipped.items())
        said.append(f"Skipped {counted(sum(skipped.values()), 'row')}: {reasons}.")
    if earlier := summary["warm_start"]:
        said.append(f"The warm start added {counted(earlier['answers'], 'earlier answer')}.")
    ending = "settled" if summary["converged"] else "had not settled"
    sweeps = f", which {ending} after {counted(summary['sweeps'], 'sweep')}"
    said.append(f"Model: {summary['model']}{sweeps if summary['sweeps'] else ''}.")
    said += summary["notes"]
    if (accuracy := summary["expected_accuracy"]) is not None:
        said.append(f"Expected accuracy of the labels: {percent(accuracy, 1)}.")
    if (alpha := summary["krippendorff_alpha"]) is not None:
        said.append(f"Agreement beyond chance (Krippendorff's alpha): {alpha:.2f}.")
    return said


def percent(share: float, digits: int = 0) -> str:
    """A percentage that rounding never turns into all or nothing."""
    least = 10.0 ** -(digits + 2)
    if 0 < share < least / 2:
        return f"<{least:.{digits}%}"
    if 1 - least / 2 <= share < 1:
        return f">{1 - least:.{digits}%}"
    return f"{share:.{digits}%}"


def _json(ids: Series) -> list[Any]:
    """Whole numbers and truth values stay what they are, and all else becomes text."""
    own = to_polars(ids)
    plain = own.dtype.is_integer() or own.dtype.to_python() is bool
    return (own if plain else as_text(own)).to_list()
