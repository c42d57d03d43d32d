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

PICTURE_FOLDER = re.compile(r"ima?g|pic|photo|frame")  # to search for in a folder's lower-case name
# Label Studio puts this before the name of each file that it stores.
UPLOAD_PREFIX = re.compile(r"^[0-9a-f]{8}(?:-|__)")
DICOM_SUFFIXES = (".dcm", ".dicom")

_MAX_FOLDERS = 24  # of a written path that are used, counted from its end
_MAP_FOLDER = re.compile(r"mask|segmentation|panoptic|visuali[sz]|(?<![a-z])(?:gt|vis)(?![a-z])")
_SPLIT = re.compile(
    r"(?<![a-z])(?:mini)?(trainval|train|val|test[-_]?dev|test|eval)"
    r"(?:ing|id|idation)?(?:_?set)?(?![a-z])"
)


def split_named(*names: str) -> str:
    """The split that the first such name mentions, or "": "val" for "instances_valid2017.json"."""
    matches = (_SPLIT.search(name.lower()) for name in names)
    return next((match[1].replace("eval", "val") for match in matches if match), "")


def is_split(name: str) -> bool:
    """Whether a name is only a split's name. "val2017" is, and "train_yard" is not."""
    return bool(_SPLIT.fullmatch(name.lower().rstrip("0123456789_-")))


def any_split(name: str) -> str:
    """Replace the split in a name by a star, so that "train.json" and "val.json" compare equal."""
    return _SPLIT.sub("*", name.lower())


def holds_maps(folder: Path) -> bool:
    """Whether a folder's name suggests masks or drawings of the labels, and not photos."""
    return bool(_MAP_FOLDER.search(folder.name.lower()))


def refuse_dicom(files: Files, folders: Iterable[Path]) -> None:
    """Raise if these folders hold DICOM files. Call it when no image was found, to explain why."""
    for folder in folders:
        for name in files.names(folder, DICOM_SUFFIXES):
            raise DatasetError(
                f"{folder / name} is a DICOM file, which is not read; convert the images to PNG or"
                " TIFF under the same names"
            )


def parts_of(written: str) -> list[str]:
    """The names in a path that may come from Windows."""
    parts = written.replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".")][-_MAX_FOLDERS:]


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
        self._lookups: dict[str, tuple[str, list[tuple[str, dict[str, str]]]]] = {}
        self._indexes: dict[Path, dict[str, str]] = {}

    def find(self, written: str) -> str | None:
        """The path of the file that `written` means, or None if there is none."""
        path, found = self._look(written)
        return path if found else None

    def path(self, written: str) -> str:
        """The path of the file that `written` means or, if there is none, where it should be."""
        return self._look(written)[0]

    def paths(self, written: list[str]) -> list[str]:
        """The `path` of many names at once. This is faster for bare file names."""
        likeliest, indexes = self._lookups.get("") or self._lookup_for("")
        if indexes:
            prefix, index = indexes[0]
            return [
                prefix + stored if (stored := index.get(name)) else self.path(name)
                for name in written
            ]
        return [
            self.path(name) if "/" in name or "\\" in name else likeliest + name for name in written
        ]

    def _look(self, written: str) -> tuple[str, bool]:
        folder, _, name = written.replace("\\", "/").rpartition("/")
        likeliest, indexes = self._lookups.get(folder) or self._lookup_for(folder)
        for prefix, index in indexes:
            if found := index.get(name) or index.get(folded(name)):
                return prefix + found, True
        return likeliest + name, False

    def _lookup_for(self, folder: str) -> tuple[str, list[tuple[str, dict[str, str]]]]:
        """Return where a written folder most likely is, and the path and names of each real
        match.
        """
        real = self._real_folders(folder)
        indexes = [(f"{path}{os.sep}", index) for path in real if (index := self._index(path))]
        literal = f"{os.path.normpath(self._bases[0] / folder)}{os.sep}"
        is_near = indexes and indexes[0][0].endswith(f"{folder}/".replace("/", os.sep))
        self._lookups[folder] = indexes[0][0] if is_near else literal, indexes
        return self._lookups[folder]

    def _real_folders(self, folder: str) -> list[Path]:
        """The real folders that match the longest ending of a written folder."""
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
