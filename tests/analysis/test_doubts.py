from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

import crowdbp
from crowdbp.analysis.confusion import confusion
from crowdbp.analysis.doubts import doubtful_answers, doubtful_gold, expected_accuracy
from crowdbp.data.graph import NO_GOLD
from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.theory.simulate import simulate
from tests.analysis.crowds import SILENT, fitted, graph_of


def in_halves(graph, model="one-coin"):
    posterior, half = fitted(graph, model), graph.n_tasks // 2
    whole = Shard.join(posterior.shards.pieces)
    return replace(
        posterior, shards=LocalShards([whole.part(0, half), whole.part(half, graph.n_tasks)])
    )


@pytest.mark.parametrize("model", ["auto", "one-coin", "majority"])
@pytest.mark.parametrize("classes", [2, 50])
def test_expected_accuracy_is_near_the_real_one(model, classes):
    crowd = simulate(10_000, per_task=3, per_worker=50, prior="beta:5,2", classes=classes)
    posterior = fitted(crowd.graph, model)
    real = np.mean(posterior.beliefs().best()[0] == crowd.truth)
    assert expected_accuracy(posterior) == pytest.approx(real, abs=0.02)


@pytest.mark.parametrize(
    ("name", "model"),
    [("rte", "majority"), ("dog", "majority"), ("temp", "kos"), ("bluebird", "kos")],
)
def test_a_vote_is_not_flattered_on_real_crowds(name, model, shared):
    result = crowdbp.aggregate(shared / "data" / name / "answers.csv", model)
    before = result.fitted.beliefs.p.copy()
    expected = result.summary["expected_accuracy"]
    real = crowdbp.evaluate(result, shared / "data" / name / "truth.csv").accuracy
    assert real - 0.1 < expected < real + 0.05
    assert np.array_equal(result.fitted.posterior.beliefs().p, before)


def test_gold_is_left_out_of_expected_accuracy():
    columns = [[0, 0], [0, 0], [0, 0], [1, 1]]
    some, every = (graph_of(columns, gold=np.array(gold)) for gold in ([0, NO_GOLD], [0, 1]))
    assert expected_accuracy(replace(fitted(some, "majority"), calibrated=True)) == 0.75
    assert expected_accuracy(fitted(every, "majority")) is None


@pytest.mark.parametrize("classes", [3, 50])
def test_doubtful_answers_are_wrong(classes):
    crowd = simulate(2000, prior="beta:6,2", classes=classes)
    g = crowd.graph
    doubts = doubtful_answers(in_halves(g), 50)
    assert len(doubts.task) == 50
    assert (np.diff(doubts.chance_wrong) <= 0).all()
    assert np.array_equal(doubts.likely, crowd.truth[doubts.task])
    assert (doubts.given != doubts.likely).all()
    answers = set(zip(g.task(), g.worker, g.label, strict=True))
    assert set(zip(doubts.task, doubts.worker, doubts.given, strict=True)) <= answers


@pytest.mark.parametrize("classes", [3, 50])
def test_wrong_gold_is_found(classes):
    crowd = simulate(2000, per_task=7, per_worker=100, prior="beta:12,2", classes=classes)
    gold = np.where(np.arange(2000) % 10 == 0, crowd.truth, NO_GOLD).astype(np.int16)
    assert len(doubtful_gold(in_halves(replace(crowd.graph, gold=gold))).task) <= 1
    wrong = [50, 990, 1500]
    gold[wrong] = (gold[wrong] + 1) % classes
    doubts = doubtful_gold(in_halves(replace(crowd.graph, gold=gold)), 3)
    assert sorted(doubts.task) == wrong
    assert np.array_equal(doubts.likely, crowd.truth[doubts.task])


def test_confusion_counts_answers_against_labels():
    g = simulate(300, classes=4).graph
    posterior = in_halves(g)
    label, _, tie = posterior.beliefs().best()
    cells = [
        (u, label[i], a) for i, u, a in zip(g.task(), g.worker, g.label, strict=True) if not tie[i]
    ]
    each, crowd = confusion(posterior, by_worker=True), confusion(posterior, by_worker=False)
    keys = zip(each.worker, each.label, each.answer, strict=True)
    assert dict(zip(keys, each.count, strict=True)) == Counter(cells)
    keys = zip(crowd.label, crowd.answer, strict=True)
    assert dict(zip(keys, crowd.count, strict=True)) == Counter(cell[1:] for cell in cells)


def test_a_lone_answer_or_a_tie_confirms_nobody():
    posterior = fitted(graph_of([[0, 1, 0], [SILENT, SILENT, 1]]), "majority")
    assert not len(confusion(posterior, by_worker=True).count)
