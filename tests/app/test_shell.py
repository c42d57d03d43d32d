import shutil

import cv2
import numpy as np
import pytest

from inspector import Pipeline, Recipe, open_dataset
from inspector.app import launch
from inspector.app.state import opened
from inspector.app.state.drafts import Draft
from inspector.links import Address, DatasetArguments
from tests.app.support import drawn, open_page, write_coco


def errors(app):
    return " ".join(error.value for error in app.error)


def test_with_nothing_named_it_shows_the_samples(samples):
    assert open_page().session_state["session"].source.path == (str(samples / "scenes"),)


@pytest.mark.parametrize(
    ("name", "recipe"),
    [("scenes", "tensorpack-fpn"), ("signs", "tensorpack-text"), ("lanes", "lanenet")],
)
def test_the_first_recipe_suits_the_dataset(samples, name, recipe):
    assert open_page("augment", data=str(samples / name)).selectbox("recipe").value == recipe


def test_an_edited_recipe_stays_on_offer_while_a_preset_is_tried(samples):
    edited = Recipe.load("atss").replace(steps=[{"type": "flip", "p": 1}])
    app = open_page(
        "augment", **Address(DatasetArguments((str(samples / "scenes"),)), edited).query()
    )
    app.selectbox("recipe").select("ssd300").run()
    assert app.session_state["session"].recipe == Recipe.load("ssd300")
    app.selectbox("recipe").select("atss (edited)").run()
    assert app.session_state["session"].recipe == edited


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"data": "/nowhere/labels.json"}, "/nowhere/labels.json"),
        ({"image": "-3"}, "link is damaged"),
        ({"recipe": "mine.yaml"}, "none such"),
        ({"recipe": "atss", "edits": "AAAA"}, "recipe is damaged"),
    ],
)
def test_a_bad_link_gets_a_message(query, message):
    assert message in errors(open_page("overview", **query))


def test_rows_past_the_end_of_the_dataset_are_dropped_from_a_link():
    app = open_page("browse", view="image", image="999999", object="999999")
    assert app.session_state["session"].place.image == 0
    assert drawn(app)["selected"] is None


def test_a_label_file_that_changes_is_read_again(tmp_path):
    app = open_page(data=write_coco(tmp_path, ["cat"]))
    write_coco(tmp_path, ["cat", "dog"])
    assert app.run().session_state["session"].data.class_names == ["cat", "dog"]


@pytest.fixture
def rooted(tmp_path, monkeypatch):
    """A root with a dataset inside, one outside that was opened before, and a link to that."""
    write_coco(tmp_path / "root" / "inside", ["public"])
    open_page(data=write_coco(tmp_path / "outside", ["private"]))
    (tmp_path / "root" / "link").symlink_to(tmp_path / "outside")
    monkeypatch.setenv(launch.ROOT_VARIABLE, str(tmp_path / "root"))
    return tmp_path


@pytest.mark.parametrize("path", ["outside", "root/link", "root/../outside/labels.json"])
def test_a_link_opens_nothing_outside_the_root(rooted, path):
    app = open_page(data=str(rooted / path))
    assert "outside the allowed folder" in errors(app)
    assert not app.session_state["session"].has_data


def test_samples_and_recent_datasets_obey_the_root(rooted):
    open_page(data=str(rooted / "root" / "inside"))
    assert [source.path for source in opened.recent()] == [(str(rooted / "root" / "inside"),)]
    assert not launch.samples()


def test_a_typed_path_starts_at_the_root(rooted):
    app = open_page()
    for typed, classes in ("../outside", None), ("inside", ["public"]):
        next(box for box in app.text_input if box.label == "Dataset").set_value(typed)
        next(button for button in app.button if button.label == "Open").click().run()
        session = app.session_state["session"]
        assert (session.data.class_names if session.has_data else None) == classes


@pytest.mark.parametrize("damage", [{"recipe": "atss", "edits": "eNoLyc8"}, {"image": "x"}])
def test_a_damaged_link_still_opens_its_own_dataset(tmp_path, damage):
    app = open_page(data=write_coco(tmp_path, ["cat"]), **damage)
    assert app.session_state["session"].data.class_names == ["cat"]
    assert "Only its dataset" in errors(app)


def test_the_sidebar_reads_a_folder_afresh(tmp_path):
    write_coco(tmp_path, ["cat"])
    app = open_page("browse", data=str(tmp_path))
    before = drawn(app)["tiles"][0]["picture"]["file"]
    write_coco(tmp_path, ["cat", "dog"])
    cv2.imwrite(str(tmp_path / "a.png"), np.full((100, 200, 3), 255, np.uint8))
    (tile,) = drawn(app.button("reread").click().run())["tiles"]
    assert tile["note"] == "2 objects" and tile["picture"]["file"] != before


def opening(app, path):
    app.text_input[0].set_value(str(path))
    (button,) = (button for button in app.button if button.label == "Open")
    return button.click().run().session_state["session"]


def test_a_runs_recipe_comes_and_goes_with_its_dataset(samples, tmp_path):
    refused = shutil.copytree(samples / "run", tmp_path / "refused")
    (refused / "args.yaml").write_text((refused / "args.yaml").read_text() + "\nimgsz: huge\n")
    app = open_page(data=str(samples / "scenes"), recipe="atss")
    assert opening(app, samples / "harbour").recipe.name == "atss"
    for other, preset in (samples / "scenes", "tensorpack-fpn"), (refused, "yolo11"):
        session = opening(app, samples / "run")
        assert session.recipe.name == "run run"
        session.revise("set epochs", Draft(session.recipe.replace(epochs=7)))
        assert opening(app, other).recipe.name == preset


@pytest.mark.parametrize("page", ["augment", "targets"])
def test_an_image_that_training_leaves_out_is_shown_as_such(samples, page):
    pipeline = Pipeline(open_dataset(samples / "run"), Recipe.load(samples / "run"))
    subset = pipeline.subset
    (refused,) = np.setdiff1d(subset.images, subset.usable)
    for image, cause in (subset.usable[0], ""), (refused, "refuses"), (23, "split 'val'"):
        app = open_page(page, data=str(samples / "run"), image=str(image))
        notes = [caption.value for caption in app.caption if "leaves this image" in caption.value]
        assert [cause in note for note in notes] == [True] * bool(cause)
