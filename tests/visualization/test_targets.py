import numpy as np
import pytest

from inspector.components.encoder import Location
from inspector.datasets import open_dataset
from inspector.pipeline import Pipeline
from inspector.structures import boxes
from inspector.visualization import arrays, stages, targets
from inspector.visualization.labels import stage_overlay
from inspector.visualization.locations import Locations, written
from inspector.visualization.overlay import Points, Polyline, Text
from tests.support import pipeline

# The first two share a cell and an anchor, and the later one takes it.
IMAGE = {"width": 64, "height": 64, "boxes": [[2, 2, 20, 20], [4, 4, 20, 20], [36, 4, 60, 60]]}
YOLO = {
    "type": "yolo_targets",
    "anchors": [[16, 16], [24, 56]],
    "anchor_masks": [[0, 1]],
    "strides": [32],
}


def locations(image=IMAGE, encoder=YOLO, **recipe):
    return Locations(pipeline(image, targets=[encoder], **recipe).trace(0), encoder["type"])


def layer(overlay, name, kind):
    return [shape for shape in overlay.shapes if shape.layer == name and isinstance(shape, kind)]


def test_positives_are_marked_at_their_cells():
    (marks,) = layer(targets.location_overlay(locations(), [0]), "Positive", Points)
    assert marks.points.tolist() == [[16, 16], [48, 48]]
    assert marks.hover[0] == "stride 32 · row 0, column 0, anchor 0 · object 1"


def test_a_displaced_object_is_tagged_and_its_nearest_miss_names_the_taker():
    found = locations()
    (tag,) = layer(targets.fate_overlay(found), targets.LOST, Text)
    assert (tag.object, tag.text) == (0, "0 · displaced")
    nearest = found.table(found.near_misses(0), at=0).iloc[0]
    assert (nearest["label"], nearest["objects"]) == ("positive", "1")
    assert nearest["iou"] == pytest.approx(144 / (324 + 256 - 144))


def test_heat_and_near_misses_agree_with_the_dense_matrix():
    found = locations(
        {"width": 200, "height": 150, "boxes": [[31, 40, 99, 87]]}, {"type": "retinanet"}
    )
    box, assigned, misses = found.trace.objects.boxes[0], found.of_object(0), []
    for number, level in enumerate(found.levels):
        places = [Location(number, *cell) for cell in np.ndindex(level.shape)]
        ious = boxes.iou(found.boxes(places), box)
        assert found.heat(number) == pytest.approx(ious.reshape(level.shape).max(axis=2))
        misses += [iou for place, iou in zip(places, ious, strict=True) if place not in assigned]
    found_ious = found.table(found.near_misses(0), at=0)["iou"]
    assert found_ious.tolist()[:6] == pytest.approx(sorted(misses, reverse=True)[:6])


def test_a_pixel_gives_its_cells_anchors_and_the_numbers_there():
    found = locations()
    assert found.at_pixel(60, 35, [0]) == [(0, 1, 1, 0), (0, 1, 1, 1)]
    assert found.numbers(Location(0, 1, 1, 1))["target0"].startswith("0.5, 0, ")


def test_a_long_array_is_written_without_its_zeros():
    assert written(np.eye(30)[7]) == "[7] 1, 29 zeros"


def test_sampling_leaves_a_fixed_number_of_anchors():
    found = locations(IMAGE | {"width": 256, "height": 256}, {"type": "rpn_fpn"})
    before, after = (found.counts(s)[["positive", "negative"]].sum().sum() for s in (False, True))
    assert found.subsamples and before > after == 256


def test_candidates_are_never_called_positive():
    found = locations(encoder={"type": "yolov8"})
    assert "Candidate" in targets.location_overlay(found, [0]).layers
    assert "positive" not in found.counts(sampled=False)


def test_what_was_displaced_does_not_come_back_from_the_arrays():
    trace = locations().trace
    table = arrays.agreement(trace, trace.decoded("yolo_targets"))
    assert table["iou"].tolist() == pytest.approx([256 / 324, 1, 1], abs=1e-5)


def test_a_word_shows_nine_numbered_points(samples):
    trace = Pipeline(open_dataset(samples / "signs"), "tensorpack-text").trace(0)
    overlay = arrays.decoded_overlay(trace, trace.decoded("point_targets"))
    words = layer(overlay, arrays.DECODED_POINTS, Points)
    assert {(len(word.points), word.numbered) for word in words} == {(9, True)}


def test_lane_maps_are_found_among_the_arrays(samples):
    trace = Pipeline(open_dataset(samples / "lanes"), "lanenet").trace(0)
    found, instance = arrays.maps(trace, "lane_maps"), trace.targets["instance"]
    assert list(found) == ["binary", "instance", "valid"]
    rasters = found["instance"].overlay().shapes
    painted = {raster.hover: np.count_nonzero(raster.pixels[..., 3]) for raster in rasters}
    assert painted == {f"value {v}": (instance == v).sum() for v in np.unique(instance)[1:]}
    y, x = np.argwhere(instance)[0]
    assert found["instance"].at(x + 0.5, y + 0.5) == instance[y, x]


def test_a_mosaics_sources_enclose_their_objects():
    images = [{"width": 32, "height": 32, "boxes": [[8, 8, 24, 24]]}] * 5
    trace = pipeline(*images, steps=[{"type": "mosaic", "size": 64}]).trace(0)
    overlay = stages.source_overlay(trace)
    frames = [shape.rings[0] for shape in layer(overlay, stages.SOURCES, Polyline)]
    names = [tag.text for tag in layer(overlay, stages.SOURCES, Text)]
    assert names == [f"{row}.png" for row in trace.objects.row]
    assert np.allclose([frame.mean(axis=0) for frame in frames], boxes.centers(trace.objects.boxes))


def test_the_picture_is_padded_to_the_canvas():
    trace = pipeline(IMAGE, batch=[{"type": "pad", "pad_to_stride": 100}]).trace(0)
    assert targets.canvas_picture(trace).shape == (100, 100, 3)


@pytest.fixture(scope="module")
def mosaics(samples):
    """Of so few images that most hold one twice."""
    few = Pipeline(open_dataset(samples / "scenes").select(images=[0, 1]), "yolov5")
    return [few.trace(0, epoch) for epoch in range(40)]


def test_a_sliver_of_a_mosaic_has_no_name(mosaics):
    slivers = 0
    for overlay in map(stages.source_overlay, mosaics):
        frames = layer(overlay, stages.SOURCES, Polyline)
        thin = sum(np.ptp(frame.rings[0], axis=0).min() <= 0.03 * 640 for frame in frames)
        assert len(layer(overlay, stages.SOURCES, Text)) == len(frames) - thin
        slivers += thin
    assert slivers


def test_an_object_that_is_lost_once_and_trained_once_is_tagged_only_where_lost(mosaics):
    twice = 0
    for trace in mosaics[:5]:
        found = Locations(trace, "yolov5")
        twice += len(set(trace.objects.row[found.lost]) & set(trace.objects.row[~found.lost]))
        tags = layer(targets.fate_overlay(found), targets.LOST, Text)
        assert len(tags) == (found.lost & trace.objects.kept).sum()
    assert twice


def test_a_thumbnail_draws_only_so_many_objects():
    overlay = stage_overlay(pipeline(IMAGE).trace(0), most=2)
    assert {shape.object for shape in overlay.shapes} == {0, 1}


def test_a_pose_recipe_shows_its_skeletons_beside_the_candidates(samples):
    data = open_dataset(samples / "poses")
    for preset, shown in ("yolo11-pose", True), ("yolo11", False):
        found = Locations(Pipeline(data, preset).trace(0), "yolov8")
        assert bool(layer(targets.fate_overlay(found), "Left keypoints", Points)) == shown


def test_a_cut_rotated_box_decodes_to_its_own_rectangle(samples):
    trace = Pipeline(open_dataset(samples / "harbour"), "yolo11-obb").trace(0)
    assert (trace.objects.visible[trace.objects.kept] < 0.9).any()
    assert trace.decoded("yolov8_obb").ious.max(axis=0).min() > 0.99
