"""The distributions that the origins draw from."""

import numpy as np
import pytest

from tests.support import pipeline

COUNT = 20_000


def draws(step, size=(640, 480), boxes=(), **recipe):
    made = pipeline({"width": size[0], "height": size[1], "boxes": boxes}, steps=[step], **recipe)
    seen = []
    made.chunk(
        np.zeros(COUNT, int),
        copies=np.arange(COUNT),
        observe=lambda name, step, drawn, scenes: seen.append(drawn),
    )
    return seen[-1]


def shares(values):
    found, counts = np.unique(values, return_counts=True)
    return dict(zip(found.tolist(), counts / len(values), strict=True))


@pytest.mark.parametrize(
    ("p", "faithful", "origin", "expected"),
    [
        (0.3, False, "lanenet", 0.3),
        (0.3, True, "lanenet", 1 / 3),
        (0.4, True, "lanenet", 1 / 2),
        (0.6, True, "lanenet", 1),
        (0, True, "lanenet", 0),
        (0.6, True, "tensorpack", 0.6),
    ],
)
def test_chances(p, faithful, origin, expected):
    drawn = draws({"type": "flip", "p": p}, faithful=faithful, origin=origin)
    assert drawn["applied"].mean() == pytest.approx(expected, abs=0.01)


def test_blur_kernels():
    expected = {3: 1 / 7, 5: 2 / 7, 7: 2 / 7, 9: 2 / 7}
    assert shares(draws({"type": "blur"})["kernel"]) == pytest.approx(expected, abs=0.01)


def test_step_scaling():
    expected = dict.fromkeys([0.5, 0.75, 1, 1.25, 1.5, 1.75, 2], 1 / 7)
    assert shares(draws({"type": "rescale"})["scale"]) == pytest.approx(expected, abs=0.01)


def test_a_short_side_includes_both_ends_and_a_long_side_halves_them():
    short = draws({"type": "resize_short", "short": [600, 602]})["short"]
    assert shares(short) == pytest.approx(dict.fromkeys([600, 601, 602], 1 / 3), abs=0.01)
    long = draws({"type": "resize_long", "long": [600, 602]})["long"]
    assert shares(long) == pytest.approx({600: 0.25, 601: 0.5, 602: 0.25}, abs=0.01)


def test_jitter_orders_are_uniform():
    orders = ["".join(order) for order in draws({"type": "color_jitter"})["order"]]
    assert list(shares(orders).values()) == pytest.approx([1 / 6] * 6, abs=0.01)


def test_zoom_cuts_a_part_that_fits_or_nothing():
    drawn = draws({"type": "zoom"})
    cut = (drawn["size"] < (640, 480)).all(axis=1)
    assert (drawn["size"][~cut] == (640, 480)).all()
    assert 0.5 < cut.mean() < 1
    assert (drawn["corner"][cut] + drawn["size"][cut] < (640, 480)).all()
    assert drawn["size"][cut].prod(axis=1).min() > 0.49 * 640 * 480


def test_mixup_weights_follow_a_beta_distribution():
    weight = draws({"type": "mixup", "p": 1, "concentration": 8})["weight"]
    assert (weight.mean(), weight.var()) == pytest.approx((0.5, 1 / (4 * 17)), rel=0.03)


def test_the_ssd_crop_reaches_its_threshold_or_leaves_the_picture_whole():
    step = {"type": "min_iou_crop", "thresholds": [0.5]}
    x1, y1, x2, y2 = draws(step, boxes=[[100, 100, 400, 400]])["window"].T
    whole = (x2 - x1 == 640) & (y2 - y1 == 480)
    shared = (x2.clip(100, 400) - x1.clip(100, 400)) * (y2.clip(100, 400) - y1.clip(100, 400))
    assert (shared / ((x2 - x1) * (y2 - y1) + 300**2 - shared))[~whole].min() >= 0.5
    assert 0.49 < whole.mean() < 0.6


def test_an_object_crop_holds_its_object():
    step = {"type": "object_crop", "width": 100, "height": 100}
    drawn = draws(step, boxes=[[10, 10, 20, 20], [500, 300, 510, 310]])
    center = np.array([[15, 15], [505, 305]])[drawn["object"]]
    assert ((drawn["corner"] < center) & (center < drawn["corner"] + 100)).all()
    assert drawn["object"].mean() == pytest.approx(0.5, abs=0.01)
