"""An image whose labels cannot be read is not background."""

import pickle

import pytest

from inspector.datasets import concat
from inspector.datasets.identity import was_read_from
from tests.datasets.trees import PICTURE, TREES, YOLO_ROWS, coco, names_of

PER_IMAGE = ["yolo", "voc", "labelme", "icdar", "ctw1500", "totaltext", "dota"]


def with_second(format, content):
    """The format's tree with one more image, `b`, whose label file holds `content`."""
    label, *_, image = TREES[format]
    second = {label: content, image: PICTURE}
    return TREES[format] | {
        "b.".join(name.rsplit("a.", 1)): content for name, content in second.items()
    }


@pytest.mark.parametrize("format", PER_IMAGE)
@pytest.mark.parametrize("content", [b"\x00\x9f\x01", "<annotation><obj", '{"shapes": ['])
def test_a_broken_label_file_marks_its_image(opened, format, content):
    for data in opened(with_second(format, content), format=format), opened({}, format=format):
        assert [name[-5:] for name in names_of(data)] == ["a.png", "b.png"]
        assert data.unparsed.tolist() == [False, True]
    both = pickle.loads(pickle.dumps(concat([data.select(images=[1]), data])))
    assert both.unparsed.tolist() == [True, False, True]


@pytest.mark.parametrize(
    ("content", "unparsed"),
    [("", False), (f"class x y w h\n{YOLO_ROWS}", False), (f"{YOLO_ROWS}1 0.5 0.5", True)],
    ids=["background", "header", "cut off"],
)
def test_one_unreadable_row_leaves_an_object_unknown(opened, content, unparsed):
    data = opened(with_second("yolo", content))
    assert (data.unparsed[1], (data.image_of == 1).sum()) == (unparsed, 2 if content else 0)


def test_in_a_shared_file_it_takes_every_record_of_the_image(opened):
    images = [{"id": n, "file_name": f"{n}.png", "width": 64, "height": 48} for n in (1, 2)]
    far = {"bbox": [1e30, 0, 1, 1]}
    data = opened({"a.json": coco([{}, far, far | {"image_id": 2}], images)})
    assert data.unparsed.tolist() == [False, True]


def test_a_dataset_knows_its_files_under_any_name(opened, folder):
    opened(TREES["yolo"] | {"anchors.yaml": "a: 1"})
    data = opened({})
    (folder.parent / "link").symlink_to(folder / "data.yaml")
    assert all(was_read_from(data, folder / name) for name in [*TREES["yolo"], "../link"])
    assert not any(was_read_from(data, folder / name) for name in ("anchors.yaml", "new.html", ""))
