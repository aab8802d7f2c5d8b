"""The summary of a job, as JSON values and in plain sentences."""

import json
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from crowdbp.analysis.agreement import agreement
from crowdbp.analysis.doubts import expected_accuracy
from crowdbp.analysis.review.sample import WHY_NOT
from crowdbp.data.graph import NO_GOLD
from crowdbp.data.question import Question
from crowdbp.data.scale import number_text
from crowdbp.engine.shards import Shard
from crowdbp.io.account import by_question, counted
from crowdbp.io.columns import Series, as_text, to_polars
from crowdbp.outputs.accuracy import BASES, accuracy_summary, precision_sentence, precision_summary
from crowdbp.outputs.fitted import Fitted


def summary_of(fitted: Fitted) -> dict[str, Any]:
    """It reads the answers through jobs alone, since they may be on a cluster's nodes."""
    q, posterior, joined = fitted.question, fitted.posterior, fitted.joined
    shards, earlier = posterior.shards, joined.counts if joined else {}
    answers = fitted.every_batch.shards.n_answers // q.width - earlier.get("answers", 0)
    agreed = agreement(shards, q.values, len(q.scale.levels) if q.scale else 0)
    return {
        "tasks": shards.n_tasks // q.width,
        "workers": len(q.workers) - earlier.get("workers", 0) if q.has_workers else 0,
        "answers": answers,
        "classes": _classes(q),
        "scale": str(q.scale) if q.scale else None,
        "multi_select": q.options is not None,
        "gold": sum(shards.each(_count_gold)) // q.width,
        "rows_read": answers + sum(q.skipped.values()),
        "skipped": dict(q.skipped),
        "format": q.format,
        "model": posterior.model,
        "converged": bool(posterior.converged),
        "sweeps": int(posterior.sweeps),
        **accuracy_summary(fitted, _accuracy(fitted)),
        "precision": precision_summary(fitted),
        **agreed.summary(),
        "prior": str(posterior.prior) if posterior.prior else None,
        "findings": dict(posterior.findings),
        "notes": list(posterior.notes),
        "warm_start": earlier or None,
        "notices": list(fitted.notices),
    }


def summary_of_all(questions: list[Fitted]) -> dict[str, Any]:
    """With several questions, the counts of the whole job and each question's own summary."""
    if questions[0].question.name is None:
        return summary_of(questions[0])
    each = {fitted.question.name: summary_of(fitted) for fitted in questions}
    asked = [(fitted.question, each[fitted.question.name]) for fitted in questions]
    return {
        "tasks": pl.concat([as_text(q.tasks) for q, _ in asked]).n_unique(),
        # After a warm start, the batch's own workers come first.
        "workers": pl.concat([as_text(q.workers)[: own["workers"]] for q, own in asked]).n_unique(),
        **{key: sum(own[key] for _, own in asked) for key in ("answers", "gold", "rows_read")},
        "skipped": dict(sum((Counter(own["skipped"]) for _, own in asked), Counter())),
        "converged": all(own["converged"] for _, own in asked),
        "notices": by_question({name: own["notices"] for name, own in each.items()}),
        "questions": each,
    }


def _classes(q: Question) -> list[Any]:
    if q.scale is None:
        return _json(q.classes if q.options is None else q.options)
    return (
        list(q.scale.names)
        if q.scale.in_words
        else list(map(json.loads, map(number_text, q.scale.levels)))
    )


def _count_gold(shard: Shard) -> int:
    return int(np.count_nonzero(shard.graph.gold != NO_GOLD))


def _accuracy(fitted: Fitted) -> float | None:
    q = fitted.question
    if q.scale:
        return fitted.on_scale.expected_accuracy()
    if q.options is None:
        return expected_accuracy(fitted.posterior)
    # A set is right if every option is.
    sets = fitted.beliefs.best()[1].reshape(-1, q.width).prod(axis=1, dtype=np.float64)
    sets = sets[q.graph.gold[:: q.width] == NO_GOLD]
    return float(sets.mean()) if len(sets) else None


def sentences(summary: dict[str, Any]) -> list[str]:
    """What someone who ran the job wants to know first."""
    if "questions" in summary:
        asked = counted(len(summary["questions"]), "question")
        said = [f"{asked} on {counted(summary['tasks'], 'task')}."]
        for name, own in summary["questions"].items():
            first, *rest = sentences(own)
            said += [f"{name}: {first}", *(f"  {sentence}" for sentence in rest)]
        return said
    classes = len(summary["classes"])
    kinds = f"{classes:,} class{'es' * (classes > 1)}"
    kinds = counted(classes, "option") if summary["multi_select"] else kinds
    kinds = f"the scale {summary['scale']}" if summary["scale"] else kinds
    workers = counted(summary["workers"], "worker") if summary["workers"] else "unknown workers"
    said = [
        f"{counted(summary['answers'], 'answer')} from {workers} "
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
        low, high = percent(summary["accuracy_low"], 1), percent(summary["accuracy_high"], 1)
        said.append(
            f"Expected accuracy of the labels: {percent(accuracy, 1)} (90% interval {low} to"
            f" {high}). {BASES[summary['accuracy_basis']]}"
        )
        said += [WHY_NOT[summary["gold_unused"]]] if summary["gold_unused"] else []
    if summary["precision"]:
        said.append(precision_sentence(summary["precision"]))
    if summary["krippendorff_alpha"] is not None:
        keys = (
            {"ordinal": "ordinal_alpha", "interval": "interval_alpha"} if summary["scale"] else {}
        )
        keys["nominal"] = "krippendorff_alpha"
        alphas = ", ".join(f"{kind} {summary[key]:.2f}" for kind, key in keys.items())
        said.append(f"Agreement beyond chance (Krippendorff's alpha): {alphas}.")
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
