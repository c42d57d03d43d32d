"""Image files to pixels: 8-bit RGB as displayed, whatever the file's mode and EXIF turn."""

from __future__ import annotations

import io
import struct
from contextlib import suppress
from typing import IO, NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFile

from inspector.core.arrays import Array
from inspector.core.errors import ImageError

MAX_PIXELS = 2**28
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".gif", ".jp2", ".pbm", ".pgm", ".ppm"),
)

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "JPEG2000", "PPM")
_JPEG_HEAD_BYTES = 8192
_JPEG_FRAMES = (0xFFC0, 0xFFC1, 0xFFC2)  # baseline, extended and progressive
_JPEG_PREAMBLE = (0xFFE0, *range(0xFFE2, 0xFFF0), 0xFFC4, 0xFFDB, 0xFFDD, 0xFFFE)  # E1 is EXIF
_ORIENTATION_TAG = 0x0112
_REDUCED = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,  # these three flags hold the factor and no colour bit
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
# For each EXIF orientation: whether to transpose, then OpenCV's flip code.
_TURNS = {
    2: (False, 1),
    3: (False, -1),
    4: (False, 0),
    5: (True, None),
    6: (True, 1),
    7: (True, -1),
    8: (True, 0),
}


class Header(NamedTuple):
    """What a file says of itself. The size is as displayed, after any EXIF turn."""

    width: int
    height: int
    orientation: int  # EXIF's 1 to 8, where 1 is upright
    format: str  # Pillow's name, such as "JPEG"


def check_pixels(width: int, height: int, name: str) -> None:
    """Refuse a size that is too large to hold in memory."""
    if int(width) * int(height) > MAX_PIXELS:
        raise ImageError(f"{name} is {width} × {height}, over the limit of {MAX_PIXELS:,} pixels")


def read_header(source: bytes | IO[bytes], name: str = "the image") -> Header:
    """Size and orientation, without decoding a pixel. `name` is for messages."""
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    if header := _plain_jpeg(stream.read(_JPEG_HEAD_BYTES)):
        return header
    stream.seek(0)
    image = _identify(stream, name)
    orientation = _orientation(image)
    width, height = image.size[::-1] if orientation > 4 else image.size
    return Header(width, height, orientation, image.format or "")


def decode_image(
    content: bytes,
    name: str = "the image",
    *,
    alpha: bool = False,
    shrink: int = 1,
    header: Header | None = None,
) -> Array:
    """uint8 (H, W, 3) RGB, or (H, W, 4) with `alpha`. Pass `header` if it was read already.

    With `shrink` of 2, 4 or 8, a JPEG comes out at ceil(side / shrink); other files ignore it.
    """
    header = header or read_header(content, name)
    check_pixels(header.width, header.height, name)
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION
    is_jpeg = header.format == "JPEG"
    pixels = _decode(content, flags | _REDUCED[shrink] if is_jpeg else flags, name)
    if alpha:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        stored = pixels[..., 0] if is_jpeg else _decode(content, cv2.IMREAD_UNCHANGED, name)
        if stored.shape == pixels.shape:
            pixels[..., 3] = stored[..., 3] // (256 if stored.dtype == np.uint16 else 1)
    return _upright(pixels, header.orientation)


def decode_grey(content: bytes, name: str) -> Array:
    """uint8 (H, W) grey values of a label map. 16-bit values are capped at 255, not scaled."""
    return np.array(_load_map(content, name).convert("L"))


def decode_instances(content: bytes, name: str) -> Array:
    """uint8 (H, W) with one value an instance, on 0.

    Values are the file's grey values. Where those would merge two instances, as 16-bit values
    and colours can, the instances are numbered from 1 instead.
    """
    image = _load_map(content, name)
    grey = np.array(image.convert("L"))
    if image.mode in ("1", "L", "LA"):
        return grey
    if len(image.getbands()) > 1:
        stored = np.asarray(image.convert("RGB")) @ np.array([1 << 16, 1 << 8, 1], np.int32)
    else:
        stored = np.asarray(image)
    labelled = stored != 0
    values, first, numbers = np.unique(stored[labelled], return_index=True, return_inverse=True)
    if len(values) > 255:
        raise ImageError(f"{name} has {len(values):,} values, over the limit of 255 instances")
    greys = grey[labelled][first]
    fits = not image.mode.startswith("I") or values.max(initial=0) <= 255
    distinct = fits and greys.all() and len(set(greys)) == len(values)
    grey[labelled] = greys[numbers] if distinct else numbers + 1
    grey[~labelled] = 0
    return grey


def _plain_jpeg(head: bytes) -> Header | None:
    """The header of an ordinary JPEG without EXIF, ten times faster than Pillow gives it."""
    at = 2 if head.startswith(b"\xff\xd8") else len(head)
    while at + 9 <= len(head):
        marker, length, _, height, width = struct.unpack_from(">HHBHH", head, at)
        if marker in _JPEG_FRAMES and width and height:
            return Header(width, height, 1, "JPEG")
        if marker not in _JPEG_PREAMBLE:
            break
        at += 2 + length
    return None


def _identify(stream: IO[bytes], name: str) -> ImageFile.ImageFile:
    """Like `Image.open`, without Pillow's process-wide pixel limit, which is lower than ours."""
    prefix = stream.read(16)
    Image.preinit()
    for kind in _FORMATS:
        if kind not in Image.OPEN:
            Image.init()
        factory, accepts = Image.OPEN[kind]
        if accepts and accepts(prefix) is True:
            stream.seek(0)
            try:
                image = factory(stream, "")
            except Exception as error:  # Pillow's parsers raise a dozen unrelated types
                raise ImageError(f"{name} is a damaged {kind} file: {error}") from error
            image.format = kind
            return image
    raise ImageError(f"{name} is not an image in a known format" if prefix else f"{name} is empty")


def _orientation(image: ImageFile.ImageFile) -> int:
    """A TIFF counts as upright, since both Pillow and OpenCV turn it themselves."""
    if image.format != "TIFF" and (block := image.info.get("exif")):
        exif = Image.Exif()  # `getexif` would decode a whole PNG
        with suppress(SyntaxError, ValueError, OSError, TypeError, struct.error):
            exif.load(block)
            if (orientation := exif.get(_ORIENTATION_TAG)) in _TURNS:
                return int(orientation)
    return 1


def _decode(content: bytes, flags: int, name: str) -> Array:
    with suppress(cv2.error):
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
        if pixels is not None:
            return pixels
    raise ImageError(f"{name} cannot be decoded: its pixel data is cut off or damaged")


def _load_map(content: bytes, name: str) -> Image.Image:
    image = _identify(io.BytesIO(content), name)
    check_pixels(*image.size, name)
    try:
        image.load()
    except Exception as error:  # as in `_identify`
        raise ImageError(f"{name} cannot be decoded: {error}") from error
    image.info.pop("transparency", None)
    return image


def _upright(pixels: Array, orientation: int) -> Array:
    transpose, flip = _TURNS.get(orientation, (False, None))
    if transpose:
        pixels = cv2.transpose(pixels)
    return pixels if flip is None else cv2.flip(pixels, flip)
