"""Pairs the images of two versions: by name where possible, and otherwise by content."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.common.parallel import Progress
from inspector.datasets import Dataset
from inspector.datasets.files import Files
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Ints

_MAX_FOLDERS = 4  # up to this many folders above an image may tell it from a namesake


class ImagePairs:
    """Pairs the images. `partner` (I,) holds each earlier image's later row, or `NO_ROW`."""

    def __init__(self, before: Dataset, after: Dataset, progress: Progress) -> None:
        self._sides = before, after
        self.partner: Ints = np.full(len(before), NO_ROW)
        self._digests: tuple[dict[int, str], dict[int, str]] = {}, {}
        names = [self._tails(data, np.arange(len(data)), 0) for data in self._sides]
        self._pair(names, self._all())
        self._pair_namesakes(names)
        self._read_digests(self.unpaired(), progress)
        self._pair_by_content(self.unpaired())
        # Last, ignore the suffix, since an export saves a GIF as a PNG.
        rows = self.unpaired()
        stems = [
            file_names.iloc[at].str.replace(r"\.[^.]*$", "", regex=True)
            for file_names, at in zip(names, rows, strict=True)
        ]
        self._pair(stems, rows, if_alike=True)

    def unpaired(self) -> tuple[Ints, Ints]:
        is_free = np.ones(len(self._sides[1]), bool)
        is_free[self.partner[self.partner != NO_ROW]] = False
        return np.flatnonzero(self.partner == NO_ROW), np.flatnonzero(is_free)

    def pair_again(self, rows: Ints) -> bool:
        """Pair again, by content, the images at `rows` whose files differ in length.

        Their labels differ too, so the files may have been renumbered. Returns whether any of them
        has another partner now.
        """
        before, after = self._sides
        rows = np.array(
            [n for n in rows.tolist() if _length(before, n) != _length(after, self.partner[n])],
            np.int64,
        )
        if not len(rows):
            return False
        former = self.partner.copy()
        self.partner[rows] = NO_ROW
        self._pair_by_content(self.unpaired())
        free = self.unpaired()[1]
        rows = rows[(self.partner[rows] == NO_ROW) & np.isin(former[rows], free)]
        self.partner[rows] = former[rows]
        return bool((self.partner != former).any())

    def _all(self) -> tuple[Ints, Ints]:
        return np.arange(len(self._sides[0])), np.arange(len(self._sides[1]))

    def _pair_namesakes(self, names: list[pd.Series[str]]) -> None:
        """Pair images whose names repeat across folders or splits, by the ends of their paths."""
        for folders in range(_MAX_FOLDERS, -1, -1):
            for by_split in True, False:
                rows = self.unpaired()
                keys = [
                    self._tails(data, free, folders)
                    for data, free in zip(self._sides, rows, strict=True)
                ]
                if by_split:
                    splits = (
                        data.images["split"].to_numpy()[free]
                        for data, free in zip(self._sides, rows, strict=True)
                    )
                    keys = [key + "\n" + split for key, split in zip(keys, splits, strict=True)]
                is_sure = folders > 1 or (by_split and folders > 0)
                self._pair(keys, rows, if_alike=not is_sure, in_order=folders == 1 and by_split)

    def _read_digests(self, rows: tuple[Ints, Ints], progress: Progress) -> None:
        """Hash the files that `_pair_by_content` will compare, which is its slow part."""
        files = [(side, row) for side in (0, 1) for row in rows[side].tolist()]
        for done, file in enumerate(files if all(map(len, rows)) else (), 1):
            self._digest(*file)
            progress(done, len(files))

    def _pair_by_content(self, rows: tuple[Ints, Ints]) -> None:
        if all(map(len, rows)):
            keys = [
                pd.Series([self._digest(side, n) for n in rows[side].tolist()], dtype=str)
                for side in (0, 1)
            ]
            readable = [(digests != "").to_numpy(bool) for digests in keys]
            rows = rows[0][readable[0]], rows[1][readable[1]]
            self._pair(
                [digests[at] for digests, at in zip(keys, readable, strict=True)],
                rows,
                in_order=True,
            )

    def _pair(
        self,
        keys: Sequence[pd.Series[str]],
        rows: tuple[Ints, Ints],
        if_alike: bool = False,
        in_order: bool = False,
    ) -> None:
        """Pair the images whose key is unique on both sides.

        With `in_order`, images with a repeated key are paired in their order. With `if_alike`, a
        pair must also have the same content or, if that cannot be compared, the same size.
        """
        if not all(map(len, rows)):
            return
        sides: list[Any] = []
        for key, side_rows in zip(keys, rows, strict=True):
            table = pd.DataFrame({"key": key.array, "row": side_rows})
            if in_order:
                sides.append(table.assign(rank=table.groupby("key").cumcount()))
            else:
                sides.append(table.drop_duplicates("key", keep=False).assign(rank=0))
        pairs = sides[0].merge(sides[1], on=["key", "rank"])[["row_x", "row_y"]].to_numpy()
        if if_alike:
            pairs = pairs[[self._may_be_one(first, second) for first, second in pairs.tolist()]]
        self.partner[pairs[:, 0]] = pairs[:, 1]

    def _may_be_one(self, first: int, second: int) -> bool:
        before, after = self._sides
        if before.path(first).lower()[-4:] != after.path(second).lower()[-4:]:
            return bool((before.sizes[first] == after.sizes[second]).all())
        digests = self._digest(0, first), self._digest(1, second)
        same_size = bool((before.sizes[first] == after.sizes[second]).all())
        return digests[0] == digests[1] if all(digests) else same_size

    def _digest(self, side: int, index: int) -> str:
        """A hash of an image's file, or "" if it cannot be read."""
        known = self._digests[side]
        if index not in known:
            known[index] = ""
            with suppress(DatasetError):
                known[index] = hashlib.sha256(self._sides[side].image_bytes(index)).hexdigest()
        return known[index]

    @staticmethod
    def _tails(data: Dataset, rows: Ints, folders: int) -> pd.Series[str]:
        """The end of each path, with this many `folders`, as Windows and macOS compare it."""
        paths = pc.replace_substring(data.tables.images["path"].take(rows), "\\", "/")
        parts = pc.split_pattern(paths, "/", max_splits=folders + 1, reverse=True)
        slash = pc.cast("/", paths.type)
        tails = pc.binary_join(pc.list_slice(parts, 1).cast(parts.type), slash)
        tails = pc.if_else(pc.equal(tails, ""), paths, tails)
        series: pd.Series[str] = pc.utf8_lower(pc.utf8_normalize(tails, "NFC")).to_pandas()
        return series


def _length(data: Dataset, index: int) -> int:
    """The length of an image's own file in bytes, or −1 if it has none."""
    return Files(data.tables.images["root"][index].as_py()).stamp(data.path(index))[0]
