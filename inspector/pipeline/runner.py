"""Taking a chunk of labels from the dataset through a recipe's steps. No pixel is read."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from inspector.common.errors import RecipeError
from inspector.components.component import MAX_SIDE, Component
from inspector.components.context import Context
from inspector.components.epoch_order import EpochOrder
from inspector.components.step import PixelStep, Step
from inspector.datasets import Dataset
from inspector.pipeline.recipe.recipe import Recipe
from inspector.pipeline.sizes import oversized
from inspector.pipeline.stopwatch import timed
from inspector.pipeline.task_aligned import Model
from inspector.steps.branching import NO_BRANCH, Choose
from inspector.steps.filters import BoxFilter
from inspector.steps.tile import Tile
from inspector.structures import affine, boxes
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.dice import Dice, Keys
from inspector.structures.images import MAX_PIXELS
from inspector.structures.keypoints import Keypoints
from inspector.structures.objects import UNLISTED_CLASS, Objects
from inspector.structures.polygons import Polygons, ShapeKind
from inspector.structures.rotated import RotatedBoxes
from inspector.structures.scenes import Composite, Scenes
from inspector.structures.warp import Warp
from inspector.targets.blocks import blocks

Observer = Callable[[str, Step | None, Arrays, Scenes], None]
FixedDraws = Mapping[str, Mapping[str, ArrayLike]]  # step's name → draw's name → value

IN_BRANCH = "in branch"  # among the draws of a step with a `branch`: for which samples it ran

MAX_REACH = 1e15  # px; the area of a box this far out still fits in float32

_TOO_LARGE = f"larger than the limit of {MAX_PIXELS:,} pixels"
_OBJECTS_AT_ONCE = 1 << 18  # of whole images, before they are shared out among tiles
_ANY_VARIANT = np.uint64(1 << 31)


class Needs(NamedTuple):
    """The shapes to load besides boxes."""

    outlines: bool = False
    keypoints: bool = False
    corners: bool = False
    uncut: bool = False

    @classmethod
    def of(cls, components: Iterable[Component]) -> Needs:
        each = [
            (part.needs_outlines, part.needs_keypoints, part.needs_corners, part.needs_uncut)
            for part in components
        ]
        return cls(*map(any, zip(*each, strict=True)))


@dataclass(frozen=True)
class StepRunner:
    """One pass over the steps."""

    data: Dataset
    recipe: Recipe
    epoch_order: EpochOrder
    epoch: int
    batched: bool
    needs: Needs
    fixed: FixedDraws = field(default_factory=dict)
    reasons: Array | None = None  # for each of the dataset's objects, why it is dropped unseen
    model: Model | None = None  # that chooses among candidates
    followed: Bools | None = None  # see `Context.followed`
    alone: bool = False  # only the followed objects are read, as if the images had no others

    def run(
        self,
        indices: Ints,
        variants: Ints,
        keys: Keys,
        until: int | None = None,
        observe: Observer | None = None,
        without: str = "",
    ) -> Scenes:
        """Run the steps before the position `until`, except for those of the type `without`."""
        tile = None if observe else self._late_reading(until)
        with timed("labels", "read labels"):
            scenes = self._read(indices, variants, keys, with_objects=tile is None)
        if observe:
            observe("original", None, {}, scenes)
        branches: defaultdict[str, Bools] = defaultdict(lambda: np.zeros(len(keys), bool))
        branches[NO_BRANCH] = np.ones(len(keys), bool)
        standing_filter: BoxFilter | None = None
        for position, (name, step) in enumerate(self.recipe.named_steps[:until]):
            if not step.runs_in(self.epoch) or step.type == without:
                continue
            reached = branches[step.branch]
            if step.branch and len(keys) and not reached.any():
                continue
            shared = step.per_batch and self.batched
            context = self.context(name, keys[:1].repeat(len(keys)) if shared else keys, position)
            with timed("labels", name):
                draws = step.draw(scenes, context)
                for key, value in self.fixed.get(name, {}).items():
                    draws[key] = np.broadcast_to(value, draws[key].shape)
                if position == tile and isinstance(step, Tile):
                    scenes = scenes.with_objects(self._in_tiles(scenes, step, position, draws))
                before = scenes
                if step.branch:
                    scenes = _in_branch(step, scenes, draws, context, reached)
                    draws = draws | {IN_BRANCH: reached}
                else:
                    scenes = step.apply(scenes, draws, context)
                if isinstance(step, Choose):
                    for branch in step.branches:
                        branches[branch] |= reached & (draws["branch"] == branch)
                    # The samples that take a branch are filtered after the steps in it.
                    reached = reached & (draws["branch"] == NO_BRANCH)
                if isinstance(step, BoxFilter):
                    standing_filter = step if step.after_each else None
                elif standing_filter:
                    scenes = standing_filter.after_step(before, scenes, reached)
                scenes = _within_size(before, scenes, name)
                if scenes.objects.boxes is not before.objects.boxes:
                    scenes = _within_reach(scenes, name)
            if observe:
                observe(name, step, draws, scenes)
        if until is None:  # a huge image is of use only if some step has made it smaller
            scenes = _given_up(scenes, _pixels(scenes.canvas) > MAX_PIXELS, f"it is {_TOO_LARGE}")
            for large, why in oversized(
                self.recipe.targets, scenes.canvas, len(scenes.class_names)
            ):
                scenes = _given_up(scenes, large, why)
        return scenes

    def context(self, name: str, keys: Keys, position: int | None = None) -> Context:
        upstream = partial(self._others, position)
        dice = Dice(keys, name)
        return Context(
            self.data, dice, self.epoch_order, self.epoch, upstream, self.batched, self.followed
        )

    def _others(self, until: int | None, indices: Ints, keys: Keys, without: str = "") -> Scenes:
        variants = (keys % _ANY_VARIANT).astype(np.int64)
        return self.run(indices, variants, keys, until, without=without)

    def _late_reading(self, until: int | None) -> int | None:
        """The position of a tile step before which no label depends on a draw, if there is one.

        An image's labels then go through those steps once, and not once for each of its tiles.
        """
        for position, step in enumerate(self.recipe.steps[:until]):
            if step.runs_in(self.epoch):
                if isinstance(step, Tile):
                    return position
                if type(step).draw is not Step.draw and not isinstance(step, PixelStep):
                    break
        return None

    def _in_tiles(self, scenes: Scenes, tile: Tile, position: int, draws: Arrays) -> Objects:
        images, first, owner = np.unique(scenes.index, return_index=True, return_inverse=True)
        parts = []
        for block in blocks(self.data.rows_of(images)[1], budget=_OBJECTS_AT_ONCE):
            first_tiles = first[block]
            whole = self.run(
                images[block], scenes.variant[first_tiles], scenes.keys[first_tiles], position
            )
            tiles = np.flatnonzero((block.start <= owner) & (owner < block.stop))
            objects = tile.share_out(whole, owner[tiles] - block.start, draws["corner"][tiles])
            scene = tiles[objects.scene]
            parts.append(replace(objects, scene=scene, source=scenes.keys[scene]))
        return parts[0] if len(parts) == 1 else Objects.concat(parts)

    def _read(self, indices: Ints, variants: Ints, keys: Keys, with_objects: bool) -> Scenes:
        data = self.data
        rows, counts = data.rows_of(indices if with_objects else indices[:0])
        scene = np.repeat(np.arange(len(counts)), counts)
        if self.alone and self.followed is not None:
            is_followed = self.followed[rows]
            rows, scene = rows[is_followed], scene[is_followed]
        corners, score = data.boxes[rows], data.score[rows]
        classes = data.classes[rows].astype(np.int64)
        stray = classes >= data.num_classes
        polygons = self._polygons(rows)
        kinds = data.kinds[rows] if polygons is None else polygons.kinds
        uncut = None
        if polygons is not None and self.needs.uncut:
            uncut = polygons.first_rings(boxes.corners(corners))
        objects = Objects(
            scene=scene,
            row=rows,
            source=keys[scene],
            boxes=corners,
            classes=np.where(stray, -1, classes),
            kinds=kinds,
            crowd=data.crowd[rows],
            ignore=data.ignore[rows],
            difficult=data.difficult[rows],
            area=data.area[rows],
            score=np.where(np.isnan(score), 1, score),
            zoom=np.ones(len(rows)),
            visible=np.ones(len(rows)),
            kept=np.ones(len(rows), bool),
            reason=np.full(len(rows), "", object),
            cropped=np.zeros(len(rows), bool),
            polygons=polygons,
            uncut=uncut,
            keypoints=self._keypoints(rows),
            rotated=self._rotated(rows, kinds, polygons),
        )
        if any(encoder.judges_narrowest for encoder in self.recipe.targets):
            objects = replace(objects, narrowest=np.full(len(rows), np.inf))
        size = data.sizes[indices].astype(np.int64)
        if self.reasons is not None:
            objects = replace(objects, kept=self.reasons[rows] == "", reason=self.reasons[rows])
        objects = objects.drop(stray, UNLISTED_CLASS)
        names = tuple(data.class_names[: data.num_classes])
        scenes = Scenes(indices, variants, keys, size, size, objects, names)
        scenes = _given_up(scenes, data.unparsed[indices], "its labels cannot be parsed")
        unsized = size.min(axis=1) <= 0
        return _given_up(scenes, unsized, "it has no declared size, and its file cannot be read")

    def _polygons(self, rows: Ints) -> Polygons | None:
        if not (self.needs.outlines or self.needs.corners):
            return None
        # A scan's chunk can hold one image many times, and parsing its shapes once is enough.
        distinct, position = np.unique(rows, return_inverse=True)
        if len(distinct) == len(rows):
            return self.data.polygons(rows)
        return self.data.polygons(distinct).take(position)

    def _keypoints(self, rows: Ints) -> Keypoints | None:
        data = self.data
        if not self.needs.keypoints:
            return None
        return Keypoints.of(data.keypoints_of(rows), data.keypoint_pairs[data.classes[rows]])

    def _rotated(self, rows: Ints, kinds: Ints, polygons: Polygons | None) -> RotatedBoxes | None:
        if self.needs.corners:
            return RotatedBoxes.of(self.data.corners_of(rows), polygons)
        if not self.data.has_rotated:
            return None
        corners, is_rotated = boxes.corners(self.data.boxes[rows]), kinds == ShapeKind.ROTATED
        corners[is_rotated] = self.data.corners_of(rows[is_rotated])
        return RotatedBoxes.of(corners)


def _in_branch(
    step: Step, scenes: Scenes, draws: Arrays, context: Context, reached: Bools
) -> Scenes:
    """Apply a step to the scenes that have `reached` (S,) its branch, and leave the others."""
    if step.adds_objects and ("applied" in draws or step.pictures == 1):
        applied = reached & draws.get("applied", True)
        return step.apply(scenes, draws | {"applied": applied}, context)
    changed = step.apply(scenes, draws, context)
    first = changed.history[0] if changed.history else None
    if isinstance(first, Composite) and not (scenes.history and first is scenes.history[0]):
        raise RecipeError(f"{step.type} cannot stand in a branch; use its own chance instead")
    return scenes.updated(reached, changed)


def _within_size(before: Scenes, after: Scenes, name: str) -> Scenes:
    """Give up the scenes that a step has blown up, even if only on its way."""
    if after.canvas is not before.canvas:
        warps = (e for e in after.history[len(before.history) : -1] if isinstance(e, Warp))
        for size in after.canvas, *(warp.size for warp in warps):
            if size.max(initial=0) > MAX_SIDE:
                grown = _pixels(size) > np.maximum(_pixels(before.canvas), MAX_PIXELS)
                after = _given_up(after, grown, f"{name} makes the image {_TOO_LARGE}")
    return after


def _within_reach(scenes: Scenes, name: str) -> Scenes:
    """Give up the scenes in which a step has sent a coordinate too far, and zero their labels."""
    objects = scenes.objects
    shapes = objects.uncut or objects.polygons
    points = shapes.points if shapes else objects.boxes[:0]
    if max(_reach(objects.boxes), _reach(points)) <= MAX_REACH:
        return scenes
    extents = np.nan_to_num(shapes.extents()) if shapes else objects.boxes
    far = np.abs(np.hstack([objects.boxes, extents])).max(axis=1) > MAX_REACH
    hopeless = np.isin(np.arange(len(scenes)), objects.scene[far])
    zeroed = objects.moved(affine.scaling(np.where(hopeless[:, None], 0, [1, 1])))
    why = f"{name} takes a coordinate past the limit of {MAX_REACH:.0e} px"
    return _given_up(scenes.with_objects(zeroed), hopeless, why)


def _pixels(sizes: Ints) -> Ints:
    return sizes[:, 0] * sizes[:, 1]


def _reach(coordinates: Floats) -> float:
    return float(np.abs(coordinates).max()) if len(coordinates) else 0.0


def _given_up(scenes: Scenes, hopeless: Bools, why: str) -> Scenes:
    """Fail the `hopeless` scenes. They go on at one pixel, so later steps need no special case."""
    if not hopeless.any():
        return scenes
    size, canvas = (np.where(hopeless[:, None], 1, sizes) for sizes in (scenes.size, scenes.canvas))
    return replace(scenes, size=size, canvas=canvas).failing(np.flatnonzero(hopeless), why)
