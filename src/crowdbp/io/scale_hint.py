"""Notices labels that are grades, though no --scale was given."""

import numpy as np
import polars as pl

from crowdbp.data.graph import Graph
from crowdbp.data.scale import MOST_LEVELS, Scale, number_text
from crowdbp.errors import InputError
from crowdbp.io.account import Account, listed
from crowdbp.io.grades import read_grades
from crowdbp.runtime.arrays import Floats, Ints

MOSTLY = 0.8  # of the answers must be grades; the rest may be such as `error`
NEAR_MISSES = 0.85  # on a scale, answers that differ are at most this far apart beside chance
EVIDENT = 100  # pairs of answers that differ, from which that is judged
SAMPLE = 200_000  # answers
# Each from low to high. Labels that all come from one of them are levels of it.
LADDERS = (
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
    scale = _ladder(names) or _range(graph, _grades(pl.Series(names)), account)
    if scale:
        quoted = f'"{scale}"' if " " in scale else scale
        option = f"--scale={quoted}" if scale.startswith("-") else f"--scale {quoted}"
        account.note(
            "The labels look like a scale, but were taken as unordered classes, so a near miss"
            f" counts as much as a far one. If they are ordered, give {option}."
        )


def _grades(spellings: pl.Series) -> Floats:
    return read_grades(spellings.str.slice(0, 100), Scale())


def _ladder(names: list[str]) -> str | None:
    for ladder in LADDERS:
        place = {word: i for i, word in enumerate(ladder.split(","))}
        if all(name.casefold() in place for name in names):
            return ",".join(sorted(names, key=lambda name: place[name.casefold()]))
    return None


def _range(graph: Graph, numbers: Floats, account: Account) -> str | None:
    """Classes are often just numbered, so ask whether workers' misses are near ones."""
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) < 3:
        return None
    given = numbers[graph.label[:SAMPLE]]
    apart = np.abs(np.diff(given))  # between neighbours, who mostly answered the same task
    across = np.zeros(len(given) + 1, np.bool_)
    across[graph.start[: np.searchsorted(graph.start, len(given))]] = True
    sides = [apart[(apart > 0) & side[1 : len(given)]] for side in (~across, across)]
    sums = [len(given), np.isfinite(given).sum(), *(x for s in sides for x in (len(s), s.sum()))]
    answers, grades, pairs, within, others, between = account.peers.total(np.array(sums))
    if grades < MOSTLY * answers:
        return None
    if min(pairs, others) >= EVIDENT:
        ordered = within / pairs < NEAR_MISSES * between / others
    else:
        ordered = len(values) > 3 and (len(values) <= MOST_LEVELS or (values % 1).any())
    if not ordered:
        return None
    if len(values) > MOST_LEVELS:
        return "0..100" if values[0] >= 0 and 50 < values[-1] <= 100 else "numbers"
    return f"{number_text(np.floor(values[0]))}..{number_text(np.ceil(values[-1]))}"
