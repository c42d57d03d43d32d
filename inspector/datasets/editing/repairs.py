"""The repairs that cannot make a label worse."""

from __future__ import annotations

import msgspec
import numpy as np

from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import other_keys, passes
from inspector.datasets.schema import column
from inspector.datasets.write.writing import Revision
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats
from inspector.structures.polygons import ShapeKind, is_outlined

_FLOAT_NOISE = 0.01  # px; relative coordinates of six digits overshoot an edge by less


def repair(revision: Revision) -> None:
    """Drop the objects that are repeated or of no listed class, and clip all to their images."""
    revision.drop(revision.data.stray, "its class is not in the list")
    revision.drop(repeated(revision.data), "it repeats an earlier object exactly")
    clip(revision, np.ones(len(revision.data.boxes), bool), keep_rotated=True)


def clip(revision: Revision, chosen: Bools, keep_rotated: bool) -> None:
    """Cut these objects to their images, and drop those of them that have no area there.

    A cut makes a polygon of a rotated box. With `keep_rotated`, one that is partly in view stays.
    """
    if not chosen.any():
        return
    data = revision.data
    sizes = np.where(data.sizes > 0, data.sizes, np.inf)[data.image_of]
    if keep_rotated and data.has_rotated:
        in_view = boxes.areas(boxes.clip(data.boxes, sizes)) > 0
        chosen = chosen & ~(in_view & (data.kinds == ShapeKind.ROTATED))
    inside = np.where(chosen[:, None], boxes.clip(data.boxes, sizes), data.boxes)
    unfilled = np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    empty = chosen & (boxes.areas(inside) == 0) & ~(unfilled & (inside == data.boxes).all(axis=1))
    cut = np.abs(inside - data.boxes).max(axis=1) > _FLOAT_NOISE
    areas = np.where(cut & (data.kinds == ShapeKind.BOX), boxes.areas(inside), data.area)
    shapes, kinds = data.tables.objects["shape"].to_pylist(), data.kinds.copy()
    spans = column(data.tables.objects, "span").copy()
    for row, (rings, area) in _clipped_polygons(data, chosen & ~empty, sizes).items():
        shapes[row], spans[row], cut[row] = msgspec.json.encode(rings) if rings else b"", 0, True
        kinds[row] = ShapeKind.POLYGON if rings else ShapeKind.BOX
        areas[row] = area if rings else boxes.areas(inside[row])
    revision.note_objects("clipped", cut & ~empty, "it reached past the image's edge")
    columns = {"box": inside, "area": areas, "kind": kinds, "shape": shapes, "span": spans}
    revision.data = Dataset(data.tables.with_objects(**columns))
    revision.drop(empty, "its box has no area on the image")


def repeated(data: Dataset) -> Bools:
    """(N,) the objects that equal an earlier one. Shapes are read only where all else agrees."""
    objects = data.objects.drop(columns=["area", "id"])
    suspects = objects[objects.duplicated(keep=False)]
    rows = suspects.index.to_numpy()
    is_repeat = np.zeros(len(objects), bool)
    others = [repr(other_keys(record)) for record in data.documents.records("objects", rows)]
    is_repeat[rows] = suspects.assign(shape=data.shape_texts(rows), others=others).duplicated()
    return is_repeat


def _clipped_polygons(
    data: Dataset, chosen: Bools, sizes: Floats
) -> dict[int, tuple[list[list[float]], float]]:
    """The new rings and area of each polygon that leaves its image of `sizes` (N, 2)."""
    clipped = {}
    for rows in passes(np.flatnonzero(chosen & is_outlined(data.kinds))):
        polygons = data.polygons(rows)
        extents = polygons.extents()
        excess = np.abs(extents - boxes.clip(extents, sizes[rows])).max(axis=1)
        out = np.flatnonzero(excess > _FLOAT_NOISE)
        cut = polygons.take(out).clipped(np.hstack([np.zeros((len(out), 2)), sizes[rows[out]]]))
        for position, (row, area) in enumerate(zip(rows[out].tolist(), cut.areas(), strict=True)):
            clipped[row] = [ring.round(6).ravel().tolist() for ring in cut.rings(position)], area
    return clipped
