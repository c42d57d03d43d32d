import dataclasses
import errno
import os
import pickle
import shutil
import subprocess
import sys

import pytest

from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from inspector.datasets.identity import has_changed
from inspector.datasets.read import cache, opening
from tests.datasets.trees import BOXES, PICTURE, TREES, YOLO_ROWS, coco, picture, write

COUNT = (
    "import sys; from inspector.datasets import open_dataset as o; print(len(o(sys.argv[1]).boxes))"
)


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECTOR_CACHE", str(tmp_path))
    return cache.DATASETS.folder


@pytest.fixture
def reads(monkeypatch):
    """Grows by one whenever the files are read afresh."""
    calls, detect = [], opening.find_labels
    monkeypatch.setattr(opening, "find_labels", lambda *args: calls.append(1) or detect(*args))
    return calls


@pytest.mark.parametrize("format", TREES)
def test_the_second_open_reads_nothing_and_gives_the_same(opened, folder, reads, format):
    first, second = opened(TREES[format]), open_dataset(folder)
    assert len(reads) == 1
    assert second.fingerprint == first.fingerprint
    assert second.objects.equals(first.objects)
    assert second.images.equals(first.images)


def test_an_unrelated_file_does_not_spoil_the_entry(opened, reads):
    opened(TREES["coco"], "labels.json")
    opened({"results.csv": "1", "runs/log": "2"}, "labels.json")
    assert len(reads) == 1


def test_changed_added_and_removed_files_are_noticed(opened, folder):
    opened(TREES["yolo"])
    label = folder / "labels/train/a.txt"
    before = label.stat()
    label.write_text(YOLO_ROWS.replace("1 0.6", "0 0.6"))
    os.utime(label, ns=(before.st_atime_ns, before.st_mtime_ns))  # same size, same time
    assert opened({}).classes.tolist() == [0, 0]
    assert len(opened({"images/train/b.png": PICTURE})) == 2
    assert len(opened({"labels/train/b.txt": YOLO_ROWS}).boxes) == 4
    label.unlink()
    assert opened({}).image_of.tolist() == [1, 1]
    assert opened({"images/train/b.png": picture(size=(128, 96))}).boxes[0].tolist() == [
        8,
        12,
        48,
        60,
    ]


def test_images_that_arrive_later_are_found(opened, folder):
    opened({"labels.json": coco()}, "labels.json")
    assert opened({"snaps/a.png": PICTURE}, "labels.json").path(0) == str(folder / "snaps/a.png")


def test_a_damaged_entry_is_replaced(opened, store, reads):
    opened(TREES["coco"])
    (entry,) = store.iterdir()
    whole = entry.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 4]) + whole[at + 1 :] for at in (0, 900, 3000, -10, -2)
    ]
    for damaged in (b"", b"junk", whole[:-1], whole[:500], *flipped):
        entry.unlink()
        entry.write_bytes(damaged)
        assert opened({}).boxes.tolist() == BOXES
    opened({})
    assert len(reads) == 10


def test_a_cache_that_cannot_be_made_only_costs_time(opened, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECTOR_CACHE", str(write(tmp_path, {"file": "x"}) / "file"))
    assert pickle.loads(pickle.dumps(opened(TREES["coco"]))).boxes.tolist() == BOXES


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_failing_write_leaves_nothing(opened, store, monkeypatch, code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(cache.pa.ipc, "new_stream", fail)
    assert opened(TREES["coco"]).boxes.tolist() == BOXES
    assert list(store.iterdir()) == []


def test_a_kill_during_the_write_then_two_processes_at_once(folder, store):
    write(folder, TREES["coco"])
    die = "import os, pyarrow as pa; pa.ipc.new_stream = lambda *_: os._exit(9); "
    assert subprocess.run([sys.executable, "-c", die + COUNT, folder], check=False).returncode == 9
    (draft,) = store.iterdir()
    os.utime(draft, (0, 0))
    both = [
        subprocess.Popen([sys.executable, "-c", COUNT, folder], stdout=subprocess.PIPE)
        for _ in "ab"
    ]
    assert [int(process.communicate()[0]) for process in both] == [2, 2]
    assert [path.suffix for path in store.iterdir()] == [".dataset"]


def test_old_entries_make_room(folder, store, monkeypatch):
    monkeypatch.setattr(cache, "DATASETS", dataclasses.replace(cache.DATASETS, max_entries=2))
    for name in "abc":
        open_dataset(write(folder / name, TREES["coco"]))
    assert len(list(store.iterdir())) == 2


def test_a_pickle_is_small_and_never_gives_other_data(opened, store):
    data = opened({"a.json": coco([{}] * 2000)})
    small = pickle.dumps(data)
    assert len(small) < 2000
    shutil.rmtree(store)
    assert len(pickle.loads(small).boxes) == 2000
    opened({"a.json": coco()})
    with pytest.raises(DatasetError, match="changed since it was opened"):
        pickle.loads(small)
    assert len(pickle.loads(pickle.dumps(data)).boxes) == 2000


def test_a_dataset_can_tell_that_its_files_have_changed(folder):
    paths = [write(folder / name, TREES["yolo"]) for name in "ab"]
    data = open_dataset(paths)
    assert not has_changed(data)
    write(paths[1], {"labels/train/a.txt": ""})
    assert has_changed(data)
