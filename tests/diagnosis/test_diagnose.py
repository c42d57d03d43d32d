"""What `diagnose` says, in which order, and that `fix` does what it promises."""

import json
import shlex
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image

from inspector import (
    Pipeline,
    Recipe,
    check,
    diagnose,
    diff,
    fix,
    open_dataset,
    open_predictions,
    suggest,
)
from tests.datasets.test_one_set_of_edits import decide, editor_for
from tests.laws.sources import GEOMETRIES, Source

SOUND_ROWS = "0 0.25 0.25 0.2 0.2\n1 0.7 0.7 0.3 0.3\n"


def yolo_set(folder, trained=12, scored=3, side=100):
    random = np.random.default_rng(0)
    for split, count in ("train", trained), ("val", scored):
        for kind in "images", "labels":
            (folder / kind / split).mkdir(parents=True)
        for number in range(count):
            cells = random.integers(0, 255, (10, 10, 3), np.uint8)
            picture = Image.fromarray(cells).resize((side, side), Image.Resampling.NEAREST)
            picture.save(folder / f"images/{split}/{split[0]}{number}.png")
            (folder / f"labels/{split}/{split[0]}{number}.txt").write_text(SOUND_ROWS)
    settings = {"train": "images/train", "val": "images/val", "names": ["cup", "plate"]}
    (folder / "data.yaml").write_text(yaml.safe_dump(settings))
    return folder


def add_row(folder, row, image="t0"):
    (folder / f"labels/train/{image}.txt").write_text(f"{SOUND_ROWS}{row}\n")


def leak(folder, count=1):
    for number in range(count):
        shutil.copy(folder / f"images/val/v{number}.png", folder / f"images/train/t{number}.png")


def run_folder(folder, scores, **arguments):
    (run := folder / "runs/train").mkdir(parents=True)
    given = {"task": "detect", "mode": "train", "model": "yolo11n.pt", "imgsz": 96, "epochs": 20}
    given |= {"data": str(folder / "data.yaml"), "close_mosaic": 5, "patience": 100, **arguments}
    (run / "args.yaml").write_text(yaml.safe_dump(given))
    rows = [f"   {epoch},   {score}" for epoch, score in enumerate(scores, 1)]
    (run / "results.csv").write_text("\n".join(["  epoch,  metrics/mAP50-95(B)", *rows]))
    return run


def remedies(path, **options):
    problems = diagnose(open_dataset(path), **options).problems
    return dict(zip(problems["code"], problems["remedy"], strict=True))


@pytest.fixture
def folder(tmp_path):
    return yolo_set(tmp_path / "my set")


def test_a_sound_project_needs_no_attention(command, folder):
    status, output, _ = command("diagnose", folder)
    assert not status and output.startswith("Nothing needs your attention.")
    assert "the labels, the image files and the splits" in output and "add --recipe" in output
    assert list(diagnose(open_dataset(folder)).problems)[:6] == [
        *("code", "severity", "count", "share", "message", "remedy")
    ]


@pytest.mark.parametrize(
    ("row", "code", "objects"),
    [
        ("0 0.5 0.5 0.05 0.005", "tiny-box", 30),
        ("0 0.5 0.5 0 0.2", "empty-box", 30),
        ("0 0.25 0.25 0.2 0.2", "duplicate-object", 30),
        ("0 0.95 0.2 0.3 0.2", "out-of-bounds", 31),
        ("0 0.5 0.2 1.2 0.2", "skipped-by-ultralytics", 31),
        ("0 0.4 0.1 0.6 0.1 0.5 0.3", "skipped-by-ultralytics", 31),
        ("0 0.5 0.2 -0.2 0.2", "skipped-by-ultralytics", 31),
    ],
)
def test_one_cause_is_one_problem_and_fix_mends_it(command, folder, row, code, objects):
    add_row(folder, row)
    assert remedies(folder, pipeline=Pipeline(open_dataset(folder), "yolo11")) == {code: "fix"}
    assert len(fix(open_dataset(folder)).boxes) == objects
    assert not command("fix", folder, "-o", out := folder.parent / "out")[0]
    assert not remedies(out) and len(open_dataset(out).boxes) == objects
    assert (out / "changes.log").read_text().startswith("fixed: ")


@pytest.mark.parametrize(
    ("row", "code"),
    [
        ("7 0.5 0.2 0.2 0.2", "unknown-class"),
        ("0 0.5 0.5 0.005 0.6", "tiny-box"),
        ("1 0.25 0.25 0.2 0.2", "conflicting-classes"),
    ],
)
def test_what_may_be_a_real_object_is_left_for_review(command, folder, row, code):
    add_row(folder, row)
    _, output, _ = command("fix", folder, "-o", out := folder.parent / "out")
    assert remedies(folder) == remedies(out) == {code: "review"} and "Left for a person" in output
    assert (out / "labels/train/t0.txt").read_text().splitlines()[2].startswith(row[:2])


def test_boxes_that_are_misread_as_a_whole_are_not_clipped(folder):
    for number in range(12):
        add_row(folder, "0 0.99 0.99 0.9 0.9", f"t{number}")
    data = open_dataset(folder)
    assert remedies(folder) == {"out-of-bounds": "review"}
    assert np.array_equal(fix(data).boxes, data.boxes)


def test_a_small_leak_costs_training_images_and_keeps_validation(folder):
    leak(folder)
    before, after = (data.images for data in (open_dataset(folder), fix(open_dataset(folder))))
    assert set(before["path"]) - set(after["path"]) == {str(folder / "images/train/t0.png")}
    assert after["split"].value_counts().to_dict() == {"train": 11, "val": 3}


def test_a_large_leak_is_cured_by_splitting_anew(command, folder):
    leak(folder, 3)
    _, output, _ = command("fix", folder, "-o", out := folder.parent / "out")
    assert "Split anew, since leaving out the leaks would cost 25%" in output
    assert "split-leak" not in set(check(open_dataset(out))["code"])


@pytest.mark.parametrize(("trained", "remedy"), [(12, "fix"), (6, "data")])
def test_validation_on_the_training_images_is_a_leak(command, tmp_path, trained, remedy):
    folder = yolo_set(tmp_path / "set", trained, 0)
    (folder / "data.yaml").write_text("train: images/train\nval: images/train\nnames: [a, b]")
    run = run_folder(folder, np.linspace(0.1, 0.9, 20))
    assert remedies(run) == {"split-leak": remedy}
    assert "best mAP50-95 of 0.90 says nothing" in command("diagnose", run)[1]
    assert not command("fix", run, "-o", out := tmp_path / "out")[0]
    assert remedies(out) == ({} if remedy == "fix" else {"split-leak": "data"})


def test_two_uploads_with_one_commonplace_name_are_no_leak(folder):
    def rename(old, original):
        for kind, suffix in ("images", "png"), ("labels", "txt"):
            file = folder / kind / f"{old}.{suffix}"
            file.rename(
                file.with_name(f"{original}_png.rf.{file.stem.encode().hex() * 8}.{suffix}")
            )

    for number in range(12):
        rename(f"train/t{number}", "IMG_0007" if number == 11 else number + 1)
    rename("val/v0", 7)
    assert remedies(folder) == {}
    rename("val/v1", "IMG_0007")
    assert remedies(folder) == {"split-leak": "fix"}


def test_labels_that_were_copied_into_the_test_folder_are_no_leak(folder, tmp_path):
    paths = sorted(folder.glob("images/train/*.png"))
    names = [f"{path.stem}_png.rf.{number:032x}.png" for number, path in enumerate(paths)]
    images = [
        {"id": at, "file_name": name, "width": 100, "height": 100} for at, name in enumerate(names)
    ]
    box = {"category_id": 1, "bbox": [10, 10, 30, 30]}
    objects = [box | {"id": at, "image_id": at} for at in range(len(names))]
    coco = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cup"}]}
    for split in "train", "test":
        (tmp_path / "coco" / split).mkdir(parents=True)
        (tmp_path / "coco" / split / "_annotations.coco.json").write_text(json.dumps(coco))
    assert "split-leak" in remedies(tmp_path / "coco")  # only the labels are here
    for path, name in zip(paths, names, strict=True):
        shutil.copy(path, tmp_path / "coco/train" / name)
    assert list(remedies(tmp_path / "coco")) == ["missing-image"]
    splits = fix(open_dataset(tmp_path / "coco")).images["split"]
    assert splits.value_counts().to_dict() == {"train": 12, "test": 12}


def test_a_run_finds_its_yaml_in_a_project_that_was_renamed(folder):
    text = "train: C:\\old\\images\\train\nval: C:\\old\\images\\val\nnames: [a, b]"
    (folder / "data.yaml").write_text(text)
    run = run_folder(folder, [0.5] * 20, data="C:\\old\\data.yaml")
    assert remedies(run) == {"unusable-data-yaml": "fix"}


def test_the_command_to_train_with_has_the_epochs_that_are_advised(command, folder):
    run = run_folder(folder, [0.5] * 12, patience=10)
    output = command("fix", run, "-o", folder.parent / "out")[1]
    assert "Train again for 12 epochs" in output and " epochs=12 " in output


def test_an_example_names_its_file_without_folders(folder):
    add_row(folder, "0 0.5 0.5 0.05 0.005")
    (message,) = diagnose(open_dataset(folder)).problems["message"]
    assert message.endswith("objects): t0.txt, line 3: the box is 5 × 0.5 px.")


def test_an_example_tells_two_files_of_one_name_apart(folder):
    for file in "images/train/t0.png", "labels/train/t0.txt":
        (more := (folder / file).parent / "z-more").mkdir()
        shutil.copy(folder / file, more)
    (message,) = diagnose(open_dataset(folder)).problems["message"]
    assert message.endswith("t0.png has the same bytes as the file of that name in train.")


def test_a_notebook_shows_the_cases_and_keeps_names_as_text(folder):
    leak(folder)
    (folder / "images/val/v0.png").rename(folder / "images/val/<b>.png")
    (folder / "labels/val/v0.txt").rename(folder / "labels/val/<b>.txt")
    page = diagnose(open_dataset(folder))._repr_html_()
    assert page.count("<img") == 2 and "&lt;b&gt;.png" in page and "<b>.png" not in page


def test_the_ranking_goes_by_harm(folder):
    leak(folder)
    add_row(folder, "0 0.5 0.5 0.05 0.005", "t1")
    for image in "t2", "t3":
        add_row(folder, "1 0.25 0.25 0.2 0.2", image)
    (folder / "data.yaml").write_text("path: /gone\n" + (folder / "data.yaml").read_text())
    expected = ["unusable-data-yaml", "split-leak", "conflicting-classes", "tiny-box"]
    assert list(remedies(folder)) == expected


@pytest.mark.parametrize(
    ("scores", "codes"),
    [
        ([0.5] * 20, []),
        ([0.5] * 12, ["stopped-before-mosaic-closed"]),
        ([0.5] * 18, []),
        (np.linspace(0.1, 0.5, 20), ["still-improving"]),
        ([0.5, 0.45] * 9 + [0.515, 0.45], []),  # the rise is within its jitter
        ([0] * 19 + [0.5], []),  # it was validated only at its end
        ([0.001] * 20, ["nothing-learned"]),
    ],
)
def test_the_runs_log(folder, scores, codes):
    assert list(remedies(run_folder(folder, scores))) == codes


def test_a_score_that_rests_on_a_leak_is_given_without_it(folder):
    leak(folder)
    data = open_dataset(run_folder(folder, [0.9] * 20))
    table = data.objects.assign(score=0.9)
    table = table[table["image"].isin(data.images.index[data.images["split"] == "val"])]
    misses = (table["image"] > table["image"].min()) & (table["label"] == "plate")
    found = table[~misses][["image", "label", "x1", "y1", "x2", "y2", "score"]]
    problems = diagnose(data, predictions=open_predictions(found, data)).problems
    why = problems.set_index("code")["why"]["split-leak"]
    assert "best mAP50-95 of 0.90 rests" in why and "0.668 with those images and 0.500" in why


def test_small_objects_count_in_all_splits_and_as_a_gain(tmp_path):
    folder = yolo_set(tmp_path / "set", side=200)
    for file in folder.glob("labels/*/*.txt"):
        file.write_text(f"{SOUND_ROWS}0 0.5 0.2 0.035 0.2\n")
    pipeline = Pipeline(open_dataset(folder), Recipe.load("yolo11", imgsz=96, epochs=12))
    (problem,) = diagnose(pipeline.data, pipeline).problems.to_dict("records")
    assert (problem["code"], problem["count"]) == ("small-at-input", 15)
    best = suggest(pipeline)[0]
    assert (
        best.gain == 15 and diagnose(pipeline.data, pipeline.with_recipe(best.recipe)).ranked == []
    )


def test_the_printed_commands_work(command, folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    add_row(folder, "0 0.5 0.5 0.05 0.005")
    run = run_folder(folder, [0.5] * 20)
    (problem,) = json.loads(command("diagnose", run, "--json")[1])["problems"]
    assert "Nothing was written" in command("fix", run)[1]
    status, output, _ = command(*shlex.split(problem["advice"].split("`")[1])[1:])
    assert not status and "yolo train model=yolo11n.pt data=fixed/data.yaml" in output
    assert not remedies("fixed")


def test_many_problems_fit_on_one_screen(command, samples):
    status, output, _ = command("diagnose", samples / "defects")
    assert status == 1 and len(output.splitlines()) <= 45 and "\n7. " in output
    assert "\n8. " not in output


@pytest.mark.parametrize("geometry", GEOMETRIES)
def test_a_second_fix_changes_nothing(command, tmp_path, geometry):
    data = open_dataset(Source(geometry, "rgb", 1, ("train",) * 4 + ("val",)).write(tmp_path / "a"))
    shutil.copy(data.path(data.images["split"].tolist().index("val")), data.path(0))
    for source, output in "ab", "bc":
        assert not command("fix", tmp_path / source, "-o", tmp_path / output)[0]
    assert "fix" not in remedies(tmp_path / "b").values()
    assert diff(open_dataset(tmp_path / "b"), open_dataset(tmp_path / "c")).empty


def test_content_is_looked_at_only_when_asked_for(samples):
    data = open_dataset(samples / "scenes")
    assert "add --content" in " ".join(diagnose(data, pixels=False).scope())
    assert "add --content" not in " ".join(diagnose(data, content=True).scope())


def test_nothing_fixable_is_left_of_the_broken_sample(command, samples, tmp_path):
    assert not command("fix", samples / "defects", "-o", tmp_path / "out")[0]
    for mended in fix(open_dataset(samples / "defects")), open_dataset(tmp_path / "out"):
        problems = diagnose(mended).problems
        assert problems["code"][problems["remedy"] == "fix"].tolist() == []
        assert "conflicting-classes" in set(problems["code"])


def test_saved_edits_are_applied(command, folder):
    decide(editor_for(folder), "delete", 0)
    assert len(open_dataset(folder).boxes) == 30 and len(fix(open_dataset(folder)).boxes) == 29
    _, output, errors = command("fix", folder / "data.yaml", "-o", out := folder.parent / "out")
    assert "Apply 1 saved edit." in output and not errors and len(open_dataset(out).boxes) == 29
