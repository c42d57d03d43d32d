"""Reads a set from its YAML file, from a list of its images, or from bare folders."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from inspector.common.errors import DatasetError
from inspector.datasets.errors import ImagesNotFoundError, RecordError
from inspector.datasets.files import AnyPath
from inspector.datasets.formats.yolo.layout import (
    CONFIG_SUFFIXES,
    LabelFiles,
    YoloConfig,
    listed_images,
    split_keys,
)
from inspector.datasets.formats.yolo.plain import PlainBoxes
from inspector.datasets.formats.yolo.rows import (
    IN_PIXELS,
    MOST_FRACTION,
    RowLayout,
    are_rotated_boxes,
    end_in_angles,
    fields_of,
    is_in_pixels,
    is_row,
    keypoints_of,
    layout_of,
    may_be_poses,
    parse_row,
)
from inspector.datasets.read.lines import count_numbers, first_lines, is_image_list, mostly
from inspector.datasets.read.numbering import Numbering, names_file, names_in, numbered
from inspector.datasets.read.pairing import Namesakes, Pairing, report_rivals
from inspector.datasets.read.reading import Reading, is_number
from inspector.datasets.schema import NO_ROW, column
from inspector.datasets.shapes import parse_polygons
from inspector.datasets.tables import Tables
from inspector.structures.polygons import ShapeKind

_KEY = re.compile(r"""(?:^|[\r\n{,])[ \t]*+["']?(\w++)["']?[ \t]*+:""")
_SAMPLE = 200  # lines that are read to infer the layout of all
_MIN_QUADS = 0.95  # share of outlines with four points in a set of rotated boxes


def recognises(path: Path, head: str) -> bool:
    if path.suffix.lower() in CONFIG_SUFFIXES:
        keys = set(_KEY.findall(head))
        return bool(split_keys(keys) and keys & {"names", "nc"}) or (
            "train" in keys and "images" in head
        )
    return mostly(head, is_row)


def read(reading: Reading, labels: list[Path]) -> Tables:
    home = reading.top if labels[0].is_relative_to(reading.top) else labels[0].parent.parent
    near = [folder for folder in labels[0].parents[:2] if folder.is_relative_to(home)]
    near += [reading.top, *reading.enclosing_folders()]
    configs = [path for path in labels if path.suffix.lower() in CONFIG_SUFFIXES]
    config = YoloConfig.choose(reading, configs) if configs else YoloConfig.nearby(reading, near)
    if config and configs:
        images = list(_with_labels(reading, config.images()))
    elif len(labels) == 1 and is_image_list(reading.files.head(labels[0])):
        split = reading.split_of(labels[0])
        listed = ((path, split) for path in listed_images(reading, labels[0]))
        images = list(_with_labels(reading, listed))
    else:
        images = list(_paired(reading, labels))
    labelled = [label for _, _, label in images if label]
    numberings = _numberings(reading, config, near, labelled)
    layout = _layout(reading, config, labelled)
    document = reading.add_document(keys) if config and (keys := config.other_keys()) else NO_ROW
    namesakes, plain = Namesakes(reading), PlainBoxes(reading)
    for path, split, label in images:
        size = reading.size_of(path)
        image = reading.add_image(
            path, *size, split=split, label_file=label or "", document=document
        )
        if label and (rivals := namesakes.of(label, path)):
            report_rivals(reading, label, image, path, rivals)
        elif label:
            numbering = numberings[label.rpartition(os.sep)[0]]
            if not plain.take(label, image, size, numbering):
                plain.flush()
                _add_rows(reading, numbering, label, image, size, layout)
    plain.flush()
    if images and not labelled and not configs:
        reading.format = "images"
    tables = numbered(reading.tables(), dict.fromkeys(numberings.values()))
    return with_geometry(tables, layout, config)


def with_geometry(tables: Tables, layout: RowLayout, config: YoloConfig | None) -> Tables:
    """Add the classes' skeletons to a pose dataset, or mark the rotated boxes of any other."""
    if layout.keypoints and config:
        count = layout.keypoints // (2 + layout.marked)
        names = enumerate(tables.class_names)
        return replace(tables, skeletons={n: config.skeleton(at, n, count) for at, n in names})
    return _with_rotated_boxes(tables, config.task if config else "")


def _with_rotated_boxes(tables: Tables, task: str) -> Tables:
    """Mark four-point outlines as rotated boxes, if nearly all outlines are turned rectangles.

    YOLO-OBB's lines look exactly like outlines, so this is decided for the dataset as a whole.
    """
    kinds = column(tables.objects, "kind")
    shapes = tables.objects["shape"].filter(kinds == ShapeKind.POLYGON)
    if not len(shapes) or task == "segment":
        return tables
    is_quad = pc.equal(pc.count_substring(shapes, ","), 7).to_numpy()
    if is_quad.mean() < _MIN_QUADS:
        return tables
    sample = shapes.filter(is_quad)[:: len(shapes) // 2000 + 1].to_pylist()
    rings, _ = parse_polygons(sample, np.full(len(sample), ShapeKind.POLYGON))
    if task != "obb" and not are_rotated_boxes(rings.points.reshape(-1, 4, 2)):
        return tables
    kinds = kinds.copy()
    kinds[np.flatnonzero(kinds == ShapeKind.POLYGON)[is_quad]] = ShapeKind.ROTATED
    return tables.with_objects(kind=kinds)


def _numberings(
    reading: Reading, config: YoloConfig | None, near: list[Path], labels: list[str]
) -> dict[str, Numbering]:
    """The class names for each folder of labels: from the YAML file, or else from the nearest
    list.
    """
    names = config.names() if config else {}
    shared = None if names else names_file(reading, [*near, reading.top.parent])
    by_file: dict[Path | None, Numbering] = {}
    numberings = {}
    folders = dict.fromkeys(label.rpartition(os.sep)[0] for label in labels)
    for folder in folders or [str(reading.top)]:
        inside = [p for p in (Path(folder), Path(folder).parent) if p.is_relative_to(reading.top)]
        file = None if names else names_file(reading, inside) or shared
        if file not in by_file:
            by_file[file] = Numbering(reading, names or names_in(reading, file))
        numberings[folder] = by_file[file]
    return numberings


def _layout(reading: Reading, config: YoloConfig | None, labels: list[str]) -> RowLayout:
    lines = (line for label in labels for line in first_lines(reading.files.head(label)))
    sample = list(islice(lines, _SAMPLE))
    if 2 * sum(is_in_pixels(fields_of(line)) for line in sample) > len(sample):
        raise DatasetError(f"{reading.request.path}: {IN_PIXELS}")
    if config and (declared := config.row_layout()):
        return declared
    rows = [f for f in map(fields_of, sample) if 5 < len(f) == count_numbers(f)]
    layout, where = layout_of(rows), reading.request.path
    if not layout.id_first and end_in_angles(rows, len(sample)):
        raise DatasetError(
            f"{where}: the sixth number of its lines is no score or track id, and may be an angle."
            " Nothing says in which unit or direction, so write the four corners, as YOLO-OBB does"
        )
    if not layout.keypoints and not layout.tracked and may_be_poses(rows):
        cause = f"its lines of {len(rows[0])} fields are read as polygons, but each starts as a box"
        reading.report(
            "ambiguous-rows", f"{where}: {cause}; for keypoints, data.yaml needs kpt_shape"
        )
    return layout


def _paired(reading: Reading, labels: list[Path]) -> Iterator[tuple[str, str, str | None]]:
    """Pair images and labels without a YAML file. Darknet's lists give splits where they exist."""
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
        raise ImagesNotFoundError(
            f"{reading.request.path} holds YOLO labels but none of their images, whose sizes are"
            " needed; name their folder with images= or --images"
        )
    for label, path in zip(labels, paths, strict=True):
        if path:
            for candidate in path, *pairing.rivals(label, path):
                split = pairing.take(label, candidate)
                yield candidate, splits.get(candidate, split), str(label)
        else:
            _report_orphan(reading, label)
    yield from ((path, splits.get(path) or split, None) for path, split in pairing.unlabelled())


def _with_labels(
    reading: Reading, images: Iterator[tuple[str, str]]
) -> Iterator[tuple[str, str, str | None]]:
    """Yield each image's path, split and label file.

    Afterwards, report labels that have no image.
    """
    labels, labelled = LabelFiles(reading), dict[str, bool]()
    for path, split in images:
        label = labels.of(*path.rpartition(os.sep)[::2])
        labelled[split] = labelled.get(split, False) or bool(label)
        yield path, split, label
    for label in labels.orphans():
        _report_orphan(reading, label)
    for split in "train", "val":
        if labelled.get(split) is False:
            cause = f"no {split} image has a label file, under labels/ or beside it"
            reading.report("missing-split", f"{reading.request.path}: {cause}")


def _report_orphan(reading: Reading, label: AnyPath) -> None:
    if count := len(reading.lines(label)):
        cause = f"no image has its name, so its {count:,} lines are left out"
        reading.report("orphan-annotation", f"{label}: {cause}")


def _add_rows(
    reading: Reading,
    numbering: Numbering,
    file: str,
    image: int,
    size: tuple[int, int],
    layout: RowLayout,
) -> None:
    for line, text in reading.lines(file, image):
        if fields := fields_of(text):
            add_row(reading, numbering, layout, fields, file, line, image, size)


def add_row(
    reading: Reading,
    numbering: Numbering,
    layout: RowLayout,
    fields: list[str],
    file: AnyPath,
    place: int | str,
    image: int,
    size: tuple[int, int],
) -> None:
    """Add the object of one row to an image of this size, or report why it cannot be."""
    width, height = size
    if not width or not any(map(is_number, fields)):
        cause = "it holds no number" if width else "its image has no size to scale it by"
        message = f"{reading.where(file, place)}: {cause}, so it is left out"
        reading.report("bad-record", message, image)
        return
    with reading.record(file, place, image):
        values, score, track, points = parse_row(fields, layout)
        if min(values[2:4]) > MOST_FRACTION:
            raise RecordError("its numbers are pixels, and YOLO's are fractions of the image")
        keywords: dict[str, Any] = {"place": place}
        if len(fields) > 5:
            keywords |= {"score": score, "track": track}
        if points:
            keywords["keypoints"] = keypoints_of(points, layout.marked, size)
        label = numbering.label(fields[0])
        if len(values) == 4:
            x, y, w, h = values
            box = (
                (x - w / 2) * width,
                (y - h / 2) * height,
                (x + w / 2) * width,
                (y + h / 2) * height,
            )
            row = reading.add_object(image, label, box, **keywords)
        else:
            ring = [value * size[index % 2] for index, value in enumerate(values)]
            row = reading.add_object(image, label, rings=[ring], **keywords)
        numbering.flag_unknown(fields[0], file, place, image, row)
