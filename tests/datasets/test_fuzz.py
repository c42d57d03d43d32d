"""Damaged files may give findings or an InspectorError, and nothing else.

INSPECTOR_FUZZ sets the number of rounds a format, for a longer run.
"""

import os
import random
import re
from contextlib import suppress
from pathlib import Path
from typing import get_args

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from inspector import check, diff, export
from inspector.common.errors import InspectorError
from inspector.datasets import files, open_dataset
from inspector.datasets.write import LabelFormat
from inspector.visualization.labels import image_overlay
from tests.datasets.trees import TREES, as_bytes, write

ROUNDS = int(os.environ.get("INSPECTOR_FUZZ", 24))
TOKEN = re.compile(rb'"[^"\n]*"|[\w.+-]+|\[[^\[\]]*\]')
CASES = Path(__file__).parents[1] / "cases"
# Beside a plain tree for each format, those with keypoints and rotated boxes.
GEOMETRY = {
    "coco-keypoints": "coco",
    "coco-cvat-rotation": "coco",
    "yolo-pose": "yolo",
    "yolo-obb-corners": "yolo",
    "voc-robndbox": "voc",
    "voc-polygon": "voc",
    "cvat-grouped-polygons": "cvat",
}
ODDITIES = [
    *(
        b"NaN",
        b"-Infinity",
        b"inf",
        b"1e999",
        b"1e308",
        b"-1",
        b"0",
        b"0.5",
        b"99999999",
        b"9" * 30,
    ),
    *(
        b"9" * 5000,
        b"null",
        b"true",
        b'""',
        b"[]",
        b"{}",
        b"[[]]",
        b'{"a":1}',
        b'"nan"',
        b'"1e308"',
    ),
    *(b'"\\ud800"', b'"\\u0000"', b"\0", b"\xff", b'"\xff"', b'"../.."', b"/", b"..", b"a/" * 3000),
    *(
        b"",
        b",",
        b";",
        b"\n",
        b"<",
        b"&",
        b'"',
        b"[" * 3000,
        b"*a",
        b"!!set",
        "٣".encode(),
        b"\0.png",
    ),
]


def damaged(content, rng):
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens = list(TOKEN.finditer(content))
        start = rng.randrange(len(content) + 1)
        end = min(start + rng.choice([1, 4, 30, 10_000]), len(content))
        if tokens and rng.random() < 0.75:
            start, end = rng.choice(tokens).span()
        patch = rng.choice(
            [rng.choice(ODDITIES)] * 5 + [content[start:end] * 2, rng.randbytes(end - start)]
        )
        content = content[:start] + patch + content[end:]
    return content


def tree_of(kind):
    if kind in TREES:
        return {name: as_bytes(content) for name, content in TREES[kind].items()}
    top = CASES / kind / "data"
    paths = sorted(top.rglob("*.*"), key=lambda path: (path.suffix == ".png", path))
    return {str(path.relative_to(top)): path.read_bytes() for path in paths}


def use(data, out):
    assert np.isfinite(data.boxes).all()
    assert np.isfinite(data.area).all()
    assert np.isfinite(data.polygons(np.arange(len(data.boxes))).points).all()
    assert np.isfinite(data.corners_of(np.arange(len(data.boxes)))).all()
    assert np.isfinite(data.keypoints_of(np.arange(len(data.boxes)))).all()
    assert len(data.objects) == len(data.boxes)
    assert check(data, pixels=False)["message"].notna().all()
    assert data.fingerprint
    assert len(data.attributes) == len(data.replace().boxes) == len(data.boxes)
    with suppress(InspectorError):
        export(data, out, out.suffix[1:])
    for row in range(len(data.boxes)):
        with suppress(InspectorError):
            assert data.mask(row).shape[::-1] == tuple(data.sizes[data.image_of[row]])
    for index in range(len(data)):
        image_overlay(data, index)
        with suppress(InspectorError):
            assert data.read_image(index, alpha=True).shape[1::-1] == tuple(data.sizes[index])
        with suppress(InspectorError):
            data.lane_maps(index, 3)


CUP = '"image": "a.png", "size": [64, 48], "label": "cup", "box": [4, 6, 24, 30]'
EDITS = f"""{{"inspector_edits": 1}}
{{"do": "flag", "ignore": true, "on": [{{{CUP}}}]}}
{{"do": "fine", "code": "tiny-box", "on": [{{{CUP}}}]}}
{{"do": "move", "on": [{{{CUP}, "to": [1, 2, 30, 40], "corners": [1, 2, 30, 2, 30, 40, 1, 40]}}]}}
{{"do": "add", "label": "fork", "on": [{{"image": "a.png", "to": [1, 2, 3, 4]}}]}}
{{"do": "rename", "was": "plate", "label": "cup"}}
"""


@pytest.mark.filterwarnings("error")
def test_damaged_edits(folder, monkeypatch):
    monkeypatch.setattr(files, "CLOCK_TICK_NS", 0)
    source, file, survivors = (
        open_dataset(write(folder, TREES["coco"])),
        folder / "a.edits.jsonl",
        0,
    )
    for seed in range(ROUNDS * 10):
        file.write_bytes(damaged(EDITS.encode(), random.Random(seed)))
        try:
            data = open_dataset(folder, edits=file)
        except InspectorError:
            continue
        use(data, folder.parents[1] / f"{seed}.coco")
        assert diff(source, data)["message"].notna().all()
        survivors += 1
    assert survivors


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [*TREES, *GEOMETRY])
def test_damaged_files(folder, monkeypatch, kind):
    monkeypatch.setattr(files, "CLOCK_TICK_NS", 0)
    format, tree = GEOMETRY.get(kind, kind), tree_of(kind)
    survivors = 0
    for seed in range(ROUNDS):
        rng = random.Random(seed)
        name = rng.choice([*tree, *[next(iter(tree))] * 3])
        write(folder, tree | {name: damaged(tree[name], rng)})
        options = rng.choice([{}, {"format": format}, {"format": format, "relative": True}])
        try:
            data = open_dataset(folder, **options)
        except InspectorError:
            continue
        use(data, folder.parents[1] / f"{seed}.{rng.choice(get_args(LabelFormat))}")
        survivors += 1
    assert survivors


@pytest.mark.parametrize("format", ["label-studio", "createml", "bdd100k"])
def test_a_list_of_any_length_has_a_limit_for_each_record(folder, monkeypatch, format):
    monkeypatch.setattr("inspector.datasets.read.records.MAX_RECORD_BYTES", 50)
    with pytest.raises(InspectorError, match="has a record over the limit of 50 bytes"):
        open_dataset(write(folder, TREES[format]))


@pytest.mark.parametrize(
    ("rows", "columns", "noun"), [(10**7 + 1, 1, "rows"), (10**7, 11, "values")]
)
def test_a_small_parquet_file_that_unpacks_to_too_much_is_refused(tmp_path, rows, columns, noun):
    table = pa.table({f"column {number}": pa.nulls(rows) for number in range(columns)})
    pq.write_table(table, tmp_path / "train.parquet")
    with pytest.raises(InspectorError, match=f"{noun}, over the limit of 10"):
        open_dataset(tmp_path / "train.parquet")
