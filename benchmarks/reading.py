"""How fast and how lean reading and writing are, beside what the libraries alone take.

python benchmarks/reading.py [frames] [numbering] [csv] [growth] [parquet] [write] [--answers N]
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl

import crowdbp
from crowdbp.io.cleaning import encode
from crowdbp.io.load import load_question
from crowdbp.io.writing.write import Outputs

PER_TASK, PER_WORKER = 5, 200
SHAPES = [(text, shuffled) for text in (False, True) for shuffled in (False, True)]


def answers(n: int, text: bool, shuffled: bool) -> pl.DataFrame:
    """No worker answers a task twice."""
    random = np.random.default_rng(0)
    workers = max(PER_TASK, n // PER_WORKER)
    row = random.permutation(np.arange(n, dtype=np.int32)) if shuffled else np.arange(n)
    task = row // PER_TASK
    first = random.integers(workers, size=n // PER_TASK + 1, dtype=np.int32)
    worker = (first[task] + row % PER_TASK * (workers // PER_TASK)) % workers
    label = random.integers(2, size=n, dtype=np.int8)
    table = pl.DataFrame({"task": task, "worker": worker, "label": label})
    return as_text(table) if text else table.cast(pl.Int64)


def as_text(table: Any) -> Any:
    return table.with_columns(
        pl.format("image_{}.jpg", "task").alias("task"),
        pl.format("worker-{}", "worker").alias("worker"),
        pl.when(pl.col("label") == 1).then(pl.lit("cat")).otherwise(pl.lit("dog")).alias("label"),
    )


def shape(text: bool, shuffled: bool) -> str:
    return f"{'text' if text else 'integer'} ids, {'random' if shuffled else 'sorted'} rows"


def fastest(*works: Callable[[], object], rounds: int = 3) -> list[float]:
    """The best time of each, taking turns so that all meet the same load."""
    times = np.empty((rounds, len(works)))
    for turn in range(rounds):
        for place, work in enumerate(works):
            start = time.perf_counter()
            work()
            times[turn, place] = time.perf_counter() - start
    return times.min(axis=0).tolist()


def in_new_process(work: Callable[..., Any], *args: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *args).result()


def memory(field: str) -> int:
    """Linux only: VmRSS is the bytes held now, and VmHWM the most ever held."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) << 10 for line in lines if line.startswith(field))


def frames(folder: Path, n: int = 1_000_000) -> None:
    import pandas as pd

    def factorize(frame: pd.DataFrame) -> None:
        for name in frame:
            pd.factorize(frame[name])

    for text, shuffled in SHAPES:
        frame = answers(n, text, shuffled).to_pandas()
        for stored in [frame, frame.astype(object)][: 1 + text]:
            ours, peer = fastest(
                partial(load_question, stored), partial(factorize, stored), rounds=7
            )
            print(
                f"pandas {stored['task'].dtype}, {shape(text, shuffled)}: {ours * 1e3:.0f} ms,"
                f" {ours / peer:.2f} times three factorize calls"
            )


class ByCategories:
    """The fastest numbering that was found with Polars alone: categories, put in order of use."""

    def __init__(self) -> None:
        self.kind = pl.Categorical(pl.Categories.random())
        self.number, self.count, self.rows = np.zeros(0, np.int32), 0, 0
        self.new: list[pl.Series] = []
        self.first: list[Any] = []

    def add(self, column: pl.Series) -> Any:
        category = column.cast(pl.String).cast(self.kind).to_physical().to_numpy()
        more = max(0, int(category.max()) + 1 - len(self.number))
        self.number = np.pad(self.number, (0, more), constant_values=-1)
        first = np.full(len(self.number), len(column), np.int32)
        np.minimum.at(first, category, np.arange(len(column), dtype=np.int32))
        new = np.sort(first[(first < len(column)) & (self.number < 0)])
        self.number[category[new]] = self.count + np.arange(len(new))
        self.new.append(column.gather(new))
        self.first.append(new + self.rows)
        self.count, self.rows = self.count + len(new), self.rows + len(column)
        return self.number[category]

    def values(self) -> pl.Series:
        return pl.concat(self.new)

    def first_rows(self) -> Any:
        return np.concatenate(self.first)


def numbering(folder: Path, n: int = 1_000_000) -> None:
    """Whether the whole call needs the package's own numbering of ids."""

    def own() -> object:
        return crowdbp.aggregate(frame, model).labels

    def library() -> object:
        with patch.object(encode, "Numbering", ByCategories):
            return own()

    for text in (False, True):
        frame = answers(n, text=False, shuffled=True)
        wrong = np.random.default_rng(1).random(n) < 0.1 + 0.1 * (frame["worker"].to_numpy() % 3)
        frame = frame.with_columns(label=(pl.col("task") + wrong) % 2)
        frame = as_text(frame) if text else frame
        for model in ("auto", "one-coin"):
            ours, peer = fastest(own, library)
            print(f"{model}, {shape(text, True)}: Polars' categories take {peer / ours:.2f} times")


def csv(folder: Path, n: int = 10_000_000) -> None:
    def polars_alone() -> None:
        table = pl.read_csv(path, infer_schema=False)
        table.cast({name: pl.Categorical(pl.Categories.random()) for name in table.columns})

    path = folder / "answers.csv"
    cases = [(*pair, "necessary") for pair in SHAPES] + [(True, False, "always")]
    for text, shuffled, quotes in cases:
        answers(n, text, shuffled).write_csv(path, quote_style=quotes)
        ours, peer = fastest(partial(load_question, path), polars_alone)
        print(
            f"CSV, {shape(text, shuffled)}{', quoted' * (quotes == 'always')}: {ours:.2f} s,"
            f" {ours / peer:.2f} times Polars' read and cast to categories"
        )


def write_layout(layout: str, path: Path, n: int) -> Path:
    """About n answers in one layout."""
    long = answers(n, text=True, shuffled=False)
    task, worker, label = pl.col("task"), pl.col("worker"), pl.col("label")
    grouped = long.group_by("task", maintain_order=True).agg("worker", "label").iter_rows()
    grid = pl.DataFrame(long["label"].to_numpy().reshape(-1, PER_TASK).astype(str), orient="row")
    if layout in ("csv", "csv.gz", "jsonl", "parquet", "xlsx"):
        with Outputs([path := path.with_suffix(f".{layout}")]) as outputs:
            outputs.table(path, long)
    elif layout == "stray quotes":
        long.with_columns(task + '"').write_csv(path, quote_style="never")
    elif layout == "wide":
        grid.with_row_index("id").write_csv(path)
    elif layout == "matrix":
        grid.write_csv(path, include_header=False)
    elif layout == "mturk":
        form = pl.format('[{{"animal": {{"label": "{}"}}}}]', label).alias("Answer.taskAnswers")
        long.select(form, HITId=task, WorkerId=worker).write_csv(path)
    elif layout == "toloka":
        names = {"task": "INPUT:image", "worker": "ASSIGNMENT:worker_id", "label": "OUTPUT:animal"}
        long.rename(names).write_csv(path, separator="\t")
    elif layout == "appen":
        long.select(_unit_id=task, _worker_id=worker, animal=label).write_csv(path)
    elif layout == "prodigy":
        fields = {"_input_hash": task, "_annotator_id": worker, "accept": pl.concat_list(label)}
        long.select(answer=pl.lit("accept"), **fields).write_ndjson(path)
    elif layout == "zooniverse":
        cell = pl.format('[{{"task": "T0", "value": "{}"}}]', label)
        long.select(subject_ids=task, user_name=worker, annotations=cell).write_csv(path)
    elif layout == "label-studio":
        records = [
            {
                "id": name,
                "data": {"image": name},
                "annotations": [
                    {"completed_by": w, "result": [{"from_name": "q", "value": {"choices": [c]}}]}
                    for w, c in zip(workers, labels, strict=True)
                ],
            }
            for name, workers, labels in grouped
        ]
        path.write_text(json.dumps(records))
    else:
        for name, workers, labels in grouped:
            given = [
                {"workerId": w, "answerContent": {"q": {"label": c}}}
                for w, c in zip(workers, labels, strict=True)
            ]
            (where := path / "worker-response" / "iteration-1" / name).mkdir(parents=True)
            (where / "1.json").write_text(json.dumps({"answers": given}))
    return path


def growth(folder: Path, n: int = 200_000) -> None:
    plain = ["csv", "csv.gz", "stray quotes", "jsonl", "parquet", "xlsx", "wide", "matrix"]
    exports = ["mturk", "toloka", "appen", "prodigy", "zooniverse", "label-studio", "sagemaker"]
    for place, layout in enumerate(plain + exports):
        paths = [write_layout(layout, folder / f"{place}-{m}", m) for m in (n // 10, n)]
        small, large = fastest(*(partial(load_question, p) for p in paths))
        print(
            f"{layout}: {large / n * 1e6:.2f} microseconds an answer;"
            f" ten times the rows take {large / small:.1f} times as long"
        )


def write_parquet(path: Path, n: int, text: bool) -> None:
    table = answers(n, text=False, shuffled=True).lazy()
    (as_text(table) if text else table).sink_parquet(path)


def load_measured(path: Path) -> tuple[float, int, int]:
    start = time.perf_counter()
    crowd = load_question(path)
    seconds = time.perf_counter() - start
    graph = crowd.graph
    held = sum(array.nbytes for array in (graph.start, graph.worker, graph.label, graph.gold))
    return seconds, memory("VmHWM"), held + crowd.tasks.to_native().estimated_size()


def parquet(folder: Path, n: int = 100_000_000) -> None:
    for text in (False, True):
        in_new_process(write_parquet, folder / "answers.parquet", n, text)
        seconds, peak, held = in_new_process(load_measured, folder / "answers.parquet")
        print(
            f"Parquet, {shape(text, True)}: {seconds:.1f} s; bytes an answer: {peak / n:.0f} at"
            f" the process's peak, {held / n:.0f} in the graph and ids"
        )


def write_measured(path: Path, n: int) -> tuple[float, int]:
    p = np.random.default_rng(0).random(n, np.float32)
    labels = as_text(
        pl.DataFrame({"task": np.arange(n), "worker": 0, "label": p > 0.5}).cast({"label": pl.Int8})
    )
    labels = labels.drop("worker").with_columns(
        confidence=np.maximum(p, 1 - p), answers=PER_TASK, tie=False, p_cat=p, p_dog=1 - p
    )
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = memory("VmRSS"), time.perf_counter()
    with Outputs([path]) as outputs:
        outputs.table(path, labels)
    return time.perf_counter() - start, memory("VmHWM") - before


def write(folder: Path, n: int = 100_000_000) -> None:
    for extension in ("csv", "parquet"):
        rows = n // PER_TASK
        seconds, extra = in_new_process(write_measured, folder / f"labels.{extension}", rows)
        print(f"{rows:,} labels to {extension}: {seconds:.1f} s, {extra >> 20} MB beyond the table")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (frames, numbering, csv, growth, parquet, write)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--answers", type=int, help="instead of each part's own size")
    given = parser.parse_args()
    for chosen in given.parts or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[chosen](Path(scratch), *[given.answers] * bool(given.answers))
