"""Writes lanes as TuSimple's records, or as CULane's text files."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import PurePosixPath

import numpy as np

from inspector.common.errors import DatasetError
from inspector.common.text import listed
from inspector.datasets.read.locating import split_named
from inspector.datasets.write.layout import Slot, label_path
from inspector.datasets.write.writing import Writing
from inspector.structures.arrays import Floats
from inspector.structures.polygons import ShapeKind

_NO_POINT = -2  # TuSimple's x where a lane does not reach a height


def prepare(writing: Writing, to: str) -> None:
    """Leave out every object that is not a line, and list what the format loses of the lines."""
    is_line = writing.data.kinds == ShapeKind.LINE
    if len(is_line) and not is_line.any():
        raise DatasetError(f"the dataset has no lines, and {to} holds nothing else")
    writing.leave_out(~is_line, f"{to} holds only lines")
    data = writing.data
    renamed = (data.objects["label"] != "lane").to_numpy()
    writing.note_losses(to, (), {"class names, which become lane": renamed})
    if unknown := [name for name in data.images["split"].unique() if name != split_named(name)]:
        writing.note("lost", f"{to} cannot hold the names of the splits {listed(unknown)}")


def write_culane(writing: Writing, slots: list[Slot]) -> None:
    """Write `NAME.lines.txt` beside each image, and in `list/` the images of each split."""
    lists = defaultdict(list)
    for index, slot in enumerate(slots):
        lines = [" ".join(map(str, _numbers(lane.ravel()))) for lane in _lanes(writing, index)]
        name = PurePosixPath(slot.name).with_suffix(".lines.txt")
        label_path(writing, "images", slot, name).write_text(_as_text(lines), newline="\n")
        lists[slot.split].append(f"/{slot.path}")
    for split, paths in lists.items():
        if split:
            (writing.folder / "list").mkdir(exist_ok=True)
            (writing.folder / "list" / f"{split}.txt").write_text(_as_text(paths), "utf-8")


def write_tusimple(writing: Writing, slots: list[Slot]) -> None:
    """Write `label_data_SPLIT.json`, with one record for each image."""
    files = defaultdict(list)
    for index, slot in enumerate(slots):
        lanes = _lanes(writing, index)
        heights = np.unique(np.concatenate([np.empty(0), *(lane[:, 1] for lane in lanes)]))
        columns = np.full((len(lanes), len(heights)), float(_NO_POINT))
        for xs, lane in zip(columns, lanes, strict=True):
            rises = np.sign(np.diff(lane[:, 1]))
            if abs(rises.sum()) < len(rises) or lane[:, 0].min() < 0:
                raise DatasetError(
                    f"{writing.data.path(index)} has a lane that turns back or leaves it on the"
                    " left, which tusimple cannot hold; write culane"
                )
            xs[heights.searchsorted(lane[:, 1])] = lane[:, 0]
        record = {"lanes": list(map(_numbers, columns)), "h_samples": _numbers(heights)}
        files[slot.split].append(json.dumps(record | {"raw_file": slot.path}))
    for split, records in files.items():
        name = f"label_data_{split}.json" if split else "label_data.json"
        (writing.folder / name).write_text(_as_text(records), newline="\n")


def _lanes(writing: Writing, index: int) -> list[Floats]:
    """The lines of one image, each as (vertices, 2) in px."""
    rows, _ = writing.data.rows_of(np.array([index]))
    lines = writing.data.polygons(rows)
    return [ring for position in range(len(rows)) for ring in lines.rings(position)]


def _numbers(values: Floats) -> list[float]:
    return [int(value) if value.is_integer() else value for value in values.round(5).tolist()]


def _as_text(lines: list[str]) -> str:
    return "".join(f"{line}\n" for line in lines)
