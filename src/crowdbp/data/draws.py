"""What a review sheet records of how its tasks were drawn."""

from dataclasses import dataclass

import polars as pl

from crowdbp.runtime.arrays import Flags, Floats, Ints


@dataclass(frozen=True)
class Draws:
    """An entry for each task that has a decision."""

    tasks: pl.Series  # ids, as text
    chance: Floats  # of being drawn in its round, from the tasks that had no gold then
    round: Ints  # from 1
    changed: Flags  # whether the decision differs from the label that the sheet showed
