"""A text file for each image, with a class name and four numbers on each line."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from inspector.datasets.errors import ImagesNotFoundError, RecordError
from inspector.datasets.read.lines import IMAGE_END, mostly, split_name
from inspector.datasets.read.pairing import paired_images
from inspector.datasets.read.reading import Reading
from inspector.datasets.read.tabular.box_forms import BoxForm, in_pixels
from inspector.datasets.tables import Tables

_DIFFICULT = " difficult"  # may end a line


def recognises(path: Path, head: str) -> bool:
    return mostly(head, _is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    rows = []
    for image, file in paired_images(reading, labels):
        for line, text in reading.lines(file, image):
            with reading.record(file, line, image):
                name, values = _split(text)
                if not name or len(values) != 4:
                    raise RecordError("it is not a class name and four numbers")
                rows.append((image, file, line, name, text.endswith(_DIFFICULT), values))
    if not reading.image_sizes().any():
        raise ImagesNotFoundError(
            f"{labels[0]} looks like names with boxes, but no image has its name; name their folder"
            ' with images= or --images, or the format "images" to open the images alone'
        )
    sizes = reading.image_sizes()[[row[0] for row in rows]]
    numbers = np.reshape([row[-1] for row in rows], (-1, 4))
    corners = in_pixels(reading, numbers, sizes, (BoxForm.CORNERS, BoxForm.SIZE, BoxForm.CENTRE))
    for (image, file, line, name, difficult, _), box in zip(rows, corners.tolist(), strict=True):
        with reading.record(file, line, image):
            reading.add_object(image, name, box, difficult=difficult, place=line)
    return reading.tables()


def _split(line: str) -> tuple[str, list[float]]:
    return split_name(line.removesuffix(_DIFFICULT))


def _is_row(line: str) -> bool:
    """Whether a line is a class and four numbers.

    It must not start with `key:` or an image's name.
    """
    name, values = _split(line)
    is_class = bool(name) and name[0].isalpha() and not re.search(rf"[:=]|{IMAGE_END}", name)
    return is_class and len(values) == 4
