"""Learns how far apart the levels of a scale lie.

The step from 4 to 5 need not be that from 2 to 3, and an end level takes in all that lies beyond
it. Each level is moved towards the mean cavity score of the tasks on which it was given.
"""

import numpy as np

from crowdbp.data.scale import MOST_LEVELS
from crowdbp.runtime.arrays import Floats

BEND = 0.7  # the share of the way. Less than all, so that workers who agree keep even steps.
END_WEIGHT = 4  # the end bands count so many times in holding the scale to its length
BANDS = 12  # of equally many answers, into which a fine scale is cut
EVEN_ANSWERS = 10.0  # a band is held in place as if by this many answers of a flawless crowd


def bends(places: Floats, counts: Floats, sums: Floats, slope: float) -> Floats:
    """By how much each class is moved from its even place.

    `sums` has a row a class: the weight of its answers, and the weighted sums of their workers'
    offsets and of gain times cavity score. `slope` is that of the latter on answer less offset.
    """
    used = counts > 0
    rank = np.cumsum(used) - 1
    if np.count_nonzero(used) > MOST_LEVELS + 2:
        rank = ((np.cumsum(counts) - counts / 2) / counts.sum() * BANDS).astype(np.intp)
    band = np.unique(rank[used], return_inverse=True)[1]
    if band[-1] < 2:
        return np.zeros(len(places))
    weight, offsets, scores = sums[used].T
    size = np.bincount(band, counts[used])
    middle = np.bincount(band, (counts * places)[used]) / size
    miss = np.bincount(band, scores / slope + offsets - weight * places[used])
    move = miss / (np.bincount(band, weight) + EVEN_ANSWERS / slope**2)
    # A shift or a stretch of the whole scale is for the offsets and gains to take up.
    size[[0, -1]] *= END_WEIGHT
    move -= np.polyval(np.polyfit(middle, move, 1, w=np.sqrt(size)), middle)
    bent = places + BEND * np.interp(places, middle, move)
    rising: Floats = np.maximum.accumulate(bent) + np.minimum.accumulate(bent[::-1])[::-1]
    return rising / 2 - places
