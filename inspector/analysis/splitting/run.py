"""`split`, and what it could not achieve."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from inspector.analysis.splitting.balancing import Contents, balance
from inspector.analysis.splitting.groups import related_groups
from inspector.common.arguments import require, switch, whole
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, require_callbacks
from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.structures.arrays import Bools, Ints

MAX_SPLITS = 100

_MOST_NAMED = 8  # classes in one sentence
_SHARE_SLACK, _CLASS_SLACK = 0.03, 0.15  # by which a split may miss its share without a word
_BALANCED_FROM = 10  # groups of a class


@dataclass(frozen=True)
class Division:
    data: Dataset  # with the new splits
    shares: dict[str, float]  # as asked for, adding up to 1
    groups: Ints  # (I,) each image's group
    unread: int  # image files

    def table(self) -> pd.DataFrame:
        """A row a split: asked, share, images, groups, objects, classes."""
        data, splits = self.data, self.data.images["split"].to_numpy()
        rows = []
        for name, asked in self.shares.items():
            own = splits == name
            classes = data.classes[own[data.image_of] & _count(data)]
            counts = own.sum(), len(set(self.groups[own])), len(classes), len(set(classes))
            rows.append((name, asked, own.mean(), *counts))
        columns = ["split", "asked", "share", "images", "groups", "objects", "classes"]
        return pd.DataFrame(rows, columns=columns)

    def shortfalls(self) -> Iterator[str]:
        data, largest = self.data, int(np.bincount(self.groups).max())
        if self.unread:
            yield f"{counted(self.unread, 'image file')} could not be read, and so not compared."
        for row in self.table().to_dict("records"):
            if not row["images"] or abs(row["share"] - row["asked"]) > _SHARE_SLACK + 1 / len(data):
                yield (
                    f"{row['split']} has {row['share']:.0%} of the images, not {row['asked']:.0%}:"
                    f" they fall into {counted(self.groups.max() + 1, 'group')}, the largest of"
                    f" {largest:,}."
                )
        images, classes = data.image_of[_count(data)], data.classes[_count(data)]
        total = np.bincount(classes, minlength=len(data.class_names))
        pairs = np.unique(self.groups[images] * len(total) + classes) % max(len(total), 1)
        holders = np.bincount(pairs, minlength=len(total))
        too_rare = (holders > 0) & (holders < len(self.shares))
        if too_rare.any():
            yield f"Too few groups hold these classes for every split: {self._named(too_rare)}."
        for name, asked in self.shares.items():
            own = (data.images["split"] == name).to_numpy()[images]
            share = np.bincount(classes[own], minlength=len(total)) / np.maximum(total, 1)
            if (absent := (share == 0) & (holders >= len(self.shares))).any():
                yield f"{name} has no {self._named(absent)}, as other classes needed those groups."
            off = (np.abs(share - asked) > _CLASS_SLACK) & (holders >= _BALANCED_FROM) & ~absent
            if off.any():
                yield f"{name} is over {_CLASS_SLACK:.0%} off its share of {self._named(off)}."

    def _named(self, classes: Bools) -> str:
        names = [self.data.class_names[number] for number in np.flatnonzero(classes)]
        more = len(names) - _MOST_NAMED
        return listed(names[:_MOST_NAMED] + [f"{more:,} more"] * (more > 0))


def split(
    data: Dataset,
    shares: Mapping[str, float],
    seed: int = 0,
    *,
    group_by: Any = None,
    pixels: bool = True,
    progress: Progress | None = None,
) -> Dataset:
    """The same rows with new splits. What could not be achieved is said in a warning.

    Copies of one original and frames of one video stay together, and classes are balanced.

    Args:
        shares: Of the images, by the name of each split, as in {"train": 0.8, "val": 0.2}.
        group_by: More images to keep together: a column of `data.images` or `data.attributes`,
            a regular expression for the part of a path that they share, or a value for each.
        pixels: Compare the image files too. Without this, only their names are.
        progress: Called with the percentage done, and 100.
    """
    division = divide(data, shares, seed, group_by, pixels, progress)
    if shortfalls := list(division.shortfalls()):
        warnings.warn(" ".join(shortfalls), stacklevel=2)
    return division.data


def divide(
    data: Dataset,
    shares: Mapping[str, float],
    seed: int = 0,
    group_by: Any = None,
    pixels: bool = True,
    progress: Progress | None = None,
) -> Division:
    require(data, Dataset, "what `open_dataset` gives")
    require_callbacks(progress=progress)
    targets, seed = _fractions(shares), whole("seed", seed, 0, 2**63 - 1)
    if not len(data):
        raise InspectorError("there are no images to split")
    groups: Ints = np.arange(len(data))
    unread = 0
    chosen: Ints = np.zeros(len(data), np.int64)
    if len(targets) > 1:
        groups, unread = related_groups(data, group_by, switch("pixels", pixels), progress)
        contents = Contents.of(groups, data.image_of[_count(data)], data.classes[_count(data)])
        chosen = balance(contents, np.array(list(targets.values())), seed)[groups]
    images = data.images.assign(split=np.array(list(targets), object)[chosen])
    return Division(data.replace(images=images), targets, groups, unread)


def _count(data: Dataset) -> Bools:
    """The objects that a model learns, and so those to balance."""
    return ~(data.crowd | data.ignore | data.stray)


def _fractions(shares: Mapping[str, float]) -> dict[str, float]:
    require(shares, Mapping, 'shares by name, as in {"train": 0.8, "val": 0.2}')
    if not 1 <= len(shares) <= MAX_SPLITS:
        raise InspectorError(f"there may be 1 to {MAX_SPLITS} splits, not {len(shares):,}")
    for name, share in shares.items():
        if not isinstance(name, str) or not name.strip():
            raise InspectorError(f"a split needs a name, and {name!r} is none")
        if not isinstance(share, Real) or not 0 <= share < math.inf:
            raise InspectorError(f"the share of {name} must be a number from 0 up, not {share!r}")
    if len({name.strip().casefold() for name in shares}) < len(shares):
        raise InspectorError(f"two of the splits {listed(list(shares))} have one name")
    total = sum(shares.values())
    if not any(math.isclose(total, full, rel_tol=0.011) for full in (1, 100)):
        raise InspectorError(f"the shares add up to {total:g}; they must make 1, or 100")
    return {name.strip(): float(share / total) for name, share in shares.items() if share}
