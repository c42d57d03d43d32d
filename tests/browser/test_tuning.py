"""Tuning in a real browser: from a question to its answer, and on to a training script."""

import json
import subprocess
import sys
import zlib

import pytest

from inspector import Pipeline, Recipe, open_dataset

CHECKSUMS = """
import json, zlib
served = [int(i) for batch in inspector.Loader(pipeline).epoch(0) for i in batch["index"]]
print(json.dumps([{key: f"{zlib.crc32(a.tobytes()):08x}" for key, a in sample.items()}, served]))
"""


@pytest.fixture
def scenes(samples):
    return samples / "scenes"


def cells(tab, key):
    """The rows of a table that are in view."""
    rows = tab.page.locator(f".st-key-{key} tbody tr")
    rows.first.wait_for(state="attached")
    return [row.locator("td").all_text_contents() for row in rows.all()]


def editor_text(tab):
    return tab.page.locator("#editor").inner_text()


def test_what_do_my_settings_do_to_the_images_and_labels(tab, scenes):
    tab.open("augment", data=scenes, image=3)
    assert "6 objects: none cut, loosened or dropped" in tab.text and tab.fits

    tab.pick("Add to Steps", "rotate")
    tab.type_in("max_angle", "45")
    turning = Recipe({"steps": [{"type": "rotate", "max_angle": 45}]})
    angle = Pipeline(open_dataset(scenes), turning).trace(3).draws["rotate"]["angle"]
    assert f"angle {angle:.4g}" in editor_text(tab) and "6 objects: 6 loosened" in tab.text

    tab.pick("boxes", "polygon")
    assert f"angle {angle:.4g}" in editor_text(tab) and "6 loosened" not in tab.text
    tab.click("Undo")

    tab.switch_to("Stages")
    assert any("rotate" in caption for caption in tab.captions)
    tab.switch_to("Dataset")
    shares = {change: int(count) for change, count, _ in cells(tab, "shares")}
    assert shares["loosened"] > shares["whole"] > 0
    tab.click_tile(0)
    assert tab.page.locator(".viewer").count() == 2 and tab.fits
    assert cells(tab, "changes")[0][0] == tab.query["object"]


@pytest.mark.in_both_browsers
def test_the_picture_follows_a_slider_that_is_still_held(tab, scenes):
    tab.open("augment", data=scenes, recipe="torchvision-retinanet")
    if tab.control("resize_short").get_attribute("aria-expanded") == "false":
        tab.control("resize_short").click()
    slider, sizes = tab.control("short slider").bounding_box(), set()
    tab.page.mouse.move(slider["x"] + slider["width"] / 4, slider["y"] + slider["height"] / 2)
    entries = tab.entries
    tab.page.mouse.down()
    for share in 0.2, 0.15, 0.1:
        x = slider["x"] + slider["width"] * share
        tab.edit(lambda x=x: tab.page.mouse.move(x, slider["y"] + slider["height"] / 2))
        sizes.add(tab.page.locator(".viewer #title").inner_text())
    tab.page.mouse.up()
    assert len(sizes) == 3 and "edits" in tab.query and tab.entries == entries + 1


@pytest.mark.in_both_browsers
def test_steps_are_moved_switched_off_and_removed_and_a_bad_value_loses_nothing(tab, scenes):
    tab.open("augment", data=scenes, recipe="yolov5")
    tab.control("flip").click()
    tab.type_in("p", "7")
    assert "p cannot be 7" in editor_text(tab) and tab.control("p").input_value() == "7"
    tab.edit(tab.control("Move flip up").click)
    tab.type_in("p", "1")
    tab.edit(tab.control("Run mosaic").click)
    tab.control("affine").click()
    tab.edit(tab.control("Remove affine").click)

    tab.reload()
    names = tab.page.locator("#editor section#Steps .name b").all_text_contents()
    assert names == ["resize_long", "mosaic", "flip", "hsv_jitter", "normalize"]
    assert not tab.control("Run mosaic").is_checked() and "cannot be" not in editor_text(tab)


def test_which_anchors_does_this_object_get_and_why_so_few(tab, scenes):
    trace = Pipeline(open_dataset(scenes), "tensorpack-fpn").trace(3)
    at = trace.fates["positives"].idxmin()
    fate = trace.fates.loc[at]
    tab.open("targets", data=scenes, recipe="tensorpack-fpn", image=3)
    tab.click_picture(*trace.objects.boxes[at].reshape(2, 2).mean(axis=0))
    assert f"Object {fate['object']} " in tab.text and tab.fits
    assert tab.query["object"] == str(fate["object"])
    assert f"{fate['positives']} locations · best IoU {fate['best_iou']:.2f}" in tab.text

    # Its next anchors fall short of the threshold, and a lower one wins them.
    rows = cells(tab, "of-object")
    *_, iou, label, _ = rows[fate["positives"]]
    assert label == "ignored" and 0.4 < float(iou) < 0.7
    tab.switch_to("Pixel")
    assert "anchor_labels_lvl" in tab.text
    tab.switch_to("Parameters")
    tab.type_in("pos_thresh", "0.4")
    lowered = Pipeline(trace.chunk.data, trace.chunk.recipe.edit("targets", 0, pos_thresh=0.4))
    won = lowered.trace(3).fates["positives"][at]
    assert won > fate["positives"] and f"{won} locations" in tab.text and tab.fits


def test_the_downloaded_recipe_gives_a_script_the_arrays_that_the_app_showed(tab, scenes, tmp_path):
    tab.open("augment", data=scenes, recipe="paddle-yolov3", image=5, seed=7, epoch=2)
    tab.pick("Add to Steps", "color_jitter")
    tab.type_in("brightness", "0.6")
    tab.click("Download")
    with tab.page.expect_download() as download:
        tab.page.get_by_test_id("stPopoverBody").get_by_role("button", name="yaml").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    lines = tab.page.get_by_test_id("stCode").locator("code").inner_text()
    tab.press("Escape")
    tab.go("Targets")
    tab.switch_to("Arrays")
    shown = {row[0]: row[-1] for row in cells(tab, "arrays")}

    script = [sys.executable, "-c", lines + CHECKSUMS]
    made, served = json.loads(subprocess.check_output(script, cwd=tmp_path))
    assert {"image", "target0", "target2"} <= shown.keys() and shown.items() <= made.items()
    assert sorted(served) == list(range(60))
    unedited = Pipeline(open_dataset(scenes), "paddle-yolov3", seed=7).sample(5, epoch=2)
    assert f"{zlib.crc32(unedited['image'].tobytes()):08x}" != shown["image"]
