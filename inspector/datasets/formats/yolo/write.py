"""Writes `data.yaml`, and in `labels/` a text file for each image."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice, repeat
from pathlib import Path, PurePosixPath

import numpy as np
import yaml

from inspector.common.errors import DatasetError
from inspector.common.text import listed
from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import passes
from inspector.datasets.editing.repairs import clip
from inspector.datasets.io.locating import is_split, split_named
from inspector.datasets.io.numbering import numbered_name
from inspector.datasets.keypoints import category_keys
from inspector.datasets.writers.geometry import join_rings, regions, trace
from inspector.datasets.writers.layout import Slot
from inspector.datasets.writers.writing import Writing
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.keypoints import NO_PAIR
from inspector.structures.masks import decode_rle
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.skeleton import Skeleton

_SLACK = 0.0099  # Ultralytics skips a whole image for one number that is 0.01 outside 0 to 1


def write(writing: Writing, slots: list[Slot], to: str) -> None:
    """`to` is "yolo", "yolo-seg", "yolo-obb" or "yolo-pose"."""
    if to == "yolo-pose" and not writing.data.max_keypoints:
        raise DatasetError("the dataset has no keypoints; write yolo for its boxes")
    _make_writable(writing, to)
    data = writing.data
    rows, counts = data.rows_of(np.arange(len(data)))
    shapes = {"yolo-seg": _outlines, "yolo-obb": _rectangles}.get(to, _boxes)(writing, rows)
    ends = _keypoints(writing, rows) if to == "yolo-pose" else repeat("", len(rows))
    labelled = zip(data.classes[rows].tolist(), shapes, ends, strict=True)
    for slot, size, count in zip(slots, data.sizes, counts.tolist(), strict=True):
        lines = [
            f"{number} {' '.join(f'{n:.7f}' for n in (points / size).ravel().tolist())}{end}\n"
            for number, points, end in islice(labelled, count)
        ]
        path = label_path(writing, "labels", slot, PurePosixPath(slot.name).with_suffix(".txt"))
        path.write_text("".join(lines), newline="\n")
    settings: dict[str, object] = {"names": _names(data)}
    if to == "yolo-pose":
        settings |= _pose_settings(writing)
    elif to != "yolo":  # outlines of four points and rotated boxes are written alike
        settings["task"] = "obb" if to == "yolo-obb" else "segment"
    write_settings(writing, slots, settings)


def label_path(writing: Writing, folder: str, slot: Slot, name: PurePosixPath) -> Path:
    """Where an image's label file goes. Its folder exists, and the file does not."""
    path = writing.folder / folder / slot.split / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.exists():
        cure = "export with the images, which renames one"
        raise DatasetError(f"{slot.name} would share a label file with another image; {cure}")
    return path


def write_settings(writing: Writing, slots: list[Slot], settings: dict[str, object]) -> None:
    folders, notice = _split_folders(list(dict.fromkeys(slot.split for slot in slots)))
    text = yaml.safe_dump(folders | settings, sort_keys=False, allow_unicode=True)
    if notice:
        writing.note("note", f"data.yaml: {notice}")
    (writing.folder / "data.yaml").write_text(
        f"# {notice}\n{text}" if notice else text, encoding="utf-8"
    )


def _pose_settings(writing: Writing) -> dict[str, object]:
    """YOLO's classes share one count of keypoints and one `flip_idx`."""
    data, count = writing.data, writing.data.max_keypoints
    names = enumerate(data.class_names[: data.num_classes])
    skeletons = {number: data.skeletons[name] for number, name in names if name in data.skeletons}
    settings: dict[str, object] = {"kpt_shape": [count, 3]}
    flips = np.unique(data.keypoint_pairs[list(skeletons)], axis=0)
    if len(flips) == 1 and NO_PAIR not in flips:
        settings["flip_idx"] = flips[0].tolist()
    else:
        cause = "the classes' pairs differ" if len(flips) > 1 else "left and right are unknown"
        writing.note("note", f"data.yaml has no flip_idx, as {cause}; Ultralytics will not flip")
    spare = Skeleton.numbered(count).names
    keys = {
        "kpt_names": {
            n: [*own.names, *spare[len(own) :]] for n, own in skeletons.items() if own.is_named
        },
        "skeleton": {
            n: category_keys(own)["skeleton"] for n, own in skeletons.items() if own.edges
        },
    }
    return settings | {key: value for key, value in keys.items() if value}


def _split_folders(splits: list[str]) -> tuple[dict[str, object], str]:
    """Ultralytics needs `train` and `val`. Where one has to stand in, a notice says so."""
    paths = {split: f"images/{split}".rstrip("/") for split in splits}
    held_out: dict[str, str] = {}
    for key in "val", "test":  # under any spelling, or `valid` would be trained on
        own = (split for split in paths if is_split(split) and split_named(split) == key)
        if split := key if key in paths else next(own, None):
            held_out[key] = paths.pop(split)
    training = list(paths.values()) or list(held_out.values())[:1]
    train = training[0] if len(training) == 1 else training
    val = next(iter(held_out.values()), training[0])
    folders: dict[str, object] = {"train": train, "val": val, **held_out}
    if not paths or not held_out:
        missing, other = ("val", "train") if paths else ("train", "val")
        return folders, (
            f"the dataset has no {missing} split, so {missing} names the same images as {other},"
            " and validation scores will be too good. `inspector split` makes one"
        )
    if "val" not in held_out:
        return folders, "the dataset has no val split, so val names the test images"
    joined = f"YOLO knows only train, val and test, so train names {listed(list(paths))}"
    return folders, joined if len(paths) > 1 else ""


def _names(data: Dataset) -> dict[int, str]:
    """A name that was repeated in the source, and numbered on reading, is written as it was."""
    names = dict(enumerate(data.class_names[: data.num_classes]))
    known = set(names.values())
    bare = {number: name.removesuffix(numbered_name("", number)) for number, name in names.items()}
    return {
        number: bare[number] if bare[number] in known else name for number, name in names.items()
    }


def _make_writable(writing: Writing, to: str) -> None:
    """Drop or clip the objects that YOLO cannot hold, and list what is lost of the others."""
    data = writing.data
    writing.drop(
        data.crowd | data.ignore, "YOLO has no crowds or ignored regions, and would train on it"
    )
    writing.drop(writing.data.stray, "its class is not in the list")
    data = writing.data
    unsized = data.sizes[data.image_of].min(axis=1) == 0
    writing.drop(unsized, "YOLO needs the size of its image, which is unknown")
    writing.drop(
        boxes.sides(writing.data.boxes).min(axis=1) < 0,
        "YOLO cannot hold a box that is inside out",
    )
    data = writing.data
    points = _centred(data.boxes)
    if to == "yolo-seg":
        extents = data.boxes.copy()
        for rows in passes(np.flatnonzero(is_outlined(data.kinds))):
            own = data.polygons(rows).extents()
            extents[rows] = np.where(np.isnan(own), extents[rows], own)
        points = extents.reshape(-1, 2, 2)
    fractions = points / data.sizes[data.image_of, None]
    too_far = np.abs(fractions - 0.5).max(axis=(1, 2)) > 0.5 + _SLACK
    clip(writing, too_far, keep_rotated=to == "yolo-obb")
    kinds = writing.data.kinds
    losses = {"shapes beside boxes; write yolo-seg for them": kinds != ShapeKind.BOX}
    if to == "yolo-obb":
        others = ~np.isin(kinds, [ShapeKind.BOX, ShapeKind.ROTATED])
        losses = {"other shapes, which become the tightest rectangle around each": others}
    elif to == "yolo-seg":
        losses = {
            "lines and points, which become boxes": np.isin(
                kinds, [ShapeKind.LINE, ShapeKind.POINTS]
            ),
            "masks, which become outlines without holes": kinds == ShapeKind.MASK,
        }
    writing.note_losses("YOLO", {"keypoints"} if to == "yolo-pose" else (), losses)


def _centred(own: Floats) -> Floats:
    """(N, 2, 2): each box's centre, then its sides."""
    return np.stack([boxes.centers(own), boxes.sides(own)], axis=1)


def _boxes(writing: Writing, rows: Ints) -> Iterator[Floats]:
    return iter(_centred(writing.data.boxes[rows]))


def _rectangles(writing: Writing, rows: Ints) -> Iterator[Floats]:
    """Each (4, 2). A corner may leave the image, as long as the box around all four would pass."""
    data = writing.data
    for part in passes(rows):
        corners, sizes = data.corners_of(part), data.sizes[data.image_of[part], None]
        around = _centred(np.hstack([corners.min(axis=1), corners.max(axis=1)]))
        too_far = np.abs(around / sizes - 0.5).max(axis=(1, 2)) > 0.5 + _SLACK
        for row in part[too_far].tolist():
            writing.note("clipped", f"{data.place(row)}: its corners are moved onto the image")
        yield from np.where(too_far[:, None, None], corners.clip(0, sizes), corners)


def _keypoints(writing: Writing, rows: Ints) -> Iterator[str]:
    """What follows each box. A point that is off its image loses its mark."""
    data = writing.data
    for part in passes(rows):
        points = data.keypoints_of(part)
        points[..., :2] /= data.sizes[data.image_of[part], None]
        outside = np.abs(points[..., :2] - 0.5).max(axis=2) > 0.5 + _SLACK
        points[outside] = 0
        for row in part[outside.any(axis=1)].tolist():
            writing.note("clipped", f"{data.place(row)}: keypoints off the image are unlabelled")
        for own in points.tolist():
            yield "".join(f" {x:.7f} {y:.7f} {mark:.0f}" for x, y, mark in own)


def _outlines(writing: Writing, rows: Ints) -> Iterator[Floats]:
    """Each (vertices, 2). A box becomes its corners, as trainers refuse a mix of the two."""
    data = writing.data
    corners = boxes.corners(data.boxes[rows])
    for row, box, region in zip(rows.tolist(), corners, regions(writing, rows), strict=True):
        rings = trace(decode_rle(region)) if isinstance(region, dict) else region
        if len(rings) > 1:
            writing.note(
                "reshaped", f"{data.place(row)}: its {len(rings)} pieces are joined by seams"
            )
        yield join_rings(rings) if rings else box
