from inspector import Pipeline, Recipe, open_dataset
from inspector.visualization.arrays import agreement


def test_rotated_lanes_decode_to_themselves(samples):
    steps, targets = [{"type": "rotate", "max_angle": 45}], [{"type": "lane_maps"}]
    recipe = Recipe({"steps": steps, "targets": targets})
    trace = Pipeline(open_dataset(samples / "lanes"), recipe).trace(0)
    assert set(agreement(trace, trace.decoded("lane_maps"))["verdict"]) == {"same"}
