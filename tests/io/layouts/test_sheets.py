"""Wide sheets and matrices."""

import numpy as np
import pandas as pd
import pytest

from tests.io.checks import FILES, gold_of, load, noted, read, refusal, triples

ROWS = ["x,x,y", "y,,y", "x,x,x", "y,y,x"]


def sheet(header, *extra):
    rows = [",".join([str(i + 1), row, *(c[i] for c in extra)]) for i, row in enumerate(ROWS)]
    return "\n".join([header, *rows])


def workers(source, **options):
    return load(source, **options).workers.to_list()


def test_sample():
    crowd = load(FILES / "wide.csv")
    assert (crowd.n_tasks, crowd.n_answers) == (6, 17)
    assert crowd.workers.to_list() == ["rater_a", "rater_b", "rater_c"]
    assert noted(crowd, "'text'")


@pytest.mark.parametrize(
    "name", ["final", "Final decision", "consensus", "label", "gold", "majority_vote", "Notes"]
)
def test_a_decision_is_not_a_worker(save, name):
    assert workers(save(sheet(f"id,ann,bo,cy,{name}", "xyxy"))) == ["ann", "bo", "cy"]


@pytest.mark.parametrize(
    "header",
    [
        "photo,ann,bo,cy",
        ",ann,bo,cy",
        "id,expert,novice,model",
        "item,1,2,3",
        "id,label_a,label_b,label_c",
    ],
)
def test_headers(save, header):
    crowd = load(save("Round two\n" + sheet(header)))
    assert crowd.tasks.to_list() == ["1", "2", "3", "4"]
    assert crowd.workers.to_list() == header.split(",")[1:]


def test_other_columns_are_told_by_their_values(save):
    path = save(sheet("id,rater1,rater2,rater3,rater4,colour", "zzzz", "rgrg"))
    assert workers(path) == ["rater1", "rater2", "rater3", "rater4"]
    assert workers(path, worker="rater1, colour") == ["rater1", "colour"]
    assert len(workers(path, worker="RATER*")) == 4


def test_a_column_of_small_numbers_beside_ratings(save):
    rows = [f"{i},{i % 2 + 1},{i % 5 + 1},{i % 5 + 1},{i % 4 + 1}" for i in range(20)]
    path = save("\n".join(["id,arm,rater1,rater2,claude", *rows]))
    assert workers(path) == ["rater1", "rater2", "claude"]


def test_ids_that_look_like_ratings(save):
    assert read(save("photo,ann,bo\n1,2,2\n2,1,3\n3,3,1\n"))[0] == ("1", "ann", "2")


def test_without_ids_tasks_are_row_numbers(save):
    path = save("ann,bo,cy\n" + "\n".join(ROWS))
    assert read(path)[3] == ("1", "ann", "y")
    assert "row numbers" in refusal([path, save(path.read_text(), "more.csv")])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (sheet("id,ann,bo,cy,di,ed", "pqpq", "pqqq"), "different questions"),
        (sheet("id,ann_q1,bo_q1,ann_q2,bo_q2", "xyxy"), "different questions"),
        (sheet("id,ann,ann,bo"), "two columns are called 'ann'"),
        ("pic,who,what\n10,1,1\n10,2,2\n11,1,2\n11,2,2\n", "--worker"),
        ("item,rater,q1,q2\n1,a,x,x\n1,b,x,y\n", "--label"),
        ("1,-1,1\n-1,-1,1\n1,1,1\n", "--format snorkel"),
    ],
)
def test_doubtful_sheets_are_refused(save, text, cause):
    assert cause in refusal(save(text))


def test_matrix(save):
    path = save(",a,b\n,,\nb,b,\n\na,-1,a\n\n")
    crowd = load(path)
    assert triples(crowd)[:3] == [("0", "1", "a"), ("0", "2", "b"), ("2", "0", "b")]
    assert crowd.graph.answers_per_task().tolist() == [2, 0, 2, 3]
    assert crowd.classes.to_list() == ["-1", "a", "b"]
    assert read(path, format="matrix") == triples(crowd)


RULES = np.array([[-1, -1, -1], [0, -1, 1], [-1, -1, -1], [0, -1, -1], [-1, -1, 1], [-1, -1, -1]])


@pytest.mark.parametrize(
    "array",
    [RULES, RULES.astype("int8"), np.asfortranarray(RULES), np.where(RULES < 0, np.nan, RULES)],
)
def test_snorkel_array(array):
    crowd = load(array, np.array([-1, 1, 0, -1, -1, -1]))
    assert triples(crowd) == [(1, 0, 0), (1, 2, 1), (3, 0, 0), (4, 2, 1)]
    assert crowd.tasks.to_list() == list(range(6))
    assert gold_of(crowd) == {1: 1, 2: 0}


def test_snorkel_files(tmp_path):
    expected = [("1", "0", "0"), ("1", "2", "1"), ("3", "0", "0"), ("4", "2", "1")]
    np.save(tmp_path / "rules.npy", RULES)
    assert read(tmp_path / "rules.npy") == expected
    path = tmp_path / "rules.csv"
    for style in ({"fmt": "%d", "delimiter": ","}, {}):
        np.savetxt(path, RULES, **style)
        assert read(path, format="snorkel") == expected
    np.savetxt(path, RULES, "%d", ",")
    assert read(path) == expected
    assert load(path, format="matrix").n_answers == RULES.size
    for index in (False, True):
        pd.DataFrame(RULES).to_csv(path, index=index)
        assert read(path, format="snorkel") == expected
    pd.DataFrame(RULES, columns=["lf_a", "lf_b", "lf_c"]).to_csv(path, index=False)
    assert workers(path, format="snorkel") == ["lf_a", "lf_c"]


def test_arrays_that_are_not_label_matrices():
    assert "shape (3,)" in refusal(np.arange(3))
    long = np.array([[100 + i // 2, i % 2, i % 2] for i in range(20)])
    assert "no header" in refusal(long)
    assert "no answers" in refusal(np.full((2, 2), -1))


MACE = "light red,,light red,pink\nblue,blue,,\n\ntan,,tan,grey\n,,,\npink,pink,,blue\n"


@pytest.mark.parametrize("controls", ["pink\n\n\n\n\nlight red\n", "pink\n\n\n\nlight red"])
def test_mace_controls_go_line_for_line_or_task_for_task(save, controls):
    crowd = load(save(MACE), save(controls, "controls"), format="matrix")
    assert crowd.n_tasks == 5
    assert gold_of(crowd) == {"0": "pink", "4": "light red"}


def test_lines_that_cannot_be_matched(save):
    assert "9 lines for 5 tasks" in refusal(save(MACE), save("pink\n" * 9, "key"), format="matrix")
    assert "numbered from 0" in refusal(save(sheet("id,ann,bo,cy")), save("x\n\ny\n", "key"))


def test_a_stray_column_beside_a_matrix(save):
    path = save("\n".join(f"{row},seen" for row in ROWS * 2))
    assert "column 4 shares few labels" in refusal(path)


def test_full_width_digits_in_ids(save):
    path = save("task,worker,label\nt\uff11,a,x\nt1,b,x\n\u753b\uff11,a,y\n")
    assert gold_of(load(path, {"t\uff11": "x", "\u753b\uff11": "y"})) == {
        "t1": "x",
        "\u753b\uff11": "y",
    }


def test_the_only_rule_for_a_class_is_a_worker(save):
    rows = ["spam,,,web", ",spam,,web", "spam,spam,ham,web", ",,ham,web"]
    text = "\n".join(["id,link,caps,short,site", *(f"{i},{row}" for i, row in enumerate(rows))])
    assert workers(save(text)) == ["link", "caps", "short"]


def test_biased_judges_in_a_tall_sheet_are_workers(save):
    rows = [f"{i},a,b,{'ab'[i % 2]},{'ab'[i % 3 > 0]}" for i in range(30)]
    assert len(workers(save("\n".join(["id,ann,bo,cy,di", *rows])))) == 4
