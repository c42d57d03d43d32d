"""DBNet ("Differentiable Binarization"): shrunk words, and a threshold that peaks on their edges.

As in PaddleOCR and MMOCR, a coordinate is a pixel's index, and polygons are drawn edge included.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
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
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints, neighbours, reduce_runs
from inspector.structures.assignment import Assignment, Fate, Matches, Verdicts
from inspector.structures.polygons import Polygons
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
        objects = scenes.objects
        rings: list[list[_Ring]] = [[] for _ in range(len(objects))]
        followed = context.follows(objects.row)
        self._shrink(scenes, np.flatnonzero(followed), rings)
        if not followed.all():  # any other object matters only if it could mask out such a word
            words = np.array([any(ring.shrunk for ring in of_object) for of_object in rings], bool)
            near = [others for _, others in _overlapping(scenes, words, ~followed)]
            self._shrink(scenes, np.unique(np.concatenate(near)), rings)
        return _Words(matches=Matches.none(), rings=rings)

    def _shrink(self, scenes: Scenes, needed: Ints, rings: list[list[_Ring]]) -> None:
        """Fill in the entries of `rings` for the objects at the positions `needed`."""
        objects = scenes.objects
        assert objects.polygons is not None
        frames = Polygons.of_rings(boxes.corners(objects.boxes[needed]))
        outlines = Polygons.concat([frames, objects.polygons.take(needed)])
        outlines = outlines.take(np.arange(len(needed)) + len(needed) * objects.is_polygon[needed])
        last_pixel = scenes.size[objects.scene[needed]] - 1
        points, bounds = (
            outlines.points.clip(0, last_pixel[outlines.point_owners]),
            outlines.ring_offsets,
        )
        low, high = (reduce_runs(end, points, bounds, 0) for end in (np.minimum, np.maximum))
        owners = needed.repeat(outlines.ring_counts)
        for at, (start, stop), (width, height), ignored in zip(
            owners.tolist(),
            pairwise(bounds.tolist()),
            (high - low).tolist(),
            objects.ignored[owners].tolist(),
            strict=True,
        ):
            rings[at].append(self._ring(points[start:stop], width, height, ignored))

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _Words)
        objects, rings = scenes.objects, assignment.rings
        verdicts = Verdicts.unmatched(len(objects))
        pieces = np.array(
            [sum(len(ring.shrunk) for ring in of_object) for of_object in rings], np.int64
        )
        words = (pieces > 0) & context.follows(objects.row)
        verdicts.by = _masked_by(scenes, rings, words, masked=pieces == 0)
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

    def _ring(self, points: Floats, width: float, height: float, ignored: bool) -> _Ring:
        if ignored:
            return _Ring(points, 0, [], "")
        size = f"{width:.3g} × {height:.3g} px on the input"
        if min(width, height) < self.min_text_size:
            return _Ring(
                points, 0, [], f"{size}; too small, needs {self.min_text_size:g} px a side"
            )
        area, perimeter = _area_and_perimeter(points)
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


def _overlapping(scenes: Scenes, chosen: Bools, others: Bools) -> Iterator[tuple[Ints, Ints]]:
    """Pair each `chosen` object with those of the `others` (N,) that its box overlaps."""
    corners = scenes.objects.boxes
    for first, second in neighbours(scenes.objects.scene, np.flatnonzero(chosen)):
        first, second = first[others[second]], second[others[second]]
        overlap = boxes.intersection(corners.take(first, axis=0), corners.take(second, axis=0)) > 0
        yield first[overlap], second[overlap]


def _masked_by(scenes: Scenes, rings: list[list[_Ring]], words: Bools, masked: Bools) -> Ints:
    """(N,) for each of the `words`, a `masked` object that covers all its shrunk pieces, or −1."""
    by = np.full(len(rings), -1)
    for near, covering in _overlapping(scenes, words, masked):
        for at, cover in zip(near.tolist(), covering.tolist(), strict=True):
            outlines = [ring.points.astype(np.int32) for ring in rings[cover]]
            vertices = (p for ring in rings[at] for piece in ring.shrunk for p in piece.tolist())
            if all(any(cv2.pointPolygonTest(o, p, False) >= 0 for o in outlines) for p in vertices):
                by[at] = cover
    return by
