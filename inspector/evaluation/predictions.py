"""Holds predictions as a dataset that shares the labelled dataset's images and classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.datasets.schema import FINDINGS, with_columns
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.splits import Subset
from inspector.structures.arrays import Ints

if TYPE_CHECKING:
    from inspector.evaluation.validator import Validator

MAX_PREDICTIONS = 10_000_000

Fault: TypeAlias = Literal["boxes", "classes", "images", "scores", "repeats", "threshold"]


class PredictionError(InspectorError):
    """Predictions cannot be read, or do not belong to the dataset."""


@dataclass
class Origin:
    """What was learned about the predictions while they were read."""

    notes: list[str] = field(default_factory=list)  # sentences on what was left out or seems wrong
    faults: list[Fault] = field(default_factory=list)  # each has a sentence at the start of `notes`
    lists_empty_images: bool = False  # if so, every image that the model saw is known
    validator: Validator | None = None  # belongs to the training run that made them

    def blame(self, fault: Fault, sentence: str) -> None:
        """Record a fault, with its sentence ahead of the other notes. An empty one means none."""
        if sentence:
            self.notes.insert(len(self.faults), sentence)
            self.faults.append(fault)


class Predictions(Dataset):
    """The result of `open_predictions`. Each row of `objects` is a prediction with a `score`.

    `covered` holds the rows of the images that the model is known to have seen. `notes` says what
    was left out or seems wrong.
    """

    def __init__(self, data: Dataset, objects: pa.Table, covered: Ints, origin: Origin) -> None:
        super().__init__(replace(data.tables, objects=objects, findings=FINDINGS.table(0)))
        self.covered, self.origin = covered, origin

    @property
    def notes(self) -> tuple[str, ...]:
        return tuple(self.origin.notes)

    def __repr__(self) -> str:
        return f"<Predictions: {len(self.boxes):,} on {len(self.covered):,} images>"

    def on(self, data: Dataset) -> Predictions:
        """Carry the predictions over to an edited or smaller dataset.

        Images are matched by path, and classes by name.
        """
        paths = self.tables.images["path"], data.tables.images["path"]
        if paths[0].equals(paths[1]) and self.class_names == data.class_names:
            return self
        images = _positions(paths[0].to_pylist(), paths[1].to_pylist())
        classes = _positions(self.renamed_for(data), data.class_names)[self.classes]
        covered = images[self.covered]
        if len(covered) and covered.max() < 0:
            raise PredictionError("these predictions were opened for another dataset's images")
        owners = images[self.image_of]
        objects = with_columns(self.tables.objects, image=owners, **{"class": classes})
        kept = objects.filter(pa.array((owners >= 0) & (classes >= 0)))
        return Predictions(data, kept, np.sort(covered[covered >= 0]), self.origin)

    def renamed_for(self, data: Dataset) -> list[str]:
        """The class names, after the renaming and merging that the dataset's edits have done."""
        is_current = self.class_names == data.class_names
        return self.class_names if is_current else after_renaming(self.class_names, data)


def after_renaming(names: Sequence[str], data: Dataset) -> list[str]:
    """Translate class names from the label files to the names that they have after the edits."""
    present = data.edited.present_names if data.edited else {}
    return [present.get(name, name) for name in names]


def held_out(data: Dataset) -> Ints:
    """The images to evaluate on: the `val` split, or else `test`, or else all images."""
    return Subset.of(data, Order(evaluation=True), None).usable


def _positions(names: list[str], among: list[str]) -> Ints:
    places = pd.Series(np.arange(len(among)), among)
    return places[~places.index.duplicated()].reindex(names, fill_value=-1).to_numpy()
