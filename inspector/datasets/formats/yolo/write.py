"""Writes `data.yaml`, and in `labels/` a text file for each image."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice, repeat
from pathlib import PurePosixPath
from typing import Any, ClassVar

import numpy as np
import yaml

from inspector.common.errors import DatasetError
from inspector.common.text import listed
from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import passes
from inspector.datasets.editing.repairs import clip
from inspector.datasets.formats.yolo.settings import numbers_a_keypoint
from inspector.datasets.keypoints import category_keys
from inspector.datasets.read.locating import is_split, split_named
from inspector.datasets.read.numbering import numbered_name
from inspector.datasets.write.geometry import join_rings, regions, trace
from inspector.datasets.write.layout import Slot, label_path
from inspector.datasets.write.writing import Writing
from inspector.structures import boxes
from inspector.structures.arrays import Bools, Floats, Ints
from inspector.structures.keypoints import NO_PAIR
from inspector.structures.masks import decode_rle
from inspector.structures.polygons import ShapeKind, is_outlined
from inspector.structures.skeleton import Mark, Skeleton

AS_DRAWN = "yolo-as-drawn"  # boxes stay boxes and polygons stay polygons, as in a mixed YOLO source

_OVERHANG = 0.0099  # of the image, by which a vertex or a keypoint may pass its edge by rounding
_LAST_DIGIT = 5e-8  # what writing seven decimals rounds away
_ABSENT = -0.001  # Ultralytics takes a negative point for absent, but skips images from -0.01 on
# These keys of a source's YAML say where or how its own files are stored.
_STALE_SETTINGS = ("download", "minival", "masks_dir", "label_mapping")


class _AsWritten(yaml.SafeDumper):
    """Writes text without quotes, so that a setting that was read as "4" is the number again."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {}  # type: ignore[misc]


def write(writing: Writing, slots: list[Slot], to: str) -> None:
    """Write the labels and `data.yaml`.

    `to` is "yolo", "yolo-seg", "yolo-obb", "yolo-pose" or `AS_DRAWN`.
    """
    data = writing.data
    rows, counts = data.rows_of(np.arange(len(data)))
    geometry = {"yolo-seg": _outlines, "yolo-obb": _rectangles, AS_DRAWN: _as_drawn}.get(to, _boxes)
    numbers = _numbers_per_keypoint(writing) if to == "yolo-pose" else 0
    ends = _keypoints(writing, rows, numbers) if numbers else repeat("", len(rows))
    written = [*range(data.num_classes), *data.tables.strays]  # a stray is named by its number
    classes = (written[number] for number in data.classes[rows].tolist())
    labelled = zip(classes, geometry(writing, rows), ends, strict=True)
    for index in _labelled_images(data):
        slot, size = slots[index], data.sizes[index]
        lines = [
            f"{number} {' '.join(f'{n:.7f}' for n in (points / size).ravel().tolist())}{end}\n"
            for number, points, end in islice(labelled, counts[index])
        ]
        path = label_path(writing, "labels", slot, PurePosixPath(slot.name).with_suffix(".txt"))
        path.write_text("".join(lines), newline="\n")
    settings: dict[str, object] = {"names": _names(data)}
    if to == "yolo-pose":
        settings |= _pose_settings(writing, numbers)
    elif to in ("yolo-seg", "yolo-obb"):  # four-point outlines and rotated boxes are written alike
        settings["task"] = "obb" if to == "yolo-obb" else "segment"
    write_settings(writing, slots, settings)


def write_settings(writing: Writing, slots: list[Slot], settings: Mapping[str, object]) -> None:
    """Write `data.yaml`: the splits, then `settings`, then the other keys of the source's YAML."""
    labelled = {slots[index].split for index in _labelled_images(writing.data)}
    folders, notice = _split_folders(list(dict.fromkeys(slot.split for slot in slots)), labelled)
    keys = {**folders, **settings}
    text = yaml.safe_dump(keys, sort_keys=False, allow_unicode=True)
    if others := {key: value for key, value in _other_settings(writing).items() if key not in keys}:
        text += yaml.dump(others, Dumper=_AsWritten, sort_keys=False, allow_unicode=True)
    if notice:
        writing.note("note", f"data.yaml: {notice}")
    (writing.folder / "data.yaml").write_text(
        f"# {notice}\n{text}" if notice else text, encoding="utf-8"
    )


def _labelled_images(data: Dataset) -> list[int]:
    """The images that get a label file.

    An unlabelled one gets none: an empty file means background.
    """
    had_file = data.tables.images["label_file"].to_numpy() != ""
    has_objects = np.bincount(data.image_of, minlength=len(data)) > 0
    return np.flatnonzero(had_file | has_objects | (not had_file.any())).tolist()


def _other_settings(writing: Writing) -> dict[str, Any]:
    """The source YAML's other keys, such as `channels`.

    If joined sources disagree, the first wins.
    """
    kept: dict[str, Any] = {}
    lost = [
        key
        for format, header in writing.headers()
        for key, value in (header.items() if format == "yolo" else ())
        if key in _STALE_SETTINGS or kept.setdefault(key, value) != value
    ]
    writing.note_lost_keys("The new data.yaml", "the source's", dict.fromkeys(lost))
    return kept


def _numbers_per_keypoint(writing: Writing) -> int:
    """How many numbers to write per keypoint: 2 as in the source, or 3 if it had 3 or one is
    hidden.
    """
    if numbers_a_keypoint(writing.source) == 3:
        return 3
    data = writing.data
    parts = passes(np.arange(len(data.boxes)))
    return 2 + any((data.keypoints_of(rows)[..., 2] == Mark.HIDDEN).any() for rows in parts)


def _pose_settings(writing: Writing, numbers: int) -> dict[str, object]:
    """The keys of `data.yaml` for keypoints.

    All classes must share one count and one `flip_idx`.
    """
    data, count = writing.data, writing.data.max_keypoints
    names = enumerate(data.class_names[: data.num_classes])
    skeletons = {number: data.skeletons[name] for number, name in names if name in data.skeletons}
    settings: dict[str, object] = {"kpt_shape": [count, numbers]}
    flips = np.unique(data.keypoint_pairs[list(skeletons)], axis=0)
    if len(flips) == 1 and NO_PAIR not in flips:
        settings["flip_idx"] = flips[0].tolist()
    else:
        cause = "the classes' pairs differ" if len(flips) > 1 else "left and right are unknown"
        writing.note("note", f"data.yaml has no flip_idx, as {cause}; Ultralytics will not flip")
    spare = Skeleton.numbered(count).names
    keys = {
        "kpt_names": {
            n: [*skeleton.names, *spare[len(skeleton) :]]
            for n, skeleton in skeletons.items()
            if skeleton.is_named
        },
        "skeleton": {
            n: category_keys(skeleton)["skeleton"]
            for n, skeleton in skeletons.items()
            if skeleton.edges
        },
    }
    return settings | {key: value for key, value in keys.items() if value}


def _split_folders(splits: list[str], labelled: set[str]) -> tuple[dict[str, object], str]:
    """The `train`, `val` and `test` keys of `data.yaml`, and a notice for the user, or "".

    Ultralytics needs both `train` and `val`. The notice says if one split has to serve as another.
    """
    paths = {split: f"images/{split}".rstrip("/") for split in splits}
    held_out: dict[str, str] = {}
    scored = []  # a test split without labels cannot stand in for val
    for key in "val", "test":  # under any spelling, or `valid` would be trained on
        spellings = (split for split in paths if is_split(split) and split_named(split) == key)
        if split := key if key in paths else next(spellings, None):
            held_out[key] = paths.pop(split)
            if key == "val" or split in labelled:
                scored.append(held_out[key])
    training = list(paths.values()) or list(held_out.values())[:1]
    train = training[0] if len(training) == 1 else training
    val = next(iter(scored), training[0])
    folders: dict[str, object] = {"train": train, "val": val, **held_out}
    if not paths or not scored:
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
    """The class names by number.

    A number that reading added to a repeated name is removed again.
    """
    names = dict(enumerate(data.class_names[: data.num_classes]))
    known = set(names.values())
    bare = {number: name.removesuffix(numbered_name("", number)) for number, name in names.items()}
    return {
        number: bare[number] if bare[number] in known else name for number, name in names.items()
    }


def prepare(writing: Writing, to: str) -> None:
    """Leave out or clip the objects that YOLO cannot hold, and list what is lost of the others."""
    data = writing.data
    if to == "yolo-pose" and not data.max_keypoints:
        raise DatasetError("the dataset has no keypoints; write yolo for its boxes")
    writing.leave_out(
        data.crowd | data.ignore, "YOLO has no crowds or ignored regions, and would train on it"
    )
    if not writing.keeps_unknown:
        writing.leave_out(writing.data.stray, "its class is not in the list")
    unsized = writing.data.sizes[writing.data.image_of].min(axis=1) == 0
    writing.leave_out(unsized, "YOLO needs the size of its image, which is unknown")
    inside_out = boxes.sides(writing.data.boxes).min(axis=1) < 0
    writing.leave_out(inside_out, "YOLO cannot hold a box that is inside out")
    data = writing.data
    extents, sizes = data.boxes.copy(), data.sizes[data.image_of]
    too_far = np.zeros(len(extents), bool)
    if to in ("yolo-seg", AS_DRAWN):
        for rows in passes(np.flatnonzero(is_outlined(data.kinds))):
            drawn = data.polygons(rows).extents()
            extents[rows] = np.where(np.isnan(drawn), extents[rows], drawn)
    if to == "yolo-seg":
        too_far |= _off_image(extents / np.tile(sizes, 2), _OVERHANG)
    clip(writing, too_far | _are_refused(extents, sizes), keep_rotated=to == "yolo-obb")
    held = {"settings", "keypoints"} if to == "yolo-pose" else {"settings"}
    writing.note_losses("YOLO", held, _lost_shapes(writing.data.kinds, to))
    is_box = writing.data.kinds == ShapeKind.BOX
    if to == AS_DRAWN and is_box.any() and not is_box.all():
        writing.note(
            "note",
            "boxes and polygons are mixed, as in the source. Ultralytics discards the polygons,"
            " and skips an image that has both; write yolo or yolo-seg to make them all alike",
        )


def _lost_shapes(kinds: Ints, to: str) -> dict[str, Bools]:
    """The ways in which this format changes shapes, each with the (N,) objects that it affects."""
    if to == "yolo-obb":
        others = ~np.isin(kinds, [ShapeKind.BOX, ShapeKind.ROTATED])
        return {
            "other shapes, which become the tightest rectangle around each": others,
            "plain boxes, which become rotated ones at an angle of 0": kinds == ShapeKind.BOX,
        }
    if to not in ("yolo-seg", AS_DRAWN):
        return {"shapes beside boxes; write yolo-seg for them": kinds != ShapeKind.BOX}
    return {
        "lines and points, which become boxes": np.isin(kinds, [ShapeKind.LINE, ShapeKind.POINTS]),
        "masks, which become outlines without holes": kinds == ShapeKind.MASK,
        "rotated boxes beside outlines, so they become outlines": kinds == ShapeKind.ROTATED,
        "plain boxes beside outlines, so they become outlines": (kinds == ShapeKind.BOX)
        & (to == "yolo-seg"),
    }


def _are_refused(extents: Floats, sizes: Ints) -> Bools:
    """(N,) which of these (N, 4) boxes in pixels make some release of Ultralytics skip their
    image.
    """
    return _off_image((_centred(extents) / sizes[:, None]).reshape(-1, 4), _LAST_DIGIT)


def _off_image(points: Floats, margin: float) -> Bools:
    """Which rows of `points` (..., K), in fractions of the image, are over `margin` outside."""
    outside: Bools = np.abs(points - 0.5).max(axis=-1) > 0.5 + margin
    return outside


def _centred(corners: Floats) -> Floats:
    """(N, 2, 2): each box's centre, then its sides."""
    return np.stack([boxes.centers(corners), boxes.sides(corners)], axis=1)


def _boxes(writing: Writing, rows: Ints) -> Iterator[Floats]:
    return iter(_centred(writing.data.boxes[rows]))


def _rectangles(writing: Writing, rows: Ints) -> Iterator[Floats]:
    """Yield each object's (4, 2) corners.

    They are clipped only if Ultralytics would refuse them.
    """
    data = writing.data
    for part in passes(rows):
        corners, sizes = data.corners_of(part), data.sizes[data.image_of[part], None]
        too_far = _are_refused(np.hstack([corners.min(axis=1), corners.max(axis=1)]), sizes[:, 0])
        for row in part[too_far].tolist():
            writing.note("clipped", f"{data.place(row)}: its corners are moved onto the image")
        yield from np.where(too_far[:, None, None], corners.clip(0, sizes), corners)


def _keypoints(writing: Writing, rows: Ints, numbers: int) -> Iterator[str]:
    """Yield the text of each object's keypoints, with 2 or 3 `numbers` each.

    A keypoint that lies off its image is written as unlabelled.
    """
    data = writing.data
    form = " {:.7f} {:.7f} {:.0f}" if numbers == 3 else " {:.7f} {:.7f}"
    for part in passes(rows):
        points = data.keypoints_of(part)
        points[..., :2] /= data.sizes[data.image_of[part], None]
        outside = _off_image(points[..., :2], _OVERHANG)
        points[..., :2] = points[..., :2].clip(0, 1)
        points[outside] = 0
        if numbers == 2:
            points[points[..., 2] == 0] = _ABSENT
        for row in part[outside.any(axis=1)].tolist():
            writing.note("clipped", f"{data.place(row)}: keypoints off the image are unlabelled")
        for triples in points.tolist():
            yield "".join(form.format(*triple) for triple in triples)


def _as_drawn(writing: Writing, rows: Ints) -> Iterator[Floats]:
    plain = writing.data.kinds[rows] == ShapeKind.BOX
    for is_box, box, ring in zip(
        plain, _boxes(writing, rows), _outlines(writing, rows), strict=True
    ):
        yield box if is_box else ring


def _outlines(writing: Writing, rows: Ints) -> Iterator[Floats]:
    """Yield each object's (vertices, 2) outline.

    A box gives its corners, as trainers refuse a mix.
    """
    data = writing.data
    corners = boxes.corners(data.boxes[rows])
    for row, box, region in zip(rows.tolist(), corners, regions(writing, rows), strict=True):
        rings = trace(decode_rle(region)) if isinstance(region, dict) else region
        if len(rings) > 1:
            writing.note(
                "reshaped", f"{data.place(row)}: its {len(rings)} pieces are joined by seams"
            )
        yield join_rings(rings) if rings else box
