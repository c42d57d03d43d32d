"""Finds the images whose picture has changed or gone missing in the later version."""

from __future__ import annotations

from contextlib import closing, suppress

import numpy as np

from inspector.common.errors import ImageError
from inspector.common.parallel import Progress, map_chunks, ranges
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Array, Ints
from inspector.structures.images import decode_bands, read_header

_IMAGES_PER_CHUNK = 64
_RESAVED_LEVELS = 6  # grey levels by which a JPEG may change when an export saves it upright


def changed_pictures(
    before: Dataset, after: Dataset, partner: Ints, pixels: bool, progress: Progress
) -> dict[int, str]:
    """Describe how each picture has changed, by its earlier row. `partner` (I,) has the later rows.

    Without `pixels`, no file is read and only the declared sizes are compared.
    """
    old = np.flatnonzero(partner != NO_ROW)
    places = (
        data.tables.images.select(["path", "key", "stamp"]).take(rows).to_pandas()
        for data, rows in ((before, old), (after, partner[old]))
    )
    is_elsewhere = next(places).ne(next(places)).any(axis=1).to_numpy()
    is_resized = (before.sizes[old] != after.sizes[partner[old]]).any(axis=1)
    suspected = old[is_resized | (is_elsewhere & pixels)].tolist()

    def compared(_: None, positions: range) -> dict[int, str]:
        rows = suspected[positions.start : positions.stop]
        return {row: how for row in rows if (how := _change(before, row, after, partner[row]))}

    changes: dict[int, str] = {}
    chunks = list(ranges(len(suspected), _IMAGES_PER_CHUNK))
    with closing(map_chunks(compared, None, chunks)) as results:
        for chunk, found in zip(chunks, results, strict=True):
            changes |= found
            progress(chunk.stop, len(suspected))
    return changes


def _change(before: Dataset, old: int, after: Dataset, new: int) -> str:
    sizes = before.sizes[old], after.sizes[new]
    if (sizes[0] != sizes[1]).any():
        return "its size was {} × {}, and is {} × {}".format(*sizes[0], *sizes[1])
    was, now = _content(before, old), _content(after, new)
    if was == now:
        return ""
    if not was or not now:
        return "its file is missing now" if was else "its file was missing, and is there now"
    with suppress(ImageError):
        one, other = decode_bands(was), decode_bands(now)
        if (one.dtype, one.shape[2]) != (other.dtype, other.shape[2]):
            return f"it had {_depth(one)}, and has {_depth(other)}"
        is_resaved = read_header(was).orientation != read_header(now).orientation
        slack = _RESAVED_LEVELS * is_resaved
        if one.shape == other.shape and np.allclose(one, other, 0, slack, equal_nan=True):
            return ""
    return "the picture is another"


def _content(data: Dataset, index: int) -> bytes:
    with suppress(ImageError):
        return data.image_bytes(index)
    return b""


def _depth(bands: Array) -> str:
    return f"{bands.shape[2]} × {8 * bands.itemsize} bits a pixel"
