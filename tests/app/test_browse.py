import pytest

import inspector
from tests.app.support import captions, drawn, open_page


def test_the_last_page_holds_the_rest():
    assert captions(open_page("browse", page="3")) == [f"coast_{at}.jpg" for at in range(48, 60)]


@pytest.mark.parametrize("epoch", [0, 2])
def test_the_fate_filter_agrees_with_coverage_in_the_sidebars_epoch(samples, epoch):
    pipeline = inspector.Pipeline(inspector.open_dataset(samples / "scenes"), "paddle-yolov3")
    table = inspector.coverage(pipeline, epochs=3).query(f"epoch == {epoch}")
    view = {"fate": "displaced", "show": "objects", "epoch": str(epoch)}
    app = open_page("browse", recipe="paddle-yolov3", **view)
    shown = [tile["shapes"][0]["object"] for tile in drawn(app)["tiles"]]
    assert shown == sorted(set(table["object"][table["fate"] == "displaced"]))[:24]


def test_a_missing_image_is_a_placeholder_under_its_labels(samples):
    app = open_page("browse", data=str(samples / "defects"), finding="missing-image")
    (tile,) = drawn(app)["tiles"]
    assert "missing-image.jpg" in tile["picture"]["problem"]
    assert tile["shapes"]


def test_an_image_of_another_size_names_the_apps_option(samples):
    link = {"data": str(samples / "defects"), "finding": "size-mismatch"}
    (tile,) = drawn(open_page("browse", **link))["tiles"]
    advice = open_page("health", kind="size-mismatch", **link).caption[0].value
    (box,) = (box for box in open_page(**link).selectbox if "From the files" in box.options)
    for text in tile["picture"]["problem"], advice:
        assert f"“{box.label}: From the files" in text and "--" not in text


def test_an_empty_result_offers_a_way_out():
    app = open_page("browse", label="ship", min_size="9000")
    assert "filters" in app.info[0].value
    next(button for button in app.button if button.label == "Clear the filters").click().run()
    assert len(captions(app)) == 24


@pytest.mark.parametrize("query", [{"min_size": "x"}, {"crowd": "?"}, {"page": "-1", "sort": "up"}])
def test_a_garbled_filter_is_left_out(query):
    assert captions(open_page("browse", **query))[0] == "coast_00.jpg"


def test_the_viewer_steps_through_the_filtered_images(samples):
    data = inspector.open_dataset(samples / "scenes")
    first, second, *_, last = data.objects["image"][data.objects["label"] == "kite"].unique()
    app = open_page("browse", label="kite", view="image", image=str(first))
    place = app.session_state["session"].place
    app.button("step-right").click().run()
    assert place.image == second
    app.button("step-left").click().run().button("step-left").click().run()
    assert place.image == last


def test_every_broken_sample_can_be_looked_at(samples):
    data = inspector.open_dataset(samples / "defects")
    app = open_page("browse", data=str(samples / "defects"), view="image")
    for row in inspector.check(data, pixels=False)["object"].dropna().unique():
        app.session_state["session"].show_object(row)
        assert not app.run().exception
        assert drawn(app)["selected"] == row
