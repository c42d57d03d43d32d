"""YOLO: one text file an image, with a class and fractional coordinates on each line."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from inspector.core.errors import DatasetError
from inspector.datasets.formats.yolo_layout import (
    CONFIG_SUFFIXES,
    Config,
    Labels,
    listed_images,
    split_keys,
)
from inspector.datasets.formats.yolo_rows import fields_of, is_row, keypoint_fields, parse_row
from inspector.datasets.lines import first_lines, is_image_list, mostly
from inspector.datasets.numbering import Numbering, names_beside
from inspector.datasets.pairing import Pairing
from inspector.datasets.reading import Reading, is_number
from inspector.datasets.tables import Tables

_KEY = re.compile(r"""(?:^|[\r\n{,])[ \t]*+["']?(\w++)["']?[ \t]*+:""")
_SAMPLE = 200  # lines that tell whether a set has keypoints


def recognises(path: Path, head: str) -> bool:
    if path.suffix.lower() in CONFIG_SUFFIXES:
        keys = set(_KEY.findall(head))
        return bool(split_keys(keys) and keys & {"names", "nc"}) or (
            "train" in keys and "images" in head
        )
    return mostly(head, is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    near = [folder for folder in labels[0].parents[:2] if folder.is_relative_to(reading.top)]
    near += [reading.top, *reading.enclosing_folders()]
    configs = [path for path in labels if path.suffix.lower() in CONFIG_SUFFIXES]
    config = Config.choose(reading, configs) if configs else Config.nearby(reading, near)
    if config and configs:
        images = list(_with_labels(reading, config.images()))
    elif len(labels) == 1 and is_image_list(reading.files.head(labels[0])):
        split = reading.split_of(labels[0])
        listed = ((path, split) for path in listed_images(reading, labels[0]))
        images = list(_with_labels(reading, listed))
    else:
        images = list(_paired(reading, labels))
    names = config.names() if config else {}
    numbering = Numbering(reading, names or names_beside(reading, [*near, reading.top.parent]))
    labelled = [label for _, _, label in images if label]
    keypoints, tracked = _keypoints(reading, config, labelled), 0
    for path, split, label in images:
        size = reading.size_of(path)
        image = reading.add_image(path, *size, split=split, label_file=label or "")
        if label:
            tracked += _add_rows(reading, numbering, label, image, size, keypoints)
    if tracked:
        cause = f"the whole number after {tracked:,} boxes is taken for a track id, and not read"
        reading.report("unused-record", f"{reading.request.path}: {cause}")
    if images and not labelled and not configs:
        reading.format = "images"
    return numbering.tables(from_zero=True)


def _keypoints(reading: Reading, config: Config | None, labels: list[Path]) -> int | None:
    """How many fields after each box are keypoints, or None if a long line is an outline."""
    if config and (count := config.keypoint_fields()):
        reading.report(
            "unused-record", f"{config.path}: only the boxes are read, not the keypoints"
        )
        return count
    lines = (line for label in labels for line in first_lines(reading.files.head(label)))
    if guess := keypoint_fields(list(map(fields_of, islice(lines, _SAMPLE)))):
        cause = f"the {guess} numbers after each box are taken for keypoints, and not read"
        reading.report("unused-record", f"{reading.request.path}: {cause}")
    return guess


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
    yield from ((path, splits.get(path) or split, None) for path, split in pairing.unlabelled())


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
    keypoints: int | None,
) -> int:
    """Returns how many rows had a track id."""
    width, height = size
    tracked = 0
    for line, text in reading.lines(file, image):
        if not (fields := fields_of(text)):
            continue
        if not width or not any(map(is_number, fields)):  # neither hides an object from training
            cause = "it holds no number" if width else "its image has no size to scale it by"
            message = f"{reading.where(file, line)}: {cause}, so it is left out"
            reading.report("bad-record", message, image)
            continue
        with reading.record(file, line, image):
            values, score, is_tracked = parse_row(fields, keypoints)
            label = numbering.label(fields[0])
            tracked += is_tracked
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
