"""Writes `data.yaml`, and in `labels/` a text file for each image."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from pathlib import PurePosixPath

import numpy as np
import yaml

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.documents import passes
from inspector.datasets.editing.repairs import clip
from inspector.datasets.io.numbering import numbered_name
from inspector.datasets.writers.geometry import join_rings, regions, trace
from inspector.datasets.writers.layout import Slot
from inspector.datasets.writers.writing import Writing
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.masks import decode_rle
from inspector.structures.polygons import ShapeKind, is_outlined

_SLACK = 0.0099  # Ultralytics skips a whole image for one number that is 0.01 outside 0 to 1


def write(writing: Writing, slots: list[Slot], polygons: bool) -> None:
    _make_writable(writing, polygons)
    data = writing.data
    rows, counts = data.rows_of(np.arange(len(data)))
    shapes = _outlines(writing, rows) if polygons else iter(_centred(data.boxes[rows]))
    labelled = zip(data.classes[rows].tolist(), shapes, strict=True)
    for slot, size, count in zip(slots, data.sizes, counts.tolist(), strict=True):
        lines = [
            f"{number} {' '.join(f'{value:.7f}' for value in (points / size).ravel().tolist())}\n"
            for number, points in islice(labelled, count)
        ]
        path = writing.folder / "labels" / slot.split / PurePosixPath(slot.name).with_suffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.exists():
            cure = "export with the images, which renames one"
            raise DatasetError(f"{slot.name} would share a label file with another image; {cure}")
        path.write_text("".join(lines), newline="\n")
    folders, notice = _split_folders(list(dict.fromkeys(slot.split for slot in slots)))
    settings = folders | {"names": _names(data)}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    if notice:
        writing.note("note", f"data.yaml: {notice}")
    (writing.folder / "data.yaml").write_text(
        f"# {notice}\n{text}" if notice else text, encoding="utf-8"
    )


def _split_folders(splits: list[str]) -> tuple[dict[str, object], str]:
    """Ultralytics needs `train` and `val`. Where one has to stand in, a notice says so."""
    paths = {split: f"images/{split}".rstrip("/") for split in splits}
    held_out: dict[str, str] = {
        split: paths.pop(split) for split in ("val", "test") if split in paths
    }
    training = list(paths.values()) or list(held_out.values())[:1]
    train = training[0] if len(training) == 1 else training
    val = next(iter(held_out.values()), training[0])
    folders: dict[str, object] = {"train": train, "val": val, **held_out}
    if not paths or not held_out:
        missing, other = ("val", "train") if paths else ("train", "val")
        return folders, (
            f"the dataset has no {missing} split, so {missing} names the same images as {other},"
            " and validation scores will be too good. To split it, move some images and their"
            f" labels to images/{missing} and labels/{missing} and name that folder, or set the"
            " split column with data.replace before exporting"
        )
    return (
        folders,
        "" if "val" in held_out else "the dataset has no val split, so val names the test images",
    )


def _names(data: Dataset) -> dict[int, str]:
    """A name that was repeated in the source, and numbered on reading, is written as it was."""
    names = dict(enumerate(data.class_names[: data.num_classes]))
    known = set(names.values())
    bare = {number: name.removesuffix(numbered_name("", number)) for number, name in names.items()}
    return {
        number: bare[number] if bare[number] in known else name for number, name in names.items()
    }


def _make_writable(writing: Writing, polygons: bool) -> None:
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
    if polygons:
        extents = data.boxes.copy()
        for rows in passes(np.flatnonzero(is_outlined(data.kinds))):
            own = data.polygons(rows).extents()
            extents[rows] = np.where(np.isnan(own), extents[rows], own)
        points = extents.reshape(-1, 2, 2)
    fractions = points / data.sizes[data.image_of, None]
    clip(writing, np.abs(fractions - 0.5).max(axis=(1, 2)) > 0.5 + _SLACK)
    kinds = writing.data.kinds
    losses = {"shapes beside boxes; write yolo-seg for them": kinds != ShapeKind.BOX}
    if polygons:
        losses = {
            "lines and points, which become boxes": np.isin(
                kinds, [ShapeKind.LINE, ShapeKind.POINTS]
            ),
            "masks, which become outlines without holes": kinds == ShapeKind.MASK,
        }
    writing.note_losses("YOLO", (), losses)


def _centred(own: Floats) -> Floats:
    """(N, 2, 2): each box's centre, then its sides."""
    return np.stack([boxes.centers(own), boxes.sides(own)], axis=1)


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
