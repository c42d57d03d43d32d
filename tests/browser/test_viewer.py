from pathlib import Path

import cv2
import numpy as np
import pytest

from inspector import Recipe
from inspector.components.encoder import POSITIVE
from inspector.links import Address
from inspector.visualization.styles import ANCHOR_STYLES
from tests.app.support import write_coco

pytestmark = pytest.mark.in_both_browsers

_COLOR_AT = """(canvas, [x, y]) => {
  const { left, top } = canvas.getBoundingClientRect();
  return [...canvas.getContext('2d').getImageData(x - left, y - top, 1, 1).data.slice(0, 3)];
}"""


def color_at(tab, x, y):
    tab.page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    return tab.page.locator("#picture").evaluate(_COLOR_AT, tab.on_screen(x, y))


def test_hover_zoom_pan_click_and_layers(tab, tmp_path):
    tab.open("browse", data=write_coco(tmp_path, ["cat", "dog"]), view="image")
    mouse, on_dog = tab.page.mouse, tab.on_screen(50, 50)
    mouse.move(*on_dog)
    assert tab.page.locator("#tip").inner_text().startswith("dog · object 1")

    before = tab.on_screen(60, 50)[0] - on_dog[0]
    mouse.wheel(0, -400)
    tab.settle()
    assert tab.on_screen(50, 50) == pytest.approx(on_dog, abs=3)
    assert tab.on_screen(60, 50)[0] - on_dog[0] > 2 * before

    mouse.down()
    mouse.move(on_dog[0] + 200, on_dog[1], steps=3)
    mouse.up()
    moved = tab.settle().on_screen(50, 50)
    assert moved[0] - on_dog[0] == pytest.approx(200, abs=3)
    assert "object" not in tab.query

    tab.click_picture(50, 50)
    assert tab.query["object"] == "1"
    assert tab.on_screen(50, 50) == pytest.approx(moved)

    assert color_at(tab, 40, 50) == [255, 138, 61]
    tab.page.get_by_role("button", name="Boxes").click()
    assert color_at(tab, 40, 50) == [90, 90, 90]


def test_a_click_highlights_its_object_before_the_server_answers(tab, tmp_path):
    tab.open("browse", data=write_coco(tmp_path, ["cat", "dog"]), view="image")
    cat = color_at(tab, 10, 50)
    tab.page.evaluate("WebSocket.prototype.send = () => {}; 0")
    tab.page.mouse.click(*tab.on_screen(50, 50))
    assert color_at(tab, 10, 50) != cat and "object" not in tab.query


def test_the_selected_outline_does_not_cover_its_own_location(tab, tmp_path):
    labels = Path(write_coco(tmp_path, ["wire"]))
    labels.write_text(labels.read_text().replace("[10, 40, 20, 20]", "[15, 43.9, 10, 0.2]"))
    steps = [{"type": "crop", "width": 256, "height": 128}]
    recipe = Recipe({"steps": steps, "targets": [{"type": "yolo_targets"}]})
    tab.open("targets", data=labels, object=0, **Address(recipe=recipe).query())
    assert "#" + bytes(color_at(tab, 20, 44)).hex() == ANCHOR_STYLES[POSITIVE].color


def test_zooming_into_a_large_photo_fetches_its_true_pixels(tab, tmp_path):
    stripes = np.zeros((3000, 4000), np.uint8)
    stripes[:, ::2] = 255  # grey in any reduced copy
    cv2.imwrite(tmp_path / "large.png", stripes)
    tab.open("browse", data=tmp_path, view="image")
    assert 60 < color_at(tab, 2000.5, 1500)[0] < 200
    tab.page.mouse.move(*tab.on_screen(2000, 1500))
    with tab.rerun():
        tab.page.mouse.wheel(0, -2200)
    assert color_at(tab, 2000.5, 1500)[0] > 220
    assert color_at(tab, 2001.5, 1500)[0] < 35
