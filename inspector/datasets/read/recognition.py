"""Tells which format a file or folder is in, and which files hold its labels."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from inspector.common.errors import DatasetError
from inspector.datasets.files import HEAD_BYTES, Files
from inspector.datasets.formats import FORMATS
from inspector.datasets.formats.coco.read import OTHER_TASKS
from inspector.datasets.formats.masks import layout as masks
from inspector.datasets.formats.yolo.layout import CONFIG_SUFFIXES, label_folders
from inspector.datasets.read.guard import refuse_pixel_rows
from inspector.datasets.read.lines import is_image_list
from inspector.datasets.read.locating import DICOM_SUFFIXES, any_split, refuse_dicom
from inspector.datasets.read.reading import some_of
from inspector.structures.images import IMAGE_SUFFIXES

_SAMPLE = 24  # files of one suffix that are read to tell the format of a whole folder
_NOT_LABELS = ("readme", "license", "licence", "requirements", "classes.", "_classes.", "notes.")


class Labels(NamedTuple):
    """The label files at a path."""

    format: str
    files: list[Path]
    passed_over: Mapping[str, list[Path]] = {}  # label files of less preferred formats, by format


def recognise(path: Path, files: Files, chosen: str | None) -> tuple[str, list[Path]]:
    """The format's name and its label files. `chosen` is the format that the user named."""
    return find_labels(path, files, chosen)[:2]


def find_labels(path: Path, files: Files, chosen: str | None) -> Labels:
    """Find the format and the label files at a path, and any label files that are passed over."""
    if chosen is not None and chosen not in FORMATS:
        raise DatasetError(f"there is no format {chosen!r}; choose from {', '.join(FORMATS)}")
    files.require(path)
    if chosen == "masks":
        if not (found := masks.find(path, files)):
            raise DatasetError(f"{path} holds no masks, in masks/ or as NAME_mask.png")
        return Labels(chosen, found)
    if files.is_folder(path):
        return _recognise_folder(path, files, chosen)
    return Labels(*_recognise_file(path, files, chosen))


def _recognise_file(path: Path, files: Files, chosen: str | None) -> tuple[str, list[Path]]:
    if not (head := files.text(path, HEAD_BYTES)).strip():
        raise DatasetError(f"{path} is empty")
    if name := chosen or _format_of(path, files, list(FORMATS)):
        return name, [path]
    if path.name.lower().endswith(IMAGE_SUFFIXES):
        return "images", []
    if path.suffix.lower() in DICOM_SUFFIXES:
        raise DatasetError(f"{path} is a DICOM file, which is not read; convert it to PNG or TIFF")
    if path.suffix.lower() in (".csv", ".tsv") and not is_image_list(head):
        return "csv", [path]  # its reader says which columns it needs
    if path.suffix.lower() == ".json":
        return "coco", [path]  # its reader gives the clearest error
    if path.suffix.lower() in CONFIG_SUFFIXES or is_image_list(head):
        return "yolo", [path]
    if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise DatasetError(f"{path} is an archive; unpack it and open the folder")
    refuse_pixel_rows(path, head)
    raise DatasetError(f"{path} is in none of the known formats: {', '.join(FORMATS)}")


def labels_beside(config: Path, files: Files) -> tuple[str, list[Path]] | None:
    """Find DOTA files or masks beside a `data.yaml` that led to no YOLO labels.

    Returns None if none.
    """
    if config.suffix.lower() in CONFIG_SUFFIXES:
        with suppress(DatasetError):
            if (found := recognise(config.parent, files, None))[0] in ("dota", "masks"):
                return found
    return None


def _recognise_folder(top: Path, files: Files, chosen: str | None) -> Labels:
    names = [chosen] if chosen else list(FORMATS)
    suffixes = tuple(sorted({suffix for name in names for suffix in FORMATS[name].suffixes}))
    found: dict[str, list[Path]] = defaultdict(list)
    unclaimed: list[Path] = []
    for group in _groups(top, files, suffixes):
        claims = _claims(group, files, names)
        for name, paths in claims.items():
            found[name] += paths
        claimed = {path for paths in claims.values() for path in paths}
        unclaimed += [path for path in group if path not in claimed]
    if any(not path.name.startswith(OTHER_TASKS) for path in found.get("coco", ())):
        found.pop("coco-panoptic", None)
    elif "coco-panoptic" in found:
        found.pop("coco", None)
    # A `data.yaml` lies beside labels of other formats too, and beside none.
    settings = found.get("yolo", ())
    if not chosen and all(path.suffix.lower() in CONFIG_SUFFIXES for path in settings):
        others = found.keys() - {"yolo"}
        if any(not FORMATS[name].rank for name in others):
            found.pop("yolo", None)
        elif all(FORMATS[name].rank > 1 for name in others):  # a tool's masks repeat its export
            pictures = masks.find(top, files)
            if pictures and (not others or masks.looks_like_a_mask(files, pictures[0])):
                return Labels("masks", pictures, {name: found[name] for name in sorted(others)})
    if found:
        return first_in_rank(top, found, unclaimed)
    has_images = any(files.names(folder, IMAGE_SUFFIXES) for folder in files.walk(top))
    if files.hides_exports and not has_images:  # perhaps it holds exports alone
        files.hides_exports = False
        return _recognise_folder(top, files, chosen)
    if chosen != "images" and has_images and (beside := _labels_of_images(top, files, chosen)):
        return beside
    if chosen and (unclaimed or chosen == "images"):
        return Labels(chosen, unclaimed)
    if chosen:
        raise DatasetError(f"{top} holds no {chosen} label file ({', '.join(suffixes)})")
    if not has_images:
        refuse_dicom(files, files.walk(top))
        raise DatasetError(f"{top} holds no images, and no labels in a known format")
    return Labels("images", [])


def first_in_rank(top: Path, found: Mapping[str, list[Path]], unclaimed: list[Path]) -> Labels:
    """Choose the format with the lowest `rank` among those `found`. A tie raises `DatasetError`."""
    lowest = min(FORMATS[name].rank for name in found)
    first, *others = (name for name in found if FORMATS[name].rank == lowest)
    if others:
        raise several_formats(top, {name: found[name] for name in (first, *others)})
    paths = found[first] + _lookalikes(found[first], unclaimed, FORMATS[first].per_image_suffixes)
    return Labels(first, paths, {name: found[name] for name in found if name != first})


def several_formats(top: Path, found: Mapping[str, list[Path]]) -> DatasetError:
    """The error for a folder that holds labels in several formats. `found` has each one's files."""
    places = [
        f"{name} ({os.path.relpath(_common(paths), top.parent)})" for name, paths in found.items()
    ]
    return DatasetError(
        f"{top} holds labels in several formats: {some_of(places)};"
        f" open one file or folder of labels, or name a format, as in --format {next(iter(found))}"
    )


def _labels_of_images(top: Path, files: Files, chosen: str | None) -> Labels | None:
    """Find the labels of an opened folder such as `train/images`, in the matching
    `train/labels`.
    """
    for twin in label_folders(files, top):
        suffixes = FORMATS[chosen or "yolo"].per_image_suffixes
        paths = [path for group in _groups(twin, files, suffixes) for path in group]
        if any(files.head(path).strip() for path in paths):
            claims = _claims(paths, files, [chosen] if chosen else list(FORMATS))
            return Labels(next(iter(claims), chosen or "yolo"), paths)
    return None


def _groups(top: Path, files: Files, suffixes: tuple[str, ...]) -> Iterator[list[Path]]:
    """Yield the files that may be labels, in groups of one folder and one suffix."""
    for folder in files.walk(top):
        groups = defaultdict(list)
        for name in files.names(folder, suffixes):
            if not name.lower().startswith(_NOT_LABELS):
                groups[name.lower().rpartition(".")[2]].append(folder / name)
        yield from groups.values()


def _claims(group: list[Path], files: Files, names: list[str]) -> dict[str, list[Path]]:
    """Assign a group of files, of one folder and suffix, to the formats that recognise them."""
    sample = group[:: len(group) // _SAMPLE + 1]
    verdicts = {path: _format_of(path, files, names) for path in sample}
    votes = Counter(name for name in verdicts.values() if name)
    suffix = group[0].suffix.lower()
    if votes["totaltext"]:  # its files that hold only quadrilaterals look like ICDAR's
        votes["totaltext"] += votes.pop("icdar", 0)
    for name, _ in votes.most_common(1):
        if suffix in FORMATS[name].per_image_suffixes:
            return {name: group}
    if len(sample) < len(group):  # most may be empty, or each may be a dataset of its own
        verdicts = {path: _format_of(path, files, names) for path in group}
    claims = defaultdict(list)
    for path, verdict in verdicts.items():
        if verdict and suffix in FORMATS[verdict].per_image_suffixes:
            return {verdict: group}
        if verdict:
            claims[verdict].append(path)
    return claims


def _format_of(path: Path, files: Files, names: list[str]) -> str | None:
    head = files.head(path)
    fitting = (name for name in names if path.name.lower().endswith(FORMATS[name].suffixes))
    return next((name for name in fitting if FORMATS[name].recognises(path, head)), None)


def _lookalikes(
    paths: list[Path], unclaimed: list[Path], per_image_suffixes: tuple[str, ...]
) -> list[Path]:
    """Find the unrecognised files that lie where labels would, so that the reader reports them.

    They are usually empty or broken: `labels/val/*.txt` beside `labels/train`, or `val.json` beside
    `train.json`.
    """
    folders = {path.parent for path in paths if path.suffix.lower() in per_image_suffixes}
    names = {folder.name for folder in folders}
    parents = {folder.parent for folder in folders if "label" in folder.parent.name.lower()}
    patterns = set() if per_image_suffixes else {any_split(str(path)) for path in paths}
    return [
        path
        for path in unclaimed
        if (
            (path.parent.name in names or path.parent.parent in parents)
            and path.suffix.lower() in per_image_suffixes
        )
        or (patterns and any_split(str(path)) in patterns)
    ]


def _common(paths: list[Path]) -> Path:
    return next(p for p in (paths[0], *paths[0].parents) if paths[-1].is_relative_to(p))
