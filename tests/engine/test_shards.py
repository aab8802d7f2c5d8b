import gc
import weakref

import numpy as np

from crowdbp.engine.shards import LocalShards, Shard
from crowdbp.models.registry import fit
from crowdbp.theory.simulate import simulate


def in_three(graph):
    return LocalShards([Shard.of(graph.part(n, n + 100)) for n in (0, 100, 200)], threads=2)


def test_a_handle_arrives_as_the_shards_own_piece_and_is_freed_when_dropped():
    shards = in_three(simulate(300).graph)
    labels = shards.make(lambda shard: shard.graph.label.copy())
    assert shards.each(lambda s, own: np.array_equal(s.graph.label, own), labels) == [True] * 3
    pieces = shards.each(lambda _, own: weakref.ref(own), labels)
    del labels
    gc.collect()
    assert [piece() for piece in pieces] == [None] * 3


def test_a_fit_leaves_another_as_it_was():
    first = fit(in_three(simulate(300).graph), "majority")
    before = first.beliefs().p
    second = fit(first.shards, "one-coin")
    assert np.array_equal(first.beliefs().p, before)
    assert not np.allclose(second.beliefs().p, before)


def test_tasks_keep_their_answers_and_beliefs_when_cut_joined_and_reordered():
    graph = simulate(300, classes=14).graph
    posterior = fit(in_three(graph), "one-coin")
    p, order = posterior.beliefs().dense(), np.random.default_rng(0).permutation(300)
    assert np.array_equal(posterior.first(150).beliefs().dense(), p[:150])
    moved = Shard.join(posterior.shards.pieces).take(order)
    assert np.array_equal(moved.beliefs.dense(), p[order])
    assert np.array_equal(moved.graph.label.reshape(300, -1), graph.label.reshape(300, -1)[order])
