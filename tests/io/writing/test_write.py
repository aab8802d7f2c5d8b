import csv
import gzip
import json
import os
import sys
import threading
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from crowdbp.errors import InputError
from crowdbp.io.writing import writers
from crowdbp.io.writing.formulas import unguarded
from crowdbp.io.writing.write import Outputs
from crowdbp.runtime import unfinished
from tests.io.checks import write_table

RUNS = ["=1+1", " =A1", "+SUM(A1)", "-2+cmd|' /C calc'!A0", "@SUM(1)"]
RUNS += ["+A1", "-A1+B1", "-2+3", "-2-3", "+$b$2", "-1 / 2", "+A1:B2", "-x&y", "+Sheet!A1", "--1"]
HARMLESS = ["-1", "+1", "@ann", "-x7Q", "a=b", "-5|q", "007", "<r><t>&</r>", "http://example.org"]
HARMLESS += [
    "-1.5e-7",
    "+1e+3",
    "-1,000.5",
    "-5%",
    "-ve",
    "-x7Q-k9_Z",
    "+/-",
    "--",
    "-101|0",
    "2+3",
]
TABLE = pl.DataFrame({"task": RUNS + HARMLESS, "p": 0.12345678, "tie": True})


def test_formulas_are_guarded_in_text_files(tmp_path, monkeypatch):
    monkeypatch.setattr(writers, "_CELLS", 12)
    notices = write_table(TABLE.rename({"p": "=p"}), tmp_path / "labels.tsv")
    with (tmp_path / "labels.tsv").open(newline="") as file:
        header, *rows = csv.reader(file, delimiter="\t")
    assert header == ["task", "'=p", "tie"]
    assert rows == [[task, "0.123457", "true"] for task in ["'" + t for t in RUNS] + HARMLESS]
    assert f"{len(RUNS) + 1} cells" in notices[0]
    assert unguarded(pl.Series([row[0] for row in rows])).to_list() == RUNS + HARMLESS


def test_other_formats_keep_text_unchanged(tmp_path):
    expected = [(task, 0.123457, True) for task in RUNS + HARMLESS]
    for name in ("a.parquet", "a.jsonl.gz", "a.XLSX"):
        assert write_table(TABLE, tmp_path / name) == []
    assert pl.read_parquet(tmp_path / "a.parquet").rows() == expected
    lines = gzip.decompress((tmp_path / "a.jsonl.gz").read_bytes()).splitlines()
    assert [tuple(json.loads(line).values()) for line in lines] == expected
    sheet = openpyxl.load_workbook(tmp_path / "a.XLSX").active
    assert list(sheet.values)[1:] == expected
    assert {(cell.data_type, cell.hyperlink) for cell in sheet["A"]} == {("s", None)}


def test_six_digits_and_only_one_is_one(capsys):
    p = [
        1.0,
        1 - 1e-9,
        0.0,
        1.23456789e-20,
        1e-60,
        1e-300,
        np.nan,
        *np.random.default_rng(0).random(2000),
    ]
    write_table(pd.DataFrame({"task": 0.123456789, "p": p}), None)
    rows = list(csv.DictReader(capsys.readouterr().out.splitlines()))
    assert rows[0]["task"] == "0.123456789"
    written = [row["p"] and float(row["p"]) for row in rows]
    assert written == [1, 0.999999, 0, 1.23457e-20, 1e-60, 1e-300, ""] + [
        float(f"{x:.6g}") for x in p[7:]
    ]


def test_an_empty_table_has_its_header(capsys):
    write_table(TABLE.clear(), "-")
    assert capsys.readouterr().out == "task,p,tie\n"


@pytest.mark.parametrize("fault", [InputError, KeyboardInterrupt])
def test_all_or_nothing(tmp_path, capsys, fault):
    old, new = tmp_path / "old.csv", tmp_path / "new.json"
    old.write_text("kept")
    with pytest.raises(fault), Outputs([old, new]) as outputs:
        outputs.table(old, TABLE)
        outputs.table(None, TABLE)
        outputs.json(new, {})
        raise fault
    assert list(tmp_path.iterdir()) == [old]
    assert (old.read_text(), capsys.readouterr().out) == ("kept", "")


def test_unfinished_files_can_be_discarded_without_unwinding(tmp_path, monkeypatch):
    monkeypatch.setattr(unfinished, "changing", threading.RLock())
    with pytest.raises(KeyboardInterrupt), Outputs([]) as outputs:
        outputs.table(tmp_path / "labels.csv", TABLE)
        assert len(list(tmp_path.iterdir())) == 1
        unfinished.remove_all()
        assert not list(tmp_path.iterdir())
        raise KeyboardInterrupt


def test_standard_output_that_takes_a_little_at_a_time(monkeypatch):
    taken = []
    buffer = SimpleNamespace(write=lambda data: taken.append(bytes(data[:3])) or len(taken[-1]))
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(buffer=buffer, flush=lambda: None))
    write_table(TABLE.clear(), None)
    assert b"".join(taken) == b"task,p,tie\n"


def test_replacing_keeps_a_link_and_its_permissions(tmp_path):
    real, link = tmp_path / "real.csv", tmp_path / "link.csv"
    real.touch(0o600)
    link.symlink_to(real)
    write_table(TABLE, link)
    assert link.is_symlink()
    assert (real.stat().st_mode & 0o777, real.read_text()[:4]) == (0o600, "task")


def test_bad_places_are_refused_before_the_work(tmp_path):
    answers = tmp_path / "answers.csv"
    answers.touch()
    (tmp_path / "link.csv").symlink_to(answers)
    for paths, inputs, cause in [
        ([tmp_path / "link.csv"], [answers], "is an input"),
        ([answers], [tmp_path], "is an input"),
        ([tmp_path / "a.csv", tmp_path / "." / "a.csv"], [], "two outputs"),
        ([tmp_path / "no" / "a.csv"], [], "does not exist"),
        ([tmp_path], [], "is a folder"),
        ([tmp_path / "a.doc"], [], "extension"),
    ]:
        with pytest.raises(InputError, match=cause):
            Outputs(paths, inputs, tables=paths)


def test_a_device_is_written_and_not_replaced():
    assert write_table(TABLE[-1:], os.devnull) == []
    assert not os.path.isfile(os.devnull)  # noqa: PTH113


def test_what_a_sheet_cannot_hold(tmp_path):
    for table in (
        pl.DataFrame({"task": np.arange(1 << 20)}),
        pl.DataFrame({"task": ["x" * 40_000]}),
    ):
        with pytest.raises(InputError, match="a sheet cannot hold"):
            write_table(table, tmp_path / "labels.xlsx")
    assert not list(tmp_path.iterdir())
