"""Pairing two sets of boxes: which may overlap, and then which get each other."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from inspector.structures.arrays import Floats, Ints, expand_in_parts

_PAIRS_AT_ONCE = 500_000
_FAR = 2.0**22  # px; boxes further out are sorted as if they lay here


def nearby_pairs(
    images: Ints, spans: Floats, other_images: Ints, other_spans: Floats
) -> Iterator[tuple[Ints, Ints]]:
    """Positions in the two sets, among which is every pair on one image that meets along x.

    The pairs come in parts of a bounded size, ordered by the first set. No box is compared with
    all of its image's, since a sweep from left to right bounds those that can reach it.

    Args:
        images: (N,) the image of each box of the first set.
        spans: (N, 2) their left and right edges, in px.
        other_images: (M,) the same for the second set.
        other_spans: (M, 2) likewise.
    """
    (lefts, rights), (starts, ends) = _in_line(images, spans), _in_line(other_images, other_spans)
    order = np.argsort(starts, kind="stable")
    first = np.maximum.accumulate(ends[order]).searchsorted(lefts)
    counts = np.maximum(starts[order].searchsorted(rights, "right") - first, 0)
    for positions, ranks in expand_in_parts(counts, _PAIRS_AT_ONCE):
        yield positions, order[first[positions] + ranks]


def greedy_pairs(first: Ints, second: Ints) -> Ints:
    """Take each pair in turn if both its members are free, and return the positions taken.

    `first` and `second` (K,) number the members of the pairs from 0, with the best pair first.
    """
    chosen = (np.bincount(first)[first] == 1) & (np.bincount(second)[second] == 1)
    contested, taken_first, taken_second = np.flatnonzero(~chosen), set(), set()
    members = first[contested].tolist(), second[contested].tolist()
    for position, one, other in zip(contested.tolist(), *members, strict=True):
        if one not in taken_first and other not in taken_second:
            chosen[position] = True
            taken_first.add(one)
            taken_second.add(other)
    return np.flatnonzero(chosen)


def _in_line(images: Ints, spans: Floats) -> Floats:
    """(2, N) the place of each edge, with all images laid side by side on one line."""
    places: Floats = images * 4 * _FAR + spans.T.clip(-_FAR, _FAR)
    return places
