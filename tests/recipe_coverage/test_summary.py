import pandas as pd
import pytest

from inspector import InspectorError, Pipeline, Recipe, coverage, open_dataset
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.comparison import changes, compare, faithful_and_corrected
from inspector.recipe_coverage.summary import GROUPINGS, Summary, summarize
from tests.support import pipeline

FINE, TWIN, SPECK = [10, 10, 50, 50], [11, 11, 51, 51], [70, 70, 72, 72]
TILES = {"type": "tile", "size": 100, "overlap": 0}


def summary_of(*boxes, epochs=1, width=96, height=96, extra=None, **recipe):
    bound = pipeline({"width": width, "height": height, "boxes": boxes} | (extra or {}), **recipe)
    return Summary(bound, coverage(bound, epochs))


@pytest.fixture(scope="module")
def mixed():
    """Object 0 always loses its slot to 1. Object 2 is dropped in two epochs of four."""
    return summary_of(
        FINE,
        TWIN,
        SPECK,
        [60, 5, 90, 30],
        extra={"classes": [0, 0, 1, 1], "is_crowd": [0, 0, 0, 1]},
        steps=[{"type": "min_area", "area": 10, "epochs": [1, 2]}],
        targets=[{"type": "yolo_targets", "skip_crowds": True}],
        epochs=4,
    )


def test_totals_count_objects_and_appearances(mixed):
    objects, totals = mixed.objects, mixed.totals
    assert objects["outcome"].tolist() == ["never trained", "trained", "weakly trained", "ignored"]
    assert objects["times_lost"].tolist() == [4, 0, 2, 0]
    assert objects.loc[2, ["fate", "epoch"]].tolist() == ["dropped", 1]
    assert (totals.objects, totals.never_trained, totals.sometimes_lost) == (3, 1, 1)
    assert (totals.appearances, totals.trained, totals.lost_share) == (12, 6, 0.5)


def test_a_breakdown_by_hand(mixed):
    columns = ["group", "objects", "never_trained", "displaced", "dropped", "ignored", "lost_share"]
    assert mixed.breakdown("class")[columns].to_numpy().tolist() == [
        ["0", 2, 1, 4, 0, 0, 0.5],
        ["1", 1, 0, 0, 2, 4, 0.5],
    ]
    assert mixed.breakdown("size")["group"].tolist() == ["under 4 px", "16–32 px", "32–64 px"]
    # A 40 px square has most in common with the 62 × 45 anchor.
    expected = (1600 / (62 * 45) + 1600 / (62 * 45)) / 2
    assert mixed.breakdown("class")["best_iou"][0] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("by", GROUPINGS)
def test_every_breakdown_adds_up(samples, by):
    bound = Pipeline(open_dataset(samples / "defects"), "yolov5")
    summary = Summary(bound, coverage(bound, 2))
    assert summary.breakdown(by)[list(summary.fates)].sum().to_dict() == summary.fates


def test_how_steps_shrank_cut_and_swelled_a_box():
    shrunk = summary_of(FINE, steps=[{"type": "resize", "width": 48, "height": 48}])
    assert shrunk.breakdown("input_size")[["group", "zoom"]].iloc[0].tolist() == ["16–32 px", 0.5]
    cut = summary_of([86, 10, 126, 50], steps=[{"type": "clip"}])
    assert cut.breakdown("visible")[["group", "visible"]].iloc[0].tolist() == ["25–50%", 0.25]
    turned = summary_of([40, 40, 56, 56], steps=[{"type": "rotate", "max_angle": 45}], epochs=20)
    assert 1.4 < turned.breakdown("class")["swell"][0] < 2


def test_what_a_random_crop_puts_out_of_view_is_no_loss():
    steps = [{"type": "mosaic", "size": 96}, {"type": "affine", "size": 96}]
    summary = summary_of(FINE, steps=steps, epochs=10)
    totals = summary.totals
    assert totals.out_of_view > 0
    assert totals.trained + totals.lost + totals.out_of_view == totals.appearances
    assert totals.lost_share == totals.lost / (totals.lost + totals.trained)
    assert summary.causes()["appearances"].sum() == totals.lost


def test_causes_group_reasons_that_differ_in_their_numbers():
    other, its_twin = [50, 50, 90, 90], [51, 51, 91, 91]
    causes = summary_of(FINE, TWIN, other, its_twin, targets=[{"type": "yolo_targets"}]).causes()
    assert causes.to_numpy().tolist() == [
        ["displaced", "same cell and anchor as object #", 2, 2, "same cell and anchor as object 1"]
    ]


def test_an_object_counts_once_with_its_best_tile():
    mostly_right, in_thirds = [90, 10, 130, 50], [5, 60, 295, 90]
    summary = summary_of(mostly_right, in_thirds, width=300, steps=[TILES])
    assert len(summary.table) == 5
    merged = summary.appearances[["object", "copy", "fate"]].to_numpy().tolist()
    assert merged == [[0, 1, "trained"], [1, 1, "dropped"]]
    assert summary.flags().to_numpy().tolist() == [["dropped but still visible", 4, 2]]


def test_mirrored_copies_and_what_a_mosaic_borrows_count_one_by_one():
    assert summary_of(FINE, steps=[{"type": "mirrored_copy"}]).totals.appearances == 2
    mosaic = {"type": "mosaic", "size": 100}
    assert summary_of(FINE, steps=[mosaic]).totals.appearances == 4
    # Each of two tiles holds the object, and borrows three more tiles.
    assert summary_of([60, 10, 140, 50], width=200, steps=[TILES, mosaic]).totals.appearances == 7


def test_an_appearance_is_lost_if_any_encoder_loses_it():
    targets = [{"type": "yolov5"}, {"type": "yolo_targets", "prefix": "v3_"}]
    together = summary_of(FINE, TWIN, [70, 70, 71, 71], targets=targets)
    assert together.appearances["fate"].tolist() == ["displaced", "trained", "unmatched"]
    alone = Summary(together.pipeline, together.table, "yolov5")
    assert alone.appearances["fate"].tolist() == ["trained", "trained", "unmatched"]
    with pytest.raises(InspectorError, match="choose from yolov5, v3_yolo_targets"):
        Summary(together.pipeline, together.table, "rpn")


@pytest.mark.parametrize("others", [[], [{"type": "yolov5", "prefix": "v5_"}]])
def test_a_candidate_is_never_called_trained(others):
    summary = summary_of(FINE, targets=[*others, {"type": "yolov8"}])
    assert (summary.totals.trained, summary.totals.candidates, summary.totals.lost) == (0, 1, 0)
    table = wording.breakdown_table(summary, "class")
    assert "Trained" not in table
    assert "Candidates" in table
    assert "predictions" in wording.headline(summary.outcomes)[-1]


def test_a_comparison_names_the_objects_won_and_lost():
    pole = [80, 2, 82.4, 94]
    before = summary_of(FINE, TWIN, pole, targets=[{"type": "yolo_targets"}])
    after = summary_of(FINE, TWIN, pole, targets=[{"type": "yolov5"}])
    moved = changes(before.outcomes, after.outcomes)[["change", "fate"]].reset_index()
    assert moved.to_numpy().tolist() == [[0, "won", "displaced"], [2, "lost", "unmatched"]]
    table = compare({"v3": before, "v5": after.outcomes})
    columns = ["recipe", "never_trained", "objects_won", "objects_lost"]
    assert table[columns].to_numpy().tolist() == [["v3", 1, 0, 0], ["v5", 1, 1, 1]]


def test_a_crowd_is_neither_won_nor_lost():
    def summary(skip):
        targets = [{"type": "yolo_targets", "skip_crowds": skip}]
        return summary_of(FINE, extra={"is_crowd": [1]}, targets=targets)

    ignoring, training = summary(True), summary(False)
    assert (ignoring.fates["ignored"], training.fates["trained"]) == (1, 1)
    assert changes(ignoring.outcomes, training.outcomes).empty
    assert changes(training.outcomes, ignoring.outcomes).empty


def test_different_datasets_are_not_compared():
    with pytest.raises(InspectorError, match="same dataset"):
        compare({"train": summary_of(FINE), "val": summary_of(SPECK)})


def test_encoders_are_paired_up_only_where_their_rows_agree():
    targets = [{"type": "yolov5"}, {"type": "yolo_targets", "prefix": "v3_"}]
    together = summary_of(FINE, TWIN, SPECK, targets=targets)
    bound, table = together.pipeline, together.table
    assert Summary(bound, table.sort_values("object")).totals == together.totals
    assert Summary(bound, table.query("object > 0")).totals.lost == 1
    for spoilt in table.query("fate == 'trained'"), table.sort_values("fate"):
        with pytest.raises(InspectorError, match="same appearances for each encoder"):
            repr(Summary(bound, spoilt))


def test_a_saved_table_is_read_again_from_parquet(mixed, tmp_path):
    mixed.table.to_parquet(tmp_path / "fates")
    assert Summary(mixed.pipeline, pd.read_parquet(tmp_path / "fates")).totals == mixed.totals
    for spoilt in mixed.table.astype({"fate": str}), mixed.table.drop(columns="zoom"):
        with pytest.raises(InspectorError, match="lacks columns or categories"):
            Summary(mixed.pipeline, spoilt)
    with pytest.raises(InspectorError, match="another dataset"):
        Summary(summary_of(FINE).pipeline, mixed.table)


def test_faithful_against_corrected_shows_what_the_mistakes_cost(samples):
    data, summaries = open_dataset(samples / "scenes"), {}
    for name, recipe in faithful_and_corrected(Recipe.load("mindspore-ssd")).items():
        bound = Pipeline(data, recipe)
        summaries[name] = summarize(bound, epochs=1)
    faithful, corrected = compare(summaries).to_dict("records")
    assert faithful["never_trained"] - corrected["never_trained"] > 30
    assert corrected["objects_won"] > 0


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (1e-6, "<0.01%"), (0.5, "50.00%"), (1 - 1e-6, ">99.99%")]
)
def test_a_share_is_never_rounded_to_none_or_all(share, text):
    assert wording.percent(share) == text
