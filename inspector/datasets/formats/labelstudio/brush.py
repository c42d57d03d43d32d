"""Label Studio's brush masks: a stream of bits that holds runs of a canvas's RGBA bytes."""

from __future__ import annotations

import numpy as np

from inspector.datasets.errors import RecordError
from inspector.structures.arrays import Bools
from inspector.structures.images import check_pixels

_CHANNELS = 4
_HEADER_BITS = 53


def decode_brush(stream: list[int], width: int, height: int) -> Bools:
    """The (H, W) mask that a region's `rle` paints on an image of this size.

    After a header, each block has a bit that marks a run, two bits that choose how wide its count
    is, that count less one, and then one word for a run or else that many words.
    """
    check_pixels(width, height, "a mask")
    try:
        content = bytes(stream)
        bits = f"{int.from_bytes(content):0{8 * len(content)}b}"
        length, word = int(bits[:32], 2), int(bits[32:37], 2) + 1
        widths = [int(bits[at : at + 4], 2) + 1 for at in range(37, _HEADER_BITS, 4)]
        if length != width * height * _CHANNELS:
            raise RecordError(f"its brush mask is not of its image's {width} × {height} pixels")
        at, filled, values, counts = _HEADER_BITS, 0, [], []
        while filled < length:
            start = at + 3 + widths[int(bits[at + 1 : at + 3], 2)]
            count, is_run = int(bits[at + 3 : start], 2) + 1, bits[at] == "1"
            at = start + word * (1 if is_run else count)
            values += [int(bits[bit : bit + word], 2) for bit in range(start, at, word)]
            counts += [count] if is_run else [1] * count
            filled += count
    except (ValueError, TypeError, IndexError) as error:
        raise RecordError("its brush mask is cut off or damaged") from error
    # Each run covers the pixels whose last byte, their alpha, lies in it.
    pixels = np.diff(np.minimum(np.cumsum(counts), length) // _CHANNELS, prepend=0)
    return np.repeat(np.array(values) > 0, pixels).reshape(height, width)
