"""From a finding to a fixed dataset."""

import shutil

import pytest

import inspector
from inspector.datasets.editing.edits import beside


@pytest.fixture
def defects(samples, tmp_path):
    return shutil.copytree(samples / "defects", tmp_path / "defects")


def edited(folder):
    return inspector.open_dataset(folder, edits=beside(folder))


def changes(folder):
    return inspector.diff(inspector.open_dataset(folder), edited(folder))["change"].tolist()


def test_a_review_goes_by_keyboard_and_what_is_fine_stays_away(tab, defects):
    tab.open("health", data=defects, kind="warning")
    tab.click("Review")
    while "Box past the edge" not in tab.text:
        tab.press("ArrowRight")
    assert tab.fits
    assert not tab.cut_off
    tab.press("e")
    assert "Repeated object" in tab.text
    tab.press("f")
    assert "One box, two classes" in tab.text
    tab.press("d")
    assert changes(defects) == ["removed", "moved"]
    tab.press("u")
    assert "One box, two classes" in tab.text
    assert changes(defects) == ["moved"]

    tab.press("d")
    tab.reload().press("u")
    assert "One box, two classes" in tab.text

    tab.click("Back")
    assert "2 pending edits" in tab.page.get_by_test_id("stSidebar").inner_text()
    assert "One box, two classes" in tab.text
    assert "Repeated object" not in tab.text
    tab.go("Diff")
    assert "1 object moved" in tab.text
    assert tab.page.locator(".viewer").count() == 2
    assert tab.fits


def test_a_key_that_comes_before_the_servers_answer_decides_the_case_in_view(tab, defects):
    tab.open("health", data=defects, kind="warning", review="on", labels_only="on")
    frame = tab.page.locator(".viewer")
    from playwright.sync_api import expect

    first = frame.get_attribute("data-view")
    tab.page.keyboard.press("f")
    expect(frame).not_to_have_attribute("data-view", first)
    tab.page.keyboard.press("f")
    tab.page.get_by_text("2 pending edits").wait_for()
    assert [edit.code for edit in edited(defects).edited.edits] == [
        "out-of-bounds",
        "duplicate-object",
    ]


def test_two_tabs_drag_an_edge_and_relabel(new_tab, defects):
    data = inspector.open_dataset(defects)
    one, other = (new_tab().open("browse", data=defects, view="image", object=n) for n in (0, 1))
    other.press("d")
    x1, y1, x2, y2 = data.boxes[0]
    one.page.mouse.move(*one.on_screen(x2, y2))
    with one.rerun():
        one.page.mouse.down()
        one.page.mouse.move(*one.on_screen(x2 - 9, y2 + 6), steps=3)
        one.page.mouse.up()
    one.press("1" if data.classes[0] else "2")
    assert changes(defects) == ["removed", "moved", "relabelled"]
    assert edited(defects).boxes[0] == pytest.approx([x1, y1, x2 - 9, y2 + 6], abs=0.6)

    other.press("u")
    assert changes(defects) == ["moved", "relabelled"]

    other.open("browse", data=defects, view="image", object=0, label_edits=beside(defects))
    other.choose("Change the class", f"{data.classes[0] + 1} · {data.class_names[data.classes[0]]}")
    assert changes(defects) == ["moved"]
    assert not other.page.get_by_role("combobox", name="Change the class").input_value()
