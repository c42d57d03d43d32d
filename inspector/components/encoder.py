"""The encoder interface: from labels to sparse locations, to dense arrays, and back."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, NamedTuple

import cv2
import numpy as np

from inspector.components.component import Component, param
from inspector.components.context import Context
from inspector.structures.arrays import Array, Arrays, Bools, Floats, Ints
from inspector.structures.assignment import Assignment, Fate, Level, Matches, Verdicts
from inspector.structures.scenes import Scenes

POSITIVE, NEGATIVE, IGNORED = 1, 0, -1


class Size(NamedTuple):
    width: int
    height: int


class Location(NamedTuple):
    level: int
    row: int
    column: int
    anchor: int


@dataclass(frozen=True)
class Output:
    """One array of a sample, as known before any is made."""

    dtype: type[np.generic]
    shape: tuple[int | None, ...]  # None where it varies between samples
    # What a batch is padded with. None: padding would change the meaning, so shapes must agree.
    pad: float | None = 0
    # If set, a batch has all its samples' rows in one array. This key tells each row's sample.
    owners: str = ""


@dataclass(frozen=True)
class Shapes:
    """K shapes that arrays decode to, on the canvas."""

    boxes: Floats  # (K, 4)
    scores: Floats  # (K,)
    classes: Ints | None = None  # (K,) position in the class names; None if class-agnostic
    polygons: Floats | None = None  # (K, vertices, 2)
    masks: Bools | None = None  # (K, H, W)
    points: Floats | None = None  # (K, n, 2) as the arrays hold them; the app numbers these
    keypoints: Floats | None = None  # (K, n, 3) x, y, and a mark or score that is 0 for no point

    @classmethod
    def of_rings(cls, rings: Floats, scores: Floats, classes: Ints | None = None) -> Shapes:
        """Polygons (K, vertices, 2), each with the box around it."""
        return cls(np.hstack([rings.min(axis=1), rings.max(axis=1)]), scores, classes, rings)

    @classmethod
    def of_masks(cls, masks: Bools) -> Shapes:
        """The shapes of those `masks` (K, H, W) that have a pixel, each with the box around it."""
        masks = masks[masks.any(axis=(1, 2))]
        places = np.array([cv2.boundingRect(mask.view(np.uint8)) for mask in masks], float)
        corner, size = np.hsplit(places.reshape(-1, 4), 2)
        return cls(np.hstack([corner, corner + size]), np.ones(len(masks)), masks=masks)


class Encoder(Component, frozen=True, kw_only=True):
    """Turns a chunk's labels into training targets.

    The loader calls `assign` and `encode`; coverage calls `assign` and `judge`; the app calls all.
    An encoder must not modify its input, and is called from several threads. It does not raise
    for one bad scene: it lists that scene in `Assignment.failures`.
    """

    prefix: Annotated[
        str, param("Prefix for the names of its arrays, to tell two encoders apart.")
    ] = ""

    assigns: ClassVar[bool] = True  # false if it only passes data on, and so gives no fates
    labels_every_pixel: ClassVar[bool] = False  # so a dropped object is taught as background
    candidates_only: ClassVar[bool] = False  # the model's predictions make the final choice
    judges_narrowest: ClassVar[bool] = False  # an object's size counts where it was smallest
    image_key: ClassVar[str] = ""  # a second key under which it serves `image`
    anchor_parameters: ClassVar[tuple[str, ...]] = ()  # the sizes that anchor fitting may nudge

    def outputs(self, num_classes: int) -> dict[str, Output]:
        """One sample's arrays, without the prefix."""
        raise NotImplementedError

    def assign(self, scenes: Scenes, context: Context) -> Assignment:
        """Each object's locations, for the whole chunk at once and without dense arrays."""
        return Assignment(matches=Matches.none())

    def judge(self, scenes: Scenes, assignment: Assignment, context: Context) -> Verdicts:
        """Each object's fate.

        By default, crowds and do-not-care regions are ignored. Any other object is trained if it
        has a location or, where the encoder has no grid, some area on the image.
        """
        objects, matches = scenes.objects, assignment.matches
        fate = Fate.CANDIDATE if self.candidates_only else Fate.TRAINED
        verdicts = Verdicts.from_matches(len(objects), matches, fate)
        unplaced = verdicts.positives == 0
        if self.levels(Size(64, 64)):
            verdicts.rule(unplaced, Fate.UNMATCHED, "it got no location")
        else:
            verdicts.level[:] = -1
            verdicts.rule(scenes.in_view, fate, "")
            verdicts.rule(unplaced, Fate.UNMATCHED, "it has no area inside the image")
        verdicts.rule(objects.ignored & unplaced, Fate.IGNORED, "a crowd or do-not-care region")
        return verdicts

    def iou_ceilings(self, scenes: Scenes, context: Context, enough: float) -> Floats | None:
        """Bound `best_iou` for objects that are shown without the others of their image.

        The result (N,) is NaN unless the object gets a target whatever else its image holds. A
        bound under `enough` need not be tight. None means that this encoder cannot tell.
        """
        return None

    def encode(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context
    ) -> Arrays:
        """The dense arrays of the scene at `position`."""
        raise NotImplementedError

    def decode(self, arrays: Arrays, canvas: Size, min_score: float) -> Shapes | None:
        """What one sample's targets, or predictions in the same layout, stand for.

        Scores are probabilities, and arrays may be padded. None if they hold no shape.
        """
        return None

    # What the app shows.

    def levels(self, canvas: Size) -> list[Level]:
        """The grids that `Matches` index. Their number and names must not depend on the canvas."""
        return []

    def label_maps(
        self, scenes: Scenes, assignment: Assignment, position: int, context: Context, sampled: bool
    ) -> list[Array]:
        """One int8 (rows, columns, anchors) map of POSITIVE, NEGATIVE and IGNORED for
        each level.
        """
        matches = assignment.matches
        in_scene = matches.take(scenes.objects.scene[matches.object] == position)
        levels = self.levels(Size(*scenes.canvas[position].tolist()))
        maps = [np.full(level.shape, NEGATIVE, np.int8) for level in levels]
        for number, labels in enumerate(maps):
            here = in_scene.take(in_scene.level == number)
            labels[here.row, here.column, here.anchor] = POSITIVE
        return maps

    def label_masks(
        self, scenes: Scenes, position: int, context: Context
    ) -> Iterable[Bools] | None:
        """Each object's (H, W) pixels, to compare decoded masks with. None for the plain masks."""
        return None

    def values_at(self, arrays: Arrays, canvas: Size, location: Location) -> Arrays:
        """The numbers that one sample's arrays hold for one location, by key."""
        return {}

    # What anchor fitting and suggestions try. Each returns the parameters to change.

    def finer(self) -> dict[str, Any]:
        """A finer level, for small objects."""
        return {}

    def fit_anchors(self, sizes: Floats, cluster: Callable[[int], Floats]) -> dict[str, Any]:
        """Anchors for boxes of `sizes` (N, 2) px. `cluster(k)` is their k-means, small first."""
        return {}
