"""A folder that holds label files opens with them or is refused. It never opens as bare images."""

import random
from pathlib import Path

import numpy as np
import pytest

from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from inspector.datasets.formats import FORMATS
from inspector.datasets.read import recognition
from tests.datasets.trees import (
    BOXES,
    LANES,
    PICTURE,
    TREES,
    YOLO_ROWS,
    as_bytes,
    codes,
    messages,
    parquet,
    png,
    write,
)

EMBEDDED = {
    "image": {"bytes": PICTURE, "path": "a.png"},
    "objects": {"bbox": BOXES, "category": [0, 1]},
}
SETS = TREES | {"parquet": {"train.parquet": parquet([EMBEDDED]), "cover.png": PICTURE}}
PHOTO = png(np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8))


def renamed(suffix):
    return lambda name, content, rng: {str(Path(name).with_suffix(suffix)): content}


# Each turns the first label file into one that no reader may know.
DISGUISES = {
    "another suffix": renamed(".dat"),
    "a number for a suffix": renamed(".1"),
    "a backup": lambda name, content, rng: {f"{name}.bak": content},
    "an archive": lambda name, content, rng: {"download.zip": b"PK\3\4" + content},
    "another name": lambda name, content, rng: {str(Path(name).with_stem("copy")): content},
    "far away": lambda name, content, rng: {f"old/2024/x/{Path(name).name}": content},
    "other keys": lambda name, content, rng: {name: content.swapcase()},
    "shuffled": lambda name, content, rng: {name: bytes(rng.sample(content, len(content)))},
    "cut off": lambda name, content, rng: {name: content[: len(content) * 3 // 4]},
}


def assert_not_overlooked(path):
    try:
        data = open_dataset(path)
    except DatasetError:
        return
    assert data.format != "images"
    assert len(data.objects) or codes(data)


def test_every_format_with_label_files_is_covered():
    assert FORMATS.keys() - TREES.keys() == {"images", "labelme-grouped", "mindrecord", "shards"}


@pytest.mark.parametrize("disguise", DISGUISES)
@pytest.mark.parametrize("format", SETS)
def test_disguised_labels(folder, format, disguise):
    (name, content), *others = SETS[format].items()
    if format in ("masks", "coco-panoptic", "lanelist"):  # beside a photo, a mask stands out
        others = [(other, PHOTO if body == PICTURE else body) for other, body in others]
    disguised = DISGUISES[disguise](name, as_bytes(content), random.Random(0))
    assert_not_overlooked(write(folder, disguised | dict(others)))


@pytest.mark.parametrize("format", SETS)
def test_a_format_that_had_no_reader_would_be_refused(folder, monkeypatch, format):
    monkeypatch.setattr(recognition, "_format_of", lambda *arguments: None)
    monkeypatch.setattr(recognition.masks, "find", lambda *arguments: [])
    tree = {name: body for name, body in SETS[format].items() if name != "classes.txt"}
    with pytest.raises(DatasetError, match=r"looks like labels|could be a mask"):
        open_dataset(write(folder, tree))
    assert not len(open_dataset(folder, format="images").objects)


def test_what_cannot_be_labels(opened):
    names = "README.md", "README.roboflow.txt", "LICENSE", "LICENSE-CC-BY-4", "data_license.txt"
    names += "Thumbs.db", "desktop.ini", ".DS_Store", "split.py", "paper.pdf", "a.png.aux.xml"
    tree = dict.fromkeys(names, "Version 2, 1 2 3 4") | {"classes.txt": "cup\n7up", "a.txt": ""}
    tree |= {"train.txt": "a.png\n", "log.txt": "a box of cups", "a.png": PICTURE}
    assert opened(tree).format == "images"


@pytest.mark.parametrize("name", ["license_plates.csv", "notes.json", "classes.csv", "x.pkl"])
def test_a_harmless_name_is_no_excuse(opened, name):
    with pytest.raises(DatasetError, match=f"{name} looks like labels"):
        opened({"a.png": PICTURE, name: "7"})


@pytest.mark.parametrize("mask", ["truth/shot_017.png", "shots/shot_017_m.png", "y/017.png"])
@pytest.mark.parametrize("values", [LANES, np.dstack([LANES, LANES * 2, LANES * 0])])
def test_masks_in_an_unknown_place(opened, mask, values):
    assert len(opened({"shots/shot_017.png": PHOTO, "more/shot_017.png": PHOTO})) == 2
    with pytest.raises(DatasetError, match=r"could be a mask of .*shot_017\.png"):
        opened({mask: png(values)})


@pytest.mark.parametrize(
    ("tree", "cause"),
    [
        (
            {"opt.yaml": "data: x.yaml", "hyp.yaml": "lr0: 0.01", "labels.png": PICTURE},
            "YOLOv5 run",
        ),
        ({"a.dcm": b"x"}, "DICOM"),
        ({"a.dicom": b"x", "cover.png": PICTURE}, "DICOM"),
        (TREES["yolo"] | {"labels/train/a.txt": "0 14 18 20 24"}, "pixels"),
    ],
)
def test_the_cause_is_named(opened, tree, cause):
    with pytest.raises(DatasetError, match=cause):
        opened(tree)


@pytest.mark.parametrize("place", ["train/{}", "{}/train", "{}"])
@pytest.mark.parametrize("names", ["data.yaml", "classes.txt"])
def test_a_folder_of_yolo_images_opens_with_its_labels(opened, place, names):
    images, labels = place.format("images"), place.format("labels")
    tree = {f"{images}/a.png": PICTURE, f"{images}/b.png": PICTURE, f"{labels}/a.txt": YOLO_ROWS}
    lists = {
        "data.yaml": f"train: {images}\nnames: [cup, plate]",
        f"{labels}/classes.txt": "cup\nplate",
    }
    data = opened(tree | {name: text for name, text in lists.items() if names in name}, images)
    assert (data.format, len(data), data.class_names) == ("yolo", 2, ["cup", "plate"])
    assert (data.boxes.tolist(), codes(data)) == (BOXES, [])
    assert opened({}, images, format="images").format == "images"


@pytest.mark.parametrize("format", ["masks", "yolo"])
def test_a_table_does_not_hide_other_labels(opened, folder, format):
    elsewhere = write(folder.parent / "elsewhere", TREES["yolo"])
    settings = {"data.yaml": f"train: {elsewhere}/images/train\nnames: [cup, plate]"}
    tree = settings if format == "yolo" else TREES["masks"]
    assert opened(tree | {"boxes.csv": TREES["csv"]["boxes.csv"]}).format == format


def test_a_data_yaml_does_not_hide_a_table(opened):
    assert opened(TREES["csv"] | {"data.yaml": "train: images\nnc: 2"}).boxes.tolist() == BOXES


def test_a_table_yields_to_the_labels_that_it_repeats(opened):
    data = opened(TREES["voc"] | {"boxes.csv": TREES["csv"]["boxes.csv"]})
    assert (data.format, codes(data)) == ("voc", ["unused-record"])
    assert "boxes.csv is not read" in messages(data)[0]
    with pytest.raises(DatasetError, match="several formats"):
        opened({"boxes.csv": TREES["csv"]["boxes.csv"].replace("a.png", "b.png"), "b.png": PICTURE})
