"""Image files to pixels: 8-bit RGB as displayed, whatever the file's mode and EXIF turn."""

from __future__ import annotations

import io
import math
import struct
from contextlib import suppress
from typing import IO, NamedTuple

import cv2
import numpy as np
import simplejpeg
from PIL import Image, ImageFile, TiffImagePlugin

from inspector.common.errors import ImageError
from inspector.structures.arrays import Array

MAX_PIXELS = 2**28
JPEG_HEAD_BYTES = 2**13
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".gif", ".jp2", ".pbm", ".pgm", ".ppm"),
)

_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "JPEG2000", "PPM")
_LEAST_CONTRAST = 0.25  # of the full scale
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
    if isinstance(source, bytes) and (header := plain_jpeg_header(source[:JPEG_HEAD_BYTES])):
        return header
    stream = io.BytesIO(source) if isinstance(source, bytes) else source
    try:
        image = _identify(stream, name)
    except ImageError:
        if header := _tiff_header(stream):
            return header
        raise
    orientation = _orientation(image)
    width, height = image.size[::-1] if orientation > 4 else image.size
    return Header(width, height, orientation, image.format or "")


def plain_jpeg_header(head: bytes) -> Header | None:
    """From the start of a JPEG without EXIF, in a sixth of Pillow's time. None for all else."""
    if not head.startswith(b"\xff\xd8") or b"Exif\0" in head:
        return None
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(head)
    except (ValueError, KeyError):  # it is longer than `head`, or unusual
        return None
    return Header(width, height, 1, "JPEG")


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
    if header.format == "TIFF":  # OpenCV converts the channels of 8-bit and 16-bit ones alone
        stored = _decode(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR, name)
        pixels = cv2.cvtColor(
            _as_8_bits(stored), cv2.COLOR_BGR2RGB if stored.ndim == 3 else cv2.COLOR_GRAY2RGB
        )
    else:
        pixels = _as_8_bits(
            _decode(content, flags | (_REDUCED[shrink] if is_jpeg else cv2.IMREAD_ANYDEPTH), name)
        )
    if alpha:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        stored = pixels[..., 0] if is_jpeg else _decode(content, cv2.IMREAD_UNCHANGED, name)
        if stored.shape == pixels.shape:
            pixels[..., 3] = _as_8_bits(stored[..., 3])
    return _upright(pixels, header.orientation)


def encode_image(pixels: Array, suffix: str) -> bytes:
    """uint8 (H, W, 3) RGB as a file: a JPEG of the highest quality, or else one without loss."""
    kind = Image.registered_extensions().get(suffix.lower(), "PNG").replace("MPO", "JPEG")
    stream = io.BytesIO()
    options = (
        {"quality": 100, "subsampling": 0, "lossless": True} if kind in ("JPEG", "WEBP") else {}
    )
    Image.fromarray(pixels).save(stream, kind if kind in ("JPEG", "WEBP") else "PNG", **options)
    return stream.getvalue()


def decode_grey(content: bytes, name: str) -> Array:
    """uint8 (H, W) grey values of a label map. 16-bit values are capped at 255, not scaled."""
    return np.array(_load_map(content, name).convert("L"))


def decode_colours(content: bytes, name: str) -> Array:
    """uint8 (H, W, 3) RGB of a label map, as stored."""
    return np.asarray(_load_map(content, name).convert("RGB"))


def decode_label_map(content: bytes, name: str) -> tuple[Array, bool]:
    """(H, W) grey values or palette indices; or else 0xRRGGBB colours, and then True."""
    image = _load_map(content, name)
    if image.mode == "P":
        return np.asarray(image), False
    if image.mode.startswith(("I", "F")):
        return np.nan_to_num(np.asarray(image)).clip(-1, 2**16 - 1).astype(np.int32), False
    if image.mode in ("1", "L", "LA"):
        return np.asarray(image.convert("L")), False
    red, green, blue = cv2.split(np.asarray(image.convert("RGB")))
    spread = max(cv2.absdiff(red, green).max(), cv2.absdiff(red, blue).max())
    if spread <= (8 if image.format == "JPEG" else 0):
        return red, False
    return np.dstack([red, green, blue]) @ np.array([1 << 16, 1 << 8, 1], np.int32), True


def is_label_map(content: bytes) -> bool:
    """Whether a picture has one channel, in which nearly every pixel is like the next."""
    values, is_colour = decode_label_map(content, "the picture")
    return not is_colour and int(np.count_nonzero(values[1:] != values[:-1])) < 0.15 * values.size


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


def _tiff_header(stream: IO[bytes]) -> Header | None:
    """From its tags alone, for the kinds of sample that only OpenCV decodes, such as float RGB."""
    with suppress(SyntaxError, KeyError, TypeError, ValueError, OSError, struct.error):
        stream.seek(0)
        tags = TiffImagePlugin.ImageFileDirectory_v2(stream.read(8))
        stream.seek(tags.next)
        tags.load(stream)
        size = int(tags[TiffImagePlugin.IMAGEWIDTH]), int(tags[TiffImagePlugin.IMAGELENGTH])
        width, height = size[::-1] if tags.get(_ORIENTATION_TAG, 1) > 4 else size
        return Header(width, height, 1, "TIFF")
    return None


def _as_8_bits(pixels: Array) -> Array:
    """Files seldom say how many of their bits are in use, so the values decide.

    They are divided by the smallest usual full scale that holds them. If that would leave little
    contrast, as of a thermal image, or if none does, their own range is stretched instead.
    """
    if pixels.dtype == np.uint8:
        return pixels
    is_float = pixels.dtype.kind == "f"
    if pixels.dtype == np.uint16 and not (pixels % 257).any():  # 8 bits that were widened
        return (pixels >> 8).astype(np.uint8)
    known = pixels[np.isfinite(pixels)] if is_float else pixels
    low, high = (float(known.min()), float(known.max())) if known.size else (0, 0)
    scales = (1, 255) if is_float else (255, 2**10 - 1, 2**12 - 1, 2**14 - 1, 2**16 - 1)
    full = next((scale for scale in scales if low >= 0 and high <= scale), math.inf)
    is_flat = full != 255 and full != 1 and high - low < full * _LEAST_CONTRAST
    start, span = (low, high - low) if is_flat and high > low else (0.0, full)
    scaled = (
        np.nan_to_num(pixels.astype(np.float64), nan=low, posinf=high, neginf=low) - start
    ) * (255 / span)
    return np.rint(scaled).clip(0, 255).astype(np.uint8)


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
