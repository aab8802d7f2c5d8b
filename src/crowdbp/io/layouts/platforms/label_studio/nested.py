"""Label Studio's JSON: a record a task, which holds annotations, which hold results."""

from collections import Counter, defaultdict
from typing import Any

import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.columns import text_of
from crowdbp.io.layouts import questions as asked
from crowdbp.io.layouts.questions import Questions
from crowdbp.io.sources.json_text import Record, json_columns, objects
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

REVIEW = ("last_action", "reviews")
REGION = {"x", "start", "points", "rle", "ranges", "sequence", "vertices", "imageDataURL"}

# An annotation's labels by control, then by item. The item "" is the whole task.
Results = dict[str, dict[str, Any]]
_OF_A_REGION = object()  # in place of a label


def unnest(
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


def choose(
    table: Table, base: pl.DataFrame, results: list[Results], options: ReadOptions
) -> tuple[Questions, list[str], pl.DataFrame | None]:
    """The answers, the questions to read and, if those are about items, each `row` and `item`."""
    uses, of_regions = Counter[str](), Counter[str]()
    itemised: set[str] = set()
    for name, items in (pair for found in results for pair in found.items()):
        uses[name] += 1
        if _OF_A_REGION in items.values():
            of_regions[name] += 1
            items.clear()
        elif any(items):
            itemised.add(name)
    regional = [name for name, count in of_regions.items() if count > asked.GLITCHES * uses[name]]
    questions = asked.from_records(
        {
            name: next(iter(items.values()), None)
            for name, items in found.items()
            if name not in regional
        }
        for found in results
    )
    if regional and (not questions or options.label in regional):
        raise regions_error(table, options.label or regional[0])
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


def label_of(value: Any) -> Any:
    """What a control says of the whole task. What it says of a span or a box is no label."""
    if not isinstance(value, dict) or _is_shape(value):
        return None
    if isinstance(paths := value.get("taxonomy", value.get("choices")), list):
        return [" > ".join(map(str, path)) if isinstance(path, list) else path for path in paths]
    return next((value[k] for k in ("rating", "number", "selected") if k in value), None)


def is_rejected(action: Any, reviews: Any) -> bool:
    """The last review stands, unless the work was changed after it."""
    if action in ("rejected", "accepted", "fixed_and_accepted", "updated"):
        return bool(action == "rejected")
    dated = sorted(objects(reviews), key=lambda review: str(review.get("created_at") or ""))
    return bool(dated) and dated[-1].get("accepted") is False


def regions_error(table: Table, name: str) -> InputError:
    return table.error(
        f"{name!r} is about regions that each person draws, such as spans or boxes, so it gives no"
        " label to a task. Name a question about the whole task with --label."
    )


def _about(annotation: Record) -> Record:
    worker = annotation.get("completed_by") or annotation.get("created_username")
    if isinstance(worker, dict):
        worker = worker.get("email") or worker.get("id")
    skip = None if annotation.get("result") else asked.EMPTY
    skip = "rejected" if is_rejected(*map(annotation.get, REVIEW)) else skip
    return {
        "worker": worker,
        "time": annotation.get("updated_at") or annotation.get("created_at"),
        "truth": annotation.get("ground_truth"),
        "skip": "cancelled"
        if annotation.get("was_cancelled") or annotation.get("skipped")
        else skip,
    }


def _results(annotation: Record) -> Results:
    """A choice about a region repeats its shape or its id."""
    results = [] if annotation.get("was_cancelled") else objects(annotation.get("result"))
    regions = {str(r["id"]) for r in results if r.get("id") and _is_shape(r.get("value"))}
    found: Results = {}
    for result in results:
        if _is_shape(result.get("value")) or str(result.get("id")) in regions:
            label = _OF_A_REGION
        elif (label := label_of(result.get("value"))) is None:
            continue
        items = found.setdefault(str(result.get("from_name")), {})
        if items.setdefault(text_of(result.get("item_index")) or "", label) != label:
            items[""] = _OF_A_REGION  # nothing else lets a control answer twice
    return found


def _is_shape(value: Any) -> bool:
    return isinstance(value, dict) and not REGION.isdisjoint(value)
