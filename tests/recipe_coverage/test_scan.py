from itertools import pairwise

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from inspector import Dataset, InspectorError, Pipeline, Recipe, coverage, open_dataset, presets
from inspector.recipe_coverage import scan as scanning
from inspector.recipe_coverage.summary import GROUPINGS, Summary
from tests.support import pipeline

BOX = [10, 10, 40, 40]
DROP_SMALL = [{"type": "min_area", "area": 10}]


def image(*boxes, width=100, height=100):
    return {"width": width, "height": height, "boxes": boxes}


@pytest.fixture(scope="module")
def data_for(samples):
    scenes = open_dataset(samples / "scenes").select([0, 7, 18, 22, 37])
    signs = open_dataset(samples / "signs").select([3, 5])
    lanes = open_dataset(samples / "lanes").select([0, 4])
    return lambda preset: lanes if "lane" in preset else signs if "text" in preset else scenes


@pytest.mark.parametrize("faithful", [False, True], ids=["corrected", "faithful"])
@pytest.mark.parametrize("preset", presets())
def test_it_equals_the_trace_and_reads_no_image(data_for, preset, faithful, monkeypatch):
    bound = Pipeline(data_for(preset), Recipe.load(preset).replace(faithful=faithful), 5, "all")
    with monkeypatch.context() as patch:
        patch.setattr(Dataset, "read_image", lambda *_, **__: pytest.fail("read an image"))
        table = coverage(bound, epochs=2)
    assert set(table["object"]) == set(range(len(bound.data.boxes)))
    traces = [
        bound.trace(index, 1, copy).fates
        for index, copies in enumerate(bound.variants(1))
        for copy in range(copies)
    ]
    traced = pd.concat(traces).sort_values("encoder", kind="stable", ignore_index=True)
    scanned = table[table["epoch"] == 1].reset_index(drop=True)
    assert_frame_equal(scanned, traced[scanned.columns], check_exact=True)


def test_it_works_without_image_files(real):
    table = coverage(Pipeline(open_dataset(real / "coco-taco"), "tensorpack-fpn"))
    assert sorted(table["object"]) == list(range(4784))


@pytest.mark.parametrize(("size", "displaced"), [(640, 8), (416, 22), (320, 31)])
def test_objects_that_share_a_yolov3_slot_on_coco128(real, size, displaced):
    steps = [{"type": "letterbox", "size": size}]
    recipe = Recipe({"steps": steps, "targets": [{"type": "yolo_targets", "max_boxes": 100}]})
    bound = Pipeline(open_dataset(real / "coco128-boxes"), recipe)
    # The published figures letterbox without rounding to whole pixels.
    assert Summary(bound, coverage(bound)).fates["displaced"] == pytest.approx(displaced, abs=3)


def test_the_size_of_chunks_changes_nothing(samples, monkeypatch):
    recipe = Recipe.load("yolov5")
    recipe = recipe.replace(steps=[{"type": "tile", "size": 320}, *recipe.to_dict()["steps"]])
    bound = Pipeline(open_dataset(samples / "scenes").select(range(9)), recipe)
    whole = coverage(bound, 2)
    monkeypatch.setattr(scanning, "OBJECTS_A_CHUNK", 100)
    assert_frame_equal(coverage(bound, 2), whole, check_exact=True)


def test_chunks_are_bounded_by_objects_even_within_an_image(monkeypatch):
    crowded = image(*[[0, 0, 640, 640]] * 300, width=640, height=640)
    bound = pipeline(crowded, *[image()] * 900, steps=[{"type": "tile", "size": 128, "overlap": 0}])
    calls = []
    monkeypatch.setattr(scanning, "OBJECTS_A_CHUNK", 1000)
    coverage(bound, progress=lambda done, total: calls.append(done))
    assert calls[-1] == 25 + 900
    assert len(calls) >= 25 / 3  # three tiles fill a chunk
    assert max(after - before for before, after in pairwise(calls)) <= 500


def test_some_images_fare_as_they_do_in_the_whole(samples):
    bound = Pipeline(open_dataset(samples / "scenes"), "yolov5")
    whole = coverage(bound)
    part = whole[whole["sample"].isin([7, 30])].reset_index(drop=True)
    assert_frame_equal(coverage(bound, images=[30, 7]), part)
    with pytest.raises(InspectorError, match="must be rows of"):
        coverage(bound, images=[60])


def test_an_image_without_a_size_is_dropped_with_the_reason():
    table = coverage(pipeline(image(BOX), image(BOX, width=0, height=0)))
    assert table["fate"].tolist() == ["trained", "dropped"]
    assert "no declared size" in table["reason"][1]


def test_a_sample_that_crashes_the_origin_is_dropped_with_the_reason():
    images = image(BOX), image(BOX, [99, 10, 130, 40])
    targets = [{"type": "yolo_targets"}]
    steps = [{"type": "resize", "width": 96, "height": 96}]
    table = coverage(pipeline(*images, steps=steps, targets=targets, faithful=True))
    assert table["fate"].tolist() == ["trained", "dropped", "dropped"]
    assert table["reason"][1].startswith("its sample fails: yolo_targets")


@pytest.mark.parametrize("images", [[], [image()]], ids=["no image", "no object"])
def test_an_empty_dataset_gives_an_empty_table(images):
    bound = pipeline(*images, targets=[{"type": "rpn_fpn"}])
    summary = Summary(bound, coverage(bound, on_estimate=str))
    assert summary.table.dtypes.astype(str).equals(
        coverage(pipeline(image(BOX))).dtypes.astype(str)
    )
    assert (summary.totals.objects, summary.totals.lost_share) == (0, 0)
    tables = summary.causes(), summary.flags(), summary.outcomes.undertrained
    tables += tuple(map(summary.breakdown, GROUPINGS))
    assert all(table.empty for table in tables)


@pytest.mark.parametrize("epochs", [0, -1, 1.5, "2", 10**9])
def test_epochs_out_of_range_are_refused(epochs):
    with pytest.raises(InspectorError, match="from 1 to 1,000"):
        coverage(pipeline(image(BOX)), epochs)


def test_a_table_too_large_to_hold_is_refused_before_the_scan(monkeypatch):
    monkeypatch.setattr(scanning, "MAX_APPEARANCES", 5)
    bound = pipeline(image(BOX, BOX), image(BOX))
    with pytest.raises(InspectorError, match="about 6 appearances"):
        coverage(bound, 2)
    assert len(coverage(bound, 2, images=[0])) == 4


def test_progress_counts_samples_and_can_cancel(monkeypatch):
    monkeypatch.setattr(scanning, "OBJECTS_A_CHUNK", 6)
    bound, calls = pipeline(*[image(BOX)] * 4), []
    coverage(bound, 2, progress=lambda *call: calls.append(call))
    assert calls == [(2, 8), (4, 8), (6, 8), (8, 8)]
    with pytest.raises(ZeroDivisionError):
        coverage(bound, progress=lambda done, total: 1 / 0)


def test_estimates_sharpen_to_the_exact_share_whatever_the_order_of_the_file(monkeypatch):
    monkeypatch.setattr(scanning, "OBJECTS_A_CHUNK", 900)
    bound = pipeline(*[image([1, 1, 2, 2])] * 300, *[image(BOX)] * 1200, steps=DROP_SMALL)
    estimates = []
    coverage(bound, on_estimate=estimates.append)
    first, *_, last = estimates
    assert first.share == pytest.approx(0.2, abs=0.08)
    assert "first 256 of 1,500 images" in str(first)
    assert (last.exact, last.share, str(last)) == (True, 0.2, "20.00% lost")


def test_a_scan_may_start_at_a_later_epoch():
    scene = {"width": 96, "height": 64, "boxes": [[5, 5, 20, 30], [60, 20, 90, 60]]}
    steps = [{"type": "tile", "size": 64, "epochs": [2, 9]}, {"type": "rotate"}]
    late = pipeline(scene, scene, steps=steps, targets=[{"type": "fcos"}])
    expected = coverage(late, 3).query("epoch >= 1").reset_index(drop=True)
    assert expected.groupby("epoch")["copy"].max().tolist() == [0, 1]
    assert_frame_equal(coverage(late, 2, first_epoch=1), expected)
