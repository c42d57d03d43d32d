"""Every format gives the same objects however its files were saved."""

import json

import numpy as np
import pytest

from inspector.datasets import open_dataset
from tests.datasets.trees import BOXES, TREES, as_bytes, codes, labelme, messages, write

SAVINGS = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "blank lines": lambda text: ("\n" + text.replace("\n", " \n\n")).encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}
LINE_FORMATS = [name for name, tree in TREES.items() if isinstance(next(iter(tree.values())), str)]
# A line above a table's header is a title.
LINE_FORMATS = sorted(set(LINE_FORMATS) - {"voc", "cvat", "csv", "open-images"})


def assert_whole(data, format):
    assert (data.format, len(data)) == (format, 1)
    np.testing.assert_allclose(data.boxes, BOXES)
    assert data.read_image(0).shape == (48, 64, 3)


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("format", TREES)
def test_encodings_and_line_ends(opened, format, saving):
    tree = {
        name: content if isinstance(content, bytes) else SAVINGS[saving](as_bytes(content).decode())
        for name, content in TREES[format].items()
    }
    data = opened(tree)
    assert_whole(data, format)
    assert codes(data) == []


@pytest.mark.parametrize("format", TREES)
def test_upper_case_names_in_an_awkward_folder_full_of_litter(folder, format):
    tree = {name.upper(): content for name, content in TREES[format].items()}
    litter = {".DS_Store": b"\0", "__MACOSX/a.json": b"\0", "README.txt": "Hello", "._a.png": b""}
    data = open_dataset(write(folder / "мои данные [1]", tree | litter))
    assert_whole(data, format)
    assert codes(data) == []


@pytest.mark.parametrize("format", sorted(TREES.keys() - {"masks"}))
def test_the_label_file_opens_alone_and_the_folder_stays_untouched(opened, folder, format):
    assert_whole(opened(TREES[format], next(iter(TREES[format]))), format)
    assert {path for path in folder.rglob("*") if path.is_file()} == {
        folder / n for n in TREES[format]
    }


@pytest.mark.parametrize("format", ["csv", "label-studio", "huggingface", "createml"])
def test_a_class_name_in_another_encoding_is_reported(opened, format):
    name, content = next(iter(TREES[format].items()))
    data = opened(TREES[format] | {name: as_bytes(content).replace(b"cup", b"caf\xe9")})
    assert_whole(data, format)
    assert "not UTF-8" in messages(data)[0]


@pytest.mark.parametrize("format", LINE_FORMATS)
def test_a_bad_line_costs_only_itself(opened, format):
    name, text = next(iter(TREES[format].items()))
    data = opened(TREES[format] | {name: f"what is this\n{text}"})
    assert_whole(data, format)
    (message,) = messages(data)
    assert f"{name}, line 1:" in message


@pytest.mark.parametrize("start", ["C:\\Users\\me\\set\\", "/home/me/set/", ".\\", "./"])
@pytest.mark.parametrize("format", ["boxlist", "lanelist", "textlist"])
def test_paths_from_another_machine(opened, format, start):
    listing = TREES[format]["train.txt"]
    for name in TREES[format]:
        listing = listing.replace(
            name, start + (name.replace("/", "\\") if "\\" in start else name)
        )
    assert_whole(opened(TREES[format] | {"train.txt": listing}), format)


@pytest.mark.parametrize("format", ["boxlist", "lanelist", "textlist"])
def test_names_with_spaces_need_no_separator(opened, format):
    tree = {
        name.replace("/a.", "/a b."): text.replace("/a.", "/a b.")
        if isinstance(text, str)
        else text
        for name, text in TREES[format].items()
    }
    assert_whole(opened(tree), format)


def test_bytes_that_are_not_utf8_are_reported_and_the_object_stays(opened):
    data = opened(TREES["icdar"] | {"gt/gt_a.txt": TREES["icdar"]["gt/gt_a.txt"].encode("cp1252")})
    assert_whole(data, "icdar")
    assert "line 1: some bytes are not UTF-8" in messages(data)[0]


def test_a_coco_name_that_is_not_utf8_is_reported(opened):
    data = opened({"a.json": as_bytes(TREES["coco"]["labels.json"]).replace(b"cup", b"caf\xe9")})
    assert len(data.boxes) == 2
    assert "category 1: some bytes are not UTF-8" in messages(data)[0]


def test_both_spellings_of_an_accent_are_one_class(opened):
    shapes = [
        {"label": name, "points": [[1, 1]], "shape_type": "point"}
        for name in ("\xe9", "e\u0301", "\ud800")
    ]
    data = opened({"a.json": json.dumps(labelme(*shapes))})
    assert data.objects["label"].tolist() == ["é", "é", "?"]
    assert sorted(data.class_names) == ["?", "é"]
