"""Content as a factor on each task's class. Arrays have a row a class and a column a task."""

from dataclasses import dataclass

import numpy as np

from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.models.content.trust import independence, slope, usefulness
from crowdbp.runtime.arrays import Floats

ROUNDS, STEPS = 6, 4  # of rating the workers anew, and of Newton's method within each
USUAL_ANSWERS = 10.0  # the crowd's confusion table counts as so many of a worker's answers
TABLES = 0.6  # the most weight that the new tables take from the model's own beliefs
HALF_GAIN = 0.01  # they take half of it where content adds this much log likelihood a task
MANY_ANSWERS = 5.0  # and half again where a task has so many answers that the model needs no help
CAUTION = 0.8  # on the content's logits, since a classifier shares mistakes with the workers
SUREST = 0.99  # content makes no label surer than this, for the same reason
# If under this share of the tasks have two answers, these are tried as powers of their evidence.
FEW_CHECKED, GUESSES = 0.2, (1, 1.4, 2, 2.8)
BOLDER = 2.5  # the log likelihood by which each must beat the one before, to count as much
FLOOR = 1e-6


@dataclass(frozen=True)
class Calibration:
    """Turns opinions into a prior on each task's class. No opinion counts against itself."""

    weights: Floats
    shares: Floats  # logits
    likelihood: float = 0.0  # of the answers, as a logarithm and up to a constant

    def logits(self, opinions: Floats) -> Floats:
        return np.tensordot(self.weights, opinions, 1)

    def prior(self, opinions: Floats) -> Floats:
        return _softmax(self.logits(opinions) + self.shares[:, None])[0]

    def improved(self, opinions: Floats, evidence: Floats, steps: int) -> "Calibration":
        """Raise the likelihood of the answers, whose log for each class is `evidence`."""

        def fit(weights: Floats, shares: Floats) -> tuple[float, Floats, Floats]:
            logits = np.tensordot(weights, opinions, 1) + shares[:, None]
            (prior, before), (after_p, after) = _softmax(logits), _softmax(logits + evidence)
            return float((after - before).sum() - weights @ weights / 2), prior, after_p

        weights, shares = self.weights, self.shares
        for _ in range(steps):
            _, prior, posterior = fit(weights, shares)
            shares = shares + np.log((posterior.sum(1) + 1) / (prior.sum(1) + 1))
            best, prior, posterior = fit(weights, shares)
            scores = np.einsum("mkn,kn->mn", opinions, posterior - prior)
            rise, move = scores.sum(1) - weights, np.zeros(len(weights))
            free = (weights > 0) | (rise > 0)
            curvature = scores[free] @ scores[free].T + np.eye(int(free.sum()))
            move[free] = np.linalg.solve(curvature, rise[free])
            for length in (1, 0.3, 0.1):
                if fit(tried := (weights + length * move).clip(0), shares)[0] >= best:
                    weights = tried
                    break
        return Calibration(weights, shares, fit(weights, shares)[0])


def combine(
    graph: Graph, beliefs: Floats, opinions: Floats, discount: Floats, predictions: Floats | None
) -> tuple[Floats, float]:
    """The beliefs with the content, and how far it is trusted. Neither holds a task's own gold.

    `opinions` are stacked logits of any size. `discount` is each worker's share of one voice, and
    `predictions` are as the user gave them, with NaN for none.
    """
    sizes, truth = graph.answers_per_task(), _truth(graph)
    answered, seen = sizes > 0, (sizes > 0) | (graph.gold != NO_GOLD)
    shares = np.log((beliefs[:, answered].sum(1) + 0.1) / (answered.sum() + 0.1 * len(beliefs)))
    own = (np.log(beliefs + FLOOR) - shares[:, None]) * answered
    known, blank = opinions[:, :, seen], Calibration(np.zeros(len(opinions)), shares)
    first = blank.improved(known, (own + truth)[:, seen], 3 * STEPS)
    gain = first.likelihood - blank.improved(0 * known, (own + truth)[:, seen], STEPS).likelihood
    alone, useful = np.where(answered, beliefs, np.exp(shares)[:, None]), usefulness(gain)
    if not useful:
        return alone, 0.0

    voices = np.maximum(np.bincount(graph.task(), discount[graph.worker], graph.n_tasks), 1)
    lacking = _share_varied(graph) / (1 + (voices / MANY_ANSWERS) ** 4)
    share = TABLES * lacking / (1 + HALF_GAIN * seen.sum() / gain)

    checked = float(np.mean(sizes[answered] > 1))
    guessed = checked < FEW_CHECKED

    def rerated(start: Floats) -> tuple[float, Floats]:
        fit, evidence = first.improved(known, (start + truth)[:, seen], 2 * STEPS), start
        for _ in range(ROUNDS):
            posterior = _softmax(evidence + truth + fit.logits(opinions) + fit.shares[:, None])[0]
            tables = _by_tables(graph, posterior, discount)
            evidence = start + lacking * (tables - start)
            fit = fit.improved(known, (evidence + truth)[:, seen], STEPS)
        # As in the default model, evidence grows as the root of a task's answers.
        logits = own * (slope(tables[:, answered], own[:, answered]) if guessed else 1)
        logits += shares[:, None]
        logits += share * (tables / np.sqrt(voices) + fit.shares[:, None] - logits)
        logits += CAUTION * fit.logits(opinions) / voices**0.25
        return fit.likelihood, np.where(answered, _softmax(logits)[0], fit.prior(opinions))

    # Where answers stand alone their worth was a guess, and a poor classifier beside careful
    # workers looks much like the reverse. So several guesses count, each by how well it fits.
    guesses = GUESSES if guessed else (1,)
    fits, each = zip(*(rerated(own * guess) for guess in guesses), strict=True)
    pooled = np.tensordot(_softmax(fits - BOLDER * np.arange(len(fits)))[0], each, 1)

    honest = 1.0
    if predictions is not None:
        honest = _independence(graph, beliefs, predictions, checked)
        # Predictions that were taught the answers flatter themselves only where there are some.
        pooled += (1 - honest) * ~answered * np.nan_to_num(predictions - pooled)
    sure, surer = alone.max(0), np.take_along_axis(pooled, alone.argmax(0)[None], 0)[0]
    room = np.divide((SUREST - sure).clip(0), surer - sure, np.ones(len(sure)), where=surer > sure)
    # Nor can having been taught a lone answer explain why they contradict it.
    suspect = (sizes > 1) | (answered & (surer > sure))
    weight = np.minimum(useful * np.where(suspect, honest, 1), room)
    return alone + weight * (pooled - alone), useful * honest


def _by_tables(graph: Graph, posterior: Floats, discount: Floats) -> Floats:
    """The answers' log likelihood, by confusion tables that leave each answer's own task out.

    A worker's table is shrunk to the crowd's, once that is scaled to the worker's accuracy.
    """
    task, worker, label, k = graph.task(), graph.worker, graph.label, graph.n_classes
    pair = np.unique(worker.astype(np.int64) * k + label, return_inverse=True)[1]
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


def _truth(graph: Graph) -> Floats:
    """Logits that rule out all but a task's gold."""
    other = (graph.gold != NO_GOLD) & (graph.gold != np.arange(graph.n_classes)[:, None])
    return np.where(other, -50.0, 0.0)


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """With the log of each task's normalising sum."""
    top = logits.max(0)
    p = np.exp(logits - top)
    total = p.sum(0)
    return p / total, top + np.log(total)
