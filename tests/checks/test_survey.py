import shutil

import cv2
import pandas as pd
import pytest

from inspector import check, from_frames, split
from inspector.checks import survey
from inspector.checks.duplicates import copies

HASH = "0123456789abcdef0123456789abcdef"


def dataset(paths, discs=()):
    """The last image is in val. Each disc is (image, x, y)."""
    splits = ["train"] * (len(paths) - 1) + ["val"]
    images = pd.DataFrame({"path": map(str, paths), "width": 640, "height": 426, "split": splits})
    objects = [(image, "disc", x - 9, y - 9, x + 9, y + 9) for image, x, y in discs]
    return from_frames(
        images, pd.DataFrame(objects, columns=["image", "label", "x1", "y1", "x2", "y2"])
    )


@pytest.fixture
def photos(samples, tmp_path):
    names = [f"coast_{number:02}.jpg" for number in (0, 7, 14)]
    return [shutil.copy(samples / "scenes/images" / name, tmp_path) for name in names]


@pytest.fixture
def reads(monkeypatch):
    """The rows of the images whose files are read, in order."""
    rows, examine = [], survey.examine_pictures
    monkeypatch.setattr(
        survey,
        "examine_pictures",
        lambda data, images: rows.extend(images) or examine(data, images),
    )
    return rows


def test_unchanged_files_are_read_once_for_check_and_split(photos, reads):
    data = dataset([*photos, photos[0]])
    first = check(data)
    assert "split-leak" in first["code"].tolist() and reads == [0, 1, 2, 3]
    pd.testing.assert_frame_equal(check(dataset([*photos, photos[0]])), first)
    survey.survey_pictures(data)
    assert reads == [0, 1, 2, 3]
    check(data := dataset(photos))
    reads.clear()
    split(data, {"train": 0.67, "val": 0.33})
    assert reads == []


def test_a_file_that_was_replaced_is_seen(photos):
    assert check(dataset(photos)).query("code == 'split-leak'").empty
    shutil.copy(photos[0], photos[2])
    assert check(dataset(photos)).query("code == 'split-leak'")["image"].tolist() == [2]


def test_a_failure_to_read_is_not_remembered(photos, monkeypatch):
    from inspector.checks.images import files

    def fail(*_):
        raise files.ImageError("the network is down")

    with monkeypatch.context() as patch:
        patch.setattr(files, "read_header", fail)
        assert check(dataset(photos))["code"].tolist().count("unreadable-image") == 3
    assert "unreadable-image" not in check(dataset(photos))["code"].tolist()


def test_an_edit_of_the_labels_changes_a_link_without_a_new_pass(photos, reads, tmp_path):
    scene, paths = cv2.imread(photos[1]), [tmp_path / "a.png", tmp_path / "b.png"]
    for path, x in zip(paths, (100, 300), strict=True):
        cv2.imwrite(str(path), cv2.circle(scene.copy(), (x, 80), 9, (0, 0, 0), -1))
    apart = check(dataset(paths, [(0, 100, 80), (1, 300, 80)]))
    assert apart["code"].tolist() == ["shared-background"]
    alike = check(dataset(paths, [(0, 100, 80), (1, 100, 80)]))
    assert alike["code"].tolist() == ["split-leak"] and reads == [0, 1]


def test_a_damaged_cache_is_rebuilt(photos):
    data = dataset([*photos, photos[0]])
    first = check(data)
    for entry in survey._SURVEYS.folder.iterdir():
        entry.write_bytes(entry.read_bytes()[:40])
    pd.testing.assert_frame_equal(check(data), first)


def test_copies_that_are_named_after_one_original_need_no_alignment(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "align", lambda *_: None)
    turn = cv2.getRotationMatrix2D((300, 220), 14, 1.2)
    pictures = cv2.imread(photos[0]), cv2.warpAffine(cv2.imread(photos[0]), turn, (640, 426))
    paths = [tmp_path / f"cat_jpg.rf.{mark}.jpg" for mark in (HASH, HASH[::-1], "f" * 32)]
    for path, picture in zip(paths, [*pictures, cv2.imread(photos[1])], strict=True):
        cv2.imwrite(str(path), picture)
    found = check(dataset([*paths, photos[2]])).query("code == 'near-duplicate-image'")
    assert found[["image", "other"]].to_numpy().tolist() == [[1, 0]]
