import numpy as np
import pytest

from inspector import Pipeline, Recipe, open_dataset

TURN = {"type": "rotate", "max_angle": 45}


@pytest.mark.parametrize(
    ("folder", "encoder"),
    [("lanes", "lane_maps"), ("scenes", "packed_masks"), ("signs", "point_targets")],
)
def test_after_a_rotation_each_trained_object_decodes_to_its_own_shape(samples, folder, encoder):
    recipe = Recipe({"steps": [TURN], "targets": [{"type": encoder}]})
    made = Pipeline(open_dataset(samples / folder), recipe)
    for index in range(3):
        trace = made.trace(index)
        trained = trace.fates["fate"].eq("trained").to_numpy()
        decoded = trace.decoded(encoder)
        assert trained.any()
        assert decoded.same.any(axis=1).tolist() == trained.tolist()


def test_lanes_that_missed_the_flip_decode_to_something_else(samples):
    encoder = {"type": "lane_maps", "unaugmented_instances": True}
    recipe = Recipe({"steps": [{"type": "flip", "p": 1}], "targets": [encoder]})
    decoded = Pipeline(open_dataset(samples / "lanes"), recipe).trace(0).decoded("lane_maps")
    assert len(decoded.ious) > 1
    assert np.max(decoded.ious, initial=0) < 0.5
