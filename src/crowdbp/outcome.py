"""What a fitted model says about tasks and workers. Each table is made when first asked for."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.engine.posterior import Posterior
from crowdbp.findings import Findings
from crowdbp.fitting import Fitted
from crowdbp.io.columns import Series
from crowdbp.io.crowd import Crowd
from crowdbp.io.multi_select import fold
from crowdbp.runtime.arrays import Ints
from crowdbp.summary import describe_fit, describe_input
from crowdbp.tabulate import labels_table, pick


class Outcome(Findings):
    """After a warm start, tables of tasks cover the new batch, and tables of workers all batches.

    Tables are of the kind that went in, and Polars for files.
    """

    def __init__(self, fitted: Fitted, probabilities: bool | None = None, doubts: int = 100):
        self.fitted, self.every_batch = fitted, fitted.posterior
        self._probabilities, self._doubts = probabilities, doubts

    @cached_property
    def labels(self) -> Any:
        """A row a task: task, label, confidence, answers, tie, and p_<class> for each class."""
        crowd = self.crowd
        if crowd.options is not None:
            return fold(crowd, self.beliefs).to_native()
        answers = crowd.graph.answers_per_task()
        return labels_table(
            crowd.tasks, crowd.classes, answers, self.beliefs, self._probabilities
        ).to_native()

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Counts, what the model found, the expected accuracy and agreement, as JSON values."""
        fitted, read = self.fitted, self.fitted.crowd
        known = self.crowd.graph.gold.reshape(read.n_tasks, -1)[:, 0] >= 0
        classes = self.crowd.classes if read.options is None else read.options
        summary = {
            **describe_input(read, classes, read.n_tasks, read.n_answers, int(known.sum())),
            **describe_fit(self.posterior),
            "warm_start": fitted.joined.counts if fitted.joined else None,
            "notices": self.notices,
        }
        if read.options is not None and not known.all():  # a set is right if every option is
            sets = np.asarray(self.labels["confidence"])[~known]
            summary["expected_accuracy"] = float(sets.mean())
        return summary

    @property
    def notices(self) -> list[str]:
        """What was merged, skipped or assumed on the way."""
        return list(self.fitted.notices)

    # The same in codes, for the report and the estimator.

    @cached_property
    def crowd(self) -> Crowd:
        """The batch, with whatever a warm start knows of its tasks, workers and classes."""
        crowd, joined = self.fitted.crowd, self.fitted.joined
        if joined is None:
            return crowd
        graph = joined.state.graph.part(0, crowd.graph.n_tasks)
        return replace(crowd, graph=graph, workers=joined.workers, classes=joined.classes)

    @cached_property
    def beliefs(self) -> Beliefs:
        return self.posterior.beliefs()

    @cached_property
    def posterior(self) -> Posterior:
        """The batch's tasks alone."""
        return self.every_batch.first(self.crowd.graph.n_tasks)

    def _task(self, codes: Ints) -> dict[str, Series]:
        columns, options = {"task": pick(self.crowd.tasks, codes)}, self.crowd.options
        if options is not None:
            columns["option"] = pick(options, codes % len(options))
        return columns
