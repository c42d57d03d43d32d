"""Tells which format a file or folder is in, and which files hold its labels."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from inspector.common.errors import DatasetError
from inspector.datasets.files import HEAD_BYTES, Files
from inspector.datasets.formats import FORMATS
from inspector.datasets.formats.coco.read import OTHER_TASKS
from inspector.datasets.formats.masks import layout as masks
from inspector.datasets.formats.yolo.layout import CONFIG_SUFFIXES
from inspector.datasets.io.lines import IMAGE_END, is_image_list
from inspector.datasets.io.locating import any_split
from inspector.datasets.io.pairing import stem_of, stems_for
from inspector.datasets.reading import some_of
from inspector.structures.images import IMAGE_SUFFIXES

_SAMPLE = 24  # files of one suffix that speak for a larger folder
_LABEL_NAME = re.compile(
    r"annotation|instances|(?:label|label_data|^data)s?\.(?:json|xml|csv|ya?ml)|(?:train|val|test).*json"
    r"|(?<![a-z])(?:gt|bbx|b?box(?:es)?|annos?|ground.?truths?|landmarks?|keypoints?)(?![a-z])"
    r"|\.(?:odgt|geojson|tfrecords?|record)$"
)
# A key or column of shapes, as Label Studio, VIA and tables have, or an image's name and a box.
_SHAPES = re.compile(
    r'(?im)(?:^|[,;\t"])(?:b?box(?:es)?|x_?min|regions|transcription|(?:rectangle|polygon)labels)(?:[,;\t"\r]|$)'
    rf'|{IMAGE_END}(?:[\s,;"]++[-\d.]++){{4}}'
)
# Of label files that no format reads.
_OTHER_SUFFIXES = (
    *(".odgt", ".geojson", ".ndjson", ".tfrecord", ".tfrecords", ".record", ".mat", ".pkl", ".h5"),
    *(".npy", ".npz", ".xls", ".xlsx", ".shp", ".pts", ".ann", ".gt", ".label", ".idl", ".al"),
)
_NOT_LABELS = ("readme", "license", "licence", "requirements", "classes.", "_classes.", "notes.")


def recognise(path: Path, files: Files, chosen: str | None) -> tuple[str, list[Path]]:
    """The format's name and its label files. `chosen` is the format that the user named."""
    if chosen is not None and chosen not in FORMATS:
        raise DatasetError(f"there is no format {chosen!r}; choose from {', '.join(FORMATS)}")
    files.require(path)
    if chosen == "masks":
        if not (found := masks.find(path, files)):
            raise DatasetError(f"{path} holds no masks, in masks/ or as NAME_mask.png")
        return chosen, found
    if files.is_folder(path):
        return _recognise_folder(path, files, chosen)
    if not (head := files.text(path, HEAD_BYTES)).strip():
        raise DatasetError(f"{path} is empty")
    if name := chosen or _format_of(path, files, list(FORMATS)):
        return name, [path]
    if path.name.lower().endswith(IMAGE_SUFFIXES):
        return "images", []
    if path.suffix.lower() == ".json":
        return "coco", [path]  # its reader says best what is amiss
    if path.suffix.lower() in CONFIG_SUFFIXES or is_image_list(head):
        return "yolo", [path]
    if path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        raise DatasetError(f"{path} is an archive; unpack it and open the folder")
    raise DatasetError(f"{path} is in none of the known formats: {', '.join(FORMATS)}")


def labels_beside(config: Path, files: Files) -> tuple[str, list[Path]] | None:
    """For a `data.yaml` that leads to no YOLO line: the DOTA files or masks beside it."""
    if config.suffix.lower() in CONFIG_SUFFIXES:
        with suppress(DatasetError):
            if (found := _recognise_folder(config.parent, files, None))[0] in ("dota", "masks"):
                return found
    return None


def _recognise_folder(top: Path, files: Files, chosen: str | None) -> tuple[str, list[Path]]:
    names = [chosen] if chosen else list(FORMATS)
    suffixes = tuple(sorted({suffix for name in names for suffix in FORMATS[name].suffixes}))
    found: dict[str, list[Path]] = defaultdict(list)
    strangers: list[Path] = []
    for group in _groups(top, files, suffixes):
        claims = _claims(group, files, names)
        for name, paths in claims.items():
            found[name] += paths
        claimed = {path for paths in claims.values() for path in paths}
        strangers += [path for path in group if path not in claimed]
    if any(not path.name.startswith(OTHER_TASKS) for path in found.get("coco", ())):
        found.pop("coco-panoptic", None)
    elif "coco-panoptic" in found:
        found.pop("coco", None)
    # A `data.yaml` lies beside labels of other formats too, and beside none.
    settings = found.get("yolo", ())
    if not chosen and all(path.suffix.lower() in CONFIG_SUFFIXES for path in settings):
        if len(found) > bool(settings):
            found.pop("yolo", None)
        elif pictures := masks.find(top, files):
            return "masks", pictures
        elif settings:
            unread = [path for path in strangers if not _is_yolo_place(path, top)]
            _refuse_unknown_labels(top, files, unread)
    if len(found) > 1:
        candidates = [
            f"{name} ({_common(paths).relative_to(top.parent)})" for name, paths in found.items()
        ]
        raise DatasetError(
            f"{top} holds labels in several formats: {some_of(candidates)};"
            " open one of those, or name the format"
        )
    if found:
        name, paths = found.popitem()
        return name, paths + _lookalikes(paths, strangers, FORMATS[name].one_an_image)
    if files.hides_exports and not _image_stems(top, files):  # perhaps it holds exports alone
        files.hides_exports = False
        return _recognise_folder(top, files, chosen)
    if chosen and (strangers or chosen == "images"):
        return chosen, strangers
    if chosen:
        raise DatasetError(f"{top} holds no {chosen} label file ({', '.join(suffixes)})")
    if not _image_stems(top, files):
        raise DatasetError(f"{top} holds no images, and no labels in a known format")
    _refuse_unknown_labels(top, files, strangers)
    return "images", []


def _is_yolo_place(path: Path, top: Path) -> bool:
    """There, the YOLO reader itself reports each line that it cannot read."""
    return path.suffix.lower() == ".txt" and "labels" in map(str.lower, path.relative_to(top).parts)


def _groups(top: Path, files: Files, suffixes: tuple[str, ...]) -> Iterator[list[Path]]:
    """Possible label files, by folder and suffix."""
    for folder in files.walk(top):
        groups = defaultdict(list)
        for name in files.names(folder, suffixes):
            if not name.lower().startswith(_NOT_LABELS):
                groups[name.lower().rpartition(".")[2]].append(folder / name)
        yield from groups.values()


def _claims(group: list[Path], files: Files, names: list[str]) -> dict[str, list[Path]]:
    """The files of one folder and suffix that each format gets."""
    sample = group[:: len(group) // _SAMPLE + 1]
    verdicts = {path: _format_of(path, files, names) for path in sample}
    votes = Counter(name for name in verdicts.values() if name)
    suffix = group[0].suffix.lower()
    if votes["totaltext"]:  # its files that hold only quadrilaterals look like ICDAR's
        votes["totaltext"] += votes.pop("icdar", 0)
    for name, _ in votes.most_common(1):
        if suffix in FORMATS[name].one_an_image:
            return {name: group}
    if len(sample) < len(group):  # most may be empty, or each may be a dataset of its own
        verdicts = {path: _format_of(path, files, names) for path in group}
    claims = defaultdict(list)
    for path, verdict in verdicts.items():
        if verdict and suffix in FORMATS[verdict].one_an_image:
            return {verdict: group}
        if verdict:
            claims[verdict].append(path)
    return claims


def _format_of(path: Path, files: Files, names: list[str]) -> str | None:
    head = files.head(path)
    fitting = (name for name in names if path.name.lower().endswith(FORMATS[name].suffixes))
    return next((name for name in fitting if FORMATS[name].recognises(path, head)), None)


def _lookalikes(
    paths: list[Path], strangers: list[Path], one_an_image: tuple[str, ...]
) -> list[Path]:
    """Files that are empty or broken, but lie where labels would: the reader must say so.

    Such are `labels/val/*.txt` beside `labels/train`, and `val.json` beside `train.json`.
    """
    folders = {path.parent for path in paths if path.suffix.lower() in one_an_image}
    names = {folder.name for folder in folders}
    parents = {folder.parent for folder in folders if "label" in folder.parent.name.lower()}
    patterns = set() if one_an_image else {any_split(str(path)) for path in paths}
    return [
        path
        for path in strangers
        if (
            (path.parent.name in names or path.parent.parent in parents)
            and path.suffix.lower() in one_an_image
        )
        or (patterns and any_split(str(path)) in patterns)
    ]


def _refuse_unknown_labels(top: Path, files: Files, strangers: list[Path]) -> None:
    """A folder whose labels we cannot read must not pass for one that has none."""
    stems = _image_stems(top, files)
    for path in chain(strangers, *_groups(top, files, _OTHER_SUFFIXES)):
        is_named = stems.intersection(stems_for(path.name)) or _LABEL_NAME.search(path.name.lower())
        if not is_named and not _SHAPES.search(files.head(path)):
            continue
        head = files.text(path, HEAD_BYTES).strip()
        if (head or path.suffix.lower() != ".txt") and not is_image_list(head):
            cause = "is in no known format" if head else "is empty"
            raise DatasetError(
                f"{path} looks like labels but {cause};"
                ' name the format, or "images" to open the images alone'
            )


def _image_stems(top: Path, files: Files) -> set[str]:
    return {
        stem_of(name) for folder in files.walk(top) for name in files.names(folder, IMAGE_SUFFIXES)
    }


def _common(paths: list[Path]) -> Path:
    return next(p for p in (paths[0], *paths[0].parents) if paths[-1].is_relative_to(p))
