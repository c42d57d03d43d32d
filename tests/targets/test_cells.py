"""What holds for every one-stage encoder."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.common.errors import RecipeError, SampleError
from inspector.components.encoder import POSITIVE, Location
from inspector.pipeline import Recipe
from inspector.pipeline.fates import fate_table
from inspector.structures import boxes
from tests.support import pipeline
from tests.targets import dense_cells
from tests.targets.cell_support import (
    NUM_CLASSES,
    chunk_of,
    encoding,
    fates_of,
    image,
    images,
    locations,
)

TYPES = "yolo_targets", "yolov5", "yolov8", "fcos", "atss", "centernet"
every_encoder = pytest.mark.parametrize("encoder", [{"type": name} for name in TYPES], ids=TYPES)
some = settings(max_examples=40)


@pytest.mark.parametrize(
    ("encoder", "plain"),
    [
        ({"type": "yolov5"}, dense_cells.yolov5),
        ({"type": "yolov8"}, dense_cells.yolov8),
        ({"type": "yolov8", "rule": "ultralytics-8.4"}, lambda s: dense_cells.yolov8(s, 16)),
        ({"type": "fcos"}, dense_cells.fcos),
        ({"type": "atss"}, dense_cells.atss),
        ({"type": "atss", "topk": 20}, lambda scene: dense_cells.atss(scene, 20)),
    ],
    ids=["yolov5", "yolov8.3", "yolov8.4", "fcos", "atss", "atss-20"],
)
@some
@given(scene=images())
def test_locations_equal_a_search_of_every_cell(encoder, plain, scene):
    assert locations(chunk_of(encoder, scene)) == plain(scene)


@given(images(), st.sampled_from([1, 0.5, 0.1]), st.booleans())
def test_yolov3_equals_filling_one_object_at_a_time(scene, iou_thresh, faithful):
    encoder = {"type": "yolo_targets", "iou_thresh": iou_thresh, "max_boxes": 9}
    chunk = chunk_of(encoder, scene, faithful=faithful)
    try:
        expected = dense_cells.yolov3(scene, NUM_CLASSES, iou_thresh, 9, faithful)
    except IndexError:
        assert "Y2" in chunk.failures[0]
    else:
        assert_holds(chunk.targets(0), expected)


@some
@given(images(), st.booleans())
def test_centernet_equals_drawing_on_the_whole_map(scene, faithful):
    chunk = chunk_of({"type": "centernet", "max_objects": 9}, scene, faithful=faithful)
    assert_holds(chunk.targets(0), dense_cells.centernet(scene, NUM_CLASSES, 9, faithful))


@every_encoder
@settings(max_examples=10)
@given(scenes=st.lists(images(), min_size=2, max_size=4))
def test_a_chunk_equals_its_images_one_at_a_time(encoder, scenes):
    source = encoding(encoder, *scenes)
    together = source.chunk(range(len(scenes)), batched=False)
    alone = [source.chunk([index]) for index in range(len(scenes))]
    for position, chunk in enumerate(alone):
        assert_holds(together.targets(position), chunk.targets(0))
    fates = pd.concat(map(fate_table, alone), ignore_index=True)
    pd.testing.assert_frame_equal(fate_table(together), fates)


@every_encoder
@some
@given(scene=images())
def test_decoding_returns_the_trained_objects_and_no_lost_one(encoder, scene):
    chunk = chunk_of(encoder, scene)
    fates, returned, shapes = fate_table(chunk), *decoded_objects(chunk)
    learned = fates["fate"].isin(["trained", "candidate"]).to_numpy()
    assert returned[learned].any(axis=1).all()
    assert not returned[~learned][:, ~returned[learned].any(axis=0)].any()
    assert (~returned.any(axis=0)).sum() == (fates["fate"] == "corrupted").sum()
    assert (shapes.scores == 1).all()
    assert (fates["reason"][~learned] != "").all()
    assert (fates["by"].notna() == fates["fate"].isin(["displaced", "corrupted"])).all()


@given(images())
def test_faithful_yolov3_calls_an_object_corrupted_exactly_when_a_slot_misleads(scene):
    chunk = chunk_of({"type": "yolo_targets", "iou_thresh": 0.4}, scene, faithful=True)
    if chunk.failures:
        return
    arrays, misleading = chunk.targets(0), set()
    for number, level, row, column, anchor in locations(chunk):
        slot = arrays[f"target{level}"][anchor, :, row, column]
        center = (slot[:2] + np.array([column, row])) / arrays[f"target{level}"].shape[:1:-1]
        in_place = np.allclose(center, arrays["gt_bbox"][number, :2], atol=1e-4)
        if not in_place or np.flatnonzero(slot[6:]).tolist() != [scene["classes"][number]]:
            misleading.add(number)
    fates = fate_table(chunk)
    corrupted = fates[fates["fate"] == "corrupted"]
    assert misleading <= set(corrupted["object"])
    assert misleading >= set(corrupted["object"][~corrupted["reason"].str.contains("Y1")])


@every_encoder
def test_awkward_boxes_give_finite_arrays_and_a_stated_fate(encoder):
    no_area = [
        [9, 9, 9, 9],
        [9, 9, 9, 90],
        [90, 90, 20, 20],
        [90, 20, 20, 90],
        [0, 0, 1e-60, 1e-60],
    ]
    absurd = [[-1e9, -1e9, 1e9, 1e9], [0, 0, 1e9, 5]]  # the most a dataset holds, then doubled
    others = [
        [-900, -900, -800, -800],
        [300, 20, 400, 90],
        [-1e8, -1e8, 1e8, 1e8],
        [0, 0, 1e-9, 99],
    ]
    scenes = image(*no_area, *absurd, *others), image(), image([0, 0, 3, 1], size=(3, 1))
    doubling = {"type": "rescale", "scale": [2, 2]}
    chunk = pipeline(*scenes, steps=[doubling], targets=[encoder]).chunk(range(3), batched=False)
    for position in range(len(chunk)):
        arrays = chunk.targets(position)
        assert all(np.isfinite(array).all() for array in arrays.values())
        shapes = chunk.recipe.targets[0].decode(arrays, chunk.canvas(position), 0.5)
        assert np.isfinite(shapes.boxes).all()
    fates = fate_table(chunk)
    assert (fates["fate"][:7] == "unmatched").all()
    assert fates["reason"][:5].str.endswith("it has no area").all()
    assert fates["reason"][5:7].str.contains("not within").all()
    assert ((fates["positives"] > 0) | (fates["reason"] != "")).all()


@every_encoder
def test_five_thousand_objects_in_one_image(encoder):
    rng = np.random.default_rng(0)
    corners = boxes.from_centers(rng.uniform(0, 800, (5000, 2)), rng.uniform(2, 400, (5000, 2)))
    chunk = chunk_of(encoder, image(*corners, size=(800, 800)))
    tracemalloc.start()
    arrays, fates = chunk.targets(0), fate_table(chunk)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40e6
    assert all(np.isfinite(array).all() for array in arrays.values())
    assert ((fates["positives"] > 0) | (fates["reason"] != "")).all()
    capacity = {"yolo_targets": 50, "centernet": 128}.get(encoder["type"], 5000)
    assert (fates["fate"] == "over-capacity").sum() == 5000 - capacity


@every_encoder
def test_a_skipped_crowd_leaves_no_trace_in_the_arrays(encoder):
    crowd, person = [20, 20, 200, 200], [50, 50, 110, 150]
    scenes = image(crowd, person, is_crowd=[1, 0]), image(person)
    chunk = chunk_of(encoder | {"skip_crowds": True}, *scenes)
    assert_holds(chunk.targets(0) | {"index": 1}, chunk.targets(1))
    assert fate_table(chunk)["fate"][0] == "ignored"
    assert fates_of(encoder | {"skip_crowds": False}, scenes[0])["positives"][0] > 0


@every_encoder
def test_levels_label_maps_and_values_agree_with_the_matches(encoder):
    trace = encoding(encoder, image([100, 40, 160, 130], size=(320, 200))).trace(0)
    name, matches = encoder["type"], trace.assignment[encoder["type"]]
    maps, levels = trace.label_maps(name), trace.levels(name)
    assert [labels.shape for labels in maps] == [level.shape for level in levels]
    assert sum((labels == POSITIVE).sum() for labels in maps) == len(matches) > 0
    level, row, column, anchor = at = Location(*min(locations(trace.chunk))[1:])
    assert maps[level][row, column, anchor] == POSITIVE
    assert 100 < levels[level].xs[column] < 160 and 40 < levels[level].ys[row] < 130
    assert all(
        np.any(values) for key, values in trace.values_at(name, at).items() if key != "gt_labels"
    )
    assert not any(map(np.any, trace.values_at(name, Location(level, 0, 0, 0)).values()))


@every_encoder
def test_a_finer_level_regains_small_objects(encoder):
    scene = image(
        [8, 8, 11, 14], [13, 8, 16, 14], [40, 9, 42, 12], [42, 9, 44, 12], [73, 9, 79, 15]
    )
    finer = Recipe({"targets": [encoder]}).targets[0].finer()
    before, after = (fates_of(e, scene)["positives"] > 0 for e in (encoder, encoder | finer))
    assert after.sum() > before.sum()


@pytest.mark.parametrize("name", ["yolo_targets", "yolov5", "centernet"])
def test_a_class_beyond_num_classes_fails_its_sample_alone(name):
    scenes = (image([20, 20, 90, 90], classes=[label]) for label in (1, 2))
    source = encoding({"type": name, "num_classes": 2}, *scenes)
    assert list(source.chunk([0, 1]).failures) == [1]
    with pytest.raises(SampleError, match=r"object 1 has class 2 .* `num_classes` is 2"):
        source.sample(1)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [
        ({"type": "yolo_targets", "strides": [32, 16]}, "as many"),
        ({"type": "yolov5", "anchors": [[9, 9]]}, "numbered 0 to 0"),
        ({"type": "yolov5", "anchor_masks": [[0, 0]], "strides": [8]}, "twice"),
        ({"type": "fcos", "strides": [16, 8]}, "ascend"),
        ({"type": "yolov8", "strides": []}, "strides"),
    ],
)
def test_parameters_that_do_not_fit_together_are_refused(encoder, message):
    with pytest.raises(RecipeError, match=message):
        Recipe({"targets": [encoder]})


def assert_holds(arrays, expected):
    for key, values in expected.items():
        np.testing.assert_allclose(arrays[key], values, atol=1e-5, rtol=1e-6, err_msg=key)


def decoded_objects(chunk):
    """(objects, shapes) whether that shape is that object, and the shapes."""
    encoder, objects = chunk.recipe.targets[0], chunk.scenes.objects
    shapes = encoder.decode(chunk.targets(0), chunk.canvas(0), 0.5)
    corners = objects.boxes
    if encoder.type == "centernet":
        corners = boxes.clip(corners, chunk.scenes.canvas[0])
    same = (np.abs(corners[:, None] - shapes.boxes) < 0.01).all(axis=2)
    return same & (objects.classes[:, None] == shapes.classes), shapes
