import json

import numpy as np
import pytest
from pycocotools.coco import COCO

from inspector.checks import check
from inspector.common.errors import DatasetError
from inspector.datasets import Builder, Dataset, open_dataset
from inspector.datasets.write import export
from inspector.structures.masks import rasterize
from inspector.structures.polygons import ShapeKind
from tests.datasets.trees import coco


@pytest.fixture(scope="module")
def scenes(samples):
    return open_dataset(samples / "scenes").select(images=[0, 2, 22, 37, 7])


def by_image(data):
    return data.rows_of(np.arange(len(data)))[0]


def in_name_order(data):
    return data.select(images=np.argsort(data.images["path"].to_numpy()))


def without_crowds(data):
    """An image that has nothing but a crowd goes too, as it would pass for background."""
    only_crowds = np.setdiff1d(data.image_of, data.image_of[~data.crowd])
    return data.select(np.setdiff1d(np.arange(len(data)), only_crowds), ~data.crowd)


def messages(changes, action):
    return changes["message"][changes["action"] == action].tolist()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_pycocotools_reads_the_same_objects(scenes, tmp_path):
    export(scenes, tmp_path / "out")
    theirs = COCO(tmp_path / "out/annotations.json")
    for row, annotation in zip(scenes.objects.itertuples(), theirs.anns.values(), strict=True):
        assert theirs.cats[annotation["category_id"]]["name"] == row.label
        assert annotation["bbox"] == pytest.approx(
            [row.x1, row.y1, row.x2 - row.x1, row.y2 - row.y1]
        )
        assert annotation["iscrowd"] == row.crowd
        assert np.array_equal(theirs.annToMask(annotation), scenes.mask(row.Index))
        copy = tmp_path / "out/images" / theirs.imgs[annotation["image_id"]]["file_name"]
        assert copy.read_bytes() == scenes.image_bytes(row.image)


@pytest.mark.parametrize(("format", "tolerance"), [("yolo", 0.01), ("yolo-seg", 1)])
def test_supervision_reads_the_same_objects(scenes, tmp_path, format, tolerance):
    supervision = pytest.importorskip("supervision")
    export(scenes, out := tmp_path / "out", format)
    theirs = supervision.DetectionDataset.from_yolo(
        str(out / "images"), str(out / "labels"), str(out / "data.yaml")
    )
    ours = in_name_order(without_crowds(scenes))
    found = [theirs.annotations[path] for path in sorted(theirs.annotations)]
    assert (theirs.classes, len(found)) == (ours.class_names, len(ours))
    assert [n for one in found for n in one.class_id] == ours.classes[by_image(ours)].tolist()
    boxes = np.vstack([one.xyxy for one in found])
    np.testing.assert_allclose(boxes, ours.boxes[by_image(ours)], atol=tolerance)


@pytest.mark.parametrize("format", ["yolo", "yolo-seg"])
def test_yolo_reads_back_without_the_crowds_and_says_so(scenes, tmp_path, format):
    changes = export(scenes, tmp_path / "out", format)
    ours = in_name_order(without_crowds(scenes))
    copy, rows = open_dataset(tmp_path / "out"), by_image(ours)
    assert (copy.format, copy.class_names, len(copy)) == ("yolo", ours.class_names, len(ours))
    assert copy.classes.tolist() == ours.classes[rows].tolist()
    np.testing.assert_allclose(copy.boxes, ours.boxes[rows], atol=0.001)
    assert len(messages(changes, "dropped")) == scenes.crowd.sum() + len(scenes) - len(ours)
    assert any("yolo-seg" in text for text in messages(changes, "lost")) == (format == "yolo")
    if format == "yolo-seg":
        assert messages(changes, "reshaped")
        for copied_row, row in enumerate(rows):
            assert (copy.mask(copied_row) != ours.mask(row)).sum() <= 3 + 0.02 * ours.area[row]


def test_a_mask_becomes_an_outline_of_the_same_pixels(tmp_path):
    mask = np.zeros((20, 40), bool)
    mask[2:9, 3:12] = mask[5:15, 8:10] = mask[17, 30] = True
    builder = Builder()
    builder.add_object(builder.add_image("a.png", 40, 20), "cup", mask=mask)
    export(Dataset(builder.tables()), tmp_path / "out", "yolo-seg", images=False)
    ring = np.loadtxt(tmp_path / "out/labels/a.txt")[1:].reshape(-1, 2) * (40, 20)
    assert np.array_equal(rasterize([ring], 40, 20), mask)


def test_coco_keeps_texts_and_flags(samples, tmp_path):
    signs = open_dataset(samples / "signs")
    assert export(signs, tmp_path / "out").empty
    before, after = (d.objects.drop(columns="id") for d in (signs, open_dataset(tmp_path / "out")))
    assert after.round(4).equals(before.round(4))


def numbered(*annotation_ids):
    images = [{"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} for n in (139, 0)]
    annotations = [{"id": n, "image_id": 0, "category_id": 90} for n in annotation_ids]
    categories = [{"id": 90, "name": "e\u0301"}, {"id": 0, "name": "plate"}]
    return coco(
        [one | {"bbox": [n, 1, 5, 5]} for n, one in enumerate(annotations)], images, categories
    )


def ids_in(path):
    written = json.loads(path.read_bytes())
    return (
        [one["id"] for one in written["images"]],
        [one["id"] for one in written["categories"]],
        [(one["id"], one["image_id"], one["category_id"]) for one in written["annotations"]],
    )


@pytest.mark.parametrize(
    ("written_ids", "repair", "ids", "notes"),
    [
        ((70, 5), False, ([139, 0], [0, 90], [(70, 0, 90), (5, 0, 90)]), 0),
        ((5, 5), False, ([139, 0], [0, 90], [(5, 0, 90), (6, 0, 90)]), 1),
        ((0, 5), False, ([139, 0], [0, 90], [(6, 0, 90), (5, 0, 90)]), 1),
        ((70, 5), True, ([139, 0], [0, 90], [(70, 0, 90), (5, 0, 90)]), 0),
    ],
)
def test_sound_coco_ids_survive(opened, tmp_path, written_ids, repair, ids, notes):
    opened({"train.json": numbered(*written_ids), "val.json": numbered(*written_ids)})
    cached = opened({})
    changes = export(cached, tmp_path / "out", repair=repair, images=False)
    assert ids_in(tmp_path / "out/annotations/instances_train.json") == ids
    assert len(messages(changes, "renamed")) == notes


def test_ids_that_two_files_disagree_on_are_new(opened, tmp_path):
    other = coco([{"category_id": 7}], categories=[{"id": 7, "name": "plate"}])
    data = opened({"train.json": numbered(1), "val.json": other})
    (note,) = messages(export(data, tmp_path / "out", images=False), "renamed")
    assert "ids of categories" in note
    assert ids_in(tmp_path / "out/annotations/instances_val.json") == ([1], [90, 91], [(1, 1, 91)])


def test_coco_is_ascii_whatever_the_names(tmp_path):
    builder = Builder()
    builder.add_object(builder.add_image("猫.png", 9, 9), "café", (1, 1, 5, 5), text="é", score=0.5)
    export(Dataset(builder.tables()), tmp_path / "out", images=False)
    written = json.loads((tmp_path / "out/annotations.json").read_text("ascii"))
    assert written["categories"][0]["name"] == "café"
    assert written["annotations"][0].items() >= {"text": "é", "score": 0.5}.items()


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_repair_mends_what_is_safe_and_lists_it(samples, tmp_path, format):
    defects = open_dataset(samples / "defects")
    changes = export(defects, tmp_path / "out", format, repair=True)
    copy = open_dataset(tmp_path / "out")
    assert set(copy.images["split"]) == {"train", "val"}
    codes = set(check(copy)["code"])
    assert not codes & {"empty-box", "out-of-bounds", "duplicate-object", "duplicate-id"}
    assert not codes & {"bad-polygon", "unknown-class", "mask-size-mismatch"}
    assert "conflicting-classes" in codes
    counts = changes["action"].value_counts()
    assert (counts["clipped"], counts["dropped"], counts["missing"]) == (1, 5, 1)
    assert len((tmp_path / "out/changes.log").read_text().splitlines()) == len(changes)


def test_repair_clips_outlines_and_spares_points_and_different_shapes(tmp_path):
    builder = Builder()
    image = builder.add_image("a.png", 100, 100)
    builder.add_object(image, "cut", rings=[[(80, 0), (120, 0), (120, 10), (80, 10)]])
    builder.add_object(image, "gone", (120, 0, 130, 10))
    builder.add_object(image, "dot", rings=[[(5, 5)]], kind=ShapeKind.POINTS)
    builder.add_object(image, "half", rings=[[(0, 0), (9, 0), (0, 9)]])
    builder.add_object(image, "half", rings=[[(9, 9), (9, 0), (0, 9)]])
    export(Dataset(builder.tables()), tmp_path / "out", repair=True, images=False)
    copy = open_dataset(tmp_path / "out")
    assert copy.objects["label"].tolist() == ["cut", "dot", "half", "half"]
    assert copy.polygons([0]).extents().tolist() == [copy.boxes[0].tolist()] == [[80, 0, 100, 10]]
    assert copy.area[0] == 200


def test_no_name_collides_or_leaves_the_folder(tmp_path):
    builder = Builder()
    for path in "x/a.jpg", "y/A.png", "a_2.jpg", "z\\a.jpg", "../.b?.jpg":
        builder.add_image(path, 9, 9, split="../up")
    changes = export(Dataset(builder.tables()), tmp_path / "out", "yolo")
    written = {path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.txt")}
    assert written == {f"out/labels/_._up/{s}.txt" for s in ("a", "A_2", "a_2_2", "a_3", "_b_")}
    assert len(messages(changes, "renamed")) == 4


def test_nothing_to_write_and_unknown_formats_are_refused(scenes, tmp_path):
    with pytest.raises(DatasetError, match="no images"):
        export(scenes.select(images=[]), tmp_path / "out")
    with pytest.raises(DatasetError, match="choose from coco, yolo"):
        export(scenes, tmp_path / "out", "voc")


@pytest.mark.parametrize("images", [True, False])
def test_the_progress_of_masks_ends_with_the_last_mask(samples, tmp_path, images):
    seen = []

    def note(done, total):
        seen.append((done, total, len(list(tmp_path.glob(".out.*/masks/**/*.png")))))

    land = open_dataset(samples / "land").select(images=range(4))
    export(land, tmp_path / "out", "masks", images=images, progress=note)
    assert seen == sorted(seen) and [entry for entry in seen if entry[0] == 4] == [(4, 4, 4)]
