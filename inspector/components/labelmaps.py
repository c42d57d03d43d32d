"""Taking masks and label maps through a scene's geometry.

Nothing here reads `fuse`, so that it can never change a label.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

import cv2
import numpy as np

from inspector.common.errors import InspectorError
from inspector.components.context import DatasetView
from inspector.structures import affine
from inspector.structures.arrays import Array, Bools, Floats, Ints, neighbours
from inspector.structures.boxes import centers, corners, intersection
from inspector.structures.dice import Keys
from inspector.structures.masks import rasterize
from inspector.structures.objects import Objects
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.resampling import resample, shows_more, warp_array
from inspector.structures.scenes import Composite, Scenes
from inspector.structures.warp import Warp

# From an image's row and its scene's key to an unsigned (H, W) map, or to None for an empty one.
MapReader = Callable[[int, int], Array | None]

MOST_OWNERS = NO_OWNER = 65_534
VOID_OWNER = 65_535

_CLEAR = 1  # px; COCO's rule works in fifths of a pixel, and moves an edge by less than this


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
    values = np.where(_is_void(objects), VOID_OWNER, range(len(objects)))
    layers, order = _stacking(objects, scenes.pasted, source)
    file_layers = source.layers[objects.row]
    lowest, highest = int(file_layers.min(initial=0)), int(file_layers.max(initial=0))
    masks = order[objects.kinds[order] == ShapeKind.MASK]

    def read(index: int, key: int) -> Array:
        """Counted from 1, since a blend takes 0 for the background."""
        width, height = source.sizes[index].tolist()
        in_image, void = masks[objects.source[masks] == key], source.void(index)
        if void is None and not len(in_image):
            return _blank(1 << (width * height).bit_length())[: width * height].reshape(height, -1)
        owners = np.zeros((height, width), np.uint16)
        for at in in_image.tolist():
            owners[source.mask(int(objects.row[at]))] = min(values[at] + 1, VOID_OWNER)
        if void is not None:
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
            x, y, inside = _patch(rings, moved.shape[1], moved.shape[0])
            patch = owners[y : y + inside.shape[0], x : x + inside.shape[1]]
            is_void = values[at] == VOID_OWNER
            if lowest < highest:  # void covers only lower layers, and an object its own too
                inside &= layer_of_owner[patch] <= layers[at] - is_void
            elif is_void:
                inside &= patch == NO_OWNER
            patch[inside] = values[at]
    owners[fill] = VOID_OWNER
    below, right = (scenes.canvas[position] - scenes.size[position])[::-1]
    return np.pad(owners, [(0, below), (0, right)], constant_values=VOID_OWNER)


def cell_owners(
    scenes: Scenes, asked: Bools, stride: int, source: DatasetView
) -> tuple[Bools, Bools]:
    """Find out which polygons own the middle pixel of a cell, without drawing whole maps.

    Most polygons hold the middle of their central cell with room to spare. Any other of the `asked`
    polygons (N,) is drawn alone, as `owner_map` would draw it.

    Returns:
        (N,) the objects that surely own such a pixel, and those that surely own none. The rest may
        be covered or on the fill, which only `owner_map` can tell.
    """
    objects, middle = scenes.objects, stride // 2
    assert objects.polygons is not None, "the caller must declare `needs_outlines`"
    extents = np.where(objects.is_polygon[:, None], objects.polygons.extents(), objects.boxes)
    before = np.ceil((np.floor(extents[:, :2]) - middle) / stride)
    spans_a_cell = (before * stride + middle < extents[:, 2:]).all(axis=1)
    central = (centers(extents) // stride * stride + middle).tolist()
    pixels = np.full((len(objects), 2), np.nan)  # one middle pixel of each polygon
    sizes, missing = scenes.size[objects.scene].tolist(), asked & objects.is_polygon & ~spans_a_cell
    for at in np.flatnonzero(asked & objects.is_polygon & spans_a_cell).tolist():
        rings, (x, y) = objects.polygons.rings(at), central[at]
        if cv2.pointPolygonTest(rings[0].astype(np.float32), (x + 0.5, y + 0.5), True) > _CLEAR:
            pixels[at] = x, y
            continue
        with suppress(InspectorError):  # `owner_map` will raise it again
            x, y, inside = _patch(rings, *sizes[at])
            left, top = (middle - x) % stride, (middle - y) % stride
            rows, columns = inside[top::stride, left::stride].nonzero()
            if len(rows):
                half = len(rows) // 2
                pixels[at] = x + left + stride * columns[half], y + top + stride * rows[half]
            missing[at] = not len(rows)
    owning = ~np.isnan(pixels[:, 0])
    if any(isinstance(effect, Composite) for effect in scenes.history):
        return np.zeros_like(owning), missing

    pixel_boxes = np.nan_to_num(np.hstack([pixels, pixels + 1]))
    owning &= _on_picture(scenes, pixel_boxes, source)
    rank = np.argsort(_stacking(objects, scenes.pasted, source)[1])
    for low, high in neighbours(objects.scene, np.flatnonzero(owning)):
        covers = (rank[high] > rank[low]) & (intersection(extents[high], pixel_boxes[low]) > 0)
        owning[low[covers | (objects.kinds[high] == ShapeKind.MASK)]] = False
    images = scenes.index[objects.scene]
    with_void = [n for n in np.unique(images[owning]).tolist() if source.void(n) is not None]
    return owning & ~np.isin(images, with_void), missing


def _on_picture(scenes: Scenes, regions: Floats, source: DatasetView) -> Bools:
    """(N,) whether each object's box of `regions` (N, 4) px is surely clear of every fill."""
    warps = [effect for effect in scenes.history if isinstance(effect, Warp)]
    sizes = [source.sizes[scenes.index], *(warp.size for warp in warps)]
    scene = scenes.objects.scene
    clear = np.ones(len(regions), bool)
    clear &= ((regions[:, :2] >= 0) & (regions[:, 2:] <= scenes.size[scene])).all(axis=1)
    for warp, size in reversed(list(zip(warps, sizes, strict=False))):
        regions = affine.move_boxes(affine.invert(warp.pixel_matrix)[scene], regions)
        clear &= ((regions[:, :2] >= 0) & (regions[:, 2:] <= size[scene])).all(axis=1)
        # A map may have been resampled here, which moves a point to the centre of its pixel.
        regions = np.hstack([np.floor(regions[:, :2]), np.ceil(regions[:, 2:])])
    return clear


def _is_void(objects: Objects) -> Bools:
    void: Bools = objects.ignored | (objects.kinds == ShapeKind.BOX)
    return void


def _stacking(objects: Objects, pasted: Keys, source: DatasetView) -> tuple[Ints, Ints]:
    """Each object's layer (N,), and the order in which they are drawn, the last on top."""
    is_pasted = np.isin(objects.source, pasted)
    layers = source.layers[objects.row].astype(np.int64)
    lowest, highest = layers.min(initial=0), layers.max(initial=0)
    layers = np.select([objects.kinds == ShapeKind.BOX, is_pasted], [lowest, highest], layers)
    areas = objects.area * objects.zoom**2
    return layers, np.lexsort((-areas, is_pasted, ~_is_void(objects), layers))


def _patch(rings: Sequence[Floats] | Floats, width: int, height: int) -> tuple[int, int, Bools]:
    """The left and top of the part of a canvas that rings lie in, and the pixels that they fill."""
    points = np.concatenate(rings).T.copy()
    (left, top), (right, bottom) = points.min(axis=1).tolist(), points.max(axis=1).tolist()
    x1, y1 = int(min(max(left, 0), width)), int(min(max(top, 0), height))
    x2, y2 = math.ceil(min(max(right, 0), width)), math.ceil(min(max(bottom, 0), height))
    return x1, y1, rasterize([ring - (x1, y1) for ring in rings], x2 - x1, y2 - y1)


@lru_cache(maxsize=8)
def _blank(length: int) -> Array:
    """A shared buffer of zeros. It takes no memory, while a new map is cleared page by page."""
    zeros = np.zeros(length, np.uint16)
    zeros.flags.writeable = False
    return zeros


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
