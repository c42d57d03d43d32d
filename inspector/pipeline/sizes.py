"""What a sample's and a batch's arrays would take, known before any is made."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from inspector.components.encoder import Encoder, Size
from inspector.structures.arrays import Bools, Ints
from inspector.targets.anchors.grid import MAX_ANCHORS

MAX_SAMPLE_BYTES, MAX_BATCH_BYTES = 4 << 30, 16 << 30

_PROBE = 1024  # px


class Demand(NamedTuple):
    locations: int
    bytes: int  # of the arrays that have a value for each cell


@lru_cache(maxsize=256)
def demand(encoder: Encoder, canvas: Size, classes: int) -> Demand:
    """Estimate what an encoder's arrays take on a canvas.

    An array with two sizes that vary is taken to be a map of one of the encoder's levels.
    """
    shapes = [level.shape for level in encoder.levels(canvas)]
    maps = (output for output in encoder.outputs(classes).values() if output.shape.count(None) == 2)
    per_cell = sum(
        math.prod(filter(None, output.shape)) * np.dtype(output.dtype).itemsize for output in maps
    )
    cells = sum(rows * columns for rows, columns, _ in shapes)
    return Demand(sum(map(math.prod, shapes)), per_cell * cells // max(len(shapes), 1))


def oversized(
    encoders: Iterable[Encoder], canvases: Ints, classes: int
) -> Iterator[tuple[Bools, str]]:
    """The samples, on `canvases` (S, 2), that would be past a limit, and why."""
    share = (int(canvases.max(initial=0)) / _PROBE + 1) ** 2  # generous, and spares nearly all
    for encoder in encoders:
        locations, size = demand(encoder, Size(_PROBE, _PROBE), classes)
        if locations * share <= MAX_ANCHORS and size * share <= MAX_SAMPLE_BYTES:
            continue
        for canvas in np.unique(canvases, axis=0).tolist():
            locations, size = demand(encoder, Size(*canvas), classes)
            if locations > MAX_ANCHORS:
                why = (
                    f"the canvas needs over {MAX_ANCHORS:,} anchors or points; "
                    "resize it or raise the stride"
                )
            elif size > MAX_SAMPLE_BYTES:
                why = f"its maps of {classes:,} classes take {too_much(size, MAX_SAMPLE_BYTES)}"
            else:
                continue
            yield (canvases == canvas).all(axis=1), f"{encoder.type}: {why}"


def too_much(size: int, limit: int) -> str:
    return f"{size / 2**30:,.1f} GiB, over the limit of {limit >> 30} GiB"
