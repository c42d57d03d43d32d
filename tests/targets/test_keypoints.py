import numpy as np
import pytest

from inspector import Loader, Pipeline, open_dataset
from tests.support import pipeline

NAMES = "nose", "left_eye", "right_eye"
FACE = [[50, 20, 2], [60, 10, 1], [30, 12, 2]]
SCENE = {"width": 100, "height": 80, "boxes": [[20, 5, 70, 40]], "keypoints": [FACE]}
TARGETS = [{"type": "boxes"}, {"type": "keypoints"}]
FLIP = {"type": "flip", "p": 1}


def posed(*steps, scene=SCENE, skeleton=NAMES, targets=TARGETS):
    return pipeline(scene, skeleton=skeleton, steps=steps, targets=targets)


def test_a_mirror_image_swaps_the_pairs_with_their_marks():
    assert posed(FLIP).sample(0)["keypoints"].tolist() == [[[50, 20, 2], [70, 12, 2], [40, 10, 1]]]
    half_turn = posed(FLIP, FLIP | {"direction": "vertical"}).sample(0)["keypoints"]
    assert half_turn.tolist() == [[[50, 60, 2], [40, 70, 1], [70, 68, 2]]]


@pytest.mark.parametrize("step", [FLIP, {"type": "mirrored_copy"}])
def test_without_pairs_a_pose_is_not_mirrored_and_a_box_still_is(step):
    made = posed(step, skeleton="abc")
    assert made.sample(0, copy=1)["keypoints"].tolist() == [FACE]
    assert "Flips are off" in made.notes[0] and len(Loader(made, 1)) == 1
    boxes_alone = posed(step, skeleton="abc", targets=TARGETS[:1])
    assert boxes_alone.sample(0, copy=1)["gt_boxes"].tolist() == [[30, 5, 80, 40]]
    assert not boxes_alone.notes


def test_any_other_mirroring_without_pairs_unlabels_the_points():
    objects = posed(skeleton="abc").chunk([0]).scenes.objects
    assert not objects.moved(np.array([[[-1.0, 0, 100], [0, 1, 0]]])).keypoints.labelled.any()


def test_a_point_that_is_cut_off_stays_unlabelled_when_padding_brings_its_place_back():
    made = posed({"type": "crop", "width": 55, "height": 80}, {"type": "zoom_out"})
    fixed = {"crop": {"corner": [0, 0]}, "zoom_out": {"corner": [0, 0], "size": [200, 200]}}
    points = made.chunk([0], draws=fixed).targets(0)["keypoints"]
    assert points.tolist() == [[[50, 20, 2], [0, 0, 0], [30, 12, 2]]]


def test_fates_tell_unlabelled_people_from_points_that_are_lost():
    off, unlabelled = [[150, 20, 2], [0, 0, 0], [0, 0, 0]], np.zeros((3, 3))
    scene = SCENE | {"boxes": SCENE["boxes"] * 3, "keypoints": [FACE, off, unlabelled]}
    fates = posed(scene=scene).trace(0).fates
    assert fates["fate"].tolist() == ["trained", "unmatched", "ignored"]
    assert fates["positives"].tolist() == [3, 0, 0]


def test_rows_follow_the_boxes_encoder():
    scene = SCENE | {"boxes": SCENE["boxes"] * 2, "keypoints": [None, FACE], "is_crowd": [1, 0]}
    assert posed(scene=scene).sample(0)["keypoints"][:, 0, 0].tolist() == [0, 50]
    targets = [{"type": "keypoints"}, {"type": "boxes", "crowds": False, "first_class": 1}]
    sample = posed(scene=scene, targets=targets).sample(0)
    assert (sample["keypoints"].tolist(), sample["keypoint_labels"].tolist()) == ([FACE], [1])


def test_decoding_gives_back_the_files_points_through_a_mirror_and_padding():
    steps = FLIP, {"type": "rotate", "max_angle": 90}, {"type": "letterbox", "size": 64}
    empty = {"width": 30, "height": 30}
    made = pipeline(SCENE, empty, skeleton=NAMES, steps=steps, targets=TARGETS[1:])
    (points,) = made.decode(made.batch([1, 0]))["keypoints"]
    np.testing.assert_allclose(points, FACE, atol=1e-4)
    assert made.trace(0).decoded("keypoints").same.tolist() == [[True]]


def test_real_people_keep_their_points(real):
    data = open_dataset(real / "coco-keypoints")
    made = Pipeline(data, "ssd300")
    made = made.with_recipe(made.recipe.replace(targets=TARGETS[1:]))
    decoded = made.decode(made.batch(range(len(data))))
    written = [points for row in range(len(data.boxes)) if (points := data.keypoints(row)).any()]
    assert sum(points[:, 2].astype(bool).sum() for points in decoded["keypoints"]) == 622
    assert np.sum(list(decoded["keypoints"]), axis=0) == pytest.approx(np.sum(written, 0), abs=0.1)
