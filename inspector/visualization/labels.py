"""Overlays of labels: as a dataset has them, and as they are after a step."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.components.labelmaps import object_mask
from inspector.datasets import Dataset
from inspector.datasets.schema import OBJECT_FLAGS
from inspector.pipeline import Trace
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.polygons import ShapeKind
from inspector.visualization.overlay import (
    VERTICES,
    Boxes,
    Overlay,
    Points,
    Polyline,
    Raster,
    Shape,
    Style,
    Text,
)
from inspector.visualization.skeletons import LAYERS as KEYPOINT_LAYERS
from inspector.visualization.skeletons import skeleton_shapes
from inspector.visualization.styles import FATE_STYLES, VOID_STYLE, class_color

BOXES, POLYGONS, MASKS, LINES, POINTS = "Boxes", "Polygons", "Masks", "Lines", "Points"
CLASSES, TRANSCRIPTIONS, DROPPED = "Classes", "Transcriptions", "Dropped"
ROTATED, UPRIGHT, VOID = "Rotated boxes", "Upright boxes", "Void"

_REGION_DASH = (6, 4)
_MAX_TAGGED = 40  # objects; with more, the tags start hidden
# The objects of these formats are words or lanes, about which an upright box says little.
_SLANTED_FORMATS = (
    *("ctw1500", "icdar", "paddleocr", "textlist", "totaltext"),
    *("culane", "lanelist", "tusimple"),
)


@dataclass(frozen=True)
class _Label:
    """One object's shapes, at whichever stage is being drawn."""

    row: int
    name: str
    text: str
    box: Floats
    kind: int
    rings: Sequence[Floats]
    mask: Callable[[], Bools]
    sides: Floats  # (2,) px
    keypoints: Floats  # (K, 3)


def image_overlay(
    data: Dataset, index: int, rows: Ints | None = None, colors: Dataset | None = None
) -> Overlay:
    """Draw one image's objects as its file has them, or only the objects in `rows`.

    If `colors` is another dataset, each class gets the colour that it has there.
    """
    all_rows = data.rows_of(np.array([index]))[0]
    rows = all_rows if rows is None else rows
    polygons = data.polygons(rows)
    texts = data.texts(rows)
    is_whole = len(rows) == len(all_rows)
    sides, points = data.sides_of(rows), data.keypoints_of(rows)
    shapes: list[Shape] = []
    for at, row in enumerate(rows.tolist()):
        name, kind = data.class_names[data.classes[row]], polygons.kinds[at]
        mask = partial(data.mask, row)
        rings = polygons.rings(at)
        label = _Label(
            row, name, texts[at], data.boxes[row], kind, rings, mask, sides[at], points[at]
        )
        shapes += _shapes(data, label, colors=colors)
    with suppress(DatasetError):  # the image has no size to stretch it to
        if is_whole and (void := data.void(index)) is not None:
            shapes.append(Raster.of_mask(VOID, void, VOID_STYLE, hover="void: not trained on"))
    return _arranged(data, shapes)


def stage_overlay(
    trace: Trace, stage: int = -1, fates: Mapping[int, str] | None = None, most: int | None = None
) -> Overlay:
    """Draw the objects after one of `trace.stages`. Those dropped so far get a separate layer.

    `fates` has one entry for each of the stage's objects, and styles them by fate in place of
    class. `most` limits how many of the objects in view are drawn.
    """
    data, now = trace.chunk.data, trace.stages[stage]
    objects, first = now.objects, now.scenes.span(now.position).start
    assert objects.polygons is not None and objects.uncut is not None
    texts, sides = data.texts(objects.row), objects.sides
    points = (
        np.zeros((len(objects), 0, 3)) if objects.keypoints is None else objects.keypoints.triples
    )
    corners = None if objects.rotated is None else objects.rotated.corners()
    shapes: list[Shape] = []
    # A crop flattens what it cuts away against the picture's edge.
    for at in np.flatnonzero(objects.kept | (objects.visible > 0))[:most].tolist():
        row, code, kind = int(objects.row[at]), objects.classes[at], objects.kinds[at]
        name = now.scenes.class_names[code] if code >= 0 else "background"
        if not objects.kept[at]:
            hover = f"{name} · object {row}\ndropped: {objects.reason[at]}"
            shapes.append(Boxes(DROPPED, objects.boxes[[at]], FATE_STYLES["dropped"], row, hover))
            continue
        mask = partial(object_mask, now.scenes, first + at, data)
        rings = objects.polygons.rings(at)
        if kind == ShapeKind.ROTATED and corners is not None:
            rings = [corners[at]]
        label = _Label(
            row, name, texts[at], objects.boxes[at], kind, rings, mask, sides[at], points[at]
        )
        of_object = list(_shapes(data, label, fates[at] if fates else None))
        if kind == ShapeKind.POLYGON and objects.visible[at] < 1:
            of_object = _numbered_as_written(of_object, objects.uncut.rings(at))
        shapes += of_object
    overlay = _arranged(data, shapes)
    return overlay.showing(CLASSES) if fates else overlay


def _shapes(
    data: Dataset, label: _Label, fate: str | None = None, colors: Dataset | None = None
) -> Iterator[Shape]:
    row, box, text = label.row, label.box, label.text
    flags = [flag for flag in OBJECT_FLAGS if getattr(data, flag)[row]]
    style = Style(class_color(data if colors is None else colors, label.name))
    if fate:
        style = FATE_STYLES[fate]
    elif data.crowd[row] or data.ignore[row]:
        style = replace(style, dash=_REGION_DASH)
    size = "{:.4g} × {:.4g} px".format(*label.sides)
    lines = f"{label.name} · object {row}", text, " · ".join([size, *flags]), fate
    hover = "\n".join(filter(None, lines))

    tinted = replace(style, width=min(style.width, 1.5) if not fate else style.width, fill=0.22)
    mask = _readable(label.mask) if label.kind == ShapeKind.MASK else None
    skeleton = data.skeletons.get(data.class_names[data.classes[row]])
    if label.kind == ShapeKind.ROTATED:
        yield Polyline(ROTATED, label.rings, replace(style, fill=0.08), row, hover, numbered=True)
    elif label.kind == ShapeKind.POLYGON:
        yield Polyline(POLYGONS, label.rings, tinted, row, hover, numbered=True)
    elif label.kind == ShapeKind.LINE:
        line = replace(style, width=3)
        yield Polyline(LINES, label.rings, line, row, hover, closed=False, numbered=True)
    elif label.kind == ShapeKind.POINTS and not skeleton:
        yield Points(POINTS, np.concatenate(label.rings), style, row, hover)
    elif mask is not None:
        yield Raster.of_mask(MASKS, mask, replace(style, fill=0.4), row, hover)
    frame = style if label.kind == ShapeKind.BOX else replace(style, width=1)
    yield Boxes(UPRIGHT if label.kind == ShapeKind.ROTATED else BOXES, box[None], frame, row, hover)
    if skeleton and len(label.keypoints):
        yield from skeleton_shapes(label.keypoints, skeleton, row)

    left, top, bottom = _tag_place(label, bool(text))
    if data.is_semantic and mask is not None and mask.any():
        left, top = _deepest(mask)
    name = " · ".join([label.name, *([fate] if fate else flags[:1])])
    named = not text or len(data.class_names) > 1 or bool(fate)
    if named:
        yield Text(CLASSES, (left, top), name, style.color, row)
    if text:
        yield Text(TRANSCRIPTIONS, (left, bottom if named else top), text, style.color, row, named)


def _tag_place(label: _Label, is_word: bool) -> tuple[float, float, float]:
    """The left, top and bottom at which to put an object's tag.

    The corner of its box will not always do, since that may lie far from a slanted shape.
    """
    x1, y1, _, y2 = label.box.tolist()
    if label.rings and (is_word or label.kind == ShapeKind.LINE or len(label.rings[0]) == 4):
        points = label.rings[0]
        x1, y1 = points[points.sum(axis=1).argmin()].tolist()
    return x1, y1, y2


def _deepest(mask: Bools) -> tuple[float, float]:
    """The point furthest inside a region. Its box's corner may lie in another region."""
    step = max(mask.shape) // 512 + 1
    small = np.pad(mask[::step, ::step] if mask[::step, ::step].any() else mask, 1)
    depths = cv2.distanceTransform(small.astype(np.uint8), cv2.DIST_L1, 3)
    y, x = np.unravel_index(depths.argmax(), depths.shape)
    scale = mask.shape[1] / (small.shape[1] - 2)
    return float(x - 0.5) * scale, float(y - 0.5) * scale


def _readable(mask: Callable[[], Bools]) -> Bools | None:
    try:
        return mask()
    except DatasetError:  # the box still shows where the object is
        return None


def _numbered_as_written(shapes: list[Shape], contour: Sequence[Floats]) -> list[Shape]:
    """Number the vertices of the uncut ring, since a cut adds and removes vertices."""
    cut, *rest = shapes
    assert isinstance(cut, Polyline)
    whole = replace(cut, rings=contour, style=replace(cut.style, width=0, fill=0), hover="")
    return [replace(cut, numbered=False), whole, *rest]


def _arranged(data: Dataset, shapes: list[Shape]) -> Overlay:
    """Sort the shapes into layers. A layer that would mostly add clutter starts hidden."""
    figures = [MASKS, POLYGONS, ROTATED, LINES, POINTS]
    order = [
        VOID,
        *figures,
        UPRIGHT,
        BOXES,
        DROPPED,
        *KEYPOINT_LAYERS.values(),
        CLASSES,
        TRANSCRIPTIONS,
    ]
    overlay = Overlay(sorted(shapes, key=lambda shape: order.index(shape.layer)))
    framed = {shape.object for shape in shapes if shape.layer in (BOXES, UPRIGHT)}
    drawn = {shape.object for shape in shapes if shape.layer in figures}
    is_slanted = data.format in _SLANTED_FORMATS or data.is_semantic
    if is_slanted and framed <= drawn:
        overlay = overlay.hiding(BOXES)
    if len(data.class_names) == 1 or len(framed) > _MAX_TAGGED:
        overlay = overlay.hiding(CLASSES)
    return overlay.hiding(VERTICES, UPRIGHT)
