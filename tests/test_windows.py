"""Windows' rules for files, imitated on the system that runs the tests."""

import os
import sys
from pathlib import Path

import pytest

import inspector
from inspector.app.state.opened import shortened
from inspector.datasets.editing.edits import EditFile
from inspector.datasets.formats.coco import read as coco_reader
from inspector.links import DatasetArguments
from tests.app.support import write_coco


@pytest.fixture
def two_drives(monkeypatch):
    def refuse(*arguments):
        raise ValueError("Paths don't have the same drive")

    monkeypatch.setattr(os.path, "commonpath", refuse)
    monkeypatch.setattr(os.path, "relpath", refuse)
    yield
    monkeypatch.undo()


def test_an_export_fills_an_empty_folder(tmp_path, monkeypatch):
    rename = Path.rename

    def rename_to_a_new_name(path, target):
        if Path(target).exists():
            raise FileExistsError(17, "Cannot create a file when that file already exists")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_to_a_new_name)
    data = inspector.open_dataset(write_coco(tmp_path, ["cat"]))
    (tmp_path / "out").mkdir()
    inspector.export(data, tmp_path / "out", "yolo")
    assert len(inspector.open_dataset(tmp_path / "out").boxes) == 1


def test_datasets_on_two_drives_keep_their_whole_paths(two_drives):
    assert shortened("/c/a/0.png", DatasetArguments(("/c/a", "/d/b"))) == "/c/a/0.png"


def test_a_file_of_edits_follows_one_on_another_drive(tmp_path, two_drives):
    earlier = tmp_path / "d" / "earlier.jsonl"
    with EditFile(tmp_path / "later.jsonl").changing([earlier]):
        pass
    assert EditFile(tmp_path / "later.jsonl").refresh().earlier_files == [earlier]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists what is mapped")
def test_a_large_coco_file_does_not_stay_mapped(samples, monkeypatch):
    monkeypatch.setattr(coco_reader, "COPY_BELOW", 0)
    monkeypatch.setenv("INSPECTOR_CACHE", os.devnull)
    data = inspector.open_dataset(samples / "scenes")
    assert data.mask(0).any() and not data.tables.documents["content"][0].as_py()
    assert data.tables.documents["path"][0].as_py() not in Path("/proc/self/maps").read_text()
