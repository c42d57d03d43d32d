"""Instance masks as Ultralytics makes them: filled at the input's size, then shrunk bilinearly."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from inspector.components.context import Context, DatasetView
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
    (width, height), (columns, rows) = size.tolist(), shape.tolist()
    kinds, patches = objects.kinds[chosen], []
    for at, outlined, is_mask in zip(
        chosen.tolist(), is_outlined(kinds), kinds == ShapeKind.MASK, strict=True
    ):
        rings = objects.polygons.rings(at) if outlined else []
        points = [_resampled(ring * zoom, width, height) for ring in rings]
        left, top, right, bottom = 0, 0, columns, rows
        if aligned and not is_mask:  # then a patch shrinks just as the whole mask does
            x, y, across, down = cv2.boundingRect(np.vstack(points)) if points else (0, 0, 1, 1)
            left, right = min(x // ratio, columns - 1), min((x + across - 1) // ratio + 1, columns)
            top, bottom = min(y // ratio, rows - 1), min((y + down - 1) // ratio + 1, rows)
        patch_size = (ratio * (bottom - top), ratio * (right - left))
        full: Array = np.zeros(patch_size if aligned else (height, width), np.uint8)
        if is_mask:
            full = object_mask(scenes, at, source).view(np.uint8)
        for vertices in points:
            cv2.fillPoly(full, [vertices], (1,), offset=(-left * ratio, -top * ratio))
        small = cv2.resize(full, (right - left, bottom - top))
        patches.append(Patch(np.s_[top:bottom, left:right], small.view(bool)))
    return patches, (rows, columns)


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
    scenes: Scenes, wanted: Bools, ratio: int, overlap: bool, context: Context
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
    asked = wanted & context.follows(objects.row)
    for position in np.unique(objects.scene[asked & ((least <= 0) | overlap)]).tolist():
        span = scenes.span(position)
        in_scene = span.start + np.flatnonzero(wanted[span])
        if not overlap:
            in_scene = in_scene[asked[in_scene] & (least[in_scene] <= 0)]
        elif len(in_scene) <= _MOST_PAIRED:
            shared = boxes.intersection(reach[in_scene, None], reach[in_scene])
            np.fill_diagonal(shared, 0)
            covering = np.minimum(shared, most[in_scene]) * (
                least[in_scene] <= most[in_scene, None]
            )
            doubtful = asked[in_scene] & (least[in_scene] <= covering.sum(axis=1))
            in_scene = in_scene[doubtful | covering[doubtful].any(axis=0)]
        if not len(in_scene):
            continue
        patches, shape = drawn(scenes, position, in_scene, ratio, context.source)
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


def _resampled(ring: Floats, width: int, height: int) -> Ints:
    """The ring in whole pixels, with points added evenly by vertex number, not by length."""
    vertex, share = _places(len(ring))
    closed = np.concatenate([ring, ring[:1], ring[:1]]).T
    points = (closed[:, 1:] - closed[:, :-1]).take(vertex, axis=1) * share
    points += closed.take(vertex, axis=1)
    # Rounded, so that a vertex on a whole pixel is not cut to the one before by an error of 1e-13.
    inside: Floats = np.minimum(np.maximum(points.round(6), 0), [[width], [height]])
    return inside.T.astype(np.int32, order="C")


@lru_cache(maxsize=512)
def _places(vertices: int) -> tuple[Ints, Floats]:
    """The vertex before each point of a resampled ring, and how far along that edge it lies."""
    added = np.linspace(0, vertices, max(_POINTS - vertices - 1, 0))
    places = np.sort(np.append(added, np.arange(vertices + 1.0)))
    return places.astype(np.int64), places % 1
