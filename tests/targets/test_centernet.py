import numpy as np
import pytest

from inspector.targets.detectors.centernet import gaussian_radius
from tests.support import pipeline
from tests.targets.cell_support import chunk_of, encoding, fates_of, image
from tests.targets.dense_cells import centernet_radius

CENTERNET = {"type": "centernet"}


def test_a_box_of_32_cells_has_a_radius_of_8():
    arrays = chunk_of(CENTERNET, image([17, 42, 145, 170], classes=[1])).targets(0)
    # The centre is (81, 106) px, or (20.25, 26.5) cells, and σ is 17/6.
    row = arrays["hm"][1, 26]
    assert np.flatnonzero(row).tolist() == list(range(12, 29))
    assert row[[20, 21, 28]] == pytest.approx([1, np.exp(-18 / 289), np.exp(-64 * 18 / 289)])
    assert np.count_nonzero(arrays["hm"]) == 17 * 17
    first = [arrays[key][0].tolist() for key in ("wh", "reg", "ind", "reg_mask")]
    assert first == [[32, 32], [0.25, 0.5], 26 * 64 + 20, 1]


@pytest.mark.parametrize("overlap", [0.05, 0.3, 0.7, 0.99])
def test_one_root_gives_the_least_of_the_original_three(overlap):
    sizes = np.indices((130, 130)).reshape(2, -1).T + 1
    expected = [centernet_radius(*size, overlap) for size in sizes.tolist()]
    assert gaussian_radius(sizes, overlap).tolist() == expected


def test_neighbours_merge_by_maximum_and_both_stay_peaks():
    pipeline = encoding(CENTERNET, image([17, 42, 145, 170], [25, 42, 153, 170]))
    sample = pipeline.sample(0)
    assert sample["hm"][0, 26, 20:23] == pytest.approx([1, np.exp(-18 / 289), 1])
    assert pipeline.decode(sample)["x1"].tolist() == [17, 25]


@pytest.mark.parametrize(
    ("label", "fate", "cause"), [(0, "displaced", "object 1"), (1, "corrupted", "IoU 0.25")]
)
def test_two_objects_on_one_cell(label, fate, cause):
    fates = fates_of(CENTERNET, image([60, 60, 140, 140], [80, 80, 120, 120], classes=[0, label]))
    assert fates.loc[0, ["fate", "by"]].tolist() == [fate, 1]
    assert cause in fates["reason"][0]
    assert fates["fate"][1] == "trained"


def test_the_original_cuts_off_the_last_cell():
    scene = image([200, 20, 256, 60], [253, 100, 256, 140])
    assert fates_of(CENTERNET, scene)["fate"].tolist() == ["trained", "trained"]
    fates = fates_of(CENTERNET, scene, faithful=True)
    assert fates["flag"].tolist() == ["cut short at the edge", ""]
    assert fates["reason"][1].endswith("(C1)")


def test_predicted_maps_decode_at_their_peaks():
    pipeline = encoding(CENTERNET, image())
    heatmaps = np.zeros((3, 64, 64))
    heatmaps[2, 10, 20:22] = 0.7, 0.6
    predicted = {"hm": heatmaps, "wh": np.full((2, 64, 64), 5.0), "reg": np.full((2, 64, 64), 0.5)}
    shapes = pipeline.decode(predicted, pipeline.sample(0))
    assert shapes[["label", "x1", "y1", "x2", "y2", "score"]].values.tolist() == [
        ["2", 72, 32, 92, 52, 0.7]
    ]


def test_a_tile_counts_only_its_own_objects_towards_the_limit():
    scene = image([5, 5, 25, 25], [30, 30, 50, 50], [200, 200, 220, 220], size=(256, 256))
    encoder = {"type": "centernet", "max_objects": 2, "count_dropped": True}
    made = pipeline(scene, steps=[{"type": "tile", "size": 128, "overlap": 0}], targets=[encoder])
    assert made.trace(0, copy=3).fates["fate"].tolist() == ["trained"]
