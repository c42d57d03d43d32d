"""Datasets from DataFrames, new or edited."""

import json

import pandas as pd
import pytest

from inspector import export, from_frames
from inspector.common.errors import DatasetError
from tests.datasets.trees import BOXES, PICTURE, RLE, coco, codes, write

BOX = {"x1": 1, "y1": 2, "x2": 5, "y2": 4}


@pytest.fixture
def data(opened):
    images = [{"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} for n in (10, 20)]
    records = [
        {"image_id": 10, "attributes": {"hue": "red", "track_id": 3}},
        {"image_id": 20, "category_id": 2, "segmentation": RLE, "attributes": {"hue": "blue"}},
    ]
    return opened({"a.json": coco(records, images)})


def test_ids_kinds_and_tracks(data, opened):
    assert (data.images["id"].tolist(), data.objects["id"].tolist()) == ([10, 20], [1, 2])
    assert data.objects["kind"].tolist() == ["box", "mask"]
    assert data.objects["track"].tolist() == [3, pd.NA]
    assert opened({"a.json": coco([{"id": "007"}, {}])}).objects["id"].tolist() == ["007", "2"]


def test_the_fewest_columns_make_a_dataset(folder):
    images = pd.DataFrame({"path": [write(folder, {"a.png": PICTURE}) / "a.png"]}, index=["first"])
    objects = pd.DataFrame([BOX | {"image": "first", "label": name, "hue": "red"} for name in "ba"])
    data = from_frames(images, objects)
    assert (data.read_image(0).shape, data.class_names) == ((48, 64, 3), ["a", "b"])
    assert (data.classes.tolist(), data.area.tolist()) == ([1, 0], [8, 8])
    assert data.attributes["hue"].tolist() == ["red", "red"]
    assert from_frames(images, objects.assign(label=[3, 1])).classes.tolist() == [3, 1]
    assert len(from_frames(images, pd.DataFrame()).objects) == 0


def test_its_own_tables_give_the_same_dataset(data):
    assert data.replace(data.images, data.objects).fingerprint == data.fingerprint
    again = from_frames(data.images, data.objects)
    pd.testing.assert_frame_equal(again.images, data.images)
    pd.testing.assert_frame_equal(
        again.objects.drop(columns="kind"), data.objects.drop(columns="kind")
    )


def test_all_the_rest_of_an_object_follows_its_row(data):
    objects = data.objects.iloc[::-1].astype({"label": str})
    objects.loc[0, ["x2", "label"]] = 14, "fork"
    objects.loc[7] = BOX | {"image": 1, "label": "cup"}
    edited = data.replace(objects=objects)
    assert (edited.class_names, edited.classes.tolist()) == (["cup", "plate", "fork"], [1, 2, 0])
    assert edited.objects["kind"].tolist() == ["mask", "box", "box"]
    assert (edited.mask(0).sum(), edited.area.tolist()) == (720, [720, 240, 8])
    assert edited.attributes["hue"].fillna("").tolist() == ["blue", "red", ""]
    assert (edited.objects["id"].tolist(), edited.crowd.any()) == ([2, 1, pd.NA], False)
    assert data.boxes[0].tolist() == BOXES[0]


def test_an_image_that_is_left_out_takes_its_objects(data):
    edited = data.replace(images=data.images.drop(0).assign(split="val"))
    assert (edited.image_of.tolist(), edited.attributes["hue"].tolist()) == ([0], ["blue"])
    assert edited.images[["split", "id"]].to_numpy().tolist() == [["val", 20]]


def test_edits_reach_an_export_and_the_rest_stays(data, tmp_path):
    objects = data.objects.assign(track=[9, 8], kind="box", x1=5.0)
    objects["label"] = objects["label"].cat.rename_categories({"cup": "mug"})
    export(data.replace(objects=objects), tmp_path / "out", images=False)
    written = json.loads((tmp_path / "out/annotations.json").read_text())
    first, second = written["annotations"]
    assert (first["attributes"], first["bbox"]) == ({"hue": "red", "track_id": 9}, [5, 6, 19, 24])
    assert (second["track_id"], type(second["segmentation"])) == (8, list)
    assert written["categories"] == [{"id": 1, "name": "mug"}, {"id": 2, "name": "plate"}]


def test_relabelling_a_stray_mends_it(opened):
    data = opened({"a.json": coco([{"category_id": 9}])})
    mended = data.replace(objects=data.objects.assign(label="cup"))
    assert (mended.class_names, codes(mended)) == (["cup", "plate"], [])
    assert codes(data.replace()) == ["unknown-class"]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda objects: objects.drop(columns="x2"), "lacks the columns x2"),
        (lambda objects: objects.assign(x1=[1, None]), "row 1: the x1"),
        (lambda objects: objects.assign(y2="tall"), "y2 'tall' is not a usable number"),
        (lambda objects: objects.assign(image=5), "image 5 is not in the index"),
        (lambda objects: objects.assign(label=None), "label None is missing"),
        (lambda objects: objects.assign(track=1.5), "not a whole number"),
        (lambda objects: objects.assign(kind="polygon"), "only a change to 'box'"),
        (lambda objects: pd.concat([objects, objects]), "repeats the index 0"),
        (lambda objects: objects.to_dict(), "must be a DataFrame"),
    ],
)
def test_a_bad_table_is_refused_by_its_cause(data, edit, cause):
    with pytest.raises(DatasetError, match=cause):
        data.replace(objects=edit(data.objects))


@pytest.mark.skipif(pd.__version__.startswith("2."), reason="only pandas 3 has this warning")
def test_an_edit_in_place_is_not_silent(data):
    with pytest.warns(pd.errors.ChainedAssignmentError):
        data.objects["x1"] = 0
    with pytest.warns(pd.errors.ChainedAssignmentError):
        data.objects.loc[0, "x1"] = 0
    assert data.objects["x1"].tolist() == [4, 4]
