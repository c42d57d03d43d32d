"""MindSpore's SSD: default boxes, their matching, and decoding. All in shares of the canvas."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, Side, param, quirk
from inspector.components.context import Context
from inspector.components.encoder import Encoder, Location, Output, Shapes, Size
from inspector.components.registry import register
from inspector.structures import boxes
from inspector.structures.arrays import Arrays, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Verdicts
from inspector.structures.scenes import Scenes
from inspector.targets import coders
from inspector.targets.anchors import fitting
from inspector.targets.anchors.assignment import AnchorAssignment, Judge, as_matches
from inspector.targets.anchors.grid import Grid, Precision, Pyramid, unpack
from inspector.targets.blocks import firsts
from inspector.targets.matchers import bipartite
from inspector.targets.matchers.iou import Claims, match, strongest

_MAX_BOXES = 1_000_000  # unlike other encoders' anchors, these are all listed
_STRIPS = 64  # squares along each side of the canvas, in `_depths`
_PRECISION = Precision(np.float32, np.float32)
_VARIANCES = np.array([0.1, 0.1, 0.2, 0.2])
_FEW = Meta(max_length=16)
_Length = Annotated[float, Meta(ge=1, le=MAX_SIDE)]
_Aspects = Annotated[tuple[Annotated[float, Meta(ge=0.05, le=20)], ...], _FEW]


class _Layout(NamedTuple):
    """An entry for each level."""

    feature_sizes: tuple[int, ...]
    steps: tuple[float, ...]
    boxes_per_cell: tuple[int, ...]
    aspect_ratios: tuple[tuple[float, ...], ...]


_PRESETS = {
    "mindspore": _Layout(
        (19, 10, 5, 3, 2, 1), (16, 32, 64, 100, 150, 300), (3, 6, 6, 6, 6, 6), ((2,), *[(2, 3)] * 5)
    ),
    "ssd300": _Layout(
        (38, 19, 10, 5, 3, 1),
        (8, 16, 32, 64, 100, 300),
        (4, 6, 6, 6, 4, 4),
        ((2,), (2, 3), (2, 3), (2, 3), (2,), (2,)),
    ),
}


class DefaultBoxes(NamedTuple):
    boxes: Floats  # (D, 4) float32 centres and sizes, each at most 1
    corners: Floats  # (D, 4) float32, not clipped


@dataclass(frozen=True, kw_only=True)
class _SsdAssignment(AnchorAssignment):
    blocker: Ints  # (N,) the object that kept each from its only box without taking it, or −1


@register("ssd_encode")
class SsdEncode(Encoder, frozen=True, kw_only=True):
    """MindSpore's SSD: `loc`, `label` and `num_match`. Crowds are ordinary objects.

    In place of `label`, `decode` also takes a row of probabilities for each box, background first.
    """

    preset: Annotated[
        Literal["mindspore", "ssd300"],
        param("Layout of the default boxes. It fills each empty list below."),
    ] = "mindspore"
    match_thresh: Annotated[
        float, param("A default box with a higher IoU than this is positive.", 0, 1)
    ] = 0.5
    first_class: Annotated[int, param("Number of the first class; 0 is background.", 0, 1)] = 1
    image_size: Annotated[Side, param("The side, in px, that `steps` and `scales` refer to.")] = 300
    scales: Annotated[
        tuple[_Length, ...],
        Meta(min_length=2),
        param("Default box size on each level in px, and one larger."),
    ] = (21, 45, 99, 153, 207, 261, 315)
    feature_sizes: Annotated[
        tuple[Side, ...], _FEW, param("Side of each feature map, in cells.")
    ] = ()
    steps: Annotated[tuple[_Length, ...], _FEW, param("Stride of each feature map, in px.")] = ()
    boxes_per_cell: Annotated[
        tuple[int, ...],
        _FEW,
        param("Default boxes per cell on each level: 3, or 2 plus 2 per aspect ratio."),
    ] = ()
    aspect_ratios: Annotated[
        tuple[_Aspects, ...],
        _FEW,
        param("Aspect ratios on each level. Each is used wide and tall."),
    ] = ()
    fixed_first_shapes: Annotated[
        bool, quirk("S1", "A level of three boxes a cell has boxes of half the image or more.")
    ] = False
    match_in_order: Annotated[
        bool, quirk("S2", "Match object by object, so that one can lose its only box.")
    ] = False
    allow_class_zero: Annotated[
        bool, quirk("S3", "Let an object of class 0 take boxes, which are then background.")
    ] = False

    anchor_parameters: ClassVar[tuple[str, ...]] = ("scales",)

    def __post_init__(self) -> None:
        if {*map(len, self._layout)} != {len(self.scales) - 1}:
            raise ValueError(
                "`feature_sizes`, `steps`, `boxes_per_cell` and `aspect_ratios` need an entry for "
                "each level, and `scales` one more"
            )
        if (count := self._grid.level_slots[-1]) > _MAX_BOXES:
            raise ValueError(f"that makes {count:,} default boxes, and {_MAX_BOXES:,} is the most")

    @property
    def _layout(self) -> _Layout:
        preset = _PRESETS[self.preset]
        return _Layout(*(getattr(self, name) or getattr(preset, name) for name in preset._fields))

    @cached_property
    def _grid(self) -> Grid:
        layout = self._layout
        shapes = [np.minimum(self._shapes(level), 1.0) for level in range(len(layout.steps))]
        pyramid = Pyramid(shapes, _PRECISION, offset=0.5, limit=1)
        cells = np.array([layout.feature_sizes] * 2)[..., None]
        return Grid.whole(pyramid, cells, np.array(layout.steps)[:, None] / self.image_size)

    def _shapes(self, level: int) -> list[tuple[float, float]]:
        count, ratios = self._layout.boxes_per_cell[level], self._layout.aspect_ratios[level]
        side = self.scales[level] / self.image_size
        between = math.sqrt(side * self.scales[level + 1] / self.image_size)
        if count == 3 and self.fixed_first_shapes:
            return [(0.5, 1), (1, 1), (1, 0.5)]
        shapes = [(side, side)] if count == 3 else [(side, side), (between, between)]
        for root in map(math.sqrt, [2] if count == 3 else ratios):
            shapes += [(side * root, side / root), (side / root, side * root)]
        if len(shapes) != count:
            raise ValueError(
                f"level {level}'s `aspect_ratios` make {len(shapes)} boxes a cell, not {count}"
            )
        return shapes

    @cached_property
    def _every(self) -> Floats:
        """(5, D) the spans of all default boxes."""
        return self._grid.spans(*self._grid.at_slots(np.arange(self._grid.level_slots[-1])))

    @cached_property
    def default_boxes(self) -> DefaultBoxes:
        grid = self._grid
        shape, cell = grid.at_slots(np.arange(grid.level_slots[-1]))
        center = grid.pyramid.centers(cell, grid.strides_at(shape, 0))
        sized = np.vstack([center, 2 * grid.pyramid.half[:, shape]]).T
        return DefaultBoxes(sized.astype(np.float32, order="C"), self._every[:4].T.copy())

    def outputs(self, num_classes: int) -> dict[str, Output]:
        count = int(self._grid.level_slots[-1])
        return {
            "loc": Output(np.float32, (count, 4)),
            "label": Output(np.int32, (count,)),
            "num_match": Output(np.int32, (1,)),
        }

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        objects, grid, scene = scenes.objects, self._grid, scenes.objects.scene
        spans = _spans_of(scenes)
        above = np.nextafter(np.float32(self.match_thresh), np.float32(2))
        claims, best = match(grid, spans, scene, np.full(len(scene), above), promote=False)
        blocker = np.full(len(scene), -1)
        if self.match_in_order:
            needy = np.flatnonzero((best.iou > 0) & (best.iou < above))
            blocker[needy] = bipartite.blockers(grid, spans, scene, best, needy)
            needy = needy[blocker[needy] < 0]
            extra = strongest(Claims(needy, best.key[needy], best.iou[needy]))
            claims = _overruled(extra, by=claims)
        else:
            claims = _overruled(
                claims, by=bipartite.best_free(grid, self._every, spans, scene, best)
            )

        failures = {}
        if not (self.first_class or self.allow_class_zero):
            why = "class 0 means background; number the classes from 1 with first_class (S3)"
            failures = dict.fromkeys(scene[objects.classes == 0].tolist(), why)
        return _SsdAssignment(
            matches=as_matches(grid, claims),
            failures=failures,
            grid=grid,
            spans=spans,
            claims=claims,
            best=best,
            blocker=blocker,
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, _SsdAssignment)
        judge = Judge(scenes, assignment, unit=scenes.canvas[scenes.objects.scene])
        blocked = np.flatnonzero(judge.lost & (assignment.blocker >= 0))
        why = "object {} overlaps that anchor no less, and came first (S2)"
        judge.displaced_by(blocked, assignment.blocker[blocked], why)
        judge.displaced(assignment.blocker < 0)
        background = ~judge.lost & (scenes.objects.classes + self.first_class == 0)
        judge.verdicts.rule(background, Fate.CORRUPTED, "class 0 is taught as background (S3)")
        return judge.verdicts

    def iou_ceilings(self, scenes: Scenes, context: Context, enough: float) -> Floats | None:
        if self.match_in_order or not self.first_class:  # an object can then lose its only box
            return None
        spans, scene = _spans_of(scenes), scenes.objects.scene
        ceilings = spans[4] / self._every[4].min()  # the IoU with a box that holds all of it
        larger = np.flatnonzero(ceilings >= enough)
        perfect = np.ones(len(larger), np.float32)
        best = match(self._grid, spans[:, larger], scene[larger], perfect, promote=False)[1]
        ceilings[larger] = best.iou
        # Each other object takes at most one box from it, so it gets one if it overlaps more.
        rivals = context.source.rows_of(scenes.index)[1][scene] - 1
        low, high = spans[:2].clip(0, 1), spans[2:4].clip(0, 1)
        column, row = np.minimum((low + high) / 2 * _STRIPS, _STRIPS - 1).astype(np.int64)
        is_sure = (high > low).all(axis=0) & (rivals < self._depths[column, row])
        return np.where(is_sure, ceilings, np.nan)

    @cached_property
    def _depths(self) -> Floats:
        """How many default boxes wholly cover each square of a fine grid, by column and row."""
        edges = np.linspace(0, 1, _STRIPS + 1)[:, None]
        across, down = (
            ((low <= edges[:-1]) & (high >= edges[1:])).astype(np.float32)
            for low, high in (self._every[[0, 2]], self._every[[1, 3]])
        )
        depths: Floats = across @ down.T
        return depths

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        assert isinstance(assignment, AnchorAssignment)
        claims, count = assignment.claims_of(position), self._every.shape[1]
        slots = self._grid.slots(*unpack(claims.key))
        classes = scenes.objects.classes[claims.object] + self.first_class
        spans = assignment.spans.take(claims.object, axis=1)
        loc, label = np.zeros((count, 4), np.float32), np.zeros(count, np.int32)
        loc[slots] = coders.to_deltas(self._every.take(slots, axis=1), spans) / _VARIANCES
        label[slots] = classes
        if not self.first_class:
            raw = spans[:4, classes == 0].T
            loc[slots[classes == 0]] = np.hstack([boxes.centers(raw), boxes.sides(raw)])
        num_match = np.array([np.count_nonzero(classes)], np.int32)
        return {"loc": loc, "label": label, "num_match": num_match}

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        label = arrays["label"]
        foreground = label if label.ndim == 1 else label[:, 1:]
        slots, scores, classes = coders.confident_classes(foreground, min_score)
        loc = arrays["loc"].reshape(self._every.shape[1], 4)  # refuses another preset's arrays
        corners = coders.from_deltas(self._every[:, slots], loc[slots] * _VARIANCES)
        return Shapes(corners * (*canvas, *canvas), scores, classes + 1 - self.first_class)

    def levels(self, canvas: Size) -> list[Level]:
        return self._grid.levels(
            [f"{side} × {side}" for side in self._layout.feature_sizes], canvas
        )

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        return self._grid.values_at({key: arrays[key] for key in ("label", "loc")}, location)

    def rescaled(self, factor: float) -> dict[str, Any]:
        """The same boxes in px, on more cells."""
        side = min(max(round(self.image_size * factor), 1), MAX_SIDE)
        cells = tuple(math.ceil(side / step) for step in self._layout.steps)
        return {"image_size": side, "feature_sizes": cells}

    def finer(self) -> dict[str, Any]:
        cells, steps, counts, ratios = self._layout
        if min(steps[0], self.scales[0]) < 4:
            return {}
        return {
            "scales": (self.scales[0] / 2, *self.scales),
            "feature_sizes": (math.ceil(2 * self.image_size / steps[0]), *cells),
            "steps": (steps[0] / 2, *steps),
            "boxes_per_cell": (4, *counts),
            "aspect_ratios": ((2,), *ratios),
        }

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        return {"scales": fitting.sizes_of(cluster(len(self.scales)))}


def _spans_of(scenes: Scenes) -> Floats:
    """(5, N) each object's corners and area, in shares of its canvas."""
    canvas = scenes.canvas[scenes.objects.scene]
    return _PRECISION.object_spans(scenes.objects.boxes / np.concatenate([canvas, canvas], axis=1))


def _overruled(claims: Claims, by: Claims) -> Claims:
    """Merge two sets of claims in the anchors' order. Where both claim an anchor, `by` keeps it."""
    both = Claims.concat([by, claims])
    order = both.key.argsort(kind="stable")
    return both.take(order[firsts(both.key[order])])
