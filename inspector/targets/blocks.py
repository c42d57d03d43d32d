"""Index arithmetic for working through many pairs in bounded memory."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.structures.arrays import Bools, Ints

BLOCK = 1 << 15  # pairs worked on at once


def blocks(sizes: Ints, groups: Ints | None = None, budget: int = 0) -> Iterator[slice]:
    """Consecutive runs of items whose `sizes` add up to about `budget`, or `BLOCK`. Never none.

    Items with the same value in the ascending `groups` stay together.
    """
    ends, budget = sizes.cumsum(), budget or BLOCK
    if not len(ends) or ends[-1] <= budget:
        yield slice(0, len(ends))
        return
    start = 0
    while start < len(ends):
        stop = max(int(ends.searchsorted(ends[start] - sizes[start] + budget, "right")), start + 1)
        if groups is not None:
            stop = int(groups.searchsorted(groups[stop - 1], "right"))
        yield slice(start, stop)
        start = stop


def members(starts: Ints, counts: Ints) -> tuple[Ints, Ints]:
    """The range and the value of each element of the ranges that begin at `starts`."""
    owner = np.arange(len(counts)).repeat(counts)
    return owner, np.arange(len(owner)) + (starts - counts.cumsum() + counts)[owner]


def firsts(ascending: Ints) -> Bools:
    """Marks the first of each run of equal values."""
    first = np.empty(len(ascending), bool)
    first[:1] = True
    np.not_equal(ascending[1:], ascending[:-1], out=first[1:])
    return first
