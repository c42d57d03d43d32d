"""The two-threshold encoders: reasons, sampling, quirks and limits."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.common.errors import RecipeError, SampleError, SkippedSample
from inspector.pipeline.fates import fate_table
from tests.targets.anchor_support import hard_images, settings_of
from tests.targets.cell_support import chunk_of, encoding, fates_of, figures, image

FPN = {"type": "rpn_fpn", "max_size": 256}
ONE_SHAPE = {"type": "rpn_single", "max_size": 96, "sizes": [32], "ratios": [1]}


def flat_labels(chunk, sampled):
    ((name, encoder),) = chunk.recipe.encoders.items()
    maps = encoder.label_maps(
        chunk.survivors, chunk.assignments[name], 0, chunk.context(name), sampled
    )
    return np.concatenate([level.ravel() for level in maps])


def test_a_lost_object_is_explained_with_its_numbers():
    thin = image([100, 100, 106, 136])
    (row,) = fates_of(FPN, thin, faithful=True).itertuples()
    assert (row.fate, row.level, row.positives) == ("unmatched", "stride 4", 0)
    assert row.best_iou == pytest.approx(6 * 36 / 1024)
    assert figures(row.reason) == [6, 36, 0.21, 23, 45, 4, 0.3]
    assert fates_of(FPN, thin).fate.tolist() == ["trained"]


def test_a_promoted_anchor_goes_to_the_object_that_it_overlaps_most():
    # The speck promotes the four anchors around it. The other box has more of each, yet under 0.7.
    fates = fates_of(ONE_SHAPE, image([38, 38, 42, 42], [22, 22, 58, 62], size=(96, 96)))
    assert fates.fate.tolist() == ["displaced", "trained"]
    assert (fates.by[0], fates.positives[1]) == (1, 4)
    assert figures(fates.reason[0])[-4:] == [32, 32, 16, 1]


def test_only_tensorpack_honours_crowds():
    scene = image([40, 40, 170, 170], is_crowd=[1])
    assert fates_of(FPN, scene).fate.tolist() == ["ignored"]
    for kind in ("mx_anchor_targets", "torchvision_rpn", "retinanet"):
        assert fates_of({"type": kind}, scene).fate.tolist() == ["trained"]


def test_an_object_inside_a_crowd_loses_its_anchors_to_the_crowd_rule():
    scene = image([0, 0, 200, 200], [64, 64, 96, 96], is_crowd=[1, 0])
    fates = fates_of(FPN | {"crowd_thresh": 0.7}, scene)
    assert fates.fate.tolist() == ["ignored", "unmatched"]
    assert "lies in a crowd" in fates.reason[1]


@pytest.mark.parametrize(("crowd_thresh", "label"), [(0.5, 0), (0.5 - 1e-9, -1)])
def test_the_share_in_a_crowd_is_compared_in_double_precision(crowd_thresh, label):
    half_of_the_anchor = image([16, 16, 32, 48], size=(96, 96), is_crowd=[1])
    encoder = ONE_SHAPE | {"crowd_thresh": crowd_thresh, "sampling": False}
    assert chunk_of(encoder, half_of_the_anchor).targets(0)["anchor_labels"][2, 2, 0] == label


def test_an_anchor_may_be_one_pixel():
    encoder = ONE_SHAPE | {"sizes": [1], "stride": 1}
    labels = chunk_of(encoder, image([4.5, 2.5, 5.5, 3.5])).targets(0)["anchor_labels"]
    assert np.argwhere(labels == 1).tolist() == [[3, 5, 0]]


def test_an_object_that_floods_the_image_is_flagged():
    scene = image([60, 60, 120, 120], [900, 0, 950, 50])
    faithful, corrected = fates_of(FPN, scene, faithful=True), fates_of(FPN, scene)
    assert faithful.positives[0] > 5 * corrected.positives[0]
    assert "turns unrelated anchors positive" in faithful.flag[1]
    assert corrected.flag[0] == "" and "beyond" in corrected.flag[1]


def test_mx_rcnn_drops_class_zero():
    scene = image([40, 40, 170, 170], [50, 50, 180, 180], classes=[0, 1])
    fates = fates_of({"type": "mx_anchor_targets", "first_class": 0}, scene)
    assert fates.fate.tolist() == ["dropped", "trained"]


@pytest.mark.parametrize("kind", ["rpn_single", "rpn_fpn", "mx_anchor_targets", "torchvision_rpn"])
@settings(max_examples=25)
@given(data=st.data(), scene=hard_images(), quota=st.integers(1, 400), share=st.floats(0, 1))
def test_sampling_keeps_the_quota_and_changes_no_other_label(kind, data, scene, quota, share):
    chunk = chunk_of(data.draw(settings_of(kind)) | {"quota": quota, "fg_fraction": share}, scene)
    before, after = flat_labels(chunk, sampled=False), flat_labels(chunk, sampled=True)
    positives = min((before == 1).sum(), int(quota * share))
    assert (after == 1).sum() == positives
    assert (after == 0).sum() == min((before == 0).sum(), quota - positives)
    assert ((after == before) | (after == -1)).all()
    shapes = chunk.recipe.targets[0].decode(chunk.targets(0), chunk.canvas(0), 0.5)
    assert len(shapes.boxes) == positives


def test_sampling_favours_no_anchor():
    encoder = {"type": "rpn_single", "max_size": 160, "sizes": [32, 64], "quota": 24}
    pipeline = encoding(encoder | {"fg_fraction": 0.125}, image([70, 70, 74, 74], size=(160, 160)))
    chunk, draws = pipeline.chunk([0] * 1500, copies=range(1500), batched=False), 1500
    before = flat_labels(chunk, sampled=False)
    kept = sum(chunk.targets(at)["anchor_labels"].ravel() >= 0 for at in range(draws))
    for label, quota in ((1, 3), (0, 21)):
        chance = quota / (before == label).sum()
        assert chance < 1
        errors = (kept[before == label] - draws * chance) / np.sqrt(draws * chance * (1 - chance))
        assert np.abs(errors).max() < 4.5


def test_an_image_without_negatives_is_skipped_and_spares_its_chunk():
    full, fine = image([1, 1, 31, 31], size=(32, 32)), image([1, 1, 31, 31], size=(96, 96))
    chunk = chunk_of(ONE_SHAPE, fine, full, fine, faithful=True)
    assert fate_table(chunk).fate.tolist() == ["trained", "dropped", "trained"]
    with pytest.raises(SkippedSample, match="R5"):
        chunk.targets(1)


def test_an_image_in_which_no_anchor_fits_fails_and_is_not_skipped():
    with pytest.raises(SampleError, match="R3") as caught:
        chunk_of(ONE_SHAPE, image([1, 1, 9, 9], size=(20, 20)), faithful=True).targets(0)
    assert not isinstance(caught.value, SkippedSample)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ({"type": "rpn_single", "stride": 1, "max_size": 16384}, "4,026,531,840 anchors"),
        ({"type": "rpn_fpn", "strides": [4, 8]}, "as many `sizes` as `strides`"),
        ({"type": "retinanet", "strides": [8]}, "as many `sizes` as `strides`"),
        ({"type": "retinanet", "sizes_per_level": 8, "ratios": [1] * 9}, "256 anchor shapes"),
        ({"type": "rpn_fpn", "pos_thresh": 0.2}, "must not be above"),
        ({"type": "rpn_fpn", "ratios": []}, "ratios"),
        ({"type": "mx_anchor_targets", "stride": 1, "ratios": [9]}, "side to 0"),
    ],
)
def test_unworkable_parameters_are_refused(encoder, message):
    with pytest.raises(RecipeError, match=message):
        encoding(encoder, image())


@pytest.mark.parametrize("size", [(16000, 16000), (400_000, 8)])
def test_a_canvas_with_too_many_anchors_fails_alone(size):
    box = [0, 0, 40, 8]
    chunk = chunk_of({"type": "torchvision_rpn"}, image(box, size=size), image(box))
    assert list(chunk.failures) == [0]
    assert fate_table(chunk).fate.tolist() == ["dropped", "trained"]
