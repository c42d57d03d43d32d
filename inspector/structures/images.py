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
from PIL import Image, ImageFile

from inspector.common.errors import ImageError
from inspector.structures import decoders
from inspector.structures.arrays import Array

MAX_PIXELS = 2**28
JPEG_HEAD_BYTES = 2**13
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".bmp", ".webp", ".tif", ".tiff"),
    *(".gif", ".jp2", ".pbm", ".pgm", ".ppm", ".avif", ".heic", ".heif"),
)

_LEAST_CONTRAST = 0.25  # of the full scale
_ORIENTATION_TAG = 0x0112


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
    is_tiff = stream.read(4) in decoders.TIFF_STARTS
    stream.seek(0)
    if is_tiff:  # it counts as upright, since every decoder of TIFF turns it
        return Header(*decoders.tiff_size(stream, name), 1, "TIFF")
    image = decoders.identify(stream, name)
    orientation = _orientation(image)
    width, height = image.size[::-1] if orientation > 4 else image.size
    return Header(width, height, orientation, image.format or "")


def plain_jpeg_header(head: bytes) -> Header | None:
    """Read the header of a JPEG without EXIF in a sixth of Pillow's time. Other files give None."""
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
    stored = decoders.decode(content, header.format, name, shrink)
    bands = stored.shape[2]
    if bands >= 3:
        pixels = np.ascontiguousarray(_as_8_bits(stored[..., :3]))
    else:
        pixels = cv2.cvtColor(_as_8_bits(stored[..., 0]), cv2.COLOR_GRAY2RGB)
    if alpha:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA)
        if bands in (2, 4):
            pixels[..., 3] = _as_8_bits(stored[..., -1])
    return decoders.upright(pixels, header.orientation)


def decode_bands(content: bytes, name: str = "the image") -> Array:
    """Every band of an image at its full depth: (H, W, C) in the file's own type, upright.

    The bands are grey or RGB, then alpha or any others. A JPEG always has three. A TIFF's grey
    pages of one size are its bands, as Ultralytics takes them. `name` is for messages.
    """
    header = read_header(content, name)
    check_pixels(header.width, header.height, name)
    if header.format == "TIFF":
        with decoders.decoding(name):
            if (bands := decoders.decode_plain_tiff(content, name, stack_pages=True)) is not None:
                return bands
    return decoders.upright(decoders.decode(content, header.format, name), header.orientation)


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
        return np.nan_to_num(np.asarray(image, np.float32)).clip(-1, 2**16 - 1).astype(
            np.int32
        ), False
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
    return not is_colour and is_flat(values)


def is_flat(values: Array) -> bool:
    """Whether nearly every one of (H, W) values is the same as the one below it."""
    return int(np.count_nonzero(values[1:] != values[:-1])) < 0.15 * values.size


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
    fits = not image.mode.startswith(("I", "F")) or values.max(initial=0) <= 255
    distinct = fits and greys.all() and len(set(greys)) == len(values)
    grey[labelled] = greys[numbers] if distinct else numbers + 1
    grey[~labelled] = 0
    return grey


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
    is_as_meant = full == (1 if is_float else 255)  # such a picture may be dark on purpose
    is_flat = not is_as_meant and high - low < full * _LEAST_CONTRAST
    start, span = (low, high - low) if is_flat and high > low else (0.0, full)
    scaled = (
        np.nan_to_num(pixels.astype(np.float64), nan=low, posinf=high, neginf=low) - start
    ) * (255 / span)
    return np.rint(scaled).clip(0, 255).astype(np.uint8)


def _orientation(image: ImageFile.ImageFile) -> int:
    if block := image.info.get("exif"):
        exif = Image.Exif()  # `getexif` would decode a whole PNG
        with suppress(SyntaxError, ValueError, OSError, TypeError, struct.error):
            exif.load(block)
            if (orientation := exif.get(_ORIENTATION_TAG, 1)) in range(1, 9):
                return int(orientation)
    return 1


def _load_map(content: bytes, name: str) -> Image.Image:
    header = read_header(content, name)
    check_pixels(header.width, header.height, name)
    with decoders.decoding(name):
        is_tiff = header.format == "TIFF"
        if is_tiff and (bands := decoders.decode_plain_tiff(content, name)) is not None:
            plane = bands[..., 0] if bands.dtype == np.uint8 else bands[..., 0].astype(np.float32)
            return Image.fromarray(_as_8_bits(bands[..., :3]) if bands.shape[2] >= 3 else plane)
        image = decoders.identify(io.BytesIO(content), name)
        image.load()
    image.info.pop("transparency", None)
    return image
