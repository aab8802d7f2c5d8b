"""Label Studio's exports, which are `nested` or `flat`."""

import polars as pl

from crowdbp.io.account import Account, counted, listed
from crowdbp.io.answers import Answers, about, task_key
from crowdbp.io.layouts import questions as asked
from crowdbp.io.layouts.platforms.label_studio import flat, nested
from crowdbp.io.layouts.questions import Questions
from crowdbp.io.table import Table, matching
from crowdbp.options import ReadOptions

_UPLOAD = r"^(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-"  # differs each time that a file is uploaded


def recognises(table: Table, options: ReadOptions) -> bool:
    is_flat = table.has("annotator", "annotation_id", "id") and (
        table.has("lead_time") or table.has("created_at")
    )
    return is_flat or _annotations(table) is not None


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    answers, task, label = _answers(table, options, account)
    if "truth" in answers and (count := int(answers["truth"].sum())):
        account.note(
            f"{table.name} marks {counted(count, 'annotation')} as ground truth, read here as"
            " ordinary answers. To use them as gold, also give the file to --gold."
        )
    worker = None if options.worker_from_file else options.worker or "annotator"
    batches = asked.kept(table, answers, options, account)
    return Answers(batches, "label-studio", about(task, worker, label), label, task=task)


def ground_truth(table: Table, options: ReadOptions) -> pl.DataFrame | None:
    """The `task` and `label` of the annotations so marked, if this is a JSON export."""
    if _annotations(table) is None:
        return None
    answers = _answers(table, options, Account())[0]
    return asked.kept(table, answers, options, Account())[0].filter("truth")[["task", "label"]]


def _annotations(table: Table) -> str | None:
    return table.get("annotations", "completions") if table.has("data") else None


def _answers(
    table: Table, options: ReadOptions, account: Account
) -> tuple[pl.DataFrame, list[str], str]:
    if column := _annotations(table):
        base, data, results = nested.unnest(table, column, account)
        questions, chosen, items = nested.choose(table, base, results, options)
    else:
        base, data = flat.split_columns(table)
        questions = {name: flat.labels(cells, table.name) for name, cells in data.items()}
        chosen = asked.choose(table, questions, options, flat.likely(base, questions, options))
        flat.require_whole_tasks(table, data, chosen, options)
        data, items = {name: cells for name, cells in data.items() if name not in chosen}, None
    fields = {
        "id": base["task"],
        "annotator": base["worker"],
        "completed_by": base["worker"],
    } | data

    def field(name: str, option: str) -> str:
        if found := matching(list(fields), name.removeprefix("data.")):
            return found[0]
        raise table.error(f"there is no field {name!r} for {option}. It has {listed(fields, 30)}.")

    task = [field(name, "--task") for name in options.task]
    if not task:
        task = [_content(table, base["task"], data)] if options.worker_from_file else ["id"]
    keys = pl.DataFrame({name: fields[name].str.replace(_UPLOAD, "") for name in task})
    base = base.with_columns(task=task_key(keys, task))
    if options.worker:
        base = base.with_columns(worker=fields[field(options.worker, "--worker")])
    if items is not None:
        base = base[items["row"]].with_columns(task=pl.col("task") + "|" + items["item"])
        task = [*task, "item_index"]
    return asked.stacked(base, questions, chosen), task, ", ".join(chosen)


def _content(table: Table, ids: pl.Series, data: Questions) -> str:
    """Each person's project numbers its tasks anew, so only the data can match them."""
    uploads = [name for name, cells in data.items() if cells.str.contains(_UPLOAD).any()]
    found = [name for name in uploads or data if flat.tells_apart(ids, data[name])]
    if len(found) != 1:
        raise table.error(
            "ids differ between people's projects, so the task must be known by its data, which"
            f" could be {listed(found or ['id', *data], 30)}. Choose with --task."
        )
    return found[0]
