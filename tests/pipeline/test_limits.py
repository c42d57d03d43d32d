"""Legal recipes and numbers that would wrap round, overflow or never end."""

import numpy as np
import pandas as pd
import pytest

from inspector import InspectorError, Recipe, coverage
from tests.support import pipeline

RING = [[5, 6], [40, 6], [40, 50], [5, 50]]
IMAGE = {"width": 64, "height": 96, "segmentation": [[RING]]}
TURN = [{"type": "rotate"}]


def test_nested_collages_are_refused():
    Recipe({"steps": [{"type": "mosaic"}, {"type": "mosaic"}, {"type": "mixup"}]})
    with pytest.raises(InspectorError, match=r"steps\[5\] \(mixup\).* 64 images"):
        Recipe({"steps": [{"type": "mixup"}] * 64})


@pytest.mark.parametrize(
    "steps", [[{"type": "mirrored_copy"}] * 64, [{"type": "tile", "size": 32, "overlap": 0.9}]]
)
def test_too_many_variants_are_refused(steps):
    with pytest.raises(InspectorError, match="samples an epoch"):
        pipeline(*[{"width": 16000, "height": 16000}] * 2, steps=steps).variants()


@pytest.mark.parametrize(
    ("images", "recipe"),
    [
        ([IMAGE], {"steps": [{"type": "scale_jitter", "size": 4096, "scale": [8, 8]}]}),
        (
            [{"width": 20000, "height": 3}, {"width": 3, "height": 20000}],
            {"batch": [{"type": "pad"}]},
        ),
        ([{"width": 2**24, "height": 2**24}], {}),
    ],
)
def test_no_huge_picture_is_made_on_the_way(images, recipe):
    failures = pipeline(*images, **recipe).chunk(range(len(images))).failures
    assert "larger than the limit" in failures[0]


def test_a_huge_image_can_be_judged_at_a_smaller_size():
    huge = {"width": 30000, "height": 30000, "boxes": [[0, 0, 9000, 9000]]}
    made = pipeline(huge, steps=[{"type": "flip"}, {"type": "resize"}])
    assert coverage(made)["fate"].tolist() == ["trained"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "steps",
    [
        [{"type": "relative_coords"}] * 30,
        [{"type": "object_crop", "width": 1, "height": 1}, {"type": "resize"}] * 20,
    ],
)
def test_coordinates_never_overflow(steps):
    made = pipeline(IMAGE, steps=steps, targets=[{"type": "point_targets"}])
    with pytest.raises(InspectorError, match="coordinate past the limit"):
        made.sample(0)
    assert coverage(made)["fate"].tolist() == ["dropped"]


def test_masks_past_the_limit_are_refused():
    crowded = IMAGE | {"segmentation": [[RING]] * 200}
    steps = [{"type": "resize", "width": 16000, "height": 16000}]
    made = pipeline(crowded, steps=steps, targets=[{"type": "packed_masks"}])
    assert "masks are over the limit" in made.chunk([0]).failures[0]


def test_a_mosaic_of_images_without_sizes_says_so():
    with pytest.raises(InspectorError, match="no declared size"):
        pipeline({"width": 0, "height": 0}, steps=[{"type": "mosaic"}]).sample(0)


def test_any_whole_number_is_a_seed_of_its_own():
    seeds = [0, -1, 2**64 - 1, 2**64, 2**200]
    pipelines = [pipeline(IMAGE, steps=TURN, seed=seed) for seed in seeds]
    assert [made.seed for made in pipelines] == seeds
    assert len({made.trace(0).draws["rotate"]["angle"] for made in pipelines}) == len(seeds)


@pytest.mark.parametrize(
    "indices",
    [
        pd.Series([1, 0], index=[5, 7], dtype="Int64"),
        pd.Series([1, 0], dtype=object),
        np.array([1, 0], np.uint64),
        [np.uint64(1), np.int64(0)],
        (index for index in (1, 0)),
    ],
)
def test_whole_numbers_of_any_kind_are_indices(indices):
    assert pipeline(IMAGE, IMAGE).batch(indices)["index"].tolist() == [1, 0]


@pytest.mark.parametrize(
    "arguments",
    [
        {"index": 2**64 - 1},
        {"index": True},
        {"index": [0, 0]},
        {"index": pd.NA},
        {"epoch": 2**31},
        {"epoch": [1, 2]},
        {"epoch": []},
        {"copy": 2**32},
        {"copy": 2**70},
        {"copy": "1"},
    ],
)
@pytest.mark.parametrize("method", ["sample", "trace"])
def test_a_number_that_cannot_be_meant_is_refused(method, arguments):
    with pytest.raises(InspectorError, match="must be"):
        getattr(pipeline(IMAGE), method)(**{"index": 0} | arguments)


@pytest.mark.parametrize("kind", ["atss", "fcos", "yolov8"])
def test_too_many_points_fail_the_sample_before_any_is_listed(kind):
    scenes = ({"width": side, "height": side, "boxes": [[0, 0, side, side]]} for side in (4096, 64))
    made = pipeline(*scenes, targets=[{"type": kind, "strides": [1, 2, 4, 8, 16]}])
    chunk = made.chunk([0, 1], batched=False)
    assert list(chunk.failures) == [0] and "10,000,000" in chunk.failures[0]
    assert len(chunk.assignments[kind].matches) < 64 * 64 * 2


@pytest.mark.parametrize(
    ("classes", "batch", "named"), [(12_000, 32, "a batch of 32"), (99_000, 1, "99,000 classes")]
)
def test_heat_maps_that_would_not_fit_are_refused_from_their_sizes(classes, batch, named):
    scene = {"width": 512, "height": 512, "boxes": [[9, 9, 99, 99]]}
    made = pipeline(scene, num_classes=classes, targets=[{"type": "centernet"}])
    with pytest.raises(InspectorError, match=f"{named}.* GiB"):
        made.batch([0] * batch)
