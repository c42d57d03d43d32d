"""Pictures and splits are judged against the rest of the set."""

import cv2
import numpy as np
import pandas as pd
import pytest

import inspector

CODES = [
    "blank-image",
    "dark-image",
    "burnt-out-image",
    "blurred-image",
    "unlike-split",
    "rare-class",
]


def findings(folder, spoil=lambda index, picture: picture, label=lambda index: "a", side=20):
    """Check 20 training and 10 validation pictures of noise, with five boxes each."""
    rng, paths = np.random.default_rng(0), [str(folder / f"{index}.png") for index in range(30)]
    for index, path in enumerate(paths):
        picture = cv2.resize(
            rng.integers(40, 220, (24, 24, 3), np.uint8), (96, 96), interpolation=cv2.INTER_NEAREST
        )
        cv2.imwrite(path, spoil(index, picture))
    images = pd.DataFrame({"path": paths, "split": ["train"] * 20 + ["val"] * 10})
    rows = [
        (index, label(index), 9 * at, 0, 9 * at + (20 if index < 20 else side), 20)
        for index in range(30)
        for at in range(6)
    ]
    objects = pd.DataFrame(rows, columns=["image", "label", "x1", "y1", "x2", "y2"])
    found = inspector.check(inspector.from_frames(images, objects))
    return found[found["code"].isin(CODES)]


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("blank-image", np.zeros_like),
        ("dark-image", lambda picture: picture // 10),
        ("burnt-out-image", lambda picture: cv2.convertScaleAbs(picture, alpha=5)),
        ("blurred-image", lambda picture: cv2.GaussianBlur(picture, (0, 0), 2.5)),
    ],
)
def test_one_bad_picture_is_named_and_a_whole_set_of_them_is_not(tmp_path, code, spoil):
    found = findings(tmp_path, lambda index, picture: spoil(picture) if index == 3 else picture)
    assert found[["code", "image"]].to_numpy().tolist() == [[code, 3]]
    assert findings(tmp_path, lambda index, picture: spoil(picture)).empty


def test_a_dark_split_is_one_finding(tmp_path):
    found = findings(tmp_path, lambda index, picture: picture // 10 if index >= 20 else picture)
    (message,) = found["message"]
    assert message.startswith("val differs from the training images in brightness (13 against 129")


def test_a_split_with_other_classes_and_sizes_is_one_finding(tmp_path):
    (message,) = findings(tmp_path, label=lambda index: "ab"[index >= 18], side=50)["message"]
    assert "object size" in message
    assert "class mix ('a' is 0% of the objects against 90%)" in message


def test_a_rare_class_is_named(samples):
    found = inspector.check(inspector.open_dataset(samples / "scenes"), pixels=False)
    (message,) = found["message"][found["code"] == "rare-class"]
    assert message.endswith("'ship' (8), 'lighthouse' (4), 'whale' (4)")
