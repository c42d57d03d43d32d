"""CVAT XML 1.1, for images and for video."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import cv2
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.documents import whole_number
from inspector.datasets.errors import RecordError
from inspector.datasets.read.locating import split_named
from inspector.datasets.read.markup import plain_xml, read_xml, typed
from inspector.datasets.read.reading import Reading, is_true, number, numbers, quoted
from inspector.datasets.shapes import ellipse, turned_box
from inspector.datasets.tables import Tables
from inspector.structures.arrays import Floats
from inspector.structures.images import IMAGE_SUFFIXES
from inspector.structures.masks import MAX_COORDINATE, decode_rle, encode_patch
from inspector.structures.polygons import ShapeKind
from inspector.structures.skeleton import MAX_KEYPOINTS, Mark, Skeleton

_ROOT = re.compile(r"<annotations[\s>]")
_FRAME = re.compile(r"frame_(\d{6})\.")
_DATA = re.compile(r'data-([\w-]+)="([^"]*)"')
_KINDS = {"polygon": ShapeKind.POLYGON, "polyline": ShapeKind.LINE, "points": ShapeKind.POINTS}
_IMAGE_KEYS = ("id", "name", "subset", "width", "height")
_CUBOID = [
    f"{axis}{corner}{face}" for face in "12" for corner in ("tl", "bl", "tr", "br") for axis in "xy"
]
_GEOMETRY = {
    *("xtl", "ytl", "xbr", "ybr", "points", "cx", "cy", "rx", "ry", "rotation", *_CUBOID),
    *("rle", "left", "top", "width", "height", "label", "frame", "outside", "track_id"),
}


def recognises(path: Path, head: str) -> bool:
    return bool(_ROOT.search(head))


def read(reading: Reading, labels: list[Path]) -> Tables:
    for label in reading.one_per_split(labels):
        root = read_xml(reading, label)
        if root.tag != "annotations":
            raise DatasetError(f"{label} is XML but not CVAT: its root is not <annotations>")
        for element in root.iterfind("meta/*/labels/label"):
            if element.find("parent") is None and (name := element.findtext("name")):
                reading.classes.setdefault(name, len(reading.classes))
        reading.skeletons = _skeletons(root) | reading.skeletons
        document = reading.add_document(plain_xml(root, ("image", "track", "version")))
        elements = root.findall("image") or list(_frames(reading, label, root))
        _add_images(reading, label, elements, document)
    return reading.tables()


def _add_images(reading: Reading, label: Path, elements: list[Element], document: int) -> None:
    locator = reading.locator(label, [element.get("name", "") for element in elements[:8]])
    declared, tags = set(reading.classes), 0
    for element in elements:
        name, subset = element.get("name", ""), element.get("subset", "")
        if not name:
            cause = f"image {element.get('id')}: it has no name, so it is left out"
            reading.report("bad-record", f"{label}, {cause}")
            continue
        # A project's images lie in a folder for each subset, and frames may lack a suffix.
        names = [f"{subset}/{name}{suffix}" for suffix in ("", ".png", ".jpg")]
        path = next(filter(None, map(locator.find, names)), None) or locator.path(name)
        size = reading.resolve_size(
            path, element.get("width"), element.get("height"), reading.next_image
        )
        split = split_named(subset) or subset.removeprefix("default") or reading.split_of(label)
        extra: dict[str, Any] = {
            key: typed(value) for key, value in element.items() if key not in _IMAGE_KEYS
        }
        if image_tags := [plain_xml(tag) for tag in element.findall("tag")]:
            extra["tags"], tags = image_tags, tags + len(image_tags)
        image = reading.add_image(
            path,
            *size,
            split=split,
            label_file=label,
            id=element.get("id"),
            extra=extra,
            document=document,
        )
        for position, (shape, *others) in _objects(element):
            place = f"{position} of {name}"
            with reading.record(label, place, image):
                if not (class_name := shape.get("label")):
                    raise RecordError("it has no label")
                figure = _figure(shape, size)
                if shape.tag == "skeleton":
                    figure |= _figure(others[0], size) | {"rings": ()} if others else {}
                    figure["keypoints"] = _keypoints(reading, class_name, shape)
                elif others:
                    figure["rings"] += map(_points, others)
                row = reading.add_object(image, class_name, place=place, **figure, **_fields(shape))
                if declared and class_name not in declared:
                    cause = f"the label {quoted(class_name)} is not among those under <meta>"
                    reading.report(
                        "unknown-class", f"{reading.where(label, place)}: {cause}", image, row
                    )
    if tags:
        reading.report(
            "unused-record", f"{label}: {tags:,} image tags have no shape and are not objects"
        )


def _objects(image: Element) -> list[tuple[int, list[Element]]]:
    """Group an image's shapes into objects, and return each one's position and shapes.

    A `group_id` joins the polygons of one label, or a skeleton and its box.
    """
    groups: dict[object, list[tuple[int, Element]]] = defaultdict(list)
    for position, shape in enumerate(image, 1):
        if shape.tag != "tag" and not _is_outside(shape):
            group, key = shape.get("group_id", "0"), object()
            if group != "0" and shape.tag == "polygon":
                key = group, shape.get("label")
            elif group != "0" and shape.tag in ("skeleton", "box"):
                key = group
            groups[key].append((position, shape))
    objects = []
    for members in groups.values():
        shapes = sorted((shape for _, shape in members), key=lambda shape: shape.tag == "box")
        tags = [shape.tag for shape in shapes]
        is_pose = tags == ["skeleton", "box"] and not is_true(shapes[1].get("rotation"))
        if is_pose or tags[0] == "polygon":
            objects.append((members[0][0], shapes))
        else:
            objects += [(position, [shape]) for position, shape in members]
    return sorted(objects, key=lambda member: member[0])


def _skeletons(root: Element) -> dict[str, Skeleton]:
    """Read each label's skeleton.

    Its points are labels with a <parent>, and its <svg> has the edges.
    """
    labels = root.findall("meta/*/labels/label")
    points, skeletons = defaultdict(list), {}
    for label in labels:
        points[label.findtext("parent")].append(label.findtext("name", ""))
    for label in labels:
        name = label.findtext("name", "")
        if label.find("parent") is None and (point_names := points[name][:MAX_KEYPOINTS]):
            tags = [dict(_DATA.findall(tag)) for tag in label.findtext("svg", "").split("<")]
            number_of = {point: number for number, point in enumerate(point_names)}
            nodes = {
                tag["node-id"]: number_of.get(tag.get("label-name", ""))
                for tag in tags
                if "node-id" in tag
            }
            ends = [
                (nodes.get(tag.get("node-from", "")), nodes.get(tag.get("node-to", "")))
                for tag in tags
            ]
            edges = tuple((a, b) for a, b in ends if a is not None and b is not None)
            skeletons[name] = Skeleton(tuple(point_names), edges)
    return skeletons


def _keypoints(reading: Reading, label: str, shape: Element) -> Floats:
    """(K, 3) a skeleton's points, in its label's order. A point that is `outside` is unlabelled."""
    joints = {joint.get("label", str(n)): joint for n, joint in enumerate(shape.iterfind("points"))}
    names = reading.skeletons.setdefault(label, Skeleton(tuple(joints)[:MAX_KEYPOINTS])).names
    if unknown := joints.keys() - set(names):
        raise RecordError(f"its point {quoted(min(unknown))} is not among those of its label")
    points = np.zeros((len(names), 3))
    for position, joint in enumerate(map(joints.get, names)):
        if joint is not None and not _is_outside(joint) and len(coordinates := _points(joint)) == 2:
            points[position] = (
                *coordinates,
                Mark.HIDDEN if is_true(joint.get("occluded")) else Mark.VISIBLE,
            )
    return points


def _frames(reading: Reading, label: Path, root: Element) -> Iterator[Element]:
    """Regroup a video's tracks into one <image> element for each frame that has a shape or a
    file.
    """
    if len({track.get("task_id") for track in root.iterfind("track")}) > 1:
        raise DatasetError(f"{label} holds the videos of several tasks; export each task alone")
    shapes = defaultdict(list)
    for track in root.iterfind("track"):
        for shape in track:
            with reading.record(label, f"of track {track.get('id')}"):
                shape.set("label", track.get("label", ""))
                for key, value in track.items():
                    shape.attrib.setdefault("track_id" if key == "id" else key, value)
                shapes[int(number(shape.get("frame")))].append(shape)
    size = {child.tag: child.text or "" for child in root.iterfind("meta/.//original_size/*")}
    names = {frame: f"frame_{frame:06d}" for frame in shapes} | _stored_frames(reading, label, root)
    for frame, name in sorted(names.items()):
        element = Element("image", size, name=name)
        element.extend(shapes[frame])
        yield element


def _stored_frames(reading: Reading, label: Path, root: Element) -> dict[int, str]:
    """Each frame's file name, by its number.

    Files named `frame_000012` give their own numbers. Other files are the frames in sorted order.
    """
    files, home = reading.files, reading.request.images or label.parent / "images"
    stored = sorted(
        (folder / name).relative_to(home).as_posix()
        for folder in files.walk(home)
        for name in files.names(folder, IMAGE_SUFFIXES)
    )
    if frames := {int(match[1]): name for name in stored if (match := _FRAME.match(name))}:
        return frames
    if (count := whole_number(root.findtext("meta/*/size"))) not in (None, len(stored)) and stored:
        raise DatasetError(
            f"{label} numbers {count:,} frames and names none, but {home} holds {len(stored):,}"
            " images; export the task as CVAT for images"
        )
    start = whole_number(root.findtext("meta/*/start_frame")) or 0
    step = whole_number(root.findtext("meta/*/frame_filter", "").partition("step=")[2]) or 1
    return {start + position * step: name for position, name in enumerate(stored)}


def _is_outside(shape: Element) -> bool:
    """Whether a track has left the frame. A skeleton says so through its points alone."""
    joints = shape.findall("points") if shape.tag == "skeleton" else []
    return is_true(shape.get("outside")) or (bool(joints) and all(map(_is_outside, joints)))


def _figure(shape: Element, size: tuple[int, int]) -> dict[str, Any]:
    """The keywords for `add_object` that give a shape's geometry."""

    def values(*names: str) -> list[float]:
        return [number(shape.get(name)) for name in names]

    degrees = number(shape.get("rotation") or 0)
    match shape.tag:
        case "box":
            x1, y1, x2, y2 = values("xtl", "ytl", "xbr", "ybr")
            turned = degrees % 360
            return (
                {"rings": [turned_box(x1, y1, x2, y2, turned)], "kind": ShapeKind.ROTATED}
                if turned
                else {"box": (x1, y1, x2, y2)}
            )
        case "polygon" | "polyline" | "points":
            return {"rings": [_points(shape)], "kind": _KINDS[shape.tag]}
        case "ellipse":
            x, y, rx, ry = values("cx", "cy", "rx", "ry")
            return {"rings": [ellipse(x, y, rx, ry, degrees)]}
        case "cuboid":
            corners = np.clip(values(*_CUBOID), -2 * MAX_COORDINATE, 2 * MAX_COORDINATE).reshape(
                8, 2
            )
            hull = cv2.convexHull(corners.astype(np.float32), returnPoints=False)
            return {"rings": [corners[hull.ravel().astype(int)]]}
        case "skeleton":
            joints = [joint for joint in shape.iterfind("points") if not _is_outside(joint)]
            return {
                "rings": [[v for joint in joints for v in _points(joint)]],
                "kind": ShapeKind.POINTS,
            }
        case "mask":
            left, top, width, height = map(int, values("left", "top", "width", "height"))
            # The runs go along rows, so as COCO's they describe the transposed patch.
            runs = {"size": (width, height), "counts": numbers(shape.get("rle", "").split(","))}
            return {"mask": encode_patch(decode_rle(runs).T, left, top, *size)}
    raise RecordError(f"<{shape.tag}> is not a known shape")


def _points(shape: Element) -> list[float]:
    return numbers(re.findall(r"[^,;\s]+", shape.get("points", "")))


def _fields(shape: Element) -> dict[str, Any]:
    """The keywords for `add_object` that give a shape's flags, text, track and attributes."""
    given = {child.get("name", ""): child.text for child in shape.iterfind("attribute")}
    written = {name.lower(): text for name, text in given.items()}
    attributes: dict[str, Any] = {k: typed(v) for k, v in shape.items() if k not in _GEOMETRY}
    attributes |= {
        key: is_true(attributes[key]) for key in ("occluded", "keyframe") if key in attributes
    }
    read = ("iscrowd", "is_crowd", "ignore", "difficult", "text", "transcription")
    attributes |= {name: typed(text) for name, text in given.items() if name.lower() not in read}
    # Keep only the skeleton's points that have attributes.
    joints = [plain_xml(joint) for joint in shape.iterfind("points") if len(joint)]
    return {
        "crowd": is_true(written.get("iscrowd") or written.get("is_crowd")),
        "ignore": is_true(written.get("ignore")),
        "difficult": is_true(written.get("difficult")),
        "text": written.get("text") or written.get("transcription") or "",
        "track": whole_number(shape.get("track_id", attributes.get("track_id"))),
        "layer": max(min(whole_number(shape.get("z_order")) or 0, 2**31 - 1), -(2**31)),
        "attributes": attributes,
        "extra": {"joints": joints} if joints else {},
    }
