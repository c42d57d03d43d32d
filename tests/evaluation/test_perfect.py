"""The labels are perfect predictions: in any form, and under any run's arguments."""

import json

import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import Pipeline, Recipe, evaluate, export, open_dataset, open_predictions
from inspector.structures.polygons import ShapeKind
from tests.support import dataset

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SETS = {"scenes": "yolo-seg", "harbour": "yolo-obb", "poses": "yolo-pose"}


def records(data, rows, classes, scores, first=1):
    """COCO records with all the geometry of these objects, as Ultralytics names their images."""
    found = []
    for row, number, score in zip(rows.tolist(), classes.tolist(), scores.tolist(), strict=True):
        x1, y1, x2, y2 = data.boxes[row].tolist()
        stem = data.path(data.image_of[row]).rpartition("/")[2].rpartition(".")[0]
        record = {"image_id": stem, "category_id": number + first, "score": score}
        record["bbox"] = [x1, y1, x2 - x1, y2 - y1]
        if data.kinds[row] == ShapeKind.ROTATED:
            record["poly"] = data.corners(row).ravel().tolist()
        elif data.kinds[row] in (ShapeKind.POLYGON, ShapeKind.MASK):
            record["segmentation"] = json.loads(data.shape_texts([row])[0])
        if data.keypoint_counts[row]:
            record["keypoints"] = data.keypoints(row).ravel().tolist()
        found.append(record)
    return found


def as_file(first):
    def write(data, rows, classes, scores, folder):
        path = folder / "predictions.json"
        path.write_text(json.dumps(records(data, rows, classes, scores, first)))
        return path

    return write


def as_records(data, rows, classes, scores, folder):
    return records(data, rows, classes, scores)


def as_frame(data, rows, classes, scores, folder):
    return data.objects.iloc[rows].assign(label=classes, score=scores)


def as_text(data, rows, classes, scores, folder):
    for row, number, score in zip(rows, classes, scores, strict=True):
        image, (start, end) = data.image_of[row], data.boxes[row].reshape(2, 2)
        numbers = np.ravel([(start + end) / 2, end - start] / data.sizes[image])
        stem = data.path(image).rpartition("/")[2].rpartition(".")[0]
        with (folder / f"{stem}.txt").open("a") as file:
            print(number, *numbers, score, file=file)
    return folder


def as_outputs(data, rows, classes, scores, folder):
    """The form of torchvision's outputs: a dict an image, with no id, and with classes from 1."""
    splits = data.images["split"]
    images = np.flatnonzero(splits.isin(splits.take(data.image_of[rows])))
    return [
        {"boxes": data.boxes[rows[here]], "labels": classes[here] + 1, "scores": scores[here]}
        for here in data.image_of[rows] == images[:, None]
    ]


FORMS = as_file(0), as_file(1), as_records, as_frame, as_text, as_outputs


def assert_perfect(result):
    figures = {name: v for name, v in result.metrics.items() if "AP" in name or "AR100" in name}
    assert {round(value, 9) for value in figures.values()} - {-1} == {1}, figures
    assert result.suspects.empty and not result.why_no_suspects
    assert set(result.at(0).objects["status"]) <= {"found", "ignored"}
    assert result.at(0).worst_images().empty and not result.error_costs()["cost"].any()


@pytest.fixture(scope="module")
def exported(samples, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets")
    for name, kind in SETS.items():
        data = open_dataset(samples / name)
        data = data.select(range(min(len(data), 8)))
        splits = np.resize(["val", "train"], len(data))
        export(data.replace(images=data.images.assign(split=splits)), folder / name, kind)
    return folder


@settings(max_examples=30, database=None)
@given(
    name=st.sampled_from(list(SETS)),
    form=st.sampled_from(FORMS),
    single_cls=st.booleans(),
    some_classes=st.booleans(),
    by_recipe=st.booleans(),
    everything=st.booleans(),
    seed=st.integers(0, 9),
)
def test_under_any_runs_arguments(
    exported, tmp_path_factory, name, form, single_cls, some_classes, by_recipe, everything, seed
):
    """The switch `everything` gives the labels as they are, and not as the run has taught them."""
    random, run = np.random.default_rng(seed), tmp_path_factory.mktemp("run")
    data = open_dataset(exported / name / "data.yaml")
    rows = np.flatnonzero((data.images["split"] == "val").to_numpy()[data.image_of])
    present = np.unique(data.classes[rows])
    kept = random.permutation(present)[:2] if some_classes else present
    arguments = {"task": "detect", "data": str(exported / name / "data.yaml"), "imgsz": 64}
    arguments |= {"single_cls": single_cls, "classes": kept.tolist() if some_classes else None}
    (run / "args.yaml").write_text(yaml.safe_dump(arguments))
    rows = rows if everything else rows[np.isin(data.classes[rows], kept)]
    classes = data.classes[rows] * (everything or not single_cls)
    data = data if by_recipe else open_dataset(run)
    source = form(
        data, rows, classes, random.uniform(0.3, 1, len(rows)), tmp_path_factory.mktemp("found")
    )
    result = evaluate(data, open_predictions(source, data))
    result = result.trained_with(Recipe.load(run)) if by_recipe else result
    assert_perfect(result)
    assert {round(value, 6) for value in result.validator_metrics.values()} == {0.995}


@pytest.mark.parametrize("name", ["scenes", "harbour", "poses", "signs", "lanes", "land"])
def test_in_every_kind_of_geometry(samples, name):
    data = open_dataset(samples / name)
    data = data.select(range(min(len(data), 6)))
    rows = np.arange(len(data.boxes))
    found = records(data, rows, data.classes, np.ones(len(rows)))
    assert_perfect(evaluate(data, open_predictions(found, data)))


def image(boxes, **more):
    return {"width": 1000, "height": 1000, "boxes": boxes} | more


def grid(count):
    return [
        [30 * (n % 30), 30 * (n // 30), 30 * (n % 30) + 20, 30 * (n // 30) + 20]
        for n in range(count)
    ]


def given_back(data, chosen=slice(None), pipeline=None):
    return evaluate(data, open_predictions(data.objects[chosen].assign(score=1), data), pipeline)


def test_no_cap_cuts_a_dense_image_short():
    assert_perfect(given_back(dataset(image(grid(450)))))


def test_points_and_level_lines_can_be_found():
    assert_perfect(given_back(dataset(image([[5, 5, 5, 5], [0, 50, 80, 50]]))))


def test_a_recipe_that_drops_and_merges_classes():
    data = dataset(image(grid(3), classes=[0, 1, 2]))
    steps = [
        {"type": "keep_classes", "names": ["0", "1"]},
        {"type": "rename_classes", "names": [["1", "0"]]},
    ]
    table = data.objects[:2].assign(label="0", score=1)
    result = evaluate(data, open_predictions(table, data), Pipeline(data, Recipe({"steps": steps})))
    assert_perfect(result)
    assert result.objects["status"].tolist() == ["found", "found", "ignored"]


@pytest.mark.parametrize("trained", [1, 2, 9])
def test_a_stray_prediction_does_not_bring_in_its_split(trained):
    data = dataset(*[image(grid(3), split="train")] * trained, *[image(grid(3), split="val")] * 4)
    result = given_back(data, (data.image_of >= trained) | (np.arange(len(data.boxes)) == 0))
    assert_perfect(result)
    assert len(result.images) == 4 and result.scope.stray.tolist() == [0]


@pytest.mark.parametrize(
    ("objects", "seen", "counted"),
    [
        (4, range(0, 30, 2), 15),
        (1, range(24), 24),
        (4, np.setdiff1d(range(30), [3, 11, 12, 20]), 30),
        (1, range(0, 30, 2), 30),
    ],
    ids=["every other", "stopped early", "a few hard images", "one object an image cannot tell"],
)
def test_which_images_without_predictions_count(objects, seen, counted):
    data = dataset(*[image(grid(objects))] * 30)
    assert len(given_back(data, np.isin(data.image_of, seen)).images) == counted


def test_an_empty_output_is_an_image_that_was_seen():
    data = dataset(*[image(grid(4))] * 6)
    full = {"boxes": grid(4), "scores": [1] * 4, "labels": [0] * 4}
    outputs = {"1.png": full, "2.png": {"boxes": [], "scores": [], "labels": []}}
    result = evaluate(data, open_predictions(outputs, data))
    assert result.objects.groupby("image")["status"].first().to_dict() == {1: "found", 2: "missed"}


def test_tensors_as_torchvision_and_hugging_face_return_them():
    torch = pytest.importorskip("torch")
    masks = np.zeros((2, 1000, 1000), bool)
    masks[0, :20, :20] = masks[1, :20, 30:50] = True
    data = dataset(*[image(grid(2), masks=masks, classes=[0, 1])] * 2)
    output = {
        "boxes": torch.tensor(grid(2), dtype=torch.float32, requires_grad=True),
        "scores": torch.tensor([0.9, 0.8], dtype=torch.bfloat16),
        "labels": torch.tensor([0, 1]),
        "masks": torch.from_numpy(masks * 0.8 + 0.1)[:, None],
    }
    for outputs in [output] * 2, [[output], [output]]:
        result = evaluate(data, open_predictions(outputs, data))
        assert_perfect(result)
        assert "mask_AP" in result.metrics


def test_a_yolo_pose_set_has_ultralytics_area_and_sigmas(exported, tmp_path):
    document = yaml.safe_load((exported / "poses/data.yaml").read_text())
    count = document["kpt_shape"][0]
    document |= {"path": str(exported / "poses"), "kpt_oks_sigmas": [0.02] * count}
    (tmp_path / "data.yaml").write_text(yaml.safe_dump(document))
    data = open_dataset(tmp_path / "data.yaml")
    table = pd.DataFrame(records(data, np.arange(len(data.boxes)), data.classes, data.area / 1e7))
    # Every point is off by the distance at which OKS is 0.72, so it passes five of the ten limits.
    areas = 0.53 * np.prod(data.boxes[:, 2:] - data.boxes[:, :2], axis=1)
    shifts = np.sqrt(-np.log(0.72) * 8 * 0.02**2 * areas)
    poses = [data.keypoints(row) for row in range(len(table))]
    table["keypoints"] = [
        p + [by, 0, 0] * (p[:, 2:] > 0) for p, by in zip(poses, shifts, strict=True)
    ]
    assert evaluate(data, open_predictions(table, data)).metrics["keypoint_AP"] == pytest.approx(
        0.5
    )
