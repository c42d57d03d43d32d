"""Cutting large images into overlapping tiles."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np

from inspector.components.component import MAX_SIDE, param
from inspector.components.context import Context
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.steps import warps
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Floats, Ints
from inspector.structures.scenes import Scenes


@register("tile")
class Tile(GeometricStep, frozen=True, kw_only=True):
    """Cut the image into overlapping tiles, each a sample. `copy` numbers them, row by row.

    The last tile of a row or column is moved back to end at the edge. An object appears only in
    the tiles that it touches.
    """

    size: Annotated[int, param("Side of a tile, in px.", 32, MAX_SIDE)] = 640
    overlap: Annotated[float, param("Share of a tile that overlaps the next one.", 0, 0.9)] = 0.2
    min_visible: Annotated[
        float, param("Drop an object with less than this share of its box in the tile.", 0, 1)
    ] = 0.5

    needs_original_size: ClassVar[bool] = True

    def variants(self, sizes: Ints) -> Ints:
        count: Ints = self._grid(sizes).prod(axis=1)
        return count

    def draw(self, scenes: Scenes, context: Context) -> Arrays:
        row, column = np.divmod(
            scenes.variant % self.variants(scenes.size), self._grid(scenes.size)[:, 0]
        )
        last = np.maximum(scenes.size - self.size, 0)
        return {"corner": np.minimum(np.stack([column, row], axis=1) * self._pitch, last)}

    def apply(self, scenes: Scenes, draws: Arrays, context: Context) -> Scenes:
        corner, size = draws["corner"], np.minimum(scenes.size, self.size)
        objects = scenes.objects
        # Clipping first gives an object outside the image to the nearest tile, which reports it.
        within = boxes.clip(objects.boxes, scenes.size[objects.scene])
        low, high = corner[objects.scene], (corner + size)[objects.scene]
        center = boxes.centers(within)
        overlaps = (within[:, :2] < high) & (within[:, 2:] > low)
        lies_in = (low <= center) & (center <= high)  # as a box without area may
        objects = objects.take(np.flatnonzero((overlaps | lies_in).all(axis=1)))

        tiles = scenes.with_objects(objects).warped(warps.windowing(self.type, corner, size))
        cut_off = tiles.objects.visible < self.min_visible * objects.visible
        reason = self.reason(f"less than {self.min_visible:.0%} of it is in this tile")
        fits_another = (
            self._best_share(objects.boxes, scenes.size[objects.scene]) >= self.min_visible
        )
        return replace(
            tiles,
            objects=tiles.objects.drop(cut_off, reason, cropped=fits_another),
            variant=scenes.variant // self.variants(scenes.size),
        )

    @property
    def _pitch(self) -> int:
        return round(self.size * (1 - self.overlap))

    def _best_share(self, corners: Floats, sizes: Ints) -> Floats:
        """(N,) the most of each box that one tile of its image, of `sizes` (N, 2), holds."""
        before = (boxes.centers(corners) - self.size / 2) // self._pitch
        starts = np.clip(
            np.array([before, before + 1]) * self._pitch, 0, (sizes - self.size).clip(0)
        )
        ends = np.minimum(starts + self.size, sizes)
        held = np.minimum(ends, corners[:, 2:]) - np.maximum(starts, corners[:, :2])
        return boxes.ratio(held.max(axis=0).clip(0).prod(axis=1), boxes.areas(corners))

    def _grid(self, sizes: Ints) -> Ints:
        """(S, 2) columns and rows."""
        gaps: Ints = -(-np.maximum(sizes - self.size, 0) // self._pitch)
        return gaps + 1
