"""The library that reads each kind of image file. None of them may write to the terminal.

OpenCV's JPEG and PNG decoders print their complaints from C, where nothing can catch them, so
other builds of the same two libraries decode those files, to the same pixels.
"""

from __future__ import annotations

import io
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING

import cv2
import imagecodecs
import numpy as np
import simplejpeg
from PIL import Image, ImageFile

from inspector.common.errors import ImageError
from inspector.structures.arrays import Array

if TYPE_CHECKING:
    from tifffile import TiffPage

MAX_TIFF_BYTES = 2**32  # of all its bands, decoded
TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "JPEG2000", "PPM", "AVIF")
_DICOM_MARK = slice(128, 132)
_OPENCV_FATAL = 1  # its level of logging
# OpenCV's flip code for each EXIF orientation that has one. From 5 on, a transposition comes first.
_FLIPS = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}
_GREY, _RGB = 1, 2  # TIFF's numbers for samples that are plain brightnesses

for _library in "imagecodecs", "tifffile", "PIL":  # a logger without a handler prints its warnings
    logging.getLogger(_library).addHandler(logging.NullHandler())
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")
if "OPENCV_LOG_LEVEL" not in os.environ:
    getattr(cv2.utils, "logging", cv2).setLogLevel(_OPENCV_FATAL)  # it moved after release 4.11


def identify(stream: IO[bytes], name: str) -> ImageFile.ImageFile:
    """Open a file as `Image.open` does, without Pillow's pixel limit, which is lower than ours."""
    start = stream.read(_DICOM_MARK.stop)
    kind, factory = _opener(start, name)
    stream.seek(0)
    try:
        image = factory(stream, "")
    except Exception as error:  # Pillow's parsers raise a dozen unrelated types
        raise ImageError(f"{name} is a damaged {kind} file: {error}") from error
    image.format = kind
    return image


def decode(content: bytes, format: str, name: str, shrink: int = 1) -> Array:
    """The samples as stored, (H, W, C) in the file's own type: grey or RGB, then other bands.

    A TIFF comes out upright. Other files' EXIF turns are left to the caller.

    Args:
        format: Pillow's name for the file's format.
        name: What to call the file in messages.
        shrink: With 2, 4 or 8, a JPEG comes out at ceil(side / shrink). Other files ignore it.
    """
    with decoding(name):
        match format:
            case "JPEG":
                return _decode_jpeg(content, name, shrink)
            case "PNG":
                return np.atleast_3d(imagecodecs.png_decode(content))
            case "AVIF" | "HEIF":
                return np.atleast_3d(np.array(identify(io.BytesIO(content), name)))
            case "GIF":
                image = identify(io.BytesIO(content), name)
                return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
            case "TIFF" if (samples := decode_plain_tiff(content, name)) is not None:
                return samples
        return _decode_with_opencv(content, format)


@contextmanager
def decoding(name: str) -> Iterator[None]:
    """Turn whatever a decoder raises into an `ImageError` that names the file."""
    try:
        yield
    except (ImageError, MemoryError):
        raise
    except Exception as error:
        cause = "its pixel data is cut off or damaged"
        raise ImageError(f"{name} cannot be decoded: {cause}") from error


def tiff_size(stream: IO[bytes], name: str) -> tuple[int, int]:
    """The width and height of a TIFF's first page, as it is displayed."""
    import tifffile

    try:
        page = tifffile.TiffFile(stream, name="image.tif").pages.first
        width, height = int(page.imagewidth), int(page.imagelength)
        return (height, width) if _orientation_of(page) > 4 else (width, height)
    except Exception as error:  # as in `identify`
        raise ImageError(f"{name} is a damaged TIFF file: {error}") from error


def decode_plain_tiff(content: bytes, name: str, stack_pages: bool = False) -> Array | None:
    """The (H, W, C) samples of a TIFF, or None if they need converting, as a palette or inks do.

    With `stack_pages`, grey pages of one size are the bands, as Ultralytics takes them.
    """
    import tifffile

    file = tifffile.TiffFile(io.BytesIO(content), name="image.tif")
    first = file.pages.first
    if first.photometric not in (_GREY, _RGB) or first.bitspersample in range(8):
        return None
    pages = [page.aspage() for page in file.pages] if stack_pages and first.ndim == 2 else [first]
    if any(page.shape != first.shape for page in pages):
        pages = [first]
    if first.nbytes * len(pages) > MAX_TIFF_BYTES:
        raise ImageError(f"{name} is over the limit of {MAX_TIFF_BYTES:,} bytes of pixels")
    # Unsqueezed, a page is (bands stored apart, depth, H, W, bands stored together).
    planes = [plane[0] for page in pages for plane in page.asarray(squeeze=False, maxworkers=1)]
    return upright(np.concatenate(planes, axis=2), _orientation_of(first))


def upright(pixels: Array, orientation: int) -> Array:
    """(H, W, C) pixels as they are displayed under an EXIF orientation from 1 to 8."""
    transposes, flip = orientation > 4, _FLIPS.get(orientation)
    if pixels.dtype == np.uint8 and pixels.shape[2] in (3, 4):  # OpenCV is faster than NumPy
        pixels = cv2.transpose(pixels) if transposes else pixels
        return pixels if flip is None else cv2.flip(pixels, flip)
    pixels = pixels.swapaxes(0, 1) if transposes else pixels
    return pixels if flip is None else np.flip(pixels, (0, 1) if flip < 0 else flip)


def _orientation_of(page: TiffPage) -> int:
    orientation = page.tags.valueof("Orientation", 1)
    return int(orientation) if orientation in range(1, 9) else 1


def _opener(start: bytes, name: str) -> tuple[str, type[ImageFile.ImageFile]]:
    """The format of a file with these first bytes, and the class that opens it."""
    if start[4:8] == b"ftyp" and b"avi" not in start[8:32] and b"hei" in start[8:32]:
        from pi_heif import HeifImageFile

        return "HEIF", HeifImageFile
    Image.preinit()
    for kind in _PILLOW_FORMATS:
        if kind not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[kind]
        if accepts and accepts(start[:16]) is True:
            return kind, factory  # type: ignore[return-value]
    if start[_DICOM_MARK] == b"DICM":
        raise ImageError(f"{name} is a DICOM file, which is not read; convert it to PNG or TIFF")
    raise ImageError(f"{name} is not an image in a known format" if start else f"{name} is empty")


def _decode_jpeg(content: bytes, name: str, shrink: int) -> Array:
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(content)
        least = {"min_height": -(-height // shrink), "min_width": -(-width // shrink)}
        pixels: Array = simplejpeg.decode_jpeg(content, **(least if shrink > 1 else {}))
    except (ValueError, KeyError):  # it also refuses stray bytes, which Pillow passes over
        pixels = np.array(identify(io.BytesIO(content), name).convert("RGB").reduce(shrink))
    return pixels


def _decode_with_opencv(content: bytes, format: str) -> Array:
    buffer = np.frombuffer(content, np.uint8)
    # A TIFF's inks would pass for colours and alpha, unless colours are asked for.
    flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR if format == "TIFF" else cv2.IMREAD_UNCHANGED
    if (pixels := cv2.imdecode(buffer, flags)) is None:
        raise ValueError("OpenCV gave no pixels")
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return np.atleast_3d(pixels)
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
