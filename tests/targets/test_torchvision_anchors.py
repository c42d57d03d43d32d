"""Against torchvision's own answers, which tests/reference/torchvision_anchors.py records."""

import os
from pathlib import Path

import numpy as np
import pytest

from inspector.common.errors import SampleError
from tests.targets.anchor_support import owners_in, unsampled
from tests.targets.cell_support import chunk_of, image

RECORDED = Path(__file__).parents[1] / "reference" / "torchvision_anchors.npz"


@pytest.mark.parametrize("kind", ["torchvision_rpn", "retinanet"])
def test_every_anchor_is_matched_as_by_torchvision(kind):
    with np.load(os.environ.get("INSPECTOR_ANCHORS_REFERENCE", RECORDED)) as recorded:
        scenes = [
            image(*recorded[f"boxes/{number}"], size=canvas)
            for number, canvas in enumerate(recorded["canvases"].tolist())
        ]
        chunk = chunk_of(unsampled({"type": kind}), *scenes, faithful=True)
        for number in range(len(scenes)):
            owners = recorded[f"{kind}/owners/{number}"]
            np.testing.assert_array_equal(owners_in(chunk, number), owners)
            labels, regression, *_ = chunk.targets(number).values()
            np.testing.assert_array_equal(labels, np.minimum(owners + 1, 1))
            expected = recorded[f"{kind}/regression/{number}"]
            np.testing.assert_allclose(regression[owners >= 0], expected, atol=1e-4, rtol=1e-5)
            assert not regression[owners < 0].any()


def test_a_box_without_area_fails_as_in_torchvision():
    with pytest.raises(SampleError, match="no area"):
        chunk_of({"type": "retinanet"}, image([5, 5, 5, 50]), faithful=True).targets(0)


def test_retinanet_decodes_class_probabilities():
    chunk = chunk_of({"type": "retinanet"}, image([50, 60, 150, 190], classes=[2]))
    arrays = chunk.targets(0)
    scores = np.where(arrays["cls_labels"][:, None] == [1, 2, 3], 0.9, 0.1)
    shapes = chunk.recipe.targets[0].decode(arrays | {"cls_labels": scores}, chunk.canvas(0), 0.5)
    assert set(zip(shapes.classes, shapes.scores, strict=True)) == {(2, 0.9)}
    np.testing.assert_allclose(shapes.boxes - [50, 60, 150, 190], 0, atol=1e-3)
