"""Scores labels against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals as nw
import numpy as np
import polars as pl

from crowdbp.api.evaluate_scores import ScoreEvaluation, evaluate_scores, scale_of
from crowdbp.api.fitting import naming
from crowdbp.errors import InputError
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.cleaning.classes import Classes, merge_spellings
from crowdbp.io.cleaning.gold import as_the_classes
from crowdbp.io.cleaning.ticks import tick_lists
from crowdbp.io.forms import known_by_question, labels_by_question, options_for
from crowdbp.io.inputs import Source
from crowdbp.io.side_tables.lookups import INTERVAL, lined_up, positions, read_labels
from crowdbp.io.writing.tabulate import table
from crowdbp.options import ReadOptions
from crowdbp.result import Result
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.progress import log

FLOOR = 1e-6  # keeps one impossible truth from making the log loss infinite
BINS = 10
SLACK = 0.02  # by which a row's probabilities may miss 1, if they were rounded to two digits
NO_TICKS = "[]"  # how `read_labels` spells an empty set


@dataclass(frozen=True)
class Evaluation:
    """Scores over the tasks that both tables have. What the labels cannot give is None."""

    tasks: int
    unlabelled: int  # tasks of the truth that have no label
    accuracy: float
    macro_f1: float
    log_loss: float | None
    calibration_error: float | None
    by_class: Any  # class, tasks, precision, recall, f1
    calibration: Any  # low, high, tasks, confidence, accuracy; a row for each bin that holds tasks

    @property
    def summary(self) -> dict[str, Any]:
        """All of it as JSON values."""
        tables = {
            name: nw.from_native(getattr(self, name), eager_only=True).rows(named=True)
            for name in ("by_class", "calibration")
        }
        return vars(self) | tables


@dataclass(frozen=True)
class Evaluations:
    """Of several questions: those that the truth covers, by name."""

    questions: dict[str, Evaluation | ScoreEvaluation]

    @property
    def summary(self) -> dict[str, Any]:
        return {"questions": {name: own.summary for name, own in self.questions.items()}}


def evaluate(
    labels: Any,
    truth: Any,
    *,
    gold: Any = None,
    multi_select: Any = False,
    scale: Any = None,
    task: str | Sequence[str] = (),
    label: str | Sequence[str] | None = None,
    question: str | None = None,
    gold_label: Any = None,
) -> Evaluation | ScoreEvaluation | Evaluations:
    """Accuracy, F1 by class, log loss and calibration; or for scores, error and correlation.

    Args:
        labels: A Result, or a path or table with `task` and `label`. Log loss needs the `p_<class>`
            columns too, and calibration needs `confidence`.
        truth: Whatever `aggregate` takes as gold.
        gold: The gold that the labels were made with. Its tasks are left out.
        multi_select: Labels are sets, such as `a|b`. Those that crowdbp wrote are recognised.
        scale: Labels are scores on this scale. Those that crowdbp wrote are recognised.
        task, label, question, gold_label: As for `aggregate`, to read the truth and the gold as it
            would. Labels that crowdbp wrote for several questions are recognised.
    """
    options = ReadOptions(
        task=task,
        label=label,
        question=question,
        multi_select=multi_select,
        scale=scale,
        gold_label=gold_label,
    )
    labels = labels.long_labels() if isinstance(labels, Result) else labels
    parts = labels_by_question(labels, question)
    if not isinstance(parts, dict) or parts is labels:
        if options.several_questions:
            raise InputError("The labels are of one question. Give --label once.")
        own = options_for(options, options.label or "", [options.label or ""])
        return _evaluate(parts, truth, gold, own, labels)
    asked = {name: replace(options_for(options, name, list(parts)), label=name) for name in parts}
    account = Account()
    truths = known_by_question(truth, asked, question, account, "truth")
    golds = known_by_question(gold, asked, question, account, "gold")
    if missing := [name for name in parts if name not in truths]:
        account.note(f"The truth has nothing on {listed(missing)}.")
    for notice in account.notices:
        log.warning("%s", notice)
    found = {}
    for name in filter(truths.__contains__, parts):
        with naming(name):
            found[name] = _evaluate(parts[name], truths[name], golds.get(name), asked[name], labels)
    return Evaluations(found)


def _evaluate(
    labels: Any, truth: Any, gold: Any, options: ReadOptions, given: Any
) -> Evaluation | ScoreEvaluation:
    """Of one question. Its tables are in the library of the labels as they were `given`."""
    scale = options.scale
    ours = read_labels(
        labels, ReadOptions(label="label", multi_select=not scale, scale=scale), "labels", keep=True
    )
    own_name = Source.of(given).name("The labels")
    scale = scale or (scale_of(ours) if INTERVAL[0] in ours else None)
    p_columns = [] if scale else _checked_probabilities(ours, own_name)
    off = (ours.select(p_columns).sum_horizontal() - 1).abs() > SLACK if p_columns else None
    sets = options.multi_select or (off is not None and off.any())
    if not sets:
        ours = ours.filter(pl.col("label") != NO_TICKS)
    name = Source.of(truth[0] if isinstance(truth, tuple) else truth).name("The truth")
    reading = replace(options, multi_select=bool(sets), scale=scale)
    known = _known(truth, reading, "truth", either=gold is not None)
    known = lined_up(known, ours["task"], name)
    if gold is not None:
        used = _known(gold, reading, "gold", either=True)
        used = lined_up(used, ours["task"], Source.of(gold).name("The gold"))
        known = known.filter(positions(known["task"], used["task"]) < 0)

    if known.is_empty():
        raise InputError(
            f"{name} has no task{' but gold' * (gold is not None)} with a "
            "label, so there is nothing to score. Add the true labels of some other tasks."
        )

    place = positions(known["task"], ours["task"])
    if not np.any(found := place >= 0):
        raise InputError(
            f"{name} has no task{' but gold' * (gold is not None)} in common "
            f"with the labels. It names {listed(known['task'], 3)}, and they name "
            f"{listed(ours['task'], 3) or 'none'}. Use the same ids in both."
        )
    unlabelled = int(np.count_nonzero(~found))
    ours, known = ours[place[found]], known.filter(found)
    if "confidence" in ours and gold is None and (sure := int((ours["confidence"] == 1).sum())):
        log.warning(
            "The scores include %s with a confidence of 1. If that is gold, leave it out with "
            "--gold.",
            counted(sure, "task"),
        )
    if scale:
        return evaluate_scores(ours, known["label"], scale, unlabelled, (own_name, name))

    named = [column.removeprefix("p_") for column in p_columns]
    if not sets:
        written = known["label"].unique().to_list()
        spelled = as_the_classes(written, Classes(named or ours["label"].unique().to_list()), name)
        known = known.with_columns(pl.col("label").replace(written, spelled))
    classes, said, true = _coded(ours["label"], known["label"], named, sets)
    right, by_class = _compare(said, true, len(ours), classes)
    _check_spellings(by_class, named, name)
    p = ours.select(p_columns).to_numpy() if p_columns else None
    bins = _calibration(ours.get_column("confidence", default=None), right)
    gap = (bins["tasks"] * (bins["confidence"] - bins["accuracy"]).abs()).sum()
    return Evaluation(
        tasks=len(ours),
        unlabelled=unlabelled,
        accuracy=float(right.mean()),
        macro_f1=float(by_class["f1"].to_numpy().mean()),
        log_loss=None if p is None else _log_loss(p, true, len(classes.names), sets),
        calibration_error=float(gap) / len(ours) if len(bins) else None,
        by_class=_in_kind(by_class.drop("labelled"), given),
        calibration=_in_kind(bins, given),
    )


def _known(source: Any, options: ReadOptions, what: str, *, either: bool) -> pl.DataFrame:
    """With both a truth and a gold table, --gold-label may be meant for only one of them."""
    try:
        return read_labels(source, options, what)
    except InputError:
        if not (either and options.gold_label):
            raise
        return read_labels(source, replace(options, gold_label=None), what)


def _checked_probabilities(labels: pl.DataFrame, name: str) -> list[str]:
    """The names of the classes' columns."""
    for column in labels.drop("task", "label"):
        if len(odd := labels.filter(~column.is_between(0, 1).fill_null(False))):
            raise InputError(
                f"{name}: {column.name} must lie between 0 and 1, but for task "
                f"{odd['task'][0]!r} it is {odd[column.name].cast(pl.String)[0] or 'blank'}. "
                "Mend it, or remove the column."
            )
    return [column for column in labels.columns if column.startswith("p_")]


def _coded(
    said: pl.Series, true: pl.Series, named: list[str], sets: bool
) -> tuple[Classes, Ints, Ints]:
    """The classes, `named` first, and each side as `row * classes + class`. A set gives several."""
    spellings: list[str] = pl.concat([said, true]).unique(maintain_order=True).to_list()
    lists = tick_lists(spellings, named or None) if sets else [[text] for text in spellings]
    ticks = [tick for ticked in lists for tick in ticked or ()]
    others = merge_spellings(ticks, (Classes(named).find(ticks) < 0).tolist())
    classes = Classes([*named, *others.names])
    owner = np.repeat(spellings, [len(ticked or ()) for ticked in lists])
    codes = pl.DataFrame({"label": owner, "code": classes.find(ticks)}).unique()

    def keys(labels: pl.Series) -> Ints:
        rows = labels.to_frame("label").with_row_index("row").join(codes, on="label")
        return (rows["row"].cast(pl.Int64) * len(classes.names) + rows["code"]).to_numpy()

    return classes, keys(said), keys(true)


def _compare(said: Ints, true: Ints, n: int, classes: Classes) -> tuple[Flags, pl.DataFrame]:
    """Whether each label is right, and the scores of each class that either side has."""
    k = len(classes.names)
    both = np.intersect1d(said, true, assume_unique=True)
    in_row = [np.bincount(keys // k, minlength=n) for keys in (both, said, true)]
    hits, labelled, tasks = (np.bincount(keys % k, minlength=k) for keys in (both, said, true))
    scores = {
        "class": classes.names,
        "tasks": tasks,
        "labelled": labelled,
        "precision": hits / np.maximum(labelled, 1),
        "recall": hits / np.maximum(tasks, 1),
        "f1": 2 * hits / np.maximum(labelled + tasks, 1),
    }
    return 2 * in_row[0] == in_row[1] + in_row[2], pl.DataFrame(scores).filter(labelled + tasks > 0)


def _check_spellings(by_class: pl.DataFrame, named: list[str], truth: str) -> None:
    """A class that only the truth has is more often a slip than a class that nobody chose."""
    ours = pl.col("class").is_in(named) | (pl.col("labelled") > 0)
    strange = by_class.filter(~ours)["class"]
    if len(by_class) > 2 and 0 < by_class.filter(~ours)["tasks"].sum() == by_class["tasks"].sum():
        raise InputError(
            f"{truth} has the classes {listed(strange)}, but the labels have "
            f"{listed(by_class.filter(ours)['class'])}. Spell them alike."
        )
    if len(strange):
        log.warning("No label is %s, which the truth has. Check the spelling.", listed(strange))


def _log_loss(p: Floats, true: Ints, k: int, sets: bool) -> float:
    """A class that has no column has no probability."""
    row, code = np.divmod(true, k)
    has_column = code < p.shape[1]
    ticked = np.zeros(p.shape, np.bool_)
    ticked[row[has_column], code[has_column]] = True
    chance = np.where(ticked, p, 1 - p if sets else 1).prod(axis=1)
    chance[row[~has_column]] = 0
    return float(-np.log(np.maximum(chance, FLOOR)).mean())


def _calibration(confidence: pl.Series | None, right: Flags) -> pl.DataFrame:
    sure = np.empty(0) if confidence is None else confidence.to_numpy()
    place = np.minimum(sure * BINS, BINS - 1).astype(np.intp)
    tasks = np.bincount(place, minlength=BINS)
    bins = {
        "low": np.arange(BINS) / BINS,
        "high": np.arange(1, BINS + 1) / BINS,
        "tasks": tasks,
        "confidence": np.bincount(place, sure, BINS) / np.maximum(tasks, 1),
        "accuracy": np.bincount(place, right[: len(sure)], BINS) / np.maximum(tasks, 1),
    }
    return pl.DataFrame(bins).filter(tasks > 0)


def _in_kind(scores: pl.DataFrame, model: Any) -> Any:
    """The table in the library that the labels came in."""
    given = nw.from_native(model, pass_through=True, allow_series=True)
    if not isinstance(given, nw.DataFrame | nw.Series):
        return scores
    column = given if isinstance(given, nw.Series) else given[:, 0]
    return table(column, **scores.to_dict()).to_native()
