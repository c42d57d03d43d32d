"""LaneNet's list: `image binary instance` on each line, where each instance value is a lane."""

from __future__ import annotations

from pathlib import Path

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.read.lines import first_lines, image_paths
from inspector.datasets.read.locating import Locator
from inspector.datasets.read.reading import Reading
from inspector.datasets.tables import Tables
from inspector.structures.images import decode_instances


def recognises(path: Path, head: str) -> bool:
    return any(len(image_paths(line)) == 3 for line in first_lines(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    reading.classes["lane"] = 0
    separator = reading.request.separator
    for file in reading.one_per_split(labels):
        # No guessed image folders here: a missing map must not turn into the image of its name.
        bases = [reading.request.images or file.parent, file.parent, file.parent.parent]
        locator, split = Locator(reading.files, bases), reading.split_of(file)
        for number, line in reading.lines(file):
            with reading.record(file, number):
                fields = line.split(separator) if separator else image_paths(line)
                paths = [locator.path(field.strip()) for field in fields if field.strip()]
                if len(paths) not in (1, 3):
                    raise RecordError(f"it names {len(paths)} image files, and 3 or 1 are needed")
                binary, instance = paths[1:] or ("", "")
                image = reading.add_image(
                    paths[0],
                    *reading.size_of(paths[0]),
                    split=split,
                    label_file=file,
                    binary=binary,
                    instance=instance,
                )
                if instance:
                    _add_lanes(reading, image, instance, number)
    return reading.tables()


def _add_lanes(reading: Reading, image: int, path: str, line: int) -> None:
    try:
        instances = decode_instances(reading.files.read(path), path)
    except DatasetError as error:
        code = "unreadable-image" if reading.files.is_file(path) else "missing-image"
        reading.report(code, f"the instance map {error}, so its image has no lanes", image)
        reading.unparsed.add(image)
        return
    counts = cv2.calcHist([instances], [0], None, [256], [0, 256]).ravel()
    for value in (np.flatnonzero(counts[1:]) + 1).tolist():
        reading.add_object(image, "lane", mask=instances == value, value=value, place=line)
