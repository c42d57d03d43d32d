import cv2
import numpy as np
import pytest

from inspector import Dataset, Pipeline, Recipe
from inspector.datasets import Builder
from tests.support import pipeline

ROTATE = {"type": "rotate", "max_angle": 30, "fill": [170, 60, 120]}
CROP = {"type": "crop", "width": 90, "height": 70, "fill": [0, 200, 0]}
SLANT = {"type": "perspective", "distortion": 0.4, "p": 0.8, "fill": [200, 0, 0]}
JITTER = {"type": "color_jitter", "hue": 0.05}


def smooth(width, height, channels=3):
    coarse = np.random.default_rng(0).integers(60, 170, (6, 8, channels), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def on_disk(path, pixels):
    cv2.imwrite(str(path), pixels)
    builder = Builder()
    builder.add_image(str(path), pixels.shape[1], pixels.shape[0])
    return Dataset(builder.tables())


@pytest.mark.parametrize(
    "steps",
    [
        [ROTATE, {"type": "resize_short", "short": 200}, {"type": "flip"}, JITTER],
        [{"type": "resize", "width": 61, "height": 47}, {"type": "flip"}, JITTER],
        [CROP, ROTATE],
        [ROTATE, SLANT | {"fill": ROTATE["fill"]}, {"type": "resize_long", "long": 70}, JITTER],
        [CROP, SLANT, {"type": "flip"}],
        [SLANT, CROP, SLANT],
        [ROTATE, CROP, {"type": "quarter_turn"}],
        [JITTER, {"type": "zoom_out", "p": 1, "max_ratio": 2}, {"type": "flip"}],
        [{"type": "letterbox", "size": 100, "fill": [9, 9, 200]}, {"type": "grey", "p": 1}],
        [{"type": "zoom"}, {"type": "blur", "p": 1}, {"type": "flip", "direction": "vertical"}],
        [{"type": "mosaic", "size": 128}, {"type": "affine", "size": 128, "shear": 10}],
        [{"type": "scale_jitter", "size": 128, "scale": [0.6, 2]}, JITTER, JITTER],
    ],
    ids=lambda steps: " ".join(step["type"] for step in steps),
)
def test_fused_and_unfused_pictures_agree(steps):
    image = {"width": 160, "height": 120, "image": smooth(160, 120)}
    folded, unfolded = (pipeline(image, steps=steps, fuse=fuse) for fuse in (True, False))
    for epoch in range(5):
        first, second = (made.sample(0, epoch)["image"] for made in (folded, unfolded))
        assert first.shape == second.shape
        # Each warp blurs an edge to the fill a little more, so only a thin rim may differ.
        differs = np.abs(first.astype(int) - second).max(axis=2) > 6
        assert not cv2.erode(differs.view(np.uint8), np.ones((5, 5), np.uint8)).any()
        assert differs.mean() < 0.06


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
@pytest.mark.parametrize("turn", [0, 3])
@pytest.mark.parametrize(
    ("factor", "transposed"), [(6, False), (6, True), (3.9, False), (7.7, True)]
)
def test_shrinking_keeps_thin_lines(tmp_path, suffix, turn, factor, transposed):
    pixels = np.zeros((1800, 1800, 3), np.uint8)
    columns = np.arange(200, 1600, 61)  # every phase of any grid of 2, 4, 6 or 8 px
    pixels[:, columns] = 255
    data = on_disk(tmp_path / f"lines{suffix}", pixels.swapaxes(0, 1) if transposed else pixels)
    steps = [
        {"type": "rotate", "max_angle": turn},
        {"type": "resize_long", "long": round(1800 / factor)},
    ]
    image = Pipeline(data, Recipe({"steps": steps})).sample(0)["image"][..., 0]
    for row in (image.T if transposed else image)[30:-30:7]:
        lit = row > 255 / factor / 3  # at worst, two pixels share the line's light
        assert np.count_nonzero(np.diff(lit.astype(int)) == 1) == len(columns)


@pytest.mark.parametrize("long", [500, 250, 100, 40])
def test_reduced_decoding_moves_nothing(tmp_path, long):
    pixels = np.zeros((803, 1205, 3), np.uint8)
    cv2.circle(pixels, (1000, 600), 120, (255, 255, 255), cv2.FILLED)
    recipe = Recipe({"steps": [{"type": "resize_long", "long": long}, {"type": "flip", "p": 1}]})
    image = Pipeline(on_disk(tmp_path / "disc.jpg", pixels), recipe).sample(0)["image"][..., 0]
    moments, (height, width) = cv2.moments(image), image.shape
    center = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    assert center == pytest.approx([width * (1 - 1000.5 / 1205), height * 600.5 / 803], abs=0.1)
