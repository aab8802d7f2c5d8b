import pytest

import crowdbp


def test_nodes_give_the_same_labels_with_content(cluster, examples, tmp_path):
    answers = examples / "form.csv"
    given = {"label": "topic", "task_table": examples / "form-tasks.csv", "text": "text"}
    alone = crowdbp.aggregate(answers, **given)
    given["scheduler"] = cluster.client
    on_nodes = crowdbp.aggregate(answers, **given)
    assert on_nodes.summary["findings"]["content"]["trust"] > 0.9
    expected = pytest.approx(alone.labels["confidence"].to_list(), abs=1e-3)
    assert on_nodes.labels["confidence"].to_list() == expected
    with pytest.raises(crowdbp.InputError, match="--text"):
        crowdbp.aggregate_to_folder(answers, tmp_path / "out", **given)
