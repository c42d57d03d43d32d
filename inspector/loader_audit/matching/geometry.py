"""What a loader did to each image, in the terms of augmentation."""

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
    aspect: float  # how much more it was stretched across than down
    shift: Floats  # x, y of its centre from the sample's, as shares of the sample's sides
    extent: Floats  # the box around all of it, in the sample's px

    @classmethod
    def of(cls, part: Part, source: Array, canvas: Floats) -> Geometry:
        """`source` and `canvas` are the W, H px of the image and of the sample."""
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
