import json
from pathlib import Path

import numpy as np
from PIL import Image

from inspector import open_dataset, split
from inspector.curation.splitting.run import divide
from tests.datasets.trees import coco, picture, write


def test_masks_keep_every_pixel(command, tmp_path):
    values = np.zeros((80, 100), np.uint8)
    values[10:70, 5:95], values[:, 40:43], values[60:, :20] = 1, 255, 2
    for folder, pixels in ("images", np.dstack([values + 9] * 3)), ("masks", values):
        (tmp_path / "set" / folder).mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "set" / folder / "a.png")
    status, said, _ = command(
        "tile", tmp_path / "set", "--size=32", "--to=masks", "-o", tmp_path / "t"
    )
    assert not status and "Wrote 12 tiles" in said and "Left out" not in said
    for file in (files := list((tmp_path / "t" / "masks").rglob("*.png"))):
        x, y = map(int, file.stem.removeprefix("a__32__").split("___"))
        np.testing.assert_array_equal(Image.open(file), values[y : y + 32, x : x + 32])
    assert len(files) == 12


def test_objects_keep_their_fields_and_those_in_no_tile_are_listed(command, tmp_path):
    small = {"bbox": [2, 2, 8, 8], "track_id": 7, "attributes": {"colour": "red"}}
    records = [
        {"id": n, "image_id": 1, "category_id": 1} | fields
        for n, fields in enumerate([small, {"bbox": [0, 0, 90, 70]}], 1)
    ]
    image = {"id": 1, "file_name": "a.png", "width": 100, "height": 80}
    document = {"images": [image], "annotations": records, "categories": [{"id": 1, "name": "cup"}]}
    (tmp_path / "labels.json").write_text(json.dumps(document))
    Image.new("RGB", (100, 80)).save(tmp_path / "a.png")
    _, said, _ = command("tile", tmp_path / "labels.json", "--size=32", "-o", tmp_path / "t")
    assert said.startswith("Left out: 1 of 2 objects")
    assert "annotation 2 is in no tile" in (tmp_path / "t" / "changes.log").read_text()
    tiles = open_dataset(tmp_path / "t")
    assert (tiles.objects["track"].tolist(), tiles.attributes["colour"].tolist()) == ([7], ["red"])


def test_the_tiles_of_one_image_stay_in_one_split(command, samples, tmp_path):
    command("tile", samples / "signs", "--size=256", "-o", tmp_path / "t")
    images = split(open_dataset(tmp_path / "t"), {"train": 0.5, "val": 0.5}).images
    originals = images["path"].map(lambda path: Path(path).stem.partition("__")[0])
    assert originals.duplicated().any() and images["split"].nunique() == 2
    assert (images.groupby(originals)["split"].nunique() == 1).all()


def test_tiles_that_a_left_out_object_fills_are_left_out_too(command, tmp_path):
    tree = {"a.json": coco([{"bbox": [0, 0, 130, 48]}], [{"id": 1, "file_name": "a.png"}])}
    folder = write(tmp_path / "set", tree | {"a.png": picture(size=(200, 48))})
    command("tile", folder, "--size=48", "--overlap=0", "-o", tmp_path / "t")
    names = [Path(path).stem for path in open_dataset(tmp_path / "t").images["path"]]
    assert names == ["a__48__144___0", "a__48__152___0"]
    assert "3 tiles of" in (tmp_path / "t/changes.log").read_text()


def test_images_of_one_name_give_tiles_that_group_by_their_own_image(command, tmp_path):
    folder = write(tmp_path / "set", {f"{site}/a.png": picture() for site in "xyz"})
    command("tile", folder, "--size=48", "-o", tmp_path / "t")
    groups = divide(open_dataset(tmp_path / "t"), {"a": 0.5, "b": 0.5}, pixels=False).groups
    assert np.bincount(groups).tolist() == [2, 2, 2]


def test_an_existing_folder_is_refused_before_any_image_is_read(command, samples, monkeypatch):
    monkeypatch.delattr("inspector.datasets.Dataset.image_bytes")
    status, _, error = command("tile", samples / "signs", "-o", samples / "scenes")
    assert status == 2 and "already exists" in error


def test_a_lane_is_cut_at_the_edges_of_its_tile(command, tmp_path):
    folder = write(tmp_path / "set", {"a.png": picture(), "a.lines.txt": "8 40 56 16"})
    command("tile", folder, "--size=48", "-o", tmp_path / "t")
    lanes = [path.read_text() for path in sorted((tmp_path / "t").rglob("*.lines.txt"))]
    assert lanes == ["8 40 48 20\n", "0 36 40 16\n"]
