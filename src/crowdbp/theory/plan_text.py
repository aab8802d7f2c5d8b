"""A plan's conclusion, in words."""

from typing import Any

from crowdbp.io.account import counted
from crowdbp.theory.limits import MAX_PER_TASK

FEW_GOLD = 50
FEW_TASKS = 100


def describe(summary: dict[str, Any]) -> str:
    return "\n".join([*_crowd(summary), *_verdict(summary), *_cautions(summary), *_side(summary)])


def _crowd(summary: dict[str, Any]) -> list[str]:
    workers = (
        f"are right {summary['mean_accuracy']:.0%} of the time among {summary['classes']:,} classes"
        f" and give about {counted(summary['per_worker'], 'answer')} each."
    )
    if not (pilot := summary["pilot"]):
        return [f"Workers {workers}"]
    low, high = pilot["ceiling_range"]
    return [
        f"From a pilot of {counted(pilot['tasks'], 'task')} ({pilot['gold_tasks']:,} with gold):"
        f" on easy tasks, workers {workers}",
        "Some tasks are hard, so however many answers you buy, accuracy levels off near"
        f" {_percent(pilot['ceiling'])} (likely {_percent(low)} to {_percent(high)}).",
    ]


def _verdict(summary: dict[str, Any]) -> list[str]:
    if summary["target"] is None:
        return []
    target = f"{100 * summary['target']:.4g}%"
    if not summary["per_task"]:
        pilot = summary["pilot"]
        doubt = "probably " if pilot and summary["target"] < pilot["ceiling_range"][1] else ""
        return [
            f"{target} accuracy is {doubt}out of reach, even with {MAX_PER_TASK} answers a task."
            " Lower the target, or find better workers or clearer instructions."
        ]

    def costing(cost: float | None) -> str:
        if cost is None:
            return ""
        amount = f"{cost:,.2f}" if cost >= 1 else f"{cost:.3g}"
        return f", costing {amount} for {counted(summary['tasks'], 'task')}"

    by_vote = summary["majority_per_task"] or f"more than {MAX_PER_TASK}"
    return [
        f"For {target} accuracy, buy {counted(summary['per_task'], 'answer')} a task"
        f"{costing(summary['cost'])}.",
        f"Majority vote would need {by_vote}{costing(summary['majority_cost'])}.",
    ]


def _cautions(summary: dict[str, Any]) -> list[str]:
    if not (pilot := summary["pilot"]):
        return [
            "These errors and the lower bound hold under the model: workers err independently and"
            " all tasks are equally hard. Real crowds level off sooner, so check with a pilot."
        ]
    lines = ["These errors and the lower bound hold under the model fitted to the pilot."]
    if pilot["beats_model"]:
        lines = [
            f"The pilot's own labels reach {_percent(pilot['accuracy'])} with"
            f" {counted(pilot['per_task'], 'answer')} a task, which is more than the planner's"
            " model explains. The plan goes by that figure, so keep the same workers and gold."
        ]
    if pilot["tasks"] < FEW_TASKS:
        lines.append(f"With under {FEW_TASKS} tasks in the pilot, much of this plan is assumption.")
    if pilot["gold_tasks"] < FEW_GOLD:
        lines.append(
            "Only gold shows tasks on which workers agree and are wrong, so the plan may be far too"
            f" hopeful. Give --gold for {FEW_GOLD} or more random tasks."
        )
    if (summary["per_task"] or 0) > pilot["workers"]:
        lines.append(
            f"The pilot has {counted(pilot['workers'], 'worker')}: the plan assumes that more like"
            " them can be found."
        )
    if pilot["multi_select"]:
        lines.append("Accuracy here is that of one option, not of a task's whole set.")
    return lines


def _side(summary: dict[str, Any]) -> list[str]:
    if summary["mean_accuracy"] > 1 / summary["classes"] + 1e-9:
        return []
    return ["On average these workers are no better than chance. Use gold to tell who is right."]


def _percent(share: float) -> str:
    """Never rounded up to a promise of 100%."""
    return f"{min(share, 0.99):.0%}"
