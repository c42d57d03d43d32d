from inspector.recipe_coverage.suggestions.anchor_sizes import anchor_sizes, box_sizes
from tests.support import pipeline


def test_boxes_and_anchors_are_measured_on_the_input():
    bound = pipeline(
        {"width": 64, "height": 32, "boxes": [[0, 0, 8, 4], [3, 3, 3, 9]]},
        steps=[{"type": "resize", "width": 128, "height": 128}],
        targets=[{"type": "yolo_targets"}],
    )
    assert box_sizes(bound, most=5).to_numpy().tolist() == [[0, 0, 16, 16]]
    declared = sorted(map(list, bound.recipe.targets[0].anchors))
    assert sorted(anchor_sizes(bound, "yolo_targets").tolist()) == declared
