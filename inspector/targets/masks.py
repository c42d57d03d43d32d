"""Instance masks, eight pixels to a byte, as tensorpack's Mask R-CNN takes them."""

from __future__ import annotations

from typing import Annotated

import numpy as np

from inspector.components.component import param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Output, Shapes, Size
from inspector.components.labelmaps import object_mask
from inspector.components.registry import register
from inspector.structures.arrays import Arrays, Bools, Floats
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.masks import rasterize
from inspector.structures.objects import Objects
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.scenes import Scenes

MAX_BYTES = 1 << 32  # of one sample's masks

_KEY = "gt_masks_packed"
_SURELY_SEEN = 256  # px²; a run-length mask this large, and not cut, is taken to keep a pixel


@register("packed_masks")
class PackedMasks(Encoder, frozen=True, kw_only=True):
    """An instance mask for each object at the input's size, packed eight pixels to a byte.

    A crowd, or an object with neither polygon nor run lengths, gets an empty one.
    """

    crowds: Annotated[bool, param("Keep a row for each crowd, as `boxes` does by default.")] = True
    fail_without_rings: Annotated[
        bool, quirk("K1", "Fail on a crowd that has a row, and on an object with no polygon.")
    ] = False
    bits_past_edge: Annotated[
        bool, quirk("K2", "Draw into the columns that pad the width to a multiple of 8.")
    ] = False

    @property
    def needs_outlines(self) -> bool:
        return True

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return {_KEY: Output(np.uint8, (None, None, None))}

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects = scenes.objects
        unusable = np.where(objects.ignored, self.crowds, ~objects.is_polygon)
        failed = objects.scene[unusable & self.fail_without_rings].tolist()
        failures = dict.fromkeys(failed, "an object is a crowd or has no polygon (K1)")
        sizes = np.diff(scenes.offsets) * -(-scenes.canvas[:, 0] // 8) * scenes.canvas[:, 1]
        too_large = f"its masks are over the limit of {MAX_BYTES:,} bytes"
        failures |= dict.fromkeys(np.flatnonzero(sizes > MAX_BYTES).tolist(), too_large)
        return Assignment(matches=Matches.none(), failures=failures)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        objects = scenes.objects
        verdicts = Verdicts.unmatched(len(objects))
        drawable = objects.is_polygon | (objects.kinds == ShapeKind.MASK)
        failed = np.isin(objects.scene, [*scenes.failures, *assignment.failures])
        wanted = drawable & ~objects.ignored & ~failed & context.follows(objects.row)
        seen = self._has_pixels(scenes, wanted, context)
        verdicts.rule(objects.ignored, Fate.IGNORED, "a crowd gets no mask")
        verdicts.rule(seen, Fate.TRAINED, "")
        verdicts.rule(drawable, Fate.UNMATCHED, "its outline covers no pixel, so its mask is empty")
        verdicts.rule(~drawable, Fate.UNMATCHED, "it has no polygon or mask, so its mask is empty")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        objects, span = scenes.objects, scenes.span(position)
        width, height = scenes.size[position].tolist()
        ignored, row_bytes = objects.ignored[span], -(-width // 8)
        listed = np.flatnonzero(~ignored | self.crowds)
        canvas = Size(*scenes.canvas[position].tolist())
        packed = np.zeros((len(listed), canvas.height, -(-canvas.width // 8)), np.uint8)
        for out, number in zip(packed, listed.tolist(), strict=True):
            at = span.start + number
            if ignored[number]:
                continue
            if is_outlined(objects.kinds[at]):
                drawn_width = 8 * row_bytes if self.bits_past_edge else width
                mask = rasterize(_rings(objects, at), drawn_width, height)
            else:
                mask = object_mask(scenes, at, context.source)
            out[:height, :row_bytes] = np.packbits(mask, axis=1)
        return {_KEY: packed}

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        masks = np.unpackbits(arrays[_KEY].astype(np.uint8), axis=2).view(bool)
        return Shapes.of_masks(masks[:, : canvas.height, : canvas.width])

    def _has_pixels(self, scenes: Scenes, wanted: Bools, context: Context) -> Bools:
        """Whether each object's mask has a pixel.

        Only small and thin shapes are drawn to find out.
        """
        objects, size = scenes.objects, scenes.size[scenes.objects.scene]
        assert objects.polygons is not None
        shown = objects.polygons.clipped(np.hstack([np.zeros_like(size), size]).astype(float))
        # A shape that misses every pixel's centre has less area than outline.
        seen: Bools = shown.areas() > shown.perimeters()
        large = (objects.area * objects.zoom**2 > _SURELY_SEEN) & (objects.visible == 1)
        seen |= large & (objects.kinds == ShapeKind.MASK)
        extents = shown.extents()
        for at in np.flatnonzero(wanted & ~seen).tolist():
            if objects.kinds[at] == ShapeKind.MASK:
                seen[at] = object_mask(scenes, at, context.source).any()
            elif not np.isnan(extents[at, 0]):
                rings = _rings(objects, at)
                corner = np.maximum(np.floor(np.concatenate(rings).min(axis=0)), 0)
                far = np.minimum(np.ceil(extents[at, 2:]) + 1, size[at])
                width, height = (far - corner).astype(int).tolist()
                seen[at] = rasterize([ring - corner for ring in rings], width, height).any()
        return seen & wanted


def _rings(objects: Objects, at: int) -> list[Floats]:
    assert objects.polygons is not None
    return [ring.astype(np.float32).astype(np.float64) for ring in objects.polygons.rings(at)]
