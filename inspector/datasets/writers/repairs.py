"""The repairs that cannot make a label worse."""

from __future__ import annotations

from dataclasses import replace

import msgspec
import numpy as np

from inspector.core import boxes
from inspector.core.arrays import Bools, Floats
from inspector.core.outlines import ShapeKind
from inspector.datasets.dataset import Dataset
from inspector.datasets.tables import column, with_columns
from inspector.datasets.writers.geometry import passes
from inspector.datasets.writers.job import Job

_FLOAT_NOISE = 0.01  # px; relative coordinates of six digits overshoot an edge by less


def repaired(job: Job) -> Dataset:
    """The job's dataset, clipped to its images and without empty or repeated objects."""
    data = job.data
    sizes = np.where(data.sizes > 0, data.sizes, np.inf)[data.image_of]
    inside = boxes.clip(data.boxes, sizes)
    unfilled = np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
    empty = (boxes.areas(inside) == 0) & ~(unfilled & (inside == data.boxes).all(axis=1))
    repeated = _repeated(data) & ~empty
    job.note_objects("dropped", empty, "its box has no area on the image")
    job.note_objects("dropped", repeated, "it repeats an earlier object exactly")
    kept = ~empty & ~repeated

    cut = np.abs(inside - data.boxes).max(axis=1) > _FLOAT_NOISE
    areas = np.where(cut & (data.kinds == ShapeKind.BOX), boxes.areas(inside), data.area)
    shapes, kinds = data.tables.objects["shape"].to_pylist(), data.kinds.copy()
    spans = column(data.tables.objects, "span").copy()
    for row, (rings, area) in _clipped_polygons(data, kept, sizes).items():
        shapes[row], spans[row], cut[row] = msgspec.json.encode(rings) if rings else b"", 0, True
        kinds[row] = ShapeKind.POLYGON if rings else ShapeKind.BOX
        areas[row] = area if rings else boxes.areas(inside[row])
    job.note_objects("clipped", cut & kept, "it reached past the image's edge")
    objects = with_columns(
        data.tables.objects, box=inside, area=areas, kind=kinds, shape=shapes, span=spans
    )
    return Dataset(replace(data.tables, objects=objects)).select(objects=kept)


def _repeated(data: Dataset) -> Bools:
    """Shapes are read only for the few objects that agree in all else."""
    objects = data.objects.drop(columns="area")
    suspects = objects[objects.duplicated(keep=False)]
    rows = suspects.index.to_numpy()
    repeated = np.zeros(len(objects), bool)
    repeated[rows] = suspects.assign(shape=data.shape_texts(rows)).duplicated()
    return repeated


def _clipped_polygons(
    data: Dataset, chosen: Bools, sizes: Floats
) -> dict[int, tuple[list[list[float]], float]]:
    """The new rings and area of each polygon that leaves its image of `sizes` (N, 2)."""
    clipped = {}
    for rows in passes(np.flatnonzero(chosen & (data.kinds == ShapeKind.POLYGON))):
        outlines = data.outlines(rows)
        extents = outlines.extents()
        excess = np.abs(extents - boxes.clip(extents, sizes[rows])).max(axis=1)
        out = np.flatnonzero(excess > _FLOAT_NOISE)
        cut = outlines.take(out).clipped(np.hstack([np.zeros((len(out), 2)), sizes[rows[out]]]))
        for position, (row, area) in enumerate(zip(rows[out].tolist(), cut.areas(), strict=True)):
            clipped[row] = [ring.round(6).ravel().tolist() for ring in cut.rings(position)], area
    return clipped
