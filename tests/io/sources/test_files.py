"""A file as people save it gives the clean file's answers, or a message with the cause."""

import gzip
import io
import json
import sys
import zipfile

import numpy as np
import openpyxl
import polars as pl
import pytest

from crowdbp.io import limits
from crowdbp.io.sources import delimited as blocks
from crowdbp.io.sources import files
from crowdbp.runtime import memory
from tests.io.checks import delimited, json_lines, load, noted, read, refusal

CLEAN = "task,worker,label\n007,Zoë,négatif\n007,bo,NA\n7,Zoë,NA\n"
ANSWERS = [("007", "Zoë", "négatif"), ("007", "bo", "NA"), ("7", "Zoë", "NA")]
HEADER = ["task", "worker", "label"]


def zipped(**members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def workbook(**sheets):
    book, packed = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(packed)
    return packed.getvalue()


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", "  "),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 big": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": delimited([HEADER, *ANSWERS], quoting=1).replace("\r", "\r\r"),
    "no last break": CLEAN.strip(),
    "title": "Review, March\n\n" + CLEAN,
    "padded title": "Review,,\n,,\n" + CLEAN,
    "full title": "made by,Ann,2024\n" + CLEAN,
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "case": CLEAN.replace("task,worker,label", "TASK,Worker,Label"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces and quotes": delimited([HEADER, *ANSWERS], quoting=1).replace(",", " , "),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "commas after rows": CLEAN.replace("NA\n", "NA,\n"),
    "usual names": CLEAN.replace("task,worker,label", "Item ID,annotator_name,Answer"),
    "any label name": CLEAN.replace("label", "mood"),
    "joined files": CLEAN.replace("\n7,", "\n\ufeffTask,Worker,Label\n7,"),
    "gzip": gzip.compress(CLEAN.encode("utf-16")),
    "zip": zipped(report=CLEAN),
    "xlsx": workbook(notes=[["Read me"]], data=[["Title"], [], HEADER, *ANSWERS]),
    "jsonl": json_lines(dict(zip(HEADER, row, strict=True)) for row in ANSWERS),
    "json": json.dumps({"rows": [dict(zip(HEADER, row, strict=True)) for row in ANSWERS]}),
}


@pytest.mark.parametrize("kind", SAVED)
def test_saved_another_way(save, kind):
    assert read(save(SAVED[kind])) == ANSWERS


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(CLEAN.encode()))))
    assert read("-") == ANSWERS


HEAD = "task,worker,label\n"
REFUSED = {
    "": "no answers",
    HEAD: "no answers",
    HEAD + "1,a,x\n\n2,a,big,red\n": "line 4: the row has 4 cells",
    HEAD + '1,a,x\n2,a,"x\n3,a,y\n': "line 3: a quote",
    HEAD + '1,"a,x\n2,a,x\n3,"a,y\n': "line 2: a quote",
    HEAD + '1,a,"x\n2,a,x"\n': "quote",
    HEAD + "1,a,x\nworker,task,label\nb,1,x\n": "another order",
    "task,worker,label,label\n1,a,x,y\n": "2 columns are called 'label'",
    "task,worker,label,answer\n1,a,x,y\n": "'label', 'answer'. Choose with --label",
    "task,worker,mood,topic\n1,a,x,y\n": "--label",
    "item,question,rater,label\n1,q,a,x\n": "--task",
    "task,item,judge,label\nqa,1,a,x\nqa,2,a,y\nqa,1,b,x\nqa,2,b,x\n": "'task', 'item'",
    "id,photo,rater,label\n1,p,a,x\n2,p,b,x\n3,q,a,x\n4,q,b,y\n": "'id', 'photo'",
    "prompt,model,judge,vote\n1,m,a,x\n1,n,a,y\n1,m,b,x\n1,n,b,x\n": "'prompt', 'model'",
    HEAD + "1,a\0,x\n": "NUL",
    CLEAN.encode("utf-16-le"): "Save it again",
    HEAD + "1,a,x\n1,b,x\n2,a": "cut short",
    "task,rater,judge,label\n1,a,b,x\n": "--worker",
    "t1,w1,a\nt1,w2,a\nt2,w1,b\nt2,w2,a\n": "no header",
    '{"task": 1, "worker": 1, "label": 1}\n{"task": 2,\n': "line 2",
    "[[1, 2]]": "list of objects",
    '[{"task": ' + "[" * 101 + "]" * 101 + "}]": "100 levels",
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\xdc\0\xdc\0": "not text",
    gzip.compress(CLEAN.encode())[:-9]: "cannot be unpacked",
    zipped(a=CLEAN, b=CLEAN): "Unpack it",
    b"PAR1" + bytes(40): "damaged",
    workbook(a=[HEADER, *ANSWERS], b=[HEADER, *ANSWERS]): "--sheet",
}


@pytest.mark.parametrize("content", REFUSED, ids=REFUSED.values())
def test_refused_with_the_cause(save, content):
    message = refusal(save(content))
    assert REFUSED[content] in message
    assert "answers.csv" in message


@pytest.mark.parametrize("kind", ["crlf", "jsonl"])
def test_the_start_of_a_file_tells_its_encoding(save, monkeypatch, kind):
    text = SAVED[kind].replace("\\u00eb", "ë")
    for size in range(15, 40):  # some cut a letter in two
        monkeypatch.setattr(files, "_TELLS_ENCODING", size)
        assert read(save(text)) == ANSWERS
    monkeypatch.setattr(files, "_TELLS_ENCODING", 15)
    assert "in UTF-8" in refusal(save(text.encode("cp1252")))


def test_missing_file(tmp_path):
    assert "No such file" in refusal(tmp_path / "gone.csv")


def test_a_quote_inside_a_cell_is_a_letter(save):
    rows = read(save(HEAD + '5" disk,a,x\n2,a,y\n3" disk,a,z\n'))
    assert rows == [('5" disk', "a", "x"), ("2", "a", "y"), ('3" disk', "a", "z")]


def test_two_stray_quotes_that_make_a_valid_cell(save):
    assert noted(load(save(HEAD + '1,"a,x\n2,a",x\n')), "stray quote")
    assert not load(save(HEAD + '"one,\ntwo",a,x\n')).notices


def test_an_id_beside_its_text(save):
    path = save("prompt,question_id,rater,label\nWhy?,1,a,x\nWhy?,1,b,x\nHow?,2,a,y\n")
    assert load(path).tasks.to_list() == ["1", "2"]


def test_a_job_too_large_is_told_so(save, monkeypatch):
    monkeypatch.setattr(memory, "ALWAYS_FITS", 0)
    monkeypatch.setattr(memory, "free_memory", lambda: 10)
    for kind in ("crlf", "json"):
        assert "of memory" in refusal(save(SAVED[kind]))


def test_tabs_without_quoting(save):
    rows = read(save('task\tworker\tlabel\n"Hi," he said\ta\tx\n"open\ta\ty\nlast\ta\tz\n'))
    assert [task for task, _, _ in rows] == ['"Hi," he said', '"open', "last"]


def test_columns_by_number_without_a_header(save):
    path = save("w1\tt1\ta\nw2\tt1\ta\nw1\tt2\tb\n")
    assert read(path, task="2", worker="1", label="3")[0] == ("t1", "w1", "a")


def test_sheet_by_name_and_its_numbers_as_text(save):
    path = save(workbook(a=[HEADER, *ANSWERS], b=[HEADER, [12345678901, 1, 1.0], [2, 1, 2.5]]))
    assert read(path, sheet="B") == [("12345678901", "1", "1"), ("2", "1", "2.5")]


@pytest.mark.parametrize("odd_row", ["", 'in"ch,a,x\r\n'])
def test_blocks_may_end_anywhere(save, monkeypatch, odd_row):
    rows = [(f't{i}\n"{i}",' if i % 3 else f"t{i}", "é", "x") for i in range(40)]
    text = delimited([HEADER, *rows[:30]]) + odd_row + delimited(rows[30:])
    expected = rows[:30] + [('in"ch', "a", "x")] * bool(odd_row) + rows[30:]
    for size in (41, 57, 64):
        monkeypatch.setattr(blocks, "BLOCK", size)
        assert read(save(text)) == expected


def test_json_values_are_read_as_typed(save):
    text = (
        '{"task": 1.10, "worker": 1, "label": true}\n\n{"task": "007", "worker": 1, "label": NaN}\n'
    )
    text += '{"task": "cut \\ud83d", "worker": "1", "label": ["x"], "more": {"a": 1}}\n'
    assert read(save(text)) == [("1.10", "1", "true"), ("cut \ufffd", "1", "x")]


def test_several_files_of_several_kinds(save, tmp_path):
    pl.DataFrame({"task": [7, 8], "worker": [1, 1], "label": [1.0, 0.0]}).write_parquet(
        tmp_path / "part-2.parquet"
    )
    save("rater;item;answer\n2;7;1\n", "part-10.csv")
    expected = [("7", "1", "1"), ("7", "2", "1"), ("8", "1", "0")]
    assert read(tmp_path) == expected
    assert read([tmp_path / "part-2.parquet", str(tmp_path / "part-10.csv")]) == expected
    assert "twice" in refusal([tmp_path / "part-10.csv", tmp_path])


def test_a_file_a_worker(save):
    paths = [save("id,label\n1,x\n", "ann.v2.csv"), save("id,label\n1,y\n", "bo.csv")]
    assert read(paths, worker_from_file=True) == [("1", "ann.v2", "x"), ("1", "bo", "y")]
    assert "--worker-from-file" in refusal(paths)
    twins = [save("id,label\n1,x\n", f"{name}/labels.csv") for name in ("ann", "bo")]
    assert load(twins, worker_from_file=True).workers.to_list() == ["ann/labels", "bo/labels"]


def test_a_task_of_several_columns(save):
    path = save("q,d,worker,label\na|b,c,w,x\na,b|c,w,y\n,,w,y\n")
    crowd = load(path, save("q,d,label\na,b|c,y\n", "gold.csv"), task=("q", "d"))
    assert crowd.tasks.to_list() == [r"a\|b|c", r"a|b\|c"]
    assert crowd.graph.gold.tolist() == [-1, 1]
    assert crowd.skipped == {"blank task": 1}


def test_a_truth_column_is_gold_only_when_asked(save):
    path = save("task,worker,label,truth\n1,a,x,y\n1,b,y,y\n2,a,x,\n")
    assert load(path).graph.gold.tolist() == [-1, -1]
    assert noted(load(path), "--gold")
    assert load(path, path).graph.gold.tolist() == [1, -1]


def test_limit_on_a_cell(save):
    assert read(save(f"task,worker,label,text\n1,a,x,{'x' * 300_000}\n")) == [("1", "a", "x")]
    assert "16 MB" in refusal(save(f"task,worker,label,text\n1,a,x,{'x' * limits.MAX_CELL}x\n"))


def test_limit_on_unpacked_size(save, monkeypatch):
    monkeypatch.setattr(files, "ALWAYS_UNPACKED", 1 << 20)
    text = HEAD + "1,a,x\n" * 400_000
    for packed in (gzip.compress(text.encode()), zipped(a=text)):
        assert "unpacks to over" in refusal(save(packed))


def test_limit_on_a_sheet(save):
    book, packed = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["XFD1000000"] = "task", "stray"
    book.save(packed)
    assert "XFD1000000" in refusal(save(packed.getvalue()))


def test_pickled_arrays_are_not_loaded(tmp_path):
    np.save(tmp_path / "rules.npy", np.array([[1, None]]))
    assert "plain NumPy array" in refusal(tmp_path / "rules.npy")
