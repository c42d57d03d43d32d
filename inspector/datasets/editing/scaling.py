"""Labels at another scale: fractions to pixels, or pixels of an image that was resized."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.io.fastjson import parse_json, to_json
from inspector.datasets.schema import NO_ROW, column, with_columns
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
    data = Dataset(replace(tables, images=with_columns(tables.images, size=sizes)))
    scales = np.divide(sizes, declared, out=np.ones(sizes.shape), where=declared > 0)[data.image_of]
    tables = _scaled(data, scales, data.area * scales.prod(axis=1), masks=True)
    rows = np.flatnonzero((scales != 1).any(axis=1))
    extras, records = tables.objects["extra"].to_pylist(), column(tables.objects, "record").copy()
    for row, text in zip(rows.tolist(), data.documents.texts("objects", rows), strict=True):
        if b'"keypoints"' in text:
            with suppress(KeyError, TypeError, ValueError):  # they are not COCO's triples
                record = parse_json(text)
                points = np.reshape(record["keypoints"], (-1, 3)).tolist()
                across, down = scales[row].tolist()
                record["keypoints"] = [n for x, y, v in points for n in (x * across, y * down, v)]
                extras[row], records[row] = to_json(record), NO_ROW
    return replace(tables, objects=with_columns(tables.objects, extra=extras, record=records))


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
    objects = with_columns(objects, box=corners, area=areas, shape=shapes, span=spans)
    return replace(data.tables, objects=objects)
