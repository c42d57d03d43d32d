"""A dataset's tiles as a new dataset, for a trainer that cannot cut them itself."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.parallel import Progress
from inspector.components.labelmaps import object_mask
from inspector.datasets import Builder, Dataset
from inspector.datasets.documents import other_keys
from inspector.datasets.io.fastjson import to_json
from inspector.datasets.schema import OBJECT_FLAGS
from inspector.datasets.writers import LabelFormat, export
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.chunk import Chunk
from inspector.structures.images import encode_image
from inspector.structures.masks import encode_rle
from inspector.structures.polygons import ShapeKind
from inspector.targets.keypoints import in_view


def export_tiles(
    data: Dataset,
    folder: Path,
    to: LabelFormat,
    tile: dict[str, Any],
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Write what a `tile` step with these parameters serves, of all splits. As `export` returns.

    Its `attrs` also tell how many objects are `in_no_tile`.
    """
    targets = [{"type": "class_map"}] if "masks" in (to, data.format) else []
    recipe = Recipe({"steps": [{"type": "tile", **tile}], "targets": targets})
    pipeline = Pipeline(data, recipe, splits="all")
    images, counts = pipeline.subset.usable, pipeline.variants()
    builder = Builder(class_names=pipeline.class_names)
    builder.skeletons = dict(data.tables.skeletons)
    reasons = np.full(len(data.boxes), "its image or its labels cannot be read", object)
    written = np.zeros(len(data.boxes), bool)
    # Beside the output, since the system's temporary folder may be small or in memory.
    home = next(above for above in folder.absolute().parents if above.is_dir())
    with tempfile.TemporaryDirectory(dir=home, prefix=".tiles-") as scratch:
        for done, index in enumerate(images.tolist(), 1):
            copies = np.arange(counts[index])
            chunk = pipeline.chunk(
                np.full_like(copies, index), 0, copies, batched=False, polygons=True
            )
            _add_tiles(builder, chunk, Path(scratch, str(index)))
            reasons[chunk.scenes.objects.row] = chunk.scenes.objects.reason
            written[chunk.survivors.objects.row] = True
            if progress:
                progress(done, len(images))
        for row in np.flatnonzero(~written).tolist():
            builder.report("left-out", f"{data.place(row)} is in no tile: {reasons[row]}")
        tiles = Dataset(replace(builder.tables(), background=data.background))
        changes = export(tiles, folder, to)
    changes.attrs["in_no_tile"] = int((~written).sum())
    return changes


def _add_tiles(builder: Builder, chunk: Chunk, folder: Path) -> None:
    """Those of one image, named as DOTA's tools do, so that `split` keeps them together."""
    data, index = chunk.data, int(chunk.scenes.index[0])
    name, split, void = PurePath(data.path(index)), data.images["split"][index], data.void(index)
    suffix = ".jpg" if name.suffix.lower() in (".jpg", ".jpeg") else ".png"
    folder.mkdir()
    for position in range(len(chunk)):
        width, height = chunk.canvas(position)
        x, y = (-chunk.scenes.placements(position)[0].matrix[:2, 2]).astype(int).tolist()
        file = folder / f"{name.stem[:200]}__{max(width, height)}__{x}___{y}{suffix}"
        file.write_bytes(encode_image(chunk.picture(position), suffix))
        own = b"" if void is None else to_json(encode_rle(void[y : y + height, x : x + width]))
        image = builder.add_image(file, width, height, split=split, void=own)
        _add_objects(builder, image, chunk, position)


def _add_objects(builder: Builder, image: int, chunk: Chunk, position: int) -> None:
    scenes, data = chunk.survivors, chunk.data
    objects, span = scenes.objects, scenes.span(position)
    assert objects.polygons is not None
    for at, record in enumerate(data.documents.records("objects", objects.row[span]), span.start):
        row = int(objects.row[at])
        kind = ShapeKind(objects.kinds[at])
        one = np.array([at])
        shape: dict[str, Any] = {"rings": objects.polygons.rings(at), "kind": kind}
        if kind == ShapeKind.ROTATED and objects.rotated is not None:
            shape["rings"] = list(objects.rotated.take(one).corners())
        elif kind == ShapeKind.MASK:
            shape = {"mask": object_mask(scenes, at, data)}
            if not shape["mask"].any():  # only its box reaches into the tile
                continue
        if objects.keypoints is not None:
            shape["keypoints"] = in_view(scenes, one).triples[0, : data.keypoint_counts[row]]
        shape |= {name: bool(getattr(data, name)[row]) for name in OBJECT_FLAGS}
        shape |= {name: data.tables.objects[name][row].as_py() for name in ("score", "track")}
        shape["attributes"] = other_keys(record)
        label, (text,) = scenes.class_names[objects.classes[at]], data.texts([row])
        builder.add_object(image, label, objects.boxes[at].tolist(), text=text, **shape)
