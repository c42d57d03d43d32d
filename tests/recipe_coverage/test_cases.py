import numpy as np
import pytest

from inspector import Pipeline, coverage, open_dataset
from inspector.recipe_coverage import cases
from inspector.recipe_coverage.summary import GROUPINGS, Summary
from tests.support import pipeline


def summarised(bound, epochs=1):
    return Summary(bound, coverage(bound, epochs))


@pytest.fixture(scope="module")
def yolo(samples):
    return summarised(Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3"), epochs=3)


def test_each_count_has_that_many_objects_behind_it(yolo):
    for cause in yolo.causes().itertuples():
        found = cases.with_cause(yolo, cause.fate, cause.cause)
        assert len(found) == cause.objects and (found["fate"] == cause.fate).all()


@pytest.mark.parametrize("by", GROUPINGS)
def test_a_group_holds_its_objects_once_each_and_the_lost_first(yolo, by):
    for row in yolo.breakdown(by).itertuples():
        found = cases.in_group(yolo, by, row.group)
        assert found["object"].is_unique and found["lost"].is_monotonic_decreasing
        assert (found["fate"] != "ignored").sum() == row.objects
        assert found["lost"].any() == (row.lost_share > 0)


def test_the_weakest_are_not_lost_and_have_the_lowest_iou_first(yolo):
    found, seen = cases.weakest(yolo), yolo.appearances
    assert set(found["fate"]) == {"trained"} and found["object"].is_unique
    assert found["best_iou"].is_monotonic_increasing
    assert found["best_iou"].iloc[0] == seen["best_iou"][seen["fate"] == "trained"].min()


def test_a_warning_leads_to_its_objects(samples):
    text = summarised(Pipeline(open_dataset(samples / "signs"), "tensorpack-text"))
    assert len(text.flags())
    for flag in text.flags().itertuples():
        found = cases.with_flag(text, flag.flag)
        assert len(found) == flag.objects
        assert found["image"].tolist() == text.pipeline.data.image_of[found["object"]].tolist()


def test_an_area_of_the_plot_includes_its_edges():
    boxes = [[0, 0, 10, 10], [0, 0, 40, 10], [0, 0, 10, 40], [0, 0, 50, 50]]
    summary = summarised(pipeline({"width": 64, "height": 64, "boxes": boxes}))
    assert cases.within(summary, "size", (10, 20), (1, 4))["object"].tolist() == [0, 1]


def test_the_plot_thins_only_the_common_fates(yolo):
    drawn = cases.plotted(yolo, "size", most=100)["fate"].value_counts()
    assert drawn.to_dict() == {fate: min(count, 100) for fate, count in yolo.fates.items()}


def test_the_plot_leaves_out_what_a_logarithm_cannot_take():
    boxes = [[0, 0, 10, 10], [5, 5, 5, 20], [5, 5, 20, 5]]
    summary = summarised(pipeline({"width": 64, "height": 64, "boxes": boxes}))
    np.testing.assert_array_equal(cases.plotted(summary, "size", 10)["object"], [0])
