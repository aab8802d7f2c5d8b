"""Two estimators that are told part of the truth. Under the paper's model no method beats them."""

import math

import numpy as np

from crowdbp.data.beliefs import Beliefs
from crowdbp.data.graph import NO_GOLD, Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import Shard
from crowdbp.errors import InputError, require_within
from crowdbp.models.weighted import DOUBT, log_odds, weigh
from crowdbp.runtime.arrays import Flags, Floats, Ints
from crowdbp.runtime.jit import helper, kernel
from crowdbp.runtime.progress import step
from crowdbp.theory.limits import MAX_DEPTH

STEP_ANSWERS = 1 << 25  # the most answers that one call of the kernel visits, so Ctrl-C is prompt


def oracle_work(graph: Graph, accuracy: Floats) -> Beliefs:
    """The exact posterior for someone who knows every worker's accuracy."""
    shard, weight = Shard.of(graph), log_odds(accuracy.astype(float), graph.n_classes)
    weigh(shard, weight, graph.worker, np.zeros(graph.n_workers))
    return shard.beliefs


def oracle_task(graph: Graph, truth: Ints, prior: Prior, depth: int | None = None) -> Beliefs:
    """Each task's exact posterior, for someone told the classes that cut a tree out around it.

    The tree grows breadth first. A task is revealed if it is `depth` workers away, or if hiding it
    would close a loop. Which tasks those are depends on the graph alone, and what is hidden is a
    tree, on which one pass of messages is exact. So the error is a true lower bound on any graph.
    A deeper tree gives a tighter bound, and costs as much for each task as it has answers.
    """
    if depth is not None:
        require_within("The oracle's depth", depth, 1, MAX_DEPTH)
    task, k = graph.task(), graph.n_classes
    by_worker = np.argsort(graph.worker, kind="stable")
    if np.any((np.diff(task[by_worker]) == 0) & (np.diff(graph.worker[by_worker]) == 0)):
        raise InputError("The oracle needs each worker to answer a task at most once.")
    loads = np.bincount(graph.worker, minlength=graph.n_workers)
    right = graph.label == truth[task]
    hits = np.bincount(graph.worker, right, graph.n_workers)
    p = prior.atoms.clip(DOUBT, 1 - DOUBT)
    chance = np.stack([(1 - p) / max(k - 1, 1), p])  # of a given wrong answer, and of the right one
    # Each worker's log posterior with every class revealed. A tree takes back the ones it hides.
    told = np.c_[loads - hits, hits] @ np.log(chance) + np.log(np.maximum(prior.weights, 1e-300))

    weight, worker_start = np.zeros(graph.n_answers), np.r_[0, np.cumsum(loads)]
    depth = depth or graph.n_tasks
    branches = max(float(graph.answers_per_task().max() * loads.max()), 1.0)
    visits = min(branches ** min(depth - 1, 9), graph.n_answers + 1)
    stride = max(int(STEP_ANSWERS / visits), 1)
    for first in range(0, graph.n_tasks, stride):
        step("oracle")
        _trees(
            graph.start, graph.worker, graph.label, graph.gold, task, worker_start, by_worker,
            right, told, chance, k, depth, first, min(first + stride, graph.n_tasks), weight,
        )  # fmt: skip
    shard = Shard.of(graph)
    weigh(shard, weight, np.arange(graph.n_answers, dtype=np.int32), np.zeros(graph.n_answers))
    return shard.beliefs


def error_rate(beliefs: Beliefs, truth: Ints) -> float:
    """The share of wrong labels to expect when ties are broken at random."""
    return float(1 - beliefs.chosen(np.arange(len(truth)), truth).mean())


@kernel
def _trees(
    start: Ints, worker: Ints, label: Ints, gold: Ints, task: Ints, worker_start: Ints,
    by_worker: Ints, right: Flags, told: Floats, chance: Floats, k: int, depth: int, first: int,
    stop: int, weight: Floats,
) -> None:  # fmt: skip
    """Give each answer of the tasks `first:stop` the log odds that its task's tree sends it."""
    n_atoms, log_chance = told.shape[1], np.log(chance)
    hidden, parent = np.empty(len(gold), np.int64), np.empty(len(gold), np.int64)
    level = np.empty(len(gold), np.int64)
    in_tree, met = np.full(len(told), -1), np.full(len(gold), -1)  # by which root, most recently
    evidence, score = np.empty_like(told), np.zeros(k)
    for root in range(first, stop):
        hidden[0], parent[0], level[0], met[root] = root, -1, 1, root
        _join(start, worker, root, root, in_tree)
        count, at = 1, 0
        while at < count:
            for e in range(start[hidden[at]], start[hidden[at] + 1]):
                if e == parent[at]:
                    continue
                u = worker[e]
                for q in range(n_atoms):
                    evidence[u, q] = told[u, q] - log_chance[int(right[e]), q]
                if level[at] == depth:
                    continue
                for place in range(worker_start[u], worker_start[u + 1]):
                    j = task[by_worker[place]]
                    if met[j] == root or gold[j] != NO_GOLD:
                        continue
                    met[j] = root
                    links = 0
                    for f in range(start[j], start[j + 1]):
                        links += in_tree[worker[f]] == root
                    if links == 1:
                        hidden[count], parent[count] = j, by_worker[place]
                        level[count] = level[at] + 1
                        count += 1
                        _join(start, worker, j, root, in_tree)
            at += 1
        for at in range(count - 1, -1, -1):
            i, up = hidden[at], parent[at]
            for e in range(start[i], start[i + 1]):
                if e != up:
                    odds = _log_odds(evidence, worker[e], chance)
                    score[label[e]] += odds
                    if at == 0:
                        weight[e] = odds
            x = _chance_of(label[up], label, start[i], start[i + 1], score)
            for q in range(n_atoms if at else 0):
                likelihood = x * chance[1, q] + (1 - x) * chance[0, q]
                evidence[worker[up], q] += math.log(likelihood) - log_chance[int(right[up]), q]


@helper
def _join(start: Ints, worker: Ints, i: int, root: int, in_tree: Ints) -> None:
    for e in range(start[i], start[i + 1]):
        in_tree[worker[e]] = root


@helper
def _log_odds(evidence: Floats, u: int, chance: Floats) -> float:
    top = evidence[u, 0]
    for q in range(evidence.shape[1]):
        top = max(top, evidence[u, q])
    yes = no = 0.0
    for q in range(evidence.shape[1]):
        w = math.exp(evidence[u, q] - top)
        yes += w * chance[1, q]
        no += w * chance[0, q]
    return math.log(yes / no)


@helper
def _chance_of(wanted: int, label: Ints, first: int, stop: int, score: Floats) -> float:
    """The probability of one class, given the classes' scores. Leaves the scores at zero."""
    own, total, unscored = score[wanted], 0.0, len(score)
    for e in range(first, stop):
        if score[label[e]] != 0:
            total += math.exp(min(score[label[e]] - own, 700.0))
            score[label[e]] = 0
            unscored -= 1
    return 1 / (total + unscored * math.exp(min(-own, 700.0)))
