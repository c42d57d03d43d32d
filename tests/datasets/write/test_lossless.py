"""COCO to COCO keeps every key, and every other way out lists what it drops."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import concat, export, open_dataset, pack
from tests.datasets.trees import PICTURE, RLE, TREES, coco, cvat, labelme, write

SCALARS = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=4)
)
VALUES = st.recursive(
    SCALARS,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)
SHAPES = st.sampled_from(
    [RLE, [[4, 6, 24.25, 6, 24, 30]], [[0, 0, 9, 0, 9, 9], [20, 20, 30, 20, 30, 30]]]
)
SKELETONS = st.sampled_from(
    [{}, {"keypoints": ["l_eye", "r_eye"]}, {"keypoints": ["a", "b"], "skeleton": [[0, 1]]}]
)
KNOWN = {
    "segmentation": SHAPES,
    "score": st.floats(0, 1),
    "text": st.text(max_size=3),
    "difficult": st.integers(0, 1),
    "ignore": st.just(0),
    "track_id": st.integers(0, 9),
    "keypoints": st.lists(st.integers(0, 2) | st.floats(0, 50), min_size=6, max_size=6),
    "attributes": st.fixed_dictionaries(
        {"colour": SCALARS}, optional={"track_id": st.integers(0, 9)}
    ),
}


def unknown_keys(owner):
    return st.dictionaries(st.sampled_from([f"{owner}_{n}" for n in "abé"]), VALUES, max_size=2)


@st.composite
def documents(draw, first_id=1):
    def ids():
        return draw(
            st.lists(st.integers(first_id, first_id + 99), min_size=1, max_size=3, unique=True)
        )

    images = [
        {"id": n, "file_name": f"{n}/a.png", "width": 64, "height": 48}
        | draw(unknown_keys("image"))
        for n in ids()
    ]
    categories = [
        {"id": n, "name": f"class {n}"} | draw(unknown_keys("class")) | draw(SKELETONS)
        for n in ids()
    ]
    annotations = [
        {
            "id": n,
            "image_id": draw(st.sampled_from(images))["id"],
            "category_id": draw(st.sampled_from(categories))["id"],
            "bbox": draw(st.lists(st.floats(1, 20), min_size=4, max_size=4)),
            "area": draw(st.floats(0, 999)),
            "iscrowd": 0,
        }
        | draw(st.fixed_dictionaries({}, optional=KNOWN))
        | draw(unknown_keys("object"))
        for n in ids()
    ]
    lists = {"images": images, "annotations": annotations, "categories": categories}
    return (
        lists
        | {"info": {"year": 1}, "licenses": [{"id": first_id}]}
        | draw(unknown_keys(f"set{first_id}"))
    )


def opened_from(document, folder):
    pictures = {image["file_name"]: PICTURE for image in document["images"]}
    return open_dataset(write(folder, {"a.json": json.dumps(document)} | pictures))


def by_id(document):
    lists = "images", "annotations", "categories", "licenses"
    return document | {key: {record["id"]: record for record in document[key]} for key in lists}


def as_coco(data, folder):
    changes = export(data, folder)
    return by_id(json.loads((folder / "annotations.json").read_text())), changes


@settings(max_examples=25, derandomize=True, deadline=None)
@given(one=documents(), other=documents(first_id=1000))
def test_every_key_is_kept_or_listed(tmp_path_factory, one, other):
    folder = tmp_path_factory.mktemp("case")
    data = opened_from(one, folder / "one")
    written, changes = as_coco(data, folder / "plain")
    assert (written, changes.empty) == (by_id(one), True)

    first = data.select(images=[0])
    pack(concat([first, opened_from(other, folder / "other")]), folder / "shards", count=2)
    written, _ = as_coco(open_dataset(folder / "shards"), folder / "joined")
    image = one["images"][0]
    kept = {
        "images": [image],
        "annotations": [a for a in one["annotations"] if a["image_id"] == image["id"]],
    }
    lists = {key: (one | kept)[key] + other[key] for key in (*kept, "categories", "licenses")}
    assert written == by_id(one | other | lists)

    listed = " ".join(export(data, folder / "yolo", "yolo")["message"])
    records = [one, *one["images"], *one["annotations"], *one["categories"]]
    words = {
        "segmentation": "shapes",
        "attributes": "colour",
        "track_id": "track",
        "text": "transcriptions",
    }
    held = {
        "images",
        "annotations",
        "categories",
        "file_name",
        "width",
        "height",
        "name",
        "bbox",
        "area",
    }
    for key, value in (pair for record in records for pair in record.items()):
        if key not in {*held, "image_id", "category_id"} and value:
            assert words.get(key, key) in listed


def test_no_image_comes_under_another_files_licence(tmp_path):
    def licensed(name):
        image = {"id": 1, "file_name": "a.png", "width": 64, "height": 48, "license": 1}
        document = coco(images=[image]) | {
            "licenses": [{"id": 1, "name": name}],
            "info": {"by": name},
        }
        return opened_from(document, tmp_path / name)

    written, changes = as_coco(concat([licensed("open"), licensed("closed")]), tmp_path / "out")
    names = [written["licenses"][image["license"]]["name"] for image in written["images"].values()]
    assert (names, written["info"]) == (["open", "closed"], {"by": "open"})
    assert changes["message"][changes["action"] == "lost"].str.contains("'closed'").any()


def test_an_unused_parent_and_a_repeated_name_are_written_as_they_were(tmp_path):
    categories = [{"id": n, "name": "cup", "supercategory": str(n)} for n in range(3)]
    document = coco([{}, {"category_id": 2}], categories=categories)
    written, _ = as_coco(opened_from(document, tmp_path / "in"), tmp_path / "out")
    assert list(written["categories"].values()) == categories
    assert [one["category_id"] for one in written["annotations"].values()] == [1, 2]


def test_records_keep_their_own_keys_beside_one_that_cannot_be_read(tmp_path):
    document = coco([{"n": 1}, {"bbox": "?"}, {"n": float("nan")}, {"n": 4}])
    written, _ = as_coco(opened_from(document, tmp_path / "in"), tmp_path / "out")
    assert str([one["n"] for one in written["annotations"].values()]) == "[1, nan, 4]"


BOX = 'label="cup" xtl="4" ytl="6" xbr="24" ybr="30"'
XML = TREES["voc"]["Annotations/a.xml"]
QUAD = "4,6,24,6,24,30,4,30"


@pytest.mark.parametrize(
    ("tree", "attributes"),
    [
        (
            {"a.xml": XML.replace("<bndbox>", "<pose>Left</pose><truncated>1</truncated><bndbox>")},
            {"pose": "Left", "truncated": 1},
        ),
        (
            {
                "a.xml": cvat(
                    f'<box {BOX} occluded="1"><attribute name="plate">007</attribute></box>'
                )
            },
            {"occluded": True, "plate": "007"},
        ),
        (
            {
                "a.json": labelme(
                    {"points": [[1, 1], [9, 1], [9, 9]], "flags": {"dirty": True}, "group_id": 3}
                )
            },
            {"group_id": 3, "dirty": True},
        ),
        ({"gt_a.txt": f"{QUAD},Latin,Exit"}, {"script": "Latin"}),
        ({"a.txt": f"{QUAD.replace(',', ' ')} ship 2"}, {"difficulty": 2}),
        (
            {
                "a.json": coco(
                    [
                        {
                            "seen": 2,
                            "keypoints": [1, 1, 2],
                            "attributes": {"track_id": 4, "hue": "red"},
                        }
                    ]
                )
            },
            {"seen": 2, "hue": "red"},
        ),
    ],
    ids=["voc", "cvat", "labelme", "icdar", "dota", "coco"],
)
def test_attributes_are_read_written_to_coco_and_listed_for_yolo(
    opened, tmp_path, tree, attributes
):
    data = opened(tree | {"a.png": PICTURE})
    export(data, tmp_path / "coco")
    for opened_set in data, open_dataset(tmp_path / "coco"):
        assert opened_set.attributes.iloc[0].to_dict() == attributes
    listed = " ".join(export(data, tmp_path / "yolo", "yolo")["message"])
    assert all(name in listed for name in attributes)
