import io
import json

import numpy as np
import pytest
from PIL import Image

from inspector import check
from tests.datasets.trees import LANES, PICTURE, TREES, codes, png

LANELIST = TREES["lanelist"]


def test_maps_keep_the_files_values(opened):
    binary, instance, values = opened(LANELIST).lane_maps(0, 5)
    assert np.array_equal(binary, (LANES > 0) * 255)
    assert np.array_equal(instance, LANES)
    assert values.tolist() == [20, 70]


def test_a_lane_that_was_selected_away_is_erased(opened):
    binary, instance, values = opened(LANELIST).select(objects=[1]).lane_maps(0, 5)
    assert np.array_equal(binary > 0, LANES == 70)
    assert (np.unique(instance).tolist(), values.tolist()) == ([0, 70], [70])


def palette_of_one_grey():
    image = Image.fromarray((LANES > 0).astype(np.uint8) + (LANES == 70), "P")
    image.putpalette([0, 0, 0, 255, 0, 0, 76, 76, 76])
    image.save(stream := io.BytesIO(), "PNG")
    return stream.getvalue()


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (png(LANES.astype(np.uint16)), [20, 70]),
        (png(LANES.astype(np.uint16) * 256), [1, 2]),
        (png(np.dstack([LANES] * 3)), [20, 70]),
        (palette_of_one_grey(), [1, 2]),
    ],
    ids=["small 16-bit", "large 16-bit", "grey as RGB", "palette"],
)
def test_lanes_never_merge(opened, content, expected):
    data = opened(LANELIST | {"instance/a.png": content})
    _, instance, values = data.lane_maps(0, 5)
    assert values.tolist() == expected
    for row, value in enumerate(values):
        assert np.array_equal(instance == value, data.mask(row))


def test_a_map_of_another_size_keeps_it_and_is_reported(opened):
    data = opened(LANELIST | {"instance/a.png": png(LANES[::2, ::2])})
    assert data.lane_maps(0, 5)[1].shape == (24, 32)
    assert set(check(data, pixels=False).query("severity == 'error'")["code"]) == {
        "mask-size-mismatch"
    }


def test_a_missing_map_is_not_replaced_by_a_namesake(opened):
    tree = {name: content for name, content in LANELIST.items() if name != "instance/a.png"}
    data = opened(tree)
    assert (len(data), len(data.boxes), codes(data)) == (1, 0, ["missing-image"])


def test_separator_and_unlabelled_lines(opened):
    listing = "image/a.png#binary/a.png#instance/a.png\nimage/a.png\n"
    data = opened(LANELIST | {"train.txt": listing}, "train.txt", separator="#")
    assert (data.format, len(data), len(data.boxes)) == ("lanelist", 2, 2)
    assert not data.lane_maps(1, 5)[0].any()


@pytest.mark.parametrize(("count", "expected"), [(2, [20, 70]), (6, [1, 2, 3, 4, 5, 6])])
def test_polylines_are_drawn(opened, count, expected):
    lanes = [[5 + 10 * k] * 2 for k in range(count)]
    record = {"lanes": lanes, "h_samples": [5, 40], "raw_file": "a.png"}
    data = opened({"labels.json": json.dumps([record], indent=1), "a.png": PICTURE})
    binary, instance, values = data.lane_maps(0, 5)
    assert values.tolist() == instance[20, 5::10][:count].tolist() == expected
    assert np.array_equal(binary, (instance > 0) * 255)
    assert data.lane_maps(0, 1)[0][20].sum() == 255 * count < binary[20].sum()
