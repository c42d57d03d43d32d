"""Two thresholds and the promotion of best anchors: the rule of RPNs and of RetinaNet."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, param, quirk
from inspector.components.context import Context
from inspector.components.encoder import IGNORED, NEGATIVE, POSITIVE, Encoder, Size
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Verdicts
from inspector.structures.dice import Dice
from inspector.structures.scenes import Scenes
from inspector.targets import samplers
from inspector.targets.anchors.assignment import AnchorAssignment, Judge, as_matches, claims_of
from inspector.targets.anchors.grid import MAX_ANCHORS, SCENE_SHIFT, Grid, unpack
from inspector.targets.anchors.overlaps import MARGIN, reaching
from inspector.targets.blocks import BLOCK
from inspector.targets.matchers.iou import CROWD, Claims, match

SOME = Meta(min_length=1, max_length=16)
Stride = Annotated[int, Meta(ge=1, le=1024)]
AnchorSize = Annotated[float, Meta(ge=1, le=MAX_SIDE)]
Ratios = Annotated[
    tuple[Annotated[float, Meta(ge=0.02, le=50)], ...],
    SOME,
    param("Anchor aspect ratios, as height / width."),
]
PosThresh = Annotated[float, param("An anchor with this IoU or more is positive.", 0.05, 1)]
NegThresh = Annotated[
    float, param("An anchor whose IoU with every object is under this is negative.", 0.01, 1)
]
Sampling = Annotated[
    bool, param("Train on a random sample of `quota` anchors, and ignore the rest.")
]
Quota = Annotated[int, param("Anchors sampled per image, over all levels.", 1, 100_000)]
FgFraction = Annotated[
    float, param("Largest share of the sampled anchors that may be positive.", 0, 1)
]

# Tells from their spans which of a scene's anchors are ignored whatever their IoU.
Shield = Callable[[Floats], Bools]


class Labels(NamedTuple):
    """One scene's anchors."""

    grid: Grid
    dense: Array  # POSITIVE, NEGATIVE or IGNORED for each slot
    slots: Ints  # of the positives
    claims: Claims  # of the same


class ThresholdEncoder(Encoder, frozen=True, kw_only=True):
    """Labels anchors by two IoU thresholds. A subclass lays them out and writes the arrays."""

    pos_thresh: PosThresh = 0.7
    neg_thresh: NegThresh = 0.3
    promote_zero_overlap: Annotated[
        bool, quirk("R2", "An object that overlaps no anchor ties with, and promotes, them all.")
    ] = False

    def __post_init__(self) -> None:
        if self.neg_thresh > self.pos_thresh:
            raise ValueError("`neg_thresh` must not be above `pos_thresh`")

    def grid(self, size: Ints, canvas: Ints) -> Grid:
        """The anchors over images of `size` (S, 2) on canvases of `canvas` (S, 2)."""
        raise NotImplementedError

    def _objects(self, scenes: Scenes) -> tuple[Floats, Bools]:
        """The boxes (N, 4) as the origin has them, and which of them it matches."""
        return scenes.objects.boxes, np.ones(len(scenes.objects), bool)

    @property
    def _floor(self) -> float:
        """The least IoU with which a promoted anchor is positive."""
        return 0.0

    @property
    def _quotas(self) -> tuple[int, float] | None:
        """`quota` and `fg_fraction`, if there is sampling."""
        return None

    def _shield(self, scenes: Scenes, position: int) -> Shield | None:
        """The scene's crowd rule, if it has one."""
        return None

    def assign(self, scenes: Scenes, context: Context) -> AnchorAssignment:
        scene, alone = scenes.objects.scene, len(scenes) == 1
        grid = self._grid_of(scenes, 0) if alone else self.grid(scenes.size, scenes.canvas)
        precision = grid.pyramid.precision
        boxes, wanted = self._objects(scenes)
        failures = {}
        if len(grid.too_large):
            why = f"the canvas needs over {MAX_ANCHORS:,} anchors; resize it or raise the stride"
            failures = dict.fromkeys(grid.too_large.tolist(), why)
            wanted = wanted & ~np.isin(scene, grid.too_large)
        spans = precision.object_spans(boxes, wanted)
        threshold = np.full(len(scene), self.pos_thresh, precision.stored)
        claims, best = match(grid, spans, scene, threshold, promote=True)
        if self.promote_zero_overlap and (blind := wanted & (best.iou == 0)).any():
            # Promoting every anchor comes to the same as lowering the threshold to the floor.
            flooded = np.isin(scene, scene[blind])
            threshold[flooded] = self._floor or np.finfo(np.float32).smallest_subnormal
            claims, _ = match(grid, spans, scene, threshold, promote=True)
            if not self._floor:
                claims = self._with_the_rest(scenes, claims, np.flatnonzero(flooded & wanted))
        if self._floor:
            claims = claims.take(claims.iou >= self._floor)
        return AnchorAssignment(
            matches=as_matches(grid, claims),
            failures=failures,
            grid=grid,
            spans=spans,
            claims=claims,
            best=best,
        )

    def _with_the_rest(self, scenes: Scenes, claims: Claims, objects: Ints) -> Claims:
        """In the scenes of `objects`, give every unclaimed anchor to the first of those objects."""
        positions, firsts = np.unique(scenes.objects.scene[objects], return_index=True)
        parts = [claims]
        for position, first in zip(positions.tolist(), objects[firsts].tolist(), strict=True):
            scene_grid = self._grid_of(scenes, position)
            keys = scene_grid.pyramid.keys(
                *scene_grid.taking_part(np.arange(scene_grid.counts.sum()))
            )
            keys += position << SCENE_SHIFT
            free = np.setdiff1d(keys, claims_of(claims, position).key, assume_unique=True)
            no_overlap = np.zeros(len(free), claims.iou.dtype)
            parts.append(Claims(np.full(len(free), first), free, no_overlap))
        joined = Claims.concat(parts)
        return joined.take(joined.key.argsort())

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        assert isinstance(assignment, AnchorAssignment)
        judge, best = Judge(scenes, assignment), assignment.best
        enough = best.iou >= self._floor
        judge.unmatched(~enough, f"needs {self._floor:.2f}")
        judge.displaced(enough)
        judge.unmatched(enough, "that anchor lies in a crowd, and is ignored")
        if self.promote_zero_overlap:
            blind = self._objects(scenes)[1] & (best.iou == 0)
            judge.verdicts.warn(blind, "turns unrelated anchors positive")
        return judge.verdicts

    def label_maps(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context, sampled: bool
    ) -> list[Array]:
        labels = self._labels(scenes, assignment, position, context, np.int8, sampled)
        return labels.grid.split(labels.dense)

    def _grid_on(self, canvas: Size) -> Grid:
        return _one_grid(self, *canvas, *canvas)

    def _grid_of(self, scenes: Scenes, position: int) -> Grid:
        return _one_grid(self, *scenes.size[position].tolist(), *scenes.canvas[position].tolist())

    def _labels(
        self,
        scenes: Scenes,
        assignment: Assignment,
        position: int,
        context: Context,
        dtype: type[np.generic],
        sampled: bool = True,
    ) -> Labels:
        assert isinstance(assignment, AnchorAssignment)
        grid, claims = self._grid_of(scenes, position), assignment.claims_of(position)
        spans = assignment.spans[:, scenes.span(position)]
        dense = np.full(grid.level_slots[-1], IGNORED, dtype)
        slots = grid.slots(*unpack(claims.key))
        shield = self._shield(scenes, position)
        if not sampled or self._quotas is None:
            self._mark_negatives(grid, spans, shield, dense)
            dense[slots] = POSITIVE
            return Labels(grid, dense, slots, claims)

        def negative(ranks: Ints) -> tuple[Ints, Bools]:
            shape, cell = grid.taking_part(ranks)
            tried, anchors = grid.slots(shape, cell), grid.spans(shape, cell)
            clear = _all_below(grid, anchors, spans, self.neg_thresh)
            clear &= dense[tried] != POSITIVE
            return tried, clear & ~shield(anchors) if shield else clear

        quota, fg_fraction = self._quotas
        dice = Dice(context.dice.keys[position : position + 1], context.dice.owner)
        kept = samplers.choose(dice, slots, int(quota * fg_fraction))
        dense[slots] = POSITIVE  # for now all of them, so that none is drawn as a negative
        room = quota - len(slots[kept])
        background = samplers.choose_where(dice, int(grid.counts.sum()), room, negative)
        dense[slots] = IGNORED
        dense[background], dense[slots[kept]] = NEGATIVE, POSITIVE
        return Labels(grid, dense, slots[kept], claims.take(kept))

    def _mark_negatives(
        self, grid: Grid, spans: Floats, shield: Shield | None, dense: Array
    ) -> None:
        if grid.counts.sum() == len(dense):
            dense.fill(NEGATIVE)
        else:
            maps, pyramid = grid.split(dense), grid.pyramid
            first = grid.first[..., 0].astype(np.int64)
            ranges = np.vstack([pyramid.level, pyramid.anchor, first, first + grid.extent[..., 0]])
            for level, anchor, left, top, right, bottom in ranges.T.tolist():
                maps[level][top:bottom, left:right, anchor] = NEGATIVE
        for keys in reaching(grid, spans, self.neg_thresh):
            dense[grid.slots(*unpack(keys))] = IGNORED
        if shield:
            slots = np.flatnonzero(dense == NEGATIVE)
            dense[slots[shield(grid.spans(*grid.at_slots(slots)))]] = IGNORED


class InsideRpnEncoder(ThresholdEncoder, frozen=True, kw_only=True):
    """The first Faster R-CNN's RPN, which ignores anchors that cross the image's edge."""

    sampling: Sampling = True
    quota: Quota = 256
    fg_fraction: FgFraction = 0.5
    negative_beats_best: Annotated[
        bool, quirk("R1", "An object's best anchor is negative if its IoU is under `neg_thresh`.")
    ] = False
    fail_without_anchors: Annotated[
        bool, quirk("R3", "Fail on an image with objects in which no anchor fits.")
    ] = False

    @property
    def _floor(self) -> float:
        return self.neg_thresh if self.negative_beats_best else 0.0

    @property
    def _quotas(self) -> tuple[int, float] | None:
        return (self.quota, self.fg_fraction) if self.sampling else None

    def _object_counts(self, scenes: Scenes) -> Ints:
        return np.bincount(scenes.objects.scene[self._objects(scenes)[1]], minlength=len(scenes))

    def assign(self, scenes: Scenes, context: Context) -> AnchorAssignment:
        assignment = super().assign(scenes, context)
        if not self.fail_without_anchors:
            return assignment
        cramped = (self._object_counts(scenes) > 0) & ~assignment.grid.counts.any(axis=0)
        return failing(assignment, np.flatnonzero(cramped), "no anchor fits in the image (R3)")


def failing(assignment: AnchorAssignment, positions: Ints, why: str) -> AnchorAssignment:
    return replace(
        assignment, failures=dict.fromkeys(positions.tolist(), why) | assignment.failures
    )


@lru_cache(maxsize=512)
def _one_grid(encoder: ThresholdEncoder, *size_and_canvas: int) -> Grid:
    """The cached grid for one size. Most datasets have few sizes, so its tables are reused."""
    return encoder.grid(*np.reshape(size_and_canvas, (2, 1, 2)))


def _all_below(grid: Grid, anchors: Floats, spans: Floats, threshold: float) -> Bools:
    """Whether each of a few anchors has an IoU below `threshold` with every object of a scene."""
    if anchors.shape[1] > CROWD and spans.shape[1] > CROWD:
        # Anchors come by size and then by row, so many objects cannot matter to half of them.
        halves = []
        for half in np.array_split(anchors, 2, axis=1):
            near = (spans[1] < half[3].max()) & (spans[3] > half[1].min())
            least = threshold * MARGIN  # an IoU is at most the ratio of the two areas
            near &= (spans[4] * least <= half[4].max()) & (spans[4] >= half[4].min() * least)
            halves.append(_all_below(grid, half, spans.compress(near, axis=1), threshold))
        return np.concatenate(halves)
    below, start = np.ones(anchors.shape[1], bool), 0
    while start < spans.shape[1] and len(left := below.nonzero()[0]):
        stop = start + max(BLOCK // 2 // len(left), 1)
        remaining = anchors if start == 0 else anchors.take(left, axis=1)
        iou = grid.pyramid.precision.iou(remaining[:, None], spans[:, start:stop, None])
        below[left], start = iou.max(axis=0) < threshold, stop
    return below
