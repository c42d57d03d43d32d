"""What Ultralytics throws away in silence, as fates and findings, and what would regain it."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from inspector import (
    InspectorError,
    Loader,
    Pipeline,
    Recipe,
    Summary,
    check,
    coverage,
    diagnose,
    export,
    open_dataset,
    outcomes,
    suggest,
)
from inspector.cli import main
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit, EditFile
from inspector.datasets.editing.targets import object_targets
from inspector.pipeline.fates import fate_table
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.suggestions.changes import with_tiles
from inspector.recipe_coverage.summary import summarize
from inspector.trainers.ultralytics import next_run
from inspector.trainers.ultralytics.next_run import commands
from tests.support import pipeline
from tests.trainers.cases import BOX, FACE, RING, write_awkward, write_labelled


def opened(folder, keys=None, **labels):
    return open_dataset(write_awkward(folder, labels, keys or {}))


def codes(data):
    return set(check(data)["code"])


def ring(x1, y1, x2, y2):
    return [[[x1, y1], [x2, y1], [x2, y2], [x1, y2]]]


def test_an_image_with_one_bad_row_is_never_served_nor_borrowed(tmp_path):
    data = opened(tmp_path, a=BOX, b=BOX + "1 1.2 .5 .2 .2\n")
    made = Pipeline(data, "yolo11")
    assert set(made.chunk([0] * 20, copies=range(20)).scenes.objects.row) == {0}
    lost = outcomes(made).undertrained
    assert sorted(lost.index) == [1, 2] and lost["why"].str.contains("b.txt, line 2").all()
    found = check(data).query("code == 'skipped-by-ultralytics'")
    assert found["image"].tolist() == [1]
    mended = data.replace(objects=data.objects.iloc[:2])
    assert len(Pipeline(mended, "yolo11").subset.served) == 2


@pytest.mark.parametrize(("version", "served"), [("8.3.100", 1), ("8.3.162", 1), ("8.3.163", 2)])
def test_older_releases_drop_an_image_for_any_coordinate_over_1(tmp_path, version, served):
    data = opened(tmp_path / "set", a=BOX, b="0 .5 .5 1.001 .2")
    recipe = Recipe.load("yolo11", version=version)
    assert len(Pipeline(data, recipe).subset.served) == served
    assert ("skipped-by-ultralytics" in set(check(data, recipe=recipe)["code"])) == (served == 1)
    export(data, tmp_path / "out", "yolo")
    assert len(Pipeline(open_dataset(tmp_path / "out"), recipe).subset.served) == 2


def test_a_fault_that_an_edit_mends_is_gone_for_check_coverage_and_export(tmp_path):
    source = opened(tmp_path / "set", a=BOX, b=BOX + "1 1.2 .5 .2 .2\n")
    editor = Editor(source, EditFile(tmp_path / "edits.jsonl"))
    editor.record(Edit("delete", on=tuple(object_targets(source, [2]))))
    export(edited := editor.current(), tmp_path / "out", None)
    assert "skipped-by-ultralytics" in codes(source)
    for data in edited, open_dataset(tmp_path / "out"):
        assert "skipped-by-ultralytics" not in codes(data)
        assert not outcomes(Pipeline(data, "yolo11"), 5).counts.undertrained


def test_classes_that_a_run_leaves_out_on_purpose_are_not_counted(tmp_path):
    data = opened(tmp_path, a="0 .3 .3 .2 .2\n1 .7 .7 .2 .2")
    summary = summarize(Pipeline(data, Recipe.load("yolo11", classes=[0])), 5)
    assert (summary.totals.objects, summary.totals.never_trained) == (1, 0)
    assert not summary.losses["reason"].str.contains("classes").any()
    assert "1 object outside the run's `classes`" in wording.scope(summary.outcomes)


def test_a_summary_has_the_outcomes_of_the_whole_schedule(samples):
    made = Pipeline(open_dataset(samples / "scenes").select(range(12)), "yolo11")
    assert Summary(made, coverage(made)).outcomes.objects.equals(outcomes(made).objects)


def test_a_real_runs_stray_click_is_no_reason_for_more_pixels(real):
    run = real / "yolo-coffee-run/runs/detect/train20"
    assert not suggest(Pipeline(open_dataset(run), run), 10)


def test_labels_that_it_does_not_look_for_leave_a_background_image(tmp_path):
    file = write_awkward(tmp_path, {"a": BOX, "b": BOX}, {})
    (tmp_path / "labels/train/b.txt").rename(tmp_path / "images/train/b.txt")
    made = Pipeline(open_dataset(file), "yolo11")
    assert len(made.subset.served) == 2 and "unseen-labels" in codes(made.data)
    assert "background" in outcomes(made).undertrained["why"][1]


def test_one_box_costs_detect_its_polygons_and_stops_segment(tmp_path):
    triangle, recipe = "0 .3 .3 .7 .3 .3 .7", Recipe.load("yolo11", mosaic=0)

    def width(data):
        draws = {"affine": {"scale": 1, "angle": 45, "shift": 0}}
        return Pipeline(data, recipe).chunk([0], draws=draws).scenes.objects.sides[0].prod()

    pure, mixed = opened(tmp_path / "a", a=triangle), opened(tmp_path / "b", a=triangle, b=BOX)
    assert width(mixed) > 1.5 * width(pure)
    assert "discards all polygons" in Pipeline(mixed, recipe).notes[0]
    assert "discarded-polygons" in codes(mixed) - codes(pure)
    with pytest.raises(InspectorError, match=r"plain boxes.*b\.txt"):
        Pipeline(mixed, "yolo11-seg")


def test_pose_is_not_flipped_without_flip_idx_whatever_the_names_say(tmp_path):
    keys = {"kpt_shape": [3, 3], "kpt_names": {0: ["nose", "left_eye", "right_eye"]}}
    for name, more in ("with", {"flip_idx": [0, 2, 1]}), ("without", {}):
        data = opened(tmp_path / name, keys | more, a=FACE)
        assert ("flip" in Pipeline(data, "yolo11-pose").trace(0).draws) == bool(more)
        assert ("no-flip-idx" in codes(data)) != bool(more)


def test_a_short_run_has_a_finding(tmp_path):
    write_awkward(tmp_path, {"a": BOX}, {})
    (tmp_path / "args.yaml").write_text("{task: detect, data: data.yaml, epochs: 8}")
    assert "no-mosaic" in codes(open_dataset(tmp_path)) - codes(
        open_dataset(tmp_path / "data.yaml")
    )
    assert (
        "The run never has its mosaic: `close_mosaic` turns it off for the last 10 epochs,"
        " and the run has only 8."
    ) in diagnose(open_dataset(tmp_path)).problems["message"].tolist()


def test_a_windows_path_is_quoted_as_it_was_typed(tmp_path):
    write_awkward(tmp_path, {"a": BOX}, {"path": r"C:\data\cups"})
    assert r"below 'C:\data\cups'" in " ".join(check(open_dataset(tmp_path))["message"])


@pytest.mark.parametrize(("system", "is_named"), [("darwin", True), ("linux", False)])
def test_apples_gpu_is_named_only_on_a_mac(tmp_path, monkeypatch, system, is_named):
    write_awkward(tmp_path, {"a": BOX}, {})
    (tmp_path / "args.yaml").write_text("{task: detect, data: data.yaml, device: mps}")
    monkeypatch.setattr(next_run, "sys", SimpleNamespace(platform=system))
    lines = next_run.commands(Recipe.load(tmp_path), open_dataset(tmp_path))
    assert ("device=mps" in lines[-1]) == is_named


def test_a_mask_is_erased_by_the_ratio_or_by_those_on_top():
    halves, thin = [ring(8, 8, 24, 40), ring(24, 8, 40, 40)], ring(52.2, 8, 52.8, 60)
    scene = {"width": 64, "height": 64, "segmentation": [ring(8, 8, 40, 40), *halves, thin]}
    fates = pipeline(scene, targets=[{"type": "ultralytics_masks"}]).trace(0).fates
    assert fates["fate"].tolist() == ["displaced", "trained", "trained", "unmatched"]
    assert "overlap_mask" in fates["reason"][0] and "mask_ratio" in fates["reason"][3]
    apart = {"type": "ultralytics_masks", "overlap_mask": False, "mask_ratio": 1}
    assert (pipeline(scene, targets=[apart]).trace(0).fates["fate"] == "trained").all()


def test_an_erased_mask_is_a_finding(tmp_path):
    assert "erased-mask" in codes(opened(tmp_path / "a", a=RING + RING.replace("1 ", "0 ", 1)))
    assert "erased-mask" not in codes(opened(tmp_path / "b", a=RING))


@pytest.mark.parametrize("more", [{}, {"multi_scale": 0.5, "copy_paste": 0.5}])
def test_the_scan_finds_exactly_the_masks_that_are_served_empty(tmp_path, more):
    data = open_dataset(write_labelled(tmp_path, "segment", 40))
    chunk = Pipeline(data, Recipe.load("yolo11-seg", imgsz=96, mask_ratio=8, **more)).chunk(
        range(40)
    )
    fates = fate_table(chunk).query("encoder == 'ultralytics_masks' and fate == 'trained'")
    served = [chunk.targets(at)["masks"] for at in range(40)]
    assert {masks.shape for masks in served} == {(12, 12)}
    assert np.bincount(fates["sample"], minlength=40).tolist() == [
        np.setdiff1d(mask, [0]).size for mask in served
    ]
    assert len(fates) < 0.9 * len(chunk.survivors.objects)


@pytest.mark.parametrize("task", ["detect", "segment", "obb", "pose"])
def test_a_batch_decodes_to_its_labels(tmp_path, task):
    data = open_dataset(write_labelled(tmp_path, task, 4))
    made = Pipeline(data, Recipe.from_yaml(f"task: {task}", mode="val", rect=False, imgsz=256))
    found, labels = made.decode(next(iter(Loader(made)))), data.objects
    if task == "obb":  # these are stretched out of square, so only the centres are a rectangle's
        found, labels = (
            table.eval("x1 = (x1 + x2) / 2\ny1 = (y1 + y2) / 2") for table in (found, labels)
        )
    columns = ["image", "x1", "y1", "x2", "y2"][: 3 if task == "obb" else 5]
    ours, theirs = (table.sort_values(columns)[columns] for table in (found, labels))
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_suggestions_are_arguments_and_the_command_ends_with_the_best(samples, capsys):
    data = open_dataset(samples / "run")
    found = suggest(Pipeline(data, samples / "run"), epochs=3)
    assert found and all(
        suggestion.title.startswith(("imgsz=", "scale=", "model=", "Tiles")) for suggestion in found
    )
    with pytest.raises(SystemExit):
        main(["coverage", str(samples / "run"), "--suggest", "--epochs", "3", "--set", "lr0=0.02"])
    words = shlex.split(capsys.readouterr().out.splitlines()[-1])
    best = shlex.split(commands(found[0].recipe, data, epochs=3)[-1])
    assert words[:2] == ["yolo", "train"] and {*words} == {*best, "lr0=0.02"}


@pytest.mark.parametrize("command", [["trace", "--image", "0"], ["batch"], ["check"], ["coverage"]])
def test_commands_take_a_run_for_dataset_and_recipe(samples, capsys, command):
    with pytest.raises(SystemExit) as stop:
        main([*command, str(samples / "run"), "--json"])
    assert not stop.value.code and json.loads(capsys.readouterr().out)


def test_edits_are_trained_on_through_an_export_that_mends_files(samples, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source, file = open_dataset(samples / "run"), tmp_path / "my edits.jsonl"
    Editor(source, EditFile(file)).record(Edit("delete", on=tuple(object_targets(source, [0]))))
    made = Pipeline(open_dataset(samples / "run", edits=file), "yolo11")
    convert, train = commands(made.recipe, made.data)
    with pytest.raises(SystemExit):
        main(shlex.split(convert)[1:])
    (written,) = (word[5:] for word in shlex.split(train) if word.startswith("data="))
    exported = Pipeline(open_dataset(written), "yolo11")
    assert len(exported.data.boxes) == len(source.boxes) - 1
    usable = [len(bound.subset.usable) for bound in (made, exported, Pipeline(source, "yolo11"))]
    assert usable[0] == usable[1] > usable[2]


def test_pose_is_not_offered_for_a_dataset_without_keypoints(samples):
    made = Pipeline(open_dataset(samples / "scenes"), "yolo11-pose")
    assert "has no keypoints" in " ".join(made.notes)
    assert not commands(made.recipe, made.data)


def test_the_suggested_tiles_are_written_as_the_recipe_cuts_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = open_dataset(write_labelled(tmp_path / "whole", "detect", 3))
    cut, train = commands(with_tiles(Recipe.load("yolo11"), 64), data)
    with pytest.raises(SystemExit):
        main(shlex.split(cut)[1:])
    (written,) = (word[5:] for word in shlex.split(train) if word.startswith("data="))
    tiles, made = open_dataset(written), Pipeline(data, with_tiles(Recipe(), 64))
    assert len(tiles) == made.variants().sum()
    traces = [
        made.trace(n, copy=c) for n, count in enumerate(made.variants()) for c in range(count)
    ]
    corners = [trace.draws["tile"]["corner"] for trace in traces]
    named = {
        f"{trace.index:03}__64__{x}___{y}": trace
        for trace, (x, y) in zip(traces, corners, strict=True)
    }
    for index, path in enumerate(tiles.images["path"]):
        trace = named[Path(path).stem]
        np.testing.assert_array_equal(tiles.read_image(index), trace.picture())
        expected = trace.objects.boxes[trace.objects.kept]
        np.testing.assert_allclose(tiles.boxes[tiles.image_of == index], expected, atol=1e-3)
