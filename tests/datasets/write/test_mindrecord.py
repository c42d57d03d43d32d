"""MindSpore is 2.7 GB, so all but the first of these run only where it is installed."""

import importlib.util
import shutil
import sys

import numpy as np
import pytest

from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from inspector.datasets.write import pack

needs_mindspore = pytest.mark.skipif(
    not importlib.util.find_spec("mindspore"), reason="needs the mindspore extra"
)


@pytest.fixture(scope="module")
def scenes(samples):
    return open_dataset(samples / "scenes")


@pytest.fixture(scope="module")
def packed(scenes, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mindrecord") / "out"
    pack(scenes, folder, "mindrecord", count=3)
    return folder


def test_without_mindspore_the_extra_is_named(scenes, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "mindspore.mindrecord", None)
    with pytest.raises(DatasetError, match="`mindspore` extra"):
        pack(scenes, tmp_path / "out", "mindrecord")
    assert not any(tmp_path.iterdir())


@needs_mindspore
@pytest.mark.parametrize("entry", ["", "data.mindrecord0"])
def test_it_reads_back_with_rounded_boxes(scenes, packed, entry):
    data = open_dataset(packed / entry)
    assert (data.format, data.class_names) == ("mindrecord", scenes.class_names)
    originals = {scenes.image_bytes(index): index for index in range(len(scenes))}
    order = np.array([originals[data.image_bytes(index)] for index in range(len(data))])
    rows, _ = scenes.rows_of(order)
    assert sorted(order) == list(range(len(scenes)))
    assert np.array_equal(data.sizes, scenes.sizes[order])
    assert np.array_equal(data.boxes, np.rint(scenes.boxes[rows]))
    assert np.array_equal(data.classes, scenes.classes[rows])


@needs_mindspore
def test_minddataset_reads_the_whole_set_with_classes_from_1(scenes, packed):
    from mindspore.dataset import MindDataset

    theirs = MindDataset(str(packed / "data.mindrecord0"), shuffle=False, num_parallel_workers=1)
    rows = theirs.create_dict_iterator(num_epochs=1, output_numpy=True)
    annotations = {row["image"].tobytes(): row["annotation"] for row in rows}
    first = annotations[scenes.image_bytes(0)]
    assert (len(annotations), first.dtype) == (len(scenes), np.int32)
    assert first[:, 4].tolist() == (scenes.classes[scenes.image_of == 0] + 1).tolist()


@needs_mindspore
@pytest.mark.parametrize("name", ["data.mindrecord2", "data.mindrecord2.db"])
@pytest.mark.parametrize("kept", [None, 0, 0.6])
def test_a_missing_or_cut_file_is_named(packed, tmp_path, name, kept):
    path = shutil.copytree(packed, tmp_path / "copy") / name
    if kept is None:
        path.unlink()
    else:
        path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(DatasetError, match=r"data\.mindrecord2"):
        open_dataset(tmp_path / "copy")
