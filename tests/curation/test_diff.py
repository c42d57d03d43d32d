import numpy as np
import pandas as pd
import pytest

from inspector import diff, export, open_dataset, pack
from inspector.curation.diff import Difference
from tests.datasets.trees import coco, picture, png, write


@pytest.fixture(scope="module")
def scenes(samples):
    return open_dataset(samples / "scenes").select(images=range(8))


def changes(before, after):
    table = diff(before, after)
    return [tuple(-1 if pd.isna(n) else n for n in row) for row in table.iloc[:, :3].to_numpy()]


def opened(folder, annotations, **keys):
    return open_dataset(write(folder, {"a.json": coco(annotations, **keys)}))


@pytest.mark.parametrize("ids", ["kept", "none", "afresh"])
def test_each_change_is_named_once_whatever_the_order(scenes, ids):
    objects = scenes.objects.copy()
    objects.loc[1, ["x1", "x2"]] += 3
    objects.loc[2, "label"] = next(n for n in scenes.class_names if n != objects.loc[2, "label"])
    objects.loc[3, "ignore"] = True
    objects.loc[4, "kind"] = "box"
    new = pd.DataFrame([{"image": 1, "label": "kite", "x1": 1, "y1": 1, "x2": 9, "y2": 9}], [999])
    objects = pd.concat([objects.drop(0), new]).iloc[::-1]
    if ids != "kept":
        objects["id"] = None if ids == "none" else range(len(objects))
    images = scenes.images.assign(split=["val"] + [""] * 7)
    last = len(objects) - 1
    assert changes(scenes, scenes.replace(images, objects)) == [
        ("added", -1, 0),
        ("removed", 0, -1),
        ("moved", 1, last),
        ("reshaped", 4, last - 3),
        ("relabelled", 2, last - 1),
        ("flagged", 3, last - 2),
        ("split-changed", 0, 0),
    ]


@pytest.mark.parametrize(
    ("name", "to"),
    [
        *(("scenes", to) for to in ("coco", "yolo-seg", "parquet")),
        ("poses", "coco"),
        *(("harbour", "coco"), ("land", "coco"), ("signs", "coco")),
    ],
)
def test_a_conversion_is_no_change(samples, tmp_path, name, to):
    data = open_dataset(samples / name).select(images=range(6))
    data = data.select(objects=~data.crowd)
    (pack if to == "parquet" else export)(data, tmp_path / "out", to)
    assert changes(data, open_dataset(tmp_path / "out")) == []


@pytest.mark.parametrize(
    ("name", "to", "kinds"),
    [
        ("scenes", "yolo", {"reshaped"}),
        ("poses", "yolo", {"reshaped"}),
        ("harbour", "yolo", {"reshaped"}),
        ("harbour", "yolo-seg", {"reshaped"}),
        ("signs", "yolo-seg", {"reworded", "redescribed"}),
    ],
)
def test_what_a_conversion_loses_is_a_change(samples, tmp_path, name, to, kinds):
    data = open_dataset(samples / name).select(images=range(2))
    export(data := data.select(objects=~data.crowd & ~data.ignore), tmp_path / "out", to)
    assert set(diff(data, open_dataset(tmp_path / "out"))["change"]) == kinds


@pytest.mark.parametrize(
    ("was", "now", "change", "said"),
    [
        ({"track_id": 3}, {"track_id": 4}, "retracked", "has the track 4, and had the track 3"),
        ({"track_id": 0}, {}, "retracked", "has no track, and had the track 0"),
        ({"score": 0.5}, {"score": 0.75}, "rescored", "has the score 0.75, and had the score 0.5"),
        ({}, {"score": 0}, "rescored", "has the score 0.0, and had no score"),
        (
            {"attributes": {"pose": "Left", "worn": True}, "by": "a"},
            {"attributes": {"pose": "Right", "worn": True}, "age": 0},
            "redescribed",
            'by is not set, and was "a"; pose is "Right", and was "Left";'
            " age is 0, and was not set",
        ),
    ],
)
def test_tracks_scores_and_attributes_are_compared(tmp_path, was, now, change, said):
    table = diff(opened(tmp_path / "a", [was]), opened(tmp_path / "b", [now]))
    assert table["change"].tolist() == [change] and table["message"][0].endswith(said)


def test_another_spelling_of_the_same_score_and_attributes_is_no_change(tmp_path):
    was = {"score": 0.3, "attributes": {"pose": "Left", "depth": np.nan, "age": 2}, "note": None}
    now = {"age": 2.0, "depth": np.nan, "pose": "Left", "score": float(np.float32(0.3))}
    assert changes(opened(tmp_path / "a", [was]), opened(tmp_path / "b", [now])) == []


def test_progress_rises_through_the_objects_and_the_pictures(scenes, tmp_path, monkeypatch):
    monkeypatch.setattr("inspector.curation.diff.objects.PAIRS_PER_PASS", 10)
    monkeypatch.setattr("inspector.curation.diff.pictures._IMAGES_PER_CHUNK", 2)
    export(scenes, tmp_path / "out", "coco")
    shares = []
    diff(scenes, open_dataset(tmp_path / "out"), progress=lambda done, _: shares.append(done))
    assert shares == sorted(shares) and shares[-1] == 100
    assert len({share for share in shares if share < 40}) > 10  # while the objects are compared
    assert [share for share in shares if 40 < share < 100] == [55, 70, 85]


def test_swapped_class_numbers_are_a_change_though_every_name_stays(tmp_path):
    def version(folder, names, number):
        tree = {"images/a.png": picture(), "labels/a.txt": f"{number} .5 .5 .2 .2"}
        return open_dataset(write(folder, tree | {"data.yaml": f"train: images\nnames: {names}"}))

    before, after = (
        version(tmp_path / "a", "[cup, pot]", 0),
        version(tmp_path / "b", "[pot, cup]", 1),
    )
    assert changes(before, after) == [("class-renumbered", 0, 1), ("class-renumbered", 1, 0)]
    assert Difference(before, after).headline == "2 classes renumbered"
    swapped = [{"id": 2, "name": "cup"}, {"id": 1, "name": "plate"}]
    before, after = (
        opened(tmp_path / "c", [{}]),
        opened(tmp_path / "d", [{"category_id": 2}], categories=swapped),
    )
    assert diff(before, after)["message"][0] == "the class 'cup' was number 1, and is 2"


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (picture(compress_level=0), None),
        (png(np.zeros((48, 64, 3), np.uint8)), "the picture is another"),
        (
            png(np.zeros((48, 64), np.uint16)),
            "it had 3 × 8 bits a pixel, and has 1 × 16 bits a pixel",
        ),
        (None, "its file is missing now"),
    ],
    ids=["saved anew", "repainted", "deepened", "deleted"],
)
def test_pictures_are_compared(tmp_path, content, said):
    before = open_dataset(write(tmp_path / "old", {"a.json": coco(), "a.png": picture()}))
    files = {"a.png": content} if content else {}
    after = open_dataset(write(tmp_path / "b", {"a.json": coco()} | files))
    assert diff(before, after)["message"].tolist() == [f"a.png: {said}"] * bool(said)
    assert diff(before, after, pixels=False).empty


def test_whole_pixels_are_no_change_but_a_whole_pixel_is(tmp_path):
    exact = opened(tmp_path / "exact", [{"bbox": [4.7, 6.2, 20.1, 24.6]}])
    cut, next_to_it = (opened(tmp_path / str(x), [{"bbox": [x, 6, 20, 24]}]) for x in (4, 3))
    assert (changes(exact, cut), changes(cut, next_to_it)) == ([], [("moved", 0, 0)])


def test_an_id_follows_an_object_however_far(tmp_path):
    before, after = (opened(tmp_path / str(x), [{"bbox": [x, 6, 9, 9]}]) for x in (4, 40))
    assert changes(before, after) == [("moved", 0, 0)]
    anonymous = after.replace(objects=after.objects.assign(id=None))
    assert changes(before, anonymous) == [("added", -1, 0), ("removed", 0, -1)]


@pytest.mark.parametrize(
    ("now", "change"),
    [
        ({"segmentation": [[4, 6, 24, 6, 24, 30, 12, 22]]}, "reshaped"),
        ({"segmentation": [[24, 6, 24, 30, 4, 6]]}, None),
        ({"keypoints": [9, 9, 1]}, "reshaped"),
        (
            {
                "bbox": [9, 6, 20, 24],
                "segmentation": [[9, 6, 29, 6, 29, 30]],
                "keypoints": [14, 9, 2],
            },
            "moved",
        ),
    ],
)
def test_shapes_and_keypoints(tmp_path, now, change):
    was = {"segmentation": [[4, 6, 24, 6, 24, 30]], "keypoints": [9, 9, 2]}
    found = changes(opened(tmp_path / "a", [was]), opened(tmp_path / "b", [was | now]))
    assert found == ([(change, 0, 0)] if change else [])


def yolo(folder, pictures):
    """From each image's path to its width, which also places its one box."""
    tree = {"data.yaml": "train: images/train\nval: images/val\nnc: 1"}
    for name, width in pictures.items():
        tree[f"images/{name}.png"] = picture(size=(width, 48))
        tree[f"labels/{name}.txt"] = f"0 {width / 1000} .5 .1 .1"
    return open_dataset(write(folder, tree))


@pytest.mark.parametrize(
    ("now", "expected"),
    [
        ({"train/a": 100, "train/c": 300, "val/a": 500}, []),
        ({"train/a": 300, "train/b": 100, "val/a": 500}, []),
        ({"train/a": 100, "val/a": 500, "val/b": 300}, ["split-changed"]),
        ({"train/b": 300, "val/a": 500}, ["removed", "image-removed"]),
        (
            {"train/a": 100, "train/b": 300, "val/c": 700},
            ["added", "removed", "image-added", "image-removed"],
        ),
    ],
    ids=["renamed", "swapped", "resplit", "removed", "replaced"],
)
def test_images_are_matched_by_name_or_content(tmp_path, now, expected):
    before = yolo(tmp_path / "old", {"train/a": 100, "train/b": 300, "val/a": 500})
    assert diff(before, yolo(tmp_path / "new", now))["change"].tolist() == expected


def test_sums_by_class(scenes):
    objects = scenes.objects.drop(0).astype({"label": str})
    was, gone = objects.loc[1, "label"], scenes.objects["label"][0]
    objects.loc[1, "label"] = "new"
    difference = Difference(scenes, scenes.replace(objects=objects))
    table = difference.by_class().set_index("class")
    assert (
        table.loc[gone, "removed"],
        table.loc[was, "relabelled"],
        table.loc["new", "after"],
    ) == (1, 1, 1)
    flow = table["added"] - table["removed"] - table["relabelled"] + table["relabelled to"]
    assert np.array_equal(table["before"] + flow, table["after"])
    assert difference.headline == "1 object removed and 1 relabelled"


def test_empty_datasets(scenes):
    nothing = scenes.select(images=[])
    assert diff(nothing, nothing).empty
    assert set(diff(nothing, scenes)["change"]) == {"added", "image-added"}
