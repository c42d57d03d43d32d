"""A folder of images with no labels, or a single image."""

from __future__ import annotations

from pathlib import Path

from inspector.datasets.read.reading import Reading
from inspector.datasets.tables import Tables
from inspector.structures.images import IMAGE_SUFFIXES


def read(reading: Reading, labels: list[Path]) -> Tables:
    files, top = reading.files, reading.request.path
    if files.is_file(top):
        reading.add_image(top, *reading.size_of(top))
    for folder in files.walk(top):
        split = reading.split_of(folder)
        for name in files.names(folder, IMAGE_SUFFIXES):
            reading.add_image(folder / name, *reading.size_of(folder / name), split=split)
    return reading.tables()
