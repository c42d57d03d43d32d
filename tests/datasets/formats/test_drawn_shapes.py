"""VOC, LabelMe and CVAT, the formats that drawing tools write."""

import base64
import pickle

import numpy as np
import pytest

from inspector.common.errors import DatasetError
from inspector.structures.polygons import ShapeKind
from tests.datasets.trees import PICTURE, TREES, codes, cvat, labelme, messages, names_of, png, voc

BOX, POLYGON, LINE, POINTS, MASK, ROTATED = ShapeKind
CORNER = np.array([[1, 1, 1], [1, 0, 0]], np.uint8)
CUP = ("cup", 5, 7, 24, 30)


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.mark.parametrize(
    ("type", "points", "box", "kind"),
    [
        ("rectangle", [[4, 6], [24, 6], [24, 30], [4, 30]], [4, 6, 24, 30], BOX),
        ("circle", [[20, 20], [23, 24]], [15, 15, 25, 25], POLYGON),
        ("oriented_rectangle", [[5, 0], [9, 4], [5, 8], [1, 4]], [1, 0, 9, 8], ROTATED),
        (None, [["1", "1"], [9, 1], [9, 9]], [1, 1, 9, 9], POLYGON),
        ("line", [[9, 2], [1, 8]], [1, 2, 9, 8], LINE),
        ("linestrip", [[1, 1], [5, 9], [9, 1]], [1, 1, 9, 9], LINE),
        ("point", [[3, 4]], [3, 4, 3, 4], POINTS),
        ("points", [[3, 4], [7, 8]], [3, 4, 7, 8], POINTS),
        ("mask", [[10, 20], [12, 21]], [10, 20, 13, 22], MASK),
    ],
)
def test_labelme_shapes(opened, type, points, box, kind):
    shape = {"shape_type": type, "points": points, "mask": encoded(png(CORNER))}
    data = opened({"a.json": labelme(shape)})
    assert (data.boxes.tolist(), data.kinds[0], data.mask(0).any()) == ([box], kind, True)
    if kind == MASK:
        assert np.array_equal(data.mask(0)[20:22, 10:13], CORNER)


def test_labelme_image_inside_the_file(opened):
    ignored = {"label": "__ignore__", "points": [[1, 1], [9, 1], [9, 9]]}
    data = opened({"a.json": labelme(ignored, imageData=encoded(PICTURE), imageWidth=None)})
    assert pickle.loads(pickle.dumps(data)).read_image(0)[0, 0].tolist() == [200, 100, 50]
    assert (data.ignore[0], data.crowd[0]) == (True, False)


PIECES = labelme(
    {"group_id": 0, "shape_type": "rectangle", "points": [[2, 2], [6, 6]]},
    {"group_id": 0, "points": [[1, 1], [9, 1], [9, 9]], "label": "lid"},
    {"group_id": 0, "points": [[20, 2], [24, 2], [24, 6], [20, 6]]},
    {"group_id": 0, "shape_type": "point", "points": [[3, 3]]},
    *[{"group_id": None, "shape_type": "point", "points": [[3, 3]]}] * 2,
)


def test_labelme_groups_are_reported_or_joined(opened):
    apart = opened({"a.json": PIECES})
    assert (apart.boxes[:, 0].tolist(), codes(apart)) == ([2, 1, 20, 3, 3, 3], ["grouped-shapes"])
    joined = opened({}, format="labelme-grouped")
    assert (joined.kinds.tolist(), codes(joined)) == ([POLYGON] * 2 + [POINTS] * 3, [])
    assert (joined.boxes[0].tolist(), joined.mask(0).sum()) == ([2, 2, 24, 6], 32)


def test_a_labelme_group_takes_masks_and_outlives_a_bad_piece(opened):
    mask = {"shape_type": "mask", "points": [[10, 20], [12, 21]], "mask": encoded(png(CORNER))}
    pieces = [mask, {"points": [[1, 1]]}, PIECES["shapes"][0]]
    document = labelme(*[piece | {"group_id": 3} for piece in pieces])
    data = opened({"a.json": document}, format="labelme-grouped")
    assert (data.boxes.tolist(), data.area[0], codes(data)) == (
        [[2, 2, 13, 22]],
        20,
        ["bad-polygon"],
    )


CUBOID = (
    'xtl1="2" ytl1="6" xbl1="2" ybl1="16" xtr1="12" ytr1="6" xbr1="12" ybr1="16" '
    'xtl2="6" ytl2="2" xbl2="6" ybl2="12" xtr2="16" ytr2="2" xbr2="16" ybr2="12"'
)
JOINTS = '<points points="3,4"/><points points="0,0" outside="1"/><points points="7,8"/>'


@pytest.mark.parametrize(
    ("tag", "attributes", "box", "kind", "area"),
    [
        ("box", 'xtl="10" ytl="20" xbr="30" ybr="24" rotation="90"', [18, 12, 22, 32], ROTATED, 80),
        ("polyline", 'points="9,2;1,8"', [1, 2, 9, 8], LINE, 0),
        ("points", 'points="3,4;7,8"', [3, 4, 7, 8], POINTS, 0),
        ("ellipse", 'cx="20" cy="20" rx="10" ry="5" rotation="90"', [15, 10, 25, 30], POLYGON, 157),
        ("cuboid", CUBOID, [2, 2, 16, 16], POLYGON, 180),
        ("skeleton", "", [3, 4, 7, 8], POINTS, 0),
        (
            "mask",
            'left="10" top="20" width="3" height="2" rle="0, 4, 2"',
            [10, 20, 13, 22],
            MASK,
            4,
        ),
    ],
)
def test_cvat_shapes(opened, tag, attributes, box, kind, area):
    inner = JOINTS if tag == "skeleton" else '<attribute name="difficult">false</attribute>'
    data = opened({"a.xml": cvat(f'<{tag} label="cup" {attributes}>{inner}</{tag}>')})
    assert (data.boxes.tolist(), data.kinds[0], round(data.area[0])) == ([box], kind, area)
    if kind == MASK:
        assert np.array_equal(data.mask(0)[20:22, 10:13], CORNER)


def test_cvat_turns_clockwise(opened):
    data = opened(
        {"a.xml": cvat('<box label="a" xtl="10" ytl="22" xbr="50" ybr="26" rotation="45"/>')}
    )
    assert (data.mask(0)[34, 40], data.mask(0)[14, 40]) == (True, False)


def test_cvat_subsets_and_tags(opened):
    text = cvat('<tag label="night"/>', 'name="a.png" subset="Validation"')
    data = opened({"annotations.xml": text, "images/Validation/a.png": PICTURE})
    assert (names_of(data), data.images["split"][0]) == (["Validation/a.png"], "val")
    assert (len(data.boxes), codes(data)) == (0, ["unused-record"])


def test_cvat_video(opened):
    size = "<original_size><width>64</width><height>48</height></original_size>"
    box = '<box frame="{}" outside="{}" xtl="1" ytl="2" xbr="3" ybr="4"/>'
    track = f'<track id="0" label="car">{box.format(1, 0)}{box.format(2, 1)}</track>'
    frames = {f"images/frame_00000{n}.PNG": PICTURE for n in range(3)}
    text = f"<annotations><meta><task>{size}</task></meta>{track}</annotations>"
    data = opened({"annotations.xml": text} | frames)
    assert names_of(data) == [f"images/frame_00000{n}.PNG" for n in range(3)]
    assert (data.image_of.tolist(), data.class_names) == ([1], ["car"])


def test_cvat_skeleton_ends_when_all_its_points_are_outside(opened):
    frame = '<skeleton frame="{0}"><points outside="{0}" points="3,4"/></skeleton>'
    track = f'<track id="0" label="hand">{frame.format(0)}{frame.format(1)}</track>'
    frames = {f"images/frame_00000{n}.PNG": PICTURE for n in range(2)}
    data = opened({"annotations.xml": f"<annotations>{track}</annotations>"} | frames)
    assert (data.image_of.tolist(), codes(data)) == ([0], [])


def test_cvat_videos_of_several_tasks_are_not_taken_for_one(opened):
    tracks = '<track id="0" label="a" task_id="1"/><track id="1" label="a" task_id="2"/>'
    with pytest.raises(DatasetError, match="export each task alone"):
        opened({"annotations.xml": f"<annotations>{tracks}</annotations>"})


def test_voc_splits_stale_names_and_mask_folders(opened):
    tree = {f"Annotations/{name}.xml": voc(CUP, filename="c.jpg") for name in "abc"}
    tree |= {f"JPEGImages/{name}.jpg": PICTURE for name in "abcd"}
    tree |= {"SegmentationClass/a.png": PICTURE, "ImageSets/Main/cup_train.txt": "a 1"}
    tree |= {"ImageSets/Main/val.txt": "b\nd", "ImageSets/Main/trainval.txt": "a\nb"}
    data = opened(tree)
    assert names_of(data) == [f"JPEGImages/{name}.jpg" for name in "abcd"]
    assert data.images["split"].tolist() == ["trainval", "val", "", "val"]


@pytest.mark.parametrize(
    ("name", "entry"), [("a", "a"), ("a", "a.png"), ("a.v2", "a.v2"), ("day/a", "day\\a")]
)
def test_voc_lists_as_tools_write_them(opened, name, entry):
    tree = {f"Annotations/{name}.xml": voc(CUP), f"JPEGImages/{name}.png": PICTURE}
    data = opened(tree | {"ImageSets/Main/Validation.txt": entry})
    assert data.images["split"].tolist() == ["val"]


def test_a_broken_file_or_object_costs_only_itself(opened):
    extra = {"Annotations/b.xml": "<annotation><obj", "JPEGImages/b.png": PICTURE}
    data = opened(TREES["voc"] | extra | {"Annotations/a.xml": voc(("cup", "x", 1, 2, 3), CUP)})
    assert (len(data), len(data.boxes)) == (2, 1)
    first, second = messages(data)
    assert "a.xml, object 1: 'x' is not a number" in first
    assert "b.xml is not valid XML" in second


@pytest.mark.parametrize("root", ["annotation", "annotations"])
def test_entities_are_refused(opened, root):
    levels = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    with pytest.raises(DatasetError, match="entities"):
        opened({"a.xml": f'<!DOCTYPE x [<!ENTITY e0 "ha">{levels}]><{root}>&e12;</{root}>'})
