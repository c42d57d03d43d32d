"""Labels at another scale: fractions to pixels, or pixels of an image that was resized."""

from __future__ import annotations

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets import keypoints
from inspector.datasets.dataset import Dataset
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.schema import column
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Floats, Ints
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind


def in_pixels(tables: Tables) -> Tables:
    """Scale boxes and rings that are fractions of their image. Masks are in pixels already."""
    data = Dataset(tables)
    scales = data.sizes[data.image_of].astype(np.float64)
    if len(unsized := data.image_of[~scales.all(axis=1)]):
        raise DatasetError(
            f"relative coordinates need a size, and {data.path(unsized[0])} has none"
        )
    scales[(data.kinds == ShapeKind.MASK) & (np.abs(data.boxes).max(axis=1, initial=0) > 2)] = 1
    areas = np.where(data.area <= 1, data.area * scales.prod(axis=1), data.area)
    return _scaled(data, scales, areas, masks=False)


def rescaled(tables: Tables, sizes: Ints) -> Tables:
    """Give the images these `sizes` (I, 2), and stretch their labels to match."""
    declared = column(tables.images, "size")
    data = Dataset(tables.with_images(size=sizes))
    scales = np.divide(sizes, declared, out=np.ones(sizes.shape), where=declared > 0)[data.image_of]
    return _scaled(data, scales, data.area * scales.prod(axis=1), masks=True)


def _scaled(data: Dataset, scales: Floats, areas: Floats, masks: bool) -> Tables:
    """`scales` is (N, 2). With `masks`, those are stretched to their image's size."""
    rows = np.flatnonzero((scales != 1).any(axis=1) & (data.kinds != ShapeKind.BOX))
    objects, polygons = data.tables.objects, data.polygons(rows)
    shapes, spans = objects["shape"].to_pylist(), column(objects, "span").copy()
    for position, row in enumerate(rows.tolist()):
        if rings := polygons.rings(position):
            flat = [(ring * scales[row]).ravel().tolist() for ring in rings]
            shapes[row], spans[row] = to_json(flat), 0
        elif masks and data.kinds[row] == ShapeKind.MASK:
            shapes[row], spans[row] = to_json(encode_rle(data.mask(row))), 0
    corners = data.boxes * np.tile(scales, 2)
    points = keypoints.scaled(objects["keypoints"], scales)
    return data.tables.with_objects(
        box=corners, area=areas, shape=shapes, span=spans, keypoints=points
    )
