"""Formats that are easily taken for one another, or for no labels at all."""

import pytest

from inspector.common.errors import DatasetError
from tests.datasets.trees import (
    BOXES,
    LANES,
    PICTURE,
    TREES,
    YOLO_ROWS,
    codes,
    names_of,
    picture,
    png,
    voc,
)

QUAD = "4,6,24,6,24,30,4,30"


@pytest.mark.parametrize(
    ("name", "line", "format"),
    [
        ("labels/a.txt", f"{QUAD},ship,0", "dota"),
        ("labelTxt/a.txt", f"{QUAD},ship", "dota"),
        ("labels/a.txt", f'{QUAD},"ship",0'.replace(",", ";"), "dota"),
        ("annotations/a.txt", "4;6;20;24;1;4;0;0", "visdrone"),
        ("Label.txt", 'images/a.png;"[{""points"": [[4, 6], [24, 6], [24, 30]]}]"', "paddleocr"),
        ("labels/a.txt", f"{QUAD},Latin,0", "icdar"),
        ("labels/a.txt", f"{QUAD},ship", "icdar"),
        ("labels/a.txt", QUAD, "icdar"),
        ("annotations/a.txt", "4,6,20,24,1,4,0,0,", "visdrone"),
    ],
)
def test_lines_of_commas(opened, name, line, format):
    data = opened({name: line, "images/a.png": PICTURE})
    assert (data.format, data.boxes.tolist()) == (format, BOXES[:1])


def test_a_data_yaml_leads_to_dota_files_and_orders_their_classes(opened):
    data = opened(
        TREES["dota"] | {"data.yaml": "train: images\nnames: [ship, car, plane]"}, "data.yaml"
    )
    assert (data.format, data.classes.tolist()) == ("dota", [0, 2])


def test_mot_sequences_detections_and_own_classes(opened):
    tree = {f"{home}/img1/000001.jpg": PICTURE for home in ("train/a", "train/b", "test/c")}
    tree |= {f"{home}/det/det.txt": "1,-1,1,1,9,9,0.9,-1,-1,-1" for home in ("train/a", "test/c")}
    tree |= {"train/a/gt/gt.txt": "1,7,5,7,20,24,1,-4.1,3.5,0\n3,7,5,7,20,24,1,-4,3,0"}
    tree |= {"train/b/gt/gt.txt": "1,7,32,12,24,30,1,2,1", "train/b/gt/labels.txt": "cup\nplate"}
    data = opened(tree)
    assert data.images["split"].tolist() == ["test", "train", "train", "train"]
    assert (data.image_of.tolist(), names_of(data)[2]) == ([1, 2, 3], "img1/000003.jpg")
    assert data.objects["label"].tolist() == ["pedestrian", "pedestrian", "plate"]
    assert (data.boxes[1:].tolist(), data.objects["track"].tolist()) == (BOXES, [7] * 3)


def test_visdrone_videos(opened):
    frames = {f"sequences/uav1/000000{n}.jpg": PICTURE for n in (1, 2)}
    data = opened(frames | {"annotations/uav1.txt": "2,5,4,6,20,24,1,4,0,0"})
    assert (data.format, data.image_of.tolist(), data.objects["track"][0]) == ("visdrone", [1], 5)


@pytest.mark.parametrize(("entry", "splits"), [("", ["train", "val"]), ("list/val.txt", ["val"])])
def test_culane_lists(opened, entry, splits):
    tree = {}
    for split in "train", "val":
        frame = f"driver_23_30frame/{split[0]}.MP4/00000"
        tree |= {
            f"{frame}.jpg": PICTURE,
            f"{frame}.lines.txt": "-4 48 24 30 \n",
            f"list/{split}.txt": f"/{frame}.jpg",
        }
        tree[f"laneseg_label_w16/{frame}.png"] = png(LANES)
    data = opened(tree, entry)
    assert (data.images["split"].tolist(), data.boxes[-1].tolist()) == (splits, [-4, 30, 24, 48])


def test_paddleocr_lists_in_several_folders(opened):
    line = '{}/a.png\t[{{"transcription": "*", "points": [[4,6],[24,6],[24,30]], "key_cls": "k"}}]'
    tree = {f"{name}/Label.txt": line.format(name) + f"\n{name}/b.png\t[{{" for name in "xy"}
    data = opened(tree | {f"{name}/{stem}.png": PICTURE for name in "xy" for stem in "ab"})
    assert (names_of(data)[::2], data.unparsed.tolist()) == (
        ["x/a.png", "y/a.png"],
        [False, True] * 2,
    )
    assert (data.crowd.all(), data.attributes["key_cls"][0]) == (True, "k")


@pytest.mark.parametrize(
    ("name", "encoding"), [("汽车", "GBK"), ("車", "Shift_JIS"), ("é", "ISO-8859-1")]
)
@pytest.mark.parametrize("is_true", [True, False])
def test_xml_in_a_declared_encoding(opened, name, encoding, is_true):
    declared = encoding if is_true else "utf8"
    text = f'<?xml version="1.0" encoding="{declared}"?>{voc((name, 1, 1, 9, 9))}'
    assert opened({"a.xml": text.encode(encoding if is_true else "utf-8")}).class_names == [name]


def test_several_class_lists_that_nothing_decides_between(opened):
    tree = {"a.txt": YOLO_ROWS, "a.png": PICTURE, "coco.names": "x\ny", "own.names": "cup\nplate"}
    assert opened(tree).class_names == ["cup", "plate"]
    with pytest.raises(DatasetError, match="several class lists"):
        opened({"old.names": "plate\ncup"})
    assert opened({"obj.data": r"names = C:\darknet\data\old.names"}).class_names == [
        "plate",
        "cup",
    ]


def test_darknets_data_file_may_name_a_list_elsewhere(opened):
    tree = {"obj/a.txt": YOLO_ROWS, "obj/a.png": PICTURE, "coco.names": "x\ny"}
    tree |= {"cfg/own.names": "cup\nplate", "obj.data": "names=/content/darknet/cfg/own.names"}
    assert opened(tree).class_names == ["cup", "plate"]


@pytest.mark.parametrize("format", ["yolo", "dota"])
def test_namesakes_are_ambiguous_only_if_they_differ(opened, format):
    twin = next(name for name in TREES[format] if name.endswith(".png")).replace(".png", ".bmp")
    assert codes(opened(TREES[format] | {twin: picture("BMP")})) == []
    data = opened({twin: png(LANES)})
    assert (codes(data), len(data.boxes), data.unparsed.all()) == (["ambiguous-image"] * 2, 0, True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("train.tfrecord", b"\x01\x02"),
        ("notes/a.mat", b"MATLAB"),
        ("faces.txt", "# a.png\n4 6 20 24 1.0\n"),
        ("list_bbox.txt", "1\nid x y\n"),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"data.yaml": "train: .\nnames: [cup]"}])
def test_labels_that_are_not_read_are_refused_by_name(opened, name, content, settings):
    with pytest.raises(DatasetError, match=f"{name.rpartition('/')[2]} looks like labels"):
        opened({"a.png": PICTURE, name: content} | settings)
