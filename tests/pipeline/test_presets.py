"""Where a preset follows its source in something that a bare step or encoder does not."""

import cv2
import numpy as np
import pytest

from inspector import Loader, Pipeline, Recipe
from inspector.pipeline.fates import fate_table
from inspector.targets.anchors.autoanchor import best_possible_recall
from tests.support import dataset, pipeline
from tests.targets.cell_support import chunk_of, image, locations

BOX = [40, 40, 160, 140]


def served(made):
    return sorted(index for batch in Loader(made, 1).epoch(0) for index in batch["index"].tolist())


@pytest.mark.parametrize("name", ["rpn", "retinanet", "fcos"])
def test_torchvision_takes_crowds_for_background_and_leaves_out_images_of_specks(name):
    speck = [5, 5, 6, 50]
    data = dataset(
        image(BOX, [170, 9, 250, 99], is_crowd=[0, 1]),
        image(BOX, is_crowd=[1]),
        image(speck),
        image(speck, BOX),
        image(),
    )
    made = Pipeline(data, f"torchvision-{name}")
    assert made.trace(0).fates["fate"].tolist() == ["trained", "ignored"]
    assert not any((array > 0).any() for key, array in made.sample(1).items() if "label" in key)
    assert served(made) == [0, 1, 3]


@pytest.mark.parametrize("kind", ["torchvision_rpn", "retinanet"])
def test_a_saved_torchvision_recipe_still_trains_on_crowds(kind):
    fates = fate_table(chunk_of({"type": kind}, image(BOX, is_crowd=[1])))
    assert fates["fate"].tolist() == ["trained"]


def test_atss_has_mmdetections_filters():
    thin, one_px, outside = [9, 9, 9.9, 90], [0.4, 9, 0.4 + 1, 90], [300, 0, 340, 40]
    data = dataset(
        image(thin, one_px, outside, BOX),
        image([2, 2, 20, 20], size=(31, 200)),
        image([2, 2, 20, 20], size=(32, 200)),
    )
    made = Pipeline(data, "atss")
    assert made.trace(0).objects.kept.tolist() == [False, True, False, True]
    assert served(made) == [0, 2]


def test_centernets_window_is_centred_on_a_random_point_and_may_overhang():
    made = Pipeline(dataset(image([300, 90, 310, 100], size=(640, 200))), "centernet")
    seen = {}
    made.chunk(
        [0] * 5000,
        copies=range(5000),
        observe=lambda name, step, drawn, scenes: seen.update({name: (drawn, scenes)}),
    )
    drawn, scenes = seen["random_window"]
    assert np.unique(drawn["scale"]) == pytest.approx(np.arange(0.6, 1.35, 0.1))
    # 200 px have no room for two borders of 128, so that one is 64.
    assert drawn["center"].min(axis=0).tolist() == [128, 64]
    assert drawn["center"].max(axis=0).tolist() == [511, 135]
    whole = scenes.objects.visible == 1
    corner = 256 + ([300, 90] - drawn["center"]) * 512 / (640 * drawn["scale"][:, None])
    np.testing.assert_allclose(scenes.objects.boxes[whole, :2], corner[whole], atol=1e-9)


def test_centernet_takes_the_first_objects_of_the_file_whatever_is_cropped():
    scene = image([0, 0, 9, 9], [100, 100, 120, 120], [130, 130, 150, 150])
    made = Pipeline(dataset(scene), Recipe.load("centernet").edit("targets", 0, max_objects=2))
    chunk = made.chunk([0], draws={"random_window": {"scale": 0.6, "center": [128, 128]}})
    assert fate_table(chunk)["fate"].tolist() == ["dropped", "trained", "over-capacity"]


@pytest.mark.parametrize("fuse", [True, False])
def test_lighting_adds_one_nearly_grey_cast(fuse):
    grey = image(size=(4, 4), image=np.full((4, 4, 3), 128, np.uint8))
    made = pipeline(grey, steps=[{"type": "lighting"}], fuse=fuse)
    casts = np.array([made.sample(0, epoch)["image"][0, 0] - 128.0 for epoch in range(300)])
    assert casts.std(axis=0) == pytest.approx(255 * 0.1 * 0.214 * 0.577, rel=0.15)
    assert np.ptp(casts, axis=1).max() <= 3


@pytest.mark.parametrize(("name", "hues"), [("yolov5", [0, 121]), ("yolov8", [2, 122])])
def test_yolov5_multiplies_the_hue_and_yolov8_shifts_it(name, hues):
    step = dict(Recipe.load(name).named_steps)["hsv_jitter"]
    red_and_blue = np.array([[[255, 0, 0], [0, 0, 255]]], np.uint8)
    painted = step.paint(red_and_blue, {"hue": 0.015, "saturation": 1, "value": 1})
    assert cv2.cvtColor(painted, cv2.COLOR_RGB2HSV)[0, :, 0].tolist() == hues


def test_yolov8_rounds_up_puts_its_own_image_top_left_and_clips_to_the_canvas():
    made = Pipeline(dataset(image([990, 0, 1100, 50], size=(1000, 333))), "yolov8")
    for epoch in range(8):
        _, _, resized, mosaic, *_ = made.trace(0, epoch).stages
        assert resized.size == (640, 214)
        x, y = mosaic.draws["center"]
        assert mosaic.objects.boxes[0, 1:3] == pytest.approx([y - 214, x + 64])


@pytest.mark.parametrize(
    ("rule", "strides", "side", "tested"),
    [
        (None, [8, 16, 32], 10, 16),
        (None, [4, 8, 16, 32], 2, 8),
        (None, [4, 8, 16, 32], 10, 10),
        (None, [8], 2, 8),
        ("ultralytics-8.4.60", [8, 16, 32], 7, 16),
        ("ultralytics-8.4.60", [8, 16, 32], 10, 10),
        ("ultralytics-8.4", [4, 8, 16, 32], 10, 16),
    ],
)
def test_yolov8_widens_small_boxes_by_its_rule(rule, strides, side, tested):
    def candidates(rule, side):
        box = np.add([101, 99, 101, 99], np.multiply([-0.5, -0.5, 0.5, 0.5], side))
        return locations(chunk_of({"type": "yolov8", "rule": rule, "strides": strides}, image(box)))

    rule = rule or Recipe.load("yolov8").targets[0].rule
    assert candidates(rule, side) == candidates("ultralytics-8.3", tested) != set()


def adapted_recipe(data, recipe, images):
    return Pipeline(data.select(images), recipe).adapted


def with_poles(count):
    """100 boxes, of which `count` suit none of COCO's anchors once the image is 640 px wide."""
    sizes = np.random.default_rng(0).uniform(40, 200, (100, 2))
    sizes[:count] = 6, 400
    return image(*np.hstack([np.zeros((100, 2)), sizes]), size=(1280, 960)), sizes / 2


@pytest.mark.parametrize(("poles", "refits"), [(1, False), (2, True), (40, True)])
def test_yolov5_refits_its_anchors_at_a_recall_of_98_percent_or_less(poles, refits):
    scene, sizes = with_poles(poles)
    recipe = Recipe.load("yolov5")
    anchors = np.array(adapted_recipe(dataset(scene), recipe, np.arange(1)).targets[0].anchors)
    assert (anchors != recipe.targets[0].anchors).any() == refits
    assert best_possible_recall(anchors, sizes, 4) == (1 if refits else 0.99)
    assert (np.diff(anchors.prod(axis=1)) >= 0).all()


def test_anchors_are_refitted_to_the_training_images_at_the_input_size_and_only_if_asked():
    data, recipe = dataset(with_poles(0)[0], with_poles(40)[0]), Recipe.load("yolov5")
    assert adapted_recipe(data, recipe, np.array([0])) is recipe
    assert adapted_recipe(data, recipe, np.array([], int)) is recipe
    saved = recipe.replace(targets=[{"type": "yolov5"}])
    assert adapted_recipe(data, saved, np.array([1])) is saved
    halved = recipe.edit("steps", 2, size=320)
    tallest = [
        np.max(adapted_recipe(data, variant, np.array([1])).targets[0].anchors)
        for variant in (recipe, halved)
    ]
    assert tallest == pytest.approx([200, 100], rel=0.2)
