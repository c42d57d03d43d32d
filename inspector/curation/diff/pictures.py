"""Which images have another picture in the later version, or none any more."""

from __future__ import annotations

from contextlib import closing, suppress

import numpy as np

from inspector.common.errors import ImageError
from inspector.common.parallel import map_chunks, ranges
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.structures.arrays import Array, Ints
from inspector.structures.images import decode_bands, read_header

_IMAGES_A_CHUNK = 64
_RESAVED_LEVELS = 6  # by which a JPEG's pixels may move when an export saves it upright


def changed_pictures(
    before: Dataset, after: Dataset, partner: Ints, pixels: bool
) -> dict[int, str]:
    """How each picture has changed, by its earlier row. `partner` (I,) holds the later rows.

    Without `pixels`, no file is read and only the declared sizes are compared.
    """
    old = np.flatnonzero(partner != NO_ROW)
    places = (
        data.tables.images.select(["path", "key", "stamp"]).take(rows).to_pandas()
        for data, rows in ((before, old), (after, partner[old]))
    )
    is_elsewhere = next(places).ne(next(places)).any(axis=1).to_numpy()
    is_resized = (before.sizes[old] != after.sizes[partner[old]]).any(axis=1)
    doubted = old[is_resized | (is_elsewhere & pixels)].tolist()

    def compared(_: None, positions: range) -> dict[int, str]:
        rows = doubted[positions.start : positions.stop]
        return {row: how for row in rows if (how := _change(before, row, after, partner[row]))}

    with closing(map_chunks(compared, None, ranges(len(doubted), _IMAGES_A_CHUNK))) as results:
        return {row: how for found in results for row, how in found.items()}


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
