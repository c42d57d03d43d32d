"""The exports of Label Studio, VIA and other tools, beyond the plain ones in `trees`."""

import base64
import zlib

import numpy as np
import pytest

from inspector import Pipeline, Recipe
from inspector.common.errors import DatasetError
from tests.datasets.trees import (
    BOXES,
    CUP_PERCENT,
    LANES,
    PICTURE,
    PLATE_PERCENT,
    TREES,
    YOLO_ROWS,
    codes,
    cvat,
    json_lines,
    labelme,
    names_of,
    picture,
    png,
    task,
    voc,
)

TRIANGLE = [[4, 6], [24, 6], [24, 30]]
WHOLE = [[0, 0], [64, 0], [64, 48], [0, 48]]


@pytest.mark.parametrize(
    ("address", "stored"),
    [
        ("/data/upload/3/0d9c41f7-my_cup.png", "photos/my cup.png"),
        ("http://localhost:8080/data/local-files/?d=set%2Fb%2Fa.png", "b/a.png"),
        ("s3://bucket/b/a.png?signature=1", "b/a.png"),
        ("https://example.com/cup.png", "images/0d9c41f7__cup.png"),
    ],
)
def test_label_studios_addresses(opened, address, stored):
    data = opened(
        {"t.json": [task(CUP_PERCENT, image=address)], stored: PICTURE, "c/a.png": PICTURE}
    )
    assert (names_of(data), codes(data)) == ([stored], [])


def test_another_uploads_image_never_stands_in(opened):
    data = opened({"t.json": [task(CUP_PERCENT)], "11111111-a.png": PICTURE})
    assert names_of(data) == ["set/0d9c41f7-a.png"]


def test_controls_that_describe_one_region(opened):
    shape = {key: CUP_PERCENT[key] for key in ("x", "y", "width", "height")}
    parts = {}, {"labels": ["sign"]}, {"text": ["OPEN"]}, {"choices": ["worn"]}
    results = [(shape | part, {"id": "k", "from_name": "state"}) for part in parts]
    size = {"original_width": 64, "original_height": 48}
    flat = {
        "image": "a.png",
        "annotation_id": 1,
        "annotator": 1,
        "box": [shape | size],
        "words": ["OPEN"],
    }
    flat |= {"label": [shape | parts[1] | size], "state": [shape | parts[3] | size]}
    for record in task(*results), flat:
        data = opened({"t.json": [record], "a.png": PICTURE})
        assert data.objects[["label", "text"]].to_numpy().tolist() == [["sign", "OPEN"]]
        assert (data.boxes.tolist(), data.attributes["state"][0]) == (BOXES[:1], "worn")


def test_points_with_a_parent_are_its_keypoints(opened):
    def point(name, x, **keys):
        return {"x": x, "y": 25, "width": 1, "keypointlabels": [name]}, keys

    results = point("rim", 25, parentID="r1"), CUP_PERCENT, point("foot", 12.5, parentID="r1")
    data = opened({"t.json": [task(*results, point("crumb", 50))], "a.png": PICTURE})
    assert data.objects[["label", "kind"]].to_numpy().tolist() == [
        ["cup", "box"],
        ["crumb", "points"],
    ]
    assert data.keypoints(0).tolist() == [[16, 12, 2], [8, 12, 2]]
    assert data.skeletons["cup"].names == ("rim", "foot")


def test_which_annotation_counts(opened):
    twice = task(CUP_PERCENT, created_at="2024-01-02")
    twice["annotations"] += task(PLATE_PERCENT, created_at="2024-01-01")["annotations"]
    tasks = [twice, task(image="b.png"), task(CUP_PERCENT, image="c.png", was_cancelled=True)]
    data = opened({"t.json": tasks} | {f"{name}.png": PICTURE for name in "abc"})
    assert (data.class_names, data.unparsed.tolist()) == (["cup"], [False, False, True])
    assert codes(data) == ["unused-record"] * 2


@pytest.mark.parametrize("value", [CUP_PERCENT, {"points": TRIANGLE, "polygonlabels": ["cup"]}])
def test_plain_regions_are_read_as_other_regions_are(opened, value):
    cup = value, {"origin": "manual"}
    tasks = [task(cup), task(cup, {"x": None} | {"rectanglelabels": ["cup"]}, image="b.png")]
    data = opened({"t.json": tasks, "a.png": PICTURE, "b.png": PICTURE})
    first, second = (
        data.objects.drop(columns=["image", "score", "track"])
        .join(data.attributes)
        .to_numpy()
        .tolist()
    )
    assert (first, codes(data)) == (pytest.approx(second), ["bad-record"])
    assert data.shape_texts([0]) == data.shape_texts([1])


def test_label_studios_yolo_export_with_a_data_yaml(opened):
    tree = {name.replace("a.txt", "0d9c41f7__a.txt"): body for name, body in TREES["yolo"].items()}
    data = opened(tree)
    assert (data.boxes.tolist(), codes(data)) == (BOXES, [])


def via(*attributes):
    circle = {"name": "circle", "cx": 14, "cy": 18, "r": 10}
    regions = [{"shape_attributes": circle, "region_attributes": keys} for keys in attributes]
    return {"v.json": {"_via_img_metadata": {"a": {"filename": "a.png", "regions": regions}}}}


@pytest.mark.parametrize(
    ("attributes", "label"),
    [
        ({}, "object"),
        ({"what": {"cup": True, "mug": False}}, "cup"),
        ({"Label": "cup", "a": 1}, "cup"),
    ],
)
def test_vias_class(opened, attributes, label):
    data = opened(via(attributes) | {"a.png": PICTURE})
    assert (data.class_names, data.boxes.tolist()) == ([label], [[4, 8, 24, 28]])


def test_via_attributes_that_leave_the_class_in_doubt(opened):
    with pytest.raises(DatasetError, match="colour, size could be the class"):
        opened(via({"colour": "red", "size": "big"}))


def test_supervisely_bitmaps_holes_and_graphs(opened):
    patch = np.full((25, 20, 4), 255, np.uint8)
    patch[-1, :, 3] = 0
    bitmap = base64.b64encode(zlib.compress(png(patch))).decode()
    hole = [[8, 8], [16, 8], [16, 16], [8, 16]]
    objects = [
        {"bitmap": {"data": bitmap, "origin": [4, 6]}, "tags": [{"name": "ripe", "value": None}]},
        {"geometryType": "polygon", "points": {"exterior": WHOLE, "interior": [hole]}},
        {"nodes": {"k2": {"loc": [3, 4]}}},
    ]
    nodes = {"k1": {"label": "rim"}, "k2": {"label": "foot"}}
    meta = {"classes": [{"title": "cup", "geometry_config": {"nodes": nodes}}]}
    document = {
        "size": {"height": 48, "width": 64},
        "objects": [{"classTitle": "cup"} | o for o in objects],
    }
    data = opened(TREES["supervisely"] | {"ds/ann/a.png.json": document, "meta.json": meta})
    assert (data.boxes[0].tolist(), data.attributes["ripe"][0]) == (BOXES[0], True)
    assert (data.area[1], data.keypoints(2).tolist()) == (64 * 48 - 64, [[0, 0, 0], [3, 4, 2]])


def test_bdd100k_videos_and_curves(opened):
    curve = {"vertices": [[0, 0], [0, 40], [40, 40], [40, 0]], "types": "LCCL"}
    label = {"id": "0012", "category": "lane", "poly2d": [curve], "attributes": {"crowd": True}}
    frames = [{"name": "a.png", "videoName": "v", "labels": [label]}]
    data = opened({"v.json": frames, "images/v/a.png": PICTURE, "images/w/a.png": PICTURE})
    assert (names_of(data), data.boxes.tolist()) == (["v/a.png"], [[0, 0, 40, 30]])
    assert (data.objects["track"][0], data.crowd[0]) == (12, True)


def test_wider_faces_image_without_faces(opened):
    text = "x/b.png\n0\n0 0 0 0 0 0 0 0 0 0 \nx/a.png\n1\n4 6 20 24 0 0 0 0 0 0\n"
    data = opened({"gt.txt": text, "x/a.png": PICTURE, "x/b.png": PICTURE})
    assert (data.image_of.tolist(), codes(data)) == ([1], [])


def test_ndjson_poses_whose_images_are_not_fetched(opened):
    row = [0, 0.21875, 0.375, 0.3125, 0.5, 0.25, 0.5, 2]
    image = {"file": "a.png", "url": "https://example.com/a.png", "width": 64, "height": 48}
    header = {"type": "dataset", "task": "pose", "class_names": {"0": "cup"}}
    data = opened(
        {"s.ndjson": json_lines(header, image | {"split": "val", "annotations": {"pose": [row]}})}
    )
    assert (names_of(data), data.keypoints(0).tolist()) == (["val/a.png"], [[16, 24, 2]])


@pytest.mark.parametrize(
    "rows",
    [
        "cup 4 6 20 24\nplate 32 12 24 30",
        YOLO_ROWS.replace("0 0", "cup 0").replace("1 0", "plate 0"),
    ],
)
def test_named_boxes_in_other_forms(opened, rows):
    data = opened({"labels/a.txt": rows, "images/a.png": PICTURE})
    assert (data.format, data.boxes.tolist(), codes(data)) == ("named-boxes", BOXES, [])


def outline(points):
    return ";".join(f"{x},{y}" for x, y in points)


@pytest.mark.parametrize(
    "tree",
    [
        {
            "annotations.xml": cvat(
                f'<polygon label="fog" z_order="2" points="{outline(WHOLE)}"/>'
                f'<polygon label="cup" z_order="1" points="{outline(TRIANGLE)}"/>'
            ),
            "images/a.png": PICTURE,
        },
        TREES["cityscapes"]
        | {
            "gtFine/a_gtFine_polygons.json": {
                "imgHeight": 48,
                "objects": [
                    {"label": "cup", "polygon": TRIANGLE},
                    {"label": "fog", "polygon": WHOLE},
                ],
            }
        },
    ],
    ids=["cvat", "cityscapes"],
)
def test_a_larger_shape_in_front_covers_a_smaller_one(opened, tree):
    data = opened(tree)
    sample = Pipeline(data, Recipe({"targets": [{"type": "class_map"}]})).sample(0)
    assert np.unique(sample["class_map"]).tolist() == [data.class_names.index("fog") + 1]


def test_cvats_voc_export_counts_from_0(opened):
    source = "".join(f"<{tag}>Unknown</{tag}>" for tag in ("database", "annotation", "image"))
    text = voc(("cup", *BOXES[0])).replace("<size>", f"<source>{source}</source><size>")
    assert opened({"a.xml": text, "a.png": PICTURE}).boxes.tolist() == BOXES[:1]


def test_x_anylabelings_mot_export_counts_from_0(opened):
    tree = {f"clip-{n:05}.png": PICTURE for n in (0, 10)} | {"classes.txt": "cup\nplate"}
    tree |= {"mot/gt.txt": "10,1,32,12,24,30,1,1,1", "mot/seqinfo.ini": "name = MOT\nimdir = mot"}
    data = opened(tree)
    assert (data.objects["label"][0], data.image_of[0], data.boxes.tolist()) == (
        "plate",
        1,
        BOXES[1:],
    )


def test_labelmes_background_erases_and_is_no_class(opened):
    hole = {"label": "_background_", "shape_type": "rectangle", "points": [[8, 8], [16, 16]]}
    data = opened({"a.json": labelme({"points": WHOLE}, hole), "a.png": PICTURE})
    assert (data.class_names, data.mask(0).sum()) == (["cup"], 64 * 48 - 64)


@pytest.mark.parametrize(
    "embedded", [None, PICTURE, png(LANES)], ids=["none", "its own", "a third"]
)
def test_labelmes_stale_image_path(opened, embedded):
    keys = {"imagePath": "b.png", "imageData": embedded and base64.b64encode(embedded).decode()}
    other = png(np.zeros((48, 64), np.uint8) + 255)
    data = opened(
        {"a.json": labelme({"points": TRIANGLE}, **keys), "a.png": PICTURE, "b.png": other}
    )
    assert data.image_bytes(data.image_of[0]) == (embedded or PICTURE)


def test_a_dota_download_is_read_once(opened):
    rows = TREES["dota"]["labelTxt/a.txt"]
    folders = (
        "v1.0/Train_Task2_gt/trainset_reclabelTxt",
        "v1.0/labelTxt",
        "v1.5/DOTA-v1.5_train_hbb",
    )
    data = opened(
        {f"train/labelTxt-{name}/a.txt": rows for name in folders} | {"train/images/a.png": PICTURE}
    )
    assert (len(data), codes(data)) == (1, ["unused-record"] * 2)
    assert "v1.0/labelTxt/a.txt" in data.place(0)


def test_cvat_writes_no_mask_for_an_empty_image(opened):
    tree = {
        "labelmap.txt": "background:0,0,0::\ncup:255,255,255::",
        "SegmentationClass/a.png": png((LANES > 0) * np.uint8(255)),
    }
    data = opened(tree | {"JPEGImages/a.png": PICTURE, "JPEGImages/b.png": picture(size=(9, 9))})
    assert (data.objects["label"].tolist(), data.unparsed.any(), codes(data)) == (
        ["cup"],
        False,
        [],
    )


def test_one_row_in_pixels_is_not_read_as_fractions(opened):
    data = opened(TREES["yolo"] | {"labels/train/a.txt": f"{YOLO_ROWS}0 14 18 20 24"})
    assert (data.boxes.tolist(), codes(data)) == (BOXES, ["bad-record"])


def test_a_white_class_among_colours_that_no_file_lists(opened):
    white = np.dstack([(LANES > 0) * np.uint8(255)] * 3)
    tree = {"masks/a.png": png(white), "masks/b.png": png(white * np.uint8([1, 0, 0]))}
    data = opened(tree | {"images/a.png": PICTURE, "images/b.png": PICTURE})
    assert data.objects["label"].tolist() == ["#ffffff", "#ff0000"]
