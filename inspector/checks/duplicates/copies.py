"""Whether two images are copies of each other or show one scene, and how closely that ties them.

A `Match` says that two pictures can be laid on each other, which depends on their files alone.
Its `Link` says what they then share, which depends on their labels too.
"""

from __future__ import annotations

from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from inspector.checks.duplicates.agreement import COMPARED_SIDE, Overlap
from inspector.checks.duplicates.lookalikes import VIEWS
from inspector.datasets import Dataset
from inspector.registration.alignment import FixedImage, align
from inspector.registration.features import grey_of
from inspector.registration.sources import Sources
from inspector.structures import affine
from inspector.structures.arrays import Array, Floats

_ALIGNED_SIDE = 288  # px
# In a copy of one photo, these shares of the objects have the same pixels or, if there are none, of
# the area, where a caption or an erased patch may take the rest.
_UNCHANGED_OBJECTS, _UNCHANGED_AREA = 0.97, 0.75
_LEAST_SHIFT = 0.03  # of a side; a camera on a tripod moves less, and an augmentation more
_LEAST_SHARED = 0.4  # of the closer view's area and of its corners
_LEAST_CORNERS = 25
# One photo correlates so well with its copy, over so much of it. Two shots of a scene do not.
_COPY_CORRELATION, _COPY_AREA = 0.97, 0.8
_PICTURES_KEPT = 32  # enough for the pairs that all threads are at work on
_SAME_SCENE = "shows the same scene as"
_HASHED = (  # by position in `lookalikes.VIEWS`
    "looks the same as",
    "looks like a mirrored copy of",
    "looks like a flipped copy of",
    "looks like an upside-down copy of",
)


class Tie(IntEnum):
    """How closely two images are related, the closest first. All but the last leak."""

    SAME_FILE = 0
    ALTERED_COPY = 1  # mirrored, cropped, zoomed or turned
    COPY = 2  # of one photo; or related by name, or by the user's own groups
    SAME_OBJECTS = 3
    BACKGROUND = 4


class Link(NamedTuple):
    """Two related images, as rows of the dataset."""

    earlier: int
    later: int
    relation: str  # stands between the later image's name and the earlier one's
    tie: Tie = Tie.COPY


class Evidence(IntEnum):
    """What decides how closely a match ties its two images."""

    NAMES = 0  # they are named after one original, so nothing more has to be compared
    PIXELS = 1  # the pixels of their objects
    LABELS = 2  # their labels alone, since each has closer lookalikes and so is no copy


class Match(NamedTuple):
    """Two pictures that can be laid on each other."""

    image: int
    other: int
    matrix: list[list[float]]  # (3, 3) from `other`'s px to `image`'s
    evidence: Evidence
    altered: bool  # if one is a copy, it was mirrored, cropped, zoomed or turned
    relation: str  # if one is a copy


class PairComparison:
    """Compares pairs of a dataset's images, and keeps the pictures of the latest ones."""

    def __init__(self, data: Dataset) -> None:
        self._data, self._sources = data, Sources(data)
        self._grey = lru_cache(_PICTURES_KEPT)(self._read_grey)

    def hashed(self, image: int, other: int, view: int, evidence: Evidence) -> Match:
        """The match of two images whose thumbnails agree with `other` flipped by `VIEWS[view]`."""
        size, other_size = np.maximum(self._data.sizes[[image, other]], 1)
        flips = np.isin([2, 1], VIEWS[view])
        matrix = np.diag([*(np.where(flips, -1, 1) * size / other_size), 1])
        matrix[:2, 2] = flips * size
        return Match(image, other, matrix.tolist(), evidence, bool(view), _HASHED[view])

    def named(self, image: int, other: int, matrix: Floats) -> Match:
        """The match of two copies of one original, from the (3, 3) map that their features give."""
        return self._mapped(image, other, matrix, Evidence.NAMES, is_one_photo=True)

    def aligned(self, image: int, other: int, matrix: Floats) -> Match | None:
        """The match that the pixels bear out, if any, for a rough (3, 3) map of `other`."""
        sizes = self._data.sizes
        zoom = affine.zoom_of(matrix) * np.sqrt(sizes[other].prod() / max(sizes[image].prod(), 1))
        if zoom < 1:  # the closer view lies within the wider one
            image, other, matrix = other, image, np.linalg.inv(matrix)
        if (greys := self._greys(image, other)) is None:
            return None
        target = FixedImage(greys[0], sizes[image], _ALIGNED_SIDE)
        found = align(target, greys[1], sizes[other], matrix)
        if not found or found.corners < max(_LEAST_CORNERS, _LEAST_SHARED * len(target.corners)):
            return None
        if found.shown.mean() < _LEAST_SHARED:
            return None
        is_one_photo = found.correlation > _COPY_CORRELATION
        is_one_photo &= bool((found.shown | target.blank).mean() > _COPY_AREA)
        return self._mapped(image, other, found.matrix, Evidence.PIXELS, is_one_photo)

    def link(self, match: Match) -> Link:
        """Judge what the two images of a match share, under their present labels."""
        tie = self._tie(match)
        looser = {
            Tie.SAME_OBJECTS: "shows the same scene and objects as",
            Tie.BACKGROUND: "has the same background as",
        }
        if tie == Tie.COPY and match.altered:
            tie = Tie.ALTERED_COPY
        return Link(min(match[:2]), max(match[:2]), looser.get(tie, match.relation), tie)

    def _tie(self, match: Match) -> Tie:
        if match.evidence == Evidence.NAMES:
            return Tie.COPY
        overlap = Overlap(self._data, match.image, match.other, np.array(match.matrix))
        agreeing = overlap.labelled_alike
        if match.evidence == Evidence.PIXELS:
            if (greys := self._greys(match.image, match.other)) is None:
                return Tie.COPY  # a file is not of its declared size, so the hash decides
            unchanged = overlap.pictured_alike(*greys)
            needed = _UNCHANGED_OBJECTS if len(agreeing) else _UNCHANGED_AREA
            if unchanged.sum() >= needed * len(unchanged):
                return Tie.COPY
            if len(agreeing):
                agreeing = agreeing | unchanged
        elif match.altered:  # the labels of a symmetric scene agree with their mirror image
            return Tie.BACKGROUND
        return Tie.SAME_OBJECTS if 2 * agreeing.sum() > len(agreeing) else Tie.BACKGROUND

    def _mapped(
        self, image: int, other: int, matrix: Floats, evidence: Evidence, is_one_photo: bool
    ) -> Match:
        altered = is_one_photo and _shift(matrix, *self._data.sizes[[image, other]]) >= _LEAST_SHIFT
        mirrored = "mirrored, " if np.linalg.det(matrix) < 0 else ""
        relation = f"looks like a {mirrored}cropped, zoomed or turned copy of"
        relation = relation if altered else _SAME_SCENE
        return Match(image, other, matrix.tolist(), evidence, altered, relation)

    def _greys(self, image: int, other: int) -> tuple[Array, Array] | None:
        grey, other_grey = self._grey(image), self._grey(other)
        return None if grey is None or other_grey is None else (grey, other_grey)

    def _read_grey(self, image: int) -> Array | None:
        picture = self._sources.picture(image, COMPARED_SIDE)
        return None if picture is None else grey_of(picture)


def _shift(matrix: Floats, size: Array, other_size: Array) -> float:
    """How far a map moves the corners of a picture, as a share of its sides."""
    corners = np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])
    moved = affine.move_points(matrix, corners * other_size) / np.maximum(size, 1)
    return float(np.abs(moved - corners).max())
