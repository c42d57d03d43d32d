"""The Health page, without a browser."""

import re

import pytest

from inspector import check, open_dataset
from inspector.app.widgets.terms import in_app_words
from inspector.checks import CODES
from tests.app.support import AWKWARD, captions, drawn, open_page, settled, write_coco


@pytest.fixture(scope="module")
def app(samples):
    return open_page("health", data=str(samples / "defects"))


def show(app, kind):
    return settled(app.button(f"entry-{kind}").click().run())


def test_every_finding_is_shown_and_has_its_picture(app, samples):
    findings = check(open_dataset(samples / "defects"))
    for code, found in findings.groupby("code"):
        assert show(app, code).button(f"entry-{code}").label.endswith(f"**{len(found)}**")
        assert CODES[code].title in app.subheader[0].value
        if pictured := found["image"].notna().sum():
            assert len(captions(app)) == (2 if CODES[code].other else pictured)
        else:
            assert found["message"].iloc[0][-20:] in app.main.text[-1].value


def test_copies_stand_side_by_side_with_their_splits(app):
    tiles = drawn(show(app, "split-leak"))["tiles"]
    assert [tile["note"] for tile in tiles] == ["train", "val"]
    assert tiles[0]["picture"]["file"] == tiles[1]["picture"]["file"] != ""


def test_an_image_of_the_wrong_size_is_shown_as_it_is(app):
    (tile,) = drawn(show(app, "size-mismatch"))["tiles"]
    assert tile["picture"]["window"] == [0, 0, 300, 225] and tile["picture"]["file"]
    assert tile["note"].startswith("size-mismatch.jpg is 300 × 225")


def test_labels_only_reads_no_image(samples):
    app = open_page("health", data=str(samples / "defects"), labels_only="on")
    kinds = {button.key for button in app.button}
    assert "entry-empty-box" in kinds and "entry-missing-image" not in kinds


def test_a_box_past_the_edge_is_framed_whole(app, samples):
    data = open_dataset(samples / "defects")
    x1, y1, x2, y2 = data.boxes[check(data).set_index("code").loc["out-of-bounds", "object"]]
    (tile,) = drawn(show(app, "out-of-bounds"))["tiles"]
    left, top, right, bottom = tile["frame"]
    assert left < x1 and top < y1 and x2 < right and y2 < bottom


def test_a_clean_dataset_says_so(tmp_path):
    app = open_page("health", data=write_coco(tmp_path, ["cup"]))
    assert app.header[0].value == "No findings" and app.success


def test_file_names_stay_text(tmp_path):
    name = AWKWARD[2].replace(":", "") + ".png"
    app = open_page("health", data=write_coco(tmp_path, ["cup"], ["a.png", name]))
    assert captions(show(app, "duplicate-image")) == ["a.png", name]
    assert app.main.caption[-1].value.startswith("` ") and name in app.main.caption[-1].value


def test_check_again_sees_a_mended_image(tmp_path):
    labels = write_coco(tmp_path, ["cup"])
    whole = (tmp_path / "a.png").read_bytes()
    (tmp_path / "a.png").write_text("no picture")
    app = open_page("health", data=labels)
    assert app.header[0].value == "1 error"
    (tmp_path / "a.png").write_bytes(whole)
    assert settled(app.button("check-again").click().run()).header[0].value == "No findings"


def test_a_finding_on_classes_leads_to_their_objects(tmp_path):
    app = open_page("health", data=write_coco(tmp_path, ["Cup", "cup", "mug"]))
    app = settled(show(app, "similar-class-names").button("browse-findings").click().run())
    assert sorted(captions(app)) == ["Cup", "cup"]


@pytest.mark.parametrize("code", CODES)
def test_no_advice_names_the_command_line(code):
    assert not re.search(r"--\w|inspector \w", in_app_words(CODES[code].advice))


def test_a_button_does_what_the_advice_says(samples):
    app = open_page("health", data=str(samples / "defects"), kind="size-mismatch")
    (button,) = (button for button in app.button if "rescale" in button.label)
    app = settled(button.click().run())
    assert app.query_params["sizes"] == "rescale"
    assert "entry-size-mismatch" not in [button.key for button in app.button]
