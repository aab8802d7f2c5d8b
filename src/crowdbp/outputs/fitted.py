"""A question with its posterior, from which every output is made."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, cast

from crowdbp.analysis import doubts
from crowdbp.analysis.review.claims import every_claim
from crowdbp.analysis.review.precision import Accepted, accept
from crowdbp.analysis.review.sample import Sample, sample_of
from crowdbp.data.beliefs import Beliefs
from crowdbp.data.question import Question, Series
from crowdbp.data.scale import Scores
from crowdbp.engine.posterior import Posterior
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.errors import InputError
from crowdbp.io.saved.join import Joined, state_of
from crowdbp.io.saved.state import State
from crowdbp.models.fitting import fit_notices
from crowdbp.options import FitOptions, TableOptions
from crowdbp.runtime.arrays import Ints
from crowdbp.runtime.progress import log

if TYPE_CHECKING:
    from crowdbp.analysis.estimates import Estimator
    from crowdbp.analysis.workers import Ratings
    from crowdbp.analysis.workers.habits import Habits
    from crowdbp.models.scale.fit import ScalePosterior


@dataclass(frozen=True, eq=False)
class Fitted:
    """After a warm start, tables of tasks cover the new batch, and those of workers every one."""

    question: Question  # the batch
    every_batch: Posterior  # the batch's tasks come first
    options: TableOptions
    notices: list[str]  # of reading and of fitting
    joined: Joined | None = None
    remote_ids: Callable[[Ints], Series] | None = None  # where the tasks stay on a cluster's nodes

    @classmethod
    def of(
        cls,
        question: Question,
        posterior: Posterior,
        options: FitOptions,
        joined: Joined | None = None,
    ) -> "Fitted":
        """Logs the notices of fitting."""
        for notice in (notices := fit_notices(posterior, options)):
            log.warning("%s", f"{question.name}: {notice}" if question.name else notice)
        tables = options.only(TableOptions)
        return cls(question, posterior, tables, question.notices + notices, joined)

    @cached_property
    def posterior(self) -> Posterior:
        """Of the batch's tasks alone."""
        if self.joined is None:
            return self.every_batch
        return self.every_batch.first(self.question.graph.n_tasks)

    @cached_property
    def beliefs(self) -> Beliefs:
        return self.posterior.beliefs()

    @cached_property
    def ratings(self) -> "Ratings":
        from crowdbp.analysis.workers import rate_workers  # late, since few runs need it

        return rate_workers(self.every_batch)

    @property
    def on_scale(self) -> "ScalePosterior":
        """`posterior`, for a question with a scale."""
        return cast("ScalePosterior", self.posterior)

    @cached_property
    def scores(self) -> Scores:
        return self.on_scale.scores()

    @cached_property
    def habits(self) -> "Habits":
        from crowdbp.analysis.workers.habits import habits_of

        return habits_of(cast("ScalePosterior", self.every_batch))

    @cached_property
    def sample(self) -> Sample:
        """The gold, as far as it stands for the other tasks."""
        q = self.question
        return sample_of(self.posterior, q.width, q.draws, lambda i: self.task_columns(i)["task"])

    @cached_property
    def accepted(self) -> Accepted:
        q, precision = self.question, self.options.precision
        assert precision is not None
        if q.scale and not q.scale.labelled:
            raise InputError(
                f"--precision needs labels, and the scale {q.scale} gives only scores."
            )
        if q.scale and self.sample.size and not self.posterior.calibrated:
            raise InputError("--precision needs gold that is on the same scale as the answers.")
        return accept(every_claim(self.posterior, q.width), self.sample, precision)

    @cached_property
    def estimator(self) -> "Estimator":
        from crowdbp.analysis.estimates import Estimator, Groups

        q, shards = self.question, cast(LocalShards, self.posterior.shards)
        groups = Groups.of(q.task_table.select(self.options.by), q.n_tasks)
        return Estimator(q, Shard.join(shards.pieces), self.sample, groups)

    def doubtful_answers(self, limit: int) -> doubts.Doubts:
        if not self.question.scale:
            return doubts.doubtful_answers(self.posterior, limit)
        from crowdbp.analysis.scale_doubts import doubtful_answers

        return doubtful_answers(self.on_scale, limit)

    def doubtful_gold(self, limit: int) -> doubts.Doubts:
        if not self.question.scale:
            return doubts.doubtful_gold(self.posterior, limit)
        from crowdbp.analysis.scale_doubts import doubtful_gold

        return doubtful_gold(self.on_scale, limit)

    def state(self) -> State:
        return self.joined.state if self.joined else state_of(self.question)

    def task_columns(self, codes: Ints) -> dict[str, Series]:
        """The columns that name these tasks of the graph, in any table."""
        question = self.question
        columns = {"task": self.remote_ids(codes) if self.remote_ids else question.tasks[codes]}
        if question.options is not None:
            columns["option"] = question.options[codes % question.width]
        return columns
