"""KOS, EM, AMF and EBP."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import crowdbp
from crowdbp.data.graph import Graph
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.errors import InputError
from crowdbp.models.baselines import histogram
from crowdbp.models.registry import fit
from crowdbp.theory.oracles import error_rate
from crowdbp.theory.simulate import WITH_ADVERSARIES, simulate

MODELS = ["kos", "em", "amf", "ebp"]


def beliefs(graph, model, cuts=()):
    ends = [0, *cuts, graph.n_tasks]
    shards = LocalShards([Shard.of(graph.part(*ends[n : n + 2])) for n in range(len(ends) - 1)], 2)
    return fit(shards, model).beliefs()


def with_gold(crowd, count):
    gold = np.where(np.arange(len(crowd.truth)) < count, crowd.truth, -1).astype(np.int16)
    return replace(crowd.graph, gold=gold)


@pytest.mark.parametrize(("model", "right", "wrong"), [("em", 1, 0), ("amf", 2, 1)])
@pytest.mark.parametrize("k", [2, 4, 40])
def test_em_and_amf_end_at_a_fixed_point_of_their_equations(model, right, wrong, k):
    graph = simulate(300, 5, 50, classes=k).graph
    b, task = beliefs(graph, model).dense(), graph.task()
    p = ((np.bincount(graph.worker, b[task, graph.label]) + right) / (50 + right + wrong))[
        graph.worker, None
    ]
    each = np.where(graph.label[:, None] == np.arange(k), p, (1 - p) / (k - 1))
    joint = each.reshape(300, 5, k).prod(1)
    assert np.abs(b - joint / joint.sum(1, keepdims=True)).max() < 1e-3


def test_kos_gives_the_labels_of_the_published_iteration_from_its_random_start():
    graph = simulate(400, 7, 30, WITH_ADVERSARIES).graph
    task, worker, a = graph.task(), graph.worker, 2 * graph.label - 1
    y = np.random.default_rng(0).normal(1, 1, len(a))
    for _ in range(50):
        x = np.bincount(task, a * y)[task] - a * y
        y = np.bincount(worker, a * x)[worker] - a * x
    assert np.array_equal(beliefs(graph, "kos").best()[0], np.bincount(task, a * y) > 0)


@pytest.mark.parametrize("per_worker", [7, 20, 200])
def test_kos_ranks_its_labels_and_claims_no_more_than_five_votes_can(per_worker):
    crowd = simulate(10_000, 5, per_worker)
    label, confidence, _ = beliefs(crowd.graph, "kos").best()
    thirds = [np.mean((label == crowd.truth)[x]) for x in np.array_split(np.argsort(confidence), 3)]
    assert thirds == sorted(thirds)
    assert confidence.max() <= 6 / 7 + 1e-6


def test_kos_goes_by_the_vote_where_no_message_arrives():
    graph = simulate(50, 3, 1).graph
    assert np.array_equal(beliefs(graph, "kos").best()[0], beliefs(graph, "majority").best()[0])


def test_kos_refuses_more_than_two_classes():
    with pytest.raises(InputError, match="two classes"):
        beliefs(simulate(20, classes=3).graph, "kos")


def test_a_histogram_keeps_few_accuracies_exactly():
    prior = histogram(np.array([0.6, 0.2, 0.6, 0.8]))
    assert prior.atoms == pytest.approx([0.2, 0.6, 0.8])
    assert prior.weights == pytest.approx([0.25, 0.5, 0.25])


@pytest.mark.parametrize("model", MODELS)
def test_adversaries_are_turned_to_use(model):
    crowd = simulate(3000, 7, 30, WITH_ADVERSARIES)
    assert error_rate(beliefs(crowd.graph, model), crowd.truth) < 0.03  # voting errs on 29%


@pytest.mark.parametrize("model", MODELS)
def test_the_vote_picks_the_side_unless_gold_is_against_it(model):
    crowd = simulate(2000, 7, 100, "0.1:0.7,0.9:0.3")
    assert error_rate(beliefs(crowd.graph, model), crowd.truth) > 0.98
    assert error_rate(beliefs(with_gold(crowd, 20), model), crowd.truth) < 0.02
    honest = simulate(2000, 7, 100, "0.8:1")
    one_wrong = with_gold(replace(honest, truth=1 - honest.truth), 1)
    assert error_rate(beliefs(one_wrong, model), honest.truth) < 0.06


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("prior", ["1:1", "0.5:0.5,0.9:0.5"])
def test_gold_and_only_gold_is_certain(model, prior):
    job = crowdbp.simulate(100, 40, 50, prior)
    truth = job.truth["label"].to_list()
    truth[0] = 1 - truth[0]
    labels = crowdbp.aggregate(job.answers, model=model, gold=dict(enumerate(truth[:5]))).labels
    assert labels["label"].to_list() == truth
    assert labels["confidence"][:5].min() == 1 and labels["confidence"][5:].max() < 1


@pytest.mark.parametrize("model", MODELS)
@given(st.integers(2, 30), st.integers(1, 5), st.integers(1, 8), st.integers(0, 999))
def test_order_names_and_shards_change_nothing(model, tasks, per_task, per_worker, seed):
    graph = simulate(tasks, per_task, per_worker, seed=seed, heavy_tail=seed % 2).graph
    rng = np.random.default_rng(seed)
    rows, renamed, moved = (rng.permutation(n) for n in (graph.n_answers, graph.n_workers, tasks))
    other = Graph.from_answers(
        moved[graph.task()][rows],
        renamed[graph.worker][rows],
        graph.label[rows],
        n_tasks=tasks,
        n_workers=graph.n_workers,
        n_classes=2,
    )
    found = beliefs(other, model, cuts=[tasks // 2]).dense()[moved]
    assert np.abs(found - beliefs(graph, model).dense()).max() < (1e-3 if model == "ebp" else 1e-6)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("k", [1, 2])
def test_a_lone_answer_and_an_unanswered_task(model, k):
    graph = Graph.from_answers([0], [0], [k - 1], n_tasks=2, n_workers=1, n_classes=k)
    found = beliefs(graph, model)
    assert found.best()[0][0] == k - 1
    assert found.dense()[1] == pytest.approx(1 / k, abs=1e-5)
