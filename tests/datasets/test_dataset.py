import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets import Builder, Dataset, concat, open_dataset
from tests.datasets.trees import TREES, coco


@pytest.fixture
def data():
    builder = Builder(class_names=["cup", "plate"])
    for name in "abc":
        builder.add_image(f"{name}.png", 64, 48)
    builder.add_object(2, "plate", rings=[[(0, 0), (8, 0), (8, 8)]])
    builder.add_object(0, "cup", (1, 2, 3, 4), crowd=True)
    builder.add_object(2, "cup", mask=np.eye(48, 64))
    builder.report("bad-record", "on the file")
    builder.report("bad-record", "on image 0", 0)
    builder.report("unknown-class", "on object 2", 2, 2)
    return Dataset(builder.tables())


def test_frames_have_the_documented_columns(data):
    assert list(data.images) == ["path", "width", "height", "split", "source", "id"]
    flags = ["crowd", "ignore", "difficult"]
    assert list(data.objects) == [
        "image",
        "label",
        "x1",
        "y1",
        "x2",
        "y2",
        *flags,
        "area",
        "score",
        "text",
        "id",
        "kind",
        "track",
    ]
    assert data.objects["area"].tolist() == [32, 4, 48]


def test_nothing_a_caller_does_changes_it(data):
    frame = data.objects
    frame.loc[0, "x1"] = 99
    assert data.objects["x1"][0] == data.boxes[0, 0] == 0
    with pytest.raises(ValueError, match="read-only"):
        data.boxes[0, 0] = 99


def test_rows_of_repeated_and_empty_images(data):
    rows, counts = data.rows_of(np.array([2, 1, 0, 2]))
    assert (rows.tolist(), counts.tolist()) == ([0, 2, 1, 0, 2], [2, 0, 1, 2])


def test_select_renumbers_objects_and_findings(data):
    chosen = data.select(images=[2, 1], objects=data.objects["label"] == "cup")
    assert (chosen.images["path"].tolist(), chosen.image_of.tolist()) == (["c.png", "b.png"], [0])
    assert np.array_equal(chosen.mask(0), np.eye(48, 64))
    findings = chosen.tables.findings.to_pandas()
    assert findings["message"].tolist() == ["on the file", "on object 2"]
    assert findings.loc[1, ["image", "object"]].tolist() == [0, 0]
    assert chosen.class_names == data.class_names


def test_an_empty_selection_is_an_ordinary_dataset(data):
    empty = pickle.loads(pickle.dumps(data.select(images=[])))
    assert (len(empty), len(empty.objects), len(empty.polygons(np.arange(0)))) == (0, 0, 0)
    assert len(concat([empty, data]).boxes) == 3
    assert empty.fingerprint != data.fingerprint


@pytest.mark.parametrize(
    ("choice", "cause"),
    [
        ([3], "no row 3"),
        ([True, False], "shape"),
        ([0.5], "row numbers"),
        ([0, 0], "twice"),
        ("a.png", "row numbers"),
    ],
)
def test_a_wrong_selection_is_refused(data, choice, cause):
    with pytest.raises(DatasetError, match=cause):
        data.select(images=choice)


def test_concat_matches_classes_by_name(data):
    builder = Builder(class_names=["fork", "cup"])
    builder.add_object(builder.add_image("d.png", 8, 8), "cup", (0, 0, 1, 1))
    both = concat([Dataset(builder.tables()), data])
    assert both.class_names == ["fork", "cup", "plate"]
    assert both.objects["label"].tolist() == ["cup", "plate", "cup", "cup"]
    assert (both.image_of.tolist(), both.images["source"].nunique()) == ([0, 3, 1, 3], 2)
    assert both.tables.findings.to_pandas().loc[2, ["image", "object"]].tolist() == [3, 3]


def test_outlines_from_many_threads(data):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(data.polygons, [np.array([1, 0, 0])] * 40))
    assert all(polygons.areas().tolist() == [0, 32, 32] for polygons in results)


def test_fingerprint_follows_content_not_place(opened, folder):
    def with_vertex(x):
        return opened({"labels.json": coco([{"area": 1, "segmentation": [[4, 6, x, 6, 24, 30]]}])})

    first = with_vertex(20).fingerprint
    assert open_dataset(shutil.copytree(folder, folder.parent / "moved")).fingerprint == first
    assert with_vertex(21).fingerprint != first


def test_an_image_removed_after_opening_is_named(opened, folder):
    data = opened(TREES["coco"])
    (folder / "images/a.png").unlink()
    with pytest.raises(ImageError, match=r"a\.png does not exist"):
        data.read_image(0)
