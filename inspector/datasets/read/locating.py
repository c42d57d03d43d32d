"""Finds the image that a label file means, and the split that a path names."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from inspector.common.errors import DatasetError
from inspector.datasets.files import Files, folded
from inspector.structures.images import IMAGE_SUFFIXES

IMAGE_FOLDERS = ("images", "Images", "IMAGES", "JPEGImages", "image", "imgs", "img", "data")

PICTURE_FOLDER = re.compile(r"ima?g|pic|photo|frame")  # within a name in lower case
# Label Studio puts this before the name of each file that it stores.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")
DICOM_SUFFIXES = (".dcm", ".dicom")

_MOST_FOLDERS = 24  # of a written path, counted from its end
_MAP_FOLDER = re.compile(r"mask|segmentation|panoptic|visuali[sz]|(?<![a-z])(?:gt|vis)(?![a-z])")
_SPLIT = re.compile(
    r"(?<![a-z])(?:mini)?(trainval|train|val|test[-_]?dev|test|eval)"
    r"(?:ing|id|idation)?(?:_?set)?(?![a-z])"
)


def split_named(*names: str) -> str:
    """The split in the first name that has one: "val" for "instances_valid2017.json"."""
    matches = (_SPLIT.search(name.lower()) for name in names)
    return next((match[1].replace("eval", "val") for match in matches if match), "")


def is_split(name: str) -> bool:
    """Whether a name says a split and no more, as "val2017" does and "train_yard" does not."""
    return bool(_SPLIT.fullmatch(name.lower().rstrip("0123456789_-")))


def any_split(name: str) -> str:
    """The same text for the names of all splits: "*.json" for "train.json" and "val.json"."""
    return _SPLIT.sub("*", name.lower())


def holds_maps(folder: Path) -> bool:
    """Whether its name says that its pictures are masks or drawings of the labels."""
    return bool(_MAP_FOLDER.search(folder.name.lower()))


def refuse_dicom(files: Files, folders: Iterable[Path]) -> None:
    """Where no image was found: raise if that is because these folders hold DICOM files."""
    for folder in folders:
        for name in files.names(folder, DICOM_SUFFIXES):
            raise DatasetError(
                f"{folder / name} is a DICOM file, which is not read; convert the images to PNG or"
                " TIFF under the same names"
            )


def parts_of(written: str) -> list[str]:
    """The names in a path that may come from Windows."""
    parts = written.replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")][-_MOST_FOLDERS:]


def descend(files: Files, folder: Path, parts: list[str]) -> Path | None:
    """The folder that `parts` lead to, in any letter case, if there is one."""
    for part in parts:
        if part == "..":
            folder = folder.parent
        elif inner := files.subfolder(folder, part):
            folder = inner
        else:
            return None
    return folder if files.is_folder(folder) else None


class Locator:
    """Finds files by the paths written in a label file, under the first of `bases` that fits.

    A path may have Windows separators, another letter case, or a start from another machine.
    """

    def __init__(
        self, files: Files, bases: Iterable[Path], suffixes: tuple[str, ...] = IMAGE_SUFFIXES
    ) -> None:
        self._files = files
        self._suffixes = suffixes
        self._bases = list(dict.fromkeys(bases))
        self._shelves: dict[str, tuple[str, list[tuple[str, dict[str, str]]]]] = {}
        self._indexes: dict[Path, dict[str, str]] = {}

    def find(self, written: str) -> str | None:
        path, found = self._look(written)
        return path if found else None

    def path(self, written: str) -> str:
        """Where the image is or, if it is nowhere, where it should be."""
        return self._look(written)[0]

    def paths(self, written: list[str]) -> list[str]:
        """`path` of each. Bare names that are spelled as on disk, or all absent, need no search."""
        likeliest, shelves = self._shelves.get("") or self._shelves_for("")
        if shelves:
            prefix, index = shelves[0]
            return [
                prefix + stored if (stored := index.get(name)) else self.path(name)
                for name in written
            ]
        return [
            self.path(name) if "/" in name or "\\" in name else likeliest + name for name in written
        ]

    def _look(self, written: str) -> tuple[str, bool]:
        folder, _, name = written.replace("\\", "/").rpartition("/")
        likeliest, shelves = self._shelves.get(folder) or self._shelves_for(folder)
        for prefix, index in shelves:
            if found := index.get(name) or index.get(folded(name)):
                return prefix + found, True
        return likeliest + name, False

    def _shelves_for(self, folder: str) -> tuple[str, list[tuple[str, dict[str, str]]]]:
        """The likeliest prefix for a written folder, and each real one with its images."""
        real = self._real_folders(folder)
        shelves = [(f"{path}{os.sep}", index) for path in real if (index := self._index(path))]
        literal = f"{os.path.normpath(self._bases[0] / folder)}{os.sep}"
        is_near = shelves and shelves[0][0].endswith(f"{folder}/".replace("/", os.sep))
        self._shelves[folder] = shelves[0][0] if is_near else literal, shelves
        return self._shelves[folder]

    def _real_folders(self, folder: str) -> list[Path]:
        """The folders that match the longest possible tail of the written one."""
        if Path(folder).is_absolute() and self._files.is_folder(folder):
            exact = [Path(os.path.normpath(folder))]
        else:
            exact = []
        parts = parts_of(folder)
        for start in range(len(parts) + 1):
            found = [
                path for base in self._bases if (path := descend(self._files, base, parts[start:]))
            ]
            if any(map(self._index, found)):
                return exact + found
        return exact

    def _index(self, folder: Path) -> dict[str, str]:
        if folder not in self._indexes:
            names = self._files.names(folder, self._suffixes)
            self._indexes[folder] = {folded(name): name for name in names}
            self._indexes[folder].update(zip(names, names, strict=True))
        return self._indexes[folder]
