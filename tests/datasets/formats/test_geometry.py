"""Keypoints and rotated boxes, as each tool writes them."""

import numpy as np
import pytest

from inspector import check, concat, export, open_dataset, pack
from inspector.common.errors import DatasetError
from inspector.structures import rectangles
from inspector.structures.skeleton import Skeleton
from tests.datasets.trees import PICTURE, RLE, TREES, coco, codes, labelme, messages, write

DIAMOND = [[20, 4], [36, 20], [28, 28], [12, 12]]
HANDS = {"id": 1, "name": "cup", "keypoints": ["head", "left_hand", "right_hand"]}
POINTS = [[10, 8, 2], [20, 20, 1], [0, 0, 0]]


def posed(points=POINTS, category=HANDS):
    document = coco([{"keypoints": np.ravel(points).tolist()}], categories=[category])
    return {"a.json": document, "a.png": PICTURE}


def yolo(*rings, settings=""):
    rows = "".join(f"0 {' '.join(map(str, (np.array(r) / (64, 48)).ravel()))}\n" for r in rings)
    config = TREES["yolo"]["data.yaml"] + settings
    return TREES["yolo"] | {"labels/train/a.txt": rows, "data.yaml": config}


@pytest.mark.parametrize(
    ("names", "mirror"),
    [
        ("nose left_eye right_eye", (0, 2, 1)),
        ("RWrist Neck LWrist", (2, 1, 0)),
        ("eye.L eye.R", (1, 0)),
        ("topLeft topRight bottomRight bottomLeft", (1, 0, 3, 2)),
        ("lhip leg rhip rump", (2, 1, 0, 3)),
        ("左眼 右眼", (1, 0)),
        ("head tail", None),
        ("left_eye right_eye left_ear", None),
    ],
)
def test_pairs_come_from_names(names, mirror):
    assert Skeleton(tuple(names.split())).mirror == mirror


@pytest.mark.parametrize("edges", [[[1, 2], [1, 3]], [[0, 1], [0, 2], [0, 7]]])
def test_edges_count_from_one_or_zero(opened, edges):
    assert opened(posed(category=HANDS | {"skeleton": edges})).skeletons["cup"].edges == (
        (0, 1),
        (0, 2),
    )


@pytest.mark.parametrize(
    "points", [[1, 2, 2, 4], ["a", "b", "c"], [1e12, 0, 2], [1, 1, 2] * 1001, {"x": 1}]
)
def test_bad_keypoints_cost_only_themselves(opened, points):
    data = opened({"a.json": coco([{"keypoints": points}])})
    assert (len(data.boxes), data.keypoints(0).shape, codes(data)) == (1, (0, 3), ["bad-keypoints"])


@pytest.mark.parametrize(
    ("points", "flip", "code"),
    [
        (POINTS, [0, 2, 1], None),
        ([[10, 8, 2], [60, 40, 1], [0, 0, 0]], None, "stray-keypoint"),
        ([[10, 8, 2], [60, 40, 0], [30, 20, 1]], None, None),
        (POINTS[:2], None, "bad-keypoints"),
        (POINTS, [1, 2, 0], "bad-flip"),
        (POINTS, [0, 1], "bad-flip"),
        (POINTS, [0, 1, 2], "bad-flip"),
    ],
)
def test_checks_of_keypoints(opened, points, flip, code):
    data = opened(posed(points, HANDS | {"flip_idx": flip}))
    assert check(data)["code"].tolist() == ([code] if code else [])


def test_joined_datasets_agree_on_the_order_of_points(opened, tmp_path):
    other = posed([[1, 1, 2], [2, 2, 2]], HANDS | {"keypoints": ["tail", "head"]})
    both = concat([opened(posed()), open_dataset(write(tmp_path, other))])
    assert both.skeletons["cup"].names == (*HANDS["keypoints"], "tail")
    assert both.keypoints_of([0, 1])[..., 0].tolist() == [[10, 20, 0, 0], [2, 0, 0, 1]]


def test_cvat_skeletons_follow_their_labels(opened):
    svg = (
        '<line data-type="edge" data-node-from="7" data-node-to="8"></line>'
        '<circle data-node-id="8" data-label-name="a"></circle>'
        '<circle data-node-id="7" data-label-name="c"></circle>'
    ).replace("<", "&lt;")
    points = "".join(f"<label><name>{n}</name><parent>hand</parent></label>" for n in "abc")
    text = f"""<annotations><meta><job><labels><label><name>hand</name><svg>{svg}</svg></label>
        {points}</labels></job></meta><image name="a.png" width="64" height="48">
        <box label="hand" xtl="1" ytl="2" xbr="30" ybr="40" group_id="4"/>
        <skeleton label="hand" group_id="4"><points label="c" occluded="1" points="7,8"/>
        <points label="b" outside="1" points="5,5"/><points label="a" points="3,4"/></skeleton>
        </image></annotations>"""
    data = opened({"annotations.xml": text})
    assert (data.class_names, data.boxes.tolist()) == (["hand"], [[1, 2, 30, 40]])
    assert data.keypoints(0).tolist() == [[3, 4, 2], [0, 0, 0], [7, 8, 1]]
    assert data.skeletons["hand"] == Skeleton(("a", "b", "c"), ((2, 0),))


def test_labelme_points_join_their_group(opened):
    def point(label, x, group, **keys):
        return {"label": label, "shape_type": "point", "points": [[x, 9]], "group_id": group} | keys

    box = {"shape_type": "rectangle", "points": [[2, 2], [30, 30]]}
    shapes = [point("right_eye", 5, 0), box | {"group_id": 0}, box | {"group_id": 1}]
    shapes += [point("nose", 6, 1, difficult=True), point("right_eye", 7, 1), point("dot", 8, None)]
    data = opened({"a.json": labelme(*shapes)})
    assert data.objects["label"].tolist() == ["cup", "cup", "dot"]
    assert data.skeletons["cup"].names == ("nose", "right_eye")
    assert data.keypoints_of([0, 1]).tolist() == [[[0, 0, 0], [5, 9, 2]], [[6, 9, 1], [7, 9, 2]]]


@pytest.mark.parametrize("shape", ["[3]", "[3, 4]", "[0, 3]", "[1001, 3]", "three"])
def test_a_wrong_kpt_shape_is_refused(opened, shape):
    with pytest.raises(DatasetError, match="kpt_shape must be"):
        opened(yolo(settings=f"kpt_shape: {shape}"))


@pytest.mark.parametrize(
    ("rings", "settings", "kind"),
    [
        ([DIAMOND], "", "rotated"),
        ([DIAMOND, DIAMOND[:3]], "", "polygon"),
        ([[[4, 4], [40, 4], [30, 20], [14, 20]]], "", "polygon"),
        ([[[4, 4], [40, 4], [40, 20], [4, 20]]], "", "polygon"),
        ([[[4, 4], [40, 4], [40, 20], [4, 20]]], "task: obb", "rotated"),
        ([DIAMOND], "task: segment", "polygon"),
    ],
)
def test_the_whole_set_tells_rotated_boxes_from_outlines(opened, rings, settings, kind):
    assert opened(yolo(*rings, settings=settings)).objects["kind"][0] == kind


def test_a_rotated_box_is_measured_along_its_sides(opened):
    data = opened(yolo(DIAMOND))
    np.testing.assert_allclose(data.sides, [[16 * 2**0.5, 8 * 2**0.5]])
    np.testing.assert_allclose(rectangles.measure(data.corners_of([0]))[1], [45])


def test_corners_lie_tight_around_any_shape(opened):
    outline = {"segmentation": [np.ravel([*DIAMOND, [16, 8]]).tolist()]}
    data = opened({"a.json": coco([{}, outline, {"segmentation": RLE}])})
    assert data.corners(0).tolist() == [[4, 6], [24, 6], [24, 30], [4, 30]]
    assert sorted(data.corners(1).round(3).tolist()) == sorted(DIAMOND)
    assert sorted(data.corners(2).round(3).tolist()) == [[32, 12], [32, 42], [56, 12], [56, 42]]


def test_crossing_rotated_boxes_are_no_repeats(opened):
    crossing = [[48 - x, y] for x, y in DIAMOND]
    found = check(opened(yolo(DIAMOND, crossing, DIAMOND[1:] + DIAMOND[:1])), pixels=False)
    assert found["object"][found["code"] == "duplicate-object"].tolist() == [2]


@pytest.mark.parametrize("name", ["poses", "harbour"])
def test_samples_come_back_whole_from_every_format_that_holds_them(samples, tmp_path, name):
    data = open_dataset(samples / name).select(images=[0, 1, 11])
    rows = np.arange(len(data.boxes))
    pack(data, tmp_path / "shards")
    export(open_dataset(tmp_path / "shards"), tmp_path / "coco", repair=True)
    to = "yolo-pose" if name == "poses" else "yolo-obb"
    export(open_dataset(tmp_path / "coco"), tmp_path / to, to)
    for folder in "shards", "coco", to:
        again = open_dataset(tmp_path / folder)
        assert (again.skeletons, again.kinds.tolist()) == (data.skeletons, data.kinds.tolist())
        np.testing.assert_allclose(again.corners_of(rows), data.corners_of(rows), atol=0.01)
        np.testing.assert_allclose(again.keypoints_of(rows), data.keypoints_of(rows), atol=1e-3)


def test_yolo_pose_takes_its_pairs_from_names_and_no_point_off_the_image(opened, tmp_path):
    changes = export(
        opened(posed([[10, 8, 2], [70, 8, 1], [3, 3, 1]])), tmp_path / "out", "yolo-pose"
    )
    again = open_dataset(tmp_path / "out")
    assert (again.skeletons["cup"].flip, again.keypoints(0)[:, 2].tolist()) == (
        (0, 2, 1),
        [2, 0, 1],
    )
    assert "clipped" in set(changes["action"])
    assert "keypoints" in " ".join(export(again, tmp_path / "boxes", "yolo")["message"])


def test_cvats_rotation_and_crowds_survive_coco(opened, tmp_path):
    turned = {"segmentation": [], "attributes": {"occluded": False, "rotation": 30}}
    brushed = {"segmentation": RLE, "iscrowd": 1, "attributes": {"occluded": False}}
    data = opened({"a.json": coco([turned, brushed, brushed]), "a.png": PICTURE})
    export(data.replace(objects=data.objects.assign(crowd=[False, False, True])), tmp_path / "out")
    again = open_dataset(tmp_path / "out")
    np.testing.assert_allclose(again.corners(0), data.corners(0))
    assert next(again.documents.records("objects", np.arange(1)))["bbox"] == [4, 6, 20, 24]
    assert (again.crowd.tolist(), messages(again)) == ([False, False, True], [])
