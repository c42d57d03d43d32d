import json

import numpy as np
import pytest

from inspector.checks import check
from inspector.datasets import open_dataset
from sample_data.draw import scenes


def test_it_stays_small(samples):
    files = [path for path in samples.rglob("*.*") if path.suffix != ".pyc"]
    assert sum(path.stat().st_size for path in files) < 5_000_000


@pytest.mark.parametrize(
    ("name", "format"),
    [
        ("scenes", "coco"),
        ("signs", "textlist"),
        ("lanes", "lanelist"),
        ("poses", "yolo"),
        ("harbour", "yolo"),
        ("land", "masks"),
    ],
)
def test_the_clean_sets_have_no_error_or_warning(samples, name, format):
    data = open_dataset(samples / name)
    assert data.format == format
    assert set(check(data)["severity"]) <= {"info"}


def test_the_scenes_hold_the_hard_cases(samples):
    data = open_dataset(samples / "scenes")
    counts = np.bincount(data.image_of)
    assert counts[7] > 50
    assert counts[22] == 0
    assert data.crowd[data.image_of == 37].tolist() == [True]
    assert data.polygons(np.arange(len(data.boxes))).ring_counts.max() > 2
    sides = data.boxes[:, 2:] - data.boxes[:, :2]
    assert sides.max(axis=1).min() < 6 < 500 < sides.max()
    assert (sides[:, 1] / sides[:, 0]).max() > 25


def test_the_committed_labels_are_what_the_code_draws(samples):
    _, drawn = scenes.draw_scene(0, scenes.SIZES[0], scenes.casts_of(0))
    stored = json.loads((samples / "scenes/annotations.json").read_text())["annotations"]
    boxes = [annotation["bbox"] for annotation in stored if annotation["image_id"] == 1]
    np.testing.assert_allclose([annotation["bbox"] for annotation in drawn], boxes, atol=1)
