"""What a step or an encoder may know of a whole training set, before the first epoch."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from inspector.components.context import DatasetView
from inspector.structures.arrays import Floats, Ints


@dataclass(frozen=True)
class TrainingSet:
    source: DatasetView
    images: Ints  # the rows of those that are trained on
    with_keypoints: bool  # an encoder of the recipe serves them
    with_class_map: bool  # one gives every pixel a class
    pictures: int  # the most that one sample is made of
    class_names: Callable[[], tuple[str, ...]]  # as the steps leave them
    sizes: Callable[[], Floats]  # (N, 2) px: its boxes, each image scaled to fit the input


class Adaptation(NamedTuple):
    changes: dict[str, Any]  # parameters
    note: str = ""  # a sentence for the user, if the change may surprise
