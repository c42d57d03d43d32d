"""The awkward datasets in tests/cases, and the public ones where they are at hand."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from inspector import check, export
from inspector.common.errors import InspectorError
from inspector.datasets import open_dataset

CASES = sorted(path.parent for path in Path(__file__).parents[1].glob("cases/*/expected.json"))


def matching_rows(data, image, expected, tolerance):
    on_image = np.array([Path(path).match(image) for path in data.images["path"]])[data.image_of]
    near = (np.abs(data.boxes - expected["box"]) <= tolerance).all(axis=1)
    return np.flatnonzero(on_image & near & (data.objects["label"] == expected["label"]))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_case(case, tmp_path):
    expected = json.loads((case / "expected.json").read_bytes())
    if expected["error"]:
        with pytest.raises(InspectorError, match=expected["error"]):
            open_dataset(case / expected["entry"])
        return
    data = open_dataset(case / expected["entry"])
    assert (data.format, len(data)) == (expected["format"], expected["images"])
    assert set(expected["findings"]) <= set(check(data)["code"])
    assert_holds(data, expected)
    for row in range(len(data.objects)) if expected.get("painted") else ():
        grey, inside = data.read_image(data.image_of[row]).mean(axis=2), data.mask(row)
        assert np.percentile(grey[inside], 10) > np.percentile(grey[~inside], 90)
    for to in expected.get("round_trip", ()):
        export(data, tmp_path / to, to)
        assert_holds(open_dataset(tmp_path / to), expected)


def assert_holds(data, expected):
    assert len(data.objects) == len(expected["objects"])
    near = partial(np.allclose, rtol=0, atol=expected["tolerance"])
    for item in expected["objects"]:
        (row,) = matching_rows(data, item["image"], item, expected["tolerance"])
        for name in {"text", "crowd", "ignore", "track"} & item.keys():
            assert data.objects[name][row] == item[name]
        for name, value in item.get("attributes", {}).items():
            assert data.attributes[name][row] == value
        if "mask_area" in item:
            assert data.mask(row).sum() == item["mask_area"]
        if "corners" in item:
            assert any(near(np.roll(data.corners(row), n, 0), item["corners"]) for n in range(4))
        if "keypoints" in item:
            assert near(data.keypoints(row), item["keypoints"])
    for image, split in expected.get("splits", {}).items():
        is_image = [Path(path).match(image) for path in data.images["path"]]
        assert data.images["split"][is_image].tolist() == [split]


def test_public_datasets(real):
    lists = (json.loads(path.read_bytes()) for path in real.glob("expected*.json"))
    for record in (record for listed in lists for record in listed.values()):
        for expected in (record, *record.get("other_entries", ())):
            data = open_dataset(real / expected["entry"])
            counts = {name: n for name, n in data.objects["label"].value_counts().items() if n}
            absent = sum(not Path(path).is_file() for path in data.images["path"])
            assert (data.format, len(data)) == (expected["format"], expected["images"])
            assert (counts, absent) == (expected["per_class"], expected["image_files_missing"])
            image = Path(expected["sample"]["image"]).name
            for item in expected["sample"]["first"]:
                assert len(matching_rows(data, image, item, expected["tolerance"]))
        assert open_dataset(real / record["entry"].split("/")[0]).format == record["format"]
