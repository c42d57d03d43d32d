"""Objects' shapes in the forms that label formats hold: rings, or run lengths."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, TypeAlias

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.documents import passes
from inspector.datasets.shapes import faults, parse_polygons, parse_rle
from inspector.datasets.write.writing import Writing
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind, is_outlined

Region: TypeAlias = list[Floats] | dict[str, Any]


def regions(writing: Writing, rows: Ints) -> Iterator[Region]:
    """Each object's rings, or run lengths of its image's size. A box or a line has no rings."""
    data = writing.data
    for part in passes(rows):
        texts, kinds = data.shape_texts(part), data.kinds[part]
        polygons, _ = parse_polygons(texts, kinds)
        codes = {}
        for position, code, cause in faults(texts, kinds, data.sizes[data.image_of[part]]):
            writing.note("reshaped", f"{data.place(part[position])}: {cause}")
            codes[position] = code
        for position, (row, kind) in enumerate(zip(part.tolist(), kinds.tolist(), strict=True)):
            if kind == ShapeKind.MASK and position not in codes:
                yield parse_rle(texts[position])
            elif codes.get(position) == "mask-size-mismatch":
                yield _stretched(writing, row)
            else:
                yield polygons.rings(position) if is_outlined(kind) else []


def trace(mask: Bools) -> list[Floats]:
    """The outer outline of each piece of `mask`, along the edges of its pixels."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    if not width:
        return []
    # A contour joins pixel centres. At twice the size, the nearest whole numbers are the corners.
    doubled = mask[y : y + height, x : x + width].repeat(2, axis=0).repeat(2, axis=1)
    pieces, _ = cv2.findContours(doubled.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rings = [np.rint((piece[:, 0] + 0.5) / 2) + np.array([x, y]) for piece in pieces]
    return [ring[(ring != np.roll(ring, 1, axis=0)).any(axis=1)] for ring in rings]


def join_rings(rings: list[Floats]) -> Floats:
    """Join rings into one that fills the same pixels, by seams that have no width."""
    trunk, *pieces = rings
    detours: list[list[Floats]] = [[] for _ in trunk]
    for piece in pieces:
        fork = int(np.hypot(*(trunk - piece.mean(axis=0)).T).argmin())
        entry = int(np.hypot(*(piece - trunk[fork]).T).argmin())
        detours[fork] += [piece[entry:], piece[: entry + 1], trunk[fork]]
    steps = (
        step for vertex, detour in zip(trunk, detours, strict=True) for step in (vertex, *detour)
    )
    return np.vstack(list(steps)) if pieces else trunk


def _stretched(writing: Writing, row: int) -> Region:
    try:
        return encode_rle(writing.data.mask(row))
    except DatasetError as error:
        writing.note("reshaped", f"{writing.data.place(row)}: only its box is kept, as {error}")
        return []
