"""Callers' tables: ids and classes come back in their library and types."""

import datetime as dt
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from crowdbp.errors import InputError
from crowdbp.io.load import load_question
from crowdbp.io.sources import frames
from tests.io.checks import FILES, load, read, refusal, triples

FRAME = pd.DataFrame({"task": [9, 9, 4, 4], "worker": ["b", "a", "b", "a"], "label": [2, 1, 1, 1]})
ANSWERS = list(FRAME.itertuples(index=False, name=None))


@pytest.mark.parametrize("convert", [lambda f: f, pl.from_pandas, pa.Table.from_pandas])
def test_library_and_types_are_kept(convert, monkeypatch):
    monkeypatch.setattr(frames, "BATCH_ROWS", 3)
    frame = convert(FRAME)
    crowd = load(frame)
    assert triples(crowd) == ANSWERS
    for ids in (crowd.tasks, crowd.workers, crowd.classes):
        assert type(ids.to_native()) is type(frame["task"])


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.astype(object),
        FRAME.astype("category"),
        FRAME.astype({"label": pd.CategoricalDtype([5, 2, 1])}),
        FRAME.astype({"task": "uint8", "worker": "string[python]", "label": "Int16"}),
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.set_axis([3, 3, 0, 7]).assign(answer="ignored", other=[[], {}, 1, None]),
        FRAME.set_index(["task", "worker"]),
    ],
)
def test_pandas_types(frame):
    crowd = load(frame)
    assert triples(crowd) == ANSWERS
    assert crowd.tasks.to_native().index.tolist() == [0, 1]
    assert crowd.classes.to_native().dtype == frame["label"].dtype


def test_polars_categories_and_lazy_frames():
    frame = pl.from_pandas(FRAME).cast({"worker": pl.Enum(["z", "a", "b"])})
    assert read(frame.lazy()) == ANSWERS
    assert load(frame).workers.to_native().dtype == frame["worker"].dtype


@pytest.mark.parametrize(
    "labels",
    [
        pd.Series([1.0, np.nan, 0.0]),
        pd.Series([True, None, False]),
        pd.Series([True, None, False], dtype="boolean"),
        pd.Series(["nan", np.nan, "None"], dtype=object),
        pd.Series(["x", pd.NA, "y"], dtype="category"),
        pd.Series([1, pd.NA, 0], dtype="Int64"),
        pd.Series([1, pd.NaT, "x"]),
    ],
)
def test_missing_labels_are_no_answers(labels):
    crowd = load(pd.DataFrame({"task": [1, 2, 3], "worker": "a", "label": labels}))
    assert triples(crowd) == [(1, "a", labels[0]), (3, "a", labels[2])]
    assert crowd.skipped == {"blank label": 1}


def test_ids_of_mixed_types_are_compared_as_text():
    frame = pd.DataFrame({"task": [7, "7", 7.0, " x ", (1, 2)], "worker": range(5), "label": "a"})
    assert load(frame).tasks.to_list() == [7, "x", (1, 2)]


@pytest.mark.parametrize(
    "ids",
    [
        [2**63 + 1, 2**63 + 2],
        [-(2**62), 2**62],
        [2**70, 2**70 + 1],
        [0.5, 0.25],
        [dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 2)],
        [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
        [b"\xff", b"\xfe"],
    ],
)
def test_unusual_ids(ids):
    assert load(pd.DataFrame({"task": ids, "worker": 1, "label": 1})).tasks.to_list() == ids


def test_given_classes_take_the_type_of_the_labels():
    assert load(FRAME, classes=["2", 1.0, 3]).classes.to_list() == [2, 1, 3]
    flags = FRAME.assign(label=True)
    assert load(flags, classes=[False, True]).classes.to_list() == [False, True]


def test_a_wide_frame_keeps_its_index_and_numbers():
    frame = pd.DataFrame({"ann": [1, 2], "bo": [1, None]}, index=["p", "q"])
    assert read(frame) == [("p", "ann", 1), ("p", "bo", 1), ("q", "ann", 2)]
    assert isinstance(load(frame).tasks.to_native(), pd.Series)


def test_an_export_that_pandas_has_read():
    assert read(pd.read_csv(FILES / "mturk.csv")) == read(FILES / "mturk.csv")
    assert read(pd.read_json(FILES / "label-studio.json")) == read(FILES / "label-studio.json")


def test_what_is_not_a_table():
    assert "not int" in refusal(3)
    assert "no answers" in refusal(FRAME[:0])
    assert "no answers" in refusal(pd.DataFrame())
    assert "2 columns" in refusal(pd.concat([FRAME, FRAME["label"]], axis=1))


def test_the_caller_s_table_is_not_changed():
    frame = FRAME.astype({"task": "int32", "label": "int16"})
    load(frame, {9: 1})
    assert list(frame.itertuples(index=False, name=None)) == ANSWERS


def test_a_csv_needs_no_heavy_library_and_pandas_no_pyarrow():
    script = f"""
import sys
sys.modules["pyarrow"] = None
from crowdbp.io.load import load_question
load_question({str(FILES / "wide.csv")!r})
assert not {{"pandas", "fastexcel", "xlsxwriter"}} & set(sys.modules)
import pandas as pd
labels = pd.Categorical(["y", "n"])
frame = pd.DataFrame({{"task": ["a", " b"], "worker": [1, "x"], "label": labels}})
assert load_question(frame, gold={{"a": "n"}}).tasks.to_list() == ["a", "b"]
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_array_of_gold_must_say_what_minus_one_means():
    answers = pl.DataFrame({"task": [0, 1], "worker": [0, 0], "label": [-1, 1]})
    with pytest.raises(InputError, match="mapping"):
        load_question(answers, gold=np.array([-1, 1]))
