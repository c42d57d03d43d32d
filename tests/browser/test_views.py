"""The address holds the view: one action makes one entry, and Back returns to the same view."""

import json
from pathlib import Path

import pytest

from tests.app.support import write_coco


def test_back_from_a_picture_returns_to_the_same_findings(tab, samples):
    tab.open("health", data=samples / "defects").click("Errors")
    with tab.rerun():
        tab.page.get_by_role("button", name="Next page").click()
    shown, entries = tab.captions, tab.entries
    tab.click_tile(0)
    assert "/browse" in tab.page.url and tab.entries == entries + 1
    assert tab.back().captions == shown
    tab.go("Loader")
    assert tab.back().captions == shown


def test_overviews_choices_outlast_a_reload(tab, tmp_path):
    tab.open(data=write_coco(tmp_path, [f"class {n}" for n in range(30)]))
    tab.enter("Find a class", "class 29")
    with tab.rerun():
        tab.page.get_by_text("Log scale").click()
    tab.switch_to("Table")
    tab.reload()
    assert tab.page.get_by_label("Log scale").is_checked()
    tab.page.locator(".st-key-class-table").hover()
    rows = tab.page.locator(".st-key-class-table tbody tr")
    rows.first.wait_for(state="attached")
    assert rows.count() == 1
    tab.switch_to("Chart")  # which the table's tools must not cover


def test_a_lost_object_opens_under_the_recipe_that_loses_it(tab):
    view = {"tab": "Compare", "versus": "paddle-yolov3", "moved": "lost", "epochs": "2"}
    shown = tab.open("coverage", recipe="atss", **view).captions
    tab.click_tile(0)
    assert "/targets" in tab.page.url and tab.query["recipe"] == "atss"
    assert "under paddle-yolov3" in tab.text and "px): trained" not in tab.text
    tab.go("Coverage")
    assert view.items() <= tab.query.items() and tab.captions == shown


def test_one_datasets_options_and_export_do_not_follow_to_the_next(tab, samples, tmp_path):
    labels = write_coco(tmp_path / "cones", ["cone"])
    (tmp_path / "cones" / "a.png").unlink()
    tab.open("browse", data=labels, class_names=["CONE", "cone"]).click("Export")
    folder = tab.page.get_by_label("New folder")
    assert Path(folder.input_value()).is_absolute()
    tab.retype(folder, str(tmp_path / "out"))
    tab.click("Export 1 image")
    assert "none of the files" in tab.page.get_by_test_id("stAlertContentWarning").inner_text()

    tab.go("Overview")
    tab.enter("Dataset", samples / "scenes")
    assert tab.query["data"] == str(samples / "scenes") and "class_names" not in tab.query
    tab.go("Browse")
    assert "Wrote" not in tab.text


def test_a_reload_notices_an_edited_label_file_in_a_folder(tab, tmp_path):
    write_coco(tmp_path, ["cat"])
    assert tab.open("browse", data=tmp_path, show="objects").captions == ["cat"]
    write_coco(tmp_path, ["cat", "dog"])
    assert tab.reload().captions == ["cat", "dog"]


def test_the_viewer_works_from_the_keyboard_and_counts_truly(tab, tmp_path):
    labels = write_coco(tmp_path, ["book", "tv"])
    tab.open("browse", data=labels, label="book", show="objects", view="image").press("n")
    assert tab.query["object"] == "0" and "1 of 1 object" in tab.text
    tab.press("n")
    assert tab.query["object"] == "1" and "1 of 1 object" not in tab.text
    before = tab.on_screen(50, 50)
    tab.page.keyboard.press("Shift+ArrowRight")
    assert tab.settle().on_screen(50, 50)[0] < before[0]


@pytest.mark.parametrize(
    ("page", "view"),
    [
        ("", {}),
        ("browse", {"label": ["balloon", "sailboat"]}),
        ("browse", {"view": "image", "object": 1}),
        ("augment", {"recipe": "yolov5", "look": "Compare"}),
        ("targets", {"faithful": "on", "object": 1}),
        ("coverage", {"recipe": "paddle-yolov3", "tab": "Suggestions", "epochs": 2}),
        ("health", {}),
        ("loader", {}),
    ],
)
def test_every_control_is_in_reach_at_900_px(tab, page, view):
    tab.page.set_viewport_size({"width": 900, "height": 768})
    assert not tab.open(page, **view).cut_off
    if page == "targets":
        cameras = [
            viewer.get_attribute("data-camera") for viewer in tab.page.locator(".viewer").all()
        ]
        assert len(cameras) == 2 and len({json.loads(camera)["k"] for camera in cameras}) == 1
