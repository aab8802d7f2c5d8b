"""Differences between groups' means, which are to hold for other items like these."""

from dataclasses import dataclass

import numpy as np

from crowdbp.analysis.estimates.means import Means, within_groups
from crowdbp.runtime.arrays import Floats, Ints, slices

FEWEST_SHARED = 5  # items; two groups that share fewer are compared as wholes
_CELLS = 1 << 22  # groups by items that are held at once


@dataclass(frozen=True)
class Differences:
    """An entry for each pair of groups, in the order of `np.triu_indices`."""

    difference: Floats
    variance: Floats
    freedom: Floats
    shared: Ints  # the items on which the two are compared, or 0 if they are compared as wholes


def differences(means: Means, group: Ints, item: Ints | None, *, measured: bool) -> Differences:
    """`item` is -1 where a task has none.

    The doubt has two parts: the luck of which items were chosen, of which pairing removes what the
    two groups have in common, and, if the gold has `measured` it, how far the workers are off.
    """
    sizes = np.bincount(group)
    a, b = np.triu_indices(len(sizes), 1)
    luck = within_groups(means.values, means.noise, group) / sizes
    difference, variance = means.mean[a] - means.mean[b], luck[a] + luck[b]
    freedom = variance**2 / (luck[a] ** 2 / sizes[a] + luck[b] ** 2 / sizes[b] + 1e-300)  # Welch's
    shared = np.zeros(len(a), np.int64)
    if item is not None:
        count, total, squares, noise = (x[a, b] for x in _paired_sums(means, group, item))
        paired, n = count >= FEWEST_SHARED, np.maximum(count, 2)
        spread = np.maximum(squares - total**2 / n, 0) / (n - 1) + noise / n
        difference = np.where(paired, total / n, difference)
        variance, freedom = np.where(paired, spread / n, variance), np.where(paired, n - 1, freedom)
        shared = (count * paired).round().astype(np.int64)
    if measured:
        # The noise of the tasks without gold is in both parts, and is counted once.
        own = np.maximum(means.own - np.bincount(group, means.noise) / sizes**2, 0)
        together = means.shared @ means.shared.T
        error = own[a] + own[b] + together[a, a] + together[b, b] - 2 * together[a, b]
        parts = variance**2 / np.maximum(freedom, 1) + error**2 / means.freedom
        variance = variance + np.maximum(error, 0)
        freedom = variance**2 / (parts + 1e-300)
    return Differences(difference, variance, np.maximum(freedom, 2), shared)


def _paired_sums(means: Means, group: Ints, item: Ints) -> Floats:
    """For each two groups: their shared items, and sums of their difference, its square and noise.

    A group's several tasks on one item are averaged.
    """
    n, tasks = len(means.mean), np.flatnonzero(item >= 0)
    tasks = tasks[np.argsort(item[tasks], kind="stable")]
    items, values = item[tasks], means.values - means.values.mean()
    sums = np.zeros((4, n, n))
    for block in slices(int(items.max(initial=-1)) + 1, _CELLS // n):
        own = tasks[slice(*np.searchsorted(items, [block.start, block.stop]))]
        cell, size = (item[own] - block.start) * n + group[own], (block.stop - block.start) * n
        count, total, noise = (
            np.bincount(cell, terms, size).reshape(-1, n)
            for terms in (None, values[own], means.noise[own])
        )
        there, count = (count > 0).astype(np.float64), np.maximum(count, 1)
        x = total / count
        first, square, doubt = x.T @ there, (x**2).T @ there, (noise / count**2).T @ there
        sums += there.T @ there, first - first.T, square + square.T - 2 * x.T @ x, doubt + doubt.T
    return sums
