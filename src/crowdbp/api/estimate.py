"""The call that gives class shares or mean scores, overall and by group."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from crowdbp.api.fitting import fit_answers, inputs_of
from crowdbp.io.account import by_question
from crowdbp.io.inputs import Source
from crowdbp.options import EstimateOptions, OutputOptions, takes
from crowdbp.outputs.estimates import basis, summary_of_estimates
from crowdbp.result import Result, deliver, delivering
from crowdbp.runtime.progress import log

SAID = 5  # classes


class Estimates:
    """Start with `.estimates` and `.differences`. `.result` is the fit that they are read off."""

    def __init__(self, result: Result) -> None:
        self.result = result

    @property
    def estimates(self) -> Any:
        """A row a group and class: tasks, gold, and the estimate with its 90% interval."""
        return self.result.estimates

    @property
    def differences(self) -> Any:
        """A row for each two groups and class: the first less the second, with its interval."""
        return self.result.differences

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What the figures describe, and those of all the tasks together, as JSON values."""
        each = {f.question.name: summary_of_estimates(f) for f in self.result.questions}
        return {"questions": each} if self.result.several else each[None]

    def sentences(self) -> list[str]:
        return list(_sentences(self.summary))

    def __repr__(self) -> str:
        return "\n  ".join(["crowdbp.Estimates", *self.sentences()])


@takes(EstimateOptions)
def estimate(answers: Any, options: EstimateOptions) -> Estimates:
    """Estimate each class's share, or the mean score, with intervals that gold makes trustworthy.

    `answers` are as `aggregate` takes them. Without `gold` that is a random sample or a filled
    review, the figures describe only the workers' opinion, and a warning says so.

    Raises `InputError` if the input cannot be used. The message says why, and what to do.
    """
    source, wanted = Source.of(answers), options.only(OutputOptions)
    with delivering(wanted, inputs_of(source, options)) as outputs:
        found = Estimates(fit_answers(source, options))
        deliver(found.result, wanted, outputs, summary=found.summary)
    questions = found.result.questions
    for notice in by_question(
        {f.question.name: [basis(f)] * bool(f.sample.flaw) for f in questions}
    ):
        log.warning("%s", notice)
    return found


def _sentences(summary: dict[str, Any]) -> Iterator[str]:
    for name, own in summary.get("questions", {}).items():
        yield from (f"{name}: {sentence}" for sentence in _sentences(own))
    if "questions" in summary:
        return
    opinion = summary["describes"] == "opinion"
    for row in sorted(summary["overall"], key=lambda row: -row["estimate"])[:SAID]:
        form = "#.4g" if row["class"] is None else ".1%"
        estimate, low, high = (format(row[key], form) for key in ("estimate", "low", "high"))
        what = "Mean score" if row["class"] is None else f"Share of {row['class']}"
        what += ", in the workers' opinion" * opinion
        yield f"{what}: {estimate} (90% interval {low} to {high})."
    if not opinion:
        yield summary["basis"]
