"""The default on simulated crowds: the paper's, pure guessers, and judges with copies.

python benchmarks/safety.py
"""

import itertools

import numpy as np
from scoring import print_table

from crowdbp.data.graph import Graph
from crowdbp.data.prior import Prior
from crowdbp.engine.shards import LocalShards
from crowdbp.models.registry import fit
from crowdbp.theory.simulate import SPAMMER_HAMMER, WITH_ADVERSARIES, simulate

SEEDS = range(5)


def outcome(graph, truth, model="auto", prior=None):
    """The error and the mean confidence."""
    shards = LocalShards.of(graph)
    posterior = fit(shards, model, prior and Prior.parse(prior))
    label, confidence, _ = posterior.beliefs().best()
    return np.mean(label != truth), confidence.mean()


def against_the_true_prior(prior, per_task, per_worker):
    errors = []
    for seed in SEEDS:
        made = simulate(20_000, per_task, per_worker, prior, seed=seed)
        runs = (), ("one-coin", prior)
        errors.append([outcome(made.graph, made.truth, *run)[0] for run in runs])
    ours, best = np.mean(errors, axis=0)
    return ours / best - 1


def on_coin_flips(tasks, per_worker, seed):
    made = simulate(tasks, 5, per_worker, "0.5:1", seed=seed)
    return outcome(made.graph, made.truth)[1]


def cost_of_copies(model, flips, seed, tasks=2000):
    rng = np.random.default_rng(seed)
    truth = rng.integers(2, size=tasks)
    four = truth[:, None] ^ (rng.random((tasks, 4)) > [0.85, 0.8, 0.75, 0.6])
    errors = []
    for sheet in (four, np.c_[four, four[:, 3:] ^ (rng.random((tasks, 3)) < flips)]):
        task, worker = np.indices(sheet.shape).reshape(2, -1)
        sizes = {"n_tasks": tasks, "n_workers": sheet.shape[1], "n_classes": 2}
        graph = Graph.from_answers(task, worker, sheet.ravel(), **sizes)
        errors.append(outcome(graph, truth, model)[0])
    return errors[1] - errors[0]


def main():
    jobs = itertools.product((SPAMMER_HAMMER, WITH_ADVERSARIES), (3, 5, 9), (5, 10, 25, 200))
    excess = [against_the_true_prior(*job) for job in jobs]
    flips = [on_coin_flips(*job) for job in itertools.product((200, 2000, 20_000), (5, 200), SEEDS)]
    rows = {
        "error above that of the true prior": [f"{f(excess):.1%}" for f in (np.mean, max)],
        "mean confidence on coin flips": [f"{f(flips):.3f}" for f in (np.mean, max)],
    }
    for model in ("auto", "one-coin"):
        costs = [cost_of_copies(model, *job) for job in itertools.product((0, 0.05, 0.1), SEEDS)]
        rows[f"points lost to copies, `{model}`"] = [
            f"{100 * f(costs):.1f}" for f in (np.mean, max)
        ]
    print_table(["", "mean", "worst"], [[name, *cells] for name, cells in rows.items()])


if __name__ == "__main__":
    main()
