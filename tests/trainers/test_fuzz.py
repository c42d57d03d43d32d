"""A trainer's settings with any one odd value give a recipe that works, or an InspectorError."""

import json
from contextlib import suppress
from functools import reduce

import pytest
import yaml

from inspector import InspectorError, Pipeline, Recipe, open_dataset
from inspector.trainers.rt_detr.config import PRESETS
from tests.mutations import ROUNDS, mutated
from tests.reference.transform_cases import RF_DETR, RF_DETR_MODEL
from tests.support import dataset

DATA = dataset({"width": 64, "height": 48, "boxes": [[4, 6, 24, 30]]})


def transform(name, *parts, **arguments):
    return {"__class_fullname__": name, **arguments} | ({"transforms": parts} if parts else {})


DEIM = {
    "num_classes": 3,
    "epoches": 58,
    "train_dataloader": {
        "total_batch_size": 4,
        "dataset": {
            "transforms": {
                "ops": PRESETS["deim"]["ops"],
                "mosaic_prob": 0.5,
                "policy": {"name": "stop_epoch", "epoch": [4, 29, 50], "ops": ["Mosaic"]},
            }
        },
        "collate_fn": {"base_size_repeat": 3, "mixup_prob": 0.5, "mixup_epochs": [4, 29]},
    },
}
ALBUMENTATIONS = transform(
    "Compose",
    transform("OneOf", transform("Rotate", limit=[-9, 9]), transform("Blur", blur_limit=5), p=0.8),
    transform("SomeOf", transform("HorizontalFlip"), transform("CoarseDropout", fill=3), n=1),
    transform("RandomResizedCrop", size=[32, 32], scale=[0.5, 1]),
    transform("PadIfNeeded", min_height=48, min_width=48, border_mode=4),
    bbox_params={"min_area": 4, "min_visibility": 0.2},
)
SETTINGS = {
    "deim.yml": DEIM,
    "transform.json": {"transform": ALBUMENTATIONS},
    "training_config.json": {"train_config": RF_DETR["aggressive"], "model_config": RF_DETR_MODEL},
    "preprocessor_config.json": {
        "image_processor_type": "DetrImageProcessor",
        "size": {"shortest_edge": 80, "longest_edge": 133},
        "do_normalize": True,
        "image_mean": [0.4, 0.4, 0.4],
        "image_std": [0.2, 0.2, 0.2],
        "pad_size": {"width": 200, "height": 200},
    },
}


def load(file, settings):
    file.write_text(yaml.safe_dump(settings) if file.suffix == ".yml" else json.dumps(settings))
    return Recipe.load(file)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SETTINGS)
def test_odd_settings(tmp_path, name):
    survivors = 0
    for settings in mutated(json.loads(json.dumps(SETTINGS[name])), 2 * ROUNDS):
        with suppress(InspectorError):
            recipe = load(tmp_path / name, settings)
            assert len(Pipeline(DATA, recipe).chunk([0], epoch=5)) == 1
            survivors += 1
            recipe.trainer.commands(recipe, DATA, None, None, False)
            compile(recipe.to_code("albumentations"), name, "exec")
    assert survivors


def test_nested_choices_are_refused_before_they_multiply(tmp_path):
    def repeated(inner, _):
        return transform("SomeOf", inner, n=20, replace=True)

    nested = reduce(repeated, range(12), transform("HorizontalFlip"))
    with pytest.raises(InspectorError, match="make over 64 steps"):
        load(tmp_path / "transform.json", {"transform": transform("Compose", nested)})


def test_settings_that_nest_too_deeply_are_refused(tmp_path):
    nested = reduce(lambda inner, _: {"Sequential": [inner]}, range(300), {"HorizontalFlip": {}})
    settings = {"train_config": {"aug_config": nested}, "model_config": {}}
    with pytest.raises(InspectorError, match="nested too deeply"):
        load(tmp_path / "training_config.json", settings)


def test_a_key_that_only_inspector_uses_is_not_read_from_a_config(tmp_path):
    recipe = load(tmp_path / "deim.yml", DEIM | {"overridden": 1})
    assert recipe == load(tmp_path / "deim.yml", DEIM)


def test_a_folder_is_not_taken_for_a_configs_label_file(tmp_path):
    (tmp_path / "set").mkdir()
    (tmp_path / "a.yml").write_text("train_dataloader: {dataset: {ann_file: set}}")
    with pytest.raises(InspectorError, match="`ann_file`"):
        open_dataset(tmp_path / "a.yml")
