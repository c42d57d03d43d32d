import contextlib
import io
import json

import numpy as np
import pandas as pd
import pytest
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from inspector import (
    Dataset,
    InspectorError,
    Pipeline,
    Recipe,
    evaluate,
    open_dataset,
    open_predictions,
)
from inspector.datasets import Builder
from inspector.evaluation import wording
from inspector.evaluation.remedy import remedy
from inspector.structures.polygons import ShapeKind
from tests.support import dataset, pipeline

COLUMNS = ["image", "label", "x1", "y1", "x2", "y2", "score"]
NAMES = {"AP": 0, "AP50": 1, "AP75": 2, "APs": 3, "APm": 4, "APl": 5, "AR100": 8}


def image(*boxes, **more):
    return {"width": 640, "height": 640, "boxes": boxes} | more


def evaluated(data, rows, *arguments, **keywords):
    predictions = open_predictions(pd.DataFrame(rows, columns=COLUMNS), data)
    return evaluate(data, predictions, *arguments, **keywords)


def by_pycocotools(labels, results, kind):
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(labels)
        truth.dataset.setdefault("info", {})
        run = COCOeval(truth, truth.loadRes(str(results)), kind)
        run.evaluate(), run.accumulate(), run.summarize()
    return run


def jittered(labels, seed):
    """Two predictions an object, with scores so coarse that many are equal."""
    random, document = np.random.default_rng(seed), json.loads(labels.read_text())
    sizes = {entry["id"]: (entry["height"], entry["width"]) for entry in document["images"]}
    records = []
    for label in document["annotations"] * 2:
        box = (np.array(label["bbox"]) + random.normal(0, 1.5, 4)).clip(1).round(1)
        record = {key: label[key] for key in ("image_id", "category_id")}
        record |= {"bbox": box.tolist(), "score": round(random.random(), 1)}
        if isinstance(rings := label.get("segmentation"), list) and rings:
            moved = [(np.array(ring) + random.normal(0, 0.7, len(ring))).tolist() for ring in rings]
            rle = coco_mask.merge(coco_mask.frPyObjects(moved, *sizes[label["image_id"]]))
            record["segmentation"] = rle | {"counts": rle["counts"].decode()}
        if "keypoints" in label:
            points = np.array(label["keypoints"]) + random.normal(0, 3, len(label["keypoints"]))
            record["keypoints"] = points.tolist()
        records += [record] * ("segmentation" in record)
    return records


@pytest.mark.parametrize("seed", [0, 1])
def test_metrics_equal_pycocotools(samples, tmp_path, seed):
    document = json.loads((samples / "scenes/annotations.json").read_text())
    document["images"] = document["images"][24::-1]  # not in the order of their ids
    document["annotations"] = [
        label for label in document["annotations"] if label["image_id"] <= 25
    ]
    labels, results = tmp_path / "labels.json", tmp_path / "results.json"
    labels.write_text(json.dumps(document))
    results.write_text(json.dumps(jittered(labels, seed)))
    data = open_dataset(labels)
    result = evaluate(data, open_predictions(results, data), min_score=0)
    for prefix, kind in ("mask_", "segm"), ("", "bbox"):
        run = by_pycocotools(labels, results, kind)
        ours = [result.metrics[prefix + name] for name in NAMES]
        assert ours == pytest.approx(run.stats[list(NAMES.values())], abs=1e-9)
    matched = {
        number
        for entry in run.evalImgs
        if entry and entry["aRng"] == [0, 1e10]
        for number, match, ignored in zip(
            entry["gtIds"], entry["gtMatches"][0], entry["gtIgnore"], strict=True
        )
        if match and not ignored
    }
    assert set(data.objects["id"][result.objects.query("status == 'found'").index]) == matched


def test_a_real_model_on_the_validation_split_alone(real):
    results = real / "predictions/coco-tiny-val.json"
    run = by_pycocotools(real / "coco-tiny/annotations/instances_val2017.json", results, "bbox")
    data = open_dataset(real / "coco-tiny")
    result = evaluate(data, open_predictions(results, data))
    assert [result.metrics[name] for name in NAMES] == pytest.approx(
        run.stats[list(NAMES.values())], abs=1e-9
    )
    assert set(data.images["split"][result.objects["image"]]) == {"val"}


def test_keypoints_equal_pycocotools(real, tmp_path):
    (labels,), results = (real / "coco-keypoints").rglob("*.json"), tmp_path / "results.json"
    records = pd.DataFrame(jittered(labels, 0)).groupby("image_id").head(20)  # COCO's cap
    results.write_text(records.to_json(orient="records"))
    data = open_dataset(labels)
    metrics = evaluate(data, open_predictions(results, data)).metrics
    ours = [metrics[f"keypoint_{name}"] for name in ("AP", "AP50", "AP75", "APm", "APl")]
    assert ours == pytest.approx(by_pycocotools(labels, results, "keypoints").stats[:5], abs=1e-9)


def test_each_status_by_hand():
    boxes = [[100 * n, 0, 100 * n + 50, 50] for n in range(4)] + [[0, 300, 600, 600]]
    data = dataset(image(*boxes, is_crowd=[0, 0, 0, 0, 1]), num_classes=2)
    result = evaluated(
        data,
        [
            (0, "0", 0, 0, 50, 40, 0.9),
            (0, "0", 0, 0, 50, 50, 0.8),  # fits better, but comes second
            (0, "1", 100, 0, 150, 50, 0.9),
            (0, "0", 225, 0, 275, 50, 0.9),
            (0, "0", 300, 0, 350, 50, 0.1),
            (0, "0", 10, 310, 60, 360, 0.9),
            (0, "1", 500, 100, 550, 150, 0.9),
        ],
    )
    objects = result.objects
    assert objects["status"].tolist() == ["found", "wrong-class", "misplaced", "missed", "ignored"]
    assert objects["prediction"].tolist() == [0, 2, 3, pd.NA, pd.NA]
    assert objects["iou"][:3].tolist() == pytest.approx([0.8, 1, 1 / 3])
    assert result.predictions["status"].tolist() == [
        *("right", "duplicate", "wrong-class", "misplaced", "low-score", "ignored", "on-nothing")
    ]
    assert result.at(0.05).objects["status"][3] == "found"
    cells = result.confusions[["label", "predicted"]].astype("string").fillna("").value_counts()
    assert cells.to_dict() == {
        ("0", ""): 2,
        ("0", "0"): 1,
        ("0", "1"): 1,
        ("", "0"): 1,
        ("", "1"): 1,
    }
    assert result.classes()[["objects", "recall", "precision"]].iloc[0].tolist() == [
        4,
        1 / 4,
        1 / 3,
    ]


def test_rotated_boxes_are_compared_as_they_lie():
    rising = np.array([[10, 100], [100, 10], [110, 20], [20, 110]])
    falling = rising * [-1, 1] + [120, 0]  # with the same upright box
    builder = Builder()
    for name in "ab":
        row = builder.add_image(f"{name}.png", 128, 128)
        builder.add_object(row, "ship", rings=[rising], kind=ShapeKind.ROTATED)
    data = Dataset(builder.tables())
    table = pd.DataFrame(
        {"image": [0, 1], "label": "ship", "corners": [rising, falling], "score": [0.9, 0.8]}
    )
    result = evaluate(data, open_predictions(table, data))
    assert result.objects["status"].tolist() == ["found", "missed"]
    assert result.metrics["AP"] == pytest.approx(51 / 101)


def test_an_image_without_predictions_counts_only_in_a_split_that_has_some():
    box = [0, 0, 50, 50]
    data = dataset(image(box, split="train"), image(box, split="val"), image(box, split="val"))
    result = evaluated(data, [(1, "0", *box, 0.9)])
    assert result.objects["status"].to_dict() == {1: "found", 2: "missed"}
    assert "found nothing in 1 of them" in wording.scope(result)


def test_predictions_follow_an_edited_dataset():
    box = [0, 0, 50, 50]
    data = dataset(image(box), image(box), image(box))
    predictions = open_predictions(pd.DataFrame([(2, "0", *box, 0.9)], columns=COLUMNS), data)
    assert evaluate(data.select([2, 0]), predictions).objects["status"].tolist() == [
        "missed",
        "found",
    ]
    with pytest.raises(InspectorError, match="opened for another dataset's images"):
        evaluate(data.select([0]), predictions)


def test_planted_errors_come_first_each_under_its_kind():
    boxes = [[100 * n, 0, 100 * n + 60, 60] for n in range(5)]
    rows = [(at, "0", *box, 0.9) for at in range(12) for box in boxes]
    rows += [(at, "1", 0, 300, 60, 360, 0.2) for at in range(12)]  # what this model imagines
    spoilt = [
        image(*boxes[1:]),
        image(*boxes, classes=[1, 0, 0, 0, 0]),
        image([25, 10, 85, 70], *boxes[1:]),
        image(*boxes, [300, 300, 400, 400]),
    ]
    suspects = evaluated(dataset(*spoilt, *[image(*boxes)] * 8), rows).suspects
    top = suspects.head(4).sort_values("image")
    assert top["kind"].tolist() == ["missing-label", "wrong-class", "bad-box", "spurious-label"]
    assert top["object"].tolist() == [pd.NA, 4, 9, 19]
    assert top["prediction"].tolist() == [0, 5, 10, pd.NA]
    assert top["label"].tolist() == ["0"] * 4
    assert top[["x1", "y1", "x2", "y2"]].to_numpy().tolist() == [
        *[boxes[0]] * 3,
        [300, 300, 400, 400],
    ]
    assert top["score"].min() > 0.5 and len(suspects) == 4
    assert suspects["score"].is_monotonic_decreasing


def specks(count):
    """Evaluate images in which FCOS trains a large object and never a speck. The model finds the
    first.
    """
    large, speck = [200, 200, 300, 300], [9, 9, 15, 15]
    images = [image(large, split="train"), *[image(large, speck, split="val")] * count]
    trained = pipeline(*images, targets=[{"type": "fcos"}], order={"weights": [1]})
    return evaluated(trained.data, [(n + 1, "0", *large, 0.9) for n in range(count)], trained)


def test_held_out_objects_get_the_outcome_that_training_would_give_them():
    result = specks(15)
    table = result.recall_by_outcome()
    assert table[["outcome", "objects", "found"]].to_numpy().tolist() == [
        ["never trained", 15, 0],
        ["trained", 15, 15],
    ]
    assert table["high"][0] == pytest.approx(0.204, abs=1e-3)
    main, second, _ = wording.headline(result)
    assert main.startswith("Of 15 missed objects, 15 are of a kind") and "not proof" in second
    found = remedy(result)
    assert (found.suggestion.title, found.regained) == ("A finer level", 15)


def test_the_remedy_for_a_run_is_one_that_ultralytics_can_train():
    large, speck = [200, 200, 1300, 1300], [9, 9, 13, 13]
    sides = {"width": 2000, "height": 2000}
    data = dataset(
        image(large, split="train", **sides), *[image(large, speck, split="val", **sides)] * 3
    )
    run = Pipeline(data, Recipe.load("yolo11", epochs=2, copy_paste=0.5))
    found = remedy(evaluated(data, [(n + 1, "0", *large, 0.9) for n in range(3)], run))
    arguments = found.suggestion.recipe.to_ultralytics()
    assert found.regained and arguments["imgsz"] > 640 and arguments["copy_paste"] == 0.5


def test_each_error_costs_what_mending_it_would_gain():
    boxes = [[100 * n, 0, 100 * n + 50, 50] for n in range(4)]
    right = [(0, "0", *box, 0.5) for box in boxes]
    errors = {
        "on-nothing": [*right, (0, "0", 0, 300, 50, 350, 0.9)],
        "duplicate": [(0, "0", 0, 0, 50, 48, 0.9), (0, "0", *boxes[0], 0.8), *right[1:]],
        "misplaced": [(0, "0", 25, 0, 75, 50, 0.9), *right[1:]],
        "wrong-class": [(0, "1", *boxes[0], 0.9), *right[1:]],
        "missed": right[1:],
    }
    for error, rows in errors.items():
        result = evaluated(dataset(image(*boxes), num_classes=2), rows)
        dearest, *others = result.error_costs().to_dict("records")
        lost = pytest.approx(1 - result.metrics["AP50"])
        assert dearest == {"error": error, "count": 1, "cost": lost} and dearest["cost"] > 0.1
        assert not any(other["cost"] for other in others)


def test_the_costs_of_the_sample_predictions_are_those_of_hotcocos_tide(samples):
    data = open_dataset(samples / "scenes")
    result = evaluate(data, open_predictions(samples / "predictions/scenes.json", data))
    recorded = {  # from hotcoco 1.3.0, whose `tide_errors` was still wrong in 1.0.1
        "misplaced": 0.2842,
        "missed": 0.0604,
        "wrong-class": 0.0028,
        "on-nothing": 0.0016,
        "duplicate": 0.0015,
        "wrong-class-and-box": 0.0003,
    }
    assert result.error_costs().set_index("error")["cost"].round(4).to_dict() == recorded


def test_the_worst_images_count_each_error_once():
    box, other = [0, 0, 50, 50], [100, 0, 150, 50]
    data = dataset(image(box), image(box, other), image(box), num_classes=2)
    rows = [(0, "0", *box, 0.9), (1, "1", *box, 0.9), (1, "0", 0, 300, 50, 350, 0.9)]
    assert evaluated(data, rows).worst_images().to_numpy().tolist() == [[1, 2, 2, 1], [2, 1, 1, 0]]


def test_a_few_objects_cannot_tell():
    assert "too few objects to tell" in wording.headline(specks(3))[1]


def test_a_missed_object_is_told_by_what_the_model_saw_there():
    twins, faint, unseen = [[0, 0, 50, 50], [2, 2, 52, 52]], [100, 0, 150, 50], [200, 0, 250, 50]
    data = dataset(image(*twins, faint, unseen))
    name = data.class_names[0]
    result = evaluated(data, [(0, name, *twins[0], 0.9), (0, name, *faint, 0.1)])
    assert [wording.disagreement(result, row, None).partition("; ")[2] for row in (1, 2, 3)] == [
        f"the model sees {name} at 0.90, but that is another label's",
        f"the model sees {name} at 0.10, under the threshold",
        "no prediction fits it",
    ]
