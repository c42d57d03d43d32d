import json

import pytest

import inspector
from tests.app.support import write_coco


def test_an_object_gets_the_anchors_that_are_positive_in_the_arrays(command, samples):
    scenes = samples / "scenes"
    _, out, _ = command("trace", scenes, "-r", "tensorpack-fpn", "--object", 73, "--json")
    printed = json.loads(out)
    (fate,), locations = printed["fates"], printed["locations"]["rpn_fpn"]
    positives = [place for place in locations if place["own"]]
    assert (printed["image"], fate["object"], fate["positives"]) == (7, 73, len(positives))
    assert max(place["iou"] for place in locations) == pytest.approx(fate["best_iou"], abs=1e-5)

    arrays = inspector.Pipeline(inspector.open_dataset(scenes), "tensorpack-fpn").sample(7)
    labels = [arrays["anchor_labels_lvl2"][p["row"], p["column"], p["anchor"]] for p in positives]
    assert [label == 1 for label in labels] == [
        place["sampled"] == "positive" for place in positives
    ]
    assert 1 in labels


def test_an_object_is_followed_into_the_tile_that_trains_it(command, samples, tmp_path):
    recipe = tmp_path / "tiles.yaml"
    recipe.write_text("steps: [{type: tile, size: 96}]\ntargets: [{type: centernet}]")
    data = inspector.open_dataset(samples / "scenes")
    table = inspector.coverage(inspector.Pipeline(data, recipe))
    (copy,) = table.query("object == 121 and fate == 'trained'")["copy"]
    _, out, _ = command("trace", samples / "scenes", "-r", recipe, "--object", 121, "--json")
    printed = json.loads(out)
    assert (printed["copy"], printed["fates"][0]["fate"]) == (copy, "trained") and copy > 16


def test_it_prints_the_draws_of_that_epoch(command, samples):
    trace = inspector.Pipeline(inspector.open_dataset(samples / "scenes"), "yolov8").trace(7, 2)
    status, out, _ = command(
        "trace", samples / "scenes", "-r", "yolov8", "--image", 7, "--epoch", 2
    )
    assert status == 0 and f"scale {trace.draws['affine']['scale']:.4g}" in out
    assert "candidates only" in out and " trained " not in out


@pytest.mark.parametrize(
    ("sample", "recipe"),
    [("lanes", "lanenet"), ("signs", "tensorpack-text"), ("scenes", "mx-rcnn-image")],
)
def test_any_kind_of_target(command, samples, sample, recipe):
    status, out, err = command("trace", samples / sample, "-r", recipe, "--object", 0)
    assert (status, err) == (0, "") and "original" in out


def test_a_class_name_cannot_steer_the_terminal(command, tmp_path):
    _, out, _ = command("trace", write_coco(tmp_path, ["\x1b[2J[red]"]), "-r", "atss", "--image", 0)
    assert r"\x1b[2J[red]" in out


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("", "name an --image or an --object"),
        ("--image 60", "no image 60"),
        ("--object 9999", "no object 9999"),
        ("--image 0 --object 73", "object 73 is not in that sample"),
    ],
)
def test_bad_rows(command, samples, options, cause):
    status, out, err = command("trace", samples / "scenes", "-r", "atss", *options.split())
    assert (status, out) == (2, "") and cause in err
