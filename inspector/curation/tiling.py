"""Exports a dataset's tiles as a new dataset, for a trainer that cannot cut them itself."""

from __future__ import annotations

import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.errors import DatasetError, ImageError
from inspector.common.parallel import Progress
from inspector.common.text import counted
from inspector.components.labelmaps import object_mask
from inspector.datasets import Builder, Dataset
from inspector.datasets.documents import IMAGE_KEYS, OBJECT_KEYS
from inspector.datasets.errors import size_fault
from inspector.datasets.files import base_name, folded
from inspector.datasets.read.fastjson import to_json
from inspector.datasets.schema import NO_ROW, OBJECT_FLAGS, with_columns
from inspector.datasets.tables import stacked
from inspector.datasets.write import LabelFormat, export, kept_format
from inspector.datasets.write.layout import telling_folders
from inspector.datasets.write.pixels import encode_bands, has_pages, lossless_suffix
from inspector.datasets.write.writing import LEFT_OUT, require_new_folder
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.chunk import Chunk
from inspector.structures import boxes
from inspector.structures.arrays import Floats, Ints
from inspector.structures.images import decode_bands, read_header
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind
from inspector.targets.keypoints import in_view

# Parts of objects may cover up to this share of a tile that counts as background.
_MAX_COVERED = 0.25
_LONGEST_STEM = 160  # bytes, which leaves room for a tile's size and corner


def export_tiles(
    data: Dataset,
    folder: Path,
    to: LabelFormat | None,
    tile: dict[str, Any],
    progress: Progress | None = None,
    source: Dataset | None = None,
) -> pd.DataFrame:
    """Export the tiles that a `tile` step with the parameters `tile` cuts from all splits.

    Returns the table of changes from `export`. Its `attrs["in_no_tile"]` counts the lost objects.
    """
    target = require_new_folder(folder)
    source = data if source is None else source
    keeps_regions = "masks" in (to or kept_format(source), data.format)
    targets = [{"type": "class_map"}] * keeps_regions
    recipe = Recipe({"steps": [{"type": "tile", **tile}], "targets": targets})
    pipeline = Pipeline(data, recipe, splits="all")
    # Work beside the output, since the system's temporary folder may be small or in memory.
    home = next(above for above in target.parents if above.is_dir())
    with tempfile.TemporaryDirectory(dir=home, prefix=".tiles-") as scratch:
        tiles = _Tiles(pipeline, Path(scratch))
        for index in range(len(data)):
            tiles.cut(index)
            if progress:
                progress(index + 1, len(data))
        changes = export(tiles.dataset(), folder, to, source=source)
    changes.attrs["in_no_tile"] = len(tiles.lost_objects)
    return changes


class _Tiles:
    """Collects the tiles of a dataset's images, with their files in `scratch`."""

    def __init__(self, pipeline: Pipeline, scratch: Path) -> None:
        data = self._data = pipeline.data
        self._pipeline, self._scratch, self._counts = pipeline, scratch, pipeline.variants()
        self._builder = Builder(data.format, data.class_names)
        self._stems = _distinct_stems(data)
        self._first_failure = ""
        self.lost_objects: list[int] = []

    def cut(self, index: int) -> None:
        """Add the tiles of one image, or list it as left out."""
        data, copies = self._data, np.arange(self._counts[index])
        try:
            if data.unparsed[index]:
                raise ImageError("its labels cannot be read")
            content = data.image_bytes(index)
            if fault := size_fault(data, index, read_header(content, data.path(index))):
                raise ImageError(fault)
            bands = decode_bands(content, data.path(index))
        except ImageError as error:
            self._leave_out(f"{data.path(index)} is left out: {error}")
            return
        suffix = lossless_suffix(bands, PurePath(data.path(index)).suffix)
        as_pages, void = has_pages(content, suffix), data.void(index)
        chunk = self._pipeline.chunk(
            np.full_like(copies, index), 0, copies, batched=False, polygons=True
        )
        contents = [_objects_of(chunk, position) for position in range(len(chunk))]
        written, blank = {row for objects in contents for row, _ in objects}, 0
        for position, objects in enumerate(contents):
            if not objects and not _is_background(chunk, position, written):
                blank += 1
                continue
            width, height = chunk.canvas(position)
            x, y = (-chunk.scenes.placements(position)[0].matrix[:2, 2]).astype(int).tolist()
            window = np.s_[y : y + height, x : x + width]
            # This is how DOTA's tools name tiles, and `split` keeps tiles with such names together.
            file = self._scratch / f"{self._stems[index]}__{max(width, height)}__{x}___{y}{suffix}"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(encode_bands(bands[window], suffix, as_pages))
            unlabelled = b"" if void is None else to_json(encode_rle(void[window]))
            image = self._builder.add_image(
                file, width, height, void=unlabelled, **self._fields(index)
            )
            for _, arguments in objects:
                self._builder.add_object(image, **arguments)
        self._account_for(chunk, written, blank)

    def dataset(self) -> Dataset:
        """The tiles so far, as a dataset with the source's class numbers and settings."""
        if not self._builder.next_image:
            raise DatasetError(f"there is no tile to write. {self._first_failure}".strip())
        tiles, source = self._builder.tables(), self._data.tables
        inherited = source.take(np.arange(len(source.images)), np.arange(0)).findings
        inherited = with_columns(inherited, image=NO_ROW)
        return Dataset(
            replace(
                source,
                images=tiles.images,
                objects=tiles.objects,
                findings=stacked([inherited, tiles.findings]),
                approved=tiles.approved,
            )
        )

    def _fields(self, index: int) -> dict[str, Any]:
        """The fields that each tile inherits from its image."""
        images = self._data.tables.images
        fields = {name: images[name][index].as_py() for name in ("split", "source", "document")}
        (record,) = self._data.documents.records("images", np.array([index]))
        fields["extra"] = {key: value for key, value in record.items() if key not in IMAGE_KEYS}
        if images["label_file"][index].as_py():  # this tells the export that the tiles are labelled
            fields["label_file"] = self._scratch / "labels"
        return fields

    def _account_for(self, chunk: Chunk, written: set[int], blank: int) -> None:
        data, objects, index = self._data, chunk.scenes.objects, int(chunk.scenes.index[0])
        reasons = dict(zip(objects.row.tolist(), objects.reason.tolist(), strict=True))
        for row in sorted({*data.rows_of(np.array([index]))[0].tolist()} - written):
            self.lost_objects.append(row)
            cause = reasons.get(row) or "none of its pixels is on the image"
            self._leave_out(f"{data.place(row)} is in no tile: {cause}")
        if blank:
            cause = "each shows only parts of objects, and would pass for background"
            self._leave_out(f"{counted(blank, 'tile')} of {data.path(index)}: {cause}")

    def _leave_out(self, message: str) -> None:
        self._first_failure = self._first_failure or message
        self._builder.report(LEFT_OUT, message)


def _distinct_stems(data: Dataset) -> list[str]:
    """A distinct path without a suffix for each image.

    If two images kept the same name, their tiles would seem to come from one original.
    """
    stems, taken = [], Counter[str]()
    for folder, path in zip(telling_folders(data), data.images["path"].tolist(), strict=True):
        name = PurePath(base_name(path)).stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
        stem = wanted = str(PurePath(folder, name))
        while taken[folded(stem)]:
            taken[folded(wanted)] += 1
            stem = f"{wanted}_{taken[folded(wanted)]}"
        taken[folded(stem)] += 1
        stems.append(stem)
    return stems


def _is_background(chunk: Chunk, position: int, written: set[int]) -> bool:
    """Whether a tile shows only small parts of objects, all `written` in other tiles."""
    objects, span, size = (
        chunk.scenes.objects,
        chunk.scenes.span(position),
        chunk.scenes.size[position],
    )
    areas = boxes.areas(boxes.clip(objects.boxes[span], size)) * ~objects.kept[span]
    is_lost = ~np.isin(objects.row[span], list(written))
    return not areas[is_lost].any() and bool(areas.sum() < _MAX_COVERED * size.prod())


def _objects_of(chunk: Chunk, position: int) -> list[tuple[int, dict[str, Any]]]:
    """List the objects that a tile keeps, each as its source row and `add_object`'s keywords."""
    scenes, data = chunk.survivors, chunk.data
    objects, span = scenes.objects, scenes.span(position)
    assert objects.polygons is not None
    found = []
    for at, record in enumerate(data.documents.records("objects", objects.row[span]), span.start):
        row, kind, one = int(objects.row[at]), ShapeKind(objects.kinds[at]), np.array([at])
        shape: dict[str, Any] = {"rings": objects.polygons.rings(at), "kind": kind}
        if kind == ShapeKind.ROTATED and objects.rotated is not None:
            shape["rings"] = list(objects.rotated.take(one).corners())
        elif kind == ShapeKind.LINE:  # the steps leave lines uncut
            size = scenes.size[position]
            shape["rings"] = [piece for line in shape["rings"] for piece in _in_tile(line, size)]
            if not shape["rings"]:
                continue
        elif kind == ShapeKind.MASK:
            shape = {"mask": object_mask(scenes, at, data)}
            if not shape["mask"].any():  # only its box reaches into the tile
                continue
        if objects.keypoints is not None:
            shape["keypoints"] = in_view(scenes, one).triples[0, : data.keypoint_counts[row]]
        fields = {
            name: data.tables.objects[name][row].as_py()
            for name in (*OBJECT_FLAGS, "score", "track", "text", "value", "layer")
        }
        fields["extra"] = {key: value for key, value in record.items() if key not in OBJECT_KEYS}
        label, box = data.class_names[data.classes[row]], objects.boxes[at].tolist()
        found.append((row, {"label": label, "box": box, **shape, **fields}))
    return found


def _in_tile(line: Floats, size: Ints) -> list[Floats]:
    """Clip a line (vertices, 2) to a tile of `size` (W, H) by Liang-Barsky, giving its pieces."""
    starts, steps = line[:-1], np.diff(line, axis=0)
    limits = np.sort((np.array([[[0, 0]], [size]]) - starts) / np.where(steps, steps, 1e-9), axis=0)
    enter, leave = limits[0].max(axis=1).clip(min=0), limits[1].min(axis=1).clip(max=1)
    pieces: list[list[Floats]] = []
    for at in np.flatnonzero(enter < leave).tolist():
        first, last = (
            (starts[at] + np.outer([enter[at], leave[at]], steps[at])).clip(0, size).round(5)
        )
        if not pieces or (pieces[-1][-1] != first).any():
            pieces.append([first])
        pieces[-1].append(last)
    return list(map(np.array, pieces))
