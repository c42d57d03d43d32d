"""A bar or a count leads to its pictures, and the link alone brings them back."""

import numpy as np
import pytest

from inspector import Recipe, check, open_dataset
from inspector.app.browse.view import FILTERS
from inspector.app.overview import classes, shapes
from inspector.app.state import scans
from inspector.app.state.history import packed_with_name
from inspector.app.widgets import charts
from inspector.checks.run import all_findings
from inspector.curation.histograms import Histogram
from inspector.curation.selection import Filters, select
from inspector.curation.statistics import box_shapes
from tests.app.support import open_page, reloaded


def tally(app):
    assert not app.error
    return int(app.markdown[0].value.strip("*").split()[0].replace(",", ""))


@pytest.fixture
def click_mark(monkeypatch):
    """Has the chart with that key clicked in its last trace. The list gets that trace."""

    def arrange(key, point):
        clicked = []

        def chart(figure, own_key, on_click=None, **_):
            if own_key == key and not clicked:
                clicked.append(figure.data[-1])
                on_click({"curve_number": len(figure.data) - 1} | point(clicked[0]))

        for module in charts, classes, shapes:
            monkeypatch.setattr(module, "chart", chart)
        return clicked

    return arrange


@pytest.mark.parametrize("key", ["size", "aspect", "crowding"])
def test_a_bar_of_the_overview(click_mark, key):
    clicked = click_mark(key, lambda bars: {"point_index": int(np.argmax(bars.y))})
    assert tally(reloaded(open_page(), "browse")) == max(clicked[0].y)


@pytest.mark.parametrize("key", ["positions", "pair-matrix", "image-sizes"])
def test_a_cell_or_a_dot_of_the_overview(click_mark, key):
    def first(marks):
        return {"x": marks.x[0], "y": marks.y[0], "customdata": (marks.customdata or [0])[0]}

    clicked = click_mark(key, first)
    app = reloaded(open_page(), "browse")
    assert tally(app) == int(clicked[0].text[0].rpartition(">")[2].split()[0])
    (chip,) = (button for button in app.button if (button.key or "").startswith("chip-"))
    assert not set(FILTERS.values()) & set(chip.click().run().session_state["session"].extras)


@pytest.mark.parametrize("name", ["size", "aspect"])
def test_every_bars_edges_as_a_link_writes_them_select_just_its_objects(samples, name):
    data = open_dataset(samples / "defects")
    table = box_shapes(data)
    histogram = Histogram.by_octave(table[name].to_numpy())
    edges = [float(f"{edge:g}") for edge in histogram.edges]
    for bar in range(len(histogram.counts)):
        ends = {f"min_{name}": edges[bar], f"max_{name}": edges[bar + 1]}
        found = select(data, Filters(crowd="without", **ends)).object_rows()
        assert found.tolist() == table.index[histogram.bar_of == bar].tolist()


def test_a_split_as_a_filter_leaves_the_dataset_whole(samples):
    data = open_dataset(samples / "defects")
    app = open_page("browse", data=str(samples / "defects"), in_split="val")
    assert tally(app) == (data.images["split"] == "val").sum()
    assert len(app.session_state["session"].data) == len(data)


def test_a_bar_and_a_count_of_the_steps_effect(click_mark):
    app = open_page("augment", recipe="ssd300", look="Dataset", change="cut")
    count = int(app.button("browse-changed").label.split()[-1])
    assert tally(reloaded(app.button("browse-changed").click().run(), "browse")) == count

    clicked = click_mark("sizes", lambda bars: {"point_index": int(np.argmax(bars.y))})
    app = open_page("augment", recipe="ssd300", look="Dataset")
    assert tally(reloaded(app, "browse")) == max(clicked[0].y)


@pytest.mark.parametrize(
    "view",
    [
        {"pick": ["outcome", "never trained"], "epochs": "2"},
        {"tab": "Compare", "versus": "ssd300", "epochs": "2"},
    ],
)
def test_a_count_of_the_coverage_page(view):
    button = open_page("coverage", recipe="paddle-yolov3", **view).button("browse-cases")
    app = reloaded(button.click().run(), "browse")
    assert tally(app) == int(button.label.split()[0])
    whole = (~app.session_state["session"].data.crowd).sum()
    assert tally(app.button("chip-among").click().run()) == whole


def test_a_rival_that_is_no_preset_is_in_the_link():
    roomy = Recipe.load("paddle-yolov3").edit("targets", 0, max_boxes=100)
    view = {"recipe": "paddle-yolov3", "tab": "Compare", "versus": "0.5× roomier", "epochs": "2"}
    app = open_page("coverage", **view, versus_edits=packed_with_name(roomy, "0.5× roomier"))
    assert len(app.dataframe[0].value) == 2
    garbled = open_page("coverage", **view, versus_edits="AAAA.0.5× roomier")
    assert not garbled.error and not garbled.multiselect("versus").value


def test_findings_of_the_labels_alone_need_no_image_file(samples, monkeypatch):
    def labels_only(data, of_labels, pixels, progress):
        assert not pixels
        return all_findings(data, of_labels, pixels)

    monkeypatch.setattr(scans, "all_findings", labels_only)
    found = check(open_dataset(samples / "defects"), pixels=False)
    app = open_page("health", data=str(samples / "defects"), labels_only="on", kind="error")
    app = reloaded(app.button("browse-findings").click().run(), "browse")
    assert tally(app) == found["image"][found["severity"] == "error"].nunique()
