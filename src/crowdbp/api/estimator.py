"""`aggregate` in the shape of crowd-kit's estimators, so that its users change one line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import narwhals as nw
import numpy as np

from crowdbp.api.aggregate import aggregate
from crowdbp.data.prior import Prior
from crowdbp.errors import InputError
from crowdbp.outputs.tables import class_probabilities
from crowdbp.result import Result

COLUMNS = ["task", "worker", "label"]


@dataclass(eq=False)
class BeliefPropagation:
    """Takes and gives pandas. The settings are those of `crowdbp.aggregate`.

    After `fit`, `result_` is the full Result, and `labels_`, `probas_` and `skills_` are as in
    crowd-kit.
    """

    model: str = "auto"
    prior: str | Prior | None = None
    classes: Sequence[Any] | None = None
    threads: int | None = None
    seed: int = 0

    def fit(self, data: Any, true_labels: Any = None) -> Self:
        """Fit to a frame of `task`, `worker` and `label`. `true_labels` is indexed by task."""
        if not nw.dependencies.is_pandas_dataframe(data):
            raise InputError("BeliefPropagation takes a pandas frame. Use crowdbp.aggregate.")
        if missing := [name for name in COLUMNS if name not in data.columns]:
            raise InputError(f"The frame needs a column called {missing[0]}. Rename one to that.")
        self.result_: Result = aggregate(
            data[COLUMNS],
            self.model,
            None if true_labels is None or len(true_labels) == 0 else true_labels,
            self.prior,
            self.classes,
            probabilities=False,
            threads=self.threads,
            seed=self.seed,
        )
        return self

    def fit_predict(self, data: Any, true_labels: Any = None) -> Any:
        return self.fit(data, true_labels).labels_

    def fit_predict_proba(self, data: Any, true_labels: Any = None) -> Any:
        return self.fit(data, true_labels).probas_

    @property
    def labels_(self) -> Any:
        """A Series named `agg_label`, indexed by `task`."""
        return self._result.labels.set_index("task")["label"].rename("agg_label")

    @property
    def probas_(self) -> Any:
        """A frame indexed by `task`, with a column for each class."""
        import pandas as pd

        question, beliefs = self._result.fitted.question, self._result.fitted.beliefs
        return pd.DataFrame(
            class_probabilities(beliefs, *beliefs.best()[1:]).T.astype(np.float64),
            index=pd.Index(question.tasks.to_native(), name="task"),
            columns=pd.Index(question.classes.to_native(), name="label"),
            copy=False,
        )

    @property
    def skills_(self) -> Any:
        """Each worker's accuracy: a Series named `skill`, indexed by `worker`."""
        return self._result.workers.set_index("worker")["accuracy"].astype(float).rename("skill")

    @property
    def _result(self) -> Result:
        if not hasattr(self, "result_"):
            raise AttributeError("This BeliefPropagation is not fitted yet. Call fit first.")
        return self.result_
