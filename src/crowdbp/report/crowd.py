"""What the report says about the crowd: whom to trust, and which classes get mixed up."""

from typing import NamedTuple

import numpy as np

from crowdbp.analysis.confusion import confusion
from crowdbp.analysis.workers import MEANINGS, VERDICTS
from crowdbp.outputs.fitted import Fitted
from crowdbp.report.words import Names
from crowdbp.runtime.arrays import Ints

CONCERNS = ("adversarial", "uninformative", "biased", "echoing")  # the gravest first
RULE = "one-class rule"
ORDER = tuple(dict.fromkeys((*CONCERNS, "weak", "reliable", RULE, *VERDICTS)))
ROWS = 200  # the most workers listed of each kind: of concern, and the others
NAMED = 4  # the most workers named for a verdict, where "and 7 more" takes the last place
GRID = 10  # the most classes in the grid; more would not fit a page
MIX_UPS = 6
ALIKE = 0.6  # answers worth less than this share of their number are far from independent
EVIDENT = 10  # answers; a mix-up seen less often may be chance


class Verdict(NamedTuple):
    name: str
    meaning: str
    workers: int
    answers: int
    busiest: list[str]


class WorkerRow(NamedTuple):
    worker: str
    answers: int
    accuracy: float
    low: float
    high: float
    verdict: str
    detail: str  # the class favoured, or the worker echoed


class MixUp(NamedTuple):
    """Of the answers on tasks labelled `label`, `share` said `answer`."""

    label: str
    answer: str
    answers: int
    share: float


class WorkerFacts:
    def __init__(self, fitted: Fitted) -> None:
        self.ratings, self.names = fitted.ratings, Names(fitted.question)
        ratings = self.ratings
        self.count, self.chance = len(ratings.answers), 1 / fitted.question.graph.n_classes
        rules = ratings.answers[ratings.verdict == VERDICTS.index(RULE)].sum()
        self.mostly_rules = rules > ratings.answers.sum() / 2
        self.alike = ratings.effective_workers < ALIKE * ratings.panel_size
        busiest = np.argsort(-ratings.answers, kind="stable")
        self.verdicts = []
        for name in ORDER:
            members = busiest[ratings.verdict[busiest] == VERDICTS.index(name)]
            if len(members):
                answers = int(ratings.answers[members].sum())
                names = [
                    self.names.worker(code) for code in members[: NAMED - (len(members) > NAMED)]
                ]
                self.verdicts.append(Verdict(name, MEANINGS[name], len(members), answers, names))
        self.concerns = [verdict for verdict in self.verdicts if verdict.name in CONCERNS]
        self.of_concern = sum(verdict.workers for verdict in self.concerns)
        flagged = np.isin(ratings.verdict[busiest], [VERDICTS.index(name) for name in CONCERNS])
        self.flagged = [self._row(code) for code in busiest[flagged][:ROWS]]
        self.others = [self._row(code) for code in busiest[~flagged][:ROWS]]

    def _row(self, code: int) -> WorkerRow:
        r, detail = self.ratings, ""
        if r.favours[code] >= 0:
            detail = self.names.label(r.favours[code])
        elif r.echoes[code] >= 0:
            detail = self.names.worker(r.echoes[code])
        name, verdict = self.names.worker(code), VERDICTS[r.verdict[code]]
        return WorkerRow(
            name, r.answers[code], r.accuracy[code], r.low[code], r.high[code], verdict, detail
        )


class ClassFacts:
    """The grid holds the commonest classes, and the mix-ups come from all of them."""

    def __init__(self, fitted: Fitted, label: Ints) -> None:
        names, k = Names(fitted.question), fitted.question.graph.n_classes
        cells = confusion(fitted.posterior, by_worker=False)
        answered = fitted.question.graph.answers_per_task() > 0
        tasks = np.bincount(label[answered], minlength=k)
        shown = np.sort(np.argsort(-tasks, kind="stable")[:GRID])
        self.count, self.names = k, [names.label(code) for code in shown]
        self.tasks: list[int] = tasks[shown].tolist()
        self.checked = len(cells.count) > 0

        share = cells.count / np.bincount(cells.label, cells.count, k)[cells.label]
        place = np.full(k, -1)
        place[shown] = np.arange(len(shown))
        inside = (place[cells.label] >= 0) & (place[cells.answer] >= 0)
        grid = np.zeros((len(shown), len(shown)))
        grid[place[cells.label[inside]], place[cells.answer[inside]]] = share[inside]
        self.grid: list[list[float]] = grid.tolist()

        wrong = np.flatnonzero((cells.label != cells.answer) & (cells.count >= EVIDENT))
        self.mix_ups = [
            MixUp(
                names.label(cells.label[j]), names.label(cells.answer[j]), cells.count[j], share[j]
            )
            for j in wrong[np.argsort(-share[wrong], kind="stable")[:MIX_UPS]]
        ]
        # The share that the worst mix-up would have if the crowd's mistakes fell evenly.
        mistakes = cells.count[cells.label != cells.answer].sum()
        self.even_share = float(mistakes / max(cells.count.sum(), 1) / max(k - 1, 1))
