"""From a finding to a fixed dataset."""

import shutil

import pytest

import inspector
from inspector.datasets.editing.places import beside
from tests.app.support import write_coco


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


@pytest.mark.in_both_browsers
def test_keys_that_are_typed_ahead_decide_one_case_each(tab, defects):
    data = inspector.open_dataset(defects)
    findings = inspector.check(data, pixels=False).query("severity == 'warning'")
    codes = findings.dropna(subset="image")["code"].tolist()
    tab.open("health", data=defects, kind="warning", review="on", labels_only="on")
    with tab.rerun():
        for key in "f", "ArrowRight", "f", "f", "u", "f":
            tab.page.keyboard.press(key)
    assert [edit.code for edit in edited(defects).edited.edits] == [codes[0], *codes[2:4]]


def test_a_part_of_a_name_chooses_that_class_and_keys_work_afterwards(tab, tmp_path):
    labels = write_coco(tmp_path, ["cup", "sports ball", "potted plant"])
    tab.open("browse", data=labels, view="image", object=0)
    tab.page.get_by_role("combobox", name="Change the class").click()
    tab.page.keyboard.type("pot")
    tab.press("Enter")
    assert edited(labels).objects["label"][0] == "potted plant"

    tab.press("g")
    tab.click("New")
    tab.enter("The new class's name", "pot")
    assert edited(labels).objects.loc[0, ["label", "crowd"]].tolist() == ["pot", True]


def test_a_tab_from_before_the_first_edit_exports_it_in_the_sources_format(
    new_tab, samples, tmp_path
):
    cups = shutil.copytree(samples / "run" / "dataset", tmp_path / "cups")
    count = len(inspector.open_dataset(cups))
    early = new_tab().open("", data=cups / "data.yaml")
    early.click("Export")
    new_tab().open("browse", data=cups, view="image", object=0).press("x")
    early.click(f"Export {count} images")
    assert f"Wrote {count - 1} images" in early.text and "with 1 edit" in early.text
    assert inspector.open_dataset(tmp_path / "cups-export").format == "yolo"


def test_one_undo_takes_back_edits_of_recipe_and_labels_in_their_order(tab, defects):
    tab.open("browse", data=defects, view="image", object=0, recipe="yolov5").press("g")
    tab.choose("Recipe", "ssd300")
    tab.press("d")
    tab.reload()
    for title, left in (
        ("delete the", ["flagged"]),
        ("choose ssd300", ["flagged"]),
        ("mark the", []),
    ):
        assert f"Undo: {title}" in tab.page.get_by_test_id("stSidebar").inner_text()
        tab.click("Undo")
        assert changes(defects) == left
    assert tab.query["recipe"] == "yolov5"
    for _ in range(3):
        tab.click("Redo")
    assert changes(defects) == ["removed"] and tab.query["recipe"] == "ssd300"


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
    assert changes(defects) == ["removed", "reshaped", "relabelled"]
    assert edited(defects).boxes[0] == pytest.approx([x1, y1, x2 - 9, y2 + 6], abs=0.6)

    other.press("u")
    assert changes(defects) == ["reshaped", "relabelled"]

    other.open("browse", data=defects, view="image", object=0, label_edits=beside(defects))
    other.choose("Change the class", f"{data.classes[0] + 1} · {data.class_names[data.classes[0]]}")
    assert changes(defects) == ["reshaped"]
    assert not other.page.get_by_role("combobox", name="Change the class").input_value()
