"""Instance masks as Ultralytics makes them: filled at the input's size, then shrunk bilinearly."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from inspector.components.context import DatasetView
from inspector.components.labelmaps import object_mask
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.scenes import Scenes
from inspector.structures.warp import Warp

_POINTS = 1000  # that a ring is resampled to; cutting them to whole pixels shapes its edge
_MOST_PAIRED = 1000  # objects of one sample; of more, all are drawn


class Patch(NamedTuple):
    """The part of one object's small mask around it."""

    place: tuple[slice, slice]
    cells: Bools


def drawn(
    scenes: Scenes, position: int, chosen: Ints, ratio: int, source: DatasetView
) -> tuple[list[Patch], tuple[int, int]]:
    """The masks of some objects of one scene, and the rows and columns of a whole mask."""
    objects, size = scenes.objects, _sizes(scenes)[position]
    assert objects.polygons is not None
    shape = np.maximum(size // ratio, 1)
    zoom, aligned = size / scenes.size[position], not (size % ratio).any()
    patches = []
    for at in chosen.tolist():
        rings = objects.polygons.rings(at) if is_outlined(objects.kinds[at]) else []
        points = [_resampled(ring * zoom).clip(0, size).astype(np.int32) for ring in rings]
        low, high = np.zeros(2, np.int64), shape
        if (
            aligned and objects.kinds[at] != ShapeKind.MASK
        ):  # then a patch shrinks as the whole does
            low = np.min([ring.min(axis=0) for ring in points] or [low], axis=0) // ratio
            high = np.max([ring.max(axis=0) for ring in points] or [low], axis=0) // ratio + 1
            low, high = np.minimum(low, shape - 1), np.minimum(high, shape)
        (left, top), (right, bottom) = low.tolist(), high.tolist()
        full: Array = np.zeros(((high - low) * ratio if aligned else size)[::-1], np.uint8)
        if objects.kinds[at] == ShapeKind.MASK:
            full = object_mask(scenes, at, source).view(np.uint8)
        for vertices in points:
            cv2.fillPoly(full, [vertices], (1,), offset=(-left * ratio, -top * ratio))
        small = cv2.resize(full, (right - left, bottom - top))
        patches.append(Patch(np.s_[top:bottom, left:right], small.view(bool)))
    return patches, (int(shape[1]), int(shape[0]))


def largest_first(patches: Sequence[Patch]) -> Ints:
    """The order of the patches by falling area, except that the empty ones come first."""
    areas = np.array([np.count_nonzero(patch.cells) for patch in patches])
    return np.lexsort((-areas, areas > 0))


def stacked(patches: Sequence[Patch], order: Ints, shape: tuple[int, int]) -> Ints:
    """One map of each cell's last mask, as its place in `order` from 1."""
    rows = np.zeros(shape, np.int32)
    for number, at in enumerate(order.tolist(), 1):
        rows[patches[at].place][patches[at].cells] = number
    return rows


def erased(
    scenes: Scenes, wanted: Bools, ratio: int, overlap: bool, source: DatasetView
) -> tuple[Bools, Ints]:
    """(N,) which masks shrink to nothing, and the object that covers a mask whole, or −1.

    Only the masks that are in doubt are drawn, with those that touch them.
    """
    objects = scenes.objects
    assert objects.polygons is not None
    empty, by = np.zeros(len(objects), bool), np.full(len(objects), -1)
    shown = objects.polygons.clipped(boxes.of_size(scenes.size)[objects.scene])
    cell = ratio * (scenes.size / _sizes(scenes)).max(axis=1)[objects.scene]
    areas, rim = shown.areas(), shown.perimeters() * cell / 2 + cell**2
    is_mask = objects.kinds == ShapeKind.MASK
    least, most = areas - rim, np.where(is_mask, np.inf, areas + 2 * rim)  # px² of its cells
    reach = objects.boxes + cell[:, None] * [-1, -1, 1, 1]
    for position in np.unique(objects.scene[wanted & ((least <= 0) | overlap)]).tolist():
        span = scenes.span(position)
        in_scene = span.start + np.flatnonzero(wanted[span])
        if not overlap:
            in_scene = in_scene[least[in_scene] <= 0]
        elif len(in_scene) <= _MOST_PAIRED:
            shared = boxes.intersection(reach[in_scene, None], reach[in_scene])
            np.fill_diagonal(shared, 0)
            covering = np.minimum(shared, most[in_scene]) * (
                least[in_scene] <= most[in_scene, None]
            )
            doubtful = least[in_scene] <= covering.sum(axis=1)
            in_scene = in_scene[doubtful | covering[doubtful].any(axis=0)]
        if not len(in_scene):
            continue
        patches, shape = drawn(scenes, position, in_scene, ratio, source)
        empty[in_scene] = [not patch.cells.any() for patch in patches]
        if overlap:
            order = largest_first(patches)
            rows = stacked(patches, order, shape)
            left = np.bincount(rows.ravel(), minlength=len(in_scene) + 1)[1:]
            for at in order[(left == 0) & ~empty[in_scene[order]]].tolist():
                over = rows[patches[at].place][patches[at].cells]
                by[in_scene[at]] = in_scene[order[np.bincount(over).argmax() - 1]]
    return empty, by


def _sizes(scenes: Scenes) -> Ints:
    """(S, 2) of the pictures when the masks are drawn, which is before `multi_scale`."""
    warps = [effect for effect in scenes.history if isinstance(effect, Warp)]
    if not warps or warps[-1].step != "multi_scale":
        return scenes.size
    sizes: Ints = np.rint(scenes.size / warps[-1].matrix.diagonal(0, 1, 2)).astype(np.int64)
    return sizes


def _resampled(ring: Floats) -> Floats:
    """The ring with points added evenly by vertex number, whatever the lengths of its edges."""
    closed, corners = np.vstack([ring, ring[:1]]), np.arange(len(ring) + 1.0)
    places = np.sort(np.append(np.linspace(0, len(ring), max(_POINTS - len(closed), 0)), corners))
    # Rounded, so that a vertex on a whole pixel is not cut to the one before by an error of 1e-13.
    return np.column_stack([np.interp(places, corners, axis) for axis in closed.T]).round(6)
