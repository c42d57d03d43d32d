"""The Coverage page, without a browser."""

import json
import threading

import pytest

from inspector import Pipeline, Recipe, coverage, open_dataset
from inspector.analysis.estimate import Estimate
from inspector.analysis.summary import CANDIDATES_NOTE, GROUPINGS, Summary
from inspector.pipeline.links import Address, DatasetArguments
from inspector.ui.state import scans
from tests.ui.support import AWKWARD, captions, drawn, open_page, settled, write_coco

CROWDED = Recipe({"targets": [{"type": "yolo_targets", "max_boxes": 1}]})


@pytest.fixture(scope="module")
def app():
    return open_page("coverage")


@pytest.fixture
def visit(app, samples):
    def visit(recipe, data="scenes", **options):
        recipe = Recipe.load(recipe) if isinstance(recipe, str) else recipe
        app.query_params = (
            Address(DatasetArguments((str(samples / data),)), recipe).query() | options
        )
        settled(app.run())
        assert not app.error
        return app

    return visit


@pytest.fixture(scope="module")
def yolo(samples):
    pipeline = Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3")
    return Summary(pipeline, coverage(pipeline, epochs=3))


def click(app, key):
    return settled(app.button(key).click().run())


def said(app):
    return "\n".join(own.value for own in (*app.header, *app.caption, *app.markdown, *app.info))


@pytest.mark.parametrize("preset", ["lanenet", "ssd300", "yolov8"])
def test_a_preset_has_the_librarys_totals_and_pictures(visit, samples, preset):
    folder = "lanes" if "lanenet" in preset else "signs" if "text" in preset else "scenes"
    pipeline = Pipeline(open_dataset(samples / folder), preset)
    summary = Summary(pipeline, coverage(pipeline))
    app = visit(preset, folder, tab="Breakdown")
    assert app.header[0].value.startswith(f"Lost: {summary.totals.lost:,} of")
    assert app.dataframe[0].value["objects"].sum() == summary.totals.objects
    assert all(tile["picture"]["file"] for tile in drawn(app)["tiles"]) and captions(app)
    assert (CANDIDATES_NOTE in said(app)) == summary.candidates_only


def test_a_candidate_is_never_called_trained(visit):
    app = visit("yolov8", pick=["fate", "candidate"])
    assert {caption.split(" · ")[1] for caption in captions(app)} == {"candidate"}
    assert not [button for button in app.button if button.key == "fate-trained"]
    assert "trained_share" not in visit("yolov8", tab="Breakdown").dataframe[0].value


def test_counts_lead_to_their_objects_with_reasons(visit, yolo):
    app = visit("paddle-yolov3", epochs="3")
    counts = {"never trained": yolo.totals.never_trained}
    counts["sometimes lost"] = yolo.totals.sometimes_lost
    for outcome, count in counts.items():
        assert click(app, f"outcome-{outcome}").button("browse-cases").label == f"{count} objects"
    notes = [tile["note"] for tile in drawn(click(app, "fate-displaced"))["tiles"]]
    assert notes and all("same cell and anchor as object" in note for note in notes)


def test_what_is_cropped_away_is_counted_apart(visit):
    app = click(visit("yolov5"), "fate-cropped away")
    assert all("original image" in tile["note"] for tile in drawn(app)["tiles"])


def test_what_is_cropped_away_does_not_swamp_the_charts(visit):
    def dropped(app):
        traces = json.loads(app.get("plotly_chart")[1].proto.spec)["data"]
        return next(trace["x"] for trace in traces if trace["name"] == "dropped")

    app = visit("yolov5", tab="Size and shape", measure="Size in the image")
    count = int(app.button("fate-dropped").label.split("**")[1])
    assert 0 < len(dropped(app)) <= count  # a box with no area has no point
    app = visit("yolov5", tab="Breakdown", by=GROUPINGS["split"])
    assert sum(dropped(app)) == count
    assert "swell" not in app.dataframe[0].value  # nothing turns, so it would be all ones


def test_warnings_lead_to_their_words(visit):
    app = visit("tensorpack-text", "signs", pick=["flag", "top and bottom swapped"])
    assert all("top and bottom swapped" in tile["note"] for tile in drawn(app)["tiles"])
    assert [shape["kind"] for shape in drawn(app)["tiles"][0]["shapes"]] == ["outline"]


@pytest.mark.parametrize("title", GROUPINGS.values())
def test_every_breakdown_accounts_for_the_losses(visit, yolo, title):
    table = visit("paddle-yolov3", epochs="3", tab="Breakdown", by=title).dataframe[0].value
    assert table["never_trained"].sum() >= yolo.totals.never_trained


@pytest.mark.parametrize(
    "pick", [["fate"], ["group", "colour", "x"], ["area", "size", "a", "b", "c", "d"]]
)
def test_a_damaged_link_shows_the_lost_objects(visit, pick):
    app = visit("paddle-yolov3", tab="Size and shape", pick=pick, sheet="-3", epochs="0")
    assert "Lost" in app.subheader[0].value and captions(app)


def test_faithful_against_corrected_is_one_click(visit):
    app = visit("mindspore-ssd", tab="Compare")
    next(own for own in app.button if own.label == "Faithful against corrected").click()
    table = settled(app.run()).dataframe[0].value
    faithful = Pipeline(app.session_state["session"].data, Recipe.load("mindspore-ssd"))
    faithful = Pipeline(faithful.data, faithful.recipe.replace(faithful=True))
    assert table["Recipe"].tolist() == ["in use", "faithful"]
    assert table["Lost"][1] == f"{Summary(faithful, coverage(faithful)).totals.lost:,}"


def test_an_estimate_stands_until_the_scan_ends(visit, app, monkeypatch):
    go_on = threading.Event()

    def held_up(pipeline, epochs, on_estimate, **options):
        on_estimate(Estimate(0.03, 0.01, 0.06, images=20, total=60))
        go_on.wait(60)
        return coverage(pipeline, epochs)

    visit("atss-eval")
    monkeypatch.setattr(scans, "coverage", held_up)
    app.number_input("epochs").set_value(2).run()
    assert "Estimate: about 3.00% lost" in said(app) and "**1.00%** to **6.00%**" in said(app)
    go_on.set()
    assert settled(app.run()).header[0].value.startswith("Lost: ")


def test_names_stay_text_and_missing_images_are_no_obstacle(visit, tmp_path):
    labels = write_coco(tmp_path, ["first", *AWKWARD])
    (tmp_path / "a.png").unlink()
    app = visit(CROWDED, labels, tab="Breakdown")
    assert sorted(captions(app)) == sorted(f"{name} · over-capacity" for name in AWKWARD)
    assert "without pixels" in drawn(app)["tiles"][0]["note"]
    assert "<b>" not in app.get("plotly_chart")[1].proto.spec.replace("\\u003c", "<")


def test_a_dataset_without_objects_says_so(visit, tmp_path):
    assert "There is no object to train on" in said(visit(CROWDED, write_coco(tmp_path, [])))


def test_it_says_that_the_sidebars_epoch_does_not_move_the_scan():
    assert "starts at epoch 0" in " ".join(
        line.value for line in open_page("coverage", epoch="7").caption
    )
