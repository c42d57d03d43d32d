import numpy as np
import pytest

from inspector.steps.normalize import Normalize

FORMS = {
    "default": {},
    "bgr": {"channel_order": "bgr"},
    "hwc": {"layout": "hwc", "channel_order": "bgr"},
    "hwc, channels alike": {"layout": "hwc", "mean": (0.4,) * 3, "std": (0.3,) * 3},
    "hwc, unscaled": {"layout": "hwc", "channel_order": "bgr", "mean": (0,) * 3, "std": (1,) * 3},
    "alpha": {"channel_order": "bgr", "mean": (0.1, 0.2, 0.3, 0.4), "std": (1, 2, 3, 4)},
    "uint8": {"dtype": "uint8", "channel_order": "bgr"},
    "uint8 hwc": {"dtype": "uint8", "layout": "hwc", "channel_order": "bgr"},
}


def written(form, picture, margin):
    """As (H, W, C), on a canvas that is larger by `margin`."""
    height, width, channels = picture.shape
    out = np.full(form.shape(height + margin, width + margin, channels), 7, form.dtype)
    form.write(picture, out)
    return out.transpose(1, 2, 0) if form.layout == "chw" else out


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("size", [(1, 1), (4, 1), (1, 3), (50, 37)])
@pytest.mark.parametrize("name", FORMS)
def test_values_follow_the_formula_and_padding_changes_no_bit(name, size, dtype):
    form = Normalize(**FORMS[name])
    picture = np.random.default_rng(0).integers(0, 256, (*size, len(form.mean))).astype(dtype)
    expected = picture.astype(float)
    if form.channel_order == "bgr":
        expected[..., :3] = picture[..., 2::-1]
    if form.dtype == "float32":
        expected = (expected / form.scale - form.mean) / form.std
    exact, padded = written(form, picture, margin=0), written(form, picture, margin=3)
    assert exact == pytest.approx(expected, abs=1e-6)
    assert np.array_equal(padded, np.pad(exact, [(0, 3), (0, 3), (0, 0)]))


def test_a_large_picture_is_written_whole():
    picture = np.random.default_rng(0).integers(0, 256, (701, 900, 3), np.uint8)
    padded = written(Normalize(mean=(0, 0, 0), std=(1, 1, 1), scale=1), picture, margin=2)
    assert np.array_equal(padded, np.pad(picture, [(0, 2), (0, 2), (0, 0)]))
