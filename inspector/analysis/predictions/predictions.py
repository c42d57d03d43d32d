"""Predictions, as a dataset of their own on the labelled dataset's images and classes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.datasets.schema import FINDINGS, with_columns
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.splits import Subset
from inspector.structures.arrays import Ints

MAX_PREDICTIONS = 10_000_000


class PredictionError(InspectorError):
    """Predictions cannot be read, or do not belong to the dataset."""


class Predictions(Dataset):
    """What `open_predictions` gives. A row of `objects` is a prediction, with its `score`.

    `covered` are the rows of the images that the model is known to have seen, and `notes` say
    what was left out or seems amiss.
    """

    def __init__(
        self, data: Dataset, objects: pa.Table, covered: Ints, notes: Sequence[str] = ()
    ) -> None:
        super().__init__(replace(data.tables, objects=objects, findings=FINDINGS.table(0)))
        self.covered, self.notes = covered, tuple(notes)

    def __repr__(self) -> str:
        return f"<Predictions: {len(self.boxes):,} on {len(self.covered):,} images>"

    def on(self, data: Dataset) -> Predictions:
        """The same for an edited or smaller dataset. Images go by path, and classes by name."""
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
        return Predictions(data, kept, np.sort(covered[covered >= 0]), self.notes)

    def renamed_for(self, data: Dataset) -> list[str]:
        """The class names, after the renaming and merging that the dataset's edits have done."""
        names = self.class_names
        for edit in data.edited.edits if data.edited and names != data.class_names else ():
            if edit.do == "rename" and edit.label:
                names = [edit.label if name == edit.was else name for name in names]
        return names

    @cached_property
    def best_first(self) -> Ints:
        """Rows by falling score, and of equal scores in the file's order."""
        return np.argsort(-self.score, kind="stable")


def held_out(data: Dataset) -> Ints:
    """The images that a model is evaluated on: those of `val`, else of `test`, else all."""
    return Subset.of(data, Order(evaluation=True), None).usable


def _positions(names: list[str], among: list[str]) -> Ints:
    places = pd.Series(np.arange(len(among)), among)
    return places[~places.index.duplicated()].reindex(names, fill_value=-1).to_numpy()
