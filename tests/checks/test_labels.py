import numpy as np
import pytest

from inspector.checks import check
from inspector.datasets import Builder, Dataset
from inspector.structures.polygons import ShapeKind

BOX = (10, 10, 50, 50)
SQUARE = [(10, 10), (50, 10), (50, 50), (10, 50)]
RISING, FALLING = [(10, 46), (46, 10), (50, 14), (14, 50)], [(14, 10), (50, 46), (46, 50), (10, 14)]
DIAGONAL = np.pad(np.eye(40, dtype=bool), ((10, 50), (10, 50)))
OTHER_DIAGONAL = np.pad(np.eye(40, dtype=bool)[::-1], ((10, 50), (10, 50)))
STAR = [(50 + 40 * np.sin(turn), 50 - 40 * np.cos(turn)) for turn in np.arange(5) * 0.8 * np.pi]
# A seam leads in to a hole, and crosses itself on the way out.
KEYHOLE = [(10, 10), (90, 10), (90, 90), (10, 90), (10, 50), (30, 51), (30, 70), (70, 70), (70, 30)]
KEYHOLE += [(30, 30), (30, 50), (10, 51)]


def findings(*objects, size=(100, 100)):
    builder = Builder()
    image = builder.add_image("a.jpg", *size)
    for fields in objects:
        builder.add_object(image, **{"label": "cup"} | fields)
    return check(Dataset(builder.tables()), pixels=False)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        ({"box": (-0.5, 0, 100.5, 101)}, None),
        ({"box": (0, 0, 103, 50)}, "out-of-bounds"),
        ({"box": (-30, 0, -10, 50)}, "out-of-bounds"),
        ({"box": (50, 10, 10, 50)}, "empty-box"),
        ({"box": (50, 50, 10, 10)}, "empty-box"),
        ({"box": (0.1, 0.2, 0.6, 0.9)}, "relative-coordinates"),
        ({"rings": [[(5, 5)]], "kind": ShapeKind.POINTS}, None),
        ({"rings": [[(5, 5), (5, 60)]], "kind": ShapeKind.LINE}, None),
        ({"rings": [[(10, 10), (50, 50), (50, 10), (10, 50)]], "kind": ShapeKind.LINE}, None),
        ({"rings": [[(10, 10), (20, 20), (50, 50)]]}, "bad-polygon"),
        ({"rings": [[(10, 10), (50, 50), (50, 10), (10, 50)]]}, "self-crossing-polygon"),
        ({"rings": [[(10, 10), (30, 30), (50, 50), (50, 10), (10, 50)]]}, "self-crossing-polygon"),
        ({"rings": [SQUARE, STAR]}, "self-crossing-polygon"),
        ({"rings": [RISING, FALLING]}, None),
        ({"rings": [[*SQUARE, SQUARE[0]]]}, None),
        ({"rings": [[*SQUARE, (10, 9), (9, 11)]]}, None),
        ({"rings": [KEYHOLE]}, None),
        ({"rings": [SQUARE], "box": (10, 10, 40, 40)}, "box-mask-mismatch"),
        ({"rings": [SQUARE], "box": (9, 9, 51, 51)}, None),
        ({"rings": [[(90, 10), (190, 10), (90, 50)]], "box": (90, 10, 100, 50)}, None),
        ({"mask": DIAGONAL, "box": (50, 50, 90, 90)}, "box-mask-mismatch"),
        ({"mask": DIAGONAL & False, "box": BOX}, "box-mask-mismatch"),
    ],
)
def test_one_object(fields, code):
    assert findings(fields)["code"].tolist() == ([code] if code else [])


@pytest.mark.parametrize(
    ("first", "second", "code"),
    [
        ({"box": BOX}, {"box": BOX}, "duplicate-object"),
        ({"box": BOX}, {"box": (9.7, 9.7, 50, 50)}, "duplicate-object"),
        ({"box": BOX}, {"box": (13, 10, 53, 50)}, None),
        ({"box": BOX}, {"box": BOX, "label": "mug"}, "conflicting-classes"),
        ({"box": BOX}, {"box": BOX, "crowd": True}, None),
        ({"box": BOX}, {"rings": [RISING]}, "duplicate-object"),
        ({"rings": [RISING]}, {"rings": [RISING[::-1]]}, "duplicate-object"),
        ({"rings": [RISING]}, {"rings": [FALLING]}, None),
        ({"mask": DIAGONAL}, {"mask": DIAGONAL}, "duplicate-object"),
        ({"mask": DIAGONAL}, {"mask": OTHER_DIAGONAL}, None),
    ],
)
def test_two_objects(first, second, code):
    found = findings(first, second)[["code", "object", "other"]].to_numpy().tolist()
    assert found == ([[code, 1, 0]] if code else [])


def test_a_repeat_is_found_in_a_column_of_boxes_that_share_their_left_edge():
    column = [{"box": (10, 10 * row, 90, 10 * row + 8)} for row in range(300)]
    found = findings(*column, column[3], size=(100, 3000))
    assert found[["object", "other"]].to_numpy().tolist() == [[300, 3]]


def test_a_pile_of_copies_has_one_finding_for_each():
    assert findings(*[{"box": BOX}] * 2000)["object"].tolist() == list(range(1, 2000))


def test_a_comb_of_many_vertices_is_not_quadratic():
    teeth = np.column_stack([np.tile([10, 90], 10_000), np.linspace(10, 90, 20_000)])
    assert findings({"rings": [np.vstack([teeth, [(5, 95), (5, 5)]])]}).empty


def test_outliers_need_peers_and_a_wide_margin():
    peers = [{"box": (30 * n, 0, 30 * n + 20, 20)} for n in range(30)]
    odd = [{"box": box} for box in [(0, 50, 40, 90), (0, 99, 200, 299), (0, 400, 100, 404)]]
    found = findings(*peers, *odd, size=(1000, 1000))
    assert found[["code", "object"]].to_numpy().tolist() == [
        ["size-outlier", 31],
        ["aspect-outlier", 32],
    ]
    assert "10 times larger" in found["message"][0]
    assert findings(*peers[:9], *odd, size=(1000, 1000)).empty


def test_an_image_of_unknown_size_has_no_edge():
    assert findings({"rings": [SQUARE]}, size=(0, 0)).empty


@pytest.mark.parametrize(
    ("one", "other", "alike"),
    [
        ("traffic light", "Traffic_Light", True),
        ("t-shirt", "tshirt", True),
        ("café", "cafe\u0301\u00a0", True),
        ("1", "-1", False),
        ("car", "cart", False),
    ],
)
def test_similar_class_names(one, other, alike):
    found = findings({"box": BOX, "label": one}, {"box": (0, 0, 9, 9), "label": other})
    assert found["code"].tolist() == ["similar-class-names"] * alike


def test_a_split_without_labels_lacks_no_class():
    builder = Builder()
    for split, labels in {"train": "ab", "val": "a", "test": ""}.items():
        image = builder.add_image(f"{split}.jpg", 100, 100, split=split)
        for offset, label in enumerate(labels):
            builder.add_object(image, label, np.add(BOX, 20 * offset))
    messages = check(Dataset(builder.tables()), pixels=False)["message"]
    assert messages.tolist() == ["'b' has objects in train (1) and none in val"]


def test_a_box_of_one_pixel_is_a_warning():
    builder = Builder()
    image = builder.add_image("a.png", 64, 48)
    for box in (5, 5, 6, 6), (9, 5, 10, 30), (20, 20, 22, 22):
        builder.add_object(image, "cup", box)
    found = check(Dataset(builder.tables()), pixels=False)[["code", "severity", "object"]]
    assert found.to_numpy().tolist() == [["tiny-box", "warning", row] for row in (0, 1)]
