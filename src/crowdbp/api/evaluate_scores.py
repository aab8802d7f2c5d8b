"""Compares scores on a scale with the truth."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from crowdbp.data.scale import Scale
from crowdbp.errors import InputError
from crowdbp.io.account import Account
from crowdbp.io.cleaning.ratings import mean_ratings
from crowdbp.runtime.arrays import Floats
from crowdbp.runtime.progress import log


@dataclass(frozen=True)
class ScoreEvaluation:
    """Figures over the tasks that both tables have. What the scores cannot give is None."""

    tasks: int
    unlabelled: int  # tasks of the truth that have no score
    rmse: float  # the root mean square error
    mae: float  # the mean absolute error
    bias: float  # the mean of score less truth
    correlation: float | None  # Pearson's
    rank_correlation: float | None  # Spearman's
    coverage: float | None  # the share of the 90% intervals that hold the truth
    accuracy: float | None  # the share of labels that are the level nearest to the truth

    @property
    def summary(self) -> dict[str, Any]:
        """All of it as JSON values."""
        return dict(vars(self))


def scale_of(scores: pl.DataFrame) -> Scale:
    """The scale that a table of scores shows by its columns of probabilities."""
    levels = [column.removeprefix("p_") for column in scores.columns if column.startswith("p_")]
    return Scale.parse(levels) if len(levels) > 1 else Scale()


def evaluate_scores(
    ours: pl.DataFrame, truth: pl.Series, scale: Scale, unlabelled: int, names: tuple[str, str]
) -> ScoreEvaluation:
    """The tables are matched row for row, and `names` are what messages call them."""
    account = Account()
    said, true = (
        mean_ratings(cells, scale, name, account)
        for cells, name in zip((ours["label"], truth), names, strict=True)
    )
    for notice in account.notices:
        log.warning("%s", notice)
    if not (both := ~np.isnan(said + true)).any():
        raise InputError(f"{names[1]} has a number for no task that has a score. Check the files.")
    unlabelled += int(np.count_nonzero(np.isnan(said) & ~np.isnan(true)))
    ours, said, true = ours.filter(both), said[both], true[both]
    coverage = accuracy = None
    if "score_low" in ours and "score_high" in ours:
        low, high = ours["score_low"].to_numpy(), ours["score_high"].to_numpy()
        coverage = float(np.mean((low <= true) & (true <= high)))
    columns = [f"p_{name}" for name in scale.level_names]
    if columns and set(columns) <= set(ours.columns) and scale.is_near(true).all():
        miss = np.abs(scale.levels[ours.select(columns).to_numpy().argmax(1)] - true)
        accuracy = float(np.mean(miss <= np.abs(scale.levels[scale.nearest_level(true)] - true)))
    return ScoreEvaluation(
        tasks=len(true),
        unlabelled=unlabelled,
        rmse=float(np.sqrt(np.mean((said - true) ** 2))),
        mae=float(np.mean(np.abs(said - true))),
        bias=float(np.mean(said - true)),
        correlation=_correlation(said, true),
        rank_correlation=_correlation(*(pl.Series(x).rank().to_numpy() for x in (said, true))),
        coverage=coverage,
        accuracy=accuracy,
    )


def _correlation(a: Floats, b: Floats) -> float | None:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else None
