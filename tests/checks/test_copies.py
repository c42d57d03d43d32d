import cv2
import numpy as np
import pandas as pd
import pytest

from inspector import check, from_frames, open_dataset, split
from inspector.checks.duplicates.groups import related_images
from inspector.checks.duplicates.leaks import COPY, FRAME, name_links
from tests.checks.test_pictures import listed

HASH = "0123456789abcdef0123456789abcdef"


@pytest.mark.parametrize(
    ("mirror", "words"), [(1, "like a cropped"), (-1, "like a mirrored, crop")]
)
def test_a_zoomed_and_turned_copy_is_a_leak_and_similar_scenes_are_not(
    samples, tmp_path, mirror, words
):
    paths = [samples / f"scenes/images/coast_{number:02}.jpg" for number in (0, 7, 14, 21)]
    matrix = cv2.getRotationMatrix2D((300, 220), 14, 1.3)
    copy = cv2.warpAffine(cv2.imread(str(paths[0])), matrix, (640, 426))[:, ::mirror]
    cv2.imwrite(str(tmp_path / "b.jpg"), cv2.resize(copy, (416, 416)))
    images = [(path, (640, 426), "train") for path in paths] + [
        (tmp_path / "b.jpg", (416, 416), "val")
    ]
    found = check(listed(*images))
    assert found[["code", "image", "other"]].to_numpy().tolist() == [["split-leak", 4, 0]]
    assert words in found["message"][0]


def test_frames_of_a_pan_are_related_though_the_ends_share_nothing(samples, tmp_path):
    scene = cv2.imread(str(samples / "scenes/images/coast_07.jpg"))
    for name, left in zip("abcde", range(0, 400, 80), strict=True):
        cv2.imwrite(str(tmp_path / f"{name}.png"), scene[:300, left : left + 300])
    splits = "train", "train", "train", "val", "val"
    data = listed(
        *[(tmp_path / f"{n}.png", (300, 300), s) for n, s in zip("abcde", splits, strict=True)]
    )
    assert check(data).query("code == 'split-leak'")["image"].tolist() == [3, 4]


@pytest.mark.parametrize(
    ("one", "other", "relation"),
    [
        (
            f"train/images/v_mp4-11_jpg.rf.{HASH}.jpg",
            f"valid/images/v_mp4-0_jpg.rf.{HASH}.jpg",
            FRAME,
        ),
        ("train/cam1_frame_0001.png", "val/CAM1_frame_0250.png", FRAME),
        ("20211028_082550_008.jpg", "20211028_082550_013.jpg", FRAME),
        ("a\\clip.MP4\\00000.jpg", "a\\clip.MP4\\00030.jpg", FRAME),
        ("train/MOT17-02/img1/000001.jpg", "val/MOT17-02/img1/000400.jpg", FRAME),
        ("walk/frame_1.jpg", "walk/frame_2.jpg", FRAME),
        (f"train/cat_jpg.rf.{HASH}.jpg", f"test/cat_jpg.rf.{HASH[::-1]}.jpg", COPY),
        ("P0001__1024__0___824.png", "P0001__1024__824___824.png", COPY),
        ("train/cat.jpg", "val/cat_flip_rot90.jpg", COPY),
        ("img7_aug1.jpg", "img7_aug2.jpg", COPY),
        ("a_mp4-1.jpg", "b_mp4-1.jpg", None),
        ("IMG_0001.jpg", "IMG_0002.jpg", None),
        ("IMG_20211028_082550.jpg", "IMG_20211028_082551.jpg", None),
        ("dog (1).jpg", "dog (2).jpg", None),
        ("train/1.jpg", "val/1.jpg", None),
        ("train/frame_1.jpg", "train/frame_2.jpg", None),
        ("walk/frame_1.jpg", "run/frame_1.jpg", None),
        ("train_aug_1.jpg", "train_aug_2.jpg", None),
        ("mainframe_1.jpg", "mainframe_2.jpg", None),
    ],
)
def test_names(one, other, relation):
    assert [link.relation for link in name_links([one, other])] == [relation] * bool(relation)


def test_real_videos_that_span_splits_are_leaks(real):
    data = open_dataset(real / "yolo-roboflow")
    leaks = check(data, pixels=False).query("code == 'split-leak'")["image"]
    assert sorted(leaks) == np.flatnonzero(data.images["split"] != "train").tolist()


@pytest.fixture(scope="module")
def fixed_camera(samples, tmp_path_factory):
    """Pictures of one coast with discs on it. The last shares two of its three with the first."""
    folder, rows, objects = tmp_path_factory.mktemp("camera"), [], []
    places = [[(50 + 90 * n, 80 + 90 * row) for row in range(3)] for n in range(5)]
    places.append([*places[0][:2], (580, 380)])
    for number, centres in enumerate(places):
        scene = cv2.imread(str(samples / "scenes/images/coast_07.jpg"))
        for x, y in centres:
            cv2.circle(scene, (x, y), 9, (0, 0, 0), -1)
            objects.append((number, "disc", x - 9, y - 9, x + 9, y + 9))
        cv2.imwrite(path := str(folder / f"{number}.jpg"), scene)
        rows.append((path, *scene.shape[1::-1], "train" if number < 3 else "val"))
    images = pd.DataFrame(rows, columns=["path", "width", "height", "split"])
    return from_frames(
        images, pd.DataFrame(objects, columns=["image", "label", "x1", "y1", "x2", "y2"])
    )


def test_a_fixed_camera_is_one_note_and_leaks_only_where_the_objects_agree(fixed_camera):
    found = check(fixed_camera)
    assert found["code"].tolist() == ["split-leak", "shared-background"]
    assert found.loc[0, ["image", "other"]].tolist() == [5, 0]
    with pytest.warns(UserWarning, match="1 group"):
        together = split(fixed_camera, group_by="background")
    assert set(together.images["split"]) == {"train"}


def test_a_copy_leaks_whatever_its_labels_say(fixed_camera, tmp_path):
    images = fixed_camera.images.copy()
    cv2.imwrite(path := str(tmp_path / "copy.jpg"), cv2.imread(images["path"][1]) // 2)
    images.loc[4, "path"] = path
    found = check(fixed_camera.replace(images=images).select(range(5)))
    assert found.query("code == 'split-leak'")[["image", "other"]].to_numpy().tolist() == [[4, 1]]


def test_the_same_pairs_are_found_in_any_order(real):
    data = open_dataset(real / "coco-chess").select(range(0, 289, 6))

    def pairs(some):
        links, _ = related_images(some, "background", True, None)
        return {(frozenset(map(some.path, link[:2])), link.tie) for link in links}

    assert pairs(data) == pairs(data.select(np.arange(len(data))[::-1])) != set()
