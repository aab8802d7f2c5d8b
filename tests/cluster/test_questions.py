"""Several questions and the tasks' own columns, on a cluster."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdbp

FORM = {"label": ["topic", "urgency"], "scale": {"urgency": "1..5"}}


def test_several_questions_and_kept_columns_come_out_as_on_one_machine(cluster, examples, tmp_path):
    form = examples / "form.csv"
    options = FORM | {"task_table": examples / "form-tasks.csv", "gold": examples / "form-gold.csv"}
    here, there = (crowdbp.aggregate(form, scheduler=s, **options) for s in (None, cluster.client))
    assert_frame_equal(*(result.labels.select(pl.col(pl.String)) for result in (here, there)))
    for name in ("score", "confidence"):
        assert (here.labels[name] - there.labels[name]).abs().max() < 1e-3
    with pytest.raises(crowdbp.InputError, match="several questions"):
        crowdbp.aggregate_to_folder(form, tmp_path / "labels", scheduler=cluster.client, **FORM)


def test_nodes_write_the_parts_of_a_key(cluster, examples, tmp_path):
    options = {"task": ["prompt", "system"], "model": "majority"}
    answers, folder = examples / "judges.csv", tmp_path / "labels.parquet"
    crowdbp.aggregate_to_folder(answers, folder, scheduler=cluster.client, **options)
    here = crowdbp.aggregate(answers, **options).labels.sort("task")
    assert here.columns[:3] == ["task", "prompt", "system"]
    assert_frame_equal(pl.read_parquet(folder / "*.parquet").sort("task"), here, check_dtypes=False)
