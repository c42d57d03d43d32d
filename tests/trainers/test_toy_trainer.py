"""A trainer needs nothing but its own code: this one is followed from its run to its
next command.
"""

import json
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

import inspector
from inspector.checks import CODES
from inspector.checks.codes import Code, add_codes
from inspector.checks.finding import Finding
from inspector.cli import main
from inspector.components.trainer import TRAINERS, LabelRules, RunData, Trainer, register_trainer
from inspector.evaluation.validator import Validator
from tests.app.support import open_page


@dataclass(frozen=True)
class ToyValidator(Validator):
    trainer_name = "Toy"

    def figures(self, matching):
        return {"mAP50": 0.5, "mAP50-95": 0.25}


class Toy(Trainer):
    """It resizes to `side`, and refuses an image with more than `most` objects."""

    name, key, presets, prediction_files = "Toy", "toy", ("toy-small",), ("found.json",)

    def run_file(self, path, files):
        return path / "toy.json" if files.is_file(path / "toy.json") else None

    def run_settings(self, file, files):
        return json.loads(files.read(file))

    def run_data(self, file, files):
        return RunData(file.parent / self.run_settings(file, files)["data"])

    def run_document(self, file, files, changes):
        return self.preset_document("", self.run_settings(file, files) | dict(changes))

    def preset_document(self, name, changes):
        return {
            "epochs": 3,
            "steps": [{"type": "letterbox", "size": changes.get("side", 64)}],
            "targets": [{"type": "yolov8"}],
            "toy": {"most": changes.get("most", 50)},
        }

    def crowded(self, data, recipe):
        return np.flatnonzero(np.bincount(data.image_of) > recipe.settings_of("toy")["most"])

    def label_rules(self, data, recipe, images):
        crowded = self.crowded(data, recipe)
        reasons = np.where(np.isin(data.image_of, crowded), "Toy refuses its image", "")
        return LabelRules(recipe, crowded, reasons.astype(object))

    def findings(self, data, recipe, images=None):
        for image in self.crowded(data, recipe) if recipe and self.follows(recipe) else ():
            yield Finding.on_image("too-full-for-toy", image, data.path(image))

    def validator(self, recipe):
        return ToyValidator()

    def run_validator(self, file, files):
        return ToyValidator()

    def can_train(self, recipe):
        return True

    def can_tile(self, recipe):
        return False

    def changes(self, recipe):
        yield "side=128", partial(recipe.edit, "steps", 0, size=128)

    def commands(self, recipe, data, splits, epochs, absolute):
        return [f"toy train --side {recipe.steps[0].size}"]


@pytest.fixture
def run(samples, tmp_path):
    codes = dict(CODES)
    register_trainer(Toy)
    add_codes({"too-full-for-toy": Code("warning", "Too full", "Raise most.", scope="trainer")})
    (tmp_path / "toy.json").write_text(json.dumps({"data": str(samples / "scenes"), "most": 40}))
    (tmp_path / "found.json").write_bytes((samples / "predictions/scenes.json").read_bytes())
    yield tmp_path
    del TRAINERS["toy"]
    CODES.clear()
    CODES.update(codes)


def printed(capsys, *arguments):
    with pytest.raises(SystemExit):
        main([*map(str, arguments)])
    return capsys.readouterr().out


def test_its_run_is_a_dataset_and_a_recipe_under_its_rules(run):
    data, recipe = inspector.open_dataset(run), inspector.Recipe.load(run, side=96)
    crowded = np.flatnonzero(np.bincount(data.image_of) > 40).tolist()
    assert (len(data), recipe.steps[0].size) == (60, 96) and crowded
    assert inspector.Recipe.from_yaml(recipe.to_yaml()).trainer.name == "Toy"
    assert "toy-small" in inspector.presets()
    assert not np.isin(crowded, inspector.Pipeline(data, recipe).subset.served).any()
    findings = inspector.check(data, pixels=False)
    assert findings.query("code == 'too-full-for-toy'")["image"].tolist() == crowded


def test_the_commands_offer_its_changes_and_give_its_figures(run, capsys):
    suggested = printed(capsys, "coverage", run, "--suggest")
    assert "Toy refuses its image" in suggested and "toy train --side 128" in suggested
    assert "By the rules of Toy, mAP50 and mAP50-95 are 0.500" in printed(capsys, "evaluate", run)


def test_the_app_takes_its_recipe_and_shows_its_command(run):
    app = open_page("coverage", data=str(run), tab="Suggestions")
    assert not app.error and app.code[0].value == "toy train --side 64"
    assert not open_page("augment", data=str(run)).error
