"""One machine's result is the truth that a cluster's is held to."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import crowdbp

CLOSE = 1e-3


def write_parts(answers, folder, count, kind="csv"):
    folder.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(answers)), count)):
        getattr(answers[rows], f"write_{kind}")(folder / f"part-{number}.{kind}")
    return folder


def read_parts(folder):
    text = {"task": pl.String, "label": pl.String}
    return pl.concat(pl.read_csv(part, schema_overrides=text) for part in sorted(folder.iterdir()))


def assert_same_table(ours, theirs, tolerance=CLOSE):
    assert_frame_equal(ours, theirs, check_dtypes=False, rel_tol=0, abs_tol=tolerance)


def assert_same_summary(ours, theirs):
    assert list(ours) == list(theirs)
    for key, value in theirs.items():
        if isinstance(value, dict):  # whose order decides that of the sentences
            assert_same_summary(ours[key], value)
        elif key != "prior":  # text, with the last digits of its weights
            exact = not isinstance(value, float)
            assert ours[key] == (value if exact else pytest.approx(value, abs=CLOSE)), key


def assert_as_on_one_machine(answers, scheduler, **settings):
    theirs = crowdbp.aggregate(answers, **settings)
    ours = crowdbp.aggregate(answers, scheduler=scheduler, **settings)
    assert_same_table(ours.labels, theirs.labels)
    assert_same_summary(ours.summary, theirs.summary)
    assert ours.fitted.question.description == theirs.fitted.question.description
    assert ours.fitted.question.workers.to_list() == theirs.fitted.question.workers.to_list()
    for name in ("start", "worker", "label", "gold"):
        assert np.array_equal(
            getattr(ours.fitted.question.graph, name), getattr(theirs.fitted.question.graph, name)
        )
    return ours
