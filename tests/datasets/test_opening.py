import os
import re

import numpy as np
import pytest

from inspector import check
from inspector.common.errors import DatasetError, ImageError
from inspector.datasets import concat, open_dataset
from inspector.datasets.read.locating import split_named
from tests.datasets.trees import BOXES, PICTURE, RLE, TREES, coco, messages, picture, write


@pytest.mark.parametrize(
    ("name", "split"),
    [
        ("instances_val2017.json", "val"),
        ("valid", "val"),
        ("ch4_training_images", "train"),
        ("Challenge4_Test_Task1_GT", "test"),
        ("trainval.txt", "trainval"),
        ("latest_intervals", ""),
    ],
)
def test_split_names(name, split):
    assert split_named(name) == split


@pytest.mark.parametrize(("name", "split"), [("val2017", "val"), ("train_yard", "")])
def test_the_datasets_own_folder_is_a_split_only_by_a_plain_name(folder, name, split):
    assert open_dataset(write(folder / name, TREES["dota"])).images["split"][0] == split


def test_a_folder_that_cannot_be_listed_is_reported(opened, monkeypatch):
    def scandir(path, allowed=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return allowed(path)

    monkeypatch.setattr(os, "scandir", scandir)
    (message,) = messages(opened({"a.png": PICTURE, "locked/b.png": PICTURE}))
    assert "locked cannot be listed (Permission denied)" in message


@pytest.mark.parametrize("entry", ["", "data.yaml"])
def test_images_whose_labels_cannot_be_listed_are_unparsed(opened, monkeypatch, entry):
    def scandir(path, allowed=os.scandir):
        if str(path).endswith("labels/val"):
            raise PermissionError(13, "Permission denied")
        return allowed(path)

    monkeypatch.setattr(os, "scandir", scandir)
    tree = {"data.yaml": "train: images/train\nval: images/val\nnc: 2", "labels/val/a.txt": ""}
    data = opened(TREES["yolo"] | tree | {"images/val/a.png": PICTURE}, entry)
    assert data.unparsed.tolist() == [False, True]


def test_opened_with_opens_it_again(folder):
    paths = [str(write(folder / name, TREES["yolo"])) for name in "ab"]
    data = open_dataset(paths, split="train", class_names=["x", "y"], root=folder)
    assert data.opened_with == {"path": paths, "split": "train", "class_names": ["x", "y"]}
    assert open_dataset(**data.opened_with).fingerprint == data.fingerprint
    assert data.select(images=[0]).opened_with is None
    assert concat([data, open_dataset(paths[0])]).opened_with is None


def test_images_alone(opened):
    data = opened({"train/a.png": PICTURE, "val/b.JPG": picture("JPEG", (8, 6)), "c.png": b"x"})
    assert (data.format, len(data.objects)) == ("images", 0)
    assert data.sizes.tolist() == [[0, 0], [64, 48], [8, 6]]
    assert data.images["split"].tolist() == ["", "train", "val"]
    assert len(opened({}, "train/a.png")) == 1


@pytest.mark.parametrize(
    ("tree", "options", "message"),
    [
        ({}, {"entry": "nowhere"}, "nowhere does not exist"),
        ({}, {}, "holds no images"),
        ({"a.zip": b"PK"}, {"entry": "a.zip"}, "unpack"),
        ({"a.png": PICTURE, "a.txt": "a cat on a mat"}, {}, r"a\.txt looks like labels"),
        (TREES["coco"] | TREES["voc"], {}, r"coco \(set/labels\.json\), voc \(set/Annotations"),
        ({"old.json": coco(), "new.json": coco()}, {}, r"new\.json, old\.json"),
        ({"train.json": coco(), "val.json": b"\0" * 99}, {}, r"val\.json does not hold"),
        (TREES["lanelist"] | {"all.txt": TREES["lanelist"]["train.txt"]}, {}, r"all\.txt, train"),
        ({"a.png": PICTURE, "gt_a.txt": '"1","2"'}, {}, r"gt_a\.txt looks like labels"),
        (TREES["coco"] | {"labels.json": ""}, {}, "looks like labels but is empty"),
        (TREES["coco"], {"format": "kitty"}, "choose from"),
        (TREES["coco"], {"format": "voc"}, "no voc label file"),
        (TREES["yolo"], {"split": "val"}, "its splits are train"),
        (TREES["coco"], {"images": "nowhere"}, "image folder"),
    ],
)
def test_refusals(opened, tree, options, message):
    with pytest.raises(DatasetError, match=message):
        opened(tree, **options)


def test_naming_the_format_settles_a_doubt(opened):
    assert opened(TREES["coco"] | TREES["voc"], format="voc").boxes.tolist() == BOXES


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_and_a_loop_of_links_do_not_hang(opened, folder):
    os.mkfifo(folder / "pipe.json")
    (folder / "loop").symlink_to(folder)
    assert len(opened(TREES["coco"])) == 1


def test_several_paths_are_one_dataset_with_sources(folder):
    paths = [write(folder / name, TREES["coco"]) / "labels.json" for name in ("day", "night")]
    data = open_dataset([*paths, write(folder / "more", TREES["voc"])])
    assert data.images["source"].tolist() == ["day/labels.json", "night/labels.json", "more"]
    assert (data.format, data.class_names, len(data.boxes)) == ("coco+voc", ["cup", "plate"], 6)


def test_class_names_name_numbers_and_order_names(opened, folder):
    write(folder.parent, {"names.txt": "\ufeffmug\r\ndish\r\n"})
    data = opened(TREES["boxlist"], "train.txt", class_names=folder.parent / "names.txt")
    assert data.objects["label"].tolist() == ["mug", "dish"]
    data = opened(TREES["coco"], "labels.json", class_names=["fork", "plate"])
    assert (data.class_names, data.classes.tolist()) == (["fork", "plate", "cup"], [2, 1])


def test_relative_coordinates(opened):
    record = {"bbox": [0.25, 0.5, 0.5, 0.25], "segmentation": [[0.25, 0.5, 0.75, 0.5, 0.75, 0.75]]}
    data = opened({"a.json": coco([record])}, relative=True)
    assert (data.boxes.tolist(), data.area[0]) == ([[16, 24, 48, 36]], 192)
    assert data.polygons(np.array([0])).points.tolist() == [[16, 24], [48, 24], [48, 36]]


@pytest.mark.parametrize(
    ("size", "box", "cure"),
    [
        ((32, 24), [4, 6, 20, 12], "rescale"),
        ((128, 96), [4, 6, 20, 24], "rescale"),
        ((20, 20), [4, 6, 20, 24], "rescale"),
        ((128, 96), [4, 6, 100, 24], "files"),
        ((48, 64), [4, 6, 20, 24], "files"),
    ],
)
def test_a_wrong_declared_size_names_the_option_that_mends_it(opened, size, box, cure):
    tree = {"a.json": coco([{"bbox": box}]), "a.png": picture(size=size)}
    with pytest.raises(ImageError, match=rf"a\.png is {size[0]} × {size[1]}") as caught:
        opened(tree).read_image(0)
    assert re.findall(r"--sizes (\w+)", str(caught.value)) == [cure]
    assert opened(tree, sizes=cure).read_image(0).shape == (*size[::-1], 3)


def test_rescaling_moves_every_kind_of_label(opened):
    polygon = {"segmentation": [[4, 6, 24, 6, 24, 30]], "keypoints": [10, 20, 2]}
    mask = {"bbox": [32, 12, 24, 30], "segmentation": RLE}
    data = opened(
        {"a.json": coco([polygon, mask]), "a.png": picture(size=(32, 24))}, sizes="rescale"
    )
    assert (data.boxes * 2).tolist() == BOXES
    assert (data.area.tolist(), data.mask(1).sum()) == ([60, 180], 180)
    assert data.polygons([0]).points.tolist() == [[2, 3], [12, 3], [12, 15]]
    assert data.keypoints(0).tolist() == [[5, 10, 2]]
    assert set(check(data)["code"]) == {"unused-class"}


class TestRoot:
    @pytest.fixture
    def outside(self, folder):
        return write(folder.parent / "secret", TREES["coco"])

    def test_a_path_outside_is_refused_even_if_cached(self, folder, outside):
        open_dataset(outside)
        (folder / "link").symlink_to(outside)
        for path in outside, folder / "link", folder / ".." / "secret", outside / "absent":
            with pytest.raises(DatasetError, match="outside the allowed folder"):
                open_dataset(path, root=folder)

    def test_options_cannot_lead_outside(self, opened, folder, outside):
        for option in {"images": outside}, {"class_names": outside / "labels.json"}:
            with pytest.raises(DatasetError, match="outside the allowed folder"):
                opened(TREES["coco"], root=folder, **option)

    @pytest.mark.parametrize("name", ["../secret/images/a.png", "{}/images/a.png", "link.png"])
    def test_a_name_in_a_label_file_cannot_lead_outside(self, opened, folder, outside, name):
        (folder / "link.png").symlink_to(outside / "images/a.png")
        tree = {"a.json": coco(images=[{"id": 1, "file_name": name.format(outside)}])}
        assert opened(tree).image_bytes(0) == PICTURE
        data = opened(tree, root=folder).select(images=[0])
        assert data.sizes.tolist() == [[0, 0]]
        with pytest.raises(ImageError, match="outside the allowed folder"):
            data.image_bytes(0)

    def test_a_file_that_later_becomes_a_link_is_refused(self, opened, folder, outside):
        data = opened(TREES["coco"], root=folder)
        (folder / "images/a.png").unlink()
        (folder / "images/a.png").symlink_to(outside / "images/a.png")
        with pytest.raises(ImageError, match="outside the allowed folder"):
            data.read_image(0)

    @pytest.mark.parametrize("format", TREES)
    def test_no_folder_outside_is_listed(self, opened, folder, monkeypatch, format):
        write(folder, {name: body for name, body in TREES[format].items() if name[-4:] != ".png"})
        (folder / "images_too").symlink_to(write(folder.parent / "images", {"a.png": PICTURE}))
        listed, scandir = [], os.scandir
        monkeypatch.setattr(os, "scandir", lambda path: listed.append(path) or scandir(path))
        try:
            assert not os.path.exists(opened({}, root=folder).path(0))  # noqa: PTH110
        except DatasetError:
            assert format in ("yolo", "masks", "named-boxes", "open-images")
        near = [os.path.realpath(path) for path in listed if str(folder.parents[1]) in str(path)]
        assert near
        assert all(path.startswith(str(folder)) for path in near)


@pytest.mark.parametrize(
    ("label_folder", "looked_in"), [("yard", "yard"), ("annotations", "street")]
)
def test_images_are_not_taken_from_the_dataset_next_door(opened, folder, label_folder, looked_in):
    data = opened(
        {f"{label_folder}/a.json": coco(), "street/a.png": PICTURE}, f"{label_folder}/a.json"
    )
    assert data.path(0) == str(folder / looked_in / "a.png")
