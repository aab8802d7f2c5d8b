"""Which column of a table of gold or of labels holds the labels."""

import re

import polars as pl

from crowdbp.data.graph import MAX_CLASSES
from crowdbp.io import names
from crowdbp.io.account import listed
from crowdbp.io.cleaning.classes import class_key, class_keys
from crowdbp.io.layouts.long import usual_columns
from crowdbp.io.layouts.questions import is_free_text
from crowdbp.io.table import Table
from crowdbp.options import ReadOptions

# Words for a column that overrules the label, whatever it holds, and for one that may.
_DECIDES = {"decision", "corrected", "correction", "final", "adjudicated", "revised", "override"}
_REVIEWS = {"review", "reviewer", "reviewed", "verified", "checked", "fixed", "new", "manual"}
_SORTS = {"fold", "split", "batch", "round", "group", "version", "id", "count", "votes", "worker"}


def rater_columns(table: Table, options: ReadOptions, task: list[str]) -> list[str]:
    """On a scale, gold may have a column a person, as in rater_1, rater_2 and rater_3."""
    others = [c for c in table.columns if c not in task and not names.is_unnamed(c)]
    stems = {re.sub(r"\d+$|[\W_][A-Za-z]$", "", column) for column in others}
    several = len(others) > 1 and len(stems) == 1 and not options.gold_label
    return others if options.scale and several else []


def label_column(table: Table, options: ReadOptions, task: list[str], what: str) -> str:
    known = what in ("gold", "truth")
    if known and options.gold_label:
        return table.need(options.gold_label, "--gold-label")
    marked = usual_columns(table, "gold", task) if known else []
    asked = table.get(options.label) if options.label else None
    named = asked or table.get("label")
    found = marked or ([named] if named else usual_columns(table, "label", task))
    found = found or [c for c in table.columns if c not in task and not names.is_unnamed(c)]
    if known and len(found) == 1:
        found += _rivals(table, found[0], task, by_name_only=bool(marked or asked))
    if len(found) > 1 and known:
        raise table.error(f"the {what} could be {listed(found, 30)}. Choose with --gold-label.")
    if len(found) != 1:
        raise table.error(f"the {what} table needs one column called label. {table.choices()}")
    return found[0]


def _rivals(table: Table, label: str, task: list[str], *, by_name_only: bool) -> list[str]:
    """The other columns that hold labels too, and not the same ones."""
    others = [c for c in table.columns if c not in (*task, label, "answers", "tie", "accepted")]
    others = [c for c in others if not (c.startswith("p_") or names.is_unnamed(c))]
    others = [c for c in others if names.role_of(c) not in ("task", "time")]
    others = [c for c in others if not names.is_aside(names.words(c))]
    rows = table.text([label, *others]) if others else pl.DataFrame()
    named = list(map(class_key, table.after("p_")))  # the classes, in crowdbp's own labels

    def is_rival(column: str) -> bool:
        words = set(names.words(column))
        if by_name_only and names.role_of(column) == "worker":  # the answers are the gold too
            return False
        if is_free_text(rows[column]) or rows[column].n_unique() > MAX_CLASSES:
            return False
        both = pl.DataFrame({"ours": class_keys(rows[label]), "theirs": class_keys(rows[column])})
        both = both.drop_nulls("theirs")
        if both["ours"].eq_missing(both["theirs"]).all():
            return False
        alike = 2 * both["theirs"].is_in(
            [*class_keys(rows[label]).drop_nulls().unique(), *named]
        ).sum() > len(both)
        # `label_name` beside `label` only spells the same labels another way.
        respelled = len(both) == rows[label].count() > both.n_unique() and not alike
        if respelled and both.n_unique() == both["ours"].n_unique() == both["theirs"].n_unique():
            return False
        labelled = names.rank_of(column, "label") == 0
        if words & _DECIDES or (words & _REVIEWS and (alike or labelled)):
            return not words & {"id", "by", "at", "date"}
        return not by_name_only and (labelled or (alike and not words & _SORTS))

    return list(filter(is_rival, others))
