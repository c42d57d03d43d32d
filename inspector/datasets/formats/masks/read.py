"""Reads masks: one object per class in an image, or per instance if VOC's object masks exist."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.errors import ImagesNotFoundError
from inspector.datasets.formats import voc
from inspector.datasets.formats.masks.layout import INSTANCE_FOLDER, MaskPairing
from inspector.datasets.formats.masks.legend import COLOUR, MOST_VALUES, Legend
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.read.numbering import Numbering, numbered
from inspector.datasets.read.pairing import stem_of
from inspector.datasets.read.reading import Reading, some_of
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Array
from inspector.structures.images import check_pixels, decode_label_map, read_header
from inspector.structures.masks import VOID, encode_regions

_MIN_BLENDED = 12  # pixels; fewer may be a speck of a real class


@dataclass
class _Mask:
    """One image's regions.

    They wait for all masks to be read, which tells if 255 is void or a class.
    """

    image: Path
    file: Path | None
    size: tuple[int, int]
    regions: list[tuple[int, dict[str, Any]]] = field(default_factory=list)  # value, run lengths
    findings: list[tuple[str, str]] = field(default_factory=list)
    is_read: bool = False
    is_grey: bool = False


def read(reading: Reading, labels: list[Path]) -> Tables:
    pairing, legend = MaskPairing(reading, labels), Legend(reading, labels)
    if not pairing.mask_of:
        raise ImagesNotFoundError(
            f"{labels[0]} looks like a mask, but no image has its name; name their folder with"
            ' images= or --images, or the format "images" to open all as images'
        )
    splits = voc.listed_splits(reading, labels[0].parent.parent, "Segmentation")
    masks = [
        _read_mask(reading, legend, image, pairing.mask_of.get(image))
        for image in pairing.images()
        if image in pairing.mask_of or not splits or stem_of(image.name) in splits
    ]
    # The masks are in colour, so read the grey ones again as colours.
    if legend.names and not legend.is_listed:
        masks = [_read_mask(reading, legend, m.image, m.file) if m.is_grey else m for m in masks]
    names, background = legend.names, legend.background
    is_binary = {value for mask in masks for value, _ in mask.regions} - {0} == {VOID}
    if is_binary:
        class_names = [name for value, name in names.items() if value or not background]
        names = {
            1: names.get(VOID)
            or (class_names[-1] if 0 < len(names) <= 2 and class_names else str(VOID))
        }
        background = background or "background"
    numbering = Numbering(reading, {0: background} | names if names else {}, overridable=False)
    for mask in masks:
        split = splits.get(stem_of(mask.image.name)) or reading.split_of(mask.image.parent)
        split = split or reading.split_of((mask.file or mask.image).parent)
        regions = [(1 if is_binary and value else value, rle) for value, rle in mask.regions]
        _add(reading, numbering, replace(mask, regions=regions), split, bool(background))
    for orphan in pairing.orphans:
        reading.report("orphan-annotation", f"{orphan}: no image has its name, so it is left out")
    return _without_background(numbered(reading.tables(), [numbering]), background)


def _add(reading: Reading, numbering: Numbering, mask: _Mask, split: str, skips_0: bool) -> None:
    void = next((to_json(rle) for value, rle in mask.regions if value == VOID), b"")
    image = reading.add_image(
        mask.image, *mask.size, split=split, label_file=mask.file or "", void=void
    )
    for code, message in mask.findings:
        reading.report(code, message, image)
    if not mask.is_read:
        reading.unparsed.add(image)
    if not mask.is_read or not mask.file:
        return
    for value, rle in mask.regions:
        if value != VOID and (value or not skips_0):
            with reading.record(mask.file, value, image):
                row = reading.add_object(image, numbering.label(str(value)), mask=rle, place=value)
                numbering.flag_unknown(str(value), mask.file, value, image, row)


def _without_background(tables: Tables, background: str) -> Tables:
    """Remove the background, which held the place of value 0, from the class list."""
    if background and tables.class_names:
        first, strays = tables.class_names[0], tables.strays
        if len(tables.listed_classes) and first in (background, "0"):
            tables = tables.with_classes((), [*strays, first])
            tables = replace(tables, class_names=tables.class_names[:-1], strays=strays)
    return replace(tables, background=background)


def _read_mask(reading: Reading, legend: Legend, image: Path, file: Path | None) -> _Mask:
    mask = _Mask(image, file, reading.size_of(image))
    if not file and legend.is_from_cvat:  # it writes no mask for an image without objects
        mask.is_read = True
        return mask
    if not file:
        mask.findings.append(("missing-mask", f"{image} has no mask, so it is not trained on"))
        return mask
    try:
        content = reading.files.read(file)
        stored, is_colour = decode_label_map(content, str(file))
        mask.is_grey = not is_colour
        is_jpeg = read_header(content).format == "JPEG"
        values = _mended(mask, legend.values(stored, is_colour, str(file)), legend, is_jpeg)
        if not all(mask.size):
            mask.size = values.shape[1], values.shape[0]
        if values.shape[::-1] != mask.size:
            sizes = "{} × {}, and its image {} × {}".format(*values.shape[::-1], *mask.size)
            cause = f"{file} is {sizes}, so it is stretched to fit"
            mask.findings.append(("mask-size-mismatch", cause))
        mask.regions = _regions(reading, file, _fitted(values, mask.size))
        mask.is_read = True
    except DatasetError as error:
        mask.findings.append(("bad-record", f"{error}, so its objects are unknown"))
    return mask


def _regions(reading: Reading, file: Path, values: Array) -> list[tuple[int, dict[str, Any]]]:
    twin = file.parent.with_name(file.parent.name.replace("SegmentationClass", INSTANCE_FOLDER))
    if twin == file.parent or not reading.files.is_file(twin / file.name):
        return list(encode_regions(values, MOST_VALUES, str(file)).items())
    stored, _ = decode_label_map(reading.files.read(twin / file.name), str(twin / file.name))
    instances = np.where(values == VOID, 0, _fitted(stored, values.shape[::-1]))
    both = encode_regions(instances.astype(np.int64) << 32 | values, MOST_VALUES, str(file))
    return [(key & 2**32 - 1, rle) for key, rle in both.items()]


def _fitted(values: Array, size: tuple[int, ...]) -> Array:
    if values.shape[::-1] == size:
        return values
    check_pixels(size[0], size[1], "its image")
    return cv2.resize(values, size, interpolation=cv2.INTER_NEAREST_EXACT)


def _mended(mask: _Mask, values: Array, legend: Legend, is_jpeg: bool) -> Array:
    """Report the values that JPEG or a blending resize made up, and remove them.

    A black and white mask is thresholded. In any other mask, the made-up values become void.
    """
    if values.dtype != np.uint8:
        unlisted = values >= COLOUR
        if unlisted.any():
            colours = some_of([f"#{n - COLOUR:06x}" for n in np.unique(values[unlisted]).tolist()])
            cause = f"{mask.file} has colours of no class ({colours}), which are read as void"
            mask.findings.append(("blended-mask" if is_jpeg else "unknown-class", cause))
        values = np.where(unlisted | (values < 0) | (values == 2**16 - 1), VOID, values)
        if values.max() > VOID:
            return values
        values = values.astype(np.uint8)
    counts = cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()
    blended = _blended_values(values, counts, legend)
    if not is_jpeg and not blended:
        return values
    if is_jpeg:
        cause = "is a JPEG, which makes up values near every edge"
    else:
        cause = (
            f"has values only along the edges between others ({some_of(list(map(str, blended)))})"
        )
        cause += ", as if it was resized with blending"
    solid = set(np.flatnonzero(counts).tolist()) - set(blended)
    mostly_two = counts[32:224].sum() < 0.1 * values.size and len(legend.names) <= 2
    if (mostly_two and counts[224:].any()) if is_jpeg else solid <= {0, VOID}:
        mask.findings.append(
            ("blended-mask", f"{mask.file} {cause}; from 128 on, it is read as 255")
        )
        return (values >= 128) * np.uint8(VOID)
    doubted = range(1, VOID) if is_jpeg and legend.is_listed else blended
    table = np.arange(256, dtype=np.uint8)
    table[[value for value in doubted if value not in legend.names]] = VOID
    mask.findings.append(
        ("blended-mask", f"{mask.file} {cause}; those of no class are read as void")
    )
    return cv2.LUT(values, table)


def _blended_values(values: Array, counts: Array, legend: Legend) -> list[int]:
    """Find the values that occur only on the seams between a lower and a higher value."""
    if np.count_nonzero(counts) < 3:
        return []
    blended = []
    # An enlarged mask has wider seams. Only unnamed values get the wide window, since a named one
    # could be a thin class such as a kerb.
    for width, is_named in (3, True), (7, False):
        candidates = [n for n in np.flatnonzero(counts).tolist() if (n in legend.names) == is_named]
        if candidates := [value for value in candidates if 0 < value < VOID]:
            window = np.ones((width, width), np.uint8)
            between = (cv2.erode(values, window) < values) & (values < cv2.dilate(values, window))
            seams = np.bincount(values[between], minlength=256)
            blended += [value for value in candidates if seams[value] >= 0.95 * counts[value]]
    return sorted(blended) if counts[blended].sum() >= _MIN_BLENDED else []
