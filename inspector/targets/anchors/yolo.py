"""What YOLOv3 and YOLOv5 share: one list of anchor shapes, dealt out to the levels."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from msgspec import Meta

from inspector.components.component import MAX_SIDE, param
from inspector.structures.arrays import Floats, Ints
from inspector.structures.assignment import Matches
from inspector.targets import cells

_MAX_ANCHORS = 64

_Length = Annotated[float, Meta(ge=0.1, le=MAX_SIDE)]
_Mask = Annotated[tuple[Annotated[int, Meta(ge=0, le=_MAX_ANCHORS - 1)], ...], Meta(min_length=1)]
AnchorMasks = Annotated[
    tuple[_Mask, ...], param("For each stride, the indices of the `anchors` that it uses.")
]

_COCO_ANCHORS = (
    *((10, 13), (16, 30), (33, 23)),
    *((30, 61), (62, 45), (59, 119)),
    *((116, 90), (156, 198), (373, 326)),
)


class YoloAnchors(cells.CellEncoder, frozen=True, kw_only=True):
    """An encoder with YOLO's anchors. A *seat* is one position in one level's mask."""

    anchors: Annotated[
        tuple[tuple[_Length, _Length], ...],
        Meta(min_length=1, max_length=_MAX_ANCHORS),
        param("Anchor widths and heights, in px."),
    ] = _COCO_ANCHORS
    anchor_masks: AnchorMasks = ((6, 7, 8), (3, 4, 5), (0, 1, 2))
    strides: cells.Strides = (32, 16, 8)
    num_classes: cells.NumClasses = None

    anchor_parameters: ClassVar[tuple[str, ...]] = ("anchors",)

    def __post_init__(self) -> None:
        if len(self.anchor_masks) != len(self.strides):
            raise ValueError("there must be as many `anchor_masks` as `strides`")
        for mask in self.anchor_masks:
            if max(mask) >= len(self.anchors):
                raise ValueError(
                    f"`anchor_masks` names anchor {max(mask)}, "
                    f"but `anchors` are numbered 0 to {len(self.anchors) - 1}"
                )
            if len(set(mask)) < len(mask):
                raise ValueError("one of `anchor_masks` names an anchor twice")

    def finer(self) -> dict[str, Any]:
        finest = self.strides.index(min(self.strides))
        halves = (self._shapes[list(self.anchor_masks[finest])] / 2).clip(0.1).tolist()
        count = len(self.anchors)
        full = len(self.strides) == cells.MAX_LEVELS or count + len(halves) > _MAX_ANCHORS
        if full or self.strides[finest] == 1:
            return {}
        masks, strides = [list(mask) for mask in self.anchor_masks], list(self.strides)
        end = len(strides) if finest else 0
        masks.insert(end, list(range(count, count + len(halves))))
        strides.insert(end, self.strides[finest] // 2)
        anchors = self._shapes.tolist() + halves
        return {"anchors": anchors, "anchor_masks": masks, "strides": strides}

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        # The smallest cluster replaces the smallest anchor, and so stays on its level.
        by_area = np.argsort(self._shapes.prod(axis=1), kind="stable")
        fitted = np.empty_like(self._shapes)
        fitted[by_area] = cluster(len(fitted))
        return {"anchors": fitted.clip(1, MAX_SIDE).round(1).tolist()}

    @cached_property
    def _shapes(self) -> Floats:
        return np.array(self.anchors, np.float64)

    @cached_property
    def _seats(self) -> tuple[Ints, Ints, Ints]:
        """Each seat's level, position in the mask, and position in `anchors`."""
        level, position, anchor = np.transpose(
            [
                (level, position, anchor)
                for level, mask in enumerate(self.anchor_masks)
                for position, anchor in enumerate(mask)
            ]
        )
        return level, position, anchor

    def _anchor_of(self, matches: Matches) -> Ints:
        """(M,) each match's position in `anchors`."""
        level, _, anchor = self._seats
        first_seat = level.searchsorted(np.arange(len(self.strides)))
        return anchor.take(first_seat[matches.level] + matches.anchor)

    def _level_shapes(self, level: int) -> Floats:
        return self._shapes[list(self.anchor_masks[level])]
