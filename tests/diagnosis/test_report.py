import base64
import re
from html.parser import HTMLParser

import numpy as np
import pytest

from inspector import Dataset, Pipeline, Recipe, open_dataset, outcomes
from inspector.datasets import Builder
from inspector.diagnosis.report import report_html
from inspector.diagnosis.report.pictures import lost_picture
from inspector.recipe_coverage import wording
from inspector.structures.images import decode_image
from inspector.visualization.overlay import rgb
from inspector.visualization.styles import FATE_STYLES
from tests.support import pipeline


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.elements if attribute in attributes]


def test_it_holds_every_part_and_needs_no_other_file(samples):
    calls, bound = [], Pipeline(open_dataset(samples / "defects"), "yolov8")
    html = report_html(bound, 2, progress=lambda done, total: calls.append(done / total))
    page = Page(html)
    parts = [
        "diagnosis",
        "coverage",
        "worst-cases",
        "breakdowns",
        "findings",
        "statistics",
        "recipe",
    ]
    assert page.values("id") == [link.removeprefix("#") for link in page.values("href")] == parts
    assert not re.search(r"<script|<link|url\(|@import", html)
    pictures = [base64.b64decode(uri.partition(";base64,")[2]) for uri in page.values("src")]
    assert len(pictures) > 15
    assert all(max(decode_image(picture, "").shape) == 280 for picture in pictures)
    assert wording.headline(outcomes(bound, 2))[0] in page.text
    assert "`" not in page.text
    assert "Missing image" in page.text
    assert "only candidates" in page.text
    assert calls == sorted(calls)
    assert calls[-1] == 1


def test_names_stay_text():
    name = '"><marquee onclick=x>&amp;'
    builder = Builder()
    image = builder.add_image(f"{name}.png", 96, 96, source=name, split=name)
    for box in [10, 10, 50, 50], [10, 10, 50, 50]:
        builder.add_object(image, name, box)
    recipe = Recipe({"description": name, "targets": [{"type": "yolo_targets"}]}, name)
    page = Page(report_html(Pipeline(Dataset(builder.tables()), recipe)))
    assert "marquee" not in {tag for tag, _ in page.elements}
    assert not page.values("onclick")
    assert page.text.count(name) >= 8
    assert "without pixels" in page.text


def test_without_pixels_no_image_is_touched(samples, monkeypatch):
    bound = Pipeline(open_dataset(samples / "scenes"), "paddle-yolov3")
    monkeypatch.setattr(Dataset, "image_bytes", lambda *_: pytest.fail("read an image"))
    assert "worst-cases" in Page(report_html(bound, pixels=False)).values("id")


@pytest.mark.parametrize(
    "images", [[], [{"width": 0, "height": 0, "boxes": [[1, 1, 5, 5]], "broken": True}]]
)
def test_a_dataset_with_nothing_to_show_still_gets_one(images):
    text = Page(report_html(pipeline(*images, targets=[{"type": "fcos"}]))).text
    assert ("no declared size" if images else "There is no object to train on") in text


def test_a_lost_object_is_shown_where_the_steps_put_it():
    pixels = np.zeros((200, 200, 3), np.uint8)
    pixels[20:40, 20:40] = 255
    image = {"width": 200, "height": 200, "boxes": [[20, 20, 40, 40]], "image": pixels}
    bound = pipeline(image, steps=[{"type": "min_area", "area": 999}, {"type": "flip", "p": 1}])
    (case,) = outcomes(bound).undertrained.reset_index().to_dict("records")
    picture, note = lost_picture(bound, case)
    assert (note, picture[105, 140].tolist(), picture[5, 5].tolist()) == (
        "on the input",
        [255] * 3,
        [0] * 3,
    )
    assert (picture == rgb(FATE_STYLES["dropped"].color)).all(axis=2).any()
