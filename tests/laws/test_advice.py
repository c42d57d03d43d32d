"""Following a printed command removes the finding that led to it, and causes no new one."""

import shlex
import shutil
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import Pipeline, Recipe, check, open_dataset
from inspector.recipe_coverage.suggestions.changes import with_tiles
from inspector.trainers.ultralytics.next_run import commands
from tests.laws.sources import GEOMETRIES, Source, sources

PRESETS = {
    "yolo-boxes": "yolo11",
    "yolo-mixed": "yolov8",
    "yolo-polygons": "yolo11-seg",
    "yolo-rotated": "yolo11-obb",
    "yolo-pose-2": "yolo11-pose",
    "coco": "yolo11-seg",
}
SPOILT_SETTINGS = [
    {"train": r"D:\sets\mine\images\train", "val": r"D:\sets\mine\images\val"},
    {"path": "/content/drive/mine"},
    {"nc": 7},
]


def faults(path):
    """The codes of the errors and warnings, but for the one that `split` names itself."""
    found = check(open_dataset(path)).query("severity != 'info'")
    return set(found["code"]) - {"class-missing-from-split"}


def follow(command, lines):
    """Run the lines up to `yolo train`, and give that one's arguments."""
    *exports, train = map(shlex.split, lines)
    for words in exports:
        assert words[0] == "inspector" and not command(*words[1:])[0]
    return dict(word.split("=", 1) for word in train[2:])


@pytest.mark.parametrize("geometry", GEOMETRIES)
@settings(max_examples=3)
@given(st.data())
def test_split_cures_a_leak(command, tmp_path_factory, geometry, draws):
    scratch = tmp_path_factory.mktemp("leak")
    data = open_dataset(path := draws.draw(sources(geometry)).write(scratch / "set"))
    splits = data.images["split"]
    other = draws.draw(st.sampled_from(splits.index[splits != "train"].tolist()))
    shutil.copy(data.path(splits.tolist().index("train")), data.path(other))
    before = faults(path)
    assert "split-leak" in before
    assert not command("split", path, "-o", scratch / "out")[0]
    assert faults(scratch / "out") <= (before - {"split-leak"}) | {"duplicate-image"}


@pytest.mark.parametrize("geometry", PRESETS)
@pytest.mark.parametrize("spoilt", SPOILT_SETTINGS, ids=["windows", "colab", "count"])
def test_the_printed_lines_train_on_a_sound_export(
    command, tmp_path, monkeypatch, geometry, spoilt
):
    monkeypatch.chdir(tmp_path)
    path = Source(geometry, "rgb", 1, ("train", "val", "train")).write(tmp_path / "my set")
    if (file := path / "data.yaml").exists():
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | spoilt))
        assert "unusable-data-yaml" in faults(path)
    recipe, data = Recipe.load(PRESETS[geometry], classes=[0, 1]), open_dataset(path)
    first, second = (follow(command, commands(recipe, data))["data"] for _ in range(2))
    assert first != second and not any("'" in line for line in commands(recipe, data))
    assert faults(second) <= faults(path) - {"unusable-data-yaml", "discarded-polygons"}
    assert len(commands(recipe, open_dataset(second))) == 1


@pytest.mark.parametrize(("splits", "count"), [(None, 2), ("all", 3), (["val"], 1)])
def test_the_lines_train_on_the_splits_and_epochs_of_the_scan(
    command, tmp_path, monkeypatch, splits, count
):
    monkeypatch.chdir(tmp_path)
    data = open_dataset(
        Source("yolo-boxes", "rgb", 1, ("train", "val", "train")).write(tmp_path / "set")
    )
    scanned = Pipeline(data, "yolo11", splits=splits)
    arguments = follow(command, commands(scanned.recipe, data, splits=scanned.splits, epochs=30))
    trained = Pipeline(open_dataset(arguments["data"]), "yolo11")
    names = (
        {Path(made.data.path(index)).name for index in made.subset.images}
        for made in (scanned, trained)
    )
    assert next(names) == next(names) and len(trained.subset.images) == count
    assert arguments["epochs"] == "30"


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("0 0.98 0.5 0.3 0.2", "out-of-bounds"),
        ("0 0.5 0.5 0 0.2", "empty-box"),
        ("7 0.5 0.5 0.2 0.2", "unknown-class"),
        ("0 0.5 0.5 1.2 0.2", "skipped-by-ultralytics"),
        ("0 0.5 0.8 0.2 0.2\n0 0.5 0.8 0.2 0.2", "duplicate-object"),
    ],
)
@pytest.mark.parametrize("to", ["coco", "yolo"])
def test_repair_cures_what_names_it(command, tmp_path, row, code, to):
    path = Source("yolo-boxes", "rgb", 1, ("train", "val")).write(tmp_path / "set")
    with (path / "labels/train/0.txt").open("a") as file:
        file.write(f"\n{row}")
    assert code in faults(path)
    assert not command("convert", path, "--repair", "--to", to, "-o", tmp_path / "out")[0]
    assert not faults(tmp_path / "out")


@pytest.mark.parametrize("geometry", [name for name in PRESETS if name != "coco"])
@pytest.mark.parametrize("spoilt", [{}, *SPOILT_SETTINGS])
def test_ultralytics_itself_refuses_what_is_reported_and_takes_the_export(
    command, tmp_path, monkeypatch, geometry, spoilt
):
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    theirs = pytest.importorskip("ultralytics.data.utils")
    from ultralytics.data import YOLODataset

    monkeypatch.setattr(theirs, "check_font", lambda name: None)  # it would download one
    monkeypatch.chdir(tmp_path)
    path = Source(geometry, "pages", 1, ("train", "val", "train")).write(tmp_path / "my set")
    file = path / "data.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | spoilt))
    if spoilt:
        with pytest.raises((FileNotFoundError, SyntaxError)):
            theirs.check_det_dataset(str(file), autodownload=False)
    recipe, data = Recipe.load(PRESETS[geometry]), open_dataset(path)
    arguments = follow(
        command, commands(with_tiles(recipe, 96) if "nc" in spoilt else recipe, data)
    )
    opened = theirs.check_det_dataset(arguments["data"], autodownload=False)
    task = arguments.get("task", "detect")
    loaded = YOLODataset(opened["train"], data=opened, task=task, imgsz=96, augment=False)
    trained = data.select(images=data.images["split"] == "train")
    assert sum(len(label["cls"]) for label in loaded.labels) == len(trained.boxes)
    assert loaded[0]["img"].shape[0] == 5
