"""Against Ultralytics' own answers, which `make ultralytics` records afresh."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from inspector import Loader, Pipeline, Recipe, open_dataset
from inspector.pipeline.fates import fate_table
from inspector.structures import boxes, rectangles
from inspector.structures.rotated import corners_of
from inspector.targets.keypoints import in_view
from tests.support import pipeline
from tests.trainers import cases

EPOCHS = 20


@cache
def recorded(prefix, release="8.4.190"):
    with np.load(Path(__file__).parents[1] / "reference" / f"ultralytics-{release}.npz") as file:
        return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    return cache(
        lambda *how: open_dataset(cases.write_labelled(tmp_path_factory.mktemp("yolo"), *how))
    )


def recipe_of(**arguments):
    return Recipe.from_yaml("task: detect", **arguments)


def summaries(made, first):
    for epoch in range(first, first + EPOCHS):
        scenes = made.chunk(made.subset.served, epoch, batched=False).survivors
        objects = scenes.objects
        sides = objects.sides if objects.rotated is None else objects.rotated.rectangles()[:, 2:4]
        marked = 0 if objects.keypoints is None else in_view(scenes).labelled.sum()
        yield cases.summary(np.sqrt(sides.prod(axis=1)), len(scenes), marked)


@pytest.mark.parametrize("name", cases.RANDOM)
def test_objects_a_sample_and_their_sizes_agree_within_sampling_error(labelled, name):
    task, arguments = cases.RANDOM[name]
    arguments = {"task": task, "imgsz": 96} | arguments
    first = 90 * arguments.pop("closed", False)
    ours = np.array([*summaries(Pipeline(labelled(task), recipe_of(**arguments)), first)])
    theirs = recorded("random/")[name]
    error = np.sqrt(ours.var(axis=0, ddof=1) / len(ours) + theirs.var(axis=0, ddof=1) / len(theirs))
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) <= 3.5 * error).all()
    assert (error <= 0.035 * theirs.mean(axis=0)).all()  # or that would prove little


@pytest.mark.parametrize("name", cases.FIXED)
def test_without_randomness_the_batches_agree(labelled, name):
    task, arguments = cases.FIXED[name]
    made = Pipeline(labelled(task, cases.FEW), recipe_of(task=task, **arguments))
    for step, batch in enumerate(Loader(made, shuffle=False, workers=0)):
        theirs = recorded(f"fixed/{name}/{step}/")
        assert [Path(file).name for file in batch["im_file"]] == theirs["im_file"].tolist()
        assert (batch["img"].shape, batch["img"].dtype) == (tuple(theirs["shape"]), np.uint8)
        assert np.abs(batch["img"][..., 3::8, 3::8] - theirs["img"].astype(int)).mean() < 2
        for key in theirs.keys() - {"shape", "img", "im_file", "ratio_pad", "rect_shape"}:
            assert batch[key].shape == theirs[key].shape, key
        for key in "cls", "batch_idx", "ori_shape", "resized_shape":
            np.testing.assert_array_equal(batch[key], theirs[key], key)
        canvas = np.tile(theirs["shape"][:1:-1], 2)
        if task == "obb":
            ours, peer = (corners_of(labels["bboxes"] * [*canvas, 1]) for labels in (batch, theirs))
            assert rectangles.iou(ours, peer).min() > 0.99
            np.testing.assert_allclose(batch["bboxes"], theirs["bboxes"], atol=1e-3)
        else:
            np.testing.assert_allclose(batch["bboxes"] * canvas, theirs["bboxes"] * canvas, 0, 1e-3)
        if task == "pose":
            np.testing.assert_array_equal(batch["keypoints"][..., 2], theirs["keypoints"][..., 2])
            np.testing.assert_allclose(batch["keypoints"], theirs["keypoints"], atol=1e-5)
        if task == "segment":
            assert batch["masks"].dtype == theirs["masks"].dtype
            for key in "masks", "sem_masks":
                np.testing.assert_array_equal(batch[key], theirs[key], key)
        if "val" in name:  # only its validator reads these
            np.testing.assert_allclose(batch["ratio_pad"], theirs["ratio_pad"])
    assert step == 2


@pytest.mark.parametrize("name", cases.AWKWARD)
def test_the_same_images_and_rows_are_dropped(tmp_path, name):
    labels, keys, arguments = cases.AWKWARD[name]
    data, theirs = (
        open_dataset(cases.write_awkward(tmp_path, labels, keys)),
        recorded(f"awkward/{name}/"),
    )
    recipe = recipe_of(**arguments)
    made = Pipeline(data, recipe.replace(steps=recipe.to_dict()["steps"][:1], targets=[]))
    served = {Path(data.path(index)).stem: index for index in Loader(made).plan(0).index.tolist()}
    assert served.keys() == theirs.keys()
    for stem, index in served.items():
        objects = made.chunk([index]).survivors.objects
        written = np.hstack([boxes.centers(objects.boxes), boxes.sides(objects.boxes)])
        rows = np.column_stack([objects.classes, written / np.tile(data.sizes[index], 2)])
        assert sorted(rows.round(4).tolist()) == sorted(
            theirs[stem].astype(float).round(4).tolist()
        )
    left_out = fate_table(made.chunk(sorted({*range(len(data))} - {*served.values()})))
    assert left_out["reason"].str.contains("leaves out its whole image").all()


@pytest.mark.parametrize("strides", cases.STRIDES)
@pytest.mark.parametrize(
    ("release", "kind"),
    [
        (release, kind)
        for release in ("8.3.250", "8.4.60", "8.4.190")
        for kind in ("upright", "rotated")
    ]
    + [("8.4.190", "pose")],
)
def test_candidates_agree_point_by_point(release, kind, strides):
    five, (width, height) = cases.rectangles(), cases.CANVAS
    shapes = {"boxes": boxes.from_centers(five[:, :2], five[:, 2:4])}
    shapes = {"corners": corners_of(five)} if kind == "rotated" else shapes
    task = {"upright": "detect", "rotated": "obb"}.get(kind, kind)
    run = recipe_of(task=task, model="yolo26n.pt", version=release, strides=cases.STRIDES[strides])
    targets = run.to_dict()["targets"][:1]
    trace = pipeline({"width": width, "height": height} | shapes, targets=targets).trace(0)
    ((name, found),) = trace.assignment.items()
    levels = [np.zeros((len(five), *level.shape[:2]), bool) for level in trace.levels(name)]
    for number, level in enumerate(levels):
        on_level = found.take(found.level == number)
        level[on_level.object, on_level.row, on_level.column] = True
        np.testing.assert_array_equal(trace.targets[f"candidates{number}"], level.sum(axis=0))
    ours = np.hstack([level.reshape(len(five), -1) for level in levels])
    theirs = np.unpackbits(recorded("candidates/", release)[f"{kind}/{strides}"], 1, ours.shape[1])
    np.testing.assert_array_equal(ours, theirs)
    assert trace.fates["positives"].tolist() == theirs.sum(axis=1).tolist()


def test_multi_scale_draws_the_same_shapes_as_often():
    step = recipe_of(imgsz=160, multi_scale=0.4).to_dict()["batch"]
    made = pipeline({"width": 160, "height": 96}, batch=step)
    sizes = made.chunk([0] * 2000, copies=range(2000), batched=False).scenes.size[:, ::-1]
    ours, theirs = (
        np.unique(shapes, axis=0, return_counts=True) for shapes in (sizes, recorded("")["scales"])
    )
    np.testing.assert_array_equal(ours[0], theirs[0])
    assert (np.abs(ours[1] - theirs[1]) < 4 * np.sqrt(2 * theirs[1])).all()
