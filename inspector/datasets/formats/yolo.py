"""YOLO: one text file an image, with a class and fractional coordinates on each line."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from pathlib import Path

from inspector.core.errors import DatasetError
from inspector.datasets.builder import RecordError
from inspector.datasets.formats.yolo_layout import CONFIG_SUFFIXES, Config, Labels, listed_images
from inspector.datasets.lines import count_numbers, is_image_list, mostly
from inspector.datasets.numbering import Numbering, names_beside
from inspector.datasets.pairing import Pairing
from inspector.datasets.reading import Reading, numbers
from inspector.datasets.tables import Tables

_KEY = re.compile(r"""(?:^|[\r\n{,])[ \t]*+["']?(\w++)["']?[ \t]*+:""")
_DECIMAL_COMMA = re.compile(r"\d,\d")


def recognises(path: Path, head: str) -> bool:
    if path.suffix.lower() in CONFIG_SUFFIXES:
        keys = set(_KEY.findall(head))
        return bool(keys & {"train", "val", "valid", "test"} and keys & {"names", "nc"}) or (
            "train" in keys and "images" in head
        )
    return mostly(head, _is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    configs = [path for path in labels if path.suffix.lower() in CONFIG_SUFFIXES]
    config = Config.choose(reading, configs) if configs else None
    if config:
        images = _with_labels(reading, config.images())
    elif len(labels) == 1 and is_image_list(reading.files.head(labels[0])):
        split = reading.split_of(labels[0])
        images = _with_labels(reading, ((p, split) for p in listed_images(reading, labels[0])))
    else:
        images = _paired(reading, labels)
    near = [labels[0].parent, labels[0].parent.parent, reading.top, reading.top.parent]
    inside = [folder for folder in near if folder.is_relative_to(reading.top.parent)]
    numbering = Numbering(reading, (config and config.names()) or names_beside(reading, inside))
    if keypoint_fields := config.keypoint_fields() if config else 0:
        reading.report("unused-record", f"{configs[0]}: only the boxes are read, not the keypoints")
    has_labels, tracked = bool(config), 0
    for path, split, label in images:
        size = reading.size_of(path)
        image = reading.add_image(path, *size, split=split, label_file=label or "")
        if label:
            has_labels = True
            tracked += _add_rows(reading, numbering, label, image, size, keypoint_fields)
    if tracked:
        cause = f"the whole number after {tracked:,} boxes is taken for a track id, and not read"
        reading.report("unused-record", f"{reading.request.path}: {cause}")
    if not has_labels and reading.next_image:
        reading.format = "images"
    return numbering.tables(from_zero=True)


def _fields(line: str) -> list[str]:
    fields = line.partition("#")[0].split()
    if "," not in line and ";" not in line:
        return fields
    if len(fields) >= 5 and _DECIMAL_COMMA.search(line):  # written by a tool in a European locale
        return [field.replace(",", ".") for field in fields]
    return " ".join(fields).replace(",", " ").replace(";", " ").split()


def _has_track_id(fields: list[str]) -> bool:
    """Trackers and CVAT write one after a box."""
    return len(fields) == 6 and fields[5].isdecimal()


def _is_row(line: str) -> bool:
    fields = _fields(line)
    if len(fields) < 5 or count_numbers(fields) < len(fields):
        return False
    label, *values = map(float, fields[:5] if _has_track_id(fields) else fields)
    return label.is_integer() and all(-1 < value <= 2 for value in values)


def _paired(reading: Reading, labels: list[Path]) -> Iterator[tuple[str, str, Path | None]]:
    """Without a YAML file. Darknet's `train.txt` and `valid.txt` give splits where they exist."""
    lists = [reading.top / name for name in reading.files.names(reading.top, (".txt",))]
    lists = [path for path in lists if reading.split_of(Path(path.name))][:12]
    lists = [path for path in lists if is_image_list(reading.files.head(path))]
    splits = {
        image: reading.split_of(path)
        for path in reading.without_unions(lists)
        for image in listed_images(reading, path)
    }
    labels = [label for label in labels if label not in lists]
    pairing = Pairing(reading, labels)
    paths = [pairing.find(label) for label in labels]
    if not any(paths):
        raise DatasetError(
            f"{reading.request.path} holds YOLO labels but none of their images, whose sizes are"
            " needed; name their folder with images= or --images"
        )
    for label, path in zip(labels, paths, strict=True):
        if path:
            split = pairing.take(label, path)
            yield path, splits.get(path, split), label
        else:
            _report_orphan(reading, label)
    pairing.add_unlabelled(lambda path: splits.get(path, ""))


def _with_labels(
    reading: Reading, images: Iterator[tuple[str, str]]
) -> Iterator[tuple[str, str, Path | None]]:
    labels, labelled = Labels(reading), dict[str, bool]()
    for path, split in images:
        label = labels.of(*os.path.split(path))
        labelled[split] = labelled.get(split, False) or bool(label)
        yield path, split, label
    for label in labels.orphans():
        _report_orphan(reading, label)
    for split in "train", "val":
        if labelled.get(split) is False:
            cause = f"no {split} image has a label file, under labels/ or beside it"
            reading.report("missing-split", f"{reading.request.path}: {cause}")


def _report_orphan(reading: Reading, label: Path) -> None:
    if count := len(reading.lines(label)):
        cause = f"no image has its name, so its {count:,} lines are left out"
        reading.report("orphan-annotation", f"{label}: {cause}")


def _add_rows(
    reading: Reading,
    numbering: Numbering,
    file: Path,
    image: int,
    size: tuple[int, int],
    keypoint_fields: int,
) -> int:
    """Returns how many rows had a track id."""
    width, height = size
    tracked = 0
    for line, text in reading.lines(file, image):
        if not (fields := _fields(text)):
            continue
        with reading.record(file, line, image):
            if not width:
                raise RecordError("its image cannot be read, and has no size to scale it by")
            tracked += _has_track_id(fields)
            if _has_track_id(fields) or (keypoint_fields and len(fields) == 5 + keypoint_fields):
                fields = fields[:5]
            if len(fields) < 5:
                raise RecordError(f"it has {len(fields)} fields, and a box needs 5")
            label, values = numbering.label(fields[0]), numbers(fields[1:])
            score = values.pop() if len(values) % 2 else math.nan  # saved predictions end in one
            if score > 1 or score < 0:
                raise RecordError(f"its {len(fields) - 1} coordinates do not make x, y pairs")
            if len(values) == 4:
                x, y, w, h = values
                box = (
                    (x - w / 2) * width,
                    (y - h / 2) * height,
                    (x + w / 2) * width,
                    (y + h / 2) * height,
                )
                row = reading.add_object(image, label, box, score=score, place=line)
            else:
                ring = [value * size[index % 2] for index, value in enumerate(values)]
                row = reading.add_object(image, label, rings=[ring], score=score, place=line)
            numbering.flag_unknown(fields[0], file, line, image, row)
    return tracked
