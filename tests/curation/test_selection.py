import numpy as np
import pandas as pd
import pytest

from inspector.curation.selection import Filters, select
from inspector.datasets import Builder, Dataset

FINDINGS = pd.DataFrame(
    {
        "code": ["empty-box", "missing-image", "missing-image", "unused-class"],
        "image": pd.array([0, 1, 2, None], "Int64"),
        "object": pd.array([1, None, None, None], "Int64"),
    }
)
FATES = pd.DataFrame({"object": [0, 0, 1, 2], "fate": ["trained", "dropped", "trained", "ignored"]})


@pytest.fixture(scope="module")
def data():
    builder = Builder(class_names=["dog", "cat"])
    builder.add_image("b (1).png", 100, 100, split="train")
    builder.add_image("C.png", 50, 50, split="val")
    builder.add_image("a.png", 200, 200, split="val")
    builder.add_object(0, "dog", [0, 0, 32, 32], text="Exit")
    builder.add_object(0, "cat", [0, 0, 4, 16])
    builder.add_object(1, "dog", [0, 0, 50, 25], crowd=True)
    return Dataset(builder.tables())


@pytest.mark.parametrize(
    ("filters", "images", "objects"),
    [
        ({}, [0, 1, 2], [0, 1, 2]),
        ({"label": ("dog",)}, [0, 1], [0, 2]),
        ({"label": ("bird",)}, [], []),
        ({"split": ("val",)}, [1, 2], [2]),
        ({"min_size": 32}, [0, 1], [0, 2]),
        ({"max_size": 32}, [0], [1]),
        ({"label": ("cat",), "min_size": 32}, [], []),  # one object must pass both
        ({"crowd": "only"}, [1], [2]),
        ({"name": "B ("}, [0], [0, 1]),
        ({"text": "exi"}, [0], [0]),
        ({"finding": ("empty-box",)}, [0], [1]),
        ({"finding": ("missing-image",)}, [1, 2], [2]),
        ({"finding": ("unused-class",)}, [], []),
        ({"fate": ("dropped",)}, [0], [0]),
    ],
)
def test_filters(data, filters, images, objects):
    chosen = select(data, Filters(**filters), findings=FINDINGS, fates=FATES)
    assert (chosen.image_rows().tolist(), chosen.object_rows().tolist()) == (images, objects)


def test_filters_narrow_given_rows(data):
    chosen = select(data, Filters(label=("dog",)), objects=np.array([1, 2]))
    assert (chosen.image_rows().tolist(), chosen.object_rows().tolist()) == ([1], [2])


def test_orders(data):
    everything = select(data, Filters())
    images = {"name": [1, 2, 0], "fewest": [2, 1, 0], "largest": [2, 0, 1]}
    objects = {"name": [1, 0, 2], "smallest": [1, 0, 2], "widest": [2, 0, 1]}
    assert {order: everything.image_rows(order).tolist() for order in images} == images
    assert {order: everything.object_rows(order).tolist() for order in objects} == objects
