"""--keep and --task-table, through the public calls."""

import json

import pandas as pd
import polars as pl
import pytest

import crowdbp
from crowdbp.io.answers import key_parts, task_key
from tests.io.checks import FILES

TEXTS = {7: "good, really", 3: "bad\nvery", 5: None}
ANSWERS = pd.DataFrame(
    [(t, w, "ab"[(t > 4) ^ (w == "x")], TEXTS[t], t * 10) for w in "uvx" for t in TEXTS],
    columns=["task", "worker", "label", "text", "size"],
)


def kept(answers, *columns, **options):
    labels = crowdbp.aggregate(answers, "majority", **options).labels
    return pl.DataFrame(labels).select(columns).rows()


def test_columns_beside_the_answers_go_into_every_table_of_tasks():
    result = crowdbp.aggregate(ANSWERS, "majority", keep=["text", "size"])
    assert list(result.labels)[:4] == ["task", "text", "size", "label"]
    assert result.labels["size"].tolist() == [70, 30, 50]
    for table in (result.doubtful_answers, crowdbp.next_answers(ANSWERS[1:], 3, keep="size").pairs):
        assert len(table) and (table["size"] == 10 * table["task"]).all()
    assert "text" not in result.workers


@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "a.jsonl", "a.xlsx", "-"])
def test_any_kind_of_file(name, run):
    writers = {"parquet": ANSWERS.to_parquet, "xlsx": ANSWERS.to_excel, "csv": ANSWERS.to_csv}
    if name == "a.jsonl":
        ANSWERS.to_json(name, orient="records", lines=True)
    elif name != "-":
        writers[name[2:]](name, index=False)
    stdin = ANSWERS.to_csv(index=False) + ",,,,\n"
    run("aggregate", name, "--keep", "TEXT,size", "-o", "l.csv", "--summary", "s.json", stdin=stdin)
    assert pl.read_csv("l.csv").select("task", "TEXT").rows() == list(TEXTS.items())
    with open("s.json") as file:  # noqa: PTH123
        assert json.load(file)["rows_read"] == 9 + (name == "-")


def test_a_value_on_only_one_row_is_the_tasks_but_two_values_are_refused():
    sparse = ANSWERS.assign(text=ANSWERS["text"].where(ANSWERS["worker"] == "v"))
    assert kept(sparse, "task", "text", keep="text") == list(TEXTS.items())
    with pytest.raises(crowdbp.InputError, match="'worker' differs within the task '7'"):
        kept(ANSWERS, keep="worker")
    with pytest.raises(crowdbp.InputError, match=r"no column 'txet'.*'text', 'size'"):
        kept(ANSWERS, keep="txet")


def test_a_task_table_is_matched_by_id_and_joins_the_columns_beside_the_answers(tmp_path):
    (path := tmp_path / "tasks.csv").write_text("task;topic;url\n9;z;\n003;y;c\n7;x;a\n")
    result = crowdbp.aggregate(ANSWERS, task_table=path, keep=["topic", "size"])
    rows = pl.DataFrame(result.labels).select("task", "topic", "size").rows()
    assert rows == [(7, "x", 70), (3, "y", 30), (5, None, 50)]
    assert "no row for 1 task" in result.notices[0]
    assert result.fitted.question.task_table.ids.to_list() == ["7", "3", "5", "9"]
    assert kept(ANSWERS, "url", task_table=path) == [("a",), ("c",), (None,)]
    with pytest.raises(crowdbp.InputError, match="is an input"):
        result.write(path)
    with pytest.raises(crowdbp.InputError, match="no task of the answers"):
        kept(ANSWERS, task_table=pd.DataFrame({"task": ["a"], "topic": ["x"]}))


def test_a_sheet_without_ids_and_a_list_of_ticks():
    sheet = pd.DataFrame({"ann": list("abab"), "bo": list("abba"), "note": list("wxyz")})
    assert kept(sheet, "task", "note", worker="ann,bo", keep="note") == list(enumerate("wxyz"))
    assert kept(ANSWERS, "size", multi_select=True, keep="size") == [(70,), (30,), (50,)]


def test_an_exports_inputs_are_found_by_their_short_names():
    export = pl.read_csv(path := FILES / "mturk.csv", infer_schema=False)
    column = next(name for name in export.columns if name.startswith("Input."))
    short = column.removeprefix("Input.")
    assert set(kept(path, "task", short, keep=short)) == set(export["HITId", column].rows())


def test_the_parts_of_a_key_come_back_and_the_labels_can_still_be_read(run):
    answers = ANSWERS.assign(text=["a|b\\", "", "c"] * 3)
    rows = kept(answers, "task", "kept_task", "text", task=["task", "text"])
    assert rows == [("7|a\\|b\\\\", 7, "a|b\\"), ("3|", 3, None), ("5|c", 5, "c")]
    answers.rename(columns={"size": "p_value"}).to_csv("a.csv", index=False)
    key = ["--task", "task", "--task", "text"]
    run("aggregate", "a.csv", *key, "--keep", "p_value", "-o", "l.csv")
    assert "100.00% on 3 tasks" in run("evaluate", "l.csv", "l.csv").stderr
    assert "3 gold labels" in run("aggregate", "a.csv", *key, "--gold", "l.csv").stderr


def test_a_key_splits_into_what_it_was_made_from():
    cells = pl.DataFrame({"a": ["|", "\\|", "x\ny", "$1"], "b": ["\\", "||", "z", "\\\\"]})
    parts = key_parts(task_key(cells, ["a", "b"]), 2)
    assert [part.to_list() for part in parts] == [column.to_list() for column in cells]


def test_the_report_shows_a_task_by_its_kept_columns():
    answers = ANSWERS.assign(task=ANSWERS["task"].map(lambda t: f"https://x.test/{'9' * 200}{t}"))
    page = crowdbp.aggregate(answers.assign(text="<b>hi</b>"), "majority", keep="text").report()
    assert "&lt;b&gt;hi&lt;/b&gt;" in page and "x.test" not in page
