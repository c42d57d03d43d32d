"""What a geometric step has decided to do to a chunk's images."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from inspector.structures import affine
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.color import Color
from inspector.structures.objects import Objects


@dataclass(frozen=True)
class Warp:
    """A move of each of S images onto a new canvas, by an affine or a perspective map."""

    step: str  # the type that made it
    matrix: Floats  # for labels: (S, 2, 3), or (S, 3, 3) with perspective
    size: Ints  # (S, 2) the new width and height
    pixels: Floats | None = None  # a matrix for the image, where an origin moves it otherwise
    # OpenCV's operation when steps are not fused: a warp, a resize to a size, or one by a factor.
    method: Literal["affine", "resize", "factor"] = "affine"
    interpolation: Ints | None = None  # (S,) OpenCV flags; linear if None
    fill: Color = (0, 0, 0)  # RGB, or RGBA
    crops: bool = False  # may cut the image, so labels are cut with it

    def apply(self, objects: Objects) -> Objects:
        """The objects on the new canvases, not yet cut to them."""
        return objects.moved(self.matrix)

    def then(self, other: Warp) -> Warp:
        """One warp that does this and then `other`. Nothing is cut between the two."""
        pixels = affine.compose(other.pixel_matrix, self.pixel_matrix)
        matrix, crops = affine.compose(other.matrix, self.matrix), self.crops or other.crops
        return Warp(other.step, matrix, other.size, pixels, fill=other.fill, crops=crops)

    def only_for(self, chosen: Bools, size: Ints) -> Warp:
        """The warp for the `chosen` images (S,). The others stay as they are, at `size` (S, 2)."""

        def or_identity(matrix: Floats) -> Floats:
            return np.where(chosen[:, None, None], matrix, np.eye(*matrix.shape[1:]))

        return replace(
            self,
            matrix=or_identity(self.matrix),
            size=np.where(chosen[:, None], self.size, size),
            pixels=None if self.pixels is None else or_identity(self.pixels),
        )

    def inverse(self, size: Ints) -> Warp:
        """The way back, onto canvases of `size` (S, 2)."""
        pixels = affine.invert(self.pixel_matrix)
        return Warp(self.step, affine.invert(self.matrix), size, pixels, fill=self.fill)

    def box_error(self, position: int) -> Floats:
        """(4,) px between where `apply` puts one image's boxes and where `matrix` takes them."""
        return np.zeros(4)

    @property
    def pixel_matrix(self) -> Floats:
        return self.matrix if self.pixels is None else self.pixels

    def pixels_of(self, position: int) -> Floats:
        """The matrix for one image: (2, 3), unless that image gets perspective."""
        matrix: Floats = self.pixel_matrix[position]
        return matrix[:2] if matrix[2:].tolist() == [[0, 0, 1]] else matrix
