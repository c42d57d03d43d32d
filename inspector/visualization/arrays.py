"""Overlays of what an encoder's arrays hold: the shapes that they decode to, and their maps."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from inspector.components.encoder import Shapes
from inspector.pipeline import Trace
from inspector.pipeline.agreement import Decoded
from inspector.pipeline.decoding import arrays_of
from inspector.structures.arrays import Array, Floats
from inspector.visualization.overlay import (
    Boxes,
    Overlay,
    Points,
    Polyline,
    Raster,
    Shape,
    Style,
    Text,
    Window,
)
from inspector.visualization.styles import nth_color
from inspector.visualization.targets import level_window

DECODED = "Decoded"
DECODED_CLASSES = "Decoded classes"
DECODED_POINTS = "Decoded points"
VALUES = "Values"

_DECODED = Style("#ffffff", width=1.5, dash=(4, 4))
_RELATED = 0.5  # IoU of a label with a decoded shape
_MOST_COLORS = 32  # an integer map with more values than this is shown as heat


@dataclass(frozen=True)
class Map:
    """An array with one or more values for each pixel, or for each cell of a level."""

    values: Array  # (channels, rows, columns)
    window: Window

    def plane(self, channel: int | None = None) -> Array:
        """(rows, columns) the values of one channel, or else the largest over all channels."""
        plane: Array = self.values.max(axis=0) if channel is None else self.values[channel]
        return plane

    def at(self, x: float, y: float) -> Array:
        """(channels,) the values under a point of the canvas."""
        x1, y1, x2, y2 = self.window
        shape = np.array(self.values.shape[1:])
        cell = np.array([(y - y1) / (y2 - y1), (x - x1) / (x2 - x1)]) * shape
        row, column = cell.clip(0, shape - 1).astype(int)
        return self.values[:, row, column]

    def overlay(self, channel: int | None = None) -> Overlay:
        """Draw a few whole numbers in one colour each, with 0 clear, and others as a heat map."""
        plane = self.plane(channel)
        if plane.dtype.kind == "f" or len(values := np.setdiff1d(plane, [0])) > _MOST_COLORS:
            size = np.abs(np.nan_to_num(plane.astype(np.float64), posinf=0, neginf=0))
            return Overlay([Raster.of_heat(VALUES, size, self.window, size.max() or 1)])
        tints = {value: Style(nth_color(n + 1), fill=0.6) for n, value in enumerate(values)}
        return Overlay(
            [
                Raster.of_mask(VALUES, plane == value, tint, None, f"value {value}", self.window)
                for value, tint in tints.items()
            ]
        )


def array_table(trace: Trace) -> pd.DataFrame:
    """One row per array of a sample: key, dtype, shape, min, max, and the crc32 of its bytes."""
    rows = []
    for key, array in trace.arrays.items():
        numeric = array.size and array.dtype.kind in "biuf"
        extremes = (float(array.min()), float(array.max())) if numeric else (np.nan, np.nan)
        shape, checksum = " × ".join(map(str, array.shape)), f"{zlib.crc32(array.tobytes()):08x}"
        rows.append((key, str(array.dtype), shape, *extremes, checksum))
    return pd.DataFrame(rows, columns=["key", "dtype", "shape", "min", "max", "crc32"])


def maps(trace: Trace, name: str) -> dict[str, Map]:
    """The encoder's arrays that have the rows and columns of the canvas or of a level, by key."""
    encoder, (width, height) = trace.chunk.recipe.encoders[name], trace.canvas
    grids = {
        level.shape[:2]: level_window(level) for level in trace.levels(name) if all(level.shape)
    }
    grids[height, width] = 0, 0, width, height
    found = {}
    for key, array in arrays_of(encoder, trace.targets).items():
        axes = [n for n in range(array.ndim - 1) if array.shape[n : n + 2] in grids]
        if axes and array.size and array.dtype.kind in "biuf":
            # Of several pairs of axes that fit, the grid is the one with the most cells.
            axis = max(axes, key=lambda n: array.shape[n] * array.shape[n + 1])
            planes = np.moveaxis(array, (axis, axis + 1), (-2, -1))
            found[key] = Map(planes.reshape(-1, *planes.shape[-2:]), grids[planes.shape[-2:]])
    return found


def decoded_overlay(trace: Trace, shapes: Decoded) -> Overlay:
    """Draw the shapes that the arrays decode to. Selecting a label selects its shape too."""
    rows, ious, drawn = trace.objects.row[trace.objects.kept], shapes.ious.T, []
    for n, name in enumerate(_class_names(trace, shapes)):
        row = int(rows[ious[n].argmax()]) if ious[n].max(initial=0) >= _RELATED else None
        drawn += [replace(shape, object=row) for shape in _shape(shapes, n, name)]
    return Overlay(drawn).hiding(DECODED_CLASSES)


def agreement(trace: Trace, shapes: Decoded) -> pd.DataFrame:
    """One row per object that reached the encoder: object, label, decoded, iou and verdict.

    `decoded` and `iou` are the class and IoU of the closest decoded shape. Of equally close shapes,
    one of the object's class is taken.
    """
    objects = trace.objects.take(np.flatnonzero(trace.objects.kept))
    known = np.array([*trace.chunk.scenes.class_names, "background"], object)
    labels, names = known[objects.classes], np.array([*_class_names(trace, shapes), ""], object)
    ious: Floats = np.zeros((len(objects), len(names)))
    ious[:, :-1] = shapes.ious
    best = (ious + 1e-3 * (labels[:, None] == names)).argmax(axis=1)
    iou = ious[np.arange(len(objects)), best]
    columns = {"label": labels, "decoded": np.where(iou > 0, names[best], ""), "iou": iou}
    same = np.pad(shapes.same, ((0, 0), (0, 1)))[np.arange(len(objects)), best]
    verdicts = {
        "nothing": iou < _RELATED,
        "another class": (names[best] != labels) & (names[best] != ""),
        "another shape": ~same,
    }
    verdict = np.select([*verdicts.values()], [*verdicts], "same")
    return pd.DataFrame({"object": objects.row, **columns, "verdict": verdict})


def _class_names(trace: Trace, shapes: Shapes) -> list[str]:
    known = dict(enumerate(trace.chunk.scenes.class_names))
    if shapes.classes is None:
        return [""] * len(shapes.boxes)
    return [known.get(number, f"class {number}") for number in shapes.classes.tolist()]


def _shape(shapes: Shapes, n: int, name: str) -> Iterator[Shape]:
    hover = f"decoded{f' as {name}' if name else ''} · score {shapes.scores[n]:.3g}"
    if shapes.keypoints is not None:
        found = np.flatnonzero(shapes.keypoints[n, :, 2])
        ring = replace(_DECODED, dash=(), marker="x", radius=4)
        hovers = [f"keypoint {point} · {hover}" for point in found]
        yield Points(DECODED, shapes.keypoints[n, found, :2], ring, hover=hovers)
    elif shapes.masks is not None:
        tint = replace(_DECODED, color=nth_color(n + 1), fill=0.6)
        yield Raster.of_mask(DECODED, shapes.masks[n], tint, hover=hover)
    elif shapes.polygons is not None:
        yield Polyline(DECODED, [shapes.polygons[n]], _DECODED, hover=hover)
    else:
        yield Boxes(DECODED, shapes.boxes[[n]], _DECODED, hover=hover)
    if shapes.points is not None:
        yield Points(DECODED_POINTS, shapes.points[n], _DECODED, numbered=True)
    if name:
        left, _, _, bottom = shapes.boxes[n].tolist()
        yield Text(DECODED_CLASSES, (left, bottom), name, _DECODED.color, below=True)
