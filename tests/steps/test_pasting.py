import numpy as np
import pytest

from inspector import outcomes
from tests.support import pipeline

TARGETS = [{"type": "boxes"}, {"type": "class_map"}]


def painted(*corners, shade):
    pixels = np.full((64, 96, 3), shade, np.uint8)
    for x1, y1, x2, y2 in corners:
        pixels[y1:y2, x1:x2] = 255
    rings = [[[[x1, y1], [x2, y1], [x2, y2], [x1, y2]]] for x1, y1, x2, y2 in corners]
    return {"width": 96, "height": 64, "image": pixels, "segmentation": rings}


def test_the_mirror_images_that_cover_least_are_pasted():
    scene = painted((4, 4, 20, 20), (40, 30, 56, 50), (30, 52, 50, 60), shade=0)
    made = pipeline(scene, steps=[{"type": "copy_paste", "p": 0.5}], targets=TARGETS)
    sample = made.sample(0)  # the second would cover itself, and the third a fifth of itself
    assert sample["gt_boxes"][3:].tolist() == [[76, 4, 92, 20]]
    np.testing.assert_array_equal(sample["image"][..., 0] == 255, sample["class_map"] == 1)


def test_boxes_are_never_pasted():
    scene = {"width": 96, "height": 64, "boxes": [[4, 4, 20, 20]]}
    assert len(pipeline(scene, steps=[{"type": "copy_paste", "p": 1}]).trace(0).objects) == 1


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize("step", [{"type": "copy_paste", "source": "other"}, {"type": "cutmix"}])
def test_what_is_borrowed_comes_with_its_pixels_and_hides_no_own_object(step, fuse):
    scenes = painted((4, 4, 20, 20), shade=10), painted((50, 20, 90, 60), shade=90)
    steps = [step | {"p": 1}, {"type": "crop", "width": 90, "height": 60}]
    made, borrowed = pipeline(*scenes, steps=steps, targets=TARGETS, fuse=fuse), 0
    for epoch in range(30):
        sample = made.sample(0, epoch)
        white = sample["image"][..., 0] == 255
        np.testing.assert_array_equal(white, sample["class_map"] == 1)
        assert (sample["image"] == 90).any() <= (step["type"] == "cutmix")
        borrowed += len(sample["gt_boxes"]) - 1
    assert 3 < borrowed < 25


def test_the_scan_counts_every_appearance_that_a_window_brings():
    scenes = painted((4, 4, 20, 20), shade=0), painted((4, 40, 40, 60), (70, 20, 71, 60), shade=0)
    made = pipeline(*scenes, steps=[{"type": "cutmix", "p": 1}], epochs=40)
    objects = [made.chunk([0, 1], epoch).survivors.objects.row for epoch in range(40)]
    assert outcomes(made).undertrained["weak"][2] == (np.concatenate(objects) == 2).sum() > 40
