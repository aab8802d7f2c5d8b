"""Label Studio's JSON, with a record a task, and its CSV and JSON-MIN, with one an annotation."""

from collections import defaultdict
from typing import Any

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.answers import Answers, about, task_key
from crowdbp.io.columns import text_of
from crowdbp.io.layouts import questions as asked
from crowdbp.io.layouts.questions import Questions
from crowdbp.io.options import ReadOptions
from crowdbp.io.sources.json_text import Record, json_cells, json_columns, objects, parse_json
from crowdbp.io.table import Table, matching

_OWN = "id annotator annotation_id created_at updated_at lead_time agreement history"
_REVIEW = ("last_action", "reviews")
_UPLOAD = r"^(?:.*/)?upload/(?:\d+/)?[0-9a-f]{8}-"  # differs each time that a file is uploaded
_REGION = {"x", "start", "points", "rle", "ranges", "sequence", "vertices", "imageDataURL"}

# An annotation's labels by control, then by item. The item "" is the whole task.
Results = dict[str, dict[str, Any]]
_OF_A_REGION = object()  # in place of a label


def recognises(table: Table, options: ReadOptions) -> bool:
    flat = table.has("annotator", "annotation_id", "id") and (
        table.has("lead_time") or table.has("created_at")
    )
    return flat or _nested(table) is not None


def read(table: Table, options: ReadOptions, account: Account) -> Answers:
    answers, task, label = _answers(table, options, account)
    if "truth" in answers and (count := int(answers["truth"].sum())):
        account.note(
            f"{table.name} marks {counted(count, 'annotation')} as ground truth, read here as"
            " ordinary answers. To use them as gold, also give the file to --gold."
        )
    worker = None if options.worker_from_file else options.worker or "annotator"
    batches = asked.kept(table, answers, options, account)
    return Answers(batches, "label-studio", about(task, worker, label), label)


def ground_truth(table: Table, options: ReadOptions) -> pl.DataFrame | None:
    """The `task` and `label` of the annotations so marked, if this is a JSON export."""
    if _nested(table) is None:
        return None
    answers = _answers(table, options, Account())[0]
    return asked.kept(table, answers, options, Account())[0].filter("truth")[["task", "label"]]


def _nested(table: Table) -> str | None:
    return table.get("annotations", "completions") if table.has("data") else None


def _answers(
    table: Table, options: ReadOptions, account: Account
) -> tuple[pl.DataFrame, list[str], str]:
    if column := _nested(table):
        base, data, results = _unnest(table, column, account)
        questions, chosen, items = _choose(table, base, results, options)
    else:
        base, data = _flat(table)
        questions = {name: _flat_labels(cells, table.name) for name, cells in data.items()}
        chosen = asked.choose(table, questions, options, _likely(base, questions, options))
        _require_whole_tasks(table, data, chosen, options)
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


def _unnest(
    table: Table, column: str, account: Account
) -> tuple[pl.DataFrame, Questions, list[Results]]:
    """A row an annotation: who and when, the task's data, and the answers."""
    ids, fields = json_columns(table, "id", column, "data", "drafts", "predictions")
    lists, contents = [objects(cell) for cell in fields[0]], fields[1]
    for reason, cells in zip(("draft", "prediction"), fields[2:], strict=True):
        account.skip(reason, sum(len(cell) for cell in cells if isinstance(cell, list)))
    account.skip("no annotation", sum(not found for found in lists))
    owner = [row for row, found in enumerate(lists) for _ in found]
    annotations = [annotation for found in lists for annotation in found]
    if not annotations:
        raise table.error("no task has an annotation, so it holds no answers. Check the export.")
    data = asked.from_records(cell if isinstance(cell, dict) else {} for cell in contents)
    base = pl.DataFrame(asked.from_records(map(_about, annotations))).with_columns(
        pl.col("truth").eq_missing("true"), task=ids.gather(owner)
    )
    data = {name: cells.gather(owner) for name, cells in data.items()}
    return base, data, [_results(annotation) for annotation in annotations]


def _about(annotation: Record) -> Record:
    worker = annotation.get("completed_by") or annotation.get("created_username")
    if isinstance(worker, dict):
        worker = worker.get("email") or worker.get("id")
    skip = None if annotation.get("result") else asked.EMPTY
    skip = "rejected" if _rejected(*map(annotation.get, _REVIEW)) else skip
    return {
        "worker": worker,
        "time": annotation.get("updated_at") or annotation.get("created_at"),
        "truth": annotation.get("ground_truth"),
        "skip": "cancelled"
        if annotation.get("was_cancelled") or annotation.get("skipped")
        else skip,
    }


def _rejected(action: Any, reviews: Any) -> bool:
    """The last review stands, unless the work was changed after it."""
    if action in ("rejected", "accepted", "fixed_and_accepted", "updated"):
        return bool(action == "rejected")
    dated = sorted(objects(reviews), key=lambda review: str(review.get("created_at") or ""))
    return bool(dated) and dated[-1].get("accepted") is False


def _results(annotation: Record) -> Results:
    """A choice about a region repeats its shape or its id."""
    results = objects(annotation.get("result"))
    regions = {str(r["id"]) for r in results if r.get("id") and _is_shape(r.get("value"))}
    found: Results = {}
    for result in results:
        if _is_shape(result.get("value")) or str(result.get("id")) in regions:
            label = _OF_A_REGION
        elif (label := _label(result.get("value"))) is None:
            continue
        items = found.setdefault(str(result.get("from_name")), {})
        if items.setdefault(text_of(result.get("item_index")) or "", label) != label:
            items[""] = _OF_A_REGION  # nothing else lets a control answer twice
    return found


def _choose(
    table: Table, base: pl.DataFrame, results: list[Results], options: ReadOptions
) -> tuple[Questions, list[str], pl.DataFrame | None]:
    """The answers, the questions to read and, if those are about items, each `row` and `item`."""
    regional: Record = {}
    itemised: set[str] = set()
    for name, items in (pair for found in results for pair in found.items()):
        if _OF_A_REGION in items.values():
            regional[name] = None
        elif any(items):
            itemised.add(name)
    questions = asked.from_records(
        {name: next(iter(items.values())) for name, items in found.items() if name not in regional}
        for found in results
    )
    if regional and (not questions or options.label in regional):
        raise _regions_error(table, options.label or next(iter(regional)))
    chosen = asked.choose(table, questions, options)
    if not itemised.intersection(chosen):
        return questions, chosen, None
    if not itemised.issuperset(chosen):
        raise table.error(f"only some of {listed(chosen)} are about items. Read them one by one.")
    # Whoever annotated a task saw all its items, also those on which they ticked nothing.
    shown: defaultdict[str, set[str]] = defaultdict(set)
    for task, found in zip(base["task"], results, strict=True):
        shown[task].update(item or "0" for name in chosen for item in found.get(name, ()))
    pairs = [
        (row, item)
        for row, task in enumerate(base["task"])
        for item in sorted(shown[task] or {"0"}, key=lambda item: item.zfill(9))
    ]

    def answer(row: int, item: str, name: str) -> Any:
        items = results[row].get(name, {})
        return items.get(item, items.get("") if item == "0" else None)

    questions = asked.from_records({name: answer(*pair, name) for name in chosen} for pair in pairs)
    return questions, chosen, pl.DataFrame(pairs, schema=["row", "item"], orient="row")


def _is_shape(value: Any) -> bool:
    return isinstance(value, dict) and not _REGION.isdisjoint(value)


def _label(value: Any) -> Any:
    """What a control says of the whole task. What it says of a span or a box is no label."""
    if not isinstance(value, dict) or _is_shape(value):
        return None
    if isinstance(paths := value.get("taxonomy", value.get("choices")), list):
        return [" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths]
    return next((value[k] for k in ("rating", "number", "selected") if k in value), None)


def _flat(table: Table) -> tuple[pl.DataFrame, Questions]:
    """Who and when, and the other columns, in which data and questions are mixed."""
    rows = table.text()
    unannotated = table.cells(rows, "annotation_id").is_null() & table.has("annotation_id")
    actions, reviews = (table.cells(rows, name) for name in _REVIEW)
    reviews = reviews.set(~reviews.str.contains(r'(?s)^\[\{.*"accepted"').fill_null(False), None)
    rejected = pl.Series(map(_rejected, actions, json_cells(reviews, table.name)), dtype=pl.Boolean)
    skip = (
        pl.when(unannotated).then(pl.lit("no annotation")).when(rejected).then(pl.lit("rejected"))
    )
    base = pl.DataFrame(
        {
            "task": table.cells(rows, "id"),
            "worker": table.cells(rows, "annotator"),
            "time": table.cells(rows, "updated_at").fill_null(table.cells(rows, "created_at")),
        }
    ).with_columns(skip=skip)
    own = {*_OWN.split(), *_REVIEW[: 1 + reviews.is_not_null().any()]}
    return base, {c.name: c for c in rows if c.name.casefold() not in own}


def _flat_labels(cells: pl.Series, name: str) -> pl.Series:
    """Only a single choice is plain text. Anything else is the control's value as JSON."""
    keys = "|".join(["choices", "taxonomy", "rating", "number", "selected", *_REGION])
    packed = cells.filter(cells.str.contains(rf'^\[?\{{(?s:.*)"(?:{keys})":')).unique().to_list()
    values = (parse_json(text, f"{name}, column {cells.name}", 0) for text in packed)
    labels = [text_of(_label(value[0] if isinstance(value, list) else value)) for value in values]
    return cells.replace(packed, labels) if packed else cells


def _require_whole_tasks(
    table: Table, columns: Questions, chosen: list[str], options: ReadOptions
) -> None:
    """A flat export drops the region or item that a choice is about, and lists several choices."""
    region = rf'^\[\{{(?s:.*)"(?:{"|".join(_REGION)})":'
    drawn = {name: cells for name, cells in columns.items() if cells.str.contains(region).any()}
    for name in chosen:
        cells = columns[name]
        if name in drawn:
            raise _regions_error(table, name)
        lists = cells.str.contains(r'(?s)^\[(?:".*",|\{.*\},) ?["{]').any()
        if lists and (drawn or not options.multi_select):
            raise table.error(
                f"{name!r} has several answers in one annotation, one for each region or item, and"
                " this export does not say which is which. For choices about items, export JSON."
            )
        for other, regions in drawn.items():
            answered = regions.filter(cells.is_not_null()).fill_null("")
            single = answered.str.contains(region) & ~answered.str.contains(r"\}, ?\{")
            if single.all() and not options.label:
                raise table.error(
                    f"{name!r} may be a choice about the region drawn in {other!r}, which is no"
                    f" label. If it is about the whole task, give --label {name}."
                )


def _regions_error(table: Table, name: str) -> InputError:
    return table.error(
        f"{name!r} is about regions that each person draws, such as spans or boxes, so it gives no"
        " label to a task. Name a question about the whole task with --label."
    )


def _likely(base: pl.DataFrame, questions: Questions, options: ReadOptions) -> list[str]:
    """Answers differ within a task. With one annotator, they at least repeat and are not paths."""
    if options.label:
        return []
    rows = pl.DataFrame({**questions, "id": base["task"]})
    found = asked.varying(rows, "id", list(questions)) or [
        name
        for name, cells in questions.items()
        if name not in options.task and not _tells_apart(base["task"], cells)
    ]
    return asked.plausible({name: questions[name] for name in found})


def _tells_apart(ids: pl.Series, cells: pl.Series) -> bool:
    return cells.drop_nulls().n_unique() > 0.9 * ids.n_unique()


def _content(table: Table, ids: pl.Series, data: Questions) -> str:
    """Each person's project numbers its tasks anew, so only the data can match them."""
    uploads = [name for name, cells in data.items() if cells.str.contains(_UPLOAD).any()]
    found = [name for name in uploads or data if _tells_apart(ids, data[name])]
    if len(found) != 1:
        raise table.error(
            "ids differ between people's projects, so the task must be known by its data, which"
            f" could be {listed(found or ['id', *data], 30)}. Choose with --task."
        )
    return found[0]
