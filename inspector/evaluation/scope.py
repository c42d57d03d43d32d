"""Decides which images and classes count: those that the model saw, and those it was taught."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from inspector.datasets import Dataset
from inspector.evaluation.predictions import Predictions, held_out
from inspector.evaluation.recall import wilson
from inspector.pipeline import Recipe
from inspector.pipeline.splits import is_held_out
from inspector.steps.filters import KeepClasses, RenameClasses
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.polygons import ShapeKind

# A model may fail on every image of some kind, such as the dark ones. So scattered images without a
# prediction count as unseen only if they make up this share of their split.
_MANY_BLANK = 1 / 3
_MIN_IN_A_ROW = 4  # this many blank images at one end of a split mean a run that stopped early
_STRAY_SHARE = 0.5  # a split with under this share of the best split's coverage was not evaluated

# The model's name for each of the dataset's classes, or None for a class that it is not taught.
Taught = tuple[str | None, ...]
_ABOVE_EXPECTED = 1.5  # times as many blank images as that recall would leave by chance


class Side(NamedTuple):
    """One side of the comparison: the labels or the predictions."""

    source: Dataset
    image_of: Ints
    boxes: Floats  # (N, 4) px; a point or a level line is 1 px thick, so that it has an IoU
    classes: Ints  # (N,) position in the scope's class names, or −1 if it does not count
    in_scope: Bools  # (N,) whether it lies on an image that counts

    @classmethod
    def of(cls, source: Dataset, classes: Ints, images: Ints) -> Side:
        flat = boxes.sides(source.boxes) == 0
        corners = source.boxes + np.hstack([flat * -0.5, flat * 0.5])
        return cls(source, source.image_of, corners, classes, np.isin(source.image_of, images))

    @property
    def counted(self) -> Bools:
        return self.in_scope & (self.classes >= 0)


@dataclass(frozen=True, eq=False)
class Scope:
    class_names: list[str]
    class_of: Ints  # for each of the dataset's classes, its position in `class_names`, or −1
    images: Ints  # the rows of the images that count
    unseen: Ints  # images of the same splits that the model did not see
    stray: Ints  # images of other splits, whose few predictions are ignored
    labels: Side
    found: Side

    @classmethod
    def of(cls, data: Dataset, predictions: Predictions, taught: Taught, skipped: Ints) -> Scope:
        """Work out the scope. `skipped` are the images that the model's validator passes over."""
        names = [name for name in dict.fromkeys(taught) if name is not None]
        class_of = pd.Index(names, dtype=object).get_indexer(pd.Index(taught, dtype=object))
        labelled, predicted = class_of[data.classes], class_of[predictions.classes]
        is_merged = len(names) == 1 and names[0] not in data.class_names
        if is_merged and len(np.unique(predictions.classes)) == 1:
            predicted[:] = 0  # a model's only class may have any number
        findable = np.isin(labelled, predicted[predicted >= 0]) & ~(data.crowd | data.ignore)
        images, unseen, stray = _images(data, predictions, findable, skipped)
        sides = Side.of(data, labelled, images), Side.of(predictions, predicted, images)
        return cls(names, class_of, images, unseen, stray, *sides)

    def names_of(self, side: Side) -> pd.Categorical:
        """Each row's class name: the model's if the row counts, and otherwise the dataset's."""
        codes, names = pd.factorize(pd.Index([*self.class_names, *side.source.class_names]))
        places = np.where(
            side.classes >= 0, side.classes, side.source.classes + len(self.class_names)
        )
        return pd.Categorical.from_codes(codes[places], names.astype(str))

    @property
    def rotated(self) -> bool:
        """Whether both sides have rotated boxes, which are then compared as rotated."""
        return all(
            (side.source.kinds == ShapeKind.ROTATED).any() for side in (self.labels, self.found)
        )


def taught_by(recipe: Recipe | None, data: Dataset) -> Taught:
    """Work out which classes a recipe teaches, by following its steps that drop or merge some."""
    names: Sequence[str | None] = data.class_names[: data.num_classes]
    for step in recipe.steps if recipe else ():
        if isinstance(step, KeepClasses) and step.enabled and step.names:
            kept = set(map(str, step.names))
            names = [name if name in kept else None for name in names]
        elif isinstance(step, RenameClasses) and step.enabled:
            renamed = {str(old): str(new) for old, new in step.names}
            names = [name and renamed.get(name, name) for name in names]
    return (*names, *[None] * (len(data.class_names) - data.num_classes))


def _images(
    data: Dataset, predictions: Predictions, findable: Bools, skipped: Ints
) -> tuple[Ints, Ints, Ints]:
    """The rows of the images that count, of the unseen ones, and of the stray ones."""
    covered = np.isin(np.arange(len(data)), predictions.covered)
    usable = ~data.unparsed & (covered | np.isin(np.arange(len(data)), skipped, invert=True))
    if not covered.any():
        images = held_out(data)
        return images[usable[images]], np.arange(0), np.arange(0)
    objects = np.bincount(data.image_of[findable], minlength=len(data))
    found = np.bincount(predictions.image_of, minlength=len(data))
    splits = data.images["split"].to_numpy()
    present = {split: splits == split for split in set(splits[covered])}
    # For each split, `shares` is the share of its images that have predictions, and `reach` is the
    # highest recall that so many predictions allow.
    shares = {
        name: covered[rows & (covered | (objects > 0))].mean() for name, rows in present.items()
    }
    reach = {
        name: np.minimum(found, objects)[rows].sum() / max(objects[rows].sum(), 1)
        for name, rows in present.items()
    }
    main = max(present, key=lambda name: (shares[name], is_held_out(name), reach[name], name))
    counts, unseen, stray = np.zeros((3, len(data)), bool)
    for name, rows in present.items():
        members = rows & usable
        # No model does far worse on its training images than on held-out ones, so such a split was
        # not run.
        is_thin = not is_held_out(name) and reach[name] < _STRAY_SHARE * reach[main]
        if predictions.origin.lists_empty_images:
            unseen |= members & ~covered
        elif shares[name] < _STRAY_SHARE * shares[main] or (is_thin and is_held_out(main)):
            stray |= members & covered
            continue
        elif _blanks_are_unseen(data, np.flatnonzero(members), covered, objects, found):
            unseen |= members & ~covered
        counts |= members
    return np.flatnonzero(counts & ~unseen), np.flatnonzero(unseen), np.flatnonzero(stray)


def _blanks_are_unseen(
    data: Dataset, rows: Ints, covered: Bools, objects: Ints, found: Ints
) -> bool:
    """Whether a split's images without a prediction were never given to the model.

    Most files do not list an image in which nothing was found, so this has to be inferred.
    `covered`, `objects` and `found` have an entry for every image of the dataset.
    """
    rows = rows[objects[rows] > 0]
    seen, blanks = rows[covered[rows]], int((~covered[rows]).sum())
    if not blanks or not len(seen):
        return False
    if min(blanks, len(seen)) >= _MIN_IN_A_ROW:
        images = data.images.take(rows)
        orders = [rows, *(images[key].sort_values().index.to_numpy() for key in ("path", "id"))]
        if any(np.count_nonzero(np.diff(covered[order])) == 1 for order in orders):
            return True
    # Every listed image has at least one prediction, so only the further ones estimate the recall.
    later = np.minimum(found[seen], objects[seen]).clip(1) - 1
    recall, _ = wilson(int(later.sum()), int((objects[seen] - 1).sum()))
    expected = ((1 - recall) ** objects[rows]).sum()
    return bool(blanks >= _MANY_BLANK * len(rows) and blanks > _ABOVE_EXPECTED * expected + 0.5)
