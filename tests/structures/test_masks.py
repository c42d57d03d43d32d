import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask

from inspector.common.errors import DatasetError
from inspector.structures.masks import decode_rle, encode_patch, encode_rle, measure_rle, rasterize

MASKS = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=40))


@given(MASKS)
def test_run_lengths_round_trip_and_measure_as_pycocotools_does(mask):
    rle = encode_rle(mask)
    x, y, w, h = coco_mask.toBbox(rle)
    assert np.array_equal(decode_rle(rle), mask)
    assert measure_rle(rle) == ((x, y, x + w, y + h), mask.sum())


@given(MASKS, st.integers(-50, 50), st.integers(-50, 50))
def test_a_patch_is_placed_and_cut_to_its_canvas(patch, left, top):
    canvas = np.zeros((200, 200), bool)
    canvas[60 + top :, 60 + left :][: patch.shape[0], : patch.shape[1]] = patch
    assert np.array_equal(decode_rle(encode_patch(patch, left, top, 30, 20)), canvas[60:80, 60:90])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(st.lists(arrays(float, (5, 2), elements=st.floats(-200, 240)), min_size=1, max_size=3))
def test_polygons_follow_the_coco_rule(rings):
    parts = coco_mask.frPyObjects([ring.ravel().tolist() for ring in rings], 30, 40)
    assert np.array_equal(rasterize(rings, 40, 30), coco_mask.decode(coco_mask.merge(parts)))


def test_far_and_unusable_vertices_are_safe():
    assert rasterize([[-1e300, -1e300, 1e300, -1e300, 1e300, 10, -1e300, 10]], 40, 30).sum() == 400
    assert not rasterize([[0, 0, 9, 9], [0, 0, 9, np.nan, 9, 9], []], 40, 30).any()


def test_an_endless_zigzag_is_refused():
    with pytest.raises(DatasetError, match="over the limit"):
        rasterize([np.tile([0, 0, 999, 999], 10_000)], 1000, 1000)


@pytest.mark.parametrize(
    "rle",
    [
        {},
        {"size": [4, 4]},
        {"size": [4, 4], "counts": [10, 10]},
        {"size": [4, 4], "counts": [20, -4]},
        {"size": [4, 4], "counts": [2**70]},
        {"size": [4, 4], "counts": [[16]]},
        {"size": [4, 4], "counts": ""},
        {"size": [4, 4], "counts": "o" * 100 + "0"},
        {"size": [-4, -4], "counts": [16]},
        {"size": [2**20, 2**20], "counts": [2**40]},
    ],
)
def test_malformed_run_lengths_are_refused(rle):
    with pytest.raises(DatasetError, match=r"run lengths|over the limit"):
        decode_rle(rle)
