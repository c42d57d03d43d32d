"""Cutting large images into overlapping tiles."""

from dataclasses import replace
from typing import Annotated, ClassVar

import numpy as np

from inspector.components.component import MAX_SIDE, param
from inspector.components.context import Context, DatasetView
from inspector.components.registry import register
from inspector.components.step import GeometricStep
from inspector.components.training import Adaptation, TrainingSet
from inspector.steps import warps
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Floats, Ints, gather_runs
from inspector.structures.objects import Objects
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

    def adapted(self, training: TrainingSet) -> Adaptation:
        if not (training.with_class_map and self.min_visible):
            return Adaptation({})
        note = "Tiles keep every region, since a dropped one would be taught as background."
        return Adaptation({"min_visible": 0}, note)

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
        objects = self.share_out(scenes, np.arange(len(scenes)), corner)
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

    def shares(self, source: DatasetView) -> Floats:
        """(I,) about what share of its image's objects a tile touches."""
        sizes = np.maximum(source.sizes, 1)
        reach = (boxes.sides(source.boxes).clip(0) + self.size) / sizes[source.image_of]
        total = np.bincount(source.image_of, np.minimum(reach, 1).prod(axis=1), len(sizes))
        return total / np.maximum(np.bincount(source.image_of, minlength=len(sizes)), 1)

    def share_out(self, whole: Scenes, owner: Ints, corner: Ints) -> Objects:
        """The objects that touch each tile, of the scene `owner` (S,) and at `corner` (S, 2).

        Rows of tiles choose first, so no tile looks at all the objects of a large image.
        """
        objects, size = whole.objects, np.minimum(whole.size, self.size)
        # Clipping first gives an object outside the image to the nearest tile, which reports it.
        within = boxes.clip(objects.boxes, whole.size[objects.scene])

        def touching(
            offsets: Ints, listed: Ints, runs: Ints, low: Ints, axis: int
        ) -> tuple[Ints, Ints]:
            places, bounds = gather_runs(offsets, runs)
            at, taker = listed[places], np.repeat(np.arange(len(runs)), np.diff(bounds))
            start, end, low = within[at, axis], within[at, axis + 2], low[taker]
            high, middle = low + size[objects.scene[at], axis], (start + end) / 2
            overlaps = (start < high) & (end > low)
            lies_in = (low <= middle) & (middle <= high)  # as a box without area may
            return at[overlaps | lies_in], taker[overlaps | lies_in]

        bands, band = np.unique(owner << 32 | corner[:, 1], return_inverse=True)
        at, taker = touching(
            whole.offsets, np.arange(len(objects)), bands >> 32, bands & 2**32 - 1, 1
        )
        at, tile = touching(
            taker.searchsorted(np.arange(len(bands) + 1)), at, band, corner[:, 0], 0
        )
        return replace(objects.take(at), scene=tile)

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
