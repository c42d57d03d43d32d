import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from inspector.common.errors import ImageError
from inspector.structures.images import decode_image, decode_instances, read_header

BLOCKS = np.kron(np.random.default_rng(0).integers(0, 256, (2, 3, 3)), np.ones((16, 16, 1))).astype(
    np.uint8
)


def saved(image, format, **options):
    image.save(stream := io.BytesIO(), format, **options)
    return stream.getvalue()


def assert_alike(pixels, expected):
    assert (pixels.dtype, pixels.shape) == (np.uint8, np.shape(expected))
    assert np.abs(pixels.astype(int) - expected)[8::16, 8::16].max() <= 6


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_exif_turns_agree_with_pillow(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.fromarray(BLOCKS), format, exif=exif, lossless=True)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert read_header(content)[:2] == upright.size
    assert_alike(decode_image(content), upright)
    assert_alike(decode_image(content, alpha=True), upright.convert("RGBA"))


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("CMYK", "TIFF"),
        ("P", "PNG"),
        ("LA", "PNG"),
        ("P", "GIF"),
        ("RGB", "BMP"),
        ("RGB", "PPM"),
        ("RGB", "JPEG2000"),
    ],
)
def test_colour_modes_become_rgb(mode, format):
    image = Image.fromarray(BLOCKS).convert(mode)
    assert_alike(decode_image(saved(image, format)), image.convert("RGB"))


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
def test_16_bits_are_scaled(format):
    content = saved(Image.fromarray(BLOCKS[..., 0].astype(np.uint16) * 257), format)
    assert_alike(decode_image(content), BLOCKS[..., [0, 0, 0]])


def test_alpha_is_kept_on_request_and_never_blended():
    pixels = np.dstack([BLOCKS, BLOCKS[..., 0]])
    content = saved(Image.fromarray(pixels), "PNG")
    assert np.array_equal(decode_image(content, alpha=True), pixels)
    assert np.array_equal(decode_image(content), BLOCKS)


@pytest.mark.parametrize(("format", "shape"), [("JPEG", (8, 13, 3)), ("PNG", (30, 49, 3))])
def test_only_jpeg_shrinks(format, shape):
    pixels = decode_image(saved(Image.new("RGB", (49, 30), "red"), format), shrink=4)
    assert pixels.shape == shape
    assert pixels[0, 0, 0] > 250


@pytest.mark.parametrize(
    "options",
    [{}, {"progressive": True}, {"comment": b"\xff\xc0" * 50}, {"icc_profile": bytes(20_000)}],
)
def test_jpeg_headers(options):
    content = saved(Image.new("RGB", (300, 7)), "JPEG", **options)
    assert read_header(io.BytesIO(content)) == (300, 7, 1, "JPEG")


def test_a_huge_image_is_refused_from_its_header():
    content = bytearray(saved(Image.new("L", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", 60_000, 60_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    assert read_header(bytes(content))[:2] == (60_000, 60_000)
    for decode in decode_image, decode_instances:
        with pytest.raises(ImageError, match="over the limit"):
            decode(bytes(content), "big.png")


@pytest.mark.parametrize("length", [0, 3, 20, 100])
def test_a_cut_file_is_named(length):
    with pytest.raises(ImageError, match=r"cut\.png"):
        decode_image(saved(Image.fromarray(BLOCKS), "PNG")[:length], "cut.png")


RAMP = np.linspace(0, 1, 32 * 48).reshape(32, 48)


@pytest.mark.parametrize(
    ("format", "values"),
    [
        ("PNG", (RAMP * 4095).astype(np.uint16)),
        ("PNG", (RAMP * 255).astype(np.uint16)),
        ("TIFF", (7000 + RAMP * 500).astype(np.uint16)),
        ("TIFF", (RAMP * 3000 - 1000).astype(np.int16)),
        ("TIFF", RAMP.astype(np.float32)),
        ("TIFF", 270 + RAMP * 40),
        ("TIFF", np.dstack([RAMP] * 3).astype(np.float32)),
    ],
    ids=["12 bits", "8 in 16", "thermal", "signed", "float", "kelvin", "float colour"],
)
def test_deep_images_use_the_whole_range(format, values):
    content = cv2.imencode(f".{format}", values)[1].tobytes()
    assert read_header(content)[:2] == (48, 32)
    assert np.abs(decode_image(content) - RAMP[..., None] * 255).max() <= 1.5


def test_a_gap_in_a_float_image_is_black():
    values = np.where(RAMP < 0.5, np.nan, RAMP).astype(np.float32)
    values[0, 1] = 0
    pixels = decode_image(saved(Image.fromarray(values), "TIFF"))
    assert (pixels[0, 0, 0], pixels[-1, -1, 0]) == (0, 255)
