import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from benchmarks.make_coco import write_coco
from inspector import check
from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from inspector.datasets.formats.coco import read as reader
from inspector.datasets.read import fastjson
from inspector.structures.polygons import ShapeKind
from tests.datasets.trees import PICTURE, RLE, coco, codes, messages, names_of

TRIANGLE = [4, 6, 24, 6, 24, 30]


@pytest.fixture(params=["copied", "in the file"])
def small_chunks(request, monkeypatch):
    monkeypatch.setattr(fastjson, "BATCH_BYTES", 3000)
    if request.param == "in the file":
        monkeypatch.setattr(reader, "COPY_BELOW", 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("indent", [None, 2])
def test_agrees_with_pycocotools(folder, small_chunks, indent):
    write_coco(path := folder / "labels.json", images=40)
    document = json.loads(path.read_text())
    for record in document["annotations"][::7]:  # text and nesting that look like a seam
        record["note"] = ['"},{"id": 1', {"a": 1}, {"b": "\\"}]
    path.write_text(json.dumps(dict(reversed(document.items())), indent=indent))
    data, reference = open_dataset(path), COCO(path)
    records = document["annotations"]
    assert len(data.boxes) == len(records)
    assert data.crowd.any()
    polygons = data.polygons(np.arange(len(records)))
    for row, record in enumerate(records):
        x, y, w, h = record["bbox"]
        assert data.boxes[row].tolist() == [x, y, x + w, y + h]
        assert data.class_names[data.classes[row]] == reference.cats[record["category_id"]]["name"]
        assert data.path(data.image_of[row]).endswith(
            reference.imgs[record["image_id"]]["file_name"]
        )
        assert next(data.documents.records("objects", np.array([row]))) == record
        if not record["iscrowd"]:
            assert [ring.ravel().tolist() for ring in polygons.rings(row)] == record["segmentation"]
        if record["iscrowd"] or row % 10 == 0:
            assert np.array_equal(data.mask(row), reference.annToMask(record))


@pytest.mark.parametrize(
    "record",
    [
        {"bbox": ["4", "6.0", "20", "2.4e1"], "image_id": "1", "category_id": 1.0},
        {"area": None, "iscrowd": None, "segmentation": None, "score": None},
        {"area": float("nan"), "iscrowd": "0", "segmentation": [[]]},
        {"iscrowd": 0.0, "segmentation": {}, "text": 7},
        {"bbox": [], "segmentation": [TRIANGLE]},
        {"bbox": None, "segmentation": TRIANGLE},
        {"bbox": None, "segmentation": [[[4, 6], [24, 6], [24, 30]]]},
    ],
)
def test_other_spellings_of_one_box(opened, small_chunks, record):
    data = opened({"a.json": coco([{}, record, {}])})
    assert data.boxes.tolist() == [[4, 6, 24, 30]] * 3
    assert (codes(data), data.classes.tolist(), data.crowd.any()) == ([], [0, 0, 0], False)
    assert np.isfinite(data.area).all()


@pytest.mark.parametrize(
    "record",
    [
        {"bbox": [1, 2, 3]},
        {"bbox": "box"},
        {"bbox": [1, 2, float("inf"), 4]},
        {"bbox": [1e300, 0, 1, 1]},
        {"bbox": None},
        {"image_id": [1]},
    ],
)
def test_a_bad_record_is_named_by_its_id(opened, small_chunks, record):
    data = opened({"a.json": coco([{}, record, {}])})
    assert (len(data.boxes), codes(data)) == (2, ["bad-record"])
    assert "a.json, annotation 2:" in messages(data)[0]
    assert data.place(1).endswith("a.json, annotation 3")


@pytest.mark.parametrize(
    "field", [{"score": 0.0}, {"ignore": 1}, {"difficult": True}, {"text": "é"}]
)
def test_optional_fields(opened, small_chunks, field):
    ((name, value),) = field.items()
    column = opened({"a.json": coco([{}] * 90 + [field])}).objects[name]
    assert (column == value).tolist() == [False] * 90 + [True]


def test_absent_boxes_and_areas_come_from_the_shape(opened):
    data = opened(
        {"a.json": coco([{"segmentation": [TRIANGLE]}, {"bbox": [], "segmentation": RLE}, {}])}
    )
    assert data.area.tolist() == [240, 720, 480]
    assert data.boxes[1].tolist() == [32, 12, 56, 42]
    assert data.kinds.tolist() == [ShapeKind.POLYGON, ShapeKind.MASK, ShapeKind.BOX]


@pytest.mark.parametrize(
    ("shape", "code"),
    [
        ([[1, 2, 3, 4, 5]], "bad-polygon"),
        ([[0, 0, 1e12, 0, 1e12, 1e12]], "bad-polygon"),
        ([[0, 0, 5, "x", 5, 5]], "bad-polygon"),
        ({"size": [48, 64], "counts": [5, 4_000_000_000]}, "bad-record"),
        ({"size": [10**6, 10**6], "counts": [10**12]}, "bad-record"),
        ({"size": [48, 64], "counts": "~~~"}, "bad-record"),
    ],
)
def test_an_unusable_shape_leaves_the_box(opened, shape, code):
    data = opened({"a.json": coco([{"segmentation": shape}])})
    found = check(data, pixels=False).query("severity == 'error'")
    assert found[["code", "object"]].to_numpy().tolist() == [[code, 0]]
    assert data.mask(0).sum() == 480
    assert data.polygons(np.array([0])).rings(0) == []


def test_classes_follow_ids_and_unknown_ones_come_last(opened):
    categories = [{"id": 10, "name": "b"}, {"id": "9", "name": "a"}, {"id": 11, "name": "b"}]
    annotations = [{"category_id": n} for n in (5, 11, 9, 10)]
    data = opened({"a.json": coco(annotations, categories=categories)})
    assert (data.class_names, data.classes.tolist()) == (["a", "b", "b (11)", "5"], [3, 2, 0, 1])
    assert (data.num_classes, data.stray.tolist()) == (3, [True, False, False, False])
    assert sorted(codes(data)) == ["similar-class-names", "unknown-class"]


def test_roboflows_unused_parent_category_is_no_repeat(opened):
    data = opened({"a.json": coco(categories=[{"id": n, "name": "cup"} for n in (0, 1)])})
    assert (data.class_names, data.tables.class_ids, codes(data)) == (["cup"], {"cup": "1"}, [])


@pytest.mark.parametrize(
    ("label", "image"),
    [
        ("annotations/instances_val2017.json", "val2017/a.png"),
        ("annotations/instances_val2017.json", "images/val2017/a.png"),
        ("annotations/val.json", "images/a.png"),
        ("valid/_annotations.coco.json", "valid/a.png"),
        ("labels.json", "data/a.png"),
        ("labels.json", "holiday snaps/a.png"),
    ],
)
def test_finds_the_images(opened, folder, label, image):
    assert opened({label: coco(), image: PICTURE}, label).path(0) == str(folder / image)


def test_a_root_opens_as_splits_without_the_other_tasks(opened):
    tree = {
        f"annotations/{task}_{split}2017.json": coco()
        for task in ("instances", "captions", "person_keypoints")
        for split in ("train", "val")
    }
    data = opened(tree | {"train2017/a.png": PICTURE, "val2017/a.png": PICTURE})
    assert names_of(data) == ["train2017/a.png", "val2017/a.png"]
    assert (data.images["split"].tolist(), data.image_of.tolist()) == (["train", "val"], [0, 1])


def test_a_missing_image_is_not_taken_from_another_folder(opened):
    images = [{"id": n, "file_name": f"batch_{n}/a.png", "width": 64, "height": 48} for n in (1, 2)]
    data = opened(
        {"a.json": coco(images=images), "batch_1/a.png": PICTURE, "batch_2/b.png": PICTURE}
    )
    assert names_of(data) == ["batch_1/a.png", "batch_2/a.png"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("[1, 2]", "does not hold a JSON object"),
        ('{"name": "x"}', "not COCO"),
        (json.dumps(coco())[:-1], "cut off"),
        (json.dumps(coco())[:120], "cut off"),
        (json.dumps(coco()) * 2, "more text follows"),
        ('{"images": [' + "[" * 100_000, "levels deep"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_file_and_the_cause(opened, text, cause):
    with pytest.raises(DatasetError, match=rf"a\.json.*{cause}"):
        opened({"a.json": text}, "a.json")


def test_shapes_are_never_read_from_a_file_that_has_changed(opened, folder, monkeypatch):
    monkeypatch.setattr(reader, "COPY_BELOW", 0)
    data = opened({"a.json": coco([{"segmentation": [TRIANGLE]}])})
    assert data.mask(0).any()
    (folder / "a.json").write_text("{}")
    with pytest.raises(DatasetError, match="changed since it was opened"):
        data.mask(0)


def test_a_small_file_may_go_once_it_is_open(opened, folder):
    data = opened({"a.json": coco([{"segmentation": RLE}])})
    (folder / "a.json").unlink()
    assert data.mask(0).sum() == 720


@pytest.mark.parametrize("crowd", [0, None])  # a null sends the record down the slower path
@pytest.mark.parametrize(("key", "kind"), [("polylines", "line"), ("point_sets", "points")])
def test_lines_and_points_under_inspectors_own_keys(opened, key, kind, crowd):
    data = opened({"a.json": coco([{key: [[4, 6, 24, 30]], "iscrowd": crowd}])})
    assert (data.objects["kind"][0], data.polygons([0]).points.tolist()) == (
        kind,
        [[4, 6], [24, 30]],
    )
