import pytest

import crowdbp


def test_nodes_measure_the_accuracy_from_a_sheet_as_one_machine_does(cluster, root, tmp_path):
    answers, sheet = root / "examples/answers.csv", tmp_path / "review.csv"
    drawn = crowdbp.review(answers, 60).sheet
    drawn.with_columns(decision=drawn["label"].scatter(range(8), "neutral")).write_csv(sheet)
    alone = crowdbp.aggregate(answers, gold=sheet).summary
    assert alone["accuracy_basis"] == "measured"
    given = {"gold": sheet, "scheduler": cluster.client}
    gathered = crowdbp.aggregate(answers, **given).summary
    in_parts = crowdbp.aggregate_to_folder(answers, tmp_path / "out", **given)
    for key in ("expected_accuracy", "accuracy_low", "accuracy_high"):
        assert [gathered[key], in_parts[key]] == pytest.approx([alone[key]] * 2, abs=1e-3)
    with pytest.raises(crowdbp.InputError, match="--precision"):
        crowdbp.aggregate_to_folder(answers, tmp_path / "out", precision=0.9, **given)
