"""DBNet ("Differentiable Binarization"): shrunk words, and a threshold that peaks on their edges.

As in PaddleOCR and MMOCR, a coordinate is a pixel's index, and polygons are drawn edge included.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple

import cv2
import numpy as np
import pyclipper
from msgspec import Meta

from inspector.components.component import param
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Array, Arrays, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.scenes import Scenes

_SUBPIXELS = 16  # Clipper takes whole numbers, so decoding works in parts of a pixel


class _Ring(NamedTuple):
    points: Floats  # (V, 2) px, within the image
    distance: float  # px by which it is shrunk and grown
    shrunk: list[Ints]  # the pieces that are left; none if it is masked out
    why_not: str


@dataclass(frozen=True, kw_only=True)
class _Words(Assignment):
    rings: list[list[_Ring]]  # of each object


@register("dbnet")
class DbNet(Encoder, frozen=True, kw_only=True):
    """DBNet's text maps: `shrink_map`, `threshold_map`, and a loss mask for each.

    A word that is unreadable, too small, or gone after shrinking is masked out of the loss.
    """

    shrink_ratio: Annotated[
        float,
        param("The paper's r: a word shrinks by area × (1 − r²) / perimeter.", 0.05, 0.95),
    ] = 0.4
    min_text_size: Annotated[
        float, param("Mask out a word whose width or height is under this, in px.", 0, 256)
    ] = 8
    thresh_min: Annotated[float, param("The threshold map's value far from words.", 0, 1)] = 0.3
    thresh_max: Annotated[float, param("Its value on a word's outline.", 0, 1)] = 0.7
    unclip_ratio: Annotated[
        Annotated[float, Meta(ge=0, le=10)] | None,
        param(
            "Decoding grows a region by this × area / perimeter; PaddleOCR uses 1.5. If empty, it"
            " undoes the shrinking."
        ),
    ] = None

    def __post_init__(self) -> None:
        if self.thresh_min > self.thresh_max:
            raise ValueError("`thresh_min` must not be above `thresh_max`")

    @property
    def needs_outlines(self) -> bool:
        return True

    def outputs(self, num_classes: int) -> dict[str, Output]:
        keys = "shrink_map", "shrink_mask", "threshold_map", "threshold_mask"
        return dict.fromkeys(keys, Output(np.float32, (None, None)))

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects, rings = scenes.objects, []
        assert objects.polygons is not None
        frames, last_pixel = boxes.corners(objects.boxes), scenes.size[objects.scene] - 1
        for at, (polygon, ignored) in enumerate(
            zip(objects.is_polygon, objects.ignored, strict=True)
        ):
            outline = objects.polygons.rings(at) if polygon else [frames[at]]
            rings.append([self._ring(ring.clip(0, last_pixel[at]), ignored) for ring in outline])
        return _Words(matches=Matches.none(), rings=rings)

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Words)
        objects, rings = scenes.objects, assignment.rings
        verdicts = Verdicts.unmatched(len(objects))
        pieces = np.array(
            [sum(len(ring.shrunk) for ring in of_object) for of_object in rings], np.int64
        )
        verdicts.by = _masked_by(scenes, rings, pieces)
        verdicts.rule(objects.ignored, Fate.IGNORED, "a do-not-care region, masked out of the loss")
        verdicts.rule((pieces > 0) & (verdicts.by < 0), Fate.TRAINED, "")
        verdicts.rule(
            verdicts.by >= 0,
            Fate.DISPLACED,
            lambda at: f"it lies within object {objects.row[verdicts.by[at]]}, which is masked out",
        )
        verdicts.rule(
            pieces == 0,
            Fate.UNMATCHED,
            lambda at: rings[at][0].why_not if rings[at] else "its polygon is out of view",
        )
        split = np.array(
            [any(len(ring.shrunk) > 1 for ring in of_object) for of_object in rings], bool
        )
        verdicts.warn(split, "shrinks into several pieces")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, _Words)
        width, height = scenes.size[position].tolist()
        shrink_map, shrink_mask, nearness, border_mask = (
            np.zeros(scenes.canvas[position, ::-1], np.float32) for _ in range(4)
        )
        shrink_mask[:height, :width] = 1  # not a batch's padding
        for of_object in assignment.rings[scenes.span(position)]:
            for ring in of_object:
                if ring.shrunk:
                    _fill(shrink_map, ring.shrunk, 1)
                    _fill(border_mask[:height, :width], _offset(ring.points, ring.distance)[:1], 1)
                    _raise_near_edges(nearness[:height, :width], ring.points, ring.distance)
                else:
                    _fill(shrink_mask, [ring.points], 0)
        return {
            "shrink_map": shrink_map,
            "shrink_mask": shrink_mask,
            "threshold_map": nearness * (self.thresh_max - self.thresh_min) + self.thresh_min,
            "threshold_mask": border_mask,
        }

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        """A polygon for each region of `shrink_map`. Its last vertex repeats, to equal lengths."""
        scores = arrays["shrink_map"]
        scores = scores.reshape(scores.shape[-2:])[: canvas.height, : canvas.width]
        text = ((scores >= min_score) & (scores > 0)).view(np.uint8)
        regions = cv2.connectedComponents(text)[1]
        means = np.bincount(regions.ravel(), scores.ravel()) / np.bincount(regions.ravel()).clip(1)
        contours, _ = cv2.findContours(text, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        grown = [self._grown(contour) for contour in contours]
        longest = max(map(len, grown), default=4)
        padded = [ring[np.minimum(np.arange(longest), len(ring) - 1)] for ring in grown]
        polygons = np.reshape(padded, (-1, longest, 2))
        found = [regions[contour[0, 0, 1], contour[0, 0, 0]] for contour in contours]
        return Shapes.of_rings(polygons, means[found])

    def _ring(self, points: Floats, ignored: bool) -> _Ring:
        if ignored:
            return _Ring(points, 0, [], "")
        width, height = np.ptp(points, axis=0).tolist()
        area, perimeter = _area_and_perimeter(points)
        size = f"{width:.3g} × {height:.3g} px on the input"
        if min(width, height) < self.min_text_size:
            return _Ring(
                points, 0, [], f"{size}; too small, needs {self.min_text_size:g} px a side"
            )
        if area < 1:
            return _Ring(points, 0, [], f"{size}; its polygon encloses no area")
        distance = area * (1 - self.shrink_ratio**2) / perimeter
        why_not = f"{size}; its polygon collapses when shrunk by {distance:.1f} px"
        return _Ring(points, distance, _offset(points, -distance), why_not)

    def _grown(self, contour: Array) -> Floats:
        """(V, 2) the word that a region's `contour` (P, 1, 2) stands for."""
        points = cv2.approxPolyDP(contour, 1, closed=True)[:, 0].astype(np.float64)
        if len(points) < 3 or _area_and_perimeter(points)[0] < 1:  # a line of pixels, or one
            center, size, angle = cv2.minAreaRect(contour)
            points = cv2.boxPoints((center, np.maximum(size, 1).tolist(), angle)).astype(np.float64)
        area, perimeter = _area_and_perimeter(points)
        if self.unclip_ratio is not None:
            distance, join = area * self.unclip_ratio / perimeter, pyclipper.JT_ROUND
        else:
            # Growing a rectangle by d adds perimeter · d + 4d² of area, and 8d of perimeter. Solve
            # for the d by which the result would have been shrunk.
            share = 1 - self.shrink_ratio**2
            a, b = 8 - 4 * share, (1 - share) * perimeter
            distance = ((b * b + 4 * a * share * area) ** 0.5 - b) / (2 * a)
            join = pyclipper.JT_MITER
        grown = _offset(points * _SUBPIXELS, distance * _SUBPIXELS, join)
        return grown[0] / _SUBPIXELS if grown else points


def _area_and_perimeter(points: Floats) -> tuple[float, float]:
    contour = points.astype(np.float32)
    return cv2.contourArea(contour), cv2.arcLength(contour, closed=True)


def _offset(points: Floats, distance: float, join: int = pyclipper.JT_ROUND) -> list[Ints]:
    """The polygons at `distance` px outside a ring (V, 2), or inside it if that is negative."""
    clipper = pyclipper.PyclipperOffset()
    clipper.AddPath(points.astype(np.int64).tolist(), join, pyclipper.ET_CLOSEDPOLYGON)
    # A ring that nearly closes on itself grows around a hole, which runs the other way.
    return [np.array(path) for path in clipper.Execute(distance) if pyclipper.Orientation(path)]


def _fill(canvas: Array, polygons: Sequence[Array], value: float) -> None:
    for polygon in polygons:
        cv2.fillPoly(canvas, [polygon.astype(np.int32)], (value,))


def _raise_near_edges(nearness: Array, points: Floats, reach: float) -> None:
    """Raise `nearness` (H, W) to 1 on a ring's edges, falling to 0 at `reach` px from them."""
    height, width = nearness.shape
    for (x1, y1), (x2, y2) in zip(points.tolist(), np.roll(points, -1, 0).tolist(), strict=True):
        left, right = max(int(min(x1, x2) - reach), 0), min(int(max(x1, x2) + reach) + 1, width)
        top, bottom = max(int(min(y1, y2) - reach), 0), min(int(max(y1, y2) + reach) + 1, height)
        x = np.arange(left, right, dtype=np.float32) - x1
        y = np.arange(top, bottom, dtype=np.float32)[:, None] - y1
        run, rise = x2 - x1, y2 - y1
        along = ((x * run + y * rise) / max(run * run + rise * rise, 1e-9)).clip(0, 1)
        patch = nearness[top:bottom, left:right]
        # Not `cv2.magnitude`, whose last bit depends on where its arrays lie in memory.
        distance = np.sqrt((x - along * run) ** 2 + (y - along * rise) ** 2)
        np.maximum(patch, 1 - distance / reach, out=patch)


def _masked_by(scenes: Scenes, rings: list[list[_Ring]], pieces: Ints) -> Ints:
    """(N,) for each word, a masked-out object that covers all of its shrunk `pieces`, or −1."""
    by, corners = np.full(len(rings), -1), scenes.objects.boxes
    for masked in np.flatnonzero(pieces == 0).tolist():
        span = scenes.span(scenes.objects.scene[masked])
        near = (boxes.intersection(corners[span], corners[masked]) > 0) & (pieces[span] > 0)
        covers = [ring.points.astype(np.int32) for ring in rings[masked]]
        for at in span.start + np.flatnonzero(near):
            vertices = (p for ring in rings[at] for piece in ring.shrunk for p in piece.tolist())
            if all(any(cv2.pointPolygonTest(c, p, False) >= 0 for c in covers) for p in vertices):
                by[at] = masked
    return by
