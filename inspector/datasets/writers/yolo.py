"""Writes YOLO: `data.yaml`, and in `labels/` a text file for each image."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

import numpy as np
import yaml

from inspector.core import boxes
from inspector.core.arrays import Bools, Floats, Ints
from inspector.core.outlines import ShapeKind
from inspector.datasets.writers.geometry import join_rings, regions, trace
from inspector.datasets.writers.job import Job, extras
from inspector.datasets.writers.layout import Slot


def write(job: Job, slots: list[Slot], outlines: bool) -> None:
    data = job.data
    kept = _writable(job, outlines)
    rows, _ = data.rows_of(np.arange(len(data)))
    rows = rows[kept[rows]]
    shapes = _outlines(job, rows) if outlines else _centred_boxes(data.boxes[rows])
    labelled = zip(data.classes[rows].tolist(), shapes, strict=True)
    counts = np.bincount(data.image_of[rows], minlength=len(data))
    splits = dict.fromkeys(slot.split for slot in slots)
    for split in splits:
        (job.folder / "labels" / split).mkdir(parents=True, exist_ok=True)
    for slot, size, count in zip(slots, data.sizes, counts.tolist(), strict=True):
        lines = [
            f"{number} {' '.join(f'{value:.7f}' for value in (points / size).ravel().tolist())}\n"
            for number, points in islice(labelled, count)
        ]
        slot.path(job.folder / "labels", ".txt").write_text("".join(lines), newline="\n")
    folders = {split or "train": f"images/{split}".rstrip("/") for split in splits}
    settings = folders | {"names": dict(enumerate(data.class_names))}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    (job.folder / "data.yaml").write_text(text, encoding="utf-8")


def _writable(job: Job, outlines: bool) -> Bools:
    """Which objects get a line. Notes why the others do not, and what is lost of these."""
    data = job.data
    sizes = data.sizes[data.image_of]
    kept = np.ones(len(sizes), bool)
    for cause, chosen in {
        "YOLO has no crowds or ignored regions, and would train on it": data.crowd | data.ignore,
        "YOLO needs the size of its image, which is unknown": (sizes == 0).any(axis=1),
        "YOLO cannot hold a box that is inside out": (boxes.sides(data.boxes) < 0).any(axis=1),
    }.items():
        job.note_objects("dropped", kept & chosen, cause)
        kept &= np.logical_not(chosen)
    losses = extras(data)
    if outlines:
        unfilled = np.isin(data.kinds, [ShapeKind.LINE, ShapeKind.POINTS])
        losses["lines and points, which become boxes"] = unfilled
        losses["masks, which become outlines without holes"] = data.kinds == ShapeKind.MASK
    else:
        losses["shapes beside boxes; write yolo-seg for them"] = data.kinds != ShapeKind.BOX
    past_edge = np.abs(data.boxes - boxes.clip(data.boxes, sizes)).max(axis=1) > 0.5
    losses["boxes past the edge, which trainers may refuse; repair clips them"] = past_edge
    job.note_losses("YOLO", {what: affected & kept for what, affected in losses.items()})
    return kept


def _centred_boxes(own: Floats) -> Iterator[Floats]:
    """Each (2, 2): the centre, then the sides."""
    yield from np.stack([boxes.centers(own), boxes.sides(own)], axis=1)


def _outlines(job: Job, rows: Ints) -> Iterator[Floats]:
    """Each (vertices, 2). A box becomes its corners, as trainers refuse a mix of the two."""
    corners = boxes.corners(job.data.boxes[rows])
    for row, box, region in zip(rows.tolist(), corners, regions(job, rows), strict=True):
        rings = trace(region) if isinstance(region, np.ndarray) else region
        if len(rings) > 1:
            job.note(
                "reshaped", f"{job.data.place(row)}: its {len(rings)} pieces are joined by seams"
            )
        yield join_rings(rings) if rings else box
