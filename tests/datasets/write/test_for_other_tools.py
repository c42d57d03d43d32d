"""An export is right in the tool that it is for, and leaves its source as it was."""

import json

import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from inspector import export, open_dataset
from tests.datasets.trees import BOXES, PICTURE, TREES, coco, picture, voc, write

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def images_named(*names, size=(64, 48)):
    return [
        {"id": n, "file_name": name, "width": size[0], "height": size[1]}
        for n, name in enumerate(names, 1)
    ]


def test_perfect_detections_score_one_despite_id_0_and_an_ignored_object(opened, tmp_path):
    records = [{"id": 0}, {"bbox": [30, 10, 20, 20], "ignore": 1}]
    changes = export(opened({"a.json": coco(records)}), tmp_path / "out", images=False)
    truth = COCO(tmp_path / "out/annotations.json")
    found = truth.loadRes([{"image_id": 1, "category_id": 1, "bbox": [4, 6, 20, 24], "score": 1}])
    evaluation = COCOeval(truth, found, "bbox")
    evaluation.evaluate(), evaluation.accumulate(), evaluation.summarize()
    assert evaluation.stats[0] == pytest.approx(1)
    assert sorted(changes["action"]) == ["changed", "renamed"]


@pytest.mark.parametrize("tree", [TREES["voc"], {"a.json": coco([{"segmentation": []}])}])
def test_a_box_has_a_mask_in_pycocotools_and_reads_back_as_a_box(opened, tmp_path, tree):
    export(opened(tree), tmp_path / "out")
    theirs = COCO(next((tmp_path / "out").rglob("*.json")))
    assert theirs.annToMask(theirs.anns[1]).sum() == 480
    assert set(open_dataset(tmp_path / "out").objects["kind"]) == {"box"}


@pytest.mark.parametrize("declared", [(48, 64), (64, 48)], ids=["as displayed", "as stored"])
def test_a_turned_photo_fits_its_labels_for_a_loader_that_ignores_exif(opened, tmp_path, declared):
    exif = Image.Exif()
    exif[0x0112] = 6
    tree = {
        "a.json": coco(images=images_named("a.jpg", size=declared)),
        "a.jpg": picture("JPEG", exif=exif),
    }
    assert export(opened(tree), tmp_path / "out")["action"].tolist() == ["converted"]
    copy = Image.open(tmp_path / "out/images/a.jpg")
    assert (copy.size, dict(copy.getexif())) == (declared, {})


def test_yolo_gets_only_images_that_ultralytics_reads(opened, tmp_path):
    files = {"a.gif": picture("GIF"), "b.ppm": picture("PPM"), "c.jfif": picture("JPEG")}
    export(opened({"x.json": coco(images=images_named(*files))} | files), tmp_path / "out", "yolo")
    formats = {path.name: Image.open(path).format for path in (tmp_path / "out/images").iterdir()}
    assert formats == {"a.png": "PNG", "b.png": "PNG", "c.jpg": "JPEG"}


@pytest.mark.parametrize(
    ("splits", "train", "val", "said"),
    [
        (["", ""], "images", "images", "no val split"),
        (["val", "val"], "images/val", "images/val", "no train split"),
        (["train", "test"], "images/train", "images/test", "test images"),
        (["trainval", "val"], "images/trainval", "images/val", ""),
    ],
)
def test_data_yaml_has_train_and_val_and_says_what_stands_in(
    opened, tmp_path, splits, train, val, said
):
    data = opened(
        {"x.json": coco(images=images_named("a.png", "b.png")), "a.png": PICTURE, "b.png": PICTURE}
    )
    changes = export(
        data.replace(images=data.images.assign(split=splits)), tmp_path / "out", "yolo"
    )
    text = (tmp_path / "out/data.yaml").read_text()
    assert yaml.safe_load(text).items() >= {"train": train, "val": val}.items()
    notes = changes["message"][changes["action"] == "note"].tolist()
    assert [said in note and said in text for note in notes] == [True] * bool(said)
    again = open_dataset(tmp_path / "out").images["split"].tolist()
    assert again == [split if split in ("val", "test") else "train" for split in splits]


def test_a_box_for_which_ultralytics_would_skip_its_image_is_clipped(opened, tmp_path):
    records = [{"bbox": [-20, 0, 104, 24]}, {"bbox": [-4, 0, 20, 24]}]
    changes = export(opened({"a.json": coco(records), "a.png": PICTURE}), tmp_path / "out", "yolo")
    np.testing.assert_allclose(
        open_dataset(tmp_path / "out").boxes[:, [0, 2]], [[0, 64], [-4, 16]], atol=1e-3
    )
    assert (changes["action"] == "clipped").sum() == 1


def test_labels_alone_name_the_images_as_they_are(opened, tmp_path):
    names = ["one/a.png", "two/a.png"]
    data = opened({"x.json": coco(images=images_named(*names))} | dict.fromkeys(names, PICTURE))
    changes = export(data.select(images=[1]), tmp_path / "coco", images=False)
    written = json.loads((tmp_path / "coco/annotations.json").read_text())
    assert (written["images"][0]["file_name"], changes.attrs) == (
        names[1],
        {"images": 1, "copied": 0},
    )
    export(data, tmp_path / "yolo", "yolo", images=False)
    labels = sorted((tmp_path / "yolo/labels").rglob("*.txt"))
    assert [f"{path.parent.name}/{path.stem}.png" for path in labels] == names


@pytest.mark.parametrize("format", ["coco", "yolo"])
def test_an_image_whose_labels_are_unknown_is_not_written_as_background(opened, tmp_path, format):
    tree = {"a.xml": voc(("cup", 5, 7, 24, 30)), "b.xml": "<annotation><obj", "c.xml": voc()}
    changes = export(opened(tree | {f"{n}.png": PICTURE for n in "abc"}), tmp_path / "out", format)
    assert sorted(path.name for path in (tmp_path / "out/images").iterdir()) == ["a.png", "c.png"]
    assert changes["message"][changes["action"] == "dropped"].str.contains("b.png").any()


@pytest.mark.parametrize("place", ["selection", "images/train/out"])
@pytest.mark.parametrize("to", ["coco", "yolo"])
@pytest.mark.parametrize("format", TREES)
def test_an_export_inside_the_folder_changes_nothing_that_it_reads(
    opened, folder, format, to, place
):
    before = opened(TREES[format])
    export(before, folder / place, to)
    after = opened({})
    assert (after.fingerprint, after.path(0)) == (before.fingerprint, before.path(0))
    assert after.tables.findings.equals(before.tables.findings)
    assert open_dataset(folder / place).format == to


def test_a_folder_that_holds_only_an_export_opens_as_that(folder, tmp_path):
    export(open_dataset(write(tmp_path / "source", TREES["voc"])), folder / "out")
    assert open_dataset(folder).boxes.tolist() == BOXES
