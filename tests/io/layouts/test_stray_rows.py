"""What surrounds a table that has few names to go by is never read as answers."""

import pytest

from tests.io.checks import json_lines, load, read, refusal

MATRIX = "cat,cat,dog\ndog,dog,dog\ncat,,cat\ndog,cat,dog\n" * 3
CROSSED = "ann,yes,no,maybe\nyes,20,5,1\nno,3,12,2\nmaybe,1,2,9\n"


@pytest.fixture
def saved(tmp_path):
    def saved(text):
        (path := tmp_path / "answers.txt").write_bytes(text.encode())
        return path

    return saved


@pytest.mark.parametrize("above", ["```\n", "```csv\n", "Here it is:\n\n```\n"])
@pytest.mark.parametrize("below", ["```", "```\n"])
@pytest.mark.parametrize("table", [MATRIX, CROSSED])
def test_a_code_fence_is_no_task(saved, above, below, table):
    assert read(saved(above + table + below)) == read(saved(table))


@pytest.mark.parametrize("row", ["Exported by Ann", "Total,,", "Total,12,9"])
def test_a_remark_under_a_matrix_is_refused(saved, row):
    assert row.partition(",")[0] in refusal(saved(f"{MATRIX}{row}\n"))


@pytest.mark.parametrize("row", ["owl,owl,owl", "owl,cat,", "cat,,"])
def test_a_rare_class_may_end_a_matrix(saved, row):
    assert len(load(saved(f"{MATRIX}{row}\n")).tasks) == 13


@pytest.mark.parametrize("units", [",(n),(n),(n)", "class,count,count,count", ",(%),,"])
def test_units_in_a_cross_table_are_passed_over(saved, units):
    assert read(saved(CROSSED.replace("\n", f"\n{units}\n", 1))) == read(saved(CROSSED))


def test_a_cross_table_with_its_classes_last_is_asked_about(saved):
    rows = (line.partition(",") for line in CROSSED.split())
    turned = "".join(f"{counts},{name}\n" for name, _, counts in rows)
    assert "--format tally" in refusal(saved(turned))
    assert read(saved(turned), format="tally") == read(saved(CROSSED))


def test_json_lines_may_end_in_carriage_returns(saved):
    text = json_lines({"task": t, "worker": w, "label": t % 2} for t in range(4) for w in "ab")
    assert read(saved(text.replace("\n", "\r"))) == read(saved(text))


@pytest.mark.parametrize("format", [None, "nested"])
def test_ticks_without_workers_are_not_read_as_votes(saved, format):
    text = json_lines({"task": t, "labels": ["a", "b", "c"][: 1 + t % 3]} for t in range(9))
    said = refusal(saved(text), multi_select=True, format=format)
    assert "who ticked" in said
    assert "--format nested" not in said
