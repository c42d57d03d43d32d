import cv2
import numpy as np
import pytest

from inspector.structures import affine
from tests.support import pipeline

SLANT = {"type": "perspective", "distortion": 0.5}
IMAGE = {"width": 200, "height": 100, "boxes": [[20, 10, 90, 60], [150, 70, 152, 72]]}
QUAD = np.array([[30, 20], [150, 25], [160, 80], [40, 90]], float)


def only_warp(step, image=IMAGE):
    scenes = pipeline(image, steps=[step]).chunk([0]).scenes
    return scenes.history[0], scenes


def test_the_map_is_opencvs_for_the_same_corners():
    frame = np.array([[0, 0], [200, 0], [200, 100], [0, 100]], np.float32)
    (ours,) = affine.perspective(np.array([[200, 100]]), QUAD[None])
    np.testing.assert_allclose(ours, cv2.getPerspectiveTransform(frame, QUAD.astype("f4")))


def test_a_box_encloses_its_four_corners_and_zoom_is_local():
    warp, scenes = only_warp(SLANT)
    for box, moved in zip(IMAGE["boxes"], scenes.objects.boxes, strict=True):
        corners = np.array(box, float)[[[0, 1], [2, 1], [2, 3], [0, 3]]]
        (quad,) = cv2.perspectiveTransform(corners[None], warp.matrix[0])
        assert moved == pytest.approx([*quad.min(axis=0), *quad.max(axis=0)])
    area = cv2.contourArea(quad.astype(np.float32))
    assert scenes.objects.zoom[1] == pytest.approx((area / 4) ** 0.5, rel=1e-3)


def test_warps_compose_and_invert():
    before = pipeline(IMAGE | {"segmentation": [[QUAD], None]}).chunk([0], polygons=True).scenes
    (slant, _), (turn, _) = only_warp(SLANT), only_warp({"type": "rotate", "max_angle": 90})
    for first, second in (slant, turn), (turn, slant), (turn, turn):
        both = first.then(second)
        moved = both.apply(before.objects)
        stepwise = second.apply(first.apply(before.objects))
        np.testing.assert_allclose(moved.polygons.points, stepwise.polygons.points)
        np.testing.assert_allclose(both.inverse(before.size).apply(moved).polygons.points, QUAD)


@pytest.mark.parametrize("fuse", [True, False])
def test_a_dot_stays_under_its_label(fuse):
    pixels = np.zeros((100, 200, 3), np.uint8)
    pixels[68:74, 148:154] = 255
    steps = [SLANT, {"type": "resize_long", "long": 600}, {"type": "flip"}]
    made = pipeline(IMAGE | {"image": pixels}, steps=steps, fuse=fuse, targets=[{"type": "boxes"}])
    for epoch in range(5):
        sample = made.sample(0, epoch)
        moments = cv2.moments(sample["image"][..., 0])
        center = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
        assert center == pytest.approx(sample["gt_boxes"][1].reshape(2, 2).mean(axis=0), abs=0.3)


def test_a_mask_decodes_back_through_a_slanted_mosaic():
    image = {"width": 200, "height": 100, "segmentation": [[QUAD]]}
    steps = [SLANT | {"p": 0.5}, {"type": "mosaic", "size": 400}, SLANT]
    made = pipeline(image, steps=steps, targets=[{"type": "packed_masks"}])
    masks, original = made.decode(made.sample(0))["mask"], made.data.mask(0)
    assert len(masks) == 4
    assert all((mask & original).sum() / (mask | original).sum() > 0.95 for mask in masks)


def test_a_label_far_past_the_edge_is_cut_there_first():
    _, scenes = only_warp(SLANT, IMAGE | {"boxes": [[-1e6, -1e6, 1e6, 1e6]]})
    (box,) = scenes.objects.boxes
    assert box == pytest.approx([25, 12.5, 175, 87.5], abs=25)
