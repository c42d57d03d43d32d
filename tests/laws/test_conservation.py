"""What a command reads comes out of it, or is listed as lost. Nothing turns into background."""

import errno
import os
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import diff, export, open_dataset
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit, EditFile
from inspector.datasets.write import LabelFormat
from inspector.structures.images import decode_bands
from tests.datasets.trees import PICTURE, TREES, labelme, write
from tests.laws.sources import GEOMETRIES, Source, sources

# For each change that `diff` can find, the actions of which the account must then have one.
EXCUSES = {
    "removed": {"dropped", "lost"},
    "added": {"lost"},  # regions merge in a mask, and lanes lose their class
    "image-removed": {"dropped"},
    "moved": {"clipped", "lost"},
    "reshaped": {"clipped", "lost", "reshaped"},
    "relabelled": {"lost"},
    "flagged": {"lost", "changed"},
    "reworded": {"lost"},
    "retracked": {"lost"},
    "rescored": {"lost"},
    "redescribed": {"lost"},
    "split-changed": {"note", "renamed", "lost"},
    "class-renumbered": {"lost", "renumbered"},
}


def actions(folder):
    log = folder / "changes.log"
    return (
        {line.partition(":")[0] for line in log.read_text().splitlines()} if log.exists() else set()
    )


def labelled_names(data):
    return {Path(data.path(index)).stem for index in data.image_of}


def yaml_settings(folder):
    document = yaml.safe_load((folder / "data.yaml").read_text())
    return [document.get(key) for key in ("channels", "kpt_shape", "flip_idx", "kpt_oks_sigmas")]


def assert_every_conversion_accounts_for_its_changes(command, path, scratch):
    before, written = open_dataset(path), 0
    for to in get_args(LabelFormat):
        status, _, error = command("convert", path, "--to", to, "-o", out := scratch / to)
        if status:
            assert (
                "the dataset has" in error or "nothing to write" in error or "write culane" in error
            )
            continue
        after, written = open_dataset(out), written + 1
        for change in set(diff(before, after)["change"]):
            assert EXCUSES[change] & actions(out), (to, change)
        backgrounds = {Path(name).stem for name in after.images["path"]} - labelled_names(after)
        for name in backgrounds & labelled_names(before):  # only a mask can say "unknown"
            index = [Path(other).stem for other in after.images["path"]].index(name)
            assert after.void(index) is not None, (to, name)
    assert written >= 4


@pytest.mark.parametrize("format", TREES)
def test_convert_accounts_for_every_format(command, tmp_path, format):
    path = write(tmp_path / "set", TREES[format])
    assert_every_conversion_accounts_for_its_changes(command, path, tmp_path)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@settings(max_examples=1)
@given(st.data())
def test_convert_accounts_for_every_geometry(command, tmp_path_factory, geometry, draws):
    scratch = tmp_path_factory.mktemp("convert")
    path = draws.draw(sources(geometry)).write(scratch / "set")
    assert_every_conversion_accounts_for_its_changes(command, path, scratch)


@pytest.mark.parametrize("geometry", GEOMETRIES)
@settings(max_examples=3)
@given(st.data())
def test_split_and_pack_change_nothing_else(command, tmp_path_factory, geometry, draws):
    scratch = tmp_path_factory.mktemp("split")
    before = open_dataset(path := draws.draw(sources(geometry)).write(scratch / "set"))
    assert not command("split", path, "--shares", "50,50", "-o", scratch / "split")[0]
    after = open_dataset(scratch / "split")
    changes = diff(before, after)
    assert after.format == before.format and set(changes["change"]) <= {"split-changed"}
    assert "test" not in " ".join(changes["message"])
    if before.format == "yolo":
        assert yaml_settings(scratch / "split") == yaml_settings(path)
        assert not (scratch / "split/labels/test").exists()
    assert not command("pack", path, "-o", scratch / "shards")[0]
    assert diff(before, open_dataset(scratch / "shards")).empty


@pytest.mark.parametrize("geometry", GEOMETRIES)
@settings(max_examples=3)
@given(st.data())
def test_tiles_keep_pixels_numbers_and_settings(command, tmp_path_factory, geometry, draws):
    scratch = tmp_path_factory.mktemp("tile")
    before = open_dataset(path := draws.draw(sources(geometry)).write(scratch / "set"))
    assert not command("tile", path, "--size", 64, "-o", scratch / "tiles")[0]
    tiles = open_dataset(scratch / "tiles")
    assert (tiles.format, tiles.class_names) == (before.format, before.class_names)
    assert tiles.tables.class_ids == before.tables.class_ids
    assert set(tiles.kinds) == set(before.kinds)
    if before.format == "yolo":
        assert yaml_settings(scratch / "tiles") == yaml_settings(path)
    rows, found = {Path(name).stem: row for row, name in enumerate(before.images["path"])}, set()
    for index, name in enumerate(tiles.images["path"]):
        stem, _, x, y = Path(name).stem.replace("___", "__").split("__")
        whole = decode_bands(before.image_bytes(rows[stem]))
        part = whole[int(y) : int(y) + 64, int(x) : int(x) + 64]
        np.testing.assert_array_equal(decode_bands(tiles.image_bytes(index)), part, strict=True)
        assert tiles.images["split"][index] == before.images["split"][rows[stem]]
        found |= {(rows[stem], number) for number in tiles.classes[tiles.image_of == index]}
    assert found == set(zip(before.image_of, before.classes, strict=True))


def test_lines_and_points_beside_other_shapes_survive_as_coco(tmp_path):
    shapes = [
        {"shape_type": "linestrip", "points": [[4, 6], [9, 20], [24, 30]]},
        {"shape_type": "point", "points": [[40, 9]]},
        {"shape_type": "rectangle", "points": [[32, 12], [56, 42]]},
    ]
    before = open_dataset(write(tmp_path / "set", {"a.json": labelme(*shapes), "a.png": PICTURE}))
    export(before, tmp_path / "out", None)
    after = open_dataset(tmp_path / "out")
    assert after.kinds.tolist() == before.kinds.tolist() and diff(before, after).empty


@pytest.mark.parametrize("entry", ["", "data.yaml"])
def test_images_of_an_unreadable_label_folder_are_no_background(tmp_path, monkeypatch, entry):
    path = Source("yolo-boxes", "rgb", 0, ("train", "val", "train")).write(tmp_path / "set")
    scandir = os.scandir

    def refusing(folder):
        if str(folder) == str(path / "labels/val"):
            raise PermissionError(errno.EACCES, "Permission denied")
        return scandir(folder)

    monkeypatch.setattr(os, "scandir", refusing)
    changes = export(open_dataset(path / entry), tmp_path / "out", None)
    assert changes.attrs["images"] == 2 and "as background" in " ".join(changes["message"])


def test_a_merge_of_classes_is_listed_even_for_a_selection(tmp_path):
    path = Source("yolo-boxes", "rgb", 0, ("train", "val")).write(tmp_path / "set")
    editor = Editor(open_dataset(path), EditFile(tmp_path / "set.edits.jsonl"))
    editor.record(Edit("rename", was="cup", label="plate"))
    edited = editor.current()
    changes = export(edited.select([0]), tmp_path / "out", None, source=edited)
    assert changes.query("action == 'renumbered'")["message"].tolist() == [
        "the class cup, number 0, is no longer listed",
        "the class plate was number 1, and is 0",
        "the class pot was number 2, and is 1",
    ]
