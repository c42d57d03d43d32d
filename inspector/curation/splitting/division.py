"""Holds the result of a split, and says what it could not achieve."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.structures.arrays import Bools, Ints

_MAX_NAMED = 8  # classes that one sentence lists
# A split may miss its share of images, and of a class, by this much without a warning.
_SHARE_SLACK, _CLASS_SLACK = 0.03, 0.15
_MUCH = 0.05  # leaving out more than this share of the images gets a hint
_BALANCED_FROM = 10  # a class in fewer groups is not expected to be balanced


@dataclass(frozen=True)
class Division:
    data: Dataset  # with the new splits, and without the images that are left out
    shares: dict[str, float]  # as asked for, adding up to 1
    rows: Ints  # (I,) each image's row in the source
    groups: Ints  # (I,) each image's group
    dealt: Bools  # (I,) marks the images that were divided; the others kept their splits
    moved: int  # how many images changed splits
    pinned: int  # how many images had to stay in training, with their augmented copies
    left_out: dict[str, str]  # the reason, by each left-out image's path
    unread: int = 0  # how many image files could not be read

    def table(self) -> pd.DataFrame:
        """One row per split: asked, share, images, groups, objects and classes.

        The images that were not divided come last, in rows without a share.
        """
        data, splits = self.data, self.data.images["split"].to_numpy()
        parts = [(name, asked, self.dealt) for name, asked in self.shares.items()]
        parts += [(name, np.nan, ~self.dealt) for name in dict.fromkeys(splits[~self.dealt])]
        rows = []
        for name, asked, among in parts:
            images = (splits == name) & among
            classes = data.classes[images[data.image_of] & learnt_objects(data)]
            share = np.nan if np.isnan(asked) else images.sum() / self.dealt.sum()
            counts = images.sum(), len(set(self.groups[images])), len(classes), len(set(classes))
            rows.append((name, asked, share, *counts))
        columns = ["split", "asked", "share", "images", "groups", "objects", "classes"]
        return pd.DataFrame(rows, columns=columns)

    def omissions(self) -> Iterator[str]:
        """Yield sentences about the images that are left out, if there are any."""
        if self.left_out:
            path, cause = next(iter(self.left_out.items()))
            yield f"Left out: {counted(len(self.left_out), 'image')}, such as {path}: {cause}."
        if len(self.left_out) > _MUCH * len(self.dealt) and not self.dealt.all():
            yield "To keep those that leak into a test split, name test in the shares."

    def shortfalls(self) -> Iterator[str]:
        """Yield a sentence for each thing that was asked for and not achieved."""
        if self.unread:
            yield f"{counted(self.unread, 'image file')} could not be read, and so not compared."
        if len(self.shares) > 1:
            yield from self._missed_shares()
            yield from self._missed_classes()

    def _missed_shares(self) -> Iterator[str]:
        sizes = np.unique(self.groups[self.dealt], return_counts=True)[1]
        cause = f"they fall into {counted(len(sizes), 'group')}, the largest of {sizes.max():,}"
        if self.pinned:
            cause = f"{self.pinned:,} stay in training, in groups with augmented copies"
        elif any("augmented" in why for why in self.left_out.values()):
            cause = "the shares count originals, and only training keeps their augmented copies"
        for row in self.table().to_dict("records"):
            name, share, asked = row["split"], row["share"], row["asked"]
            miss = abs(share - asked)
            if np.isnan(miss) and name in self.shares:
                yield (
                    f"{name} also holds {counted(row['images'], 'image')} without labels, which"
                    " would be scored as background; give the share another name."
                )
            elif not row["images"] or miss > _SHARE_SLACK + 1 / sizes.sum():
                yield f"{name} has {share:.0%} of the images, not {asked:.0%}: {cause}."

    def _missed_classes(self) -> Iterator[str]:
        data, splits = self.data, self.data.images["split"].to_numpy()
        objects = learnt_objects(data) & self.dealt[data.image_of]
        images, classes = data.image_of[objects], data.classes[objects]
        total = np.bincount(classes, minlength=len(data.class_names))
        pairs = np.unique(self.groups[images] * len(total) + classes) % max(len(total), 1)
        holders = np.bincount(pairs, minlength=len(total))
        too_rare = (holders > 0) & (holders < len(self.shares))
        if too_rare.any():
            yield f"Too few groups hold these classes for every split: {self._named(too_rare)}."
        for name in self.shares:
            inside = splits == name
            if not inside.any():  # `_missed_shares` reports an empty split
                continue
            share = np.bincount(classes[inside[images]], minlength=len(total)) / np.maximum(
                total, 1
            )
            if (absent := (share == 0) & (holders >= len(self.shares))).any():
                yield f"{name} has no {self._named(absent)}."
            is_off = np.abs(share - inside[self.dealt].mean()) > _CLASS_SLACK
            if (off := is_off & (holders >= _BALANCED_FROM) & ~absent).any():
                yield f"{name} is over {_CLASS_SLACK:.0%} off its share of {self._named(off)}."

    def _named(self, classes: Bools) -> str:
        names = [self.data.class_names[number] for number in np.flatnonzero(classes)]
        more = len(names) - _MAX_NAMED
        return listed(names[:_MAX_NAMED] + [f"{more:,} more"] * (more > 0))


def learnt_objects(data: Dataset) -> Bools:
    """(N,) marks the objects that a model learns from, which are the ones to balance."""
    return ~(data.crowd | data.ignore | data.stray)
