"""What the one-stage encoders share: which objects take part, and who gets a contested cell."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from inspector.components.component import param
from inspector.components.encoder import Encoder, Shapes, Size
from inspector.structures import boxes
from inspector.structures.arrays import Array, Bools, Floats, Ints, expand
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.objects import Objects
from inspector.structures.scenes import Scenes

FARTHEST = 1e9  # px; past this a coordinate is a fault, and areas would overflow float32
MAX_LEVELS = 8
NO_ANCHORS = np.zeros((1, 2))
OFF_CANVAS = "it lies outside the network's input"
SKIPPED_CROWD = "a crowd or do-not-care region: it gets no target, and counts as background"
_BLOCK = 1024  # objects

Strides = Annotated[
    tuple[Annotated[int, Meta(ge=1, le=1024)], ...],
    Meta(min_length=1, max_length=MAX_LEVELS),
    param("Stride of each feature level, in px."),
]
NumClasses = Annotated[
    Annotated[int, Meta(ge=1, le=100_000)] | None,
    param("The network's number of classes. Empty means the dataset's."),
]
SkipCrowds = Annotated[
    bool, param("Give crowds and do-not-care regions no target. Off treats them as objects.")
]


@dataclass(frozen=True, kw_only=True)
class Contest(Assignment):
    """An assignment in which a location has one owner. Matches are in the objects' order."""

    lost: Matches  # locations that an object qualified for and another got
    taker: Ints  # that other, for each of `lost`

    @classmethod
    def settled(cls, claims: Matches, winner: Ints, **fields: Any) -> Self:
        """The assignment in which each claim's location goes to its `winner`, and the rest are
        lost.
        """
        won = winner == np.arange(len(winner))
        taker = claims.object[winner[~won]]
        return cls(matches=claims.take(won), lost=claims.take(~won), taker=taker, **fields)

    def verdicts(self, objects: Objects, explain: Callable[[int, int], str]) -> Verdicts:
        """Trained, unmatched, or displaced for the reason `explain(object, taker)`."""
        verdicts = Verdicts.from_matches(len(objects), self.matches)
        left_out = np.flatnonzero(verdicts.positives[self.lost.object] == 0)
        losers, first = np.unique(self.lost.object[left_out], return_index=True)
        verdicts.by[losers] = self.taker[left_out[first]]
        verdicts.level[losers] = self.lost.level[left_out[first]]
        verdicts.rule(verdicts.by >= 0, Fate.DISPLACED, lambda n: explain(n, verdicts.by[n]))
        return verdicts


class CellEncoder(Encoder, frozen=True, kw_only=True):
    """An encoder that puts objects on the cells of one or more grids."""

    skip_crowds: SkipCrowds = True

    def _wanted(self, objects: Objects) -> Bools:
        return ~(objects.ignored & self.skip_crowds)

    def _entrants(self, objects: Objects) -> Ints:
        """Positions of the objects that can be given a location."""
        return np.flatnonzero(self._wanted(objects) & _has_area(objects.boxes))

    def _ranks(self, scenes: Scenes) -> Ints:
        """Each object's place in its scene's list of boxes, which skipped crowds are not on."""
        before = np.concatenate([[0], self._wanted(scenes.objects).cumsum()])
        ranks: Ints = before[:-1] - before[scenes.offsets[scenes.objects.scene]]
        return ranks

    def _class_failures(self, scenes: Scenes, num_classes: int | None) -> dict[int, str]:
        objects = scenes.objects
        if num_classes is None:
            return {}
        beyond = np.flatnonzero((objects.classes >= num_classes) & self._wanted(objects))
        return {
            int(objects.scene[n]): f"object {objects.row[n]} has class "
            f"{objects.classes[n]} ({scenes.class_names[objects.classes[n]]!r}), but "
            f"`num_classes` is {num_classes}; raise it or leave it out"
            for n in beyond[::-1]
        }

    def _rule_capacity(self, verdicts: Verdicts, ranks: Ints, capacity: int) -> None:
        verdicts.rule(
            ranks >= capacity,
            Fate.OVER_CAPACITY,
            lambda n: f"number {ranks[n] + 1} in its image; only the first {capacity} are used",
        )

    def _rule_rest(
        self,
        verdicts: Verdicts,
        objects: Objects,
        why_unmatched: Callable[[int], str],
        sides: Floats | None = None,
    ) -> Verdicts:
        """Judge crowds and unusable boxes, and explain each other object that is unmatched."""
        sizes = boxes.sides(bounded(objects.boxes)) if sides is None else sides
        verdicts.rule(~self._wanted(objects), Fate.IGNORED, SKIPPED_CROWD)
        usable, in_range = _has_area(objects.boxes), _in_range(objects.boxes)
        verdicts.rule(~in_range, Fate.UNMATCHED, f"a coordinate is not within ±{FARTHEST:g} px")
        verdicts.rule(
            in_range & ~usable,
            Fate.UNMATCHED,
            lambda n: f"{size_words(objects.boxes[n])}; it has no area",
        )
        verdicts.rule(
            usable,
            Fate.UNMATCHED,
            lambda n: f"{sides_words(*sizes[n].tolist())} px after resizing; {why_unmatched(n)}",
        )
        return verdicts


def class_count(num_classes: int | None, in_dataset: int) -> int:
    return num_classes or max(in_dataset, 1)


def require_finest_first(strides: tuple[int, ...]) -> None:
    if any(fine >= coarse for fine, coarse in pairwise(strides)):
        raise ValueError("`strides` must ascend")


def with_finer_stride(strides: tuple[int, ...]) -> dict[str, list[int]]:
    """Ascending `strides` with one more level, if there is room for it."""
    room = strides[0] > 1 and len(strides) < MAX_LEVELS
    return {"strides": [strides[0] // 2, *strides]} if room else {}


def grid_sizes(canvas: Array, strides: tuple[int, ...]) -> Ints:
    """(..., L, 2) columns and rows of the grids that cover `canvas` (..., 2)."""
    sizes: Ints = -(-canvas[..., None, :] // np.array(strides)[:, None])
    return sizes


def level(canvas: Size, stride: int, offset: float, anchors: Floats = NO_ANCHORS) -> Level:
    """The grid that covers `canvas`, with points `offset` strides past each cell's corner."""
    xs, ys = ((np.arange(-(-side // stride), dtype=float) + offset) * stride for side in canvas)
    return Level(f"stride {stride}", stride, xs, ys, anchors)


def on_canvas(scenes: Scenes) -> Bools:
    """Whether each object's box covers any of the canvas."""
    objects = scenes.objects
    return boxes.areas(boxes.clip(bounded(objects.boxes), scenes.canvas[objects.scene])) > 0


def bounded(corners: Floats) -> Floats:
    """Boxes (N, 4), with zeros for any that is not finite or lies absurdly far out."""
    if np.abs(corners).max(initial=0) <= FARTHEST:
        return corners
    return np.where(_in_range(corners)[:, None], corners, 0)


def size_words(box: Floats) -> str:
    x1, y1, x2, y2 = box.tolist()
    return f"{sides_words(x2 - x1, y2 - y1)} px after resizing"


def sides_words(width: float, height: float) -> str:
    return " × ".join(f"{n:.2g}" if abs(n) < 10 else f"{n:.0f}" for n in (width, height))


def cells_in(first: Ints, count: Ints) -> tuple[Ints, Ints, Ints]:
    """Window, row and column of every cell in windows at `first` (K, 2) of `count` (K, 2) cells."""
    window, rank = expand(count[:, 0] * count[:, 1])
    down, across = np.divmod(rank, count[window, 0])
    return window, first[window, 1] + down, first[window, 0] + across


def in_blocks(entrants: Ints, claim: Callable[[Ints], Matches]) -> Matches:
    """The claims of all `entrants`, found for a few at a time so that the work stays in cache."""
    blocks = np.array_split(entrants, len(entrants) // _BLOCK + 1)
    return Matches(
        *map(np.concatenate, zip(*(vars(claim(block)).values() for block in blocks), strict=True))
    )


def of_scene(matches: Matches, scenes: Scenes, position: int) -> slice:
    """The span of one scene's matches in `matches`, which must be in the objects' order."""
    return slice(*matches.object.searchsorted(scenes.offsets[position : position + 2]).tolist())


def scored(scores: Array, min_score: float) -> tuple[Ints, ...]:
    """Indices of the scores to decode. Background, at 0, is never among them."""
    return np.nonzero((scores >= min_score) & (scores > 0))


def grown(size: Floats | float, log_factor: Floats) -> Floats:
    """`size` times e to the `log_factor`, finite whatever an untrained network predicts."""
    grown: Floats = size * np.exp(np.minimum(log_factor, 50))
    return grown


def joined(parts: list[tuple[Floats, Array, Ints]]) -> Shapes:
    """One `Shapes` from each level's boxes, scores and classes."""
    corners, scores, classes = map(np.concatenate, zip(*parts, strict=True))
    return Shapes(corners, scores.astype(np.float64), classes.astype(np.int64))


def _in_range(corners: Floats) -> Bools:
    near = np.abs(corners) <= FARTHEST
    return near[:, 0] & near[:, 1] & near[:, 2] & near[:, 3]


def _has_area(corners: Floats) -> Bools:
    # In float32, as the networks get them: a side that rounds to nothing has no logarithm.
    sides = boxes.sides(bounded(corners).astype(np.float32))
    return (sides[:, 0] > 0) & (sides[:, 1] > 0)
