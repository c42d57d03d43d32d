"""What a step or an encoder may ask of the layers above it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from inspector.components.epoch_order import EpochOrder
from inspector.structures.arrays import Array, Bools, Floats, Ints
from inspector.structures.dice import Dice, Keys
from inspector.structures.scenes import Scenes


class DatasetView(Protocol):
    """The part of a dataset that steps and encoders use. All is at the original size."""

    @property
    def sizes(self) -> Ints: ...

    @property
    def boxes(self) -> Floats: ...

    @property
    def image_of(self) -> Ints: ...

    @property
    def kinds(self) -> Ints: ...

    @property
    def layers(self) -> Ints: ...

    @property
    def background(self) -> str: ...

    @property
    def keypoint_pairs(self) -> Ints: ...

    @property
    def classes(self) -> Ints: ...

    def keypoints_of(self, rows: Ints) -> Floats: ...

    def void(self, index: int) -> Bools | None: ...

    def path(self, index: int) -> str: ...

    def read_image(self, index: int, *, alpha: bool = False, shrink: int = 1) -> Array: ...

    def rows_of(self, images: Ints) -> tuple[Ints, Ints]: ...

    def texts(self, rows: Ints) -> list[str]: ...

    def mask(self, row: int) -> Bools: ...

    def lane_maps(self, index: int, thickness: int) -> tuple[Array, Array, Ints]: ...


class Upstream(Protocol):
    def __call__(self, indices: Ints, keys: Keys, without: str = "") -> Scenes:
        """Other images, taken through the steps before this one, but for those of one type."""


@dataclass(frozen=True)
class Context:
    source: DatasetView
    dice: Dice  # this step's or encoder's own; a batch step's are those of the batch's first sample
    epoch_order: EpochOrder
    epoch: int
    upstream: Upstream
    batched: bool  # the scenes are one batch; otherwise each is a batch of its own
    # Set by a scan that only counts targets: a mark for each of the dataset's objects. An encoder
    # then owes only `fate` and `best_iou`, and only for the marked objects. It may skip the rest.
    followed: Bools | None = None

    def follows(self, rows: Ints) -> Bools:
        """Which of these rows of `data.objects` need a verdict. Outside a scan, all of them do."""
        return np.ones(len(rows), bool) if self.followed is None else self.followed[rows]

    @property
    def partners(self) -> Ints:
        """The rows of the images that a step may borrow: those that are trained on."""
        return self.epoch_order.images
