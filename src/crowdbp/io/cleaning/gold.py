"""Labels known beforehand, matched to the tasks and classes of the answers."""

import numpy as np
import polars as pl

from crowdbp.errors import InputError
from crowdbp.io.account import Account, counted, listed
from crowdbp.io.cleaning.classes import NOT_A_CLASS, Classes, class_key, class_keys, merge_spellings
from crowdbp.io.cleaning.ratings import Ratings, match_ratings
from crowdbp.io.cleaning.ticks import single_labels
from crowdbp.io.columns import as_text
from crowdbp.io.side_tables.lookups import lined_up, positions

_TRUTH_VALUES = {"true": "1", "false": "0", "1": "true", "0": "false"}


def match_tasks(gold: pl.DataFrame, tasks: pl.Series, name: str, account: Account) -> pl.DataFrame:
    """The gold whose tasks have answers, with each task as its number."""
    if gold.is_empty():
        raise InputError(f"{name} holds no gold labels. Give it a row for each known task.")
    gold = lined_up(gold, tasks, name, account)
    places = positions(gold["task"], tasks, resaved="chance" in gold)
    missing = gold["task"].filter(~account.peers.either(places >= 0))
    if len(missing):
        _, hint = min(account.peers.each(_near_miss(missing, tasks)))
        if len(missing) == len(gold):
            examples = account.peers.total(tasks.head(4).to_list())
            raise InputError(
                f"{name}: the gold matches no task. It names {listed(missing, 3)}, and the answers"
                f" name {listed(examples, 3)}.{hint} Use the same ids in both."
            )
        account.note(
            f"Left out {counted(len(missing), 'gold label')} whose task has no answers:"
            f" {listed(missing, 3)}.{hint}"
        )
    return pl.DataFrame({"task": places, "label": gold["label"]}).filter(pl.col("task") >= 0)


def agreed(marked: pl.DataFrame, multi_select: bool, account: Account) -> pl.DataFrame:
    """An export's gold, without the tasks for which it accepts several labels."""
    if not account.peers.total(len(marked)):
        return marked
    if not multi_select:  # Appen puts each label that it accepts on a line of its own
        marked = marked.with_columns(pl.col("label").str.extract_all(r"[^\r\n]+")).explode("label")
    marked = marked.filter(pl.struct("task", class_keys(marked["label"])).is_first_distinct())
    several = pl.col("task").is_duplicated()
    if count := account.peers.total(marked.filter(several)["task"].n_unique()):
        account.note(
            f"Left out the gold of {counted(count, 'task')} with more than one right label."
        )
    return marked.filter(~several)


def match_classes(
    gold: pl.DataFrame, classes: Classes, fixed: bool, name: str, account: Account
) -> tuple[pl.DataFrame, Classes]:
    """The gold with each label as its number, and the classes with any that only gold names."""
    if isinstance(classes, Ratings):
        return match_ratings(gold, classes, name, account)
    counts = pl.concat(account.peers.each(gold["label"].value_counts()))
    counts = counts.group_by("label").sum().sort("label")
    originals: list[str] = counts["label"].to_list()
    spellings = as_the_classes(originals, classes, name)
    found = classes.find(spellings)
    if (found == NOT_A_CLASS).all() and (fixed or len(classes.names) > 1):
        raise InputError(
            f"{name}: no gold label is one of the classes. The gold has {listed(originals)},"
            f" and the classes are {listed(classes.names)}. Spell them alike, or name them all"
            " with --classes."
        )
    unknown = found == NOT_A_CLASS
    if unknown.any():
        new = merge_spellings(spellings, counts["count"].to_numpy() * unknown).names
        if fixed:
            account.note(f"Left out the gold labels that --classes does not name: {listed(new)}.")
        else:
            account.note(
                f"Only the gold names {listed(new)}. Check the spelling if that is a slip."
            )
            classes = classes.including(new)
            found = classes.find(spellings)
    code = pl.col("label").replace_strict(originals, found.tolist(), return_dtype=pl.Int64)
    return gold.with_columns(code).filter(pl.col("label") >= 0), classes


def as_the_classes(labels: list[str], classes: Classes, name: str) -> list[str]:
    """Known labels out of their lists, and as truth values or as 0 and 1 if the classes are."""
    spellings = [text or "" for text in single_labels(labels, classes.names, name)]
    other = [_TRUTH_VALUES.get(class_key(text), text) for text in spellings]
    # pandas turns True into 1 and back at the least excuse.
    turned = (classes.find(spellings) == NOT_A_CLASS).all() and (classes.find(other) >= 0).any()
    return other if turned else spellings


def _near_miss(missing: pl.Series, tasks: pl.Series) -> tuple[int, str]:
    """Ids are matched exactly, so say which is the first that a looser match would have found."""

    def loose(ids: pl.Series) -> pl.Series:
        return as_text(ids).str.to_lowercase().str.strip_suffix(".0").str.strip_chars_start("0")

    some = tasks.head(100_000)
    places = positions(loose(missing), loose(some))
    if not (near := np.flatnonzero(places >= 0)).size:
        return len(missing), ""
    ours, theirs = missing[int(near[0])], some[int(places[near[0]])]
    return int(near[0]), f" Ids keep their case and zeros, so {ours!r} is not {theirs!r}."
