import numpy as np
import pytest

from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from inspector.structures.polygons import ShapeKind
from tests.datasets.trees import BOXES, PICTURE, TREES, YOLO_ROWS, codes, messages, names_of

YOLO = TREES["yolo"]
BARE = {name: content for name, content in YOLO.items() if name != "data.yaml"}


@pytest.mark.parametrize(
    "config",
    [
        "path: /home/me/set\ntrain: images/train",
        "path: ../datasets/set\ntrain: [images/train]",
        "train: D:\\work\\set\\images\\train",
        "train: ./images/train/\ntest:",
        "train: list.txt",
    ],
)
def test_yaml_paths(opened, config):
    data = opened(
        YOLO | {"data.yaml": f"{config}\nnames: [no, 007]", "list.txt": "./images/train/a.png"}
    )
    np.testing.assert_allclose(data.boxes, BOXES)
    assert (data.class_names, data.images["split"][0], codes(data)) == (["no", "007"], "train", [])


@pytest.mark.parametrize("entry", ["", "labels", "labels/train"])
def test_bare_folders(opened, entry):
    data = opened(BARE | {"labels/classes.txt": "cup\nplate\n"}, entry)
    np.testing.assert_allclose(data.boxes, BOXES)
    assert data.class_names == ["cup", "plate"]


@pytest.mark.parametrize("track", [0, 1, 37])
def test_a_track_id_is_no_score_and_costs_no_box(opened, track):
    data = opened({"images/a.png": PICTURE, "labels/a.txt": f"0 0.5 0.5 0.5 0.5 {track}"})
    assert (data.boxes.tolist(), data.objects["track"][0]) == ([[16, 12, 48, 36]], track)
    assert data.objects["score"].isna().all()


def test_a_path_that_exists_is_taken_as_written(opened, folder):
    config = f"path: {folder / 'real'}\ntrain: images/train\ntest: test/images\nnames: [a, b]"
    tree = BARE | {f"real/{name}": body for name, body in BARE.items()} | {"data.yaml": config}
    data = opened(tree, "data.yaml")
    assert data.images["path"].tolist() == [str(folder / "real/images/train/a.png")]
    assert codes(data) == ["missing-split"]


def test_darknet_lists_give_the_splits(opened):
    tree = {
        f"obj/{name}.{end}": body
        for name in "ab"
        for end, body in (("png", PICTURE), ("txt", YOLO_ROWS))
    }
    tree |= {"train.txt": "data/obj/a.png", "valid.txt": "data/obj/b.png", "obj.names": "x\ny"}
    data = opened(tree)
    assert (data.images["split"].tolist(), data.class_names) == (["train", "val"], ["x", "y"])
    assert len(opened(tree, "valid.txt").boxes) == 2


def test_each_split_pairs_with_its_own_images(opened):
    data = opened(BARE | {"images/val/a.png": PICTURE, "labels/val/a.txt": ""})
    assert (names_of(data), data.image_of.tolist()) == (["train/a.png", "val/a.png"], [0, 0])


@pytest.mark.parametrize("layout", ["{kind}/{take}", "{take}/{kind}", "{take}"])
def test_sequences_with_the_same_names_stay_apart(opened, layout):
    tree = {}
    for take in "xyz":
        tree[layout.format(kind="labels", take=take) + "/0.txt"] = YOLO_ROWS
        tree[layout.format(kind="images", take=take) + "/0.png"] = PICTURE
    data = opened(tree)
    for row in 0, 2, 4:
        assert data.place(row).replace("labels", "images").startswith(data.path(row // 2)[:-4])


def test_without_names_a_class_keeps_its_number_as_position(opened):
    data = opened(BARE | {"labels/train/a.txt": "2 .5 .5 .5 .5"})
    assert (data.class_names, data.classes[0], codes(data)) == (["0", "1", "2"], 2, [])


@pytest.mark.parametrize(
    "row",
    [
        "0\t0.21875\t0.375\t0.3125\t0.5",
        "0,0.21875,0.375,0.3125,0.5",
        "0, 0.21875, 0.375, 0.3125, 0.5",
        "0 0,21875 0,375 0,3125 0,5",
        "0;0,21875;0,375;0,3125;0,5",
        "cup 0.21875 0.375 0.3125 0.5 # checked",
    ],
)
def test_other_spellings_of_a_row(opened, row):
    assert opened(YOLO | {"labels/train/a.txt": row}).boxes.tolist() == BOXES[:1]


def test_scores_and_keypoints_are_not_taken_for_polygons(opened):
    row = YOLO_ROWS.splitlines()[0]
    data = opened(YOLO | {"labels/train/a.txt": f"{row} 0.9"})
    assert (data.boxes.tolist(), data.score[0]) == (BOXES[:1], 0.9)
    pose = YOLO["data.yaml"] + "kpt_shape: [2, 3]"
    data = opened({"data.yaml": pose, "labels/train/a.txt": f"{row} .1 .1 2 .9 .9 2"})
    assert (data.boxes.tolist(), codes(data)) == (BOXES[:1], [])
    assert data.keypoints(0).round(1).tolist() == [[6.4, 4.8, 2], [57.6, 43.2, 2]]


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        (".1 .2 2 0 0 0", None),
        (".1 .2 2.000000 .3 .5 1.000000 0 0 0", None),
        (".1 .2 .3 .5 0 0", "ambiguous-rows"),
        (".1 .2 .99 .3 .5 .97 .2 .2 .98", "ambiguous-rows"),
    ],
)
def test_without_kpt_shape_only_marks_prove_a_pose(opened, rest, code):
    data = opened(BARE | {"labels/train/a.txt": f"{YOLO_ROWS.splitlines()[0]} {rest}\n" * 5})
    assert codes(data) == ([code] if code else [])
    assert (data.boxes.tolist() == BOXES[:1] * 5) == (data.max_keypoints > 1) == (not code)


@pytest.mark.parametrize("shape", [".5 .5 .5 .5 .75", ".25 .25 .75 .25 .75 .75"])
def test_track_ids_are_told_for_the_whole_set(opened, shape):
    data = opened(BARE | {"labels/train/a.txt": f"0 {shape} 1\n0 {shape} 7"})
    assert data.boxes.tolist() == [[16, 12, 48, 36]] * 2
    assert (data.objects["track"].tolist(), (data.score == 1).any()) == ([1, 7], False)


@pytest.mark.parametrize(
    ("rest", "kind"),
    [(".1 .2 .3 .5 0 0", "POLYGON"), (".5 1", "POLYGON"), (".1 .2 2 0 0 0", "BOX")],
)
def test_a_lone_line_is_an_outline_if_it_can_be(opened, rest, kind):
    data = opened(BARE | {"labels/train/a.txt": f"{YOLO_ROWS.splitlines()[0]} {rest}"})
    assert data.kinds.tolist() == [ShapeKind[kind]]


@pytest.mark.parametrize(
    "outline", [".4 .4 .6 .4 .6 .6 .4 .6", "0 0 1 0 1 1 0 1 0 0", ".4 .4 .6 .4 .5 .6"]
)
def test_outlines_of_one_length_are_not_taken_for_keypoints(opened, outline):
    data = opened(BARE | {"labels/train/a.txt": f"0 {outline}\n" * 5})
    assert (data.kinds.tolist(), codes(data)) == ([ShapeKind.POLYGON] * 5, [])


def test_a_pose_line_may_end_in_a_score_and_may_not_be_short(opened):
    row, pose = YOLO_ROWS.splitlines()[0], YOLO["data.yaml"] + "kpt_shape: [2, 3]"
    rows = f"{row} .1 .2 .9 .3 .5 .8 .75\n{row} .1 .2 .3 .5"
    data = opened(YOLO | {"data.yaml": pose, "labels/train/a.txt": rows})
    assert (data.boxes.tolist(), data.score[0]) == (BOXES[:1], 0.75)
    assert "line 2: it has 9 fields" in messages(data)[0]


def test_two_boxes_on_one_line_are_no_outline(opened):
    data = opened(YOLO | {"labels/train/a.txt": YOLO_ROWS.replace("\n", " ")})
    assert (len(data.boxes), "several boxes" in messages(data)[0]) == (0, True)


@pytest.mark.parametrize(
    ("config", "entry"),
    [
        ("nc: 2", ""),
        ("Train: images/train", "data.yaml"),
        ("train: images/train", "labels/train"),
    ],
    ids=["supervision", "cvat", "one split"],
)
def test_names_come_from_any_data_yaml(opened, config, entry):
    data = opened(BARE | {"data.yaml": f"{config}\nnames: [cup, plate]"}, entry)
    assert (data.objects["label"].tolist(), codes(data)) == (["cup", "plate"], [])


def test_cvats_validation_key_is_a_split(opened):
    config = YOLO["data.yaml"] + "Validation: images/Validation"
    tree = {"images/Validation/b.png": PICTURE, "labels/Validation/b.txt": YOLO_ROWS}
    assert opened(YOLO | tree | {"data.yaml": config}).images["split"].tolist() == ["train", "val"]


@pytest.mark.parametrize(
    ("name", "text"), [("classes.txt", "é\nb"), ("data.yaml", "names: [é, b]")]
)
def test_names_that_are_not_utf8_are_reported(opened, name, text):
    (message,) = messages(opened(BARE | {name: text.encode("cp1252")}))
    assert name in message
    assert "not UTF-8" in message


@pytest.mark.parametrize("tree", [YOLO, BARE], ids=["yaml", "bare"])
def test_a_label_file_without_an_image_is_reported(opened, tree):
    data = opened(tree | {"labels/train/gone.txt": YOLO_ROWS})
    assert (len(data), codes(data)) == (1, ["orphan-annotation"])


def test_one_folder_for_two_splits_is_read_once(opened, folder):
    data = opened(YOLO | {"data.yaml": YOLO["data.yaml"] + "val: images/train"})
    assert (len(data), codes(data)) == (1, ["split-leak"])
    assert len(open_dataset(folder, split="val")) == 1


def test_images_elsewhere(opened, folder):
    tree = {"one/labels/a.txt": YOLO_ROWS, "far/away/a.png": PICTURE}
    with pytest.raises(DatasetError, match="--images"):
        opened(tree, "one/labels")
    assert opened(tree, "one/labels", images=folder / "far/away").boxes.tolist() == BOXES


def test_images_elsewhere_keep_the_labels_beside_the_yaml(opened, folder):
    tree = {f"one/{name}": body for name, body in YOLO.items() if not name.endswith("png")}
    data = opened(tree | {"far/train/a.png": PICTURE}, "one", images=folder / "far")
    assert (data.boxes.tolist(), codes(data)) == (BOXES, [])


def test_absent_images_or_labels_are_named(opened, folder):
    assert codes(opened({name: YOLO[name] for name in YOLO if "labels" not in name})) == [
        "missing-split"
    ]
    (folder / "images/train/a.png").unlink()
    with pytest.raises(DatasetError, match="holds no images"):
        opened({"labels/train/a.txt": YOLO_ROWS})


def test_alias_expansion_is_refused(opened):
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(20))
    with pytest.raises(DatasetError, match="aliases"):
        opened(YOLO | {"data.yaml": f"train: images\na0: &a0 x\n{levels}names: *a20"})


def test_plain_files_read_as_all_others_do(opened):
    texts = {"a": YOLO_ROWS, "b": "", "c": "1 .5 .5 .2 .2", "d": f"7 0.5 0.5 1 1 \r\n{YOLO_ROWS}"}
    tree = YOLO | {f"images/train/{name}.png": PICTURE for name in texts}
    plain, commented = (
        opened(tree | {f"labels/train/{name}.txt": text + end for name, text in texts.items()})
        for end in ("", "\n# checked")
    )
    assert plain.tables.objects.drop_columns("score") == commented.tables.objects.drop_columns(
        "score"
    )
    assert (plain.image_of.tolist(), messages(plain)) == ([0, 0, 2, 3, 3, 3], messages(commented))
