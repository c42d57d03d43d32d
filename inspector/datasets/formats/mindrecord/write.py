"""Writes MindRecord, in the schema of MindSpore's SSD example."""

from __future__ import annotations

import msgspec
import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.formats.mindrecord.read import CLASSES_FILE, SCHEMA, mindrecord_module
from inspector.datasets.write.writing import Writing
from inspector.structures.polygons import ShapeKind

_BATCH_BYTES = 2**26
_LARGEST_IMAGE = 2**25 - 2**20  # a record has to fit in one page of 32 MiB


def write(writing: Writing, count: int) -> None:
    writing.drop_unknown_images()
    writing.leave_out(writing.data.stray, "its class is not in the list")
    data = writing.data
    losses = {
        "shapes beside boxes": data.kinds != ShapeKind.BOX,
        "the crowd and ignore flags, so these become ordinary objects": data.crowd | data.ignore,
        "fractions of a pixel": (data.boxes != np.rint(data.boxes)).any(axis=1),
    }
    writing.note_losses("MindRecord", ("crowd", "ignore"), losses)
    writing.note("lost", "MindRecord cannot hold file names, splits or the order of the images")
    annotations = np.column_stack([np.rint(data.boxes), data.classes + 1]).astype(np.int32)
    writer = mindrecord_module().FileWriter(str(writing.folder / "data.mindrecord"), count)
    writer.add_schema(SCHEMA, "ssd_json")
    batch, weight = [], 0
    try:
        for index in range(len(data)):
            if len(content := writing.content(index)) > _LARGEST_IMAGE:
                raise DatasetError(
                    f"{data.path(index)} is over the {_LARGEST_IMAGE:,} bytes of a record"
                )
            if content:
                rows, _ = data.rows_of(np.array([index]))
                batch.append({"image": content, "annotation": annotations[rows]})
                weight += len(content)
            # Each batch is dealt out over all the shards.
            if batch and (weight >= _BATCH_BYTES or index == len(data) - 1):
                writer.write_raw_data(batch)
                batch, weight = [], 0
        writer.commit()
    except RuntimeError as error:
        raise DatasetError(f"MindSpore cannot write: {' '.join(str(error).split())}") from error
    (writing.folder / CLASSES_FILE).write_bytes(
        msgspec.json.encode(["background", *data.tables.listed_classes])
    )
