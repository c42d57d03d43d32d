"""Defines `diff`, and the table of changes with its messages and sums."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, ranges, require_callbacks, staged
from inspector.common.text import counted, listed
from inspector.curation.diff.attributes import attribute_changes
from inspector.curation.diff.comparing import Comparing, Differences
from inspector.curation.diff.images import ImagePairs
from inspector.curation.diff.objects import PAIRS_PER_PASS, ObjectPairs
from inspector.curation.diff.pictures import changed_pictures
from inspector.datasets import Dataset
from inspector.datasets.files import base_name
from inspector.datasets.formats import FORMATS
from inspector.datasets.schema import NO_ROW, OBJECT_FLAGS
from inspector.datasets.write.layout import shared_folder
from inspector.structures.arrays import Ints
from inspector.structures.polygons import ShapeKind

OBJECT_CHANGES = "added", "removed", *Differences._fields
IMAGE_CHANGES = "image-added", "image-removed", "image-changed", "split-changed"
RENUMBERED = "class-renumbered"
CHANGES = *OBJECT_CHANGES, *IMAGE_CHANGES, RENUMBERED
_LABELS_SHARE = 0.4  # of the progress, if the image files are compared too


def diff(
    before: Dataset, after: Dataset, *, pixels: bool = True, progress: Progress | None = None
) -> pd.DataFrame:
    """List the changes from one version of a dataset to another: change, before, after, message.

    The columns `before` and `after` hold rows of `objects`, or of `images` for an image's change,
    or NA. For a renumbered class, they are its positions in `class_names`. The objects of an added
    or removed image count as added or removed too.

    Args:
        before: The earlier version.
        after: The later version, in any format.
        pixels: Compare the image files too. If false, only their declared sizes are compared.
        progress: Called with the percentage done, and 100.

    Example:
        inspector.diff(before, after)["change"].value_counts()
    """
    return Difference(before, after, pixels, progress).table


class Difference:
    """The changes between two versions, as rows by kind, as sums and as sentences."""

    def __init__(
        self, before: Dataset, after: Dataset, pixels: bool = True, progress: Progress | None = None
    ) -> None:
        require_callbacks(progress=progress)
        for data in before, after:
            if not isinstance(data, Dataset):
                raise InspectorError(f"diff takes two datasets, not a {type(data).__name__}")
        self.before, self.after = before, after
        labels_end = _LABELS_SHARE if pixels else 1
        on_labels = staged(progress, 0, labels_end)
        comparing, images = (
            Comparing(before, after),
            ImagePairs(before, after, staged(on_labels, 0, 0.2)),
        )
        objects = ObjectPairs(comparing, images.partner, staged(on_labels, 0.2, 0.8))
        if images.pair_again(self._images_that_differ(images.partner, objects)):
            objects = ObjectPairs(comparing, images.partner)
        self.image_after = images.partner  # (I,) each earlier image's later row, or NO_ROW
        old = np.flatnonzero((objects.partner != NO_ROW) & ~objects.is_unchanged)
        new, (dropped, fresh) = objects.partner[old], images.unpaired()
        removed, added = np.flatnonzero(objects.partner == NO_ROW), objects.added()
        differences = _differences(comparing, old, new, staged(on_labels, 0.8, 1))._asdict().items()
        resplit = self._resplit()
        self._pictures = changed_pictures(
            before, after, images.partner, pixels, staged(progress, labels_end, 1)
        )
        repainted = np.array(list(self._pictures), np.int64)
        # For each kind of change, the rows before and after.
        self.rows: dict[str, tuple[Ints, Ints]] = {
            "added": (np.full(len(added), NO_ROW), added),
            "removed": (removed, np.full(len(removed), NO_ROW)),
            **{change: (old[has], new[has]) for change, has in differences},
            "image-added": (np.full(len(fresh), NO_ROW), fresh),
            "image-removed": (dropped, np.full(len(dropped), NO_ROW)),
            "image-changed": (repainted, self.image_after[repainted]),
            "split-changed": (resplit, self.image_after[resplit]),
            RENUMBERED: self._renumbered(),
        }
        if progress:
            progress(100, 100)

    @cached_property
    def counts(self) -> dict[str, int]:
        return {change: len(self.rows[change][0]) for change in CHANGES}

    @cached_property
    def table(self) -> pd.DataFrame:
        old, new = (np.concatenate([self.rows[change][n] for change in CHANGES]) for n in (0, 1))
        changes = np.repeat(CHANGES, list(self.counts.values())).tolist()
        messages = map(self.message, changes, old.tolist(), new.tolist())
        return pd.DataFrame(
            {
                "change": pd.Series(changes, dtype=str),
                "before": pd.arrays.IntegerArray(old.astype(np.int64), old == NO_ROW),
                "after": pd.arrays.IntegerArray(new.astype(np.int64), new == NO_ROW),
                "message": pd.Series(list(messages), dtype=str),
            }
        )

    @property
    def headline(self) -> str:
        image_words = "added", "removed", "changed", "put in another split"
        clauses = []
        for noun, words in (
            ("object", {change: change for change in OBJECT_CHANGES}),
            ("image", dict(zip(IMAGE_CHANGES, image_words, strict=True))),
            ("class", {RENUMBERED: "renumbered"}),
        ):
            if found := [(n, word) for change, word in words.items() if (n := self.counts[change])]:
                (count, word), *others = found
                parts = [f"{counted(count, noun)} {word}", *(f"{n:,} {text}" for n, text in others)]
                clauses.append(listed(parts))
        return "; ".join(clauses) or "No differences"

    def by_class(self) -> pd.DataFrame:
        """One row per class with a change, the most changed first.

        `relabelled` counts the objects that left the class, and `relabelled to` those that joined
        it.
        """

        def tally(data: Dataset, rows: Ints | slice) -> pd.Series[int]:
            return pd.Series(
                np.bincount(data.classes[rows], minlength=len(data.class_names)), data.class_names
            )

        changes = {
            change: tally(self.after, new) if change == "added" else tally(self.before, old)
            for change, (old, new) in self.rows.items()
            if change in OBJECT_CHANGES
        } | {"relabelled to": tally(self.after, self.rows["relabelled"][1])}
        totals = {
            "before": tally(self.before, slice(None)),
            "after": tally(self.after, slice(None)),
        }
        table = pd.DataFrame(totals | changes).fillna(0).astype(int)
        sums = table[list(changes)].sum(axis=1).sort_values(ascending=False, kind="stable")
        order = ["before", "after", *OBJECT_CHANGES[:5], "relabelled to", *OBJECT_CHANGES[5:]]
        return table.loc[sums.index[sums > 0], order].rename_axis("class").reset_index()

    def images_of(self, change: str, old: int, new: int) -> tuple[int, int]:
        """The rows of a change's image in the two versions, with `NO_ROW` where it is absent."""
        if change in IMAGE_CHANGES:
            return old, new
        if change == RENUMBERED:  # any image that has the class will do
            examples = self.before.image_of[self.before.classes == old]
            return (
                (int(examples[0]), int(self.image_after[examples[0]]))
                if len(examples)
                else (NO_ROW, NO_ROW)
            )
        if old != NO_ROW:
            return int(index := self.before.image_of[old]), int(self.image_after[index])
        later = int(self.after.image_of[new])
        return next(iter(np.flatnonzero(self.image_after == later).tolist()), NO_ROW), later

    def message(self, change: str, old: int, new: int) -> str:
        if change == RENUMBERED:
            name = self.before.class_names[old]
            was, now = (numbers[name] for numbers in self._class_numbers)
            return f"the class {name!r} was number {was}, and is {now}"
        side = int(new != NO_ROW)
        data, row = (self.before, old) if not side else (self.after, new)
        name = self._names[side][row if change in IMAGE_CHANGES else data.image_of[row]]
        if change == "split-changed":
            was, now = self._splits[0][old], self._splits[1][new]
            return f"{name}: from {was or 'no split'} to {now or 'no split'}"
        if change == "image-changed":
            return f"{name}: {self._pictures[old]}"
        if change in IMAGE_CHANGES:
            return f"{name}: the image is {change.removeprefix('image-')}"
        if change in ("added", "removed"):
            return f"{name}: {_described(data, row)} is {change}"
        return f"{name}: {_described(self.before, old)} {self._how(change, old, new)}"

    def _how(self, change: str, old: int, new: int) -> str:
        before, after = self.before, self.after
        if change == "moved":
            return f"is moved to {_box(after, new)}"
        if change == "relabelled":
            return f"is relabelled as {after.class_names[after.classes[new]]!r}"
        if change == "reworded":
            return f"reads {after.texts([new])[0]!r}, and read {before.texts([old])[0]!r}"
        if change == "retracked":
            earlier = before.tables.objects["track"][old].as_py()
            later = after.tables.objects["track"][new].as_py()
            return f"has {_value('track', later)}, and had {_value('track', earlier)}"
        if change == "rescored":
            earlier, later = before.score[old], after.score[new]
            return f"has {_value('score', later)}, and had {_value('score', earlier)}"
        if change == "redescribed":
            return f"has other attributes: {attribute_changes(before, old, after, new)}"
        if change == "flagged":
            return "is " + " and ".join(self._flag_changes(old, new))
        was, now = (ShapeKind(kind).name.lower() for kind in (before.kinds[old], after.kinds[new]))
        if was != now:
            return f"changes its kind from {was} to {now}"
        if before.keypoint_counts[old] and not after.keypoint_counts[new]:
            return "loses its keypoints"
        has_keypoints = before.keypoint_counts[old] or after.keypoint_counts[new]
        parts = ["another shape"] * (was != "box") + ["other keypoints"] * bool(has_keypoints)
        return f"has {' or '.join(parts)}"

    def _flag_changes(self, old: int, new: int) -> Iterator[str]:
        for flag in OBJECT_FLAGS:
            if (now := getattr(self.after, flag)[new]) != getattr(self.before, flag)[old]:
                yield f"marked {flag}" if now else f"no longer marked {flag}"

    @cached_property
    def _names(self) -> list[list[str]]:
        """Each image's path below the folder that its version's images share."""
        both = [data.images["path"].tolist() for data in (self.before, self.after)]
        starts = [len(shared_folder(paths)) for paths in both]
        return [
            [path[n:] or base_name(path) for path in paths]
            for paths, n in zip(both, starts, strict=True)
        ]

    @cached_property
    def _splits(self) -> list[np.ndarray]:
        return [data.images["split"].to_numpy() for data in (self.before, self.after)]

    @cached_property
    def _class_numbers(self) -> list[Mapping[str, object]]:
        """Each version's class numbers by name: COCO's ids if both have them, or else positions."""
        sides = self.before, self.after
        if all(data.tables.class_ids for data in sides):
            return [data.tables.class_ids for data in sides]
        if any(data.format in FORMATS and FORMATS[data.format].sorts_classes for data in sides):
            return [{}, {}]  # such a format stores names, and no numbers
        return [{name: n for n, name in enumerate(data.tables.listed_classes)} for data in sides]

    def _renumbered(self) -> tuple[Ints, Ints]:
        was, now = self._class_numbers
        later = {name: position for position, name in enumerate(self.after.class_names)}
        pairs = [
            (position, later[name])
            for position, name in enumerate(self.before.class_names)
            if name in was and name in now and name in later and was[name] != now[name]
        ]
        old, new = np.array(pairs, np.int64).reshape(-1, 2).T
        return old, new

    def _resplit(self) -> Ints:
        """The earlier rows of the images that changed splits.

        An export to YOLO puts images without a split in `train`, which does not count as a change.
        """
        old = np.flatnonzero(self.image_after != NO_ROW)
        was, now = self._splits[0][old], self._splits[1][self.image_after[old]]
        if self.before.format != self.after.format and {*was, *now} <= {"", "train"}:
            return old[:0]
        rows: Ints = old[was != now]
        return rows

    def _images_that_differ(self, partner: Ints, objects: ObjectPairs) -> Ints:
        differs = np.zeros(len(self.before), bool)
        differs[self.before.image_of[~objects.is_unchanged]] = True
        differs |= np.isin(partner, self.after.image_of[objects.added()])
        return np.flatnonzero(differs & (partner != NO_ROW))


def _differences(comparing: Comparing, old: Ints, new: Ints, progress: Progress) -> Differences:
    """Compare the pairs in parts, and report the progress after each."""
    found = np.zeros((len(Differences._fields), len(old)), bool)
    for part in ranges(len(old), PAIRS_PER_PASS):
        found[:, part] = comparing.differences(old[part], new[part])
        progress(part.stop, len(old))
    return Differences(*found)


def _value(noun: str, number: Any) -> str:
    """A track or a score in words, such as "the track 7" or "no track"."""
    return f"no {noun}" if pd.isna(number) else f"the {noun} {round(number, 7)}"


def _described(data: Dataset, row: int) -> str:
    return f"the {data.class_names[data.classes[row]]!r} at {_box(data, row)}"


def _box(data: Dataset, row: int) -> str:
    return "({:.6g}, {:.6g}, {:.6g}, {:.6g})".format(
        *(round(n, 1) for n in data.boxes[row].tolist())
    )
