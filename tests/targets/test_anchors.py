"""What holds for every encoder that matches anchors by IoU."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import Pipeline
from inspector.common.errors import SampleError
from inspector.components.encoder import Location
from inspector.pipeline.fates import fate_table
from inspector.structures import boxes
from inspector.targets.anchors import labelling
from inspector.targets.matchers import bipartite, iou
from tests.support import dataset
from tests.targets.anchor_support import (
    KINDS,
    dense_owners,
    hard_images,
    owners_in,
    settings_of,
    unsampled,
)
from tests.targets.cell_support import chunk_of, encoding, image, images

each_kind = pytest.mark.parametrize("kind", KINDS)
few_images = st.lists(hard_images(), min_size=1, max_size=3)


def crowded(count, seed=0):
    rng = np.random.default_rng(seed)
    sides = rng.lognormal(3.5, 1, (count, 2))
    return boxes.from_centers(rng.uniform(0, 800, (count, 2)), sides)


def assert_as_dense(chunk):
    fates = fate_table(chunk)
    for position in range(len(chunk)):
        owners, top = dense_owners(chunk, position)
        np.testing.assert_array_equal(owners_in(chunk, position), owners)
        sample_fates = fates[fates["sample"] == position]
        lost = sample_fates.positives == 0
        np.testing.assert_array_equal(sample_fates.best_iou[lost], top.astype(np.float32)[lost])
        assert not (sample_fates.best_iou > top.astype(np.float32)).any()
        assert (
            sample_fates.positives.tolist()
            == np.bincount(owners[owners >= 0], minlength=len(top)).tolist()
        )


@each_kind
@settings(max_examples=50)
@given(data=st.data(), scenes=few_images)
def test_sparse_equals_dense(kind, data, scenes):
    assert_as_dense(chunk_of(data.draw(settings_of(kind)), *scenes))


@each_kind
@settings(max_examples=10)
@given(data=st.data(), scenes=few_images)
def test_working_in_small_blocks_changes_nothing(kind, data, scenes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("inspector.targets.blocks.BLOCK", 200)
        patch.setattr("inspector.targets.matchers.iou.PAIRS", 100)
        assert_as_dense(chunk_of(data.draw(settings_of(kind)), *scenes))


@each_kind
@settings(max_examples=15)
@given(data=st.data(), scenes=few_images)
def test_a_chunk_equals_one_at_a_time(kind, data, scenes):
    pipeline = encoding(data.draw(settings_of(kind)), *scenes)
    whole = pipeline.chunk(range(len(scenes)), batched=False)
    rows = []
    for position in range(len(scenes)):
        alone = pipeline.chunk([position])
        np.testing.assert_equal(whole.targets(position), alone.targets(0))
        rows += fate_table(alone).astype(str).to_numpy().tolist()
    np.testing.assert_equal(fate_table(whole).astype(str).to_numpy().tolist(), rows)


@each_kind
@settings(max_examples=25)
@given(data=st.data(), scene=images())
def test_fates_say_what_the_arrays_decode_to(kind, data, scene):
    chunk = chunk_of(unsampled(data.draw(settings_of(kind))), scene)
    (encoder,), fates = chunk.recipe.targets, fate_table(chunk)
    shapes = encoder.decode(chunk.targets(0), chunk.canvas(0), 0.5)
    wanted = np.reshape(scene["boxes"], (-1, 4))
    same = np.abs(wanted[:, None] - shapes.boxes).max(axis=2) < 0.01
    if shapes.classes is not None:
        same &= np.reshape(scene["classes"], (-1, 1)) == shapes.classes
    trained = (fates.fate == "trained").to_numpy()
    assert fates.positives.sum() == len(shapes.boxes)
    corrupted = fates.fate == "corrupted"
    assert (~same[trained].any(axis=0)).sum() == fates.positives[corrupted].sum()
    assert (same.sum(axis=1) >= fates.positives)[trained].all()
    assert ((fates.positives > 0) == trained | corrupted).all()
    assert (fates.reason[~trained] != "").all()
    assert (fates.by.notna() == (fates.fate == "displaced")).all()
    if not getattr(encoder, "match_in_order", False):
        assert trained[fates.by.dropna().to_numpy(int)].all()


@each_kind
def test_awkward_boxes_give_finite_arrays_and_a_fate(kind):
    awkward = {
        "point": [50, 50, 50, 50],
        "line": [50, 20, 50, 200],
        "inside out": [200, 200, 40, 40],
        "far away": [9000, 9000, 9100, 9100],
        "speck": [0, 0, 1e-30, 1e-30],
        "half outside": [-100, 100, 100, 300],
        "enormous": [-1e6, -1e6, 1e6, 1e6],
        "the largest that can be read": [-1e9, -1e9, 1e9, 1e9],
    }
    scenes = [image(box, size=(400, 400)) for box in awkward.values()]
    others = [image(), image([9, 9, 200, 200], is_crowd=[1]), image([0, 0, 1, 1], size=(1, 1))]
    chunk = chunk_of({"type": kind}, *scenes, *others)
    for position in range(len(chunk)):
        assert all(np.isfinite(array).all() for array in chunk.targets(position).values())
    fates = fate_table(chunk)
    assert fates.fate[:4].tolist() == ["unmatched"] * 4
    assert fates.reason[:3].str.contains("no area").all() and "no anchor" in fates.reason[3]
    assert fates.fate[5:8].tolist() == ["trained"] * 3


@each_kind
@pytest.mark.parametrize("corners", [crowded(5000), np.tile([400, 400, 409, 409], (5000, 1))])
def test_five_thousand_objects_fit_in_little_memory(kind, corners):
    chunk = chunk_of({"type": kind}, image(*corners, size=(800, 800)))
    tracemalloc.start()
    arrays, fates = chunk.targets(0), fate_table(chunk)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 60e6
    assert all(np.isfinite(array).all() for array in arrays.values())
    assert {"trained"} <= set(fates.fate) <= {"trained", "displaced", "unmatched"}


def test_a_hundred_objects_are_assigned_in_under_5_mb():
    chunk = chunk_of({"type": "rpn_fpn"}, image(*crowded(100), size=(1067, 800)))
    tracemalloc.start()
    assert len(chunk.assignments["rpn_fpn"].matches) > 100
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5e6


@each_kind
def test_levels_and_values_describe_the_matched_anchors(kind):
    box = np.array([110, 90, 250, 230])
    chunk = chunk_of(unsampled({"type": kind}), image(box, size=(416, 352)))
    (encoder,), canvas, arrays = chunk.recipe.targets, chunk.canvas(0), chunk.targets(0)
    levels, overlaps = encoder.levels(canvas), []
    for _, *location in zip(*vars(chunk.assignments[kind].matches).values(), strict=True):
        overlaps.append(boxes.iou(levels[location[0]].boxes_at(*location[1:])[None], box)[0])
        values = encoder.values_at(arrays, canvas, Location(*location))
        assert [value for key, value in values.items() if "label" in key] == [1]
        assert all(value.shape == (4,) for key, value in values.items() if "label" not in key)
    assert max(overlaps) == pytest.approx(fate_table(chunk).best_iou[0], abs=1e-5)


@each_kind
def test_finer_and_fitted_anchors_suit_small_objects_better(kind):
    sides = np.random.default_rng(0).uniform(10, 14, (16, 2))
    centers = np.stack(np.meshgrid(*[np.arange(4) * 47 + 70] * 2), axis=-1).reshape(-1, 2)
    scene = image(*boxes.from_centers(centers, sides), size=(300, 300))

    def quality(changes):
        return fate_table(chunk_of({"type": kind} | changes, scene)).best_iou.mean()

    (encoder,) = chunk_of({"type": kind}, scene).recipe.targets
    fitted = encoder.fit_anchors(sides, lambda count: sides[:count])
    assert set(fitted) == set(encoder.anchor_parameters)
    assert min(quality(encoder.finer()), quality(fitted)) > quality({})


@pytest.mark.parametrize("kind", ["rpn_single", "rpn_fpn", "ssd_encode"])
def test_rescaled_anchors_cover_the_larger_input(kind):
    (encoder,) = chunk_of({"type": kind}, image()).recipe.targets
    side = 600 if kind == "ssd_encode" else 2600
    corner = image([side - 70, side - 70, side - 40, side - 40], size=(side, side))
    chunk = chunk_of({"type": kind} | encoder.rescaled(2), corner)
    finest = chunk.recipe.targets[0].levels(chunk.canvas(0))[0]
    assert finest.stride == pytest.approx(4 if kind == "rpn_fpn" else 16)
    assert fate_table(chunk).best_iou[0] > 0.3


@pytest.mark.parametrize(
    "kind", ["mx_anchor_targets", "torchvision_rpn", "retinanet", "ssd_encode"]
)
def test_predictions_for_another_grid_are_refused(kind):
    box = [20, 20, 150, 150]
    pipeline = encoding({"type": kind}, image(box, size=(320, 320)))
    other = {"type": kind} | ({"preset": "ssd300"} if kind == "ssd_encode" else {})
    predictions = encoding(other, image(box, size=(256, 256))).sample(0)
    with pytest.raises(SampleError, match="shapes"):
        pipeline.decode(predictions, pipeline.sample(0))


@pytest.mark.parametrize("kind", [*KINDS, "atss"])
@settings(max_examples=20)
@given(scene=images())
def test_best_iou_is_the_best_among_the_anchors_that_an_object_got(kind, scene):
    chunk = chunk_of({"type": kind}, scene)
    levels, best = chunk.recipe.targets[0].levels(chunk.canvas(0)), {}
    for number, level, *place in zip(*vars(chunk.assignments[kind].matches).values(), strict=True):
        iou = boxes.iou(levels[level].boxes_at(*place)[None], np.array(scene["boxes"][number]))[0]
        best[number] = max(best.get(number, 0), iou)
    found = fate_table(chunk).best_iou[list(best)]
    assert found.tolist() == pytest.approx(list(best.values()), abs=1e-4)


@pytest.mark.parametrize("name", ["tensorpack-fpn", "torchvision-retinanet", "ssd300"])
def test_a_crowd_is_matched_as_its_objects_are_in_smaller_company(name, monkeypatch):
    rng = np.random.default_rng(0)
    corners = rng.integers(0, 200, (1200, 2))
    scene = {
        "width": 256,
        "height": 256,
        "boxes": np.hstack([corners, corners + rng.integers(2, 24, (1200, 2))]),
    }
    made = Pipeline(dataset(scene, scene | {"boxes": scene["boxes"][:9]}), name)
    monkeypatch.setattr(labelling, "CROWD", 16)  # it tries only a few hundred anchors
    in_bands = fate_table(made.chunk([1, 0], batched=False)), made.chunk([0]).targets(0)
    for module in iou, bipartite, labelling:
        monkeypatch.setattr(module, "CROWD", 10**9)
    assert in_bands[0].equals(fate_table(made.chunk([1, 0], batched=False)))
    np.testing.assert_equal(in_bands[1], made.chunk([0]).targets(0))
