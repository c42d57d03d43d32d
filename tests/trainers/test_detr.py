"""Runs of RF-DETR and configs of the RT-DETR family, from their files to their next command."""

import json
import re
import shlex

import pytest
import yaml
from PIL import Image

import inspector
from inspector import Pipeline, Recipe
from inspector.cli.options import recipe_if_any
from inspector.common.errors import InspectorError, RecipeError
from inspector.trainers.rt_detr.config import PRESETS
from tests.support import dataset

BASE = {
    "num_classes": 3,
    "epoches": 60,
    "train_dataloader": {
        "dataset": {
            "ann_file": "/elsewhere/set/train/_annotations.coco.json",
            "img_folder": "/elsewhere/set/train",
            "transforms": {
                "ops": PRESETS["rt-detr"]["ops"],
                "policy": {"name": "stop_epoch", "epoch": 50, "ops": ["RandomZoomOut"]},
            },
        }
    },
    "val_dataloader": {"dataset": {"ann_file": "set/valid/_annotations.coco.json"}},
}


@pytest.fixture
def project(tmp_path):
    for split in "train", "valid":
        (folder := tmp_path / "set" / split).mkdir(parents=True)
        exif = Image.Exif()
        exif[0x0112] = 3 if split == "valid" else 1
        Image.new("RGB", (300, 100)).save(folder / "a.jpg", exif=exif)
        labels = {
            "images": [{"id": 1, "file_name": "a.jpg", "width": 300, "height": 100}],
            "categories": [
                {"id": 0, "name": "all"},
                {"id": 12, "name": "cat", "supercategory": "all"},
            ],
            "annotations": [
                {"id": n, "image_id": 1, "category_id": 12, "bbox": [20 * n, 9, 15, 40]}
                for n in range(5)
            ],
        }
        (folder / "_annotations.coco.json").write_text(json.dumps(labels))
    (tmp_path / "output").mkdir()
    run = {"train_config": {"dataset_dir": "set", "lr": 1}, "model_config": {"num_queries": 3}}
    (tmp_path / "output/training_config.json").write_text(json.dumps(run))
    (tmp_path / "base.yml").write_text(yaml.safe_dump(BASE))
    (tmp_path / "mine.yml").write_text("__include__: [base.yml]\nepoches: 20")
    return tmp_path


def messages(data, recipe=None):
    found = recipe.trainer.findings(data, recipe)
    return {finding.code: finding.message for finding in found}


def test_an_rf_detr_run_opens_with_its_dataset_and_findings(project):
    data, recipe = inspector.open_dataset(project / "output"), Recipe.load(project / "output")
    found = messages(data, recipe)
    assert "5 objects for 3 queries, so 2 get no target" in found["more-objects-than-queries"]
    assert "valid" in found["exif-ignored"] and "1/3.0" in found["squashed-pictures"]
    assert recipe.trainer.validator(recipe).class_numbers(data) == [None, 0]
    fates = Pipeline(data, Recipe.load(project / "output", scale_jitter=False)).trace(0).fates
    assert fates["fate"].value_counts()[["trained", "over-capacity"]].tolist() == [3, 2]


def test_a_config_opens_with_its_includes_and_findings(project):
    data, recipe = inspector.open_dataset(project / "mine.yml"), Recipe.load(project / "mine.yml")
    found = messages(data, recipe)
    assert data.images["split"].tolist() == ["train", "val"]
    assert "must be 13 or more" in found["class-id-out-of-range"]
    assert "stops at epoch 50, and the run has 20" in found["unfinished-schedule"]
    mended = Recipe.load(project / "mine.yml", num_classes=13, epochs=51)
    assert not {"class-id-out-of-range", "unfinished-schedule"} & {*messages(data, mended)}
    remapped = Recipe.load(project / "mine.yml", num_classes=80, remap_mscoco_category=True)
    assert "lacks the id 12" in messages(data, remapped)["class-id-out-of-range"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__include__: [mine.yml]", "includes itself"),
        ("__include__: [gone.yml]", "gone.yml does not exist"),
        ("__include__: [../outside.yml]", "outside the allowed folder"),
        ("__include__: base.yml", "a list of paths"),
        ("__include__: [base.yml]\nepoches: !!python/name:os.getcwd", "not valid YAML"),
        ("__include__: [base.yml]\nepoches: many", "epoches"),
        ("train_dataloader: {dataset: {transforms: {ops: [{type: Mine}]}}}", "Mine cannot be"),
    ],
)
def test_a_broken_config_names_its_cause(project, text, message):
    (project / "mine.yml").write_text(text)
    with pytest.raises(RecipeError, match=message):
        recipe_if_any(None, str(project / "mine.yml"), None, root=project)


def test_an_object_is_judged_at_its_narrowest():
    data = dataset({"width": 4000, "height": 4000, "boxes": [[1990, 1990, 2010, 2010]]})
    recipe = Recipe.load("rf-detr", resolution=1280, multi_scale="off")
    fates = inspector.coverage(Pipeline(data, recipe), epochs=40)
    assert {*fates["narrowest"].astype(float).round(1)} == {2, 2.5, 3, 6.4}
    assert "lost-detail" in messages(data, recipe)


def test_deims_mosaic_and_mixup_can_overfill_a_sample():
    boxes = [[x, y, x + 30, y + 30] for x in range(0, 400, 40) for y in range(0, 400, 40)]
    data = dataset({"width": 400, "height": 400, "boxes": boxes})
    assert (
        "After mosaic and mixup" in messages(data, Recipe.load("deim"))["more-objects-than-queries"]
    )
    assert "more-objects-than-queries" not in messages(data, Recipe.load("d-fine"))


def test_edits_come_out_in_the_trainers_terms(project):
    data, recipe = inspector.open_dataset(project / "set"), Recipe.load("rf-detr")
    flip = [step.type for step in recipe.steps].index("flip")
    tuned = recipe.edit("steps", flip, p=0.2).edit("steps", 3, enabled=False)
    (line,) = tuned.trainer.commands(tuned, data, None, None, True)
    assert "scale_jitter=False" in line and "[{'HorizontalFlip': {'p': 0.2}}]" in line
    assert recipe.trainer.settings_for(recipe.edit("steps", flip, p=0.2))["aug_config"]
    with pytest.raises(RecipeError, match="no settings for the recipe's side_crop"):
        recipe.trainer.settings_for(recipe.edit("steps", 5, side=[100, 200]))

    tuned = Recipe.load("d-fine").edit("steps", 4, max_ratio=2)
    (line,) = tuned.trainer.commands(tuned, data, None, None, True)
    ops = next(word for word in shlex.split(line) if ".ops=" in word).partition("=")[2]
    assert Recipe.load("d-fine", ops=yaml.safe_load(ops)).steps == tuned.steps


def updates(recipe, data):
    (line,) = recipe.trainer.commands(recipe, data, None, None, True)
    pairs = (word.partition("=") for word in shlex.split(line)[5:])
    return {key.rpartition("dataloader.")[2]: yaml.safe_load(value) for key, _, value in pairs}


def test_a_command_holds_what_differs_from_the_config_and_nothing_else(project):
    data, config = inspector.open_dataset(project / "mine.yml"), project / "mine.yml"
    assert updates(Recipe.load(config), data) == {}
    mended = Recipe.load(config, num_classes=13, policy_epoch=18)
    expected = {"num_classes": 13, "dataset.transforms.policy.epoch": 18}
    assert updates(mended, data) == expected
    _, with_more_queries = next(mended.trainer.changes(mended))
    assert updates(with_more_queries(), data) == expected | {"RTDETRTransformerv2.num_queries": 900}
    resize = [step.type for step in mended.steps].index("resize")
    smaller = mended.edit("steps", resize, width=320, height=256)
    assert updates(smaller, data)["eval_spatial_size"] == [256, 320]


@pytest.mark.parametrize(
    ("preset", "code", "without_crop"),
    [
        ("rf-detr", "sliver-labels", {"scale_jitter": False}),
        ("rt-detr", "visible-as-background", {"ops": [{"type": "Resize", "size": [640, 640]}]}),
    ],
)
def test_a_crops_losses_are_found_and_go_with_the_crop(preset, code, without_crop):
    boxes = [[x, y, x + 150, y + 150] for x in range(0, 800, 200) for y in range(0, 600, 200)]
    data = dataset(*[{"width": 800, "height": 600, "boxes": boxes}] * 100)
    recipe = Recipe.load(preset)
    fates = inspector.coverage(Pipeline(data, recipe), epochs=10)
    trained = fates["fate"] == "trained"
    lost = {
        "sliver-labels": trained & (fates["visible"] <= 0.1),
        "visible-as-background": ~trained & (fates["visible"] >= 0.3),
    }[code]
    reported = int(re.search(r"about (\d+)", messages(data, recipe)[code])[1])
    assert reported == pytest.approx(100 * lost.sum() / trained.sum(), abs=1.5)
    assert code not in messages(data, Recipe.load(preset, **without_crop))


@pytest.mark.parametrize(
    ("remaps", "column", "numbers"),
    [
        (False, "label", [3, 13]),
        (True, "label", [2, 11]),  # an exported model's, by MS-COCO's table
        (True, "category_id", [3, 13]),  # the postprocessor maps them back
    ],
)
def test_predictions_are_read_with_the_configs_numbering(project, remaps, column, numbers):
    for file in project.glob("set/*/*.json"):
        labels = json.loads(file.read_text())
        names = {2: "ant", 3: "bee", 11: "cat", 13: "dog"}
        labels["categories"] = [{"id": number, "name": name} for number, name in names.items()]
        for at, record in enumerate(labels["annotations"]):
            record["category_id"] = (3, 13)[at % 2]
        file.write_text(json.dumps(labels))
    (project / "mine.yml").write_text(f"__include__: [base.yml]\nremap_mscoco_category: {remaps}")
    data = inspector.open_dataset(project / "mine.yml")
    predictions = data.objects[["image", "x1", "y1", "x2", "y2"]].assign(score=0.9)
    predictions[column] = [numbers[label == "dog"] for label in data.objects["label"]]
    result = inspector.evaluate(data, inspector.open_predictions(predictions, data))
    assert result.metrics["AP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("name", "text", "trainer"),
    [
        ("opt.yaml", "weights: a.pt\nhyp: {}", "YOLOv5"),
        ("config.yaml", "DATASETS: {}\nMODEL: {META_ARCHITECTURE: RetinaNet}", "detectron2"),
        ("train_log.txt", "INFO | yolox.core.trainer", "YOLOX"),
        ("rtmdet.py", "dataset_type = 'CocoDataset'\nmodel = dict(type='RTMDet')", "mmdetection"),
    ],
)
def test_other_trainers_runs_are_refused_by_name(tmp_path, name, text, trainer):
    (tmp_path / name).write_text(text)
    (tmp_path / "last_checkpoint").touch()
    for load in inspector.open_dataset, Recipe.load:
        with pytest.raises(InspectorError, match=f"is from {trainer}"):
            load(tmp_path)


def test_a_transform_is_named_by_its_file(tmp_path):
    (tmp_path / "mine_aug.py").write_text("def nothing():\n    return []\nother = [print]")
    assert recipe_if_any(None, f"{tmp_path}/mine_aug.py:nothing", None).targets[0].type == "boxes"
    with pytest.raises(RecipeError, match="print is no transform"):
        recipe_if_any(None, f"{tmp_path}/mine_aug.py:other", None)
