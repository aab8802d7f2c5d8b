"""What the report says about a question on a scale: the scores, and who is harsh or lenient."""

import math
from typing import Any, NamedTuple

import numpy as np

from crowdbp.analysis.workers.habits import MEANINGS, VERDICTS, Habits
from crowdbp.data.graph import NO_GOLD
from crowdbp.models.scale.fit import NEAR_NOISE
from crowdbp.outputs.fitted import Fitted
from crowdbp.report.words import Names
from crowdbp.runtime.arrays import Floats

CONCERNS = ("adversarial", "uninformative")
ORDER = tuple(dict.fromkeys((*CONCERNS, "harsh", "lenient", "weak", "reliable", *VERDICTS)))
WORKERS, TASKS, ANSWERS, BARS = 200, 50, 8, 10  # the most that are shown


class WorkerRow(NamedTuple):
    worker: str
    answers: int
    verdict: str
    leniency: float
    low: float
    high: float
    range: float
    noise: float


class TaskRow(NamedTuple):
    task: str
    score: float
    low: float
    high: float
    answers: list[str]
    more: int


def scale_facts(fitted: Fitted) -> dict[str, Any]:
    """Gold is known, so the figures about scores leave it out."""
    q, scores, habits, names = fitted.question, fitted.scores, fitted.habits, Names(fitted.question)
    open_ = q.graph.gold == NO_GOLD
    spread = float(scores.score.std()) or 1.0
    digits = max(0, 2 - math.floor(math.log10(spread * 5)))
    workers = _workers(habits, names)
    counts = np.bincount(habits.verdict, minlength=len(VERDICTS)).tolist()
    verdicts = dict(zip(VERDICTS, counts, strict=True))
    gold = fitted.doubtful_gold(TASKS)
    reliability = fitted.posterior.findings["reliability"]
    return {
        "figure": lambda number, sign="": f"{number:{sign}z,.{digits}f}",
        "count": int(open_.sum()),
        "reach": float(np.median((scores.high - scores.low)[open_]) / 2) if open_.any() else 0,
        "reliability": reliability,
        "near_noise": reliability is not None and reliability < NEAR_NOISE,
        "any_gold": fitted.posterior.findings["scale_of_scores"] == "gold",
        "bars": _bars(scores.score[open_]),
        "verdicts": [(name, verdicts[name], MEANINGS[name]) for name in ORDER if verdicts[name]],
        "leaning": verdicts["harsh"] + verdicts["lenient"],
        "of_concern": sum(verdicts[name] for name in CONCERNS),
        "workers": workers,
        "worker_count": len(habits.answers),
        "common": fitted.on_scale.shared.units.common,
        "widest": max(max(-row.low, row.high, 1e-300) for row in workers),
        "disputed": _disputed(fitted, names),
        "doubtful_gold": [
            (names.task(task), names.label(given), likely)
            for task, given, likely in zip(gold.task, gold.given, gold.likely, strict=True)
        ],
    }


def _bars(scores: Floats) -> list[tuple[float, float, int]]:
    if not len(scores) or not np.ptp(scores) > 1e-9 * np.abs(scores).max():
        return []
    counts, edges = np.histogram(scores, BARS)
    return list(zip(edges.tolist(), edges[1:].tolist(), counts.tolist(), strict=False))


def _workers(h: Habits, names: Names) -> list[WorkerRow]:
    """The busiest of those with a verdict to act on, then of the rest, from harsh to lenient."""
    plain = ~np.isin(h.verdict, [VERDICTS.index(name) for name in ORDER[:4]])
    shown = np.lexsort((-h.answers, plain))[:WORKERS]
    figures = h.leniency, h.low, h.high, h.range, h.noise
    return [
        WorkerRow(names.worker(u), h.answers[u], VERDICTS[h.verdict[u]], *(x[u] for x in figures))
        for u in shown[np.argsort(h.leniency[shown], kind="stable")]
    ]


def _disputed(fitted: Fitted, names: Names) -> list[TaskRow]:
    """The tasks whose answers lie furthest apart, once each worker's leniency is allowed for."""
    graph, scores, shared = fitted.question.graph, fitted.scores, fitted.on_scale.shared
    w, u, task = shared.workers, graph.worker, graph.task()
    miss = shared.units.standard(graph) - w.offset[u] - w.gain[u] * scores.standard[task]
    squares = np.bincount(task, w.attentive[u] * miss**2, graph.n_tasks)
    sizes = graph.answers_per_task()
    apart = squares / np.maximum(sizes - 1, 1) * (sizes > 1) * (graph.gold == NO_GOLD)
    far = np.flatnonzero(apart > 2 * w.population.noise)
    rows = []
    for i in far[np.argsort(-apart[far], kind="stable")[:TASKS]]:
        given = np.sort(graph.label[graph.start[i] : graph.start[i + 1]])
        shown = given[np.linspace(0, len(given) - 1, min(len(given), ANSWERS)).astype(np.intp)]
        figures = scores.score[i], scores.low[i], scores.high[i]
        rows.append(
            TaskRow(names.task(i), *figures, list(map(names.label, shown)), len(given) - len(shown))
        )
    return rows
