"""A class for each pixel, as semantic segmentation takes it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import cv2
import numpy as np

from inspector.common.errors import InspectorError
from inspector.common.text import counted
from inspector.components.component import param
from inspector.components.context import Context, DatasetView
from inspector.components.encoder import (
    IGNORED,
    NEGATIVE,
    POSITIVE,
    Encoder,
    Location,
    Output,
    Shapes,
    Size,
)
from inspector.components.labelmaps import MOST_OWNERS, NO_OWNER, VOID_OWNER, cell_owners, owner_map
from inspector.components.registry import register
from inspector.components.training import Adaptation, TrainingSet
from inspector.structures.arrays import Array, Arrays, Bools, Floats
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.polygons import ShapeKind
from inspector.structures.scenes import Scenes

_BACKGROUND = re.compile(r"_*(background|bg)_*", re.IGNORECASE)
_SPECK = 16  # px²; a smaller region is a crumb of resampling or of a label's edge


def _list_cells(cells: _ClassCells) -> Matches:
    found = [np.empty((5, 0), np.int64)]
    for position in range(len(cells.scenes)):
        if position not in cells.failures and position not in cells.scenes.failures:
            owners = _at_stride(owner_map(cells.scenes, position, cells.source), cells.stride)
            row, column = np.nonzero(owners < MOST_OWNERS)
            owner, zeros = cells.scenes.offsets[position] + owners[row, column], np.zeros_like(row)
            found.append(np.stack([owner, zeros, row, column, zeros]))
    return Matches(*np.hstack(found))


@dataclass(frozen=True, kw_only=True)
class _ClassCells(Assignment):
    """Maps are too large to keep for a whole chunk, so each is drawn when it is asked for."""

    scenes: Scenes
    source: DatasetView
    stride: int
    matches: Matches = field(init=False, repr=False, default=cached_property(_list_cells))  # type: ignore[assignment]


@register("class_map")
class ClassMap(Encoder, frozen=True, kw_only=True):
    """A class for each pixel, from masks or polygons: `class_map`, and `output_map` at a stride.

    Fill, crowds, and the boxes of objects without an outline are void. A higher `z_order` or a
    later Cityscapes polygon lies on top, and else the smaller object. An object that has no pixel
    of `output_map` is unmatched.
    """

    stride: Annotated[
        int, param("Of the network's output, in px. A cell takes its middle pixel's class.", 1, 64)
    ] = 8
    void: Annotated[int, param("The value that the loss ignores.", -100, 65_535)] = 255
    first_class: Annotated[
        Literal[0, 1] | None,
        param(
            "Number of the first class. If empty it is 1, unless that class is the background or"
            " the dataset's class maps give 0 to it."
        ),
    ] = None

    labels_every_pixel: ClassVar[bool] = True

    @property
    def needs_outlines(self) -> bool:
        return True

    def adapted(self, training: TrainingSet) -> Adaptation:
        names, first = training.class_names(), self.first_class
        if first is None:
            first = 0 if _starts_with_background(names) or not training.source.background else 1
        changes: dict[str, Any] = {} if first == self._first else {"first_class": first}
        if not 0 <= self.void < len(names) + first:
            return Adaptation(changes)
        return Adaptation(changes | {"void": -1}, f"Void is −1, since {self.void} is a class.")

    def outputs(self, num_classes: int) -> dict[str, Output]:
        return dict.fromkeys(("class_map", "output_map"), Output(np.int64, (None, None), self.void))

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        crowded = np.flatnonzero(np.diff(scenes.offsets) > MOST_OWNERS).tolist()
        failures = dict.fromkeys(crowded, f"it is over the limit of {MOST_OWNERS:,} objects")
        return _ClassCells(
            scenes=scenes, source=context.source, stride=self.stride, failures=failures
        )

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        objects, verdicts = scenes.objects, Verdicts.unmatched(len(scenes.objects))
        thinned = np.zeros(len(objects), bool)
        in_doubt = context.follows(objects.row)
        if context.followed is not None:  # a scan needs no count of cells, only whether one exists
            in_doubt &= ~objects.ignored & (objects.is_polygon | (objects.kinds == ShapeKind.MASK))
            owning, missing = cell_owners(scenes, in_doubt, self.stride, context.source)
            verdicts.positives[owning] = 1
            in_doubt &= ~owning & ~missing
        failed = {*scenes.failures, *assignment.failures}
        for position in set(objects.scene[in_doubt].tolist()) - failed:
            span = scenes.span(position)
            try:
                owners = owner_map(scenes, position, context.source)
            except InspectorError as error:  # one broken mask must not end a scan
                verdicts.reason[span] = str(error)
                continue
            for at, cells, lost, why in self._losses(owners, objects.boxes[span], span.start):
                verdicts.positives[at], thinned[at], verdicts.reason[at] = cells, lost, why
        seen = verdicts.positives > 0
        verdicts.fate[seen], verdicts.level[seen] = Fate.TRAINED, 0
        verdicts.warn(seen & thinned, "thin parts vanish at the stride")
        shapeless = ~objects.is_polygon & (objects.kinds != ShapeKind.MASK)
        verdicts.rule(
            shapeless, Fate.UNMATCHED, "it has no polygon or mask, so no pixel is its own"
        )
        verdicts.rule(objects.ignored, Fate.IGNORED, "a crowd or do-not-care region, which is void")
        return verdicts

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        values = np.empty(VOID_OWNER + 1, np.int64)
        classes = scenes.objects.classes[scenes.span(position)]
        values[: len(classes)] = classes + self._first
        has_background = self._first or _starts_with_background(scenes.class_names)
        values[NO_OWNER], values[VOID_OWNER] = 0 if has_background else self.void, self.void
        full = values[owner_map(scenes, position, context.source)]
        return {"class_map": full, "output_map": _at_stride(full, self.stride).copy()}

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes:
        """A mask for each class, from a map of classes or of scores (classes, rows, columns)."""
        key, stride = ("class_map", 1) if "class_map" in arrays else ("output_map", self.stride)
        values = arrays[key] if arrays[key].ndim == 2 else arrays[key].argmax(axis=0)
        rows, columns = (
            np.minimum(np.arange(side) // stride, cells - 1)
            for side, cells in zip(canvas[::-1], values.shape, strict=True)
        )
        values = values[np.ix_(rows, columns)].astype(np.int64)
        present = np.unique(values)
        present = present[(present != self.void) & (present >= self._first)]
        shapes = Shapes.of_masks(values == present[:, None, None])
        return Shapes(shapes.boxes, shapes.scores, present - self._first, masks=shapes.masks)

    def levels(self, canvas: Size) -> list[Level]:
        xs, ys = (np.arange(self.stride // 2, side, self.stride) + 0.5 for side in canvas)
        return [Level(f"stride {self.stride}", self.stride, xs, ys, np.zeros((1, 2)))]

    def label_maps(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context, sampled: bool
    ) -> list[Array]:
        owners = _at_stride(owner_map(scenes, position, context.source), self.stride)[..., None]
        labels = np.select(
            [owners == VOID_OWNER, owners == NO_OWNER], [IGNORED, NEGATIVE], POSITIVE
        )
        return [labels.astype(np.int8)]

    def label_masks(self, scenes: Scenes, position: int, context: Context) -> Iterator[Bools]:
        """Each object's mask is that of its whole class, as a class map does not part objects."""
        full = self.encode(scenes, Assignment(matches=Matches.none()), position, context)
        for number in scenes.objects.classes[scenes.span(position)]:
            yield full["class_map"] == number + self._first

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        return {"output_map": arrays["output_map"][location.row, location.column]}

    def finer(self) -> dict[str, Any]:
        return {"stride": self.stride // 2} if self.stride > 1 else {}

    @property
    def _first(self) -> int:
        return 1 if self.first_class is None else self.first_class

    def _losses(
        self, owners: Array, corners: Floats, first: int
    ) -> Iterator[tuple[int, int, bool, str]]:
        """Each object's position and cells in a map, whether regions of it vanish, and which."""
        low = np.clip(corners[:, :2] - 2, 0, owners.shape[::-1]).astype(int)
        low -= low % self.stride  # so that a patch's cells are the map's
        high = np.clip(corners[:, 2:] + 3, 0, owners.shape[::-1]).astype(int)
        for number, (x1, y1, x2, y2) in enumerate(np.hstack([low, high]).tolist()):
            if not (pixels := owners[y1:y2, x1:x2] == number).any():
                yield (
                    first + number,
                    0,
                    True,
                    "it has no pixel of the class map, or others cover it",
                )
                continue
            count, regions, facts, _ = cv2.connectedComponentsWithStats(pixels.view(np.uint8))
            cells = np.bincount(_at_stride(regions, self.stride).ravel(), minlength=count)[1:]
            sizable = (facts[1:, cv2.CC_STAT_AREA] >= _SPECK) | ~cells.any()
            gone, why = facts[1:][(cells == 0) & sizable], ""
            if len(gone):
                x, y, width, height, _ = gone[gone[:, cv2.CC_STAT_AREA].argmax()].tolist()
                where = f"{width} × {height} px at x {x1 + x}, y {y1 + y}"
                why = f"{where}; it vanishes at a stride of {self.stride}"
                if count > 2:
                    why = (
                        f"a stride of {self.stride} loses {counted(len(gone), 'region')} of its"
                        f" {(sizable | (cells > 0)).sum()}; the largest is {where}"
                    )
            yield first + number, int(cells.sum()), bool(len(gone)), why


def _at_stride(values: Array, stride: int) -> Array:
    return values[stride // 2 :: stride, stride // 2 :: stride]


def _starts_with_background(names: tuple[str, ...]) -> bool:
    return bool(names and _BACKGROUND.fullmatch(names[0]))
