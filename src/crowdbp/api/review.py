"""The call that draws tasks for a person to decide."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from crowdbp.analysis.review.claims import every_claim
from crowdbp.analysis.review.draw import chances
from crowdbp.api.fitting import inputs_of, result_of
from crowdbp.errors import InputError
from crowdbp.io.account import counted
from crowdbp.io.inputs import Source
from crowdbp.io.side_tables.lookups import holds_decisions
from crowdbp.io.writing.tabulate import Frame
from crowdbp.io.writing.write import Outputs
from crowdbp.options import ReviewOptions, takes
from crowdbp.outputs.fitted import Fitted
from crowdbp.outputs.review import sheet, undecided
from crowdbp.result import Result
from crowdbp.runtime.progress import step


@dataclass(frozen=True)
class Review:
    """`sheet` has a row a task, with an empty `decision`. Once filled, it is given as `gold`."""

    sheet: Any
    advice: list[str]

    def __repr__(self) -> str:
        return "\n  ".join(["crowdbp.Review", *self.advice])


@takes(ReviewOptions)
def review(answers: Any, options: ReviewOptions) -> Review:
    """Draw the tasks most worth a person's time, each with a chance that the sheet records.

    `answers` are as `aggregate` takes them, or the result of that call. Tasks that have gold are
    not drawn, so for another round give the sheets so far as `gold`.

    Raises `InputError` if the input cannot be used. The message says why, and what to do.
    """
    path = options.output
    inputs = (
        answers.inputs if isinstance(answers, Result) else inputs_of(Source.of(answers), options)
    )
    with Outputs([path], inputs, [path]) as outputs:
        if path is not None and holds_decisions(Path(path).expanduser()):
            raise InputError(
                f"{path} holds decisions, which would be lost. Give it to --gold, and write the"
                " next round to another file."
            )
        result = result_of(answers, options, "seed")
        step("Drawing tasks")
        budgets = _share_out(int(options.budget), result.questions)
        drawn = result.table(partial(_sheet, budgets, options))
        if path is not None:
            outputs.table(path, drawn)
    return Review(drawn, _advice(budgets, options))


def _sheet(budgets: dict[Fitted, int], options: ReviewOptions, fitted: Fitted) -> Frame:
    return sheet(fitted, budgets[fitted], float(options.even), int(options.seed))


def _share_out(budget: int, questions: list[Fitted]) -> dict[Fitted, int]:
    """Evenly, since each question is measured by its own rows."""
    room = {fitted: len(undecided(fitted.question)) for fitted in questions}
    if not any(room.values()):
        raise InputError("Every task has gold already, so there is nothing to review.")
    budgets: dict[Fitted, int] = {}
    for fitted in sorted(questions, key=room.__getitem__):
        budgets[fitted] = min(room[fitted], budget // (len(room) - len(budgets)))
        budget -= budgets[fitted]
    return budgets


def _advice(budgets: dict[Fitted, int], options: ReviewOptions) -> list[str]:
    drawn, found, by_luck = sum(budgets.values()), 0.0, 0.0
    for fitted, budget in budgets.items():
        if budget and fitted.posterior.calibrated and not fitted.question.scale:
            claims = every_claim(fitted.posterior, fitted.question.width)
            doubt = claims.doubt[~claims.known]
            found += float(chances(doubt, budget, options.even) @ doubt)
            by_luck += budget * float(np.mean(doubt))
    said = f"Drew {counted(drawn, 'task')}" + ", which is all that lack gold" * (
        drawn < options.budget
    )
    if found >= by_luck + 1:
        said += (
            f", of which about {found:,.0f} should be mislabelled ({by_luck:,.0f} if drawn evenly)"
        )
    return [
        f"{said}.",
        "Write the right answer under decision on each row, also where the label is right, and"
        " give the sheet to --gold. If time runs out, stop anywhere: the rows are in random order.",
    ]
