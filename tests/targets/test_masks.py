import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.support import pipeline

MASKS = [{"type": "packed_masks"}]
coordinate = st.integers(-30, 330).map(lambda n: n / 10)
offset = st.integers(-25, 25).map(lambda n: n / 10)


@given(
    st.lists(
        st.tuples(
            coordinate, coordinate, st.lists(st.tuples(offset, offset), min_size=3, max_size=5)
        ),
        max_size=8,
    )
)
def test_an_object_is_trained_exactly_when_its_mask_has_a_pixel(shapes):
    rings = [[np.add(offsets, (x, y))] for x, y, offsets in shapes]
    trace = pipeline({"width": 29, "height": 30, "segmentation": rings}, targets=MASKS).trace(0)
    has_pixels = trace.targets["gt_masks_packed"].any(axis=(1, 2))
    assert (trace.fates["fate"] == "trained").tolist() == has_pixels.tolist()


def test_run_lengths_are_used_and_decode_back_to_the_original_image():
    ring_shaped = np.zeros((30, 45), bool)
    ring_shaped[4:20, 5:25] = True
    ring_shaped[9:13, 10:15] = False
    image = {"width": 45, "height": 30, "masks": [ring_shaped] * 2, "is_crowd": [0, 1]}
    steps = [{"type": "flip", "p": 1}, {"type": "resize", "width": 135, "height": 90}]
    made = pipeline(image, steps=steps, targets=MASKS)
    assert made.trace(0).fates["fate"].tolist() == ["trained", "ignored"]
    (mask,) = made.decode(made.sample(0))["mask"]
    np.testing.assert_array_equal(mask, ring_shaped)


def test_a_bare_box_says_why_its_mask_is_empty():
    fates = (
        pipeline({"width": 9, "height": 9, "boxes": [[1, 1, 5, 5]]}, targets=MASKS).trace(0).fates
    )
    assert (fates["fate"][0], "no polygon" in fates["reason"][0]) == ("unmatched", True)
