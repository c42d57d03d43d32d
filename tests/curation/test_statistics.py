import numpy as np
import pytest

from inspector.curation import statistics
from inspector.curation.selection import Filters, select
from inspector.datasets import Builder, Dataset, open_dataset


@pytest.fixture
def data():
    builder = Builder(class_names=["cat", "dog", "eel", "fox"])
    contents = [("train", "cat cat dog"), ("train", ""), ("val", "dog cat eel"), ("val", "")]
    for number, (split, labels) in enumerate(contents):
        image = builder.add_image(f"{number}.jpg", 100 if number else 200, 50, split=split)
        for label in labels.split():
            builder.add_object(image, label, (10, 10, 50, 20))
    builder.add_object(3, "dog", (0, 0, 9, 9), crowd=True)
    return Dataset(builder.tables())


def test_totals_count_crowds_apart(data):
    assert statistics.totals(data).drop(columns="source").to_numpy().tolist() == [
        ["train", 2, 1, 3, 0, 2],
        ["val", 2, 1, 3, 1, 3],
    ]


def test_the_histogram_keeps_unused_classes(data):
    assert statistics.class_histogram(data).to_numpy().tolist() == [
        ["cat", 3, 0, 2],
        ["dog", 2, 1, 3],
        ["eel", 1, 0, 1],
        ["fox", 0, 0, 0],
    ]
    by_split = statistics.class_histogram(data, "split").groupby("split")["objects"].agg(list)
    assert by_split.to_dict() == {"train": [2, 1, 0, 0], "val": [1, 1, 1, 0]}


def test_box_shapes_are_indexed_by_object(data):
    shapes = statistics.box_shapes(data)
    assert shapes.index.tolist() == [0, 1, 2, 3, 4, 5]
    assert shapes.loc[3].tolist() == [2, "dog", 40, 10, 20, 4, 0.3, 0.3]


def test_counts_by_image_and_by_size(data):
    assert statistics.objects_per_image(data).tolist() == [3, 0, 3, 0]
    assert statistics.image_sizes(data).to_numpy().tolist() == [[100, 50, 3], [200, 50, 1]]


@pytest.mark.parametrize("pairs_at_once", [1, 1000])
def test_cooccurrence_counts_images_not_objects(data, monkeypatch, pairs_at_once):
    monkeypatch.setattr(statistics, "PAIRS_AT_ONCE", pairs_at_once)
    assert statistics.cooccurrence(data).to_numpy().tolist() == [
        ["cat", "dog", 2, 2 / 3],
        ["cat", "eel", 1, 1 / 2],
        ["dog", "eel", 1, 1 / 3],
    ]


@pytest.mark.parametrize(
    "table", ["totals", "class_histogram", "box_shapes", "image_sizes", "cooccurrence"]
)
def test_an_empty_dataset_gives_empty_tables_with_the_same_columns(data, table):
    make = getattr(statistics, table)
    empty = make(Dataset(Builder().tables()))
    assert (len(empty), list(empty)) == (0, list(make(data)))


def test_an_image_of_unknown_size_has_no_positions():
    builder = Builder()
    builder.add_object(builder.add_image("gone.jpg", 0, 0), "cat", (1, 1, 5, 5))
    assert np.isnan(statistics.box_shapes(Dataset(builder.tables()))["x"]).all()


def test_keypoints_are_counted_as_the_filter_finds_them(samples):
    data = open_dataset(samples / "poses")
    counts = statistics.keypoint_counts(data).set_index("keypoint").loc["left_ankle"]
    marks = [data.keypoints(row)[11, 2] for row in range(len(data.boxes))]
    assert (counts["visible"], counts["hidden"]) == (marks.count(2), marks.count(1))
    assert select(data, Filters(keypoint="left_ankle")).objects.tolist() == [m > 0 for m in marks]


def test_rotated_boxes_have_their_own_aspect_and_angle(samples):
    data = open_dataset(samples / "harbour")
    aspects = statistics.box_shapes(data).groupby("label")["aspect"]
    assert (aspects.min().round(1).tolist(), aspects.max().round(1).tolist()) == (
        [3, 6.5, 2.1],
    ) * 2
    dx, dy = (data.corners(0)[1] - data.corners(0)[0]).tolist()
    assert statistics.angles(data)[0] == pytest.approx(np.degrees(np.arctan(dy / dx)), abs=0.1)
