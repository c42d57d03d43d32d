"""Attributes and tracks are counted, filtered by and shown."""

import json
from pathlib import Path

import pytest

from tests.app.support import captions, open_page, write_coco


@pytest.fixture
def labels(tmp_path):
    path = Path(write_coco(tmp_path / "set128", ["a", "b", "c"]))
    document = json.loads(path.read_text())
    extras = [(7, True, "left"), (7, False, "<b>right</b>"), (9, True, "<b>right</b>")]
    for record, (track, occluded, pose) in zip(document["annotations"], extras, strict=True):
        record |= {"track_id": track, "attributes": {"occluded": occluded, "pose": pose}}
    path.write_text(json.dumps(document))
    return str(path)


def test_overview_counts_them(labels):
    tables = [table.value for table in open_page(data=labels).dataframe]
    attributes, tracks = (next(t for t in tables if name in t) for name in ("Attribute", "Track"))
    assert ["occluded", "True", 2] in attributes.to_numpy().tolist()
    assert tracks[["Track", "Objects"]].to_numpy().tolist() == [[7, 2], [9, 1]]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({"track": "7"}, ["a", "b"]),
        ({"attribute": ["occluded=True"]}, ["a", "c"]),
        ({"attribute": ["occluded=True", "occluded=False", "pose=<b>right</b>"]}, ["b", "c"]),
        ({"name": "set128/a"}, ["a", "b", "c"]),
    ],
)
def test_browse_filters_by_them(labels, filters, expected):
    assert captions(open_page("browse", data=labels, show="objects", **filters)) == expected


@pytest.mark.parametrize("filters", [{"attribute": "colour=red"}, {"name": "128"}])
def test_an_unknown_attribute_or_a_folders_name_finds_nothing(labels, filters):
    assert open_page("browse", data=labels, **filters).markdown[0].value.startswith("**0 images")


def test_the_viewer_shows_them_as_text(labels):
    app = open_page("browse", data=labels, view="image", object="1")
    shown = "".join(element.proto.body for element in app.get("html"))
    assert "<dt>Track</dt><dd>7</dd>" in shown and "&lt;b&gt;right" in shown
