"""Any table comes back the same from any format, and any damage gives an InputError or answers."""

import gzip
import json
import random
import string
import tempfile
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crowdbp.errors import InputError
from crowdbp.io.cleaning.classes import class_key
from tests.io.checks import delimited, json_lines, load, read, write_table

HEADER = ["task", "worker", "label"]


def words(alphabet, **unique):
    word = st.text(alphabet, min_size=1, max_size=5).map(str.strip).filter(bool)
    return st.lists(word, min_size=2, max_size=4, **unique)


@st.composite
def answer_tables(draw):
    letters = string.ascii_letters + "0017é猫 '\"\\.#"
    tasks = draw(words(letters + ",;|\t\n", unique=True))
    workers = draw(words(letters + ",;|\t", unique=True))
    labels = draw(words(letters, unique_by=class_key))
    rows = [(t, w, draw(st.sampled_from(labels))) for t in tasks for w in workers]
    return draw(st.permutations(rows))[: draw(st.integers(1, len(rows)))]


def by_task(rows):
    groups = {}
    for task, worker, label in rows:
        groups.setdefault(task, {})[worker] = label
    return groups.items()


def own_writer(extension):
    def write(rows):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / f"a.{extension}"
            write_table(pl.DataFrame(rows, HEADER, orient="row"), path)
            return path.read_bytes()

    return write


def wide(rows):
    workers = list(dict.fromkeys(worker for _, worker, _ in rows))
    cells = [[task, *(given.get(worker) for worker in workers)] for task, given in by_task(rows)]
    return delimited([["task", *workers], *cells])


def label_studio(rows):
    def annotation(worker, label):
        return {
            "completed_by": worker,
            "result": [{"from_name": "q", "value": {"choices": [label]}}],
        }

    return json.dumps(
        [
            {"id": task, "data": {}, "annotations": [annotation(*pair) for pair in given.items()]}
            for task, given in by_task(rows)
        ]
    )


def sagemaker(rows):
    def answer(worker, label):
        return {
            "workerId": worker,
            "annotationData": {"content": json.dumps({"q": {"label": label}})},
        }

    return json.dumps(
        [
            {"datasetObjectId": task, "annotations": [answer(*pair) for pair in given.items()]}
            for task, given in by_task(rows)
        ]
    )


WRITERS = {
    **{kind: own_writer(kind) for kind in ("csv", "tsv", "parquet", "jsonl", "xlsx")},
    "excel text": lambda rows: delimited([HEADER, *rows], "\t").encode("utf-16"),
    "semicolons": lambda rows: gzip.compress(delimited([HEADER, *rows], ";").encode("utf-8-sig")),
    "wide": wide,
    "mturk": lambda rows: delimited(
        [["HITId", "WorkerId", "Answer.q", "Approve"], *rows], quoting=1
    ),
    "toloka": lambda rows: delimited(
        [["INPUT:a", "ASSIGNMENT:worker_id", "OUTPUT:q"], *rows], "\t"
    ),
    "appen": lambda rows: delimited([["_unit_id", "_worker_id", "q", "q_gold"], *rows]),
    "label studio": label_studio,
    "label studio csv": lambda rows: delimited(
        [["id", "annotator", "q", "annotation_id", "lead_time"], *((*row, 1, 2) for row in rows)]
    ),
    "sagemaker": sagemaker,
    "prodigy": lambda rows: json_lines(
        {"_input_hash": t, "_annotator_id": w, "accept": [c], "answer": "accept"}
        for t, w, c in rows
    ),
    "zooniverse": lambda rows: delimited(
        [["subject_ids", "user_name", "annotations"]]
        + [(t, w, [{"task": "T0", "value": c}]) for t, w, c in rows]
    ),
}
OPTIONS = {"wide": {"worker": "*"}, "label studio csv": {"label": "q"}}


def content_of(kind, rows):
    content = WRITERS[kind](rows)
    return content if isinstance(content, bytes) else content.encode()


@pytest.mark.parametrize("kind", WRITERS)
@settings(max_examples=15)
@given(rows=answer_tables())
def test_round_trip(kind, rows):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "answers").write_bytes(content_of(kind, rows))
        assert sorted(read(path, **OPTIONS.get(kind, {}))) == sorted(rows)


def damaged(content, chance):
    at = chance.randrange(len(content))
    end = at + chance.choice([0, 1, 1, 5, 40, len(content)])
    filler = chance.choice([b"", b"", b'"', b",", b"\n", b"\0", b"[", b"null", chance.randbytes(2)])
    return content[:at] + filler + content[end:]


@pytest.mark.parametrize("kind", WRITERS)
def test_damage_is_never_a_crash(kind, save, rounds=25):
    rows = [(f"t{i // 3}", f"w{i % 3}", "ab"[i % 2]) for i in range(9)]
    content, chance = content_of(kind, rows), random.Random(kind)
    for _ in range(rounds):
        path = save(damaged(content, chance))
        try:
            assert 0 < load(path).n_answers <= 2 * len(rows)
        except InputError as error:
            assert path.name in str(error)
