"""The experiments behind the paper's Figure 1."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from signal import SIG_IGN, SIGINT, signal

import numpy as np
import polars as pl

from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards
from crowdbp.errors import InputError, require_within
from crowdbp.io.load import load_question
from crowdbp.io.writing.write import Outputs
from crowdbp.models.baselines import ebp_rounds, histogram
from crowdbp.models.registry import fit
from crowdbp.runtime.arrays import Floats, Ints
from crowdbp.runtime.progress import listening, step
from crowdbp.theory.calls import tree_recursion, unveil
from crowdbp.theory.charts import decay_chart, figure_chart, render
from crowdbp.theory.oracles import error_rate, oracle_task, oracle_work
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate, subsample

TASKS = 200
FIXED = 5  # l or r, whichever a panel does not vary
VARIED = (1, 2, *range(3, 26, 2))
DECAYS = ((3, 2), (5, 2), (10, 2), (5, 5))  # l and r
FILES = ("figure1.csv", "figure1.png", "decay.csv", "decay.png")

Job = tuple[Graph, Ints, Floats]  # answers, true classes, true accuracies
Row = tuple[str, str, int, float]  # panel, method, x, error


@dataclass(frozen=True)
class Reproduction:
    figure1: pl.DataFrame  # panel, method, x, error
    decay: pl.DataFrame  # per_task, per_worker, depth, bp_error, lower_bound, gap


@dataclass(frozen=True)
class Point:
    """One place on a panel's horizontal axis."""

    panel: str
    x: int
    prior: Prior
    draw: Callable[[np.random.Generator], Job]


def reproduce(
    folder: str | os.PathLike[str],
    *,
    temp: str | os.PathLike[str] | None = None,
    samples: int = 100,
    seed: int = 0,
    processes: int = 1,
) -> Reproduction:
    """Run the paper's experiments, and write their tables and charts into `folder`.

    `temp` is a folder with the answers.csv and truth.csv of the TEMP data set, for panel f.
    A script that asks for several `processes` needs multiprocessing's `__main__` guard.
    """
    require_within("seed", seed, 0)
    require_within("The number of samples", samples, 1, 10**6)
    inputs = [] if temp is None else [Path(temp) / name for name in ("answers.csv", "truth.csv")]
    points = [*simulated_points(), *(recorded_points(*inputs) if inputs else ())]
    folder = Path(folder).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"The folder {folder} cannot be made ({error.strerror}).") from None
    with Outputs([folder / name for name in FILES], inputs) as outputs:
        rows = list(measure_all(points, samples, seed, min(processes, len(points))))
        figure1 = pl.DataFrame(rows, ["panel", "method", "x", "error"], orient="row")
        figure1 = figure1.sort("panel", pl.int_range(pl.len()).min().over("method"), "x")
        decay = pl.concat(
            tree_recursion(SPAMMER_HAMMER, per_task, per_worker, seed=seed).select(
                pl.lit(per_task).alias("per_task"), pl.lit(per_worker).alias("per_worker"), pl.all()
            )
            for per_task, per_worker in DECAYS
        )
        outputs.table(folder / "figure1.csv", figure1)
        outputs.bytes(folder / "figure1.png", render(figure_chart(figure1), "png"))
        outputs.table(folder / "decay.csv", decay)
        outputs.bytes(folder / "decay.png", render(decay_chart(decay), "png"))
    return Reproduction(figure1, decay)


def simulated_points() -> Iterator[Point]:
    for by_task, by_worker, text in (("a", "b", SPAMMER_HAMMER), ("c", "d", WITH_ADVERSARIES)):
        prior = Prior.parse(text)
        yield from (Point(by_task, x, prior, partial(_drawn, x, FIXED, prior)) for x in VARIED)
        yield from (Point(by_worker, x, prior, partial(_drawn, FIXED, x, prior)) for x in VARIED)


def recorded_points(answers: Path, truth: Path) -> list[Point]:
    """Panel f. The accuracies measured on all the answers stand for the true ones."""
    job = graph, _, accuracy = unveil(load_question(answers, gold=truth))
    if graph.n_classes != 2:
        raise InputError(f"{answers} has {graph.n_classes} classes, and panel f needs two.")
    most = min(int(graph.answers_per_task().max()), VARIED[-1])
    prior = histogram(accuracy)
    return [Point("f", x, prior, partial(_thinned, job, x)) for x in range(1, most + 1)]


def _drawn(per_task: int, per_worker: int, prior: Prior, rng: np.random.Generator) -> Job:
    crowd = simulate(TASKS, per_task, per_worker, prior, seed=rng)
    return crowd.graph, crowd.truth, crowd.accuracy


def _thinned(job: Job, per_task: int, rng: np.random.Generator) -> Job:
    graph, truth, accuracy = job
    return subsample(graph, per_task, rng), truth, accuracy


def measure_all(points: list[Point], samples: int, seed: int, processes: int) -> Iterator[Row]:
    """On jobs this small most of the time goes to Python itself, so threads would not help."""
    with ExitStack() as stack:
        each = partial(measure, samples=samples, seed=seed)
        found: Iterator[list[Row]] = map(each, points)
        if processes > 1:
            measure(points[0], 1, seed)  # compiles once, for every process
            # Ctrl-C is left to this process, which then ends the others.
            pool = get_context("spawn").Pool(processes, signal, (SIGINT, SIG_IGN))
            found = stack.enter_context(pool).imap(each, points)
        for rows in found:
            step(f"{len(points)} points of the figure")
            yield from rows


def measure(point: Point, samples: int, seed: int) -> list[Row]:
    """Each method's mean error. All see the same samples, so their differences are precise."""
    rng = np.random.default_rng([seed, ord(point.panel), point.x])
    with listening(lambda sweep: None):  # a sweep on 200 tasks is too small a step to show
        found = [errors(*point.draw(rng), point.prior) for _ in range(samples)]
    return [
        (point.panel, method, point.x, float(np.mean([sample[method] for sample in found])))
        for method in found[0]
    ]


def errors(graph: Graph, truth: Ints, accuracy: Floats, prior: Prior) -> dict[str, float]:
    shards, found = LocalShards.of(graph, threads=1), {}
    for name, model in (("MV", "majority"), ("KOS", "kos"), ("EM", "em"), ("AMF", "amf")):
        found[name] = error_rate(fit(shards, model).beliefs(), truth)
    for name, posterior in zip(("EBP(1)", "EBP(2)"), ebp_rounds(shards), strict=False):
        found[name] = error_rate(posterior.beliefs(), truth)
    found["BP-True"] = error_rate(fit(shards, "one-coin", prior).beliefs(), truth)
    found["Oracle-Task"] = error_rate(oracle_task(graph, truth, prior), truth)
    found["Oracle-Work"] = error_rate(oracle_work(graph, accuracy), truth)
    return found
