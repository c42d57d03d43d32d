import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

from inspector.common.errors import ImageError
from inspector.structures.images import decode_bands, decode_image, decode_instances, read_header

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
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_exif_turns_agree_with_pillow(format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.fromarray(BLOCKS), format, exif=exif.tobytes(), lossless=True)
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    assert read_header(content)[:2] == upright.size
    assert_alike(decode_image(content), upright)
    assert_alike(decode_image(content, alpha=True), upright.convert("RGBA"))
    grey = saved(Image.fromarray(BLOCKS[..., 0]), format, exif=exif.tobytes(), lossless=True)
    assert_alike(decode_bands(grey)[..., 0], np.asarray(upright)[..., 0])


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
        ("TIFF", RAMP.astype(np.float32) * 1.01),
    ],
    ids=["12 bits", "8 in 16", "thermal", "signed", "float", "kelvin", "float colour", "over 1"],
)
def test_deep_images_use_the_whole_range(format, values):
    lossless = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if format == "TIFF" else []
    content = cv2.imencode(f".{format}", values, lossless)[1].tobytes()
    assert read_header(content)[:2] == (48, 32)
    assert np.abs(decode_image(content) - RAMP[..., None] * 255).max() <= 1.5


def test_a_gap_in_a_float_image_is_black():
    values = np.where(RAMP < 0.5, np.nan, RAMP).astype(np.float32)
    values[0, 1] = 0
    pixels = decode_image(saved(Image.fromarray(values), "TIFF"))
    assert (pixels[0, 0, 0], pixels[-1, -1, 0]) == (0, 255)


def tiff(bands, planar=False, **options):
    """From (H, W, C) samples, stored pixel by pixel or band by band."""
    layout = {"planarconfig": "separate" if planar else "contig", "photometric": "minisblack"}
    samples = np.moveaxis(bands, 2, 0) if planar else bands
    tifffile.imwrite(stream := io.BytesIO(), samples, **layout | options)
    return stream.getvalue()


@pytest.mark.parametrize(
    "options", [{}, {"compression": "lzw"}, {"tile": (16, 16), "bigtiff": True}]
)
@pytest.mark.parametrize("planar", [False, True])
@pytest.mark.parametrize("count", [3, 4, 5, 13])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
def test_a_tiff_shows_its_first_three_bands_and_keeps_all(dtype, count, planar, options):
    bands = BLOCKS[..., np.arange(count) % 3].astype(dtype) * (257 if dtype == np.uint16 else 1)
    content = tiff(bands, planar, **options)
    assert read_header(content)[:2] == (48, 32)
    assert np.array_equal(decode_image(content), BLOCKS)
    stored = decode_bands(content)
    assert (stored.dtype, stored.tolist()) == (dtype, bands.tolist())


def test_grey_pages_are_bands():
    first, *others = Image.fromarray(BLOCKS).split()
    content = saved(first, "TIFF", save_all=True, append_images=others)
    assert np.array_equal(decode_bands(content), BLOCKS)
    assert np.array_equal(decode_image(content), BLOCKS[..., [0, 0, 0]])


def test_heic_is_read_as_displayed():
    content = (Path(__file__).parents[1] / "fixtures" / "turned.heic").read_bytes()
    assert read_header(content) == (32, 48, 1, "HEIF")
    assert_alike(decode_image(content), np.rot90(BLOCKS, -1))


def test_dicom_is_refused_by_name():
    with pytest.raises(ImageError, match="DICOM"):
        read_header(bytes(128) + b"DICM" + bytes(99))


@pytest.mark.parametrize("shrink", [1, 2, 4, 8])
@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
def test_a_jpeg_has_the_pixels_that_opencv_gives(mode, shrink):
    noise = np.random.default_rng(0).integers(0, 256, (37, 51, 3), np.uint8)
    content = saved(Image.fromarray(noise).convert(mode), "JPEG")
    flags = cv2.IMREAD_COLOR_RGB | getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{shrink}", 0)
    expected = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    assert np.array_equal(decode_image(content, shrink=shrink), expected)


def test_stray_bytes_do_not_spoil_a_jpeg():
    content = saved(Image.fromarray(BLOCKS), "JPEG")
    assert np.array_equal(decode_image(content[:20] + b"abc" + content[20:]), decode_image(content))


DECODE_ALL = """
import pathlib, sys
from inspector.common.errors import ImageError
from inspector.structures.images import decode_image, decode_label_map
for path in pathlib.Path(sys.argv[1]).iterdir():
    for decode in decode_image, decode_label_map:
        try:
            decode(path.read_bytes(), path.name)
        except ImageError:
            pass
"""


def test_no_decoder_writes_to_the_terminal(tmp_path):
    """In a process of its own, since pytest catches warnings and log records."""
    image, rng = Image.fromarray(BLOCKS), np.random.default_rng(0)
    formats = "JPEG", "PNG", "BMP", "WEBP", "TIFF", "GIF", "JPEG2000", "PPM", "AVIF"
    sound = [saved(image, format, icc_profile=b"wrong") for format in formats]
    sound += [saved(image.convert(mode), "TIFF", compression="tiff_lzw") for mode in "LP"]
    sound += [tiff(BLOCKS, extratags=[(33550, "d", 3, (1, 1, 0))])]  # a tag of GeoTIFF
    sound += [(Path(__file__).parents[1] / "fixtures" / "turned.heic").read_bytes()]
    for number, content in enumerate(sound):
        middle = len(content) // 2
        changed = content[:middle] + rng.bytes(16) + content[middle + 16 :]
        for name, version in {"sound": content, "cut": content[:middle], "odd": changed}.items():
            (tmp_path / f"{name}{number}").write_bytes(version)
    run = subprocess.run([sys.executable, "-c", DECODE_ALL, tmp_path], capture_output=True)
    assert (run.returncode, run.stdout, run.stderr.decode()) == (0, b"", "")
