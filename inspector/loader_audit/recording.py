"""Turns what the audit found about each sample into its stored record."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from inspector.loader_audit.faults.classes import Classes
from inspector.loader_audit.faults.keypoints import PoseFit
from inspector.loader_audit.faults.masks import MaskFit
from inspector.loader_audit.items.served import Served
from inspector.loader_audit.matching.expected import rings_of, window_of
from inspector.loader_audit.matching.pairing import NONE, Placed
from inspector.loader_audit.record import (
    MAX_DRAWN,
    Drawing,
    LabelRecord,
    ObjectRecord,
    SampleRecord,
    SourceRecord,
    Status,
)
from inspector.registration.features import shrunk
from inspector.registration.sources import Sources
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Bools, Floats
from inspector.structures.polygons import ShapeKind
from inspector.visualization.paint import encode

_SOURCE_SIDE = 360  # the longer side at which a source image is stored, in px
_MAX_VERTICES = 200


@dataclass(frozen=True)
class Recorder:
    """Makes the samples' records. Each of its mappings is keyed by a sample's number."""

    sources: Sources
    classes: Classes
    missing: Mapping[int, Bools]
    phantoms: Mapping[int, Bools]
    masks: Mapping[int, MaskFit]
    poses: Mapping[int, PoseFit]

    def statuses(self, placed: Placed) -> list[Status]:
        number, count = placed.number, len(placed.truth)
        statuses = np.full(
            count, "unchecked" if placed.served.numbers is None else "dropped", object
        )
        statuses[placed.fits[1]] = "matched"
        if masks := self.masks.get(number):
            statuses[masks.solid & ~masks.lost] = "matched"
        if poses := self.poses.get(number):
            statuses[(poses.found & poses.seen).any(axis=1) & ~poses.lost] = "matched"
        statuses[self.missing.get(number, [])] = "missing"
        statuses[[at for sample, at in self.classes.wrong if sample == number]] = "wrong-class"
        for fit in placed, masks, poses:
            if fit and fit.is_misaligned:
                statuses[fit.lost] = "misaligned"
        return statuses.tolist()  # type: ignore[no-any-return]

    def placed(self, placed: Placed, pictured: bool) -> SampleRecord:
        statuses, truth = self.statuses(placed), placed.truth
        paired = placed.box_of != NONE
        in_view = np.flatnonzero((truth.visible > 0) | (paired & (truth.seen[:, 0] >= 0))).tolist()
        ious = np.where(paired | placed.is_misaligned, placed.ious, np.nan).round(4).tolist()
        objects = [
            ObjectRecord(
                int(truth.rows[at]), statuses[at], None if np.isnan(ious[at]) else ious[at]
            )
            for at in in_view
        ]
        sources = [self._source(placed, at, pictured) for at in range(len(placed.parts))]
        record = SampleRecord(placed.number, _size(placed.size), sources, objects)
        if pictured:
            record.picture = encode(placed.served.picture, "jpeg")
            record.served = self._served(placed, statuses)
            record.true = self._true(placed, statuses, in_view[:MAX_DRAWN])
        return record

    def _served(self, placed: Placed, statuses: Sequence[Status]) -> Drawing:
        wrong = placed.stray & placed.is_misaligned | self.phantoms.get(placed.number, False)
        wrong |= np.array(
            [at != NONE and statuses[at] == "wrong-class" for at in placed.object_of], bool
        )
        masks = self.masks.get(placed.number)
        names = {label: name for name, label in self.classes.numbering.items()}
        span = masks.span if masks else placed.size
        drawing = _drawing_of(placed.served, placed.boxes, wrong, names, span)
        if poses := self.poses.get(placed.number):
            drawing.gaps = [_box(gap) for gap in poses.gaps()[:MAX_DRAWN]]
        return drawing

    def _true(self, placed: Placed, statuses: Sequence[Status], in_view: list[int]) -> Drawing:
        data, truth = placed.data, placed.truth
        rows, drawing = truth.rows[in_view], Drawing()
        corners = boxes.clip(truth.variants()[2], placed.size)
        for at, row in zip(in_view, rows.tolist(), strict=True):
            is_wrong = statuses[at] in ("misaligned", "missing", "wrong-class")
            name = data.class_names[data.classes[row]]
            drawing.boxes.append(LabelRecord(_box(corners[at]), name, is_wrong, row))
        if placed.served.masks:
            for at, rings in zip(in_view, rings_of(data, rows), strict=True):
                matrix = placed.parts[truth.part[at]].alignment.matrix
                if data.kinds[truth.rows[at]] != ShapeKind.POINTS:
                    drawing.outlines += [_points(affine.move_points(matrix, r)) for r in rings]
            del drawing.outlines[MAX_DRAWN:]
        if poses := self.poses.get(placed.number):
            drawing.poses = [_pose(poses.expected_pose(at)) for at in in_view]
        return drawing

    def _source(self, placed: Placed, position: int, pictured: bool) -> SourceRecord:
        data, part = placed.data, placed.parts[position]
        size, error = _size(data.sizes[part.image]), round(part.alignment.error, 3)
        record = SourceRecord(part.image, data.path(part.image)[-4096:], size, error)
        picture = self.sources.picture(part.image, _SOURCE_SIDE) if pictured else None
        if picture is not None:
            record.picture = encode(shrunk(picture, _SOURCE_SIDE), "jpeg")
            back = np.linalg.inv(part.alignment.matrix)
            record.window = _points(affine.move_points(back, window_of(part, placed.size)))
            record.labels.boxes = [
                LabelRecord(_box(data.boxes[row]), data.class_names[data.classes[row]], False, row)
                for row in placed.truth.rows[placed.truth.part == position][:MAX_DRAWN].tolist()
            ]
        return record


def unplaced(number: int, served: Served, corners: Floats, pictured: bool) -> SampleRecord:
    record = SampleRecord(number, _size(served.size))
    if pictured:
        record.picture = encode(served.picture, "jpeg")
        record.served = _drawing_of(served, corners, np.zeros(len(corners), bool), {}, served.size)
    return record


def _drawing_of(
    served: Served, corners: Floats, wrong: Bools, names: Mapping[int | str, str], span: Floats
) -> Drawing:
    drawing = Drawing()
    for at, box in enumerate(corners):
        label = served.labels[at] if served.labels else ""
        name = f"{label} ({names[label]})" if isinstance(label, int) and label in names else label
        drawing.boxes.append(LabelRecord(_box(box), str(name)[:200], bool(wrong[at])))
    for mask in served.masks.pixels if served.masks else ():
        contours = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        zoom = span / mask.shape[::-1]
        drawing.outlines += [_points((ring.reshape(-1, 2) + 0.5) * zoom) for ring in contours[0]]
    del drawing.outlines[MAX_DRAWN:]
    drawing.poses = [] if served.keypoints is None else [*map(_pose, served.keypoints)]
    return drawing


def _rounded(values: Array) -> Array:
    rounded: Array = np.nan_to_num(values.astype(float)).clip(-1e9, 1e9).round(1)
    return rounded


def _box(box: Array) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = _rounded(box).tolist()
    return x1, y1, x2, y2


def _points(points: Array) -> list[tuple[float, float]]:
    return [(x, y) for x, y in _rounded(points[:: len(points) // _MAX_VERTICES + 1]).tolist()]


def _pose(pose: Floats) -> list[tuple[int, float, float]]:
    return [(at, x, y) for at, (x, y, mark) in enumerate(_rounded(pose).tolist()) if mark > 0]


def _size(size: Array) -> tuple[int, int]:
    return int(size[0]), int(size[1])
