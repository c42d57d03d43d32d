import numpy as np
import pytest

from inspector import Recipe
from inspector.common.errors import RecipeError
from tests.support import pipeline

PIXELS = np.random.default_rng(0).integers(0, 255, (40, 60, 3), np.uint8)
RING = [[5, 5], [30, 5], [30, 20]]
IMAGE = {
    "width": 60,
    "height": 40,
    "image": PIXELS,
    "boxes": [[5, 5, 30, 20]],
    "segmentation": [[RING]],
}
MASKS = [{"type": "boxes"}, {"type": "packed_masks"}]


def test_each_branch_is_taken_with_its_chance_and_inner_ones_within_it():
    steps = [
        {"type": "choose", "branches": {"a": 0.2, "b": 0.5}},
        {"type": "resize", "width": 10, "branch": "a"},
        {"type": "choose", "branches": {"c": 0.4}, "branch": "b"},
        {"type": "resize", "width": 20, "branch": "c"},
    ]
    widths = pipeline(IMAGE, steps=steps).chunk([0] * 5000, copies=range(5000)).scenes.size[:, 0]
    assert [(widths == n).mean() for n in (10, 20, 60)] == pytest.approx([0.2, 0.2, 0.6], abs=0.02)


@pytest.mark.parametrize("fuse", [True, False])
@pytest.mark.parametrize(
    "kind", ["rotate", "iou_crop", "noise", "dropout", "perspective", "grid_mosaic"]
)
def test_a_sample_in_a_branch_is_as_under_the_step_and_any_other_as_without_it(kind, fuse):
    def chunk(*steps):
        return pipeline(IMAGE, steps=steps, targets=MASKS, fuse=fuse).chunk(
            [0] * 8, copies=range(8)
        )

    mixed = chunk({"type": "choose"}, {"type": kind, "branch": "group"})
    traced = pipeline(IMAGE, steps=[{"type": "choose"}, {"type": kind, "branch": "group"}])
    taken = [kind in traced.trace(0, copy=copy).draws for copy in range(8)]
    assert 0 < sum(taken) < 8
    for copy, is_taken in enumerate(taken):
        expected = chunk({"type": kind}) if is_taken else chunk()
        np.testing.assert_equal(mixed.sample(copy), expected.sample(copy))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([{"type": "flip", "branch": "a"}], "no `choose` step before it has the branch 'a'"),
        ([{"type": "choose", "branches": {"a": 0.6, "b": 0.6}}], "add up to 1.2"),
        ([{"type": "choose"}, {"type": "tile", "branch": "group"}], "takes no `branch`"),
    ],
)
def test_a_wrong_branch_is_refused(steps, message):
    with pytest.raises(RecipeError, match=message):
        Recipe({"steps": steps})
