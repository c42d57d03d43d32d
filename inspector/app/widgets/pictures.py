"""Encodes pictures for the browser. An image that cannot be read becomes a placeholder."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from inspector.app.state import opened
from inspector.app.widgets.payload import Attachment
from inspector.app.widgets.terms import in_app_words
from inspector.common.errors import InspectorError
from inspector.datasets import Dataset
from inspector.pipeline import Trace
from inspector.structures.arrays import Array
from inspector.visualization.overlay import Window
from inspector.visualization.paint import cut_out, encode, resized

VIEW_SIDE = 1500  # px; the viewer asks for more when it is zoomed in
THUMBNAIL_SIDE = 320

_UNKNOWN_SIZE = 640, 480
_READ_AHEAD_AFTER_S = 0.1


@dataclass(frozen=True)
class Picture:
    window: Window  # the area that it shows, in the overlay's coordinates
    file: Attachment | None = None
    problem: str = ""  # why there is no `file`
    scale: float = 1.0  # its size relative to the original's
    original: Callable[[], Array] | None = None  # loads the full size, if `scale` is below 1

    @classmethod
    def of(cls, pixels: Array, side: int = VIEW_SIDE, window: Window | None = None) -> Picture:
        """Encode uint8 (H, W, 3 or 4) RGB pixels, or their `window`, at up to `side` px."""
        part, window = cut_out(pixels, window or (0, 0, pixels.shape[1], pixels.shape[0]))
        if (longer := max(part.shape[:2])) <= side:
            return cls(window, Attachment(encode(part, "jpeg")))
        reduced = Attachment(encode(resized(part, side), "jpeg"))
        return cls(window, reduced, "", side / longer, lambda: pixels)


def image_picture(data: Dataset, index: int) -> Picture:
    return _read_large(*opened.original(data, index), VIEW_SIDE, None)


def thumbnail(data: Dataset, index: int, window: Window | None = None) -> Picture:
    return _read_small(*opened.original(data, index), THUMBNAIL_SIDE, window)


def stage_picture(
    trace: Trace, stage: int = -1, side: int = VIEW_SIDE, window: Window | None = None
) -> Picture:
    try:
        return Picture.of(trace.picture(stage), side, window)
    except InspectorError as error:
        return Picture(window or (0, 0, *trace.stages[stage].size), problem=in_app_words(error))


def read_ahead(read: Callable[[], object]) -> None:
    """Call `read` in the background once the browser has drawn, to fill the caches in advance."""
    timer = threading.Timer(_READ_AHEAD_AFTER_S, read)
    timer.daemon = True
    timer.start()


def size_of(data: Dataset, index: int) -> tuple[int, int]:
    width, height = data.sizes[index].tolist()
    return (width, height) if width > 0 and height > 0 else _UNKNOWN_SIZE


def _read(data: Dataset, index: int, side: int, window: Window | None) -> Picture:
    size = size_of(data, index)
    window = window or (0, 0, *size)
    longer = max(window[2] - window[0], window[3] - window[1])
    shrink = next((factor for factor in (8, 4, 2) if longer / factor >= side), 1)
    try:
        pixels = data.read_image(index, shrink=shrink)
    except InspectorError as error:
        return Picture(window, problem=in_app_words(error))
    # Only a JPEG is shrunk while it is decoded, so measure the factor that was really applied.
    factors = np.tile(np.divide(size, pixels.shape[1::-1]), 2)
    part = Picture.of(pixels, side, tuple(np.array(window) / factors))
    scale = part.scale / float(factors.max())
    original = partial(_original, data, index) if scale < 1 else None
    return Picture(tuple((factors * part.window).tolist()), part.file, "", scale, original)


_read_large, _read_small = lru_cache(maxsize=24)(_read), lru_cache(maxsize=400)(_read)


@lru_cache(maxsize=1)
def _original(data: Dataset, index: int) -> Array:
    return data.read_image(index)
