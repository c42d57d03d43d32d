import subprocess
import sys

import numpy as np
import pytest

from inspector import InspectorError, Loader, Pipeline
from tests.support import pipeline

IMAGES = [
    {"width": 64 + 16 * n, "height": 96 - 8 * n, "boxes": [[5, 6, 40, 50]] * n} for n in range(4)
]
STEPS = [{"type": "rotate"}, {"type": "flip"}, {"type": "color_jitter"}, {"type": "rotate"}]
BOXES = [{"type": "boxes"}]


def test_a_draw_depends_on_seed_epoch_index_and_copy():
    def angle(seed=0, index=0, epoch=0, copy=0):
        made = pipeline(*IMAGES, steps=STEPS, seed=seed)
        return made.trace(index, epoch, copy).draws["rotate"]["angle"]

    assert angle() == angle()
    assert len({angle(), angle(seed=1), angle(index=1), angle(epoch=1), angle(copy=1)}) == 5


def test_tuning_moving_or_switching_off_a_step_leaves_the_other_draws_alone():
    before = pipeline(*IMAGES, steps=STEPS).trace(2).draws
    edited = [
        STEPS[2],
        {"type": "blur"},
        STEPS[0] | {"enabled": False},
        STEPS[3] | {"max_angle": 20},
    ]
    after = pipeline(*IMAGES, steps=edited).trace(2).draws
    assert after["color_jitter"] == before["color_jitter"]
    assert after["rotate 2"]["angle"] == pytest.approx(2 * before["rotate 2"]["angle"])
    assert before["rotate"] != before["rotate 2"]


def test_a_batch_is_its_samples_padded():
    made = pipeline(*IMAGES, steps=[*STEPS, {"type": "normalize"}], targets=BOXES)
    batch = made.batch([3, 1], epoch=2, copies=[0, 5])
    sample = made.sample(1, epoch=2, copy=5)
    _, height, width = sample["image"].shape
    np.testing.assert_array_equal(batch["image"][1, :, :height, :width], sample["image"])
    assert not batch["image"][1, :, :, width:].any()
    assert batch["gt_labels"].tolist() == [[0, 0, 0], [0, -1, -1]]
    assert [batch[key].tolist() for key in ("index", "copy", "epoch")] == [[3, 1], [0, 5], [2, 2]]


def test_batch_steps_draw_from_the_first_sample_and_a_trace_shows_it():
    steps = [{"type": "random_size", "sizes": list(range(32, 200)), "interpolation": "random"}]
    made = pipeline(*IMAGES, batch=steps, targets=BOXES)
    batch = made.batch([2, 1], epoch=3)
    assert batch["image"].shape[1:] == made.sample(2, 3)["image"].shape
    assert batch["image"].shape[1:] != made.sample(1, 3)["image"].shape
    trace = made.trace(1, batch=batch)
    np.testing.assert_array_equal(trace.arrays["gt_boxes"], batch["gt_boxes"][1, :1])
    alone = made.trace(1, 3).draws["random_size"]
    assert trace.draws["random_size"]["interpolation"] == alone["interpolation"]


def test_a_trace_has_a_picture_for_each_stage():
    trace = pipeline(*IMAGES, steps=[{"type": "resize", "width": 20, "height": 10}]).trace(0)
    assert [stage.name for stage in trace.stages] == ["original", "resize"]
    assert [trace.picture(n).shape for n in range(2)] == [(96, 64, 3), (10, 20, 3)]


@pytest.mark.parametrize("rule", ["tensorpack", "mx-rcnn"])
def test_decode_returns_to_the_original_image(rule):
    steps = [{"type": "flip", "p": 1}, {"type": "resize_short", "short": 300, "rule": rule}]
    made = pipeline(*IMAGES, steps=steps, targets=BOXES)
    batch = made.batch([1, 0, 3])
    shapes = made.decode(batch, batch)
    assert shapes[["sample", "image", "label"]].to_numpy().tolist() == [[0, 1, "0"], [2, 3, "0"]]
    np.testing.assert_allclose(shapes[["x1", "y1", "x2", "y2"]], [[5, 6, 40, 50]] * 2, atol=1e-3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda made: made.sample(5), "no image 5 among 5"),
        (lambda made: made.sample(-1), "0 or more"),
        (lambda made: made.sample(0.5), "whole number"),
        (lambda made: made.sample(0, epoch=-1), "the epoch"),
        (lambda made: made.sample(4), r"4\.png: it has no declared size"),
        (lambda made: made.trace(0).decoded("box"), "did you mean 'boxes'"),
        (lambda made: made.recipe.edit("version", 0, p=1), r"no version\[0\]"),
        (lambda made: Pipeline(made.data, {"steps": []}), "name or a path"),
        (lambda made: Pipeline("photos", made.recipe), "open_dataset"),
        (lambda made: made.batch([]), "at least one"),
        (lambda made: made.batch([0, 1], copies=[0]), "2 indices and 1 copies"),
        (lambda made: made.trace(2, batch=[0, 1]), "not in that batch"),
        (lambda made: made.trace(0).picture(1), "the stage must be .* from -1 to 0"),
        (lambda made: made.recipe.edit("targets", "boxes"), "the position of"),
        (lambda made: made.recipe.save(None), "a path"),
        (lambda made: made.decode([np.zeros(4)], made.batch([1])), "a dict of arrays"),
        (lambda made: made.decode(made.batch([1]), min_score="0.5"), "a number as `min_score`"),
        (lambda made: made.decode({"gt_boxes": []}), "no 'index'"),
        (lambda made: made.decode({"x": []}, made.batch([1])), "none of the keys"),
        (lambda made: made.decode({"gt_boxes": [[]]}, made.batch([1])), "needs the array"),
    ],
)
def test_wrong_calls_are_refused(call, words):
    with pytest.raises(InspectorError, match=words):
        call(pipeline(*IMAGES, {"width": 0, "height": 0}, targets=BOXES))


def test_a_canvas_past_the_limit_is_refused_before_it_is_made():
    made = pipeline(IMAGES[0], steps=[{"type": "rescale", "scale": [8, 8]}] * 20)
    with pytest.raises(InspectorError, match="limit"):
        made.sample(0)


def test_importing_the_library_loads_no_app_and_no_framework():
    code = "import inspector, sys; print({'streamlit', 'plotly', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_batch_that_padding_would_take_past_the_limit_is_refused():
    made = pipeline({"width": 20_000, "height": 3}, {"width": 3, "height": 20_000})
    with pytest.raises(InspectorError, match="20000 × 20000 px"):
        made.batch([0, 1])


def test_a_missing_size_is_the_reason_whatever_later_steps_do():
    unsized = {"width": 0, "height": 0, "boxes": [[50, 50, 90, 90]]}
    fates = pipeline(unsized, steps=[{"type": "crop", "width": 8, "height": 8}]).trace(0).fates
    assert "no declared size" in fates["reason"][0]


def test_a_loader_says_when_skipping_empty_images_leaves_nothing(caplog):
    made = pipeline(IMAGES[0], order={"skip_empty": True})
    assert len(Loader(made)) == 0
    assert "`skip_empty` left out every image" in caplog.text


@pytest.mark.parametrize(("crowds", "fate", "boxes"), [(True, "trained", 2), (False, "ignored", 1)])
def test_a_crowd_that_plain_boxes_leave_out_is_ignored(crowds, fate, boxes):
    image = {"width": 9, "height": 9, "boxes": [[0, 0, 4, 4], [2, 2, 8, 8]], "is_crowd": [0, 1]}
    trace = pipeline(image, targets=[{"type": "boxes", "crowds": crowds}]).trace(0)
    assert trace.fates["fate"].tolist() == ["trained", fate]
    assert len(trace.targets["gt_boxes"]) == boxes


def test_too_many_samples_at_once_are_refused():
    with pytest.raises(InspectorError, match="limit of 500,000"):
        pipeline({"width": 9, "height": 9}).batch(np.zeros(500_001, int))
