"""Writes a grey PNG for each image in `masks/`, with `classes.txt` and Ultralytics' `data.yaml`."""

from __future__ import annotations

from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from inspector.common.errors import DatasetError
from inspector.datasets.dataset import Dataset
from inspector.datasets.formats.yolo.write import write_settings
from inspector.datasets.write.layout import Slot, label_path
from inspector.datasets.write.writing import Writing
from inspector.structures.arrays import Array, Bools
from inspector.structures.images import check_pixels
from inspector.structures.masks import VOID
from inspector.structures.polygons import ShapeKind


def prepare(writing: Writing) -> None:
    """Refuse a dataset that masks cannot hold. For any other, list what the export will lose."""
    data = writing.data
    names = _names(data)
    if len(names) > VOID:
        raise DatasetError(f"a mask holds {VOID} values beside void, and these are {len(names):,}")
    if len(data.boxes) and (data.kinds == ShapeKind.BOX).all():
        raise DatasetError("the dataset has only boxes, which do not say what class each pixel has")
    void = _are_void(data)
    pairs = data.image_of * len(data.class_names) + data.classes
    _, owners, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    losses = {
        "crowds, ignored regions, bare boxes and unknown classes, which become void": void,
        "vertices, so shapes become pixels": ~void & (data.kinds != ShapeKind.MASK),
        "objects of one class apart, which become one region": ~void & (counts[owners] > 1),
    }
    writing.note_losses("A mask", {"void", "crowd", "ignore", "settings"}, losses)


def write(writing: Writing, slots: list[Slot]) -> None:
    data = writing.data
    names, void = _names(data), _are_void(data)
    for index, slot in enumerate(slots):
        if data.sizes[index].all():
            path = label_path(writing, "masks", slot, PurePosixPath(slot.name).with_suffix(".png"))
            Image.fromarray(_class_map(data, index, void)).save(path)
        else:
            writing.note(
                "dropped", f"{data.path(index)}: its mask needs its size, which is unknown"
            )
        writing.report(index, earlier_passes=writing.passes - 1)
    lines = "".join(f"{' '.join(name.split())}\n" for name in names)
    (writing.folder / "classes.txt").write_text(lines, encoding="utf-8", newline="\n")
    settings = {"masks_dir": "masks", "names": dict(enumerate(names))}
    write_settings(writing, slots, settings)


def _names(data: Dataset) -> list[str]:
    """The name of each value in a mask."""
    return [data.background] * bool(data.background) + data.class_names[: data.num_classes]


def _are_void(data: Dataset) -> Bools:
    """(N,) the objects whose pixels get no class."""
    void: Bools = data.crowd | data.ignore | data.stray | (data.kinds == ShapeKind.BOX)
    return void


def _class_map(data: Dataset, index: int, void: Bools) -> Array:
    """Draw an image's uint8 (H, W) class map.

    Within a layer, a smaller object covers a larger one, and `void` objects lie below the others.
    """
    width, height = data.sizes[index].tolist()
    check_pixels(width, height, data.path(index))
    values = np.full((height, width), 0 if data.background else VOID, np.uint8)
    if (unlabelled := data.void(index)) is not None:
        values[unlabelled] = VOID
    rows, _ = data.rows_of(np.array([index]))
    for row in rows[np.lexsort((-data.area[rows], ~void[rows], data.layers[rows]))].tolist():
        values[data.mask(row)] = VOID if void[row] else data.classes[row] + bool(data.background)
    return values
