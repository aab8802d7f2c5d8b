import numpy as np
import polars as pl
import pytest

from crowdbp import InputError
from crowdbp.data.graph import MAX_CLASSES
from crowdbp.data.scale import Scale
from crowdbp.io.cleaning.grades import read_grades
from crowdbp.io.load import load_question
from crowdbp.options import ReadOptions
from tests.reference.ratings import normal, rate

FOURS = [
    "4", " 4.0 ", "4.", "+4", "**4**", "[[4]]", "[4]", '"4"', "4/5", "4 / 5", "4 out of 5",
    "4 stars", "★★★★☆", "Score: 4", "score=4", "**Score:** 4/5", "Rating: [[4]]",
    "Score (1-5): 4", "[RESULT] 4", '{"score": 4, "reason": "It has 2 errors."}',
    "<score>4</score>", "Covers 3 points.\nScore: 4", "The final rating is 4.", "4 - Good",
    "4. It has two slips.", "4 = agree", "Good (4)", "4 Agree", "Coherence: 4",
    "4\n\nIt covers 2 of the points.",
]  # fmt: skip
NO_GRADES = [
    "error", "", "N/A", "nan", "inf", "Error 4", "Error: 4", "4 errors", "3-4", "3 or 4", "8/10",
    "Score: 3-4", "Score: 2. No, score: 4", "2024-04-05", "4/5/2024", "5-Apr", "4th", "gpt-4",
    "I cannot rate this from 1 to 5", "1,2,3", "80%", "Score: 3.5-4", "Retry (3)",
]  # fmt: skip


def grade(text, scale="1..5"):
    return read_grades(pl.Series([text]), Scale.parse(scale))[0]


def load(labels, scale=None, gold=None):
    """Two workers on each task."""
    rows = np.arange(len(labels))
    answers = pl.DataFrame({"task": rows // 2, "worker": rows % 2, "label": labels})
    return load_question(answers, gold=gold, options=ReadOptions(scale=scale))


def test_grades_as_judges_write_them():
    assert [text for text in FOURS if grade(text) != 4] == []
    assert [text for text in NO_GRADES if not np.isnan(grade(text))] == []


@pytest.mark.parametrize(
    ("text", "scale", "number"),
    [
        ("4,5", "1..5", 4.5), ("Score: 3,5/5", "1..5", 3.5), ("\u22122", "-3..3", -2),
        ("\uff14\uff0e\uff15", "1..5", 4.5), ("Score\uff1a3", "1..5", 3), ("3\xbd", "1..5", 3.5),
        ("8/10", "0..1", 0.8), ("85%", "0..1", 0.85), ("85 %", "0..100", 85), ("7/10", "0..10", 7),
        ("1,250", "numbers", 1250), ("1,250", "0..5", 1.25), ("0,125", "numbers", 0.125),
        ("1.234,5", "numbers", 1234.5), ("1,234.5", "numbers", 1234.5), ("1e-3", "0..1", 0.001),
    ],
)  # fmt: skip
def test_other_spellings_of_numbers(text, scale, number):
    assert grade(text, scale) == pytest.approx(number)


@pytest.mark.parametrize(
    ("given", "text", "levels"),
    [
        ("1-5", "1..5", 5), (" -2 .. 2", "-2..2", 5), ("0..10", "0..10", 11), ("0..11", "0..11", 0),
        ("0.5..2", "0.5..2", 0), ("Numbers", "numbers", 0), ("low, high", "low,high", 2),
        ([8, 1, 2], "1,2,8", 3), (range(1, 4), "1,2,3", 3),
    ],
)  # fmt: skip
def test_scales_read_back(given, text, levels):
    scale = Scale.parse(given)
    assert (str(scale), len(scale.levels)) == (text, levels)
    assert Scale.parse(text) == scale


@pytest.mark.parametrize("given", ["5..1", "5", "", "low,LOW", "low,,high", "1,1.0", 5, "1..1e999"])
def test_bad_scales_are_refused(given):
    with pytest.raises(InputError, match="scale"):
        Scale.parse(given)


def test_answers_off_the_scale_are_skipped_and_counted():
    question = load(["4/5", "error", "7", "Score: 2", None, " ", "4,5", "error"], "1..5")
    assert question.values[question.graph.label].tolist() == [4, 2, 4.5]
    assert question.skipped == {"blank label": 2, "not on the --scale": 3}
    assert "'error', '7'" in question.notices[0]
    with pytest.raises(InputError, match="no answer is on the scale"):
        load(["good", "bad"], "1..5")


def test_named_levels():
    labels = ["High", "Rating: very high", "**low**", "2", "rating: high.", "Rating: highly odd"]
    question = load(labels, "low,high,very high", gold={0: "LOW", 1: 1.5})
    assert question.values[question.graph.label].tolist() == [2, 3, 1, 2]
    assert question.values[question.graph.gold[:2]].tolist() == [1, 1.5]


@pytest.mark.parametrize(
    "gold",
    [
        {"task": [0, 0, 0, 1], "worker": list("abca"), "label": ["4", "4", "1", "2,5"]},
        {"task": [0, 1], "label": ["[4, 4, 1]", "2.5"]},
        {"task": [0, 1], "rater_1": [4, 2], "rater_2": [4, None], "rater_3": [1, 3]},
        {"task": [0, 0, 0, 0, 0, 1, 1], "label": ["4", "2", "3", "99", "n/a", "2", "3"]},
    ],
)
def test_several_peoples_gold_is_averaged(gold):
    question = load([1, 2, 3, 4], "1..5", pl.DataFrame(gold))
    assert question.values[question.graph.gold].tolist() == [3, 2.5]


def test_more_different_numbers_than_classes_move_little():
    numbers = np.exp(normal(50_000))
    question = load(numbers, "0..1000")
    assert len(question.values) <= MAX_CLASSES
    assert np.abs(question.values[question.graph.label] - numbers).max() < np.ptp(numbers) / 4999


def test_a_wild_number_is_skipped_unless_others_bear_it_out():
    numbers = normal(400, 170, 10)
    numbers[[0, 11, 20, 21]] = 1700, -999, 900, 910
    question = load(numbers, "numbers")
    assert question.skipped == {"far from all other answers": 2}
    assert question.values[question.graph.label].max() == 910


@pytest.mark.parametrize(
    ("labels", "hint"),
    [
        (rate(normal(300, 3), 2, 2, ends=(1, 5))["label"], "--scale 1..5."),
        (rate(normal(300), 2, 2, ends=(-2, 2))["label"], "--scale=-2..2."),
        (["4/5", "5/5", "1/5", "2/5"], "--scale 1..5."),
        (["Low", "High", "Medium", "Low"], "--scale Low,Medium,High."),
        (np.random.default_rng(0).integers(10, size=600), None),
        ([0, 1, 2, 1], None),
        (["cat", "dog", "bird", "cat"], None),
    ],
)
def test_labels_that_look_like_a_scale_get_a_hint(labels, hint):
    notices = load(labels).notices
    assert [notice.split(", give ")[-1] for notice in notices] == [hint] * bool(hint)


def test_probabilities_are_never_classes():
    with pytest.raises(InputError, match=r"--scale 0\.\.1"):
        load(np.tile(np.linspace(0, 1, 21).round(2), 10))


@pytest.mark.parametrize(("scale", "layout"), [("0..1", None), ("numbers", "wide")])
def test_a_sheet_of_fine_grades_has_a_column_a_worker(scale, layout):
    grades = {name: normal(30, 0.5, 0.1, seed=i) for i, name in enumerate(["gpt", "llama"])}
    sheet = pl.DataFrame({"id": range(30), **grades, "mistral": [0.5, 1] * 15, "text": ["a"] * 30})
    question = load_question(sheet, options=ReadOptions(scale=scale, format=layout))
    assert question.workers.to_list() == ["gpt", "llama", "mistral"]


@pytest.mark.parametrize(("scale", "answers"), [("-2..2", 8), ("0..2", 6), ("numbers", 6)])
def test_minus_one_in_a_matrix_is_an_answer_if_the_scale_says_so(scale, answers):
    matrix = np.array([[1, 0, -1, 2], [-1, 0, 0, 1]])
    assert load_question(matrix, options=ReadOptions(scale=scale)).n_answers == answers
