import colorsys

import cv2
import numpy as np
import pytest

from tests.support import pipeline

PHOTO = cv2.GaussianBlur(
    np.random.default_rng(0).integers(30, 220, (48, 64, 3), np.uint8), (3, 3), 0
)
RED = np.full((8, 8, 3), (255, 0, 0), np.uint8)


def picture(pixels, steps, draws=None, **recipe):
    image = {"width": pixels.shape[1], "height": pixels.shape[0], "image": pixels}
    return pipeline(image, steps=steps, **recipe).chunk([0], draws=draws).picture(0)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(("faithful", "level"), [(False, 76), (True, 29)])
def test_grey_of_pure_red(fuse, faithful, level):
    grey = picture(
        RED, [{"type": "grey", "p": 1}], origin="mindspore", faithful=faithful, fuse=fuse
    )
    assert (grey == level).all()


@pytest.mark.parametrize("step", ["color_jitter", "hsv_jitter"])
def test_a_positive_hue_turns_red_towards_yellow(step):
    calm = {
        "color_jitter": {"brightness": 0, "contrast": 0, "saturation": 0},
        "hsv_jitter": {"saturation": 1, "value": 1},
    }
    draws = {step: {"hue": 0.1, **calm[step]}}
    hue, _, _ = colorsys.rgb_to_hsv(*picture(RED // 2 + 60, [{"type": step}], draws)[0, 0] / 255)
    assert hue == pytest.approx(0.1, abs=0.04)


def test_folded_jitter_is_the_stepwise_one_but_for_rounding():
    steps = [
        {"type": "color_jitter", "brightness": 0.3, "contrast": 0.5, "saturation": 0.5, "hue": 0.1}
    ]
    folded, stepwise = (picture(PHOTO, steps, fuse=fuse).astype(int) for fuse in (True, False))
    assert np.abs(folded - PHOTO).mean() > 3
    assert np.abs(folded - stepwise).max() <= 5


def test_blur_is_opencvs():
    blurred = picture(PHOTO, [{"type": "blur", "p": 1, "kernels": [7]}])
    np.testing.assert_array_equal(blurred, cv2.GaussianBlur(PHOTO, (7, 7), 0))


def test_noise_has_the_drawn_deviation():
    noisy = picture(PHOTO, [{"type": "noise"}], {"noise": {"sigma": 6.0}})
    assert (noisy.astype(int) - PHOTO).std() == pytest.approx(6, rel=0.05)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("step", ["color_jitter", "hsv_jitter", "grey", "blur", "noise"])
def test_alpha_is_left_alone(step, fuse):
    pixels = np.dstack([PHOTO, PHOTO[..., 0]])
    always = {"type": step} | ({} if step == "hsv_jitter" else {"p": 1})
    changed = picture(pixels, [always], channels="rgba", fuse=fuse)
    assert (changed[..., :3] != PHOTO).any()
    np.testing.assert_array_equal(changed[..., 3], pixels[..., 3])


def test_hsv_jitter_does_not_wrap_what_cubic_resampling_overshoots():
    edge = np.zeros((8, 8, 3), np.uint8)
    edge[:, 4:] = 255
    steps = [
        {"type": "to_float32"},
        {"type": "resize", "width": 32, "height": 8, "interpolation": "cubic"},
        {"type": "hsv_jitter", "hue": 0, "saturation": 0, "value": 0},
    ]
    made = pipeline({"width": 8, "height": 8, "image": edge}, steps=steps, fuse=False)
    assert (np.diff(made.sample(0)["image"][0, :, 0].astype(int)) >= 0).all()


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(("fill", "alpha"), [([9, 9, 9], 0), ([9, 9, 9, 128], 128)])
def test_a_fill_may_have_an_alpha(fill, alpha, fuse):
    steps = [{"type": "rotate", "fill": fill}, {"type": "color_jitter"}]
    opaque = np.dstack([PHOTO, np.full(PHOTO.shape[:2], 255, np.uint8)])
    turned = picture(opaque, steps, {"rotate": {"angle": 30.0}}, channels="rgba", fuse=fuse)
    assert (turned[0, 0, 3], turned[30, 40, 3]) == (alpha, 255)


def test_saturation_rounds_as_lanenet_blends():
    greys = np.arange(256, dtype=np.uint8).reshape(16, 16, 1).repeat(3, axis=2)
    draws = {"color_jitter": {"brightness": 0, "contrast": 0, "saturation": -0.3}}
    blended = picture(greys, [{"type": "color_jitter"}], draws, fuse=False)
    np.testing.assert_array_equal(blended, (greys * (1 - 0.3) + 0.3 * greys).astype(np.uint8))
