"""Where a YOLO dataset keeps things: what its YAML file names, and each image's label file."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from inspector.common.errors import DatasetError
from inspector.datasets.files import FOLDERS, Files, folded
from inspector.datasets.formats.yolo.rows import RowLayout
from inspector.datasets.keypoints import skeleton_of, whole_numbers
from inspector.datasets.read.locating import UPLOAD_PREFIX, descend, parts_of, split_named
from inspector.datasets.read.markup import read_yaml
from inspector.datasets.read.numbering import MOST_CLASSES
from inspector.datasets.read.pairing import stem_of
from inspector.datasets.read.reading import NOT_UTF8, Reading, is_number, quoted, some_of
from inspector.structures.images import IMAGE_SUFFIXES
from inspector.structures.skeleton import MAX_KEYPOINTS, Skeleton

CONFIG_SUFFIXES = (".yaml", ".yml")

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
_NOTHING = ("", "null", "~", "None")
_LONGEST_PATH = 4096


class YoloConfig:
    """The settings in a `data.yaml`: splits, class names and keypoints."""

    def __init__(self, reading: Reading, path: Path, keys: object = None) -> None:
        """Read the file at `path`, unless its `keys` are given, as they are for an NDJSON
        header.
        """
        self._reading = reading
        self.path = path
        keys = read_yaml(reading, path) if keys is None else keys
        self._keys: dict[str, Any] = keys if isinstance(keys, dict) else {}
        self._root = self._text("path")

    @classmethod
    def choose(cls, reading: Reading, paths: list[Path]) -> YoloConfig:
        if len(paths) > 1:
            names = some_of([str(path.relative_to(reading.top)) for path in paths])
            raise DatasetError(f"{reading.top} holds several YOLO files: {names}; open one of them")
        config = cls(reading, paths[0])
        if not any(map(config._keys.get, split_keys(config._keys))):
            raise DatasetError(f"{paths[0]} names no train, val or test images; open its folder")
        return config

    @classmethod
    def nearby(cls, reading: Reading, folders: list[Path]) -> YoloConfig | None:
        """Find a `data.yaml` in these folders, to take class names and keypoints from, but no
        images.
        """
        for folder in folders:
            for name in reading.files.names(folder, _USUAL_NAMES):
                return cls(reading, folder / name)
        return None

    def names(self) -> dict[int, str]:
        names, count = self._keys.get("names"), self._text("nc")
        if not names:
            usable = is_number(count) and float(count) <= MOST_CLASSES
            return {number: str(number) for number in range(int(float(count)) if usable else 0)}
        if isinstance(names, list):
            names = {str(number): name for number, name in enumerate(names)}
        if not isinstance(names, dict) or not all(
            is_number(key) and isinstance(name, str) for key, name in names.items()
        ):
            cause = "names must be a list of names, or a mapping from number to name"
            raise DatasetError(f"{self.path}: {cause}")
        if any("\ufffd" in name for name in names.values()):
            self._reading.report("bad-record", f"{self.path}, names: {NOT_UTF8}")
        return {int(float(key)): name.strip() or key for key, name in names.items()}

    def other_keys(self) -> dict[str, Any]:
        read = {*split_keys(self._keys), "names", "nc", "path", "task"}
        read |= (
            {"kpt_shape", "kpt_names", "flip_idx", "skeleton"} if self.keypoint_shape() else set()
        )
        return {key: value for key, value in self._keys.items() if key not in read}

    @property
    def task(self) -> str:
        return self._text("task")

    def keypoint_shape(self) -> tuple[int, int] | None:
        """The number of keypoints and of values per keypoint, or None if `kpt_shape` is not set."""
        if not (written := self._keys.get("kpt_shape")) or written in _NOTHING:
            return None
        match whole_numbers(written):
            case (count, 2 | 3 as each) if 0 < count <= MAX_KEYPOINTS:
                return count, each
        raise DatasetError(
            f"{self.path}: kpt_shape must be [keypoints, 2] or [keypoints, 3], with at most"
            f" {MAX_KEYPOINTS:,} keypoints, not {quoted(written)}"
        )

    def row_layout(self) -> RowLayout | None:
        """The layout of the label lines, if `kpt_shape` declares it."""
        shape = self.keypoint_shape()
        return RowLayout(shape[0] * shape[1], False, shape[1] == 3) if shape else None

    def skeleton(self, number: int, name: str, count: int) -> Skeleton:
        """The skeleton of one class.

        `kpt_names` and `skeleton` are lists, or map classes to lists.
        """
        names, edges = (
            written.get(str(number), written.get(name)) if isinstance(written, dict) else written
            for written in map(self._keys.get, ("kpt_names", "skeleton"))
        )
        if not isinstance(names, list) or len(names) != count:
            names = list(range(count))
        keys = {"keypoints": names, "skeleton": edges, "flip_idx": self._keys.get("flip_idx")}
        return skeleton_of(keys) or Skeleton.numbered(count)

    def images(self) -> Iterator[tuple[str, str]]:
        """Yield the path and split of each image.

        A folder that two splits name is read only once.
        """
        reading = self._reading
        owners = dict[Path, str]()
        done = set[Path]()
        wanted = split_named(reading.request.split or "")
        places = list(self._places())
        # A shared folder goes to the split that was asked for, or else to the one in its name.
        for split, place, _ in sorted(
            places, key=lambda entry: (entry[0] != wanted, entry[0] != split_named(entry[1].name))
        ):
            owners.setdefault(place, split)
        for split, place, where in places:
            if owners[place] != split or place in done:
                cause = f"as {owners[place]} does, so those images count only as {owners[place]}"
                reading.report("split-leak", f"{where}, {cause}")
                continue
            done.add(place)
            if not (paths := list(self._images_at(place))):
                reading.report("missing-split", f"{where}, which holds no images")
            yield from ((path, split) for path in paths)

    def _places(self) -> Iterator[tuple[str, Path, str]]:
        """Yield the split, the folder or list, and a description for messages, of each entry that
        exists.
        """
        earlier: dict[Path, str] = {}
        for key in split_keys(self._keys):
            entries = self._keys.get(key) or []
            for entry in entries if isinstance(entries, list) else [entries]:
                if entry in _NOTHING:
                    continue
                place = self._resolve(entry) if isinstance(entry, str) else None
                # If `holdout/images` is missing, its ending `images` must not lead to the training
                # images.
                entry_parts = (
                    tuple(part for part in parts_of(entry) if part != "..") if place else ()
                )
                if place and place.parts[-len(entry_parts) :] != entry_parts:
                    taken = (
                        other.is_relative_to(place) and text != entry
                        for other, text in earlier.items()
                    )
                    place = None if any(taken) else place
                where = f"{self.path}: {key} names {quoted(entry)}"
                if place:
                    earlier[place] = entry
                    yield split_named(key), place, where
                else:
                    self._reading.report("missing-split", f"{where}, which does not exist")

    def _text(self, key: str) -> str:
        value = self._keys.get(key)
        return value if isinstance(value, str) and value not in _NOTHING else ""

    def _images_at(self, place: Path) -> Iterator[str]:
        files = self._reading.files
        if files.is_file(place):
            yield from listed_images(self._reading, place)
        for folder in files.walk(place):
            yield from (f"{folder}{os.sep}{name}" for name in files.names(folder, IMAGE_SUFFIXES))

    def _resolve(self, entry: str) -> Path | None:
        """The folder or list that an entry means."""
        files = self._reading.files
        fits = len(self._root) + len(entry) <= _LONGEST_PATH
        for home, parts in self._readings_of(entry) if fits else ():
            if folder := descend(files, home, parts):
                return folder
            if (folder := descend(files, home, parts[:-1])) and files.is_file(folder / parts[-1]):
                return folder / parts[-1]
        return None

    def _readings_of(self, entry: str) -> list[tuple[Path, list[str]]]:
        """The paths that an entry may mean, as (start, parts), the likeliest first.

        It is tried as written, and then without its first folders, in case it is from another
        machine.
        """
        here, chosen = self.path.parent, self._reading.request.images
        root = parts_of(self._root)
        entry_parts = parts_of(entry)
        written = Path(self._root, entry)
        # A tail must keep the split's name, or a missing `test/images` would become `images`.
        split = split_named(*reversed(entry_parts))
        tails = [
            entry_parts[n:]
            for n in range(1, len(entry_parts))
            if split_named(*reversed(entry_parts[n:])) == split
        ]
        rooted = [[*root[n:], *entry_parts] for n in range(len(root) + 1)]
        # Roboflow writes `../train/images` for a folder beside the file.
        relative = tails + rooted if entry_parts[:1] == [".."] and not root else rooted + tails
        readings = [(chosen, parts) for parts in relative] if chosen else []
        if written.is_absolute():
            readings.append((Path(written.anchor), list(written.parts[1:])))
        readings += [(here, parts) for parts in relative]
        return readings + [
            (up / "datasets", [*root[-1:], *entry_parts]) for up in (here, here.parent)
        ]


class LabelFiles:
    """Finds each image's label file: in the matching folder under `labels`, or beside the image."""

    def __init__(self, reading: Reading) -> None:
        self._files = reading.files
        self._moved = reading.request.images, reading.top
        self._indexes: dict[str, dict[str, str]] = {}  # text, since a `Path` is slow to make

    def of(self, folder: str, name: str) -> str | None:
        if folder not in self._indexes:
            self._indexes[folder] = {
                key: f"{home}{os.sep}{label}"
                for home in map(str, (Path(folder), *self._mirror(Path(folder))))
                for label in self._files.names(home, (".txt",))
                for key in (folded(label[:-4]), label[:-4])
            }
            self._add_uploads(folder)
        index, stem = self._indexes[folder], name.rpartition(".")[0]
        return (
            index.get(name) or index.get(stem) or index.get(folded(stem)) or index.get(folded(name))
        )

    def orphans(self) -> Iterator[str]:
        """Yield the label files that have no image, in the folders that were used."""
        for folder, index in self._indexes.items():
            names = self._files.names(folder, IMAGE_SUFFIXES)
            stems = {folded(name.rpartition(".")[0]) for name in names} | {"classes", "readme"}
            stems.update(map(folded, names))
            used = {path for key, path in index.items() if folded(key) in stems}
            yield from (path for path in dict.fromkeys(index.values()) if path not in used)

    def _add_uploads(self, folder: str) -> None:
        """Let Label Studio's `0d9c41f7-a.txt` label `a.jpg`, unless an image has its whole name."""
        index = self._indexes[folder]
        if prefixed := list(filter(UPLOAD_PREFIX.match, index)):
            stems = set(map(stem_of, self._files.names(folder, IMAGE_SUFFIXES)))
            for key in prefixed:
                if folded(key) not in stems:
                    index.setdefault(UPLOAD_PREFIX.sub("", key), index[key])

    def _mirror(self, folder: Path) -> Iterator[Path]:
        images, top = self._moved
        if images and folder.is_relative_to(images):  # the labels stayed with the YAML file
            inner = [
                "labels" if part == "images" else part for part in folder.relative_to(images).parts
            ]
            yield top.joinpath(*inner) if "labels" in inner else top.joinpath("labels", *inner)
        yield from label_folders(self._files, folder)


def label_folders(files: Files, folder: Path) -> Iterator[Path]:
    """Yield the label folders for an image folder: its path with `labels` in place of `images`."""
    for above in (folder, *folder.parents):
        if above.name.lower() in ("images", "jpegimages"):
            for name in reversed(files.names(above.parent, FOLDERS)):
                if name.lower() in ("labels", "labels_with_ids"):
                    yield above.parent / name / folder.relative_to(above)
            return


def split_keys(keys: Iterable[str]) -> list[str]:
    """The keys that name a split's images, train first. CVAT writes `Train` and `Validation`."""
    written = {key.lower(): key for key in sorted(keys)}  # `train` prevails over `Train`
    return [written[key] for key in _SPLIT_KEYS if key in written]


def listed_images(reading: Reading, path: Path) -> list[str]:
    """The images that a text file names, one a line."""
    written = [line for _, line in reading.lines(path) if not line.startswith("#")]
    return list(map(reading.locator(path, written[:8]).path, written))
