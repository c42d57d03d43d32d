"""A dataset's tiles as a new dataset, for a trainer that cannot cut them itself."""

from __future__ import annotations

import tempfile
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from inspector.common.parallel import Progress
from inspector.components.labelmaps import object_mask
from inspector.datasets import Builder, Dataset
from inspector.datasets.schema import OBJECT_FLAGS
from inspector.datasets.writers import LabelFormat, export
from inspector.pipeline import Pipeline, Recipe
from inspector.pipeline.chunk import Chunk
from inspector.structures.images import encode_image
from inspector.structures.polygons import ShapeKind
from inspector.targets.keypoints import in_view


def export_tiles(
    data: Dataset,
    folder: Path,
    to: LabelFormat,
    tile: dict[str, Any],
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Write what a `tile` step with these parameters serves, of all splits. As `export` returns."""
    pipeline = Pipeline(data, Recipe({"steps": [{"type": "tile", **tile}]}), splits="all")
    images, counts, splits = pipeline.subset.usable, pipeline.variants(), data.images["split"]
    builder = Builder(class_names=pipeline.class_names)
    builder.skeletons = dict(data.tables.skeletons)
    # Beside the output, since the system's temporary folder may be small or in memory.
    home = next(above for above in folder.absolute().parents if above.is_dir())
    with tempfile.TemporaryDirectory(dir=home, prefix=".tiles-") as scratch:
        for done, index in enumerate(images.tolist(), 1):
            copies, name = np.arange(counts[index]), PurePath(data.path(index))
            chunk = pipeline.chunk(
                np.full_like(copies, index), 0, copies, batched=False, polygons=True
            )
            suffix = ".jpg" if name.suffix.lower() in (".jpg", ".jpeg") else ".png"
            Path(scratch, str(index)).mkdir()
            for copy in copies.tolist():
                file = Path(scratch, str(index), f"{name.stem[:200]}-{copy}{suffix}")
                file.write_bytes(encode_image(chunk.picture(copy), suffix))
                image = builder.add_image(file, *chunk.canvas(copy), split=splits[index])
                _add_objects(builder, image, chunk, copy)
            if progress:
                progress(done, len(images))
        return export(Dataset(builder.tables()), folder, to)


def _add_objects(builder: Builder, image: int, chunk: Chunk, position: int) -> None:
    scenes, data = chunk.survivors, chunk.data
    objects, span = scenes.objects, scenes.span(position)
    assert objects.polygons is not None
    for at in range(span.start, span.stop):
        row = int(objects.row[at])
        kind = ShapeKind(objects.kinds[at])
        one = np.array([at])
        shape: dict[str, Any] = {"rings": objects.polygons.rings(at), "kind": kind}
        if kind == ShapeKind.ROTATED and objects.rotated is not None:
            shape["rings"] = list(objects.rotated.take(one).corners())
        elif kind == ShapeKind.MASK:
            shape = {"mask": object_mask(scenes, at, data)}
        if objects.keypoints is not None:
            shape["keypoints"] = in_view(scenes, one).triples[0, : data.keypoint_counts[row]]
        shape |= {name: bool(getattr(data, name)[row]) for name in OBJECT_FLAGS}
        label, (text,) = scenes.class_names[objects.classes[at]], data.texts([row])
        builder.add_object(image, label, objects.boxes[at].tolist(), text=text, **shape)
