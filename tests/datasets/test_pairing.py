"""Labels never land on another split's picture of the same name."""

from pathlib import Path

import pytest

from inspector import check
from tests.datasets.trees import PICTURE, YOLO_ROWS, coco, names_of, voc

VOC = voc(("cup", 5, 7, 24, 30))
COCO = {"annotations/train.json": coco(), "annotations/val.json": coco(), "train/a.png": PICTURE}


def labelled_pictures(data):
    return [data.path(index) for index in sorted(set(data.image_of))]


@pytest.mark.parametrize(
    "tree",
    [
        COCO,
        {"train.json": coco(), "val.json": coco(), "images/train2017/a.png": PICTURE},
        {"train.json": coco(), "val.json": coco(), "one/a.png": PICTURE, "two/a.png": PICTURE},
        {"train.txt": "a.png 1,1,9,9,0", "val.txt": "a.png 1,1,9,9,0", "train/a.png": PICTURE},
        {
            "labels/train/a.txt": YOLO_ROWS,
            "labels/held/a.txt": YOLO_ROWS,
            "images/train/a.png": PICTURE,
        },
        {"labels/tr/a.txt": YOLO_ROWS, "labels/val/a.txt": YOLO_ROWS, "images/tr/a.png": PICTURE},
        {
            "train/labels/a.txt": YOLO_ROWS,
            "dev/labels/a.txt": YOLO_ROWS,
            "train/images/a.png": PICTURE,
        },
        {"train/a.xml": VOC, "held/a.xml": VOC, "train/a.png": PICTURE},
        {"train_gt/a.xml": VOC, "held_gt/a.xml": VOC, "train_images/a.png": PICTURE},
    ],
    ids=lambda tree: ",".join(list(tree)[1:]),
)
def test_a_missing_folder_is_an_error(opened, tree):
    data = opened(tree)
    pictures = [path for path in labelled_pictures(data) if Path(path).exists()]
    assert len(set(pictures)) == len(pictures)
    assert {"missing-image", "orphan-annotation"} & set(check(data)["code"])


def test_splits_that_label_one_picture_differently_fail_the_check(opened):
    other = voc(("cup", 30, 7, 44, 30))
    data = opened({"train_gt/a.xml": VOC, "val_gt/a.xml": other, "images/a.png": PICTURE})
    assert check(data).query("severity == 'error'")["code"].tolist() == ["shared-image"]


@pytest.mark.parametrize("entry", ["", "annotations/val.json"])
def test_an_oddly_named_folder_is_found(opened, entry):
    assert names_of(opened(COCO | {"unseen/a.png": PICTURE}, entry))[-1] == "unseen/a.png"


def test_two_files_may_share_a_folder_if_they_name_other_images(opened):
    other = coco(images=[{"id": 1, "file_name": "b.png", "width": 64, "height": 48}])
    data = opened(COCO | {"annotations/val.json": other, "train/b.png": PICTURE})
    assert names_of(data) == ["train/a.png", "train/b.png"]


def test_the_rest_of_a_missing_path_does_not_lead_to_the_training_images(opened):
    config = "train: images/train\nval: holdout/images\nnames: [a, b]"
    data = opened(
        {"data.yaml": config, "images/train/a.png": PICTURE, "labels/train/a.txt": YOLO_ROWS}
    )
    assert (data.images["split"].tolist(), check(data)["code"][0]) == (["train"], "missing-split")
