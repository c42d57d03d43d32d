"""Pairs label files with the images of the same name, for formats that name no image."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from inspector.core.images import IMAGE_SUFFIXES
from inspector.datasets.locating import IMAGE_FOLDERS, folded
from inspector.datasets.reading import Reading

_LABEL_PREFIX = re.compile(r"^(?:poly_|rect_)?gt_")
_MAP_FOLDER = re.compile(r"mask|segmentation|visuali[sz]|(?<![a-z])(?:gt|vis)(?![a-z])")


@dataclass(frozen=True)
class Pair:
    """A label file and its image. `label` is None for an image that has no label file."""

    label: Path | None
    image: str
    found: bool
    split: str


def stem_of(name: str) -> str:
    """What an image and its label file share: "img_1" for "gt_img_1.txt" and "img_1.jpg.txt"."""
    stem = folded(name).rpartition(".")[0]
    return stem.rpartition(".")[0] if stem.endswith(IMAGE_SUFFIXES) else stem


class Pairing:
    """All images near the label files, by stem."""

    def __init__(self, reading: Reading, labels: list[Path]) -> None:
        self._reading = reading
        self._labels = labels
        self._stems: dict[Path, dict[str, str]] = {}
        self._holders: dict[str, list[Path]] = defaultdict(list)
        top = reading.request.images or reading.top
        self._survey(top)
        # The user may have opened the folder of labels itself, such as `labels/train`.
        for above in top.parents[:2] if not reading.request.images else ():
            if any(self._holders.get(key) for label in labels[:50] for key in _keys(label)):
                break
            for name in reading.files.names(above, ("/",)):
                if re.search("im(?:a?g|$)|pic|photo", name.lower()):
                    self._survey(above / name)

    def pairs(self, *, unlabelled: bool = True) -> Iterator[Pair]:
        """Each label file in order, then the other images of the folders that those used."""
        used: dict[Path, set[str]] = defaultdict(set)
        splits: dict[Path, str] = {}
        for folder, group in groupby(self._labels, lambda label: label.parent):
            labels, split = list(group), self._reading.split_of(folder)
            ranked = self._ranked(folder, labels)
            for label in labels:
                homes = ((home, key) for home in ranked for key in _keys(label))
                home, key = next((p for p in homes if p[1] in self._stems[p[0]]), (None, ""))
                if home is None:
                    expected = (ranked[0] if ranked else folder) / _LABEL_PREFIX.sub("", label.stem)
                    known = expected.name.lower().endswith(IMAGE_SUFFIXES)
                    yield Pair(label, str(expected) + ("" if known else ".jpg"), False, split)
                    continue
                used[home].add(name := self._stems[home][key])
                if home not in splits:
                    splits[home] = split or self._reading.split_of(home)
                yield Pair(label, f"{home}{os.sep}{name}", True, splits[home])
        if unlabelled and self._reading.request.path == self._reading.top:
            for home, names in used.items():
                for name in self._reading.files.names(home, IMAGE_SUFFIXES):
                    if name not in names:
                        yield Pair(None, f"{home}{os.sep}{name}", True, splits[home])

    def _survey(self, top: Path) -> None:
        for folder in self._reading.files.walk(top):
            names = self._reading.files.names(folder, IMAGE_SUFFIXES)
            if names and folder not in self._stems:
                self._stems[folder] = {stem_of(name): name for name in reversed(names)}
                self._stems[folder].update({folded(name): name for name in names})
                for stem in self._stems[folder]:
                    self._holders[stem].append(folder)

    def _ranked(self, folder: Path, labels: list[Path]) -> list[Path]:
        """The image folders that a folder of labels may belong to, likeliest first."""
        split = self._reading.split_of(folder)
        homes = {
            home for label in labels for key in _keys(label) for home in self._holders.get(key, ())
        }
        # Names often restart in each split, so another split's image is never the one meant.
        fitting = [h for h in homes if not split or self._reading.split_of(h) in ("", split)]

        def distance(home: Path) -> tuple[bool, int, bool, Path]:
            unshared = len(set(home.parts) ^ set(folder.parts))
            is_map = home != folder and bool(_MAP_FOLDER.search(home.name.lower()))
            return is_map, unshared, home.name not in IMAGE_FOLDERS, home

        ranked = sorted(fitting, key=distance)
        return [home for home in ranked if distance(home)[0] == distance(ranked[0])[0]]


def _keys(label: Path) -> tuple[str, ...]:
    whole, stem = folded(label.name).rpartition(".")[0], stem_of(label.name)
    return whole, stem, _LABEL_PREFIX.sub("", stem)


def labelled_lines(reading: Reading, labels: list[Path]) -> Iterator[tuple[int, Path, int, str]]:
    """Adds the images, and gives image row, label file, line number and text of each line."""
    for pair in Pairing(reading, labels).pairs():
        size = reading.size_of(pair.image)
        image = reading.add_image(pair.image, *size, split=pair.split, label_file=pair.label or "")
        if pair.label:
            for number, line in reading.lines(pair.label, image):
                yield image, pair.label, number, line
