"""Notices labels that are grades, though no --scale was given."""

import numpy as np
import polars as pl

from crowdbp.data.graph import Graph
from crowdbp.data.scale import MOST_LEVELS, Scale, number_text
from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.cleaning.grades import read_grades
from crowdbp.runtime.arrays import Floats, Ints

MOSTLY = 0.8  # of the answers must be grades; the rest may be such as `error`
# How far apart answers that differ may lie, beside chance, for numbers to be taken as ordered:
NEAREST_MISSES = 0.6  # if they look like the numbers of many classes
NEAR_MISSES = 0.9  # or of a few
FAR_MISSES = 1.1  # if they look like ratings, which a harsh and a lenient worker push apart
EVIDENT = 100  # pairs of answers that differ, from which that is judged
SAMPLE = 200_000  # answers
# Each from low to high. Labels that all come from one of them are levels of it.
WORD_SCALES = (
    "very low,low,medium,moderate,high,very high",
    "terrible,very poor,very bad,poor,bad,fair,average,ok,good,very good,great,excellent",
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,neither,"
    "neither agree nor disagree,slightly agree,somewhat agree,agree,strongly agree",
    "very dissatisfied,dissatisfied,neutral,satisfied,very satisfied",
    "never,rarely,sometimes,often,usually,always",
    "none,mild,moderate,severe",
)


def refuse_probabilities(spellings: pl.Series, counts: Ints, name: str) -> None:
    """As classes, 0.81 and 0.82 would be as far apart as 0 and 1."""
    if len(spellings) <= MOST_LEVELS:
        return
    numbers = _grades(spellings)
    shares = (counts > 0) & (numbers >= 0) & (numbers <= 1)
    if (
        len(np.unique(numbers[shares])) > MOST_LEVELS
        and counts[shares].sum() >= MOSTLY * counts.sum()
    ):
        raise InputError(
            f"{name}: the labels are numbers from 0 to 1, such as"
            f" {listed(spellings.filter(shares), 3)}, so they look like probabilities and not"
            " classes. Give --scale 0..1. If they are classes, name them all with --classes."
        )


def hint_at_scale(graph: Graph, names: list[str], account: Account) -> None:
    if len(names) < 3:
        return
    scale = _in_words(names) or _range(graph, _grades(pl.Series(names)), account)
    if scale:
        quoted = f'"{scale}"' if " " in scale else scale
        option = f"--scale={quoted}" if scale.startswith("-") else f"--scale {quoted}"
        account.note(
            "The labels look like a scale, but were taken as unordered classes, so a near miss"
            f" counts as much as a far one. If they are ordered, give {option}."
        )


def _grades(spellings: pl.Series) -> Floats:
    return read_grades(spellings.str.slice(0, 100), Scale())


def _in_words(names: list[str]) -> str | None:
    for levels in WORD_SCALES:
        place = {word: i for i, word in enumerate(levels.split(","))}
        if all(name.casefold() in place for name in names):
            return ",".join(sorted(names, key=lambda name: place[name.casefold()]))
    return None


def _range(graph: Graph, numbers: Floats, account: Account) -> str | None:
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) < 3:
        return None
    label = graph.label[:SAMPLE]
    counts = account.peers.total(np.bincount(label, minlength=len(numbers)))
    if counts[~np.isnan(numbers)].sum() < MOSTLY * counts.sum():
        return None
    # Classes are often just numbered, and mostly from 0. Ratings start at 1, or leave gaps.
    numbered = values[0] >= 0 and (np.diff(values) == 1).all() and values[0] % 1 == 0
    rated = not numbered or (values[0] > 0 and 3 < len(values) <= MOST_LEVELS)
    misses = _misses(graph, numbers, counts, account)
    most = FAR_MISSES if rated else NEAR_MISSES if len(values) <= MOST_LEVELS else NEAREST_MISSES
    if not (rated if misses is None else misses < most):
        return None
    if len(values) > MOST_LEVELS:
        return "0..100" if values[0] >= 0 and 50 < values[-1] <= 100 else "numbers"
    return f"{number_text(np.floor(values[0]))}..{number_text(np.ceil(values[-1]))}"


def _misses(graph: Graph, numbers: Floats, counts: Ints, account: Account) -> float | None:
    """How far apart two different answers on a task lie, beside any two different answers."""
    apart = np.abs(np.diff(numbers[graph.label[:SAMPLE]], prepend=np.nan))
    apart[graph.start[: np.searchsorted(graph.start, len(apart))]] = 0
    pairs, distance = account.peers.total(np.array([(apart > 0).sum(), np.nansum(apart)]))
    if pairs < EVIDENT:
        return None
    values, place = np.unique(numbers[known := ~np.isnan(numbers)], return_inverse=True)
    share = np.bincount(place, counts[known]) / counts[known].sum()
    below = np.cumsum(share)[:-1]
    return float(
        distance / pairs / (2 * below * (1 - below) @ np.diff(values) / (1 - share @ share))
    )
