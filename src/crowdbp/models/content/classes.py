"""Content as a factor on each task's class. Arrays have a row a class and a column a task."""

from dataclasses import dataclass, replace

import numpy as np

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.models.content.trust import Calibration, independence, slope, softmax, usefulness
from crowdbp.runtime.arrays import Flags, Floats

ROUNDS, STEPS = 6, 4  # of rating the workers anew, and of Newton's method within each
USUAL_ANSWERS = 10.0  # the crowd's confusion table counts as so many of a worker's answers
TABLES = 0.75  # the most weight that the new tables take from the model's own beliefs
HALF_GAIN = 0.003  # they take half of it where content adds this much log likelihood a task
MANY_ANSWERS = 5.0  # and half again where a task has so many answers that the model needs no help
CAUTION = 0.9  # on the content's logits, since a classifier shares mistakes with the workers
SUREST = 0.99  # content makes no label surer than this, for the same reason
# If under this share of the tasks have two answers, these are tried as powers of their evidence.
FEW_CHECKED, GUESSES = 0.2, (1, 1.4, 2, 2.8)
BOLDER = 2.5  # the log likelihood by which each must beat the one before, to count as much
UNTESTED = 20  # tasks with answers, which halve the trust that predictions begin with
FLOOR = 1e-6


def combine(
    graph: Graph, beliefs: Floats, opinions: Floats, discount: Floats, predictions: Floats | None
) -> tuple[Floats, float]:
    """The beliefs with the content, and how far it is trusted. Neither holds a task's own gold.

    `opinions` are stacked logits of any size. `discount` is each worker's share of one voice, and
    `predictions` are as the user gave them, with NaN for none.
    """
    job = _Job.of(graph, beliefs, opinions, discount)
    blank = Calibration(np.zeros(len(opinions)), job.shares)
    first = job.calibrate(blank, job.evidence, 3 * STEPS)
    without = replace(job, known=0 * job.known).calibrate(blank, job.evidence, STEPS)
    gain, sizes = first.likelihood - without.likelihood, graph.answers_per_task()
    alone = np.where(sizes > 0, beliefs, np.exp(job.shares)[:, None])
    if predictions is not None:  # until there are answers to judge them by, they are all there is
        untested = UNTESTED / (UNTESTED + job.seen.sum()) * CAUTION * (sizes == 0)
        alone += untested * np.nan_to_num(predictions - alone)
    if not (useful := usefulness(gain)):
        return alone, 0.0

    # Where answers stand alone their worth was a guess, and a poor classifier beside careful
    # workers looks much like the reverse. So several guesses count, each by how well it fits.
    checked = float(np.mean(sizes[sizes > 0] > 1))
    guesses = GUESSES if checked < FEW_CHECKED else (None,)
    fits, each = zip(*(job.pool(first, gain, guess) for guess in guesses), strict=True)
    pooled = np.tensordot(softmax(fits - BOLDER * np.arange(len(fits)))[0], each, 1)

    honest = 1.0
    if predictions is not None:
        honest = _independence(graph, beliefs, predictions, checked)
        # Predictions that were taught the answers flatter themselves only where there are some.
        pooled += (1 - honest) * (sizes == 0) * np.nan_to_num(predictions - pooled)
    sure, surer = alone.max(0), np.take_along_axis(pooled, alone.argmax(0)[None], 0)[0]
    # Nor can having been taught a lone answer explain why they contradict it.
    suspect = (sizes > 1) | ((sizes == 1) & (surer > sure))
    room = np.divide((SUREST - sure).clip(0), surer - sure, np.ones(len(sure)), where=surer > sure)
    weight = np.minimum(useful * np.where(suspect, honest, 1), room)
    return alone + weight * (pooled - alone), useful * honest


@dataclass(frozen=True)
class _Job:
    graph: Graph
    discount: Floats
    shares: Floats  # of the classes, as logarithms
    evidence: Floats  # the logits that the model drew from the answers, without the shares
    truth: Floats  # logits that rule out all but a task's gold
    opinions: Floats
    seen: Flags  # the tasks with answers or gold
    known: Floats  # and the opinions on them

    @classmethod
    def of(cls, graph: Graph, beliefs: Floats, opinions: Floats, discount: Floats) -> "_Job":
        answered, gold = graph.answers_per_task() > 0, graph.gold != NO_GOLD
        shares = np.log((beliefs @ answered + 0.1) / (answered.sum() + 0.1 * len(beliefs)))
        evidence = (np.log(beliefs + FLOOR) - shares[:, None]) * answered
        truth = np.where(gold & (graph.gold != np.arange(len(beliefs))[:, None]), -50.0, 0.0)
        known = opinions.compress(seen := answered | gold, -1)
        return cls(graph, discount, shares, evidence, truth, opinions, seen, known)

    def calibrate(self, start: Calibration, evidence: Floats, steps: int) -> Calibration:
        return start.improved(self.known, (evidence + self.truth).compress(self.seen, -1), steps)

    def pool(self, fit: Calibration, gain: float, guess: float | None) -> tuple[float, Floats]:
        """Rate the workers with the content's help. Returns the log likelihood and the beliefs."""
        g, answered = self.graph, self.graph.answers_per_task() > 0
        voices = np.maximum(np.bincount(g.task(), self.discount[g.worker], g.n_tasks), 1)
        need = _share_varied(g) / (1 + (voices / MANY_ANSWERS) ** 4)
        evidence = start = self.evidence * (guess or 1)
        fit = self.calibrate(fit, start, 2 * STEPS)
        for _ in range(ROUNDS):
            logits = evidence + self.truth + fit.logits(self.opinions) + fit.shares[:, None]
            tables = _by_tables(g, softmax(logits)[0], self.discount)
            evidence = start + need * (tables - start)
            fit = self.calibrate(fit, evidence, STEPS)
        worth = slope(tables[:, answered], self.evidence[:, answered]) if guess else 1
        logits, content = worth * self.evidence + self.shares[:, None], fit.logits(self.opinions)
        # As in the default model, evidence grows as the root of a task's answers.
        share = TABLES * need / (1 + HALF_GAIN * self.seen.sum() / gain)
        logits += share * (tables / np.sqrt(voices) + fit.shares[:, None] - logits)
        logits += CAUTION * content / voices**0.25
        return fit.likelihood, softmax(np.where(answered, logits, content + fit.shares[:, None]))[0]


def _by_tables(graph: Graph, posterior: Floats, discount: Floats) -> Floats:
    """The answers' log likelihood, by confusion tables that leave each answer's own task out.

    A worker's table is shrunk to the crowd's, once that is scaled to the worker's accuracy.
    """
    task, worker, label, k = graph.task(), graph.worker, graph.label, graph.n_classes
    pair = worker.astype(np.int64) * k + label
    if graph.n_workers * k > len(pair):  # most pairs of worker and class never occur
        pair = np.unique(pair, return_inverse=True)[1]
    right = posterior[label, task]
    usual = (right.sum() + 0.5) / (len(right) + 1)
    hits, answers = np.bincount(worker, right)[worker] - right, np.bincount(worker)[worker] - 1
    accuracy = (hits + USUAL_ANSWERS * usual) / (answers + USUAL_ANSWERS)
    evidence, voice = np.empty_like(posterior), discount[worker]
    for c in range(k):
        p, one_coin = posterior[c, task], np.where(np.arange(k) == c, usual, (1 - usual) / (k - 1))
        crowd = (np.bincount(label, p, k) + k * one_coin) / (p.sum() + k)
        scale = np.where(label == c, accuracy / usual, (1 - accuracy) / (1 - usual))
        expected = np.clip(crowd[label] * scale, 0.002 / k, 0.995)
        said, met = np.bincount(pair, p)[pair] - p, np.bincount(worker, p)[worker] - p
        chance = (said.clip(0) + USUAL_ANSWERS * expected) / (met + USUAL_ANSWERS)
        evidence[c] = np.bincount(task, voice * np.log(chance), graph.n_tasks)
    return evidence


def _share_varied(graph: Graph) -> float:
    """Of the answers, those from anyone but a rule, whose one class no table makes sense of."""
    n, total = np.bincount(graph.worker), np.bincount(graph.worker, graph.label)
    constant = np.bincount(graph.worker, graph.label.astype(np.float64) ** 2) * n == total**2
    return max(1 - float(n[constant & (n > USUAL_ANSWERS)].sum() / n.sum()), 1e-6)


def _independence(graph: Graph, beliefs: Floats, predictions: Floats, checked: float) -> float:
    """Judged by the probability of the classes that lead the vote: a tie may go either way."""
    cells = graph.label.astype(np.int64) * graph.n_tasks + graph.task()
    kept = (graph.answers_per_task() > 0) & ~np.isnan(predictions[0])
    votes = np.bincount(cells, minlength=beliefs.size).reshape(beliefs.shape)[:, kept]
    b, p, leads = beliefs[:, kept], predictions[:, kept], votes == votes.max(0)
    right, said, vote, tied = ((x * leads).sum(0) for x in (b, p, votes / votes.sum(0), 1))
    usual = [(x.mean(1) @ leads) for x in (b, p)]
    return independence(
        slope(p, b), said, right * (1 - right), [right, vote, tied, *usual], checked
    )
