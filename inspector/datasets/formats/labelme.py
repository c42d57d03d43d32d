"""LabelMe: one JSON file per image, which may embed the image too."""

from __future__ import annotations

import base64
import json
import math
from collections import defaultdict
from contextlib import suppress
from functools import cache, reduce
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.errors import RecordError
from inspector.datasets.files import Files, base_name
from inspector.datasets.read.builder import checked_ring
from inspector.datasets.read.markup import read_json
from inspector.datasets.read.pairing import Pairing, documents, look_alike, stem_of
from inspector.datasets.read.reading import Reading, is_true, number, quoted
from inspector.datasets.read.records import other_keys
from inspector.datasets.schema import NO_ROW
from inspector.datasets.shapes import ellipse
from inspector.datasets.tables import Tables
from inspector.structures import boxes
from inspector.structures.arrays import Bools
from inspector.structures.images import decode_grey, read_header
from inspector.structures.masks import decode_rle, encode_patch, encode_rle, rasterize
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import MAX_KEYPOINTS, Mark, Skeleton, in_usual_order

_KINDS = {
    "polygon": ShapeKind.POLYGON,
    "quadrilateral": ShapeKind.POLYGON,
    "oriented_rectangle": ShapeKind.ROTATED,
    "rotation": ShapeKind.ROTATED,  # X-AnyLabeling's name for it
    "line": ShapeKind.LINE,
    "linestrip": ShapeKind.LINE,
    "point": ShapeKind.POINTS,
    "points": ShapeKind.POINTS,
}
_IMAGE_KEYS = ("version", "shapes", "imagePath", "imageData", "imageWidth", "imageHeight")
_SHAPE_KEYS = ("label", "points", "shape_type", "mask", "score", "difficult")
# In its files, `description` is text.
_ANYLABELING_KEYS = {"kie_linking", "difficult", "attributes"}
_BACKGROUND = "_background_"  # no class: it erases the regions that were drawn before it
_POSE = "pose"  # the class of a group that has only points


class _Figure(NamedTuple):
    place: int
    label: str
    figure: dict[str, Any]  # `figure` and `flags` are both keywords for `add_object`
    flags: dict[str, Any]
    group: str | None

    @property
    def kind(self) -> ShapeKind:
        """The kind of shape, where boxes, rotated boxes and masks all count as POLYGON."""
        kind: ShapeKind = self.figure.get("kind", ShapeKind.POLYGON)
        return ShapeKind.POLYGON if kind == ShapeKind.ROTATED else kind

    @property
    def is_point(self) -> bool:
        return self.kind == ShapeKind.POINTS and len(self.figure["rings"][0]) == 2


def recognises(path: Path, head: str) -> bool:
    return any(key in head for key in ('"imagePath"', '"imageData"', '"shape_type"')) or (
        '"shapes"' in head and '"points"' in head
    )


def read(reading: Reading, labels: list[Path], *, grouped: bool = False) -> Tables:
    """Read one object per shape or, if `grouped`, one per label and `group_id`."""
    pairing = Pairing(reading, labels)
    locator = cache(lambda folder: reading.locator(folder / "_"))
    for label, document in documents(reading, pairing, labels, _parse):
        written = str(document.get("imagePath") or "")
        by_path = locator(label.parent).find(written)
        found = _choose_image(reading, label, document, by_path, pairing.find(label))
        is_named = written and not by_path
        path = found or (
            locator(label.parent).path(written) if is_named else pairing.expected(label)
        )
        key = 0 if not found and document.get("imageData") else NO_ROW
        declared = document.get("imageWidth"), document.get("imageHeight")
        if key != NO_ROW:
            with reading.record(label, image=reading.next_image):
                declared = read_header(_decoded(document["imageData"]), "its imageData")[:2]
        size = reading.resolve_size(path, *declared, reading.next_image)
        split = pairing.take(label, path)
        image = reading.add_image(
            path,
            *size,
            split=split,
            label_file=label,
            key=key,
            extra=other_keys(document, *_IMAGE_KEYS),
        )
        for pieces in _instances(reading, label, image, size, document["shapes"], grouped):
            with reading.record(label, pieces[0].place, image):
                _add_object(reading, image, size, pieces)
    pairing.add_unlabelled()
    skeletons = {
        name: Skeleton(in_usual_order(skeleton.names))
        for name, skeleton in reading.skeletons.items()
    }
    return reading.tables().with_skeletons(skeletons)


def _choose_image(
    reading: Reading,
    label: Path,
    document: dict[str, Any],
    by_path: str | None,
    by_name: str | None,
) -> str | None:
    """Choose between the image that `imagePath` names and the one with the label file's name.

    `imagePath` goes stale when files are renamed. If the two differ, the embedded `imageData`
    decides, as that is what LabelMe shows. Returns None if it shows neither image.
    """
    if not by_path or stem_of(base_name(by_path)) == stem_of(label.name):
        return by_path or by_name
    candidates = [path for path in (by_name, by_path) if path]
    with suppress(DatasetError):
        if embedded := document.get("imageData"):
            contents = map(reading.files.read, candidates)
            fitting = (look_alike(_decoded(embedded), content) for content in contents)
            return next(compress(candidates, fitting), None)
    declared = document.get("imageWidth"), document.get("imageHeight")
    return next((path for path in candidates if reading.size_of(path) == declared), candidates[0])


def fetch(files: Files, label: str, key: int, part: str) -> bytes:
    try:
        return _decoded(json.loads(files.read(label))["imageData"])
    except (ValueError, LookupError, TypeError, RecursionError, RecordError) as error:
        raise DatasetError(f"{label} holds no usable imageData") from error


def _parse(reading: Reading, label: Path) -> dict[str, Any]:
    document = read_json(reading, label)
    if not isinstance(document, dict) or not isinstance(document.get("shapes"), list):
        raise DatasetError(f'{label} is JSON but not LabelMe: it has no "shapes" list')
    return document


def _decoded(text: Any) -> bytes:
    try:
        return base64.b64decode(text)
    except (ValueError, TypeError) as error:
        raise RecordError("its embedded picture is not base64") from error


def _instances(
    reading: Reading,
    file: Path,
    image: int,
    size: tuple[int, int],
    shapes: list[Any],
    grouped: bool,
) -> list[list[_Figure]]:
    """Read a file's shapes, and group them by object. Regions, lines and points are never mixed."""
    drawn = []
    for place, written in enumerate(shapes, 1):
        with reading.record(file, place, image):
            drawn.append(_shape(written, size, place))
    with reading.record(file, image=image):
        drawn = _without_background(drawn, size)
    drawn = [shape for shape in drawn if shape.label != _BACKGROUND]
    groups: dict[object, list[_Figure]] = defaultdict(list)
    for shape in _with_keypoints(reading, drawn):
        key = shape.place if shape.group is None else (shape.label, shape.group, shape.kind)
        groups[key].append(shape)
    if grouped:
        return list(groups.values())
    for first, *others in groups.values():
        if others:
            cause = f"it shares its label and group_id with {len(others):,} more, each read alone"
            reading.report("grouped-shapes", f"{reading.where(file, first.place)}: {cause}", image)
    return sorted([shape] for pieces in groups.values() for shape in pieces)


def _without_background(shapes: list[_Figure], size: tuple[int, int]) -> list[_Figure]:
    """Erase each `_background_` shape from the regions drawn before it, which then become masks."""
    if not any(shape.label == _BACKGROUND for shape in shapes):
        return shapes
    erased, kept = rasterize([], *size), []
    for shape in reversed(shapes):
        if shape.label == _BACKGROUND and shape.kind == ShapeKind.POLYGON:
            erased |= _pixels(shape.figure, size)
        elif shape.kind == ShapeKind.POLYGON and "box" not in shape.figure and erased.any():
            pixels = _pixels(shape.figure, size)
            if (pixels & erased).any() and (rest := pixels & ~erased).any():
                shape = shape._replace(figure={"mask": encode_rle(rest)})
        kept.append(shape)
    return kept[::-1]


def _pixels(figure: dict[str, Any], size: tuple[int, int]) -> Bools:
    """(H, W) the pixels of a region."""
    if "mask" in figure:
        return decode_rle(figure["mask"])
    return rasterize(figure.get("rings") or list(boxes.corners(np.array([figure["box"]]))), *size)


def _with_keypoints(reading: Reading, shapes: list[_Figure]) -> list[_Figure]:
    """Turn the points of a group into keypoints of its region, if each point has a different
    label.
    """
    groups = defaultdict(list)
    for shape in shapes:
        groups[shape.group].append(shape)
    kept = {shape.place: shape for shape in shapes}
    for group, members in groups.items():
        regions = [shape for shape in members if shape.kind == ShapeKind.POLYGON]
        labels = {region.label for region in regions}
        points = [shape for shape in members if shape.is_point and shape.label not in labels]
        is_named = len({point.label for point in points}) == len(points) <= MAX_KEYPOINTS
        if group is None or not is_named or len(labels) > 1 or len(points) < 2 - len(labels):
            continue
        ring = [number for point in points for number in point.figure["rings"][0]]
        bare = {"rings": [ring], "kind": ShapeKind.POINTS}
        owner = regions[0] if regions else _Figure(points[0].place, _POSE, bare, {}, None)
        known = reading.skeletons.get(owner.label, Skeleton(())).names
        names = tuple(dict.fromkeys([*known, *(point.label for point in points)]))
        if len(names) <= MAX_KEYPOINTS:
            reading.skeletons[owner.label] = Skeleton(names)
            found = {
                point.label: (*kept.pop(point.place).figure["rings"][0], _mark(point))
                for point in points
            }
            keypoints = [found.get(name, (0, 0, 0)) for name in names]
            kept[owner.place] = owner._replace(flags=owner.flags | {"keypoints": keypoints})
    return [kept[place] for place in sorted(kept)]


def _mark(point: _Figure) -> Mark:
    """Whether a point is hidden: X-AnyLabeling marks it `difficult`, and LabelMe users add a
    flag.
    """
    flags = [point.flags["difficult"], *map(point.flags["attributes"].get, ("occluded", "hidden"))]
    return Mark.HIDDEN if any(map(is_true, flags)) else Mark.VISIBLE


def _add_object(reading: Reading, image: int, size: tuple[int, int], pieces: list[_Figure]) -> None:
    place, label, figure, flags, _ = pieces[0]
    if len(pieces) > 1:
        figures = [piece.figure for piece in pieces]
        rings = [ring for one in figures for ring in one.get("rings", ())]
        rings += [boxes.corners(np.array([one["box"]]))[0] for one in figures if "box" in one]
        if masks := [one["mask"] for one in figures if "mask" in one]:
            figure = {
                "mask": reduce(np.logical_or, map(decode_rle, masks), rasterize(rings, *size))
            }
        else:
            figure = {"rings": rings, "kind": pieces[0].kind}
    reading.add_object(image, label, place=place, **figure, **flags)


def _shape(shape: Any, size: tuple[int, int], place: int) -> _Figure:
    if (
        not isinstance(shape, dict)
        or not isinstance(shape.get("label"), str | int)
        or shape["label"] == ""
    ):
        raise RecordError("it has no label")
    label, kind = str(shape["label"]), str(shape.get("shape_type") or "polygon").lower()
    try:
        points = [(number(x), number(y)) for x, y in shape.get("points") or ()]
    except (TypeError, ValueError) as error:
        raise RecordError("its points are not x, y pairs") from error
    figure: dict[str, Any]
    if kind in _KINDS:
        figure = {"rings": [checked_ring(points, _KINDS[kind])], "kind": _KINDS[kind]}
    elif kind not in ("rectangle", "circle", "mask"):
        raise RecordError(f"the shape type {quoted(kind)} is unknown")
    elif len(points) < 2:
        raise RecordError(f"a {kind} needs 2 points, not {len(points)}")
    elif kind == "circle":
        radius = math.dist(*points[:2])
        figure = {"rings": [ellipse(*points[0], radius, radius)]}
    else:
        xs, ys = zip(*points, strict=True)
        figure = {"box": (min(xs), min(ys), max(xs), max(ys))}
        if kind == "mask":
            patch = decode_grey(_decoded(shape.get("mask")), "its mask")
            figure = {"mask": encode_patch(patch, int(min(xs)), int(min(ys)), *size)}
    score = math.nan if shape.get("score") is None else number(shape["score"])
    flags = {"ignore": label == "__ignore__", "difficult": is_true(shape.get("difficult"))}
    attributes = other_keys(shape, *_SHAPE_KEYS)
    for group in "flags", "attributes":
        if isinstance(attributes.get(group), dict):
            attributes |= attributes.pop(group)
    fields = flags | {"score": score, "attributes": attributes}
    if "description" in attributes and (label == "text" or shape.keys() & _ANYLABELING_KEYS):
        text = str(attributes.pop("description"))
        fields |= {"text": text, "crowd": text == "###"}
    group_id = shape.get("group_id")
    return _Figure(place, label, figure, fields, None if group_id is None else str(group_id))
