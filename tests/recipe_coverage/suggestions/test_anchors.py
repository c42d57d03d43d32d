import numpy as np
import pytest

from inspector import InspectorError, Pipeline, Recipe, coverage, open_dataset, presets
from inspector.recipe_coverage.suggestions import anchor_search
from inspector.recipe_coverage.suggestions.anchor_search import cluster_sizes
from inspector.recipe_coverage.suggestions.anchors import fit_anchors, fittable
from inspector.recipe_coverage.summary import Summary
from tests.support import pipeline

YOLOV5 = [{"type": "yolov5"}]
WITH_ANCHORS = [name for name in presets() if fittable(Recipe.load(name)) and "text" not in name]


def images_of(*shapes, count=12):
    boxes = [[20 + 60 * n, 20, 20 + 60 * n + w, 20 + h] for n, (w, h) in enumerate(shapes)]
    return [{"width": 640, "height": 640, "boxes": boxes}] * count


def totals(bound, recipe):
    bound = Pipeline(bound.data, recipe)
    return Summary(bound, coverage(bound, 10)).totals


def test_k_means_finds_planted_shapes_smallest_first():
    random, planted = np.random.default_rng(0), np.array([[8.0, 8], [60, 15], [15, 90]])
    sizes = planted.repeat([300, 40, 40], axis=0) * random.lognormal(0, 0.05, (380, 2))
    assert cluster_sizes(sizes, 3, random) == pytest.approx(planted, rel=0.05)
    assert cluster_sizes(planted[:1], 4, random).tolist() == [[8, 8]] * 4


def test_anchors_are_fitted_to_the_boxes_after_the_steps():
    steps = [{"type": "resize", "width": 320, "height": 320}]
    bound = pipeline(*images_of((4, 400), (6, 560)), steps=steps, targets=YOLOV5)
    fit = fit_anchors(bound, trials=10)
    assert (fit.before.lost_share, fit.after.lost_share) == (1, 0)
    assert (fit.fitted_images, fit.held_out_images, fit.after.objects) == (9, 3, 6)
    assert {(2, 200), (3, 280)} <= set(Recipe.from_yaml(fit.recipe.to_yaml()).targets[0].anchors)


def test_the_held_out_images_are_not_seen_even_through_a_mosaic(monkeypatch):
    seen, images = set(), [images_of((10 + n, 50))[0] for n in range(20)]

    def spy(sizes, count, random):
        seen.update(sizes[:, 0].round().tolist())
        return cluster_sizes(sizes, count, random)

    monkeypatch.setattr(anchor_search, "cluster_sizes", spy)
    fit = fit_anchors(
        pipeline(*images, steps=[{"type": "mosaic", "size": 2048}], targets=YOLOV5), trials=0
    )
    assert len(seen) == fit.fitted_images == 15


def test_a_crowded_image_is_thinned_for_the_search_but_measured_whole(monkeypatch):
    counts = []

    def spy(sizes, count, random):
        counts.append(len(sizes))
        return cluster_sizes(sizes, count, random)

    monkeypatch.setattr(anchor_search, "cluster_sizes", spy)
    crowded = {"width": 640, "height": 640, "boxes": [[20, 20, 50, 60]] * 2000}
    fit = fit_anchors(pipeline(crowded, crowded, targets=YOLOV5), trials=0)
    assert counts[0] == pytest.approx(4 * 500, rel=0.15)  # of four epochs
    assert fit.after.objects == 2000


@pytest.mark.parametrize("preset", WITH_ANCHORS)
def test_the_result_is_never_worse(samples, preset):
    bound = Pipeline(open_dataset(samples / "scenes").select(range(8, 28)), preset)
    fit = fit_anchors(bound, trials=6)
    before, after = totals(bound, bound.recipe), totals(bound, fit.recipe)
    assert after.lost <= before.lost
    assert after.best_iou >= before.best_iou
    assert fit.improved == (fit.recipe != bound.recipe)


@pytest.mark.parametrize("preset", ["paddle-yolov3", "tensorpack-fpn", "ssd300"])
def test_yolo_rpn_and_ssd_all_gain_on_unusual_boxes(preset):
    data = pipeline(*images_of((6, 14), (9, 20), (12, 40))).data
    fit = fit_anchors(Pipeline(data, preset), trials=20)
    assert fit.after.best_iou > fit.before.best_iou + 0.05


def test_the_search_improves_on_k_means(samples):
    bound = Pipeline(open_dataset(samples / "scenes"), "ssd300")
    plain, refined = (fit_anchors(bound, trials=trials).after for trials in (0, 30))
    assert refined.best_iou > plain.best_iou


def test_small_anchors_stay_on_the_fine_levels(samples):
    bound = Pipeline(open_dataset(samples / "scenes").select(range(12)), "ssd300")
    scales = fit_anchors(bound, trials=25).parameters["scales"]
    assert scales == sorted(scales)


@pytest.mark.parametrize("seed", range(4))
def test_a_clear_gain_is_found_under_any_seed(real, seed):
    bound = Pipeline(open_dataset(real / "coco-taco"), "paddle-yolov3", seed)
    assert fit_anchors(bound, trials=40).improved


def test_anchors_that_only_suit_the_fitted_images_are_not_offered():
    # Whichever image is held out, the other's shape teaches anchors that miss it.
    bound = pipeline(*images_of((12, 12), count=1), *images_of((300, 300), count=1), targets=YOLOV5)
    fit = fit_anchors(bound, trials=10)
    assert (fit.improved, fit.recipe, fit.after) == (False, bound.recipe, fit.before)


@pytest.mark.parametrize(
    ("count", "recipe", "encoder", "message"),
    [
        (5, {"targets": [{"type": "yolov8"}]}, None, "none of its encoders has anchors"),
        (5, {"targets": YOLOV5}, "rpn", "choose from yolov5"),
        (1, {"targets": YOLOV5}, None, "at least two images"),
        (5, {"targets": YOLOV5, "steps": [{"type": "min_area", "area": 999}]}, None, "no object"),
    ],
)
def test_what_cannot_be_fitted_is_refused(count, recipe, encoder, message):
    with pytest.raises(InspectorError, match=message):
        fit_anchors(pipeline(*images_of((9, 9), count=count), **recipe), encoder)
