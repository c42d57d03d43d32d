"""Which of a dataset's images a pipeline trains or evaluates on."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError, RecipeError
from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.parsing import nearest
from inspector.structures.arrays import Bools, Floats, Ints

Splits: TypeAlias = Literal["all"] | tuple[str, ...] | None

_VALIDATION = ("val", "valid", "validation")
_TEST = ("test",)


@dataclass(frozen=True)
class Subset:
    """Sorted rows of `data.images`. Each array is a part of the one before it."""

    images: Ints  # those of the chosen splits, whose objects are counted
    usable: Ints  # with a size and labels that could be parsed: what an epoch chooses from
    served: Ints  # not from a source of weight 0: what a mosaic may borrow
    note: str  # one line that says which these are
    fell_back: bool  # the splits that the recipe is meant for hold no image, so it takes all

    @classmethod
    def of(cls, data: Dataset, order: Order, splits: Splits) -> Subset:
        codes, names = pd.factorize(data.images["split"])
        wanted = _wanted(list(names), splits, order.evaluation)
        fell_back = not wanted and len(data) > 0
        chosen = np.ones(len(data), bool) if fell_back else names.isin(wanted)[codes]
        note = _note(data, chosen, order.evaluation if fell_back else None)
        if order.fraction != 1:
            by_path = data.images["path"][chosen].sort_values().index
            count = round(order.fraction if order.fraction > 1 else order.fraction * len(by_path))
            chosen[by_path[count:]] = False
            note += f" Of those, `fraction` keeps the first {chosen.sum():,}."
        usable = chosen & (data.sizes > 0).all(axis=1) & ~data.unparsed
        served = usable
        if order.weights and not order.ignore_weights:
            source, weights = weighted_sources(data, order)
            served = usable & (weights[source] > 0)
        rows = np.flatnonzero
        return cls(rows(chosen), rows(usable), rows(served), note, fell_back)

    def without(self, images: Ints) -> Subset:
        """The subset in which these images are never served, although their objects still count."""
        usable, served = (rows[~np.isin(rows, images)] for rows in (self.usable, self.served))
        return replace(self, usable=usable, served=served)

    def only(self, images: Ints) -> Subset:
        return replace(
            self,
            images=np.intersect1d(self.images, images),
            usable=np.intersect1d(self.usable, images),
            served=np.intersect1d(self.served, images),
        )


def is_held_out(split: str) -> bool:
    """Whether a split of this name is kept out of training."""
    return split.lower() in _VALIDATION + _TEST


def held_out_images(data: Dataset) -> Bools:
    """(I,) the images whose split is kept out of training."""
    return data.images["split"].map(is_held_out).to_numpy(bool)


def parse_splits(splits: str | Iterable[str] | None) -> Splits:
    """The choice of splits in its one form, given None, "all", one name or several."""
    if splits is None:
        return None
    names = tuple(splits) if isinstance(splits, Iterable) and not isinstance(splits, str) else ()
    names = (splits,) if isinstance(splits, str) else names
    if not names or not all(isinstance(name, str) for name in names):
        raise DatasetError(f'`splits` is "all" or the names of splits, not {splits!r:.60}')
    return "all" if names == ("all",) else names


def weighted_sources(data: Dataset, order: Order) -> tuple[Ints, Floats]:
    """The number of each image's source, and each source's weight."""
    numbers, names = pd.factorize(data.images["source"])
    sources = list(names)
    weights = order.weights or (1.0,) * len(sources)
    if isinstance(weights, dict):
        for name in weights:
            if name not in sources:
                raise RecipeError(f"order: there is no source {name!r}; {nearest(name, sources)}")
        if missing := [name for name in sources if name not in weights]:
            raise RecipeError(f"order: `weights` lacks the source {missing[0]!r}")
        weights = tuple(weights[name] for name in sources)
    if len(weights) != len(sources):
        raise RecipeError(f"order: there are {len(weights)} weights for the sources {sources}")
    return numbers, np.array(weights)


def digest(data: Dataset, rows: Ints) -> str | None:
    """A short hash of some images. None stands for every image that has a size."""
    if len(rows) == (data.sizes > 0).all(axis=1).sum():
        return None
    return hashlib.sha256(rows.astype("<i8").data).hexdigest()[:16]


def _wanted(present: list[str], splits: Splits, evaluation: bool) -> list[str]:
    def among(kinds: tuple[str, ...]) -> list[str]:
        return [name for name in present if name.lower() in kinds]

    if splits == "all":
        return present
    if splits is None:
        if evaluation:
            return among(_VALIDATION) or among(_TEST)
        return [name for name in present if not is_held_out(name)]
    wanted = []
    for name in splits:
        # Readers call every validation folder `val`, and users type the folder's own name.
        alike = among(_VALIDATION) if name.lower() in _VALIDATION else []
        if not (found := [name] if name in present else alike):
            known = listed([repr(split) for split in present if split]) or "none"
            raise DatasetError(f"there is no split {name!r}; this dataset has {known}")
        wanted += found
    return wanted


def _note(data: Dataset, chosen: Bools, lacks_evaluation: bool | None) -> str:
    """One line on which images were chosen. `lacks_evaluation` says which split is missing."""

    def named(rows: Bools) -> str:
        return listed([name or "no split" for name in data.images["split"][rows].unique()])

    images = counted(int(chosen.sum()), "image")
    if lacks_evaluation is not None:
        missing = "val or test split" if lacks_evaluation else "training split"
        note = f"All {images}, since the dataset has no {missing}."
    elif chosen.all():
        note = f"All {images}."
    else:
        note = f"The {images} in {named(chosen)}, not the {(~chosen).sum():,} in {named(~chosen)}."
    note = note.replace("All 1 image", "The 1 image")
    if unparsed := int((chosen & data.unparsed).sum()):
        note += f" Left out, because the labels cannot be parsed: {counted(unparsed, 'image')}."
    return note
