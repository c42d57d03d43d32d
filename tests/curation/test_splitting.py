import json
import warnings

import numpy as np
import pandas as pd
import pytest

from inspector import InspectorError, check, export, from_frames, open_dataset, split
from inspector.curation.splitting.run import divide
from tests.datasets.trees import picture, write

SHARES = {"train": 0.7, "val": 0.2, "test": 0.1}


def dataset(paths, labels):
    """`labels` has each image's list of classes."""
    images = pd.DataFrame({"path": paths, "width": 100, "height": 100})
    rows = [(image, label) for image, image_labels in enumerate(labels) for label in image_labels]
    objects = pd.DataFrame(rows, columns=["image", "label"]).assign(x1=0, y1=0, x2=9, y2=9)
    return from_frames(images, objects)


@pytest.fixture(scope="module")
def long_tailed():
    rng = np.random.default_rng(0)
    labels = [[f"c{n}" for n in rng.zipf(1.6, rng.poisson(3)) if n < 25] for _ in range(300)]
    return dataset([f"site{n % 60}_{n}.jpg" for n in range(300)], labels)


def splits_of(data, *arguments, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return split(data, *arguments, pixels=False, **options).images["split"]


def test_images_and_classes_get_their_shares(long_tailed):
    splits = splits_of(long_tailed, SHARES)
    assert splits.value_counts(normalize=True).to_dict() == pytest.approx(SHARES, abs=0.01)
    objects = long_tailed.objects.assign(split=splits.to_numpy()[long_tailed.image_of])
    for _, class_objects in objects.groupby("label", observed=True):
        images, shares = (
            class_objects["image"].nunique(),
            class_objects["split"].value_counts(normalize=True),
        )
        assert len(shares) == 3 if images >= 3 else "train" in shares
        assert images < 30 or shares.to_dict() == pytest.approx(SHARES, abs=0.03)


def test_the_seed_decides_and_nothing_else_changes(samples):
    data = open_dataset(samples / "scenes")
    once, again, other = (splits_of(data, SHARES, seed) for seed in (1, 1, 2))
    assert once.equals(again) and not once.equals(other)
    renamed = split(data, {"all": 1})
    assert renamed.objects.equals(data.objects) and set(renamed.images["split"]) == {"all"}


@pytest.mark.parametrize("group_by", [r"site\d+", r"^(\w+)_", np.arange(300) % 60])
def test_groups_stay_whole(long_tailed, group_by):
    splits = splits_of(long_tailed, SHARES, group_by=group_by)
    assert splits.groupby(np.arange(300) % 60).nunique().max() == 1 and splits.nunique() == 3


def test_it_says_what_it_could_not_achieve():
    paths = [f"a_mp4-{n}.jpg" for n in range(19)] + ["b.jpg"]
    data = dataset(paths, [["cat", "dog"]] * 19 + [["cat"]])
    with pytest.warns(UserWarning, match="val has 5% of the images, not 30%.* every split: dog"):
        splits = split(data, {"train": 70, "val": 30}, pixels=False).images["split"]
    assert splits.tolist() == ["train"] * 19 + ["val"]


@pytest.mark.parametrize(
    ("shares", "options", "cause"),
    [
        ({"train": 0.8, "val": 0.1}, {}, "add up to 0.9"),
        ({"train": 1.2, "val": -0.2}, {}, "share of val"),
        ({"val": 0.5, "Val": 0.5}, {}, "one name"),
        ([0.8, 0.2], {}, "shares by name"),
        (SHARES, {"group_by": "site"}, "no column"),
        (SHARES, {"group_by": "("}, "no valid pattern"),
        (SHARES, {"group_by": [1, 2]}, "each of 300 images"),
    ],
)
def test_slips_are_named(long_tailed, shares, options, cause):
    with pytest.raises(InspectorError, match=cause):
        split(long_tailed, shares, **options)


def test_the_command_writes_splits_without_the_leak(command, samples, tmp_path):
    out = tmp_path / "out"
    code, text, _ = command("split", samples / "defects", "--shares", "50/50", "-o", out, "--json")
    images = {image["path"].rpartition("/")[2]: image for image in json.loads(text)["images"]}
    assert code == 0 and images["split-leak.jpg"]["group"] == images["clean-2.jpg"]["group"]
    codes = set(check(open_dataset(out))["code"])
    assert "duplicate-image" in codes and "split-leak" not in codes


def with_splits(**paths):
    """One object on each image, but for those of the split `blind`."""
    splits = [name for name, some in paths.items() for _ in some]
    labels = [[] if name == "blind" else ["cat"] for name in splits]
    data = dataset([path for some in paths.values() for path in some], labels)
    return data.replace(images=data.images.assign(split=splits))


def numbered(name, count):
    return [f"{name}{n}.jpg" for n in range(count)]


def copies(count, times=3):
    return [f"p{n}_jpg.rf.{copy:032}.jpg" for n in range(count) for copy in range(times)]


def divided(data, shares=None):
    return divide(data, shares or {"train": 0.8, "val": 0.2}, pixels=False)


@pytest.mark.parametrize("shares", [None, SHARES, {"all": 1}])
def test_a_split_without_labels_keeps_its_rows_and_takes_no_share(shares):
    data = with_splits(train=numbered("a", 20), blind=numbered("b", 30))
    splits = splits_of(data, shares)
    assert (splits[20:] == "blind").all() and len(splits) == 50
    wanted = shares or {"train": 0.8, "val": 0.2}
    assert splits[:20].value_counts(normalize=True).to_dict() == pytest.approx(wanted)


@pytest.mark.parametrize(
    ("shares", "moved"),
    [(None, 2), ({"train": 0.7, "val": 0.3}, 10), ({"train": 0.8, "valid": 0.2}, 2)],
)
def test_existing_splits_move_as_little_as_the_shares_and_groups_allow(shares, moved):
    train, val = numbered("a", 78), numbered("b", 18)
    data = with_splits(
        train=[*train, "u_mp4-1.jpg", "v_mp4-1.jpg"],
        val=[*val, "u_mp4-2.jpg", "v_mp4-2.jpg"],
        test=numbered("c", 9),
    )
    division = divided(data, shares)
    assert division.moved == moved and not list(division.shortfalls())
    assert division.data.images["split"][100:].eq("test").all()
    assert "split-leak" not in set(check(division.data, pixels=False)["code"])
    assert not divided(division.data, shares).moved


def test_images_that_leak_into_a_split_that_is_left_alone_are_left_out_and_listed(tmp_path):
    data = with_splits(train=[*numbered("a", 9), "v_mp4-1.jpg"], test=["v_mp4-2.jpg"])
    with pytest.warns(UserWarning, match="Left out: 1 image, such as .*v_mp4-1.jpg"):
        result = split(data, pixels=False)
    changes = export(result, tmp_path / "out", images=False).query("action == 'dropped'")
    assert len(result) == 10 and "stays in test" in changes["message"].item()
    assert len(divided(data, SHARES).data) == len(split(data, {"all": 1})) == 11


def test_a_test_split_is_divided_if_there_is_no_other():
    splits = splits_of(with_splits(test=numbered("a", 10)))
    assert splits.value_counts().to_dict() == {"train": 8, "val": 2}


def test_augmented_copies_stay_in_training_though_a_share_falls_short():
    division = divided(with_splits(train=copies(20), val=numbered("b", 3)))
    assert not division.moved and "augmented copies" in next(division.shortfalls())


def test_without_plain_originals_one_copy_of_each_is_validated_on():
    division = divided(with_splits(train=copies(20)))
    images = division.data.images
    originals = images["path"].str.extract(r"(p\d+)_jpg")[0].groupby(images["split"])
    assert originals.size().to_dict() == {"train": 48, "val": 4}
    assert originals.nunique().to_dict() == {"train": 16, "val": 4} and len(division.left_out) == 8


def test_tiles_and_frames_are_no_augmented_copies():
    tiles = [f"p{n}__64__{x}___0.png" for n in range(5) for x in (0, 50)]
    frames = [f"v{n}_mp4-{x}_jpg.rf.{n:032}.jpg" for n in range(5) for x in (1, 2)]
    division = divided(with_splits(train=tiles + frames))
    assert (division.pinned, division.moved, division.left_out) == (0, 4, {})


def test_an_export_keeps_the_folders_that_tell_videos_apart(tmp_path):
    frames = {f"{video}/frame_{n}.png": picture() for video in ("walk", "run") for n in (1, 2)}
    export(open_dataset(write(tmp_path / "set", frames)), tmp_path / "out", "yolo")
    assert divided(open_dataset(tmp_path / "out")).groups.tolist() == [0, 0, 1, 1]


def test_convert_can_name_the_split(command, samples, tmp_path):
    command("convert", samples / "signs", "--as-split", "hard", "-o", tmp_path / "out")
    assert set(open_dataset(tmp_path / "out").images["split"]) == {"hard"}


@pytest.mark.parametrize(
    ("to", "names"), [("coco", ["fold1", "fold2"]), ("yolo", ["train", "val"])]
)
def test_an_export_keeps_splits_of_other_names_apart(samples, tmp_path, to, names):
    data = open_dataset(samples / "signs")
    given = ["train", "valid"] if to == "yolo" else names
    export(split(data, dict.fromkeys(given, 0.5), pixels=False), tmp_path / "out", to)
    assert open_dataset(tmp_path / "out").images["split"].value_counts().to_dict() == dict.fromkeys(
        names, 6
    )
