"""The tables that need only jobs on the shards, and so come the same way from a cluster."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from crowdbp.engine.posterior import Posterior
from crowdbp.io.columns import Series
from crowdbp.io.crowd import Crowd
from crowdbp.runtime.arrays import Ints
from crowdbp.tabulate import pick, table, workers_table

if TYPE_CHECKING:
    from crowdbp.analysis.workers import Ratings


class Findings(ABC):
    """Each table is made when first asked for. What few runs need is imported late."""

    every_batch: Posterior  # `posterior`, and the tasks of any warm start
    _doubts: int

    @property
    @abstractmethod
    def crowd(self) -> Crowd:
        """For the ids of workers and classes."""

    @property
    @abstractmethod
    def posterior(self) -> Posterior:
        """The batch's tasks."""

    @cached_property
    def workers(self) -> Any:
        """A row a worker: answers, accuracy with its 90% interval, verdict, favours, echoes."""
        return workers_table(self.crowd.workers, self.crowd.classes, self.ratings).to_native()

    @property
    def effective_workers(self) -> float | None:
        """How many independent workers the answers on a task are worth, on average."""
        return self.ratings.effective_workers

    @cached_property
    def confusion(self) -> Any:
        """On the tasks labelled `label`, `worker` gave `answer` `count` times."""
        from crowdbp.analysis.confusion import confusion

        found = confusion(self.every_batch)
        return self._table(
            worker=self._worker(found.worker),
            label=self._class(found.label),
            answer=self._class(found.answer),
            count=found.count,
        )

    @cached_property
    def class_confusion(self) -> Any:
        """On the tasks labelled `label`, the whole crowd gave `answer` `count` times."""
        from crowdbp.analysis.confusion import class_confusion

        found = class_confusion(self.posterior)
        return self._table(
            label=self._class(found.label), answer=self._class(found.answer), count=found.count
        )

    @cached_property
    def kappas(self) -> Any:
        """Cohen's kappa of pairs of workers: first, second, shared (tasks), agreement, kappa."""
        from crowdbp.analysis.kappa import cohen_kappas

        found = cohen_kappas(self.every_batch.shards)
        return self._table(
            first=self._worker(found.first),
            second=self._worker(found.second),
            shared=found.shared,
            agreement=found.agreement,
            kappa=found.kappa,
        )

    @cached_property
    def doubtful_answers(self) -> Any:
        """The answers most likely to be wrong: task, worker, answer, likely, chance_wrong."""
        from crowdbp.analysis.review import doubtful_answers

        found = doubtful_answers(self.posterior, self._doubts)
        return self._table(
            **self._task(found.task),
            worker=self._worker(found.worker),
            answer=self._class(found.given),
            likely=self._class(found.likely),
            chance_wrong=found.chance_wrong,
        )

    @cached_property
    def doubtful_gold(self) -> Any:
        """The gold labels that are probably wrong: task, gold, likely, chance_wrong."""
        from crowdbp.analysis.review import doubtful_gold

        found = doubtful_gold(self.posterior, self._doubts)
        return self._table(
            **self._task(found.task),
            gold=self._class(found.given),
            likely=self._class(found.likely),
            chance_wrong=found.chance_wrong,
        )

    @cached_property
    def ratings(self) -> "Ratings":
        from crowdbp.analysis.workers import rate_workers

        return rate_workers(self.every_batch)

    def _table(self, **columns: Any) -> Any:
        return table(self.crowd.tasks, **columns).to_native()

    def _worker(self, codes: Ints | None) -> Series:
        assert codes is not None
        return pick(self.crowd.workers, codes)

    def _class(self, codes: Ints) -> Series:
        return pick(self.crowd.classes, codes)

    @abstractmethod
    def _task(self, codes: Ints) -> dict[str, Series]:
        """The columns that name these tasks of `posterior`."""
