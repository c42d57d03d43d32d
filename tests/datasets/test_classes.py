"""A class's number is the same in the files, in training and in an export."""

import numpy as np
import pytest
import yaml

from inspector import concat, export, open_dataset
from inspector.common.errors import DatasetError
from tests.datasets.trees import PICTURE, codes, labelme, voc


def yolo(names, *numbers):
    return {
        "data.yaml": f"train: images\n{names}",
        "images/a.png": PICTURE,
        "labels/a.txt": "".join(f"{n} .5 .5 .{k} .5\n" for k, n in enumerate(numbers, 1)),
    }


def written(data, folder, **options):
    export(data, folder, "yolo", **options)
    numbers = np.loadtxt(folder / "labels/train/a.txt", ndmin=2)[:, 0].tolist()
    return numbers, list(yaml.safe_load((folder / "data.yaml").read_text())["names"].values())


def test_gaps_in_the_names_move_no_class(opened, tmp_path):
    data = opened(yolo("names: {1: cup, 4: plate}", 4, 1))
    assert (data.classes.tolist(), data.objects["label"].tolist()) == ([4, 1], ["plate", "cup"])
    assert written(data, tmp_path / "out") == ([4, 1], ["0", "cup", "2", "3", "plate"])


def test_two_classes_of_one_name_stay_two(opened, tmp_path):
    data = opened(yolo("names: [crane, cup, crane, plate]", 0, 2, 3))
    assert (data.classes.tolist(), codes(data)) == ([0, 2, 3], ["similar-class-names"])
    assert written(data, tmp_path / "out") == ([0, 2, 3], ["crane", "cup", "crane", "plate"])


@pytest.mark.parametrize("repair", [False, True])
def test_a_stray_class_never_becomes_a_real_one(opened, tmp_path, repair):
    data = opened(yolo("nc: 2\nnames: [cup, plate]", 7, 1))
    assert (data.objects["label"][0], data.num_classes, data.stray.tolist()) == (
        "7",
        2,
        [True, False],
    )
    assert written(data, tmp_path / "out", repair=repair) == ([1], ["cup", "plate"])
    export(data, tmp_path / "coco", repair=repair)
    assert open_dataset(tmp_path / "coco").class_names == ["cup", "plate"]


def test_strays_stay_last_when_datasets_are_joined(opened):
    both = concat([opened(yolo("names: [cup]", 7)), opened(yolo("names: [plate]", 0))])
    assert (both.class_names, both.stray.tolist()) == (["cup", "plate", "7"], [True, False])


def test_a_stray_number_is_not_the_class_named_by_that_digit(opened):
    data = opened(yolo("names: ['1', '2']", 1, 2))
    assert (data.classes.tolist(), data.stray.tolist()) == ([1, 2], [False, True])


def test_an_absurd_class_number_is_refused(opened):
    with pytest.raises(DatasetError, match="class numbers must lie between"):
        opened(yolo("names: {1000000000: cup}", 0))


def test_names_decide_between_folders_with_their_own_lists(opened):
    tree = {"train/classes.txt": "cup\nplate", "val/classes.txt": "plate\ncup"}
    for split in "train", "val":
        tree |= {f"{split}/a.png": PICTURE, f"{split}/a.txt": "0 .5 .5 .5 .5"}
    data = opened(tree)
    assert (data.class_names, data.classes.tolist()) == (["cup", "plate"], [0, 1])


@pytest.mark.parametrize(
    ("file", "content"),
    [
        ("a.xml", lambda name: voc((name, 5, 7, 24, 30))),
        ("a.json", lambda name: labelme({"label": name, "points": [[1, 1], [9, 1], [9, 9]]})),
        ("labelTxt/a.txt", lambda name: f"4 6 24 6 24 30 4 30 {name} 0"),
    ],
    ids=["voc", "labelme", "dota"],
)
def test_splits_that_are_opened_apart_number_their_classes_alike(opened, file, content):
    tree = {f"train/{file}": content("plate"), f"valid/{file}": content("cup")}
    tree |= {"train/a.png": PICTURE, "valid/a.png": PICTURE}
    train, valid = opened(tree, "train"), opened(tree, "valid")
    assert train.class_names == valid.class_names == opened(tree).class_names == ["cup", "plate"]
    assert (train.classes[0], valid.classes[0]) == (1, 0)
