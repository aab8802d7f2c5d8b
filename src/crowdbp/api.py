"""The main call."""

from collections.abc import Sequence
from typing import Any

from crowdbp.data.prior import Prior
from crowdbp.fitting import fit_crowd
from crowdbp.io.inputs import paths_of
from crowdbp.io.write import Target
from crowdbp.method import require_whole
from crowdbp.result import Result, delivering


def aggregate(
    answers: Any,
    model: str = "auto",
    gold: Any = None,
    prior: str | Prior | None = None,
    classes: Sequence[Any] | None = None,
    *,
    task: str | Sequence[str] = (),
    worker: str | None = None,
    label: str | None = None,
    format: str | None = None,
    sheet: str | None = None,
    worker_from_file: bool = False,
    multi_select: bool = False,
    repeats: str = "last",
    warm_start: Target | Result | None = None,
    reused_ids: str = "auto",
    save: Target | None = None,
    probabilities: bool | None = None,
    doubts: int = 100,
    threads: int | None = None,
    seed: int = 0,
    scheduler: Any = None,
) -> Result:
    """Turn answers into labels, each with a confidence, and rate the workers who gave them.

    Args:
        answers: A pandas, Polars or Arrow table with `task`, `worker` and `label` columns; one or
            more paths; or a NumPy label matrix.
        model: auto, one-coin, confusion, majority, kos, em, amf or ebp.
        gold: Labels known beforehand: a path, a table, a mapping or a pandas Series.
        prior: The spread of worker accuracy, as `0.5:0.5,0.9:0.5` or `beta:2,1`. Learned if None.
        classes: The possible answers. Any other is skipped and reported.
        task, worker, label: The columns, where their names are not the usual ones.
        format, sheet, worker_from_file, multi_select, repeats: As the command's options.
        warm_start: A saved state or an earlier result, whose answers help to rate the workers.
        reused_ids: Whether ids that the warm start also has name the `same` or `different` tasks.
        save: Where to keep the state for a later warm start.
        probabilities: Whether the labels table has a column a class. If None, up to 50 classes.
        doubts: The most rows in `doubtful_answers` and `doubtful_gold`.
        threads: How many to use. If None, all. On a cluster, how many in each node.
        seed: For whatever is random.
        scheduler: A Dask client, or the address of a scheduler, whose nodes are to do the work.
            The result comes back whole. If it would not fit here, use `aggregate_to_folder`.

    Raises:
        InputError: The input cannot be used. The message says why, and what to do.
    """
    require_whole("doubts", doubts, least=1)
    inputs = [*(paths_of(answers) or ()), gold]
    with delivering({"save": save}, inputs, state_file=None) as deliver:
        fitted = fit_crowd(
            answers,
            model=model,
            gold=gold,
            prior=prior,
            threads=threads,
            seed=seed,
            scheduler=scheduler,
            warm_start=warm_start.fitted.state() if isinstance(warm_start, Result) else warm_start,
            reused_ids=reused_ids,
            classes=classes,
            task=task,
            worker=worker,
            label=label,
            format=format,
            sheet=sheet,
            worker_from_file=worker_from_file,
            multi_select=multi_select,
            repeats=repeats,
        )
        result = Result(fitted, probabilities, doubts)
        deliver(result)
    return result
