"""Taking masks and label maps through a scene's geometry.

This always goes step by step, so that `fuse` can never change a label.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from inspector.components.context import DatasetView
from inspector.structures.arrays import Array, Bools
from inspector.structures.masks import rasterize
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.resampling import resample
from inspector.structures.scenes import Composite, Scenes
from inspector.structures.warp import Warp

# From an image's row and its scene's key to a uint8 (H, W) map, or to None for an empty one.
MapReader = Callable[[int, int], Array | None]


def moved_map(
    scenes: Scenes,
    position: int,
    read: MapReader,
    fill: int = 0,
    interpolation: int = cv2.INTER_NEAREST,
    through: Callable[[Warp], bool] = lambda warp: True,
) -> Array | None:
    """The map that `read` gives, moved as the picture was by the warps that pass `through`."""
    first = scenes.history[0] if scenes.history else None
    if isinstance(first, Composite):
        labels = np.full(first.size[position][::-1], fill, np.uint8)
        for layer in first.layers:
            if (at := int(layer.position[position])) < 0:
                continue
            part = moved_map(layer.scenes, at, read, fill, interpolation, through)
            if part is not None:
                x, y = layer.corner[position].tolist()
                region = labels[y : y + part.shape[0], x : x + part.shape[1]]
                part = part[: region.shape[0], : region.shape[1]]
                if layer.opacity is None:
                    region[:] = part
                else:  # in a blend, neither background nor an added border hides a label
                    np.copyto(region, part, where=(region == fill) | (part != 0) & (part != fill))
    elif (original := read(int(scenes.index[position]), int(scenes.keys[position]))) is None:
        return None
    else:
        labels = original
    for effect in scenes.history:
        if isinstance(effect, Warp) and through(effect):
            labels = resample(labels, effect, position, interpolation, (fill,))
    return labels


def object_mask(scenes: Scenes, at: int, source: DatasetView) -> Bools:
    """(H, W) pixels of the polygon or mask at `at` in `scenes.objects`; empty for other kinds."""
    objects = scenes.objects
    position = int(objects.scene[at])
    width, height = scenes.size[position].tolist()
    if is_outlined(objects.kinds[at]):
        assert objects.polygons is not None, "the caller must declare `needs_outlines`"
        return rasterize(objects.polygons.rings(at), width, height)
    if objects.kinds[at] != ShapeKind.MASK:
        return np.zeros((height, width), bool)

    def read(index: int, key: int) -> Array | None:
        return (
            source.mask(int(objects.row[at])).view(np.uint8) if key == objects.source[at] else None
        )

    mask = moved_map(scenes, position, read, interpolation=cv2.INTER_NEAREST_EXACT)
    assert mask is not None
    return mask.view(bool)
