"""The Coverage page, without a browser."""

import json

import pytest

from inspector import Pipeline, Recipe, open_dataset
from inspector.links import Address, DatasetArguments
from inspector.recipe_coverage.outcomes import outcomes
from inspector.recipe_coverage.summary import GROUPINGS
from inspector.recipe_coverage.wording import headline
from tests.app.support import AWKWARD, captions, drawn, open_page, settled, write_coco

CROWDED = Recipe({"targets": [{"type": "yolo_targets", "max_boxes": 1}]})


@pytest.fixture(scope="module")
def app():
    return open_page("coverage", epochs="1")


@pytest.fixture
def visit(app, samples):
    def visit(recipe, data="scenes", **options):
        recipe = Recipe.load(recipe) if isinstance(recipe, str) else recipe
        source = DatasetArguments((str(samples / data),))
        app.query_params = Address(source, recipe).query() | {"epochs": "3"} | options
        settled(app.run())
        assert not app.error
        return app

    return visit


@pytest.fixture(scope="module")
def yolo(samples):
    return outcomes(Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3"), epochs=3)


def click(app, key):
    return settled(app.button(key).click().run())


def shown_count(app):
    return int(app.button("browse-cases").label.split()[0])


def test_it_opens_with_the_outcomes_of_the_recipes_whole_schedule(samples):
    recipe = Recipe.load("yolov8").replace(epochs=12)
    found = outcomes(Pipeline(open_dataset(samples / "scenes"), recipe))
    app = open_page("coverage", **Address(recipe=recipe).query())
    assert found.epochs == 12 and f"{app.header[0].value}." == headline(found)[0]
    assert not app.dataframe and all(tile["picture"]["file"] for tile in drawn(app)["tiles"])


def test_outcomes_and_causes_lead_to_their_objects(visit, yolo):
    app = visit("paddle-yolov3")
    assert shown_count(app) == yolo.counts.undertrained
    assert shown_count(click(app, "entry-never trained")) == yolo.counts.never_trained
    first = yolo.causes().iloc[0]
    assert shown_count(click(app, "entry-cause-never trained-0")) == first["objects"]
    assert first["example"] in drawn(app)["tiles"][0]["note"]


def test_the_chosen_splits_are_counted(visit, samples):
    data = open_dataset(samples / "defects")
    for splits in [], ["all"]:
        found = outcomes(Pipeline(data, CROWDED, splits=splits or None), epochs=3)
        app = visit(CROWDED, "defects", splits=splits)
        assert shown_count(app) == found.counts.undertrained
        assert any(found.pipeline.subset.note[1:] in line.value for line in app.caption)


def test_a_candidate_is_never_called_trained(visit):
    app = visit("yolov8", pick="weakest")
    assert {caption.split(" · ")[1] for caption in captions(app)} == {"candidate"}


def test_what_is_cropped_away_is_counted_apart(visit):
    app = click(visit("yolov5", tab="Fates"), "entry-cropped away")
    notes = [tile["note"] for tile in drawn(app)["tiles"]]
    assert notes and all("crop" in note or "left in view" in note for note in notes)


def test_warnings_lead_to_their_words(visit):
    app = visit("tensorpack-text", "signs", pick=["flag", "top and bottom swapped"])
    assert all("top and bottom swapped" in tile["note"] for tile in drawn(app)["tiles"])
    assert [shape["kind"] for shape in drawn(app)["tiles"][0]["shapes"]] == ["polyline"]


@pytest.mark.parametrize("by", ["class", "size", "split"])
def test_a_breakdown_and_its_chart_add_up(visit, yolo, by):
    app = visit("paddle-yolov3", tab="Breakdown", by=GROUPINGS[by])
    bars = json.loads(app.get("plotly_chart")[0].proto.spec)["data"]
    assert app.dataframe[0].value["never_trained"].sum() == yolo.counts.never_trained
    assert sum(sum(trace["x"]) for trace in bars) == yolo.counts.undertrained


@pytest.mark.parametrize("pick", [["fate"], ["group", "colour", "x"], ["area", "size", *"abcd"]])
def test_a_damaged_link_shows_the_undertrained(visit, yolo, pick):
    app = visit("paddle-yolov3", tab="Size and shape", pick=pick, coverage_page="-3")
    assert shown_count(app) == yolo.counts.undertrained


def test_faithful_against_corrected_is_one_click(visit):
    app = visit("mindspore-ssd", tab="Compare")
    next(button for button in app.button if button.label == "Faithful against corrected").click()
    table, session = settled(app.run()).dataframe[0].value, app.session_state["session"]
    faithful = outcomes(Pipeline(session.data, session.recipe.replace(faithful=True)), epochs=3)
    assert table["Recipe"].tolist() == ["in use", "faithful"]
    assert table["Never trained"][1] == f"{faithful.counts.never_trained:,}"


def test_names_stay_text_and_missing_images_are_no_obstacle(visit, tmp_path):
    labels = write_coco(tmp_path, ["first", *AWKWARD])
    (tmp_path / "a.png").unlink()
    app = visit(CROWDED, labels, tab="Breakdown")
    assert sorted(captions(app)) == sorted(f"{name} · never trained" for name in AWKWARD)
    assert "without pixels" in drawn(app)["tiles"][0]["note"]
    assert "<b>" not in app.get("plotly_chart")[0].proto.spec.replace("\\u003c", "<")


def test_an_object_that_is_in_no_sample_is_shown_on_its_image(tmp_path):
    paths = [write_coco(tmp_path / name, [name]) for name in ("kept", "unweighted")]
    recipe = CROWDED.replace(order={"weights": [1, 0]})
    app = open_page("coverage", data=paths, **Address(recipe=recipe).query())
    assert captions(app) == ["unweighted · never trained"]


def test_a_dataset_without_objects_says_so(visit, tmp_path):
    assert "no object" in visit(CROWDED, write_coco(tmp_path, [])).header[0].value


def test_what_a_suggestion_has_won_is_shown_as_won(visit):
    app = visit("paddle-yolov3", tab="Suggestions")
    regained = next(text.value for text in app.markdown if "regained" in text.value).split()[0]
    settled(next(button for button in app.button if button.label == "Apply").click().run())
    settled(next(b for b in app.button if b.label == "Compare with before").click().run())
    assert f"{regained.strip('*')} won" in app.segmented_control("view-moved").options


def test_the_command_of_an_applied_suggestion_stays_on_the_page(samples):
    app = open_page("coverage", data=str(samples / "run"), tab="Suggestions", epochs="7")
    in_use, suggested, *_ = (code.value for code in app.code if "yolo train" in code.value)
    settled(next(button for button in app.button if button.label == "Apply").click().run())
    assert app.code[0].value == suggested != in_use and "epochs=7" in suggested
