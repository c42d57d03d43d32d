import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import Dataset, InspectorError, evaluate, export, open_dataset, open_predictions
from inspector.datasets import Builder
from inspector.evaluation.reading import results
from inspector.structures.polygons import ShapeKind


@pytest.fixture(scope="module")
def data(samples):
    scenes = open_dataset(samples / "scenes").select(range(8, 16))
    return scenes.select(objects=~scenes.crowd)


@pytest.fixture(scope="module")
def yolo(data, tmp_path_factory):
    export(data, folder := tmp_path_factory.mktemp("sets") / "yolo", "yolo")
    return open_dataset(folder)


def perfect(data, **changes):
    """COCO results, in which each key may be another function of the object's row."""
    ids, class_ids = data.images["id"].tolist(), data.tables.class_ids
    keys = {
        "image_id": lambda row: ids[row.image],
        "category_id": lambda row: int(class_ids[row.label]),
        "bbox": lambda row: [row.x1, row.y1, row.x2 - row.x1, row.y2 - row.y1],
        "score": lambda row: 0.9,
    } | changes
    return [{key: of(row) for key, of in keys.items() if of} for row in data.objects.itertuples()]


def stem(data):
    return lambda row: data.path(row.image).rpartition("/")[2].removesuffix(".jpg")


def place(data, first):
    return lambda row: data.class_names.index(row.label) + first


@pytest.fixture
def opened(tmp_path):
    def opened(records, data, name="results.json", encoding="utf-8"):
        (tmp_path / name).write_text(json.dumps(records), encoding)
        return open_predictions(tmp_path / name, data)

    return opened


def ap(data, predictions):
    return round(evaluate(data, predictions).metrics["AP50"], 6)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_coco_results(data, opened, encoding):
    assert ap(data, opened(perfect(data), data, encoding=encoding)) == 1


def test_ultralytics_own_file_on_yolo_and_on_coco_labels(data, yolo, opened):
    records = perfect(data, image_id=stem(data), category_id=place(data, 1))
    for labels in yolo, data:
        assert ap(labels, opened(records, labels, "predictions.json")) == 1


@pytest.mark.parametrize(
    "changes",
    [
        {"category_id": lambda row: row.label.upper()},
        {"category_id": None, "category_name": lambda row: row.label},
        {"image_id": lambda row: f"{row.image + 9}"},
        {"image_id": lambda row: row.image + 9.0, "score": lambda row: "0.9"},
        {
            "image_id": None,
            "file_name": lambda row: rf"C:\sets\images\COAST_{row.image + 8:02}.JPG",
        },
    ],
)
def test_other_ways_to_name_images_and_classes(data, opened, changes):
    assert ap(data, opened(perfect(data, **changes), data)) == 1


def test_a_frame_as_the_dataset_or_decode_gives_it(data):
    assert ap(data, open_predictions(data.objects.assign(score=0.5).iloc[::-1], data)) == 1
    assert ap(data, open_predictions(pd.DataFrame(perfect(data)), data)) == 1


def boxes_named(*images):
    """Images of (path, split, id), each with one box of its own."""
    builder = Builder()
    for number, (path, split, own_id) in enumerate(images):
        row = builder.add_image(path, 640, 64, split=split, id=own_id)
        builder.add_object(row, "cup", [60 * number, 0, 60 * number + 50, 50])
    return Dataset(builder.tables())


@pytest.mark.parametrize(
    ("images", "key"),
    [
        ([("a.jpg", "train", 0), ("b.jpg", "test", 0), ("c.jpg", "val", 0)], {"image_id": 0}),
        ([("0002.jpg", "", 1), ("0001.jpg", "", 2)], {"image_id": 1, "category_id": "cup"}),
        ([("x/0007.jpg", "", None), ("x/0042.jpg", "", None)], {"image_id": 42}),
        ([("one/a.jpg", "", None), ("two/a.jpg", "", None)], {"file_name": "/far/two/a.jpg"}),
        ([("a.jpg", "", None), ("a_jpg.rf.0f.jpg", "", None)], {"image_id": "a_jpg.rf.0f"}),
    ],
    ids=["ids repeat", "a stem, not an id", "a stem of digits", "names repeat", "dots in a stem"],
)
def test_the_image_is_the_one_on_which_the_prediction_fits(opened, images, key):
    record = {"category_id": "cup", "bbox": [60, 0, 50, 50], "score": 0.9} | key
    assert opened([record], boxes_named(*images)).image_of.tolist() == [1]


def test_a_name_that_fits_two_images_is_refused(opened):
    data = boxes_named(("one/a.jpg", "", None), ("two/a.jpg", "", None))
    with pytest.raises(InspectorError, match="could be several images"):
        opened([{"image_id": "a", "category_id": 1, "bbox": [0, 0, 5, 5], "score": 1}], data)


@pytest.mark.parametrize(
    ("key", "change", "cause"),
    [
        ("category_id", lambda value: value + 1, "class numbers are off by one.*-1"),
        ("category_id", lambda value: value - 1, r"class numbers are off by one.*\+1"),
        ("image_id", lambda value: value + 1, "images' numbers are off by one"),
        ("image_id", lambda value: value + 1000, "for other images"),
        ("category_id", lambda value: f"class {value}", "none of the predictions' classes"),
        ("bbox", lambda box: [*box[:2], box[0] + box[2], box[1] + box[3]], "seem to be x1, y1"),
        ("bbox", lambda box: [box[0] + box[2] / 2, box[1] + box[3] / 2, *box[2:]], "be centre"),
        ("bbox", lambda box: [side / 640 for side in box], "fractions"),
        ("bbox", lambda box: box[:3], r"record \[0\].bbox"),
        ("score", lambda value: float("nan"), "NaN"),
    ],
)
def test_never_a_silent_ap_of_0(data, opened, key, change, cause):
    with pytest.raises(InspectorError, match=cause):
        opened([record | {key: change(record[key])} for record in perfect(data)], data)


def test_scores_in_percent_are_pointed_out(data, opened):
    with pytest.warns(UserWarning, match="Scores go up to 90"):
        opened([record | {"score": 90} for record in perfect(data)], data)


def test_an_old_ultralytics_file_numbers_from_0(data, yolo, opened):
    records = perfect(data, image_id=stem(data), category_id=place(data, 0))
    for labels in yolo, data:
        assert ap(labels, opened(records, labels, "predictions.json")) == 1


def test_outputs_without_ids_must_be_as_many_as_a_splits_images(data):
    output = {"boxes": [[0, 0, 5, 5]], "scores": [0.9], "labels": [1]}
    with pytest.raises(InspectorError, match="outputs for 3 images"):
        open_predictions([output] * 3, data)
    with pytest.raises(InspectorError, match="output 0 has no 'scores'"):
        open_predictions([{"boxes": []}], data)
    with pytest.raises(InspectorError, match="not a str"):
        open_predictions(["results.json"], data)


def test_ids_that_happen_to_exist_but_are_of_other_images(data, opened):
    ids = data.images["id"].tolist()
    with pytest.warns(UserWarning, match="they are for other images"):
        opened(perfect(data, image_id=lambda row: ids[(row.image + 3) % 8]), data)


def test_what_is_left_out_is_said(data, opened):
    few = data.select([0, 1])
    records = [*perfect(data), perfect(data)[0] | {"category_id": 999}]
    with pytest.warns(UserWarning) as caught:
        assert ap(few, opened(records, few)) == 1
    images, classes = (str(warning.message) for warning in caught)
    assert "6 images" in images and "999" in classes


def test_no_prediction_at_all(data, opened):
    with pytest.warns(UserWarning, match="no prediction at all"):
        result = evaluate(data, opened([], data))
    assert result.metrics["AP"] == 0 and set(result.objects["status"]) == {"missed"}


def test_a_label_file_a_pickle_and_an_empty_folder(data, samples, tmp_path):
    paths = samples / "scenes/annotations.json", tmp_path / "best.pt", tmp_path
    for path, cause in zip(paths, ("label file", "pickle", "save_json"), strict=True):
        with pytest.raises(InspectorError, match=cause):
            open_predictions(path, data)


def test_nothing_is_read_outside_the_root(data, samples, tmp_path):
    with pytest.raises(InspectorError, match="outside the allowed folder"):
        open_predictions(samples / "predictions/scenes.json", data, root=tmp_path)


def test_the_limit(data, opened, monkeypatch):
    monkeypatch.setattr(results, "MAX_PREDICTIONS", 5)
    with pytest.raises(InspectorError, match="limit of 5 predictions"):
        opened(perfect(data), data)


@pytest.mark.parametrize(
    ("line", "kind", "box"),
    [
        ("0 0.5 0.5 0.2 0.4 0.9", "box", [40, 15, 60, 35]),
        ("0\t0.5 0.5 0.2 0.4 0.9 17\r\n", "box", [40, 15, 60, 35]),
        ("0 0.1 0.2 0.5 0.2 0.5 0.8 0.9", "polygon", [10, 10, 50, 40]),
        ("0 0.1 0.2 0.5 0.2 0.5 0.8 0.1 0.8 0.9", "rotated", [10, 10, 50, 40]),
        ("0 0.5 0.5 0.2 0.4 0.5 0.4 0.8 0.6 0.6 0.1 0.9", "keypoints", [40, 15, 60, 35]),
    ],
)
def test_yolo_lines(tmp_path, line, kind, box):
    builder, ring = Builder(), [[10, 10], [50, 10], [50, 40], [10, 40]]
    shape = {"rings": [ring], "kind": ShapeKind.ROTATED} if kind == "rotated" else {}
    points = [[1, 1, 2], [2, 2, 2]] if kind == "keypoints" else None
    builder.add_object(builder.add_image("a.jpg", 100, 50), "cup", box, keypoints=points, **shape)
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text(line, "utf-8-sig")
    found = open_predictions(tmp_path, Dataset(builder.tables()))
    assert (found.boxes.tolist(), found.score.tolist()) == ([pytest.approx(box)], [0.9])
    assert found.objects["kind"][0] == kind.replace("keypoints", "box")
    if points:
        np.testing.assert_allclose(found.keypoints(0), [[50, 20, 2], [60, 30, 1]])


@pytest.mark.parametrize(
    ("line", "cause"),
    [("0 0.5 0.5 0.2 0.4", "save_conf"), ("0 0,5 0,5 0,2 0,4 0,9", "not a class")],
)
def test_a_bad_yolo_line_is_named(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"\n{line}")
    with pytest.raises(InspectorError, match=f"a.txt, line 2: .*{cause}"):
        open_predictions(tmp_path, boxes_named(("a.jpg", "", None)))


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-3, 70) | st.integers()
ANYTHING = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=9) | st.dictionaries(st.sampled_from(["size", "counts"]), inner)
    ),
    max_leaves=12,
)
KEYS = "image_id file_name category_id category_name bbox score segmentation keypoints poly"


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    st.dictionaries(
        st.sampled_from(KEYS.split()),
        ANYTHING | st.lists(NUMBERS, min_size=4, max_size=8),
        max_size=2,
    )
)
def test_any_record_is_evaluated_or_refused(tmp_path_factory, changes):
    data, path = boxes_named(("a.jpg", "", 1)), tmp_path_factory.getbasetemp() / "fuzzed.json"
    sound = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 50, 50], "score": 0.9}
    path.write_text(json.dumps([sound, sound | changes]))
    try:
        result = evaluate(data, open_predictions(path, data))
    except InspectorError as error:
        assert "\n" not in str(error)
    else:
        assert 0 <= result.metrics["AP"] <= 1 and result.suspects["score"].notna().all()


def test_predictions_follow_a_merge_of_classes(samples, tmp_path):
    edits = tmp_path / "edits.jsonl"
    edits.write_text(
        '{"inspector_edits": 1}\n{"do": "rename", "was": "sailboat", "label": "ship"}\n'
    )
    plain, merged = (open_dataset(samples / "scenes", edits=file) for file in (None, edits))
    before, after = (
        open_predictions(samples / "predictions/scenes.json", data).objects["label"].value_counts()
        for data in (plain, merged)
    )
    assert after["ship"] == before["ship"] + before["sailboat"]
