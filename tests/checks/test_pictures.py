import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image

from inspector.checks import check
from inspector.checks.duplicates.lookalikes import SIDE, lookalikes
from inspector.datasets import Builder, Dataset, open_dataset


@pytest.fixture
def scene(samples):
    return Image.open(samples / "scenes/images/coast_00.jpg")


@pytest.fixture
def lanes(samples, tmp_path):
    return shutil.copytree(samples / "lanes", tmp_path / "lanes")


def listed(*images):
    builder = Builder()
    for path, size, split in images:
        builder.add_image(path, *size, split=split)
    return Dataset(builder.tables())


def test_a_resized_copy_in_another_split_is_a_leak(scene, tmp_path):
    scene.save(tmp_path / "a.png")
    scene.resize((200, 133)).convert("L").save(tmp_path / "b.jpg", quality=40)
    data = listed(
        (tmp_path / "a.png", scene.size, "train"), (tmp_path / "b.jpg", (200, 133), "val")
    )
    assert check(data)[["code", "image", "other"]].to_numpy().tolist() == [["split-leak", 1, 0]]


@pytest.mark.parametrize(
    ("turn", "word"),
    [
        ("FLIP_LEFT_RIGHT", "mirrored"),
        ("FLIP_TOP_BOTTOM", "flipped"),
        ("ROTATE_180", "upside-down"),
    ],
)
def test_a_mirrored_copy_in_another_split_is_a_leak(scene, tmp_path, turn, word):
    scene.save(tmp_path / "a.png")
    scene.transpose(Image.Transpose[turn]).resize((160, 160)).save(tmp_path / "b.jpg")
    found = check(
        listed((tmp_path / "a.png", scene.size, "train"), (tmp_path / "b.jpg", (160, 160), "val"))
    )
    assert found[["code", "image", "other"]].to_numpy().tolist() == [["split-leak", 1, 0]]
    assert f"{word} copy" in found["message"][0]


def test_a_symmetric_picture_is_no_copy_of_itself():
    half = np.random.default_rng(0).integers(0, 256, (1, SIDE, SIDE // 2), np.uint8)
    assert not lookalikes(np.dstack([half, half[..., ::-1]]))[0].size


def test_a_path_listed_twice_is_found_without_pixels():
    data = listed(*[("a.jpg", (9, 9), split) for split in ("train", "train", "val")])
    assert check(data, pixels=False)["code"].tolist() == ["split-leak", "duplicate-image"]


def test_blank_and_tiny_images_are_not_alike(tmp_path):
    for shade in range(3):
        Image.new("L", (1 + 40 * shade, 1), 100 * shade).save(tmp_path / f"{shade}.png")
    assert check(open_dataset(tmp_path)).empty


def test_labels_made_without_the_exif_turn_are_explained(scene, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    scene.save(tmp_path / "a.jpg", exif=exif)
    findings = check(listed((tmp_path / "a.jpg", scene.size, "")))
    assert findings["code"].tolist() == ["size-mismatch", "exif-rotated"]
    assert "without its EXIF turn" in findings["message"][0]


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp"])
@pytest.mark.parametrize(("kept", "code"), [(0, "unreadable-image"), (9000, "truncated-image")])
def test_cut_files(scene, tmp_path, suffix, kept, code):
    scene.save(path := tmp_path / f"a{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert check(listed((path, scene.size, "")))["code"].tolist() == [code]


def test_faults_of_lane_maps(lanes):
    shutil.copy(lanes / "binary/road_00.png", lanes / "binary/road_01.png")
    (lanes / "binary/road_02.png").unlink()
    (lanes / "instance/road_03.png").unlink()
    Image.new("L", (8, 8)).save(lanes / "binary/road_04.png")
    shutil.copy(lanes / "instance/road_05.png", lanes / "binary/road_05.png")
    findings = check(open_dataset(lanes)).query("severity == 'error'").sort_values("image")
    assert findings[["image", "code"]].to_numpy().tolist() == [
        [1, "lane-mask-mismatch"],
        [2, "missing-image"],
        [3, "missing-image"],
        [4, "mask-size-mismatch"],
        [5, "lane-mask-mismatch"],
    ]
    assert "only the values 1 and 255" in findings["message"].iloc[-1]


def test_noisy_copies_are_found_among_thousands():
    rng = np.random.default_rng(0)
    originals = rng.integers(20, 236, (3000, SIDE, SIDE))
    copies = originals[:200] + rng.integers(-12, 13, (200, SIDE, SIDE))
    earlier, later, _ = lookalikes(np.vstack([originals, copies]).astype(np.uint8))
    assert (earlier.tolist(), (later - 3000).tolist()) == (list(range(200)),) * 2
