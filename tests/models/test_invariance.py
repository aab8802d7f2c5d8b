"""Row order, workers' names, threads and shards change nothing."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.jobs import simulated
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.models.registry import fit
from crowdbp.theory.simulate import simulate
from tests.reference.graphs import fitted, graph_of, with_gold

MODELS = ["auto", "one-coin", "confusion", "majority"]


def shuffled(graph, rng):
    """The same crowd under other numbers, and each task's new number."""
    rows, tasks = rng.permutation(graph.n_answers), rng.permutation(graph.n_tasks)
    workers = rng.permutation(graph.n_workers)
    gold = {tasks[i]: known for i, known in enumerate(graph.gold) if known >= 0}
    task, worker = tasks[graph.task()][rows], workers[graph.worker][rows]
    return graph_of(task, worker, graph.label[rows], graph.n_classes, gold), tasks


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("k", [2, 5, 15])
def test_a_rough_crowd(model, k):
    crowd = simulate(1500, 9, 40, "beta:9,1", classes=k, biased=0.2, hard=0.3, heavy_tail=1)
    graph = with_gold(crowd.graph, crowd.truth, 30)
    p, _ = fitted(graph, model)

    other, tasks = shuffled(graph, np.random.default_rng(0))
    np.testing.assert_allclose(fitted(other, model)[0][tasks], p, atol=1e-4)

    cuts = [(0, 1), (1, 400), (400, 1100), (1100, 1500)]
    shards = LocalShards([Shard.of(graph.part(*cut)) for cut in cuts], threads=3)
    posterior = fit(shards, model)
    np.testing.assert_allclose(posterior.beliefs().dense(), p, atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
def test_the_default_has_no_cliffs(seed):
    """Renamed classes change nothing, and one task more or less changes little."""
    job = simulated(seed)
    p, _ = fitted(job.graph(), "auto")
    names = np.random.default_rng(seed).permutation(job.n_classes)
    renamed, _ = fitted(replace(job, label=names[job.label]).graph(), "auto")
    np.testing.assert_allclose(renamed[:, names], p, atol=2e-3)
    fewer, _ = fitted(job.only(job.task > 0).graph(), "auto")
    assert abs(fewer.max(axis=1).mean() - p[1:].max(axis=1).mean()) < 0.005 + 1.5 / len(p)


@given(
    st.dictionaries(st.tuples(st.integers(0, 7), st.integers(0, 5)), st.integers(0, 2), min_size=1),
    st.sampled_from([3, 12]),
    st.sampled_from(MODELS),
)
def test_any_tiny_crowd_gives_probabilities_whatever_its_order(answers, k, model):
    answers = {**answers, (7, 5): 0}
    graph = graph_of(*zip(*answers, strict=True), list(answers.values()), k)
    p, _ = fitted(graph, model)
    assert np.all(p >= 0)
    np.testing.assert_allclose(p.sum(axis=1), 1, atol=1e-5)

    order = np.random.default_rng(0).permutation(graph.n_answers)
    worker = np.where(graph.worker < 5, 4 - graph.worker, 5)
    other = graph_of(graph.task()[order], worker[order], graph.label[order], k)
    np.testing.assert_allclose(fitted(other, model)[0], p, atol=1e-4)
