"""Histograms that remember their members, so that a bar can lead to the rows behind it."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.core.arrays import Array, Floats, Ints

MAX_BARS = 40


@dataclass(frozen=True, eq=False)
class Histogram:
    """Bar b holds the values from `edges[b]` up to, and not including, `edges[b + 1]`."""

    edges: Floats
    bar_of: Ints  # for each value

    @classmethod
    def by_octave(cls, values: Floats) -> Histogram:
        """Positive values, in bars that are equally wide on a log scale."""
        octaves = np.log2(values)
        span = np.ptp(octaves) if len(values) else 0
        an_octave = 2.0 ** min(np.floor(np.log2(MAX_BARS / (span + 1))), 2)
        bars = np.floor(octaves * an_octave).astype(np.int64)
        first, last = (bars.min(), bars.max()) if len(bars) else (0, 0)
        return cls(2 ** (np.arange(first, last + 2) / an_octave), bars - first)

    @classmethod
    def of_counts(cls, counts: Ints) -> Histogram:
        """Whole numbers from 0, a bar each for as long as there is room."""
        highest = int(counts.max(initial=0))
        width = highest // (2 * MAX_BARS) + 1
        return cls(np.arange(highest // width + 2.0) * width, counts // width)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.bar_of, minlength=len(self.edges) - 1)

    def members(self, bar: int) -> Ints:
        """Positions among the values."""
        return np.flatnonzero(self.bar_of == bar)


def grid_cells(x: Array, y: Array, side: int) -> Ints:
    """Each point's cell, row by row, on a `side` × `side` grid over 0 to 1. NaN gives −1."""
    column, row = (np.nan_to_num(axis * side).clip(0, side - 1).astype(np.int64) for axis in (x, y))
    return np.where(np.isnan(x + y), -1, row * side + column)
