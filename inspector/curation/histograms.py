"""Builds histograms whose edges fit in a link, so that a click on a bar can select its rows."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inspector.structures.arrays import Array, Floats, Ints

MAX_BARS = 40
GRID_SIDE = 12  # saved links refer to its cells by number, so it must not change


@dataclass(frozen=True, eq=False)
class Histogram:
    """Bar b holds the values from `edges[b]` up to, and not including, `edges[b + 1]`."""

    edges: Floats
    bar_of: Ints  # the bar of each value

    @classmethod
    def by_octave(cls, values: Floats) -> Histogram:
        """Bin positive values in bars of equal width on a log scale. Edges have four digits."""
        octaves = np.log2(values)
        span = np.ptp(octaves) if len(values) else 0
        per_octave = 2.0 ** min(np.floor(np.log2(MAX_BARS / (span + 1))), 2)
        low, high = (octaves.min(), octaves.max()) if len(values) else (0, 0)
        # Add a spare bar at each end, as rounding may move an edge past a value.
        steps = np.arange(np.floor(low * per_octave) - 1, np.floor(high * per_octave) + 3)
        edges = np.array([float(f"{edge:.4g}") for edge in 2 ** (steps / per_octave)])
        bars = np.searchsorted(edges, values, side="right") - 1
        first, last = (bars.min(), bars.max()) if len(bars) else (1, 1)
        return cls(edges[first : last + 2], bars - first)

    @classmethod
    def of_counts(cls, counts: Ints) -> Histogram:
        """A histogram of counts from 0, with one bar per value, or wider bars for a large range."""
        highest = int(counts.max(initial=0))
        width = highest // (2 * MAX_BARS) + 1
        return cls(np.arange(highest // width + 2.0) * width, counts // width)

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(self.bar_of, minlength=len(self.edges) - 1)


def grid_cells(x: Array, y: Array, side: int = GRID_SIDE) -> Ints:
    """Each point's cell, row by row, on a `side` × `side` grid over 0 to 1. NaN gives −1."""
    column, row = (np.nan_to_num(axis * side).clip(0, side - 1).astype(np.int64) for axis in (x, y))
    return np.where(np.isnan(x + y), -1, row * side + column)


def cell_place(cell: int) -> str:
    """Describe the middle of a cell of `grid_cells` in words."""
    down, across = ((at + 0.5) / GRID_SIDE for at in divmod(cell, GRID_SIDE))
    return f"{across:.0%} across, {down:.0%} down"
