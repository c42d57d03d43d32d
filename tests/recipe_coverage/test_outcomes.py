import json
from collections import Counter, defaultdict

import numpy as np
import pytest

from inspector import InspectorError, Loader, Pipeline, Recipe, coverage, open_dataset, outcomes
from inspector.components.epoch_order import NEAR
from inspector.recipe_coverage import grading, scan, wording
from inspector.recipe_coverage.appearances import side_by_side
from inspector.recipe_coverage.result import Counts
from tests.support import pipeline

FINE, TWIN, SPECK = [10, 10, 50, 50], [11, 11, 51, 51], [70, 70, 71.5, 71.5]


def image(*boxes, **more):
    return {"width": 96, "height": 96, "boxes": boxes} | more


def by_the_book(made, epochs):
    """The definition, applied to every sample that a loader would serve."""
    seen, loader = defaultdict(Counter), Loader(made)
    for epoch in range(epochs):
        plan = loader.plan(epoch)
        for index, copy in zip(plan.index, plan.copy, strict=True):
            for row in made.trace(index, epoch, copy).fates.itertuples():
                target = row.fate in ("trained", "candidate")
                weak = row.best_iou < 0.1 or min(row.width, row.height) < 2
                seen[row.object].update(
                    sound=target and not weak,
                    target=target,
                    ignored=row.fate == "ignored",
                    in_view=target or (row.visible > 0 and not row.cropped),
                )

    def outcome(row):
        times = seen[row]
        if not times["target"]:
            return "ignored" if times["ignored"] or made.data.crowd[row] else "never trained"
        if not times["sound"]:
            return "weakly trained"
        return "rarely trained" if times["sound"] < 3 and times["in_view"] >= 10 else "trained"

    return [outcome(row) for row in range(len(made.data.boxes))]


@pytest.mark.parametrize("preset", ["torchvision-fcos", "paddle-yolov3", "ssd300", "yolov8"])
def test_the_shortcuts_give_what_scanning_every_sample_would(samples, preset):
    recipe = Recipe.load(preset).replace(order={"batch_size": 2, "drop_last": True})
    data = open_dataset(samples / "scenes").select([0, 7, 18, 22, 37])
    made = Pipeline(data, recipe, seed=3, splits="all")
    found = outcomes(made, 14).objects["outcome"].astype(str).replace("candidate", "trained")
    assert found.tolist() == by_the_book(made, 14)
    assert found.nunique() > 1


def test_mosaics_that_borrow_by_each_epochs_order_give_the_same_in_a_large_set():
    """Over `NEAR` images, a mosaic's partners depend on the epoch, as in every real YOLO run."""
    sides = np.random.default_rng(0).uniform(1.5, 6, NEAR + 12)
    made = pipeline(
        *(image([40, 40, 40 + side, 40 + side]) for side in sides),
        steps=[
            {"type": "mosaic", "size": 96, "partners": "recent"},
            {"type": "affine", "size": 96, "scale": 0.5, "shift": 0.1},
        ],
        targets=[{"type": "yolov8"}],
    )
    found = outcomes(made, 8).objects["outcome"].astype(str).replace("candidate", "trained")
    assert found.tolist() == by_the_book(made, 8)
    assert {"never trained", "rarely trained", "trained"} <= set(found)


def shapes_of_all_sizes(tmp_path):
    """Polygons from a pixel to half the image across, which overlap and overhang its edges."""
    rng, annotations = np.random.default_rng(0), []
    for number in range(90):
        angles = np.sort(rng.uniform(0, 2 * np.pi, 7))
        radii = rng.uniform(0.4, 1, (7, 1)) * np.exp(rng.uniform(-0.5, 5))
        ring = rng.uniform(0, (640, 480)) + radii * np.column_stack(
            [np.cos(angles), np.sin(angles)]
        )
        annotations.append(
            {
                "id": number,
                "image_id": number % 5,
                "category_id": 1,
                "iscrowd": int(number % 29 == 0),
                "bbox": [*ring.min(axis=0), *np.ptp(ring, axis=0)],
                "segmentation": [ring.ravel().tolist()],
            }
        )
    images = [{"id": n, "file_name": f"{n}.jpg", "width": 640, "height": 480} for n in range(5)]
    coco = {"images": images, "annotations": annotations, "categories": [{"id": 1, "name": "a"}]}
    (tmp_path / "shapes.json").write_text(json.dumps(coco))
    return open_dataset(tmp_path / "shapes.json")


@pytest.mark.parametrize(
    "preset",
    [
        "ssd300",
        "mindspore-ssd",
        "semantic",
        "dbnet",
        "tensorpack-text",
        "yolo11-seg",
        "yolo11-obb",
        "rf-detr-seg",
    ],
)
def test_the_counts_of_undertrained_objects_are_those_of_the_full_table(tmp_path, preset):
    made = Pipeline(shapes_of_all_sizes(tmp_path), Recipe.load(preset).replace(order={}))
    table = coverage(made, 12)
    grades = grading.table_grades(table, made.data)[side_by_side(table)].min(axis=0)
    tally = np.zeros((len(made.data.boxes), len(grading.Grade)), int)
    np.add.at(tally, (table["object"].to_numpy()[side_by_side(table)[0]], grades), 1)
    found = outcomes(made, 12)
    assert (
        found.objects["outcome"].cat.codes.tolist() == grading.outcome_codes(tally, made).tolist()
    )
    rows = found.undertrained
    assert len(rows) and rows["in_view"].tolist() == grading.in_view(tally[rows.index]).tolist()
    assert rows["weak"].tolist() == tally[rows.index, grading.Grade.WEAK].tolist()


def test_each_outcome_by_hand():
    steps = [{"type": "min_area", "area": 1000, "epochs": [2, 99]}]
    made = pipeline(
        image(FINE, TWIN, [60, 5, 90, 30], [5, 60, 45, 95], is_crowd=[0, 0, 0, 1]),
        image([2, 2, 3.5, 900], width=928, height=928),
        steps=steps,
        targets=[{"type": "yolo_targets", "skip_crowds": True}],
    )
    found = outcomes(made)
    names = ["never trained", "trained", "rarely trained", "ignored", "weakly trained"]
    assert found.objects["outcome"].tolist() == names
    assert (found.epochs, found.counts) == (100, Counts(4, 1, 1, 1, ignored=1))
    rows = found.undertrained
    assert rows[["in_view", "weak", "sound"]].to_numpy().tolist() == [
        [100, 0, 0],
        [100, 100, 0],
        [100, 0, 2],
    ]
    assert "same cell and anchor" in rows["why"][0]
    assert "1 of 4 objects is never trained (25.00%)" in wording.headline(found)[0]
    # Two targets in nine appearances say nothing yet about the recipe.
    assert outcomes(made, 9).counts.rarely_trained == 0


def test_the_schedule_is_the_recipes_unless_one_is_given():
    made = pipeline(image(FINE), steps=[{"type": "min_area", "area": 9999, "epochs": [0, 4]}])
    short = made.with_recipe(made.recipe.replace(epochs=5))
    assert [outcomes(short).counts.never_trained, outcomes(made).counts.never_trained] == [1, 0]
    assert outcomes(short, 8).counts.undertrained == 0


def test_chance_crops_are_no_loss(samples):
    made = Pipeline(open_dataset(samples / "scenes"), "yolov8")
    assert outcomes(made, 1).counts.never_trained > 10 * outcomes(made).counts.never_trained


def test_a_source_of_weight_0_is_never_trained_even_by_a_mosaic():
    made = pipeline(
        image(FINE, source="used"),
        image(FINE, source="unused"),
        steps=[{"type": "mosaic", "size": 96}],
        order={"weights": {"used": 1, "unused": 0}},
    )
    (why,) = outcomes(made).undertrained["why"].items()
    assert why[0] == 1 and "weight of 0" in why[1]


def test_what_drop_last_always_leaves_out_is_never_trained():
    order = {"batch_size": 2, "drop_last": True, "shuffle": False}
    found = outcomes(pipeline(*[image(FINE)] * 3, order=order)).undertrained
    assert found.index.tolist() == [2] and "no batch" in found["why"][2]


def test_only_the_training_split_is_counted():
    found = outcomes(pipeline(image(FINE, split="train"), image(SPECK, split="val")))
    assert found.counts == Counts(1, 0, 0, 0, 0)
    assert "1 image in train, not the 1 in val" in wording.scope(found)


def test_the_limit_counts_what_is_really_scanned(monkeypatch):
    monkeypatch.setattr(scan, "MAX_APPEARANCES", 200)
    steps = [{"type": "rotate"}]
    assert outcomes(pipeline(*[image(FINE)] * 20, steps=steps), 10_000).counts.undertrained == 0
    hopeless = pipeline(*[image(FINE)] * 20, steps=[*steps, {"type": "min_area", "area": 9999}])
    with pytest.raises(InspectorError, match="the limit is 200"):
        outcomes(hopeless)


def test_progress_rises_to_its_end_and_can_cancel(samples):
    made, calls = Pipeline(open_dataset(samples / "scenes"), "ssd300"), []
    outcomes(made, 20, progress=lambda done, total: calls.append(done / total))
    assert calls == sorted(calls) and calls[-1] == 1
    with pytest.raises(ZeroDivisionError):
        outcomes(made, progress=lambda done, total: 1 / 0)


@pytest.mark.parametrize(
    ("name", "preset", "epochs", "never", "weak"),
    [
        ("coco128-boxes", "yolov8", None, range(3), range(3)),
        ("coco-taco", "ssd300", 20, range(1), range(1150, 1300)),
        ("dota-devkit", "yolov5", None, range(1), range(1)),
    ],
)
def test_real_sets(real, name, preset, epochs, never, weak):
    counts = outcomes(Pipeline(open_dataset(real / name), preset), epochs).counts
    assert counts.never_trained in never and counts.weakly_trained in weak
