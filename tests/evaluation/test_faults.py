"""A fault of the predictions is named, and no label is blamed for it."""

import numpy as np
import pandas as pd
import pytest

from inspector import InspectorError, evaluate, open_dataset, open_predictions
from inspector.evaluation import wording
from inspector.structures import boxes
from tests.support import dataset

CORNERS = ["x1", "y1", "x2", "y2"]
SIZES = (640, 427), (480, 640), (500, 333), (800, 600), (375, 500)


def scenes(objects):
    random, images = np.random.default_rng(0), []
    for width, height in SIZES * 8:
        centres = random.uniform(0.15, 0.85, (objects, 2)) * [width, height]
        corners = boxes.from_centers(centres, random.uniform(25, 90, (objects, 2)))
        classes = random.integers(0, 6, objects).tolist()
        images.append({"width": width, "height": height, "boxes": corners, "classes": classes})
    return dataset(*images)


def noisy(data):
    """A fair model: its boxes are a little off, and it gives some a low score."""
    random = np.random.default_rng(1)
    table = data.objects[["image", "label", *CORNERS]].copy()
    table[CORNERS] += random.normal(0, 1.5, (len(table), 4))
    return table.assign(score=random.uniform(0.05, 1, len(table)) ** 0.5 * 1.2 - 0.2)


@pytest.fixture(scope="module")
def data():
    return scenes(5)


def moved(data, change):
    """`change(points, size)` takes a box's two corners, and its image's width and height."""
    table = noisy(data)
    points = table[CORNERS].to_numpy().reshape(-1, 2, 2)
    sizes = data.sizes[table["image"]]
    table[CORNERS] = [change(*pair).ravel() for pair in zip(points, sizes, strict=True)]
    return table


def assert_blamed(data, table, cause):
    with pytest.warns(UserWarning, match=cause):
        result = evaluate(data, open_predictions(table, data))
    assert result.suspects.empty and "predictions" in result.why_no_suspects
    return result


MAPS = {
    "shorter side is about 800": lambda points, size: points * 800 / size.min(),
    "longer side is about 1024": lambda points, size: points * 1024 / size.max(),
    "of about 512 × 512": lambda points, size: points * 512 / size,
    "letterbox of about 416": lambda p, size: (p + (size.max() - size) / 2) * 416 / size.max(),
    "padded canvas was taken": lambda points, size: points * size / size.max(),
    "y before x": lambda points, size: points[:, ::-1],
    "width and height swapped": lambda points, size: points / size * size[::-1],
    "scaled by 0.50 across": lambda points, size: points / 2,
    "0.25 times the width": lambda p, size: p.mean(axis=0) + (p - p.mean(axis=0)) / 4,
    "shifted by 60 px across": lambda points, size: points + np.array([60, 0]),
}


@pytest.mark.parametrize("objects", [1, 5])
@pytest.mark.parametrize("cause", MAPS)
def test_a_map_of_the_boxes_is_named(cause, objects):
    data = scenes(objects)
    result = assert_blamed(data, moved(data, MAPS[cause]), cause)
    assert wording.headline(result)[0].startswith("The predictions are at fault")
    assert result.slices().empty


def test_each_image_may_have_its_own_map(data):
    table = noisy(data)
    table[CORNERS] *= np.tile(np.random.default_rng(0).uniform(0.6, 1, (40, 2)), 2)[table["image"]]
    assert_blamed(data, table, "another amount in each image")


@pytest.mark.parametrize("order", [[3, 0, 5, 1, 2, 4], [1, 0, 2, 3, 4, 5]])
def test_classes_in_another_order_are_named(data, order):
    table = noisy(data)
    assert_blamed(data, table.assign(label=np.take(order, data.classes)), "in another order")


def test_both_faults_are_named_at_once(data):
    table = moved(data, MAPS["y before x"]).assign(label=5 - data.classes)
    with pytest.warns(UserWarning):
        assert open_predictions(table, data).origin.faults == ["boxes", "classes"]


def test_repeated_images_are_named(data):
    table = noisy(data)
    assert_blamed(data, pd.concat([table, table[table["image"] < 2]]), "repeated for 2 images")
    first = table[table["image"] == 0].assign(score=0.9)
    stale = pd.concat([first.assign(image=image) for image in range(len(data))])
    assert_blamed(data, stale, "same predictions are repeated for up to 40")


def test_boxes_without_suppression_are_named(data):
    table = noisy(data).assign(score=0.9)
    copies = [table.assign(x1=table["x1"] + step, score=0.9 - step / 20) for step in range(4)]
    assert_blamed(data, pd.concat(copies), "600 repeat a surer one")


@pytest.mark.filterwarnings("error::UserWarning")
def test_scores_that_have_lost_their_boxes_are_named(data):
    right = noisy(data)
    astray = right.assign(x1=-90, x2=-50, score=right["score"] / 4)
    table = pd.concat([right, astray, astray.assign(x1=-150, x2=-100)])
    assert not open_predictions(table, data).notes
    scores = np.random.default_rng(0).permutation(table["score"])
    assert_blamed(data, table.assign(score=scores), "no higher scores")


def test_a_display_threshold_is_named(data):
    result = assert_blamed(data, noisy(data).query("score >= 0.5"), "under 0.5, so they seem")
    assert not result.is_misread


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_fair_model_is_not_blamed_and_finds_a_wrong_label(data):
    table, objects = noisy(data), data.objects.copy()
    row = table["score"].idxmax()
    objects.loc[row, "label"] = str((data.classes[row] + 1) % 6)
    spoilt = data.replace(objects=objects)
    (suspect,) = evaluate(spoilt, open_predictions(table, spoilt)).suspects.itertuples()
    assert (suspect.kind, suspect.object, suspect.label) == (
        "wrong-class",
        row,
        table["label"][row],
    )


def test_a_weak_model_accuses_nothing(data):
    result = evaluate(data, open_predictions(noisy(data).head(1), data))
    assert len(result.images) == 40 and result.suspects.empty
    assert "finds 1 of 200" in result.why_no_suspects


def test_a_model_says_nothing_of_classes_that_it_lacks(data):
    table = noisy(data).assign(score=0.9)
    assert evaluate(data, open_predictions(table[data.classes > 0], data)).suspects.empty
    result = evaluate(data, open_predictions(table.assign(label=0), data))
    assert result.suspects.empty and "the same class" in result.why_no_suspects


def test_a_real_models_class_positions_are_not_taken_for_ids(real):
    data = open_dataset(real / "coco-tiny")
    table = pd.read_json(real / "predictions/coco-tiny-val.json")
    places = {int(key): at for at, key in enumerate(data.tables.class_ids.values(), 1)}
    with pytest.raises(InspectorError, match="places in the class list, from 1"):
        open_predictions(table.assign(category_id=table["category_id"].map(places).fillna(1)), data)
