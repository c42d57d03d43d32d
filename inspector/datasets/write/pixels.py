"""Encodes changed pixels with the bit depth and the bands that their file had."""

from __future__ import annotations

import io

import imagecodecs
import numpy as np

from inspector.structures.arrays import Array
from inspector.structures.images import encode_image

_JPEG_SUFFIXES = (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo")
_TIFF_SUFFIXES = (".tif", ".tiff")
_MOST_PNG_BANDS = 4


def lossless_suffix(bands: Array, suffix: str) -> str:
    """The suffix of a format that can hold `bands` (H, W, C), whose file had `suffix`."""
    if suffix.lower() in (*_JPEG_SUFFIXES, *_TIFF_SUFFIXES):
        return suffix
    fits_png = bands.dtype in (np.uint8, np.uint16) and bands.shape[2] <= _MOST_PNG_BANDS
    return ".png" if fits_png else ".tif"


def encode_bands(bands: Array, suffix: str, as_pages: bool = False) -> bytes:
    """The file for `bands` (H, W, C) of any type. A JPEG is saved at the highest quality.

    With `as_pages`, a TIFF has a page for each band, as Ultralytics' multispectral sets do.
    """
    bands = np.ascontiguousarray(bands)
    if suffix.lower() in _TIFF_SUFFIXES:
        return _encode_tiff(bands, as_pages)
    if suffix.lower() in (*_JPEG_SUFFIXES, ".webp"):
        return encode_image(bands[..., 0] if bands.shape[2] == 1 else bands, suffix)
    return bytes(imagecodecs.png_encode(bands))


def has_pages(content: bytes, suffix: str) -> bool:
    """Whether an image file is a TIFF of several pages."""
    import tifffile

    is_tiff = suffix.lower() in _TIFF_SUFFIXES and content[:2] in (b"II", b"MM")
    return is_tiff and tifffile.TiffFile(io.BytesIO(content)).pages.is_multipage


def _encode_tiff(bands: Array, as_pages: bool) -> bytes:
    import tifffile

    count, stream = bands.shape[2], io.BytesIO()
    if as_pages or count == 1:
        pages = np.moveaxis(bands, 2, 0)
        tifffile.imwrite(stream, pages, photometric="minisblack", compression="zlib", metadata=None)
        return stream.getvalue()
    colours = 3 if count >= 3 else 1
    tifffile.imwrite(
        stream,
        bands,
        photometric="rgb" if colours == 3 else "minisblack",
        planarconfig="contig",
        extrasamples=["unspecified"] * (count - colours),  # as alpha, readers would multiply by it
        compression="zlib",
        metadata=None,
    )
    return stream.getvalue()
