"""The result of `aggregate`, and the ways to write and show it."""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import narwhals as nw
import polars as pl

from crowdbp.io.account import by_question
from crowdbp.io.columns import to_polars
from crowdbp.io.forms import QUESTION
from crowdbp.io.saved.state import State, pack
from crowdbp.io.writing.tabulate import Frame
from crowdbp.io.writing.write import Outputs
from crowdbp.options import OutputOptions, Target, takes
from crowdbp.outputs import tables
from crowdbp.outputs.accuracy import with_accepted
from crowdbp.outputs.carried import with_task_columns
from crowdbp.outputs.fitted import Fitted
from crowdbp.outputs.stacked import side_by_side, stacked
from crowdbp.outputs.summary import sentences, summary_of_all
from crowdbp.runtime.progress import step


class Result:
    """Labels, workers and a summary: start with `.labels`, `.workers` and `.summary`.

    Each table is made when first asked for, of the kind that went in, or in Polars for files. With
    several questions, each table begins with a column `question`.
    """

    def __init__(
        self, questions: list[Fitted], inputs: dict[Path, str], dormant: Sequence[State] = ()
    ) -> None:
        self.questions = questions
        self.inputs = inputs  # the files that were read, each with the name of its option
        self._dormant = dormant  # a warm start's questions that this batch does not ask

    @cached_property
    def labels(self) -> Any:
        """A row a task: task, label, confidence, answers, tie, and p_<class> for each class.

        On a scale they follow score, score_low and score_high. With `wide`, a column a question.
        """
        if self.several and self.questions[0].options.wide:
            return side_by_side(self._frames(_labels)).to_native()
        return self.long_labels()

    def long_labels(self) -> Any:
        """The labels as they are without `wide`."""
        return self.table(_labels)

    @cached_property
    def workers(self) -> Any:
        """A row a worker: answers, accuracy with its 90% interval, verdict, favours, echoes.

        On a scale: answers, leniency with its interval, range, noise, correlation, weight, verdict.
        """
        return self.table(tables.workers)

    @cached_property
    def confusion(self) -> Any:
        """On the tasks labelled `label`, `worker` gave `answer` `count` times."""
        return self.table(tables.confusion)

    @cached_property
    def class_confusion(self) -> Any:
        """On the tasks labelled `label`, the whole crowd gave `answer` `count` times."""
        return self.table(tables.class_confusion)

    @cached_property
    def kappas(self) -> Any:
        """Cohen's kappa of pairs of workers: first, second, shared (tasks), agreement, kappa."""
        return self.table(tables.kappas)

    @cached_property
    def doubtful_answers(self) -> Any:
        """The answers most likely to be wrong: task, worker, answer, likely, chance_wrong."""
        return self.table(tables.doubtful_answers)

    @cached_property
    def doubtful_gold(self) -> Any:
        """The gold labels that are probably wrong: task, gold, likely, chance_wrong."""
        return self.table(tables.doubtful_gold)

    @cached_property
    def estimates(self) -> Any:
        """Each class's share or the mean score, in each group of `by`, with its 90% interval."""
        from crowdbp.outputs.estimates import estimates

        return self.table(estimates)

    @cached_property
    def differences(self) -> Any:
        """For each two groups of `by`: first, second, and their difference with its interval."""
        from crowdbp.outputs.estimates import differences

        return self.table(differences)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Counts, what the model found, the expected accuracy and agreement, as JSON values."""
        return summary_of_all(self.questions)

    @property
    def notices(self) -> list[str]:
        """What was merged, skipped or assumed on the way."""
        return by_question({fitted.question.name: fitted.notices for fitted in self.questions})

    @property
    def effective_workers(self) -> float | None:
        """How many independent workers the answers on a task are worth, on average."""
        if self.several or self.fitted.question.scale:
            return None
        return self.fitted.ratings.effective_workers

    @takes(OutputOptions)
    def write(self, wanted: OutputOptions) -> None:
        """Write what is named, all or nothing, as the command's options of the same names do."""
        with delivering(wanted, self.inputs) as outputs:
            deliver(self, wanted, outputs)

    def report(self, path: Target | None = None) -> str | None:
        """Write the report, one HTML page that needs no network. Without a path, return it."""
        if path is not None:
            self.write(report=path)
            return None
        from crowdbp.report.page import report_page

        return report_page(self.questions, self.summary, list(self.inputs))

    def save(self, path: Target) -> None:
        """Keep every answer so far, for the `warm_start` of a later batch."""
        self.write(save=path)

    def __repr__(self) -> str:
        return "\n  ".join(["crowdbp.Result", *sentences(self.summary)])

    def _repr_html_(self) -> str:
        from crowdbp.report.page import notebook_card

        return notebook_card(self.labels, self.summary, list(self.inputs))

    @property
    def several(self) -> bool:
        """Whether the job was read as several questions."""
        return self.questions[0].question.name is not None

    @property
    def fitted(self) -> Fitted:
        """The only question."""
        (fitted,) = self.questions
        return fitted

    def states(self) -> list[State]:
        return [*(fitted.state() for fitted in self.questions), *self._dormant]

    def table(self, make: Callable[[Fitted], Frame]) -> Any:
        """What `make` gives for each question, with the columns that are carried."""
        frames = self._frames(make)
        return (stacked(frames) if self.several else frames[""]).to_native()

    def _frames(self, make: Callable[[Fitted], Frame]) -> dict[str, Frame]:
        frames = [(fitted.question, make(fitted)) for fitted in self.questions]
        taken = [QUESTION] * self.several + [c for _, frame in frames for c in frame.columns]
        return {q.name or "": with_task_columns(f, q.task_table, taken) for q, f in frames}


def _labels(fitted: Fitted) -> Frame:
    return with_accepted(tables.labels(fitted), fitted)


def delivering(
    wanted: OutputOptions, inputs: dict[Path, str], folder: Target | None = None
) -> Outputs:
    """Check the outputs' paths now, before any work. The files appear when the block ends."""
    # Only a new state may replace the one that was read.
    state = _real(wanted.save or "")
    read = [path for path, name in inputs.items() if name != "warm_start" or _real(path) != state]
    named = wanted.outputs().values()
    paths, frames = [path for path, _ in named], [path for path, output in named if output.table]
    return Outputs(paths, read, frames, folder)


def deliver(
    result: Result, wanted: OutputOptions, outputs: Outputs, summary: dict[str, Any] | None = None
) -> None:
    """A `summary` stands in for the result's own."""
    for name, (path, output) in wanted.outputs().items():
        step(f"Writing the {name.replace('_', ' ')}".replace("save", "state"))
        if output.table:
            outputs.table(path, getattr(result, name))
        elif name == "report":
            outputs.text(path, result.report() or "")
        elif name == "save":
            ratings = nw.from_native(result.workers, eager_only=True).iter_columns()
            readable = pl.DataFrame({column.name: to_polars(column) for column in ratings})
            outputs.bytes(path, pack(result.states(), readable))
        else:
            outputs.json(path, summary or result.summary)


def _real(path: Target) -> str:
    return os.path.realpath(Path(path).expanduser())
