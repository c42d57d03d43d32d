"""The Augment and Targets pages, without a browser."""

from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

from inspector import coverage
from inspector.datasets import open_dataset
from inspector.links import Address, DatasetArguments, Place
from inspector.loader.loader import Loader
from inspector.pipeline import Pipeline, Recipe
from inspector.visualization.locations import CANDIDATES_NOTE
from inspector.visualization.stages import shows_own_image
from tests.app.support import open_page, payload

ROOT = Path(__file__).parents[2]
# One for each way in which the pages draw targets: anchors, candidates, lanes and words.
KINDS = ["tensorpack-fpn", "yolov8", "lanenet", "tensorpack-text"]


@pytest.fixture(scope="module")
def app():
    return AppTest.from_file(ROOT / "tests" / "entry.py", default_timeout=60).run()


@pytest.fixture
def visit(app, samples):
    def visit(page, recipe, folder="scenes", place=None, **extras):
        recipe = Recipe.load(recipe) if isinstance(recipe, str) else recipe
        options = {name: [value] for name, value in extras.items()}
        address = Address(
            DatasetArguments((str(samples / folder),)), recipe, place or Place(), options
        )
        app.switch_page(f"../pages/{page}.py")
        app.query_params = address.query()
        app.run()
        assert not app.exception
        return app

    return visit


def drawn(app, name):
    """What the components of that name were given."""
    found = (each.proto for each in app.get("bidi_component"))
    return [payload(each) for each in found if each.component_name == f"inspector_{name}"]


def texts(app):
    return "\n".join(each.value for each in (*app.text, *app.caption))


def table(app, column):
    return next(each.value for each in app.dataframe if column in each.value)


def suited(preset):
    return "lanes" if "lanenet" in preset else "signs" if "text" in preset else "scenes"


@pytest.mark.parametrize("preset", KINDS)
def test_both_pages_work(visit, preset):
    recipe, place = Recipe.load(preset), Place(image=1)
    app = visit("augment", preset, suited(preset), place)
    (picture,), (editor,) = drawn(app, "viewer"), drawn(app, "editor")
    listed = [entry["name"] for section in editor["sections"][:2] for entry in section["entries"]]
    assert not app.error and picture["picture"]["file"] and picture["shapes"]
    assert listed == [name for name, _ in recipe.named_steps]

    for view in ("Locations", "Decoded") if recipe.targets else ():
        app = visit("targets", preset, suited(preset), place, overlay=view)
        assert not app.error and drawn(app, "viewer")[0]["shapes"]
        says_so = CANDIDATES_NOTE in texts(app)
        assert says_so == any(encoder.candidates_only for encoder in recipe.targets)


@pytest.mark.parametrize(
    ("view", "component", "count"),
    [("Compare", "viewer", 2), ("Stages", "gallery", 7), ("Draws", "gallery", 12)],
)
def test_the_views_of_a_mosaic(visit, view, component, count):
    app = visit("augment", "yolov5", look=view)
    shown = drawn(app, component)
    assert not app.error and len(shown[0].get("tiles", shown)) == count


def test_the_effect_on_the_dataset_accounts_for_every_object(visit, samples):
    app = visit("augment", Recipe({"steps": [{"type": "rotate", "max_angle": 45}]}), look="Dataset")
    counts = table(app, "share").set_index("change")["objects"]
    assert counts["whole"] + counts["loosened"] == (~open_dataset(samples / "scenes").crowd).sum()
    assert drawn(app, "gallery")[0]["tiles"][0]["note"].startswith("box grew")


@pytest.mark.parametrize("preset", KINDS)
def test_an_object_and_a_pixel_can_be_looked_into(visit, samples, preset):
    trace = Pipeline(open_dataset(samples / suited(preset)), preset).trace(1)
    at = trace.objects.kept.argmax()
    x, y = trace.objects.boxes[at].reshape(2, 2).mean(axis=0).astype(int)
    place = Place(image=1, object=int(trace.objects.row[at]))
    for view, panel in ("IoU", "Objects"), ("Arrays", "Pixel"):
        options = {"overlay": view, "panel": panel, "pixel": f"{x}.{y}"}
        app = visit("targets", preset, suited(preset), place, **options)
        assert not app.error and drawn(app, "viewer")[0]["selected"] == place.object
    assert any(key in app.code[0].value for key in trace.targets if key not in ("index", "copy"))


def test_tiles_are_stepped_through(visit):
    app = visit("augment", Recipe({"steps": [{"type": "tile", "size": 320, "overlap": 0}]}))
    app.button(key="copy-right").click().run()
    (tile,) = drawn(app, "editor")[0]["sections"][0]["entries"]
    assert tile["note"].endswith("corner (320, 0)")


def test_a_sample_is_shown_as_it_was_in_its_batch(visit, samples):
    pipeline = Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3")
    batch = Loader(pipeline, 8, workers=0).batch(0, 2)
    side = batch["image"].shape[-1]
    index = next(int(i) for i in batch["index"] if pipeline.trace(i).canvas.width != side)
    app = visit("targets", "paddle-yolov3", place=Place(image=index), batch="on")
    assert drawn(app, "viewer")[0]["picture"]["window"] == [0, 0, side, side]
    assert "in the batch of 8 at step 2" in texts(app)
    app = visit("augment", "paddle-yolov3", place=Place(image=index), batch="on")
    app.session_state["handover"] = True
    assert f"batch={{'index': {batch['index'].tolist()}," in app.run().code[0].value


def test_faithful_stands_beside_corrected(visit):
    app = visit("targets", "tensorpack-text", "signs", faithful="on")
    assert [side["title"] for side in drawn(app, "viewer")] == ["Faithful", "Corrected"]
    first = table(app, "faithful").iloc[0]
    assert (first["faithful"], first["corrected"]) == ("corrupted (1)", "trained (1)")
    assert "P1" in first["reason"] and "P1" in texts(app)


@pytest.mark.parametrize("page", ["augment", "targets"])
def test_a_sample_that_fails_says_why_and_is_still_shown(visit, page):
    recipe = Recipe.load("tensorpack-text").replace(faithful=True)
    app = visit(page, recipe, place=Place(image=22))
    assert "the image has no objects (P3)" in app.error[0].value
    assert drawn(app, "viewer")[0]["picture"]["file"]


@pytest.mark.parametrize("page", ["augment", "targets"])
def test_a_recipe_that_does_not_suit_says_why_and_can_be_mended(visit, page):
    steps = [{"type": "keep_classes", "names": ["zebra"]}]
    app = visit(page, Recipe({"steps": steps, "targets": [{"type": "boxes"}]}))
    assert "does not suit" in app.error[0].value and "zebra" in app.error[0].value
    assert drawn(app, "editor")


@pytest.mark.parametrize("pixel", ["", "a.b", "1", "99999.99999.9.9.9.9", "-1.2"])
def test_a_damaged_pixel_in_a_link_does_no_harm(visit, pixel):
    assert not visit("targets", "yolov5", panel="Pixel", pixel=pixel, level="none").error


def test_lane_maps_that_differ_are_named(visit):
    recipe = Recipe.load("lanenet").edit("steps", 6, enabled=True, p=1)  # a flip
    app = visit("targets", recipe, "lanes", faithful="on")
    data = app.session_state["session"].data
    one, other = (Pipeline(data, recipe.replace(faithful=on)).trace(0) for on in (True, False))
    differing = [key for key, array in one.targets.items() if (array != other.targets[key]).any()]
    assert differing and all(key in texts(app) for key in differing)


def test_a_mosaic_shows_the_chosen_image_unless_an_epoch_is_named(samples):
    pipeline = Pipeline(open_dataset(samples / "scenes"), "yolov5")
    index = next(n for n in range(60) if not shows_own_image(pipeline.trace(n)))
    place = open_page("augment", recipe="yolov5", image=str(index)).session_state["session"].place
    assert shows_own_image(pipeline.trace(index, place.epoch))
    app = open_page("augment", recipe="yolov5", image=str(index), epoch="0")
    assert "cropped out" in texts(app) and app.session_state["session"].query["epoch"] == ["0"]


def test_what_a_mosaic_leaves_out_of_sight_is_listed_last(visit):
    in_sight = (table(visit("augment", "yolov5"), "change")["visible"] > 0).tolist()
    assert in_sight == sorted(in_sight, reverse=True) and len(set(in_sight)) == 2


def test_draws_are_captioned_with_a_few_values_that_differ(visit):
    (gallery,) = drawn(visit("augment", "yolov5", look="Draws"), "gallery")
    notes = [tile["note"] for tile in gallery["tiles"]]
    assert all("scale" in note and "long 640" not in note and len(note) < 60 for note in notes)
    assert {"flip" in note for note in notes} == {True, False}


def test_warnings_are_a_footnote_to_the_objects(visit, samples):
    pipeline = Pipeline(open_dataset(samples / "signs"), "tensorpack-text")
    first = coverage(pipeline).query("flag != ''").iloc[0]
    app = visit("targets", "tensorpack-text", "signs", Place(image=int(first["sample"])))
    fates = table(app, "fate").set_index("object")["fate"]
    assert fates[first["object"]].endswith("*") and first["flag"] in texts(app)
