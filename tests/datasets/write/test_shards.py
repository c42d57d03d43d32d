import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from inspector.common.errors import DatasetError, ImageError
from inspector.datasets import concat, open_dataset
from inspector.datasets.formats.shards.read import SUMMARY_KEY
from inspector.datasets.write import pack
from inspector.pipeline import Pipeline, Recipe
from inspector.structures.polygons import ShapeKind
from tests.datasets.trees import PICTURE, TREES

VERSION_1 = Path(__file__).parents[2] / "fixtures/shards-v1"
SECOND = "shard-00001-of-00002.parquet"


@pytest.fixture
def packed(tmp_path):
    return shutil.copytree(VERSION_1, tmp_path / "packed")


def rewrite(path, old, new):
    table = pq.read_table(path)
    summary = table.schema.metadata[SUMMARY_KEY]
    assert old in summary
    pq.write_table(table.replace_schema_metadata({SUMMARY_KEY: summary.replace(old, new)}), path)


def test_version_1_always_opens():
    data = open_dataset(VERSION_1)
    assert (data.format, data.class_names) == ("shards", ["cup", "word", "lane", "unused"])
    assert data.images.drop(columns=["path", "id"]).to_numpy().tolist() == [
        [16, 12, "train", "tiny"],
        [16, 12, "train", "tiny"],
        [16, 12, "val", "tiny"],
    ]
    assert data.image_of.tolist() == [2, 0, 0, 0, 0]
    assert [ShapeKind(kind).name for kind in data.kinds] == [
        "MASK",
        "BOX",
        "POLYGON",
        "MASK",
        "LINE",
    ]
    assert data.objects.loc[1, ["x1", "y2", "score", "difficult"]].tolist() == [1.5, 9, 0.75, True]
    assert (data.objects["text"][2], data.ignore[2], data.crowd[3]) == ("café", True, True)
    assert [data.mask(row).sum() for row in (2, 3)] == [24, 6]
    assert [data.read_image(index)[0, 0, 0] for index in range(3)] == [0, 100, 200]
    binary, instance, values = data.lane_maps(2)
    assert (np.count_nonzero(binary), np.count_nonzero(instance == 70), *values) == (12, 12, 70)


def test_everything_survives(samples, tmp_path):
    source = concat([open_dataset(samples / name) for name in ("lanes", "signs", "scenes")])
    source = source.select(objects=np.random.default_rng(0).permutation(len(source.boxes)))
    assert pack(source, tmp_path / "out", count=3).empty
    data = pickle.loads(pickle.dumps(open_dataset(tmp_path / "out")))
    assert data.fingerprint == source.fingerprint
    pd.testing.assert_frame_equal(data.objects, source.objects)
    pd.testing.assert_frame_equal(data.images.iloc[:, 1:], source.images.iloc[:, 1:])
    for index in reversed(range(len(source))):
        assert data.image_bytes(index) == source.image_bytes(index)
    np.testing.assert_equal(data.lane_maps(5), source.lane_maps(5))
    assert str(samples).encode() not in (tmp_path / "out/shard-00000-of-00003.parquet").read_bytes()


@pytest.mark.parametrize(
    ("name", "preset"),
    [("scenes", "tensorpack-mask"), ("signs", "tensorpack-text"), ("lanes", "lanenet")],
)
def test_samples_equal_the_sources(samples, tmp_path, name, preset):
    source = open_dataset(samples / name)
    pack(source, tmp_path / "out", count=2)
    pipelines = [Pipeline(d, Recipe.load(preset)) for d in (source, open_dataset(tmp_path / "out"))]
    np.testing.assert_equal(*(pipeline.sample(11, epoch=2) for pipeline in pipelines))


def test_one_file_is_that_shard_alone():
    data = open_dataset(VERSION_1 / SECOND)
    assert (len(data), data.objects["label"].tolist()) == (1, ["lane"])


def test_a_missing_shard_is_named_also_after_a_first_open(packed):
    data = open_dataset(packed)
    (packed / SECOND).unlink()
    with pytest.raises(DatasetError, match=f"missing {SECOND}"):
        open_dataset(packed)
    with pytest.raises(ImageError, match=SECOND):
        data.read_image(2)


@pytest.mark.parametrize("kept", [0, 4, 900, -1])
def test_a_cut_shard_is_named(packed, kept):
    (packed / SECOND).write_bytes((packed / SECOND).read_bytes()[:kept])
    with pytest.raises(DatasetError, match=f"{SECOND} is cut off"):
        open_dataset(packed)


def test_a_changed_byte_in_an_image_is_noticed(packed):
    group = pq.read_metadata(packed / SECOND).row_group(0)
    image = group.column(group.num_columns - 3)
    content = bytearray((packed / SECOND).read_bytes())
    content[image.data_page_offset + image.total_compressed_size - 20] ^= 1
    (packed / SECOND).write_bytes(content)
    with pytest.raises(ImageError, match=f"{SECOND} is cut off or damaged"):
        open_dataset(packed).image_bytes(2)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'"version":1', b'"version":3', "version 3"),
        (b'"dataset":"', b'"dataset":"other', "not belong to the same set"),
        (b',"lane","unused"', b"", "class is out of range"),
    ],
)
def test_a_foreign_shard_is_refused(packed, old, new, cause):
    rewrite(packed / SECOND, old, new)
    with pytest.raises(DatasetError, match=f"{SECOND}.*{cause}"):
        open_dataset(packed)


def test_a_missing_image_keeps_its_labels_and_is_listed(samples, tmp_path):
    source = open_dataset(samples / "defects")
    changes = pack(source, tmp_path / "out")
    assert "missing-image.jpg" in changes.set_index("action")["message"]["missing"]
    data = open_dataset(tmp_path / "out")
    assert len(data.objects) == len(source.objects)
    with pytest.raises(ImageError, match="missing when it was packed"):
        data.read_image(3)
    with pytest.raises(DatasetError, match="no image can be read"):
        pack(source.select(images=[3]), tmp_path / "none")


@pytest.mark.parametrize("count", [0, 4])
def test_the_count_must_fit(tmp_path, count):
    with pytest.raises(DatasetError, match="1 to 3 shards"):
        pack(open_dataset(VERSION_1), tmp_path / "out", count=count)


def test_shards_that_are_packed_anew_give_no_pictures_under_the_old_labels(samples, tmp_path):
    scenes = open_dataset(samples / "scenes")
    pack(scenes.select(images=[0, 1]), tmp_path / "out")
    data = open_dataset(tmp_path / "out")
    shutil.rmtree(tmp_path / "out")
    pack(scenes.select(images=[1, 0]), tmp_path / "out")
    with pytest.raises(ImageError, match="changed since it was opened"):
        data.read_image(0)


def test_unparsed_images_and_stray_classes_stay_so(opened, tmp_path):
    rows = {"labels/train/a.txt": "7 .5 .5 .5 .5", "labels/train/b.txt": "0 .5"}
    pack(opened(TREES["yolo"] | rows | {"images/train/b.png": PICTURE}), tmp_path / "out")
    data = open_dataset(tmp_path / "out")
    assert (data.unparsed.tolist(), data.stray.tolist(), data.num_classes) == (
        [False, True],
        [True],
        2,
    )
