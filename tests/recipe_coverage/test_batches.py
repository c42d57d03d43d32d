import numpy as np
import pytest

from inspector import InspectorError, Loader
from inspector.extend import Output
from inspector.recipe_coverage.samples.batches import (
    batch_arrays,
    batch_samples,
    locate,
    not_finite_keys,
)
from tests.support import pipeline

BATCH = {
    "image": np.array([[[0.5, np.nan]], [[-2, 1]]], np.float32),
    "boxes": [np.zeros((0, 4), np.float32), np.array([[1, 2, 3, np.inf]] * 3, np.float32)],
    "text": ["stop", "go"],
    "index": np.array([7, 3]),
}


def test_ranges_leave_out_and_count_what_is_not_finite():
    table = batch_arrays(BATCH).set_index("key")
    assert table.loc["image"].tolist() == ["2 × 1 × 2", "float32", -2, 1, 1]
    assert table.loc["boxes"].tolist() == ["list of 2 × 0–3 × 4", "float32", 1, 3, 3]
    assert table.loc["index"].tolist() == ["2", "int64", 3, 7, 0]
    assert table.loc["text", "dtype"] == "str" and np.isnan(table.loc["text", "min"])


def test_what_is_not_finite_is_traced_to_its_sample():
    outputs = dict.fromkeys(BATCH, Output(np.float32, ()))
    assert [not_finite_keys(BATCH, position, outputs) for position in (0, 1)] == [
        ["image"],
        ["boxes"],
    ]


def test_samples_tell_padding_losses_and_the_thinnest_box():
    wide = {"width": 40, "height": 10, "boxes": [[0, 0, 9, 3], [10, 0, 30, 8], [5, 5, 5, 9]]}
    bound = pipeline(wide, {"width": 20, "height": 20})
    table = batch_samples(bound, np.array([1, 0]), np.array([0, 0]), epoch=0)
    assert table[["canvas_width", "canvas_height"]].to_numpy().tolist() == [[40, 20]] * 2
    assert table["padding"].tolist() == [0.5, 0.5]
    assert table[["objects", "lost"]].to_numpy().tolist() == [[0, 0], [3, 1]]
    np.testing.assert_array_equal(table["thinnest"], [np.nan, 0])


def test_what_a_crop_leaves_out_is_no_loss_of_the_batch():
    ends = {"width": 400, "height": 32, "boxes": [[0, 0, 9, 9], [390, 0, 400, 9]]}
    bound = pipeline(ends, steps=[{"type": "tile", "size": 32}])
    table = batch_samples(bound, np.array([0]), np.array([0]), epoch=0)
    assert table[["objects", "lost"]].to_numpy().tolist() == [[1, 0]]


def test_a_batch_without_objects_has_samples_too():
    table = batch_samples(pipeline({"width": 8, "height": 8}), np.array([0]), np.array([0]), 0)
    assert table[["objects", "lost"]].to_numpy().tolist() == [[0, 0]]


def test_a_step_from_the_start_of_training_is_found_when_epochs_differ_in_length():
    tiles = {"type": "tile", "size": 32, "overlap": 0, "epochs": [0, 1]}
    bound = pipeline(*[{"width": 64, "height": 32}] * 3, steps=[tiles])
    loader = Loader(bound, batch_size=1)
    served = [(epoch, step) for epoch in range(4) for step in range(len(loader.plan(epoch)))]
    assert len(loader.plan(0)) != len(loader.plan(3))
    assert [locate(loader, step) for step in range(len(served))] == served
    with pytest.raises(InspectorError, match="beyond the first 10,000 epochs"):
        locate(loader, 10**12)
