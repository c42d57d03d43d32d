import cv2
import numpy as np
import pytest

from inspector.steps.color import HsvJitter

LEVELS = np.arange(0, 256, 5, dtype=np.uint8)
COLOURS = np.stack(np.meshgrid(LEVELS, LEVELS, LEVELS), axis=-1).reshape(len(LEVELS), -1, 3)


def through_opencv(step, hue, saturation, value):
    levels = np.arange(256)
    hues = levels + hue * (180 if step.hue_mode == "shift" else levels)
    tables = np.floor(
        np.stack([hues, levels * saturation, levels * value]) + (step.rounding == "nearest") / 2
    )
    tables[0] %= 180
    tables = tables.clip(0, 255).astype(np.uint8).T.reshape(256, 1, 3).copy()
    return cv2.cvtColor(
        cv2.LUT(cv2.cvtColor(COLOURS, cv2.COLOR_RGB2HSV), tables), cv2.COLOR_HSV2RGB
    )


@pytest.mark.parametrize("rounding", ["nearest", "down"])
@pytest.mark.parametrize("hue_mode", ["shift", "multiply"])
@pytest.mark.parametrize(
    "drawn", [(0, 1, 1), (0.0131, 1.6931, 0.6177), (-0.0149, 0.3119, 1.3873), (-0.9713, 0, 1.9937)]
)
def test_a_change_of_hsv_is_opencvs_to_within_a_level(rounding, hue_mode, drawn):
    step = HsvJitter(rounding=rounding, hue_mode=hue_mode)
    painted = step.paint(COLOURS, dict(zip(("hue", "saturation", "value"), drawn, strict=True)))
    assert np.abs(painted.astype(int) - through_opencv(step, *drawn)).max() <= 1


def test_a_pixel_changes_alike_wherever_it_lies():
    drawn = {"hue": 0.01, "saturation": 1.3, "value": 0.8}
    whole = HsvJitter().paint(COLOURS, drawn)
    for part in np.s_[3:4, 7:12], np.s_[::2, ::-3]:
        assert (HsvJitter().paint(COLOURS[part], drawn) == whole[part]).all()
