"""Taking masks and label maps through a scene's geometry.

Nothing here reads `fuse`, so that it can never change a label.
"""

from __future__ import annotations

from collections.abc import Callable

import cv2
import numpy as np

from inspector.components.context import DatasetView
from inspector.structures import affine
from inspector.structures.arrays import Array, Bools, Floats
from inspector.structures.boxes import corners
from inspector.structures.masks import rasterize
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.resampling import resample, shows_more, warp_array
from inspector.structures.scenes import Composite, Scenes
from inspector.structures.warp import Warp

# From an image's row and its scene's key to an unsigned (H, W) map, or to None for an empty one.
MapReader = Callable[[int, int], Array | None]

MOST_OWNERS = NO_OWNER = 65_534
VOID_OWNER = 65_535


def moved_map(
    scenes: Scenes,
    position: int,
    read: MapReader,
    fill: int = 0,
    interpolation: int = cv2.INTER_NEAREST,
    through: Callable[[Warp], bool] = lambda warp: True,
    folded: bool = False,
) -> Array | None:
    """The map that `read` gives, moved as the picture was by the warps that pass `through`.

    They run one by one, as the origins run them, unless `folded`, which keeps edges in place.
    """
    first = scenes.history[0] if scenes.history else None
    if isinstance(first, Composite):
        labels = np.full(first.size[position][::-1], fill, np.min_scalar_type(fill))
        for layer in first.layers:
            if (at := int(layer.position[position])) < 0:
                continue
            part = moved_map(layer.scenes, at, read, fill, interpolation, through, folded)
            if part is not None:
                x, y = layer.corner[position].tolist()
                region = labels[y : y + part.shape[0], x : x + part.shape[1]]
                part = part[: region.shape[0], : region.shape[1]]
                if layer.cut_out:
                    np.copyto(region, part, where=outlined(layer.scenes, at))
                elif layer.opacity is None:
                    region[:] = part
                else:  # in a blend, neither background nor an added border hides a label
                    np.copyto(region, part, where=(region == fill) | (part != 0) & (part != fill))
    elif (original := read(int(scenes.index[position]), int(scenes.keys[position]))) is None:
        return None
    else:
        labels = original
    warps = [effect for effect in scenes.history if isinstance(effect, Warp) and through(effect)]
    if folded:
        return _folded(labels, warps, position, fill)
    for warp in warps:
        labels = resample(labels, warp, position, interpolation, (fill,))
    return labels


def owner_map(scenes: Scenes, position: int, source: DatasetView) -> Array:
    """uint16 (H, W) of the canvas: which of the scene's objects, from 0, each pixel belongs to.

    It is NO_OWNER on the background. It is VOID_OWNER on fill, on crowds, where a file's
    class map is, and in the box of an object that has no other shape.
    """
    span = scenes.span(position)
    objects = scenes.objects.take(np.arange(span.start, span.stop))
    assert objects.polygons is not None, "the caller must declare `needs_outlines`"
    values = np.where(
        objects.ignored | (objects.kinds == ShapeKind.BOX), VOID_OWNER, range(len(objects))
    )
    pasted = np.isin(objects.source, scenes.pasted)
    layers = source.layers[objects.row].astype(np.int64)
    lowest, highest = layers.min(initial=0), layers.max(initial=0)
    layers = np.select([objects.kinds == ShapeKind.BOX, pasted], [lowest, highest], layers)
    # The last is on top.
    order = np.lexsort((-objects.area * objects.zoom**2, pasted, values != VOID_OWNER, layers))
    masks = order[objects.kinds[order] == ShapeKind.MASK]

    def read(index: int, key: int) -> Array:
        """Counted from 1, since a blend takes 0 for the background."""
        owners = np.zeros(source.sizes[index][::-1], np.uint16)
        for at in masks[objects.source[masks] == key].tolist():
            owners[source.mask(int(objects.row[at]))] = min(values[at] + 1, VOID_OWNER)
        if (void := source.void(index)) is not None:
            owners[void] = VOID_OWNER
        return owners

    moved = moved_map(scenes, position, read, VOID_OWNER, folded=True)
    assert moved is not None
    fill = moved == VOID_OWNER
    owners = np.where(moved == 0, NO_OWNER, moved - 1).astype(np.uint16)
    layer_of_owner = np.full(VOID_OWNER + 1 if lowest < highest else len(layers), lowest - 1)
    layer_of_owner[: len(layers)] = layers
    for at in order[objects.is_polygon[order] | (objects.kinds[order] == ShapeKind.BOX)].tolist():
        rings = (
            objects.polygons.rings(at) if objects.is_polygon[at] else corners(objects.boxes[[at]])
        )
        if len(rings):
            points = np.concatenate(rings).clip(0, moved.shape[::-1])
            x1, y1 = points.min(axis=0).astype(int)
            x2, y2 = np.ceil(points.max(axis=0)).astype(int)
            patch = owners[y1:y2, x1:x2]
            inside = rasterize([ring - (x1, y1) for ring in rings], x2 - x1, y2 - y1)
            is_void = values[at] == VOID_OWNER
            if lowest < highest:  # void covers only lower layers, and an object its own too
                inside &= layer_of_owner[patch] <= layers[at] - is_void
            elif is_void:
                inside &= patch == NO_OWNER
            patch[inside] = values[at]
    owners[fill] = VOID_OWNER
    below, right = (scenes.canvas[position] - scenes.size[position])[::-1]
    return np.pad(owners, [(0, below), (0, right)], constant_values=VOID_OWNER)


def _folded(labels: Array, warps: list[Warp], position: int, fill: int) -> Array:
    """Warp a map with as few resamplings as possible, without bringing back what a crop cut."""
    matrix: Floats
    matrix, size, cut = np.eye(2, 3), (labels.shape[1], labels.shape[0]), False
    for warp in warps:
        step_matrix, (width, height) = warp.pixels_of(position), warp.size[position].tolist()
        if cut and shows_more(step_matrix, size, (width, height)):
            labels = warp_array(labels, matrix, size, cv2.INTER_NEAREST, (fill,))
            matrix, cut = np.eye(2, 3), False
        matrix, size, cut = affine.compose(step_matrix, matrix), (width, height), cut or warp.crops
    return warp_array(labels, matrix, size, cv2.INTER_NEAREST, (fill,))


def outlined(scenes: Scenes, position: int) -> Bools:
    """(H, W) the pixels inside any of a scene's polygons."""
    polygons, span = scenes.objects.polygons, scenes.span(position)
    assert polygons is not None, "the caller must declare `needs_outlines`"
    rings = [ring for at in range(span.start, span.stop) for ring in polygons.rings(at)]
    return rasterize(rings, *scenes.size[position].tolist())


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
