"""SageMaker Ground Truth: a job's worker responses, or its consolidation requests."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.answers import Answers, about
from crowdbp.io.layouts import questions as asked
from crowdbp.io.layouts.platforms.crowd_forms import form_fields, join_buttons
from crowdbp.io.sources.json_text import (
    Record,
    json_columns,
    load_json,
    objects,
    parse_json,
    records_table,
)
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions
from crowdbp.runtime.progress import step

_TREES = ("worker-response", "consolidation-request")  # both hold the same answers
_TASK = "datasetObjectId"


def job_files(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """The files of one tree of answers, if the paths are a job's folder or lie in one."""
    files = [f for path in paths for f in (path.rglob("*.json") if os.path.isdir(path) else [path])]  # noqa: PTH112
    files = [file for file in files if file.suffix == ".json" and not file.name.startswith(".")]
    for tree in _TREES:
        parts = {file: file.absolute().parts for file in files}
        if found := [file for file in files if tree in parts[file]]:
            jobs = {Path(*parts[file][: parts[file].index(tree)]) for file in found}
            if len(jobs) > 1:
                raise InputError(
                    f"{listed(sorted(jobs), 3)} are different SageMaker jobs, which each number"
                    " their tasks from 0. Read them one by one."
                )
            return found
    iterations = [
        file for file in files if file.absolute().parent.parent.name.startswith("iteration-")
    ]
    return iterations or (files if options.format == "sagemaker" else [])


def open_job(files: Sequence[Path], name: str, account: Account) -> Table:
    """All the files as one table, a row a task. A response's task is the name of its folder."""
    iterations: defaultdict[int, list[Record]] = defaultdict(list)
    for file in sorted(files, key=lambda file: (file.parent.name.zfill(20), file.name)):
        step("Reading")
        content = load_json(file, account)
        numbers = re.findall(r"/iteration-(\d{1,9})(?=/)", file.absolute().as_posix())
        records = iterations[int(numbers[-1]) if numbers else 1]
        if isinstance(content, dict) and "answers" in content:
            records.append({_TASK: file.absolute().parent.name, "annotations": content["answers"]})
        elif (requests := objects(content)) and all(_TASK in request for request in requests):
            records += requests
        else:
            raise InputError(f"{file} is not a worker response. Move it out of the job's folder.")
    return records_table(list(_kept_apart(iterations)), name)


def _kept_apart(iterations: dict[int, list[Record]]) -> Iterator[Record]:
    """Each iteration sends out other objects, so numbers that start again name other tasks."""
    used: set[str] = set()
    for iteration, records in sorted(iterations.items()):
        numbers = {str(record[_TASK]) for record in records}
        restarts = numbers & used or (iteration > 1 and "0" in numbers)
        prefix = f"iteration-{iteration}/" if restarts else ""
        yield from (record | {_TASK: f"{prefix}{record[_TASK]}"} for record in records)
        used |= numbers


def recognises(table: Table, options: ReadOptions) -> bool:
    manifest = any(column.endswith("-metadata") for column in table.columns)
    manifest &= table.has("source-ref") or table.has("source")
    return manifest or table.has(_TASK, "annotations") or table.has("answerContent", "workerId")


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    if not table.has(_TASK, "annotations"):
        raise table.error(
            "this is not the whole of a SageMaker job's answers by worker. Name the job's folder,"
            " which holds annotations/worker-response."
        )
    if options.task or options.worker or options.worker_from_file:
        raise table.error("a SageMaker job names its own tasks and workers. Give only --label.")
    tasks, (lists,) = json_columns(table, _TASK, "annotations")
    pairs = [(task, one) for task, all_ in zip(tasks, lists, strict=True) for one in objects(all_)]
    if not pairs:
        raise table.error("it holds no answers. Check that the job has run.")
    ids = asked.from_records(
        {"task": task, "worker": answer.get("workerId"), "time": answer.get("submissionTime")}
        for task, answer in pairs
    )
    fields = asked.from_records(dict(_fields(answer, table.name)) for _, answer in pairs)
    questions = join_buttons(fields, options)
    chosen = asked.choose(table, questions, options)
    label = ", ".join(chosen)
    base = pl.DataFrame(ids).with_columns(skip=pl.lit(None, pl.String))
    batches = asked.kept(table, asked.stacked(base, questions, chosen), options, account)
    return Answers(batches, "sagemaker", about(["its number"], "workerId", label), label)


def _fields(answer: Record, name: str) -> Iterator[tuple[str, Any]]:
    content = answer.get("answerContent")
    if isinstance(data := answer.get("annotationData"), dict):
        content = data.get("content")
    if isinstance(content, str):
        content = parse_json(content, name, 0)
    fields = form_fields(content or {})
    return ((key, value) for key, value in fields if "inputImageProperties" not in key)
