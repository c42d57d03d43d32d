"""Pairs label files with the images of the same name, for formats with one file per image."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TypeVar

import cv2

from inspector.common.errors import DatasetError
from inspector.datasets.files import FOLDERS, MAX_DEPTH, AnyPath, folded
from inspector.datasets.read.locating import (
    IMAGE_FOLDERS,
    PICTURE_FOLDER,
    UPLOAD_PREFIX,
    holds_maps,
    is_split,
    split_named,
)
from inspector.datasets.read.reading import Reading
from inspector.datasets.schema import NO_ROW
from inspector.structures.images import IMAGE_SUFFIXES, decode_image

_LABEL_PREFIX = re.compile(r"^(?:poly_)?gt_")
_CITYSCAPES_END = re.compile(r"_gt(?:fine|coarse)_polygons$")
# The label folders to pass over: DOTA's upright copies of its boxes, and Cityscapes' coarse ones.
_LESSER_LABELS = re.compile(r"hbb|task2|reclabel|coarse", re.IGNORECASE)
_SAME_PICTURE = 24  # grey levels by which a picture's thumbnail may differ from its JPEG copy's

Document = TypeVar("Document")


def stem_of(name: str) -> str:
    """What an image and its label file share: "a" for "A.png", "a.txt" and "a.png.txt"."""
    stem = folded(name).rpartition(".")[0]
    return stem.rpartition(".")[0] if stem.endswith(IMAGE_SUFFIXES) else stem


def stems_for(label: str) -> tuple[str, ...]:
    """The stems that the image of this label file may have, the likeliest first."""
    stem = stem_of(label)
    return (
        folded(label).rpartition(".")[0],
        stem,
        _CITYSCAPES_END.sub("_leftimg8bit", _LABEL_PREFIX.sub("", stem).removesuffix(".lines")),
        UPLOAD_PREFIX.sub("", stem),
    )


class Namesakes:
    """Finds images that differ only in suffix: `a.txt` could label either `a.png` or `a.jpg`."""

    def __init__(self, reading: Reading) -> None:
        self._files = reading.files
        self._shared: dict[str, dict[str, list[str]]] = {}  # by folder, the names that share a stem

    def of(self, label: AnyPath, image: str) -> list[str]:
        """The images besides `image` that a label file's name fits.

        Copies of `image` do not count.
        """
        folder, _, name = image.rpartition(os.sep)
        if folder not in self._shared:
            by_stem = defaultdict(list)
            for file_name in self._files.names(folder, IMAGE_SUFFIXES):
                by_stem[folded(file_name).rpartition(".")[0]].append(file_name)
            self._shared[folder] = {
                stem: namesakes for stem, namesakes in by_stem.items() if namesakes[1:]
            }
        if not (shared := self._shared[folder]):
            return []
        names = shared.get(folded(Path(label).stem), ())
        others = [f"{folder}{os.sep}{namesake}" for namesake in names if namesake != name]
        return [other for other in others if self._differ(image, other)]

    def _differ(self, *paths: str) -> bool:
        try:
            return not look_alike(*map(self._files.read, paths))
        except DatasetError:
            return False


def look_alike(*contents: bytes) -> bool:
    """Whether two image files show the same picture. Raises if one cannot be decoded."""
    pictures = (decode_image(content, shrink=4) for content in contents)
    one, other = (cv2.resize(pixels, (16, 16), interpolation=cv2.INTER_AREA) for pixels in pictures)
    return bool(cv2.absdiff(one, other).max() <= _SAME_PICTURE)


def report_rivals(
    reading: Reading, label: AnyPath, image: int, path: str, rivals: list[str]
) -> None:
    """Report that a label file fits several different pictures, and mark the image as unparsed."""
    cause = f"{path} or to {rivals[0]}, which are different pictures, so neither gets its objects"
    reading.report("ambiguous-image", f"{label} could belong to {cause}", image)
    reading.unparsed.add(image)


class Pairing:
    """Finds the image of each label file among the folders around them."""

    def __init__(self, reading: Reading, labels: list[Path]) -> None:
        self._reading = reading
        self._stems: dict[Path, dict[str, str]] = {}  # each image folder's file names
        self._related: dict[Path | str, list[Path]] = defaultdict(list)  # by parent, and by name
        self._taken: set[str] = set()
        self._namesakes = Namesakes(reading)
        self._splits: dict[str, str] = {}  # of the image folders in use
        # A lone label file may lie anywhere, even in a home folder, so look only close to it.
        self._depth = MAX_DEPTH if reading.request.path == reading.top else 2
        wanted: dict[Path, set[str]] = defaultdict(set)
        for label in labels:
            wanted[label.parent].update(stems_for(label.name))
        self._wanted = wanted
        self._suffixes = tuple(sorted({label.suffix.lower() for label in labels[:100]}))
        self._label_splits = set(map(reading.split_of, wanted))
        self._survey(reading.request.images or reading.top)
        # The user may have opened the folder of labels itself, such as `labels/train`.
        for above in () if reading.request.images else reading.top.parents[:2]:
            if self._holding(self._stems, set().union(*wanted.values())):
                break
            for name in reading.files.names(above, FOLDERS):
                if PICTURE_FOLDER.search(name.lower()):
                    self._survey(above / name)
            if not self._stems and "label" in reading.top.name.lower():  # as `Label` among images
                self._survey(above, depth=0)
        self._found = {folder: self._match(folder, stems) for folder, stems in wanted.items()}

    def find(self, label: Path) -> str | None:
        found = self._found[label.parent]
        return next((found[stem] for stem in stems_for(label.name) if stem in found), None)

    def rivals(self, label: Path, image: str) -> list[str]:
        """The other pictures that a label file's name fits just as well as `image`."""
        return self._namesakes.of(label, image)

    def expected(self, label: Path) -> str:
        """The path to give the image of a label file, if that image was not found."""
        other = next(iter(self._found[label.parent].values()), None)
        home = Path(other).parent if other else self._reading.request.images or label.parent
        name = re.sub(r"_gt\w+_polygons$", "_leftImg8bit.png", _LABEL_PREFIX.sub("", label.stem))
        return str(home / name) + ("" if name.lower().endswith(IMAGE_SUFFIXES) else ".jpg")

    def take(self, label: Path, image: str) -> str:
        """Mark an image as labelled, and return its split."""
        folder = image.rpartition(os.sep)[0]
        split = self._reading.split_of(label.parent) or self._reading.split_of(Path(folder))
        self._taken.add(image)
        self._splits.setdefault(folder, split)
        return split

    def one_version(self, labels: list[Path]) -> list[Path]:
        """Keep one label file per image, where several folders of a split label the same images.

        A download of DOTA or Cityscapes holds several versions of its labels.
        """
        folders = sorted(self._wanted, key=lambda f: (bool(_LESSER_LABELS.search(str(f))), f))
        by_folder = defaultdict(list)
        for label in labels:
            by_folder[label.parent].append(label)
        owners: dict[tuple[str, str], Path] = {}
        repeats: set[Path] = set()
        for folder in folders if len(folders) > 1 else ():
            split, preferred = self._reading.split_of(folder), folder
            for label in by_folder[folder]:
                image = self.find(label)
                if image and (owner := owners.setdefault((image, split), folder)) != folder:
                    repeats.add(label)
                    preferred = owner
            if preferred != folder:
                cause = f"labels the same images as {preferred}; to read it instead, open it alone"
                self._reading.report("unused-record", f"{folder} {cause}")
        return [label for label in labels if label not in repeats]

    def unlabelled(self) -> Iterator[tuple[str, str]]:
        """Yield the path and split of each image that has no label file, in the folders in use.

        Nothing is yielded if a single label file was opened.
        """
        reading = self._reading
        for folder, split in self._splits.items() if reading.request.path == reading.top else ():
            for name in reading.files.names(folder, IMAGE_SUFFIXES):
                if (path := f"{folder}{os.sep}{name}") not in self._taken:
                    yield path, split

    def add_unlabelled(self, split_of: Callable[[str], str] = lambda path: "") -> None:
        reading = self._reading
        for path, split in self.unlabelled():
            reading.add_image(path, *reading.size_of(path), split=split_of(path) or split)

    def _survey(self, top: Path, depth: int = MAX_DEPTH) -> None:
        for folder in self._reading.files.walk(top, min(depth, self._depth)):
            names = self._reading.files.names(folder, IMAGE_SUFFIXES)
            if names and folder not in self._stems:
                stems = {folded(name).rpartition(".")[0]: name for name in reversed(names)}
                self._stems[folder] = stems | {folded(name): name for name in names}
                self._related[folder.parent].append(folder)
                self._related[folder.name].append(folder)

    def _holding(self, homes: Iterable[Path], stems: set[str]) -> list[Path]:
        """The image folders among `homes` that have an image with one of these stems."""
        return [home for home in homes if not self._stems[home].keys().isdisjoint(stems)]

    def _is_taken(self, home: Path, folder: Path) -> bool:
        """Whether the images in `home` are labelled by another folder than `folder`."""
        reading = self._reading
        split = reading.split_of(home)
        if folder.name == home.name:
            return False
        if split and not reading.split_of(folder) and split in self._label_splits:
            return True
        mirrors = {folder.parent / home.name, home.parent / folder.name} - {folder}
        if not is_split(home.name):  # labels that were also copied beside their images
            mirrors.discard(home)
        names = (name for other in mirrors for name in reading.files.names(other, self._suffixes))
        return not self._wanted[folder].isdisjoint(map(stem_of, names))

    def _match(self, folder: Path, stems: set[str]) -> dict[str, str]:
        """Map each of `stems`, which the label files in `folder` ask for, to the path of its
        image.
        """
        split = self._reading.split_of(folder) or split_named(folder.name)

        def distance(home: Path) -> tuple[bool, int]:
            return holds_maps(home), len(set(home.parts) ^ set(folder.parts))

        # Splits and sequences reuse file names, so only the nearest folders can be meant.
        homes = self._holding(self._stems.keys() & {folder}, stems)
        related = chain(self._related[folder.parent], self._related[folder.name])
        for candidates in related, self._stems:
            if not homes or (folder not in homes and all(map(holds_maps, homes))):
                fitting = (
                    h for h in candidates if not split or self._reading.split_of(h) in ("", split)
                )
                homes = [h for h in self._holding(fitting, stems) if not self._is_taken(h, folder)]
        nearest = min(map(distance, homes), default=None)
        found: dict[str, str] = {}
        for home in sorted(homes, key=lambda home: (home.name not in IMAGE_FOLDERS, home)):
            if distance(home) == nearest:
                for stem in sorted(self._stems[home].keys() & stems):
                    found.setdefault(stem, f"{home}{os.sep}{self._stems[home][stem]}")
        return found


def paired_images(reading: Reading, labels: list[Path]) -> Iterator[tuple[int, Path]]:
    """Add each label file's image, and yield its row with the file.

    Unlabelled images are added last.
    """
    pairing = Pairing(reading, labels)
    for label in pairing.one_version(labels):
        path = pairing.find(label) or pairing.expected(label)
        split = pairing.take(label, path)
        if not (rivals := pairing.rivals(label, path)):
            yield (
                reading.add_image(path, *reading.size_of(path), split=split, label_file=label),
                label,
            )
        for candidate in [path, *rivals] if rivals else ():
            image = reading.add_image(
                candidate, *reading.size_of(candidate), split=pairing.take(label, candidate)
            )
            report_rivals(reading, label, image, candidate, [path] if candidate != path else rivals)
    pairing.add_unlabelled()


def labelled_lines(reading: Reading, labels: list[Path]) -> Iterator[tuple[int, Path, int, str]]:
    """Add the images, and yield the image row, label file, line number and text of each label
    line.
    """
    for image, label in paired_images(reading, labels):
        for number, line in reading.lines(label, image):
            yield image, label, number, line


def documents(
    reading: Reading,
    pairing: Pairing,
    labels: list[Path],
    parse: Callable[[Reading, Path], Document],
    split_of: Callable[[str], str] = lambda path: "",
) -> Iterator[tuple[Path, Document]]:
    """Parse each label file, and yield it with its content.

    A file that cannot be parsed is reported, and its image is marked as unparsed. If no file can be
    parsed, the error is raised.
    """
    failures = 0
    for label in labels:
        try:
            document = parse(reading, label)
        except DatasetError as error:
            if (failures := failures + 1) == len(labels):
                raise
            image = NO_ROW
            if path := pairing.find(label):
                split = pairing.take(label, path)
                split = split_of(str(label)) or split
                size = reading.size_of(path)
                image = reading.add_image(path, *size, split=split, label_file=label)
                reading.unparsed.add(image)
            reading.report("bad-record", f"{error}, so its objects are unknown", image)
        else:
            yield label, document
