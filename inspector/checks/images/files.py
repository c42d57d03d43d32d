"""Checks that read image files: one at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress

import numpy as np

from inspector.checks.duplicates.search import Likeness
from inspector.checks.finding import Finding
from inspector.common.errors import ImageError
from inspector.datasets import Dataset
from inspector.datasets.errors import size_fault
from inspector.datasets.files import Files
from inspector.structures.images import Header, check_pixels, decode_grey, decode_image, read_header

MIN_LANE_IOU = 0.8
_LEAST_SIDE = 96  # px; a JPEG is decoded no larger than is needed to stay above this
_TURNS = {
    2: "mirrors it",
    3: "turns it by 180°",
    4: "flips it",
    5: "mirrors it and turns it by 90°",
    6: "turns it by 90° clockwise",
    7: "mirrors it and turns it by 90°",
    8: "turns it by 90° anticlockwise",
}


def examine_pictures(data: Dataset, images: Iterable[int]) -> tuple[list[Finding], list[Likeness]]:
    """Read these images' files. Give their faults, and the likeness of each that can be read."""
    findings: list[Finding] = []
    likenesses = []
    for index in images:
        path, failure = data.path(index), None
        try:
            content = data.image_bytes(index)
            header = read_header(content, path)
            findings += _header_findings(data, index, header)
            check_pixels(header.width, header.height, path)
            failure = "truncated-image"
            shrink = max(n for n in (1, 2, 4, 8) if n == 1 or min(header[:2]) >= n * _LEAST_SIDE)
            picture = decode_image(content, path, shrink=shrink, header=header)
            likenesses.append(Likeness.of(index, content, picture, np.array(header[:2])))
        except ImageError as error:
            findings.append(Finding.on_image(failure or _failure(data, index), index, str(error)))
        if _cell(data, "binary", index):
            findings += _lane_findings(data, index)
    return findings, likenesses


def _header_findings(data: Dataset, index: int, header: Header) -> Iterator[Finding]:
    if header.orientation in _TURNS:
        message = f"{data.path(index)} has an EXIF tag that {_TURNS[header.orientation]}"
        yield Finding.on_image("exif-rotated", index, message)
    if fault := size_fault(data, index, header):
        yield Finding.on_image("size-mismatch", index, fault)


def _lane_findings(data: Dataset, index: int) -> Iterator[Finding]:
    names = _cell(data, "binary", index), _cell(data, "instance", index)
    try:
        decode_grey(data.image_bytes(index, "binary"), names[0])
    except ImageError as error:
        yield Finding.on_image(_failure(data, index, "binary"), index, f"the binary map {error}")
        return
    with suppress(ImageError):  # the reader has reported a bad instance map
        binary, instance, _ = data.lane_maps(index)
        width, height = data.sizes[index].tolist()
        for name, labels in zip(names, (binary, instance), strict=True):
            if width and labels.shape != (height, width):
                sizes = f"{labels.shape[1]} × {labels.shape[0]}, and its image {width} × {height}"
                yield Finding.on_image("mask-size-mismatch", index, f"{name} is {sizes}")
        if binary.shape == instance.shape:
            marked, lanes = (binary == 1) | (binary == 255), instance > 0
            shared, either = np.count_nonzero(marked & lanes), np.count_nonzero(marked | lanes)
            if shared < MIN_LANE_IOU * either:
                message = f"{names[0]} and {names[1]} overlap with IoU {shared / either:.2f}"
                if np.count_nonzero(binary) > 2 * np.count_nonzero(marked):
                    message += "; only the values 1 and 255 mark a lane in a binary map"
                yield Finding.on_image("lane-mask-mismatch", index, message)


def _failure(data: Dataset, index: int, part: str = "path") -> str:
    is_packed = data.tables.images["key"][index].as_py() >= 0
    there = is_packed or Files(_cell(data, "root", index)).is_file(_cell(data, part, index))
    return "unreadable-image" if there else "missing-image"


def _cell(data: Dataset, name: str, index: int) -> str:
    return str(data.tables.images[name][index].as_py())
