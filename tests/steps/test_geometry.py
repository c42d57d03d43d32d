"""Whatever the chain of geometric steps, pixels and every kind of label move together."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.components.labelmaps import object_mask
from inspector.components.registry import registered
from inspector.components.step import Step
from inspector.structures.masks import rasterize
from tests.support import pipeline

BLACK = [0, 0, 0]
OUTWARDS = np.array([-1, -1, 1, 1])
MOVES = [
    {"type": "affine", "max_angle": 25, "shear": 10, "scale": 0.3, "fill": BLACK, "min_side": 0}
    | {"min_visible": 0, "max_aspect": 1000},
    {"type": "copy_paste", "p": 0},
    {"type": "cutmix", "p": 0},
    {"type": "rect", "size": 192, "pad": 0.5, "fill": BLACK},
    {"type": "crop", "width": 130, "height": 150},
    {"type": "flip"},
    {"type": "flip", "direction": "vertical"},
    {"type": "letterbox", "size": 180, "jitter": 0.25},
    {"type": "letterbox", "size": 170, "whole_pixels": False},
    {"type": "min_iou_crop", "min_side": 0.7},
    {"type": "mirrored_copy"},
    {"type": "mixup", "p": 0},
    {"type": "mosaic", "size": 110, "fill": BLACK},
    {"type": "object_crop", "width": 120, "height": 110},
    {"type": "perspective", "distortion": 0.5},
    {"type": "perspective", "p": 0.5, "boxes": "polygon"},
    {"type": "quarter_turn"},
    {"type": "random_window", "size": 150, "scales": [0.8, 1.2]},
    {"type": "rescale", "scale": [0.75, 1.25]},
    {"type": "resize", "width": 190, "height": 120},
    {"type": "resize_long", "long": [150, 220], "by_factor": True},
    {"type": "resize_short", "short": [110, 170], "max_size": 260},
    {"type": "rotate", "max_angle": 180},
    {"type": "rotate", "max_angle": 30, "boxes": "polygon", "pivot": "lanenet"},
    {"type": "scale_jitter", "size": 170, "scale": [0.8, 1.4], "fill": BLACK},
    {"type": "text_crop", "size": 150},
    {"type": "zoom"},
    {"type": "add_border", "margins": [1, 8, 20, 3]},
    {"type": "area_crop", "area": [0.6, 1], "size": [150, 130]},
    {"type": "box_safe_crop"},
    {"type": "fit", "width": 170, "height": 150, "scale": [0.8, 1.2]},
    {"type": "grid_mosaic", "p": 0},
    {"type": "iou_crop", "side": [0.7, 1]},
    {"type": "one_box_crop", "width": 130, "height": 110},
    {"type": "pad_to", "width": 180, "height": 150, "position": "random"},
    {"type": "perspective_crop", "spread": [0.02, 0.05]},
    {"type": "random_affine", "angle": [-40, 40], "scale": [0.8, 1.2], "shear_x": [-9, 9]},
    {"type": "side_crop", "side": [100, 140]},
    {"type": "transpose"},
    {"type": "trim"},
    {"type": "zoom_out", "max_ratio": 1.4, "fill": BLACK},
]
RING = np.array([[30, 20], [125, 32], [132, 95], [85, 70], [38, 104]], float)
SHAPE = rasterize([RING], 160, 120)
IMAGE = {
    "width": 160,
    "height": 120,
    "image": np.dstack([SHAPE * np.uint8(255)] * 3),
    "segmentation": [[RING], None],
    "masks": [None, SHAPE],
    "maps": (SHAPE * np.uint8(255), SHAPE * np.uint8(70), np.array([70, 70])),
}


def chains(longest):
    return st.lists(st.sampled_from(MOVES), min_size=1, max_size=longest).filter(
        lambda steps: sum("mosaic" in step["type"] for step in steps) < 2
    )


def assert_same_region(a, b, slack):
    """They differ only within `slack` pixels of an edge."""
    kernel = np.ones((2 * slack + 1,) * 2, np.uint8)
    for one, other in (a, b), (b, a):
        core = cv2.erode(one.astype(np.uint8), kernel, borderValue=0)
        assert not (core.astype(bool) & ~other).any()


def test_every_moving_step_is_in_the_chains():
    moving = {
        n for n, step in registered(Step).items() if step.moves_picture and not step.per_batch
    }
    built_in = {n for n in moving if registered(Step)[n].__module__.startswith("inspector.")}
    assert built_in - {"tile"} == {move["type"] for move in MOVES}


@settings(max_examples=150)
@given(chains(4), st.booleans(), st.booleans(), st.integers(0, 99))
def test_pixels_agree_with_polygon_box_mask_and_lane_maps(steps, tiled, fuse, copy):
    steps = [{"type": "tile", "size": 100, "min_visible": 0}] * tiled + steps
    made = pipeline(IMAGE, steps=steps, fuse=fuse, targets=[{"type": "lane_maps"}])
    trace = made.trace(0, copy=copy)
    scenes, objects = trace.chunk.scenes, trace.objects
    painted = trace.picture()[..., 0] > 127
    slack = 1 + len(steps) + int(objects.zoom.max(initial=1))

    for row in 0, 1:
        drawn = np.zeros_like(painted)
        for at in np.flatnonzero(objects.row == row):
            drawn |= object_mask(scenes, at, made.data)
        assert_same_region(drawn, painted, slack)

    boxed = np.zeros_like(painted)
    for x1, y1, x2, y2 in np.maximum(objects.boxes + slack * OUTWARDS, 0).astype(int):
        boxed[y1:y2, x1:x2] = True
    assert not (painted & ~boxed).any()

    if objects.kept.all():
        assert_same_region(trace.targets["binary"][0] == 1, painted, slack)
        assert_same_region(trace.targets["instance"] > 0, painted, slack)


@settings(max_examples=40)
@given(chains(3), st.integers(0, 99))
def test_fusing_changes_no_label(steps, copy):
    targets = [{"type": kind} for kind in ("boxes", "packed_masks", "lane_maps")]
    folded, stepwise = (
        pipeline(IMAGE, steps=steps, fuse=fuse, targets=targets).sample(0, copy=copy)
        for fuse in (True, False)
    )
    assert folded.pop("image").shape == stepwise.pop("image").shape
    np.testing.assert_equal(folded, stepwise)


@pytest.mark.parametrize("fuse", [True, False])
def test_what_a_crop_removed_stays_fill_after_a_rotation(fuse):
    white = {"width": 200, "height": 200, "image": np.full((200, 200, 3), 255, np.uint8)}
    steps = [{"type": "crop", "width": 60, "height": 60}, {"type": "rotate", "fill": [9, 8, 7]}]
    draws = {"crop": {"corner": [70, 70]}, "rotate": {"angle": 45.0}}
    picture = pipeline(white, steps=steps, fuse=fuse).chunk([0], draws=draws).picture(0)
    assert picture[3, 3].tolist() == [9, 8, 7]
    assert (picture[..., 0] > 127).sum() == pytest.approx(60 * 60, rel=0.03)


def test_a_box_from_the_polygon_does_not_swell():
    diamond = [[50, 20], [80, 50], [50, 80], [20, 50]]
    image = {"width": 100, "height": 100, "segmentation": [[diamond]]}
    sides = {}
    for source in "corners", "polygon":
        made = pipeline(image, steps=[{"type": "rotate", "boxes": source}])
        x1, _, x2, _ = made.chunk([0], draws={"rotate": {"angle": 45.0}}).scenes.objects.boxes[0]
        sides[source] = x2 - x1
    assert sides == pytest.approx({"corners": 60 * 2**0.5, "polygon": 30 * 2**0.5})


def test_a_quarter_turn_is_anticlockwise_and_exact():
    pixels = np.random.default_rng(0).integers(0, 255, (6, 10, 3), np.uint8)
    made = pipeline({"width": 10, "height": 6, "image": pixels}, steps=[{"type": "quarter_turn"}])
    for turns in range(4):
        chunk = made.chunk([0], draws={"quarter_turn": {"turns": turns}})
        np.testing.assert_array_equal(chunk.picture(0), np.rot90(pixels, turns))


@pytest.mark.parametrize(("changes", "shift"), [({"p": 0}, 0), ({"max_angle": 0}, 0), ({}, 0.5)])
def test_lanenets_pivot_shifts_odd_sides_at_any_angle_unless_it_is_skipped(changes, shift):
    image = {"width": 33, "height": 21, "boxes": [[2, 3, 9, 11]]}
    made = pipeline(image, steps=[{"type": "rotate", "pivot": "lanenet", **changes}])
    objects = made.chunk([0], draws={"rotate": {"angle": 0.0}}).scenes.objects
    np.testing.assert_array_equal(objects.boxes, np.add(image["boxes"], shift))
