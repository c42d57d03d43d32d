"""Describes an image's map in the terms of augmentation: mirror, rotation, scale and shift."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from inspector.registration.locating import Part
from inspector.structures import affine
from inspector.structures.arrays import Array, Floats


class Geometry(NamedTuple):
    mirrored: bool
    rotation: float  # degrees anticlockwise, after any mirror from left to right
    scale: float
    aspect: float  # the horizontal scale divided by the vertical one
    shift: Floats  # its centre's offset from the sample's, as shares of the sample's sides
    extent: Floats  # the box around the whole image, in px of the sample

    @classmethod
    def of(cls, part: Part, source: Array, canvas: Floats) -> Geometry:
        """Decompose a part's map. `source` and `canvas` are the image's and the sample's (W, H)."""
        matrix = part.alignment.matrix
        linear = affine.linear_part(matrix, source / 2)
        across, down = np.linalg.norm(linear, axis=0)
        mirrored = bool(np.linalg.det(linear) < 0)
        (a, b), (c, d) = linear / [-across if mirrored else across, down]
        return cls(
            mirrored,
            float(np.degrees(np.arctan2(b - c, a + d))),
            float(np.sqrt(across * down)),
            float(across / down),
            affine.move_points(matrix, source[None] / 2)[0] / canvas - 0.5,
            affine.move_boxes(matrix, np.array([[0.0, 0, *source]]))[0],
        )
