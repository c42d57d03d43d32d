"""Overlays that show what the steps did: the parts of a mosaic, and which objects changed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from inspector.pipeline import Pipeline, Trace
from inspector.structures import affine, boxes
from inspector.structures.arrays import Floats
from inspector.structures.polygons import Polygons
from inspector.visualization.overlay import Overlay, Polyline, Shape, Style, Text
from inspector.visualization.styles import FATE_STYLES

SOURCES, CHANGES = "Sources", "Changes"

_SOURCE = Style("#ffffff", width=1.5, dash=(8, 4))
_MOST_EPOCHS = 12
_SLIVER = 0.03  # of the picture's side; a thinner part's name would lie on its neighbour


def source_overlay(trace: Trace, stage: int = -1) -> Overlay:
    """The edges and names of the images that a sample is made of, if there are several."""
    now, shapes = trace.stages[stage], list[Shape]()
    if trace.chunk.recipe.borrows and len(now.scenes.placements(now.position)) > 1:
        for index, ring in _sources(trace, stage):
            shapes.append(Polyline(SOURCES, [ring], _SOURCE))
            if not _is_sliver(ring, now.size):
                x, y = ring[ring.sum(axis=1).argmin()].tolist()
                name = PurePath(trace.chunk.data.path(index)).name
                shapes.append(Text(SOURCES, (x, y), name, _SOURCE.color, below=True))
    return Overlay(shapes)


def shows_own_image(trace: Trace) -> bool:
    """Whether more than a sliver of the sample's own image is left after a mosaic and a crop."""
    last = trace.stages[-1]
    return len(last.scenes.placements(last.position)) < 2 or any(
        index == trace.index and not _is_sliver(ring, last.size) for index, ring in _sources(trace)
    )


def epoch_in_view(pipeline: Pipeline, index: int, first: int = 0, copy: int = 0) -> int:
    """The first epoch from `first` on whose sample shows its own image, or else `first`."""
    if all(step.pictures == 1 for step in pipeline.recipe.steps):
        return first
    epochs = range(first, first + _MOST_EPOCHS)
    return next((e for e in epochs if shows_own_image(pipeline.trace(index, e, copy))), first)


def _sources(trace: Trace, stage: int = -1) -> Iterator[tuple[int, Floats]]:
    """Each image that is in view, and the (V, 2) outline of what is in view of it."""
    now, data = trace.stages[stage], trace.chunk.data
    for placement in now.scenes.placements(now.position):
        frame = boxes.corners(np.array([[0, 0, *data.sizes[placement.index]]], float))[0]
        whole = Polygons.of([[affine.move_points(placement.matrix, frame)]])
        for ring in whole.clipped(np.array([[0, 0, *now.size]], float)).rings(0):
            yield placement.index, ring


def _is_sliver(ring: Floats, size: tuple[int, int]) -> bool:
    return bool(np.ptp(ring, axis=0).min() <= _SLIVER * min(size))


def change_overlay(trace: Trace, notes: Mapping[int, str]) -> Overlay:
    """Tag each visible object that has a note. The keys are positions in `trace.objects`."""
    objects, color = trace.objects, FATE_STYLES["dropped"].color
    shown = boxes.clip(objects.boxes, np.array(trace.stages[-1].size))
    return Overlay(
        [
            Text(CHANGES, (shown[at, 0], shown[at, 3]), note, color, int(objects.row[at]), True)
            for at, note in notes.items()
            if boxes.areas(shown[at]) > 0
        ]
    )


def written_draws(draws: Mapping[str, Any]) -> str:
    """One step's drawn values in a line, such as "angle −3.2, corner (10, 40)"."""
    if draws.get("applied") is False:
        return "not applied"
    return ", ".join(
        f"{key} {_short(value)}" for key, value in draws.items() if key != "applied"
    ) or ("applied" if draws else "")


def _short(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(_short, value[:6]))}{', …' if len(value) > 6 else ''})"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
