"""Reading, in the plain terms that the tests compare."""

import csv
import io
import json
from pathlib import Path

import pytest

from crowdbp.errors import InputError
from crowdbp.io.load import load_question
from crowdbp.io.writing.write import Outputs
from crowdbp.options import ReadOptions

FILES = Path(__file__).parents[2] / "examples" / "exports"


def load(source, gold=None, **options):
    return load_question(source, gold=gold, options=ReadOptions(**options))


def triples(crowd):
    """The (task, worker, label) of every answer, by task."""
    graph = crowd.graph
    tasks, workers, classes = (s.to_list() for s in (crowd.tasks, crowd.workers, crowd.classes))
    rows = zip(graph.task(), graph.worker, graph.label, strict=True)
    return [(tasks[t], workers[w], classes[c]) for t, w, c in rows]


def read(source, gold=None, **options):
    return triples(load(source, gold, **options))


def gold_of(crowd):
    pairs = zip(crowd.tasks.to_list(), crowd.graph.gold, strict=True)
    return {task: crowd.classes.to_list()[label] for task, label in pairs if label >= 0}


def ticks_of(crowd):
    """Each (task, worker)'s set of options."""
    options, ticks = crowd.options.to_list(), {}
    for place, (task, worker, label) in zip(crowd.graph.task(), triples(crowd), strict=True):
        ticked = ticks.setdefault((task, worker), set())
        if label == "yes":
            ticked.add(options[place % len(options)])
    return ticks


def refusal(source, gold=None, **options):
    with pytest.raises(InputError) as caught:
        load(source, gold, **options)
    return str(caught.value)


def noted(crowd, words):
    return any(words in notice for notice in crowd.notices)


def delimited(rows, separator=",", **dialect):
    """Rows as text. A list or a mapping in a cell is written as JSON."""
    text = io.StringIO()
    cells = [[json.dumps(c) if isinstance(c, list | dict) else c for c in row] for row in rows]
    csv.writer(text, delimiter=separator, **dialect).writerows(cells)
    return text.getvalue()


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write_table(table, path):
    """Write one table alone, and return the notices."""
    with Outputs([path], tables=[path]) as outputs:
        outputs.table(path, table)
    return outputs.notices
