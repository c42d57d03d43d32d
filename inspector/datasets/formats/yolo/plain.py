"""The fast path for label files that hold only plain boxes, which are parsed in bulk."""

from __future__ import annotations

import re

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.read.numbering import Numbering
from inspector.datasets.read.reading import Reading
from inspector.structures import boxes
from inspector.structures.arrays import expand

_FILES_AT_ONCE = 2000
_ROW = rb"[0-9]{1,5}+(?: [0-9](?:\.[0-9]++)?+){4} ?+"
_PLAIN = re.compile(rb"(?:%b\r?+\n)*+(?:%b)?+" % (_ROW, _ROW))


class PlainBoxes:
    """Collects plain label files, and adds their boxes in bulk.

    Call `flush` before adding any other object, so that objects keep the order of the files.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._numbering: Numbering | None = None
        self._files: list[tuple[str, int, tuple[int, int], bytes]] = []

    def take(self, file: str, image: int, size: tuple[int, int], numbering: Numbering) -> bool:
        """Collect a label file if it holds only plain boxes.

        Returns False if the caller must read it.
        """
        try:
            content = self._reading.files.read(file)
        except DatasetError:
            return False
        if not size[0] or not _PLAIN.fullmatch(content):
            return False
        if numbering is not self._numbering or len(self._files) == _FILES_AT_ONCE:
            self.flush()
        self._numbering = numbering
        self._files.append((file, image, size, content.rstrip()))
        return True

    def flush(self) -> None:
        if not self._files or not (numbering := self._numbering):
            return
        files, images, sizes, contents = zip(*self._files, strict=True)
        self._files = []
        owners, ranks = expand(
            np.array([content.count(b"\n") + bool(content) for content in contents])
        )
        values = np.array(b" ".join(contents).split(), np.float64).reshape(-1, 5)
        corners = boxes.from_centers(values[:, 1:3], values[:, 3:]) * np.tile(sizes, 2)[owners]
        numbers, classes = np.unique(values[:, 0].astype(np.int64), return_inverse=True)
        written = list(map(str, numbers.tolist()))
        labels, image_of_box = list(map(numbering.label, written)), np.array(images)[owners]
        lines = (ranks + 1).tolist()
        first = self._reading.add_boxes(image_of_box, labels, classes, corners, place=lines)
        unknown = np.array(list(map(numbering.is_unknown, written)), bool)
        for at in np.flatnonzero(unknown[classes]).tolist():
            place = files[owners[at]], int(ranks[at]) + 1
            numbering.flag_unknown(written[classes[at]], *place, int(image_of_box[at]), first + at)
