"""Array aliases, and the index arithmetic that lets one NumPy call serve many images."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Bools: TypeAlias = NDArray[np.bool_]
Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
Arrays: TypeAlias = dict[str, Array]


def offsets_of(counts: Ints) -> Ints:
    """(G + 1,) bounds of G consecutive runs with the given lengths."""
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def expand(counts: Ints) -> tuple[Ints, Ints]:
    """The run that each element of consecutive runs belongs to, and its rank within that run.

    >>> expand(np.array([2, 0, 1]))
    (array([0, 0, 2]), array([0, 1, 0]))
    """
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - offsets_of(counts)[run]


def expand_in_parts(counts: Ints, budget: int) -> Iterator[tuple[Ints, Ints]]:
    """Yield what `expand` gives in parts, each of whole runs and about `budget` elements."""
    bounds = np.flatnonzero(np.diff(np.cumsum(counts) // budget)) + 1
    for part in np.split(np.arange(len(counts)), bounds):
        run, rank = expand(counts[part])
        yield part[run], rank


def neighbours(scene: Ints, chosen: Ints, budget: int = 1 << 16) -> Iterator[tuple[Ints, Ints]]:
    """Pair each `chosen` object with every object of its scene, about `budget` pairs at a time.

    `scene` (N,) is ascending. Both halves of a pair are positions in it, and they may be equal.
    """
    starts = scene.searchsorted(scene[chosen])
    for owner, rank in expand_in_parts(scene.searchsorted(scene[chosen], "right") - starts, budget):
        yield chosen[owner], starts[owner] + rank


def gather_runs(offsets: Ints, chosen: Ints) -> tuple[Ints, Ints]:
    """The elements of the `chosen` runs, in that order, and the new runs' offsets."""
    counts = offsets[chosen + 1] - offsets[chosen]
    new_offsets = offsets_of(counts)
    elements = np.arange(new_offsets[-1]) + np.repeat(offsets[chosen] - new_offsets[:-1], counts)
    return elements, new_offsets


def reduce_runs(operation: np.ufunc, values: Array, offsets: Ints, empty: float) -> Array:
    """`operation` over each run of rows. Unlike with `reduceat`, an empty run gives `empty`."""
    filled = offsets[1:] > offsets[:-1]
    result = np.full((len(filled), *values.shape[1:]), empty, values.dtype)
    if len(values):
        result[filled] = operation.reduceat(values, offsets[:-1][filled])
    return result
