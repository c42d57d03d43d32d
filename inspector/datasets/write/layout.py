"""Chooses each image's name in an export, and copies its file."""

from __future__ import annotations

import os
import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets.dataset import Dataset
from inspector.datasets.files import base_name, folded
from inspector.datasets.naming import origins
from inspector.datasets.read.locating import is_split
from inspector.datasets.write.pixels import encode_bands
from inspector.datasets.write.writing import Writing
from inspector.structures.decoders import decode
from inspector.structures.images import Header, decode_bands, read_header

# Ultralytics passes over an image with any other suffix.
_YOLO_SUFFIXES = (
    ".jpg",
    ".jpeg",
    ".mpo",
    ".png",
    ".bmp",
    ".webp",
    ".tif",
    ".tiff",
    ".jp2",
    ".avif",
    ".heic",
    ".heif",
)
_JPEG_SUFFIXES = (".jpe", ".jfif")
_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.')
_LONGEST_STEM = 200  # bytes, which leaves room for a number and a suffix


class Slot(NamedTuple):
    split: str  # "" in a dataset without splits
    name: str  # the image's path below its split's folder, with forward slashes

    @property
    def path(self) -> str:
        """The image's path below the folder that is written."""
        return str(PurePosixPath("images", self.split, self.name))


def label_path(writing: Writing, folder: str, slot: Slot, name: PurePosixPath) -> Path:
    """The path for an image's label file. Its folder is made, and a taken path is refused."""
    path = writing.folder / folder / slot.split / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        cure = "export with the images, which renames one"
        raise DatasetError(f"{slot.name} would share a label file with another image; {cure}")
    return path


def copied_images(writing: Writing, for_yolo: bool) -> list[Slot]:
    """Copy the images to `images/`, under names that are distinct on any file system."""
    data, splits = writing.data, _splits(writing)
    paths = data.images["path"].tolist()
    written = [""] * len(data) if for_yolo else _written_names(writing)
    folders = telling_folders(data)
    taken: Counter[tuple[str, str]] = Counter()
    slots = []
    for index, (path, split) in enumerate(zip(paths, splits, strict=True)):
        name = PurePosixPath(written[index].replace("\\", "/"))
        if not written[index] or any(_safe(part) != part for part in name.parts):
            name = PurePosixPath(folders[index], base_name(path))
        suffix = _UNSAFE.sub("_", f"x{name.suffix[:16]}")[1:]
        if for_yolo and suffix.lower() not in _YOLO_SUFFIXES:
            suffix = ".jpg" if suffix.lower() in _JPEG_SUFFIXES else ".png"
        stem = wanted = str(name.parent / (_safe(name.stem) or "image"))
        ending = "" if for_yolo else suffix  # YOLO pairs files by their stems
        while taken[split, folded(stem + ending)]:
            taken[split, folded(wanted + ending)] += 1
            stem = f"{wanted}_{taken[split, folded(wanted + ending)]}"
        taken[split, folded(stem + ending)] += 1
        slots.append(slot := Slot(split, stem + suffix))
        if slot.name != str(name):
            writing.note("renamed", f"{path} is {slot.path}")
        (target := writing.folder / slot.path).parent.mkdir(parents=True, exist_ok=True)
        if content := writing.content(index):
            target.write_bytes(_readable(writing, index, content, suffix, for_yolo))
    return slots


def telling_folders(data: Dataset) -> list[str]:
    """For each image, the subfolders that it has to keep in an export, or "".

    Where file names mark video frames or augmented copies, only the folder tells one video or
    original from another. In one flat folder, `split` and `check` would find other images related
    than they do in the source.
    """
    paths, labels = (
        [path.replace("\\", "/") for path in data.tables.images[name].to_pylist()]
        for name in ("path", "label_file")
    )
    top = len(shared_folder([*paths, *filter(None, labels)]))
    below = [path[top:].rpartition("/")[0] for path in paths]
    kept = {
        folder: "/".join(_safe(part) for part in folder.split("/") if _tells_origin(part))
        for folder in set(below)
    }
    if len(set(kept.values())) > 1 and any(origin.is_derived for origin in origins(paths)):
        return [kept[folder] for folder in below]
    return [""] * len(paths)


def _tells_origin(folder: str) -> bool:
    return folder.lower() not in ("", "images", "jpegimages") and not is_split(folder)


def images_in_place(writing: Writing, for_yolo: bool) -> list[Slot]:
    """Name each image by its path below the folder that its split's images share."""
    splits, written = np.array(_splits(writing)), _written_names(writing)
    paths = [os.path.abspath(path).replace("\\", "/") for path in writing.data.images["path"]]  # noqa: PTH100
    documents = writing.data.tables.images["document"].to_numpy()
    names = written.copy()
    for split in dict.fromkeys(splits.tolist()):
        members = np.flatnonzero(splits == split).tolist()
        if (
            for_yolo
            or len(set(documents[members])) > 1
            or not all(written[index] for index in members)
        ):
            folder = shared_folder([paths[index] for index in members])
            for index in members:
                names[index] = paths[index].removeprefix(folder)
            use = (
                f"copy it to {PurePosixPath('images', split)}"
                if for_yolo
                else "file names start there"
            )
            writing.note("note", f"no images are copied; they are in {folder}, and {use}")
    return list(map(Slot, splits.tolist(), names))


def shared_folder(paths: list[str]) -> str:
    """The folder that all the paths start with, including its closing slash, or ""."""
    start = os.path.commonprefix(paths)  # noqa: RUF071
    return start[: start.rfind("/") + 1]


def _splits(writing: Writing) -> list[str]:
    splits = writing.data.images["split"].tolist()
    if any(splits) and (unassigned := splits.count("")):
        writing.note("renamed", f"images without a split go to train ({unassigned:,} of them)")
        splits = [split or "train" for split in splits]
    return list(map(_safe, splits))


def _written_names(writing: Writing) -> list[str]:
    """Each image's `file_name` in the COCO file that it is from, or ""."""
    data = writing.data
    names = (
        record.get("file_name") for record in data.documents.records("images", np.arange(len(data)))
    )
    return [
        name if isinstance(name, str) and folded(base_name(name)) == folded(base_name(path)) else ""
        for name, path in zip(names, data.images["path"].tolist(), strict=True)
    ]


def _readable(writing: Writing, index: int, content: bytes, suffix: str, for_yolo: bool) -> bytes:
    """The same bytes, unless the format's own tools would skip the image or leave it unturned."""
    path = writing.data.path(index)
    try:
        header = read_header(content, path)
        if not (cause := _why_convert(header, for_yolo)):
            return content
        size = [header.width, header.height]
        if header.orientation > 4 and writing.data.sizes[index].tolist() == size[::-1] != size:
            bands = decode(content, header.format, path)
            cause = "without its EXIF turn, as it was labelled"
        else:
            bands = decode_bands(content, path)
        converted = encode_bands(bands, suffix)
    except ImageError:  # `check` names it
        return content
    writing.note("converted", f"{path} is saved anew, {cause}")
    return converted


def _why_convert(header: Header, for_yolo: bool) -> str:
    if for_yolo and header.format in ("GIF", "PPM"):
        return f"as Ultralytics skips {header.format} files"
    is_understood = for_yolo and header.format == "JPEG" and header.orientation not in (5, 7)
    return (
        ""
        if header.orientation == 1 or is_understood
        else "upright, as loaders ignore its EXIF turn"
    )


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name).encode(errors="replace")[:_LONGEST_STEM].decode(errors="ignore")
