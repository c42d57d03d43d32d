"""Each test runs in a process of its own, outside the checkout, as a user's program does."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from inspector import open_dataset

TESTS = Path(__file__).parent
RECIPE = "steps: [{type: flood, most: 77}]\ntargets: [{type: wide_count, width: 50}]\n"
OPENING = """
import sys
import inspector
data = inspector.open_dataset(sys.argv[1])
pipeline = inspector.Pipeline(data, "mine.yaml")
wide = data.objects.query("x2 - x1 >= 50")
"""
LIBRARY = """
batch = inspector.Loader(pipeline, 3).batch(0, 0)
assert batch["wide_count"].tolist() == [(wide["image"] == row).sum() for row in batch["index"]]
assert 0 < batch["image"][..., 0].max() <= 77 < batch["image"][..., 1].max()

fates = inspector.coverage(pipeline)
assert set(fates.query("reason != 'too narrow to count'")["object"]) == set(wide.index)

faulty = inspector.Pipeline(data, pipeline.recipe.edit("steps", 0, faulty=True))
try:
    next(iter(inspector.Loader(faulty, shuffle=False)))
except inspector.InspectorError as error:
    print(error, type(error.__cause__).__name__)
"""
APP = """
from streamlit.testing.v1 import AppTest
from inspector.links import Address, DatasetArguments

for page, name in ("augment", "flood"), ("targets", "wide_count"), ("loader", "wide_count"):
    app = AppTest.from_file(sys.argv[2], default_timeout=120)
    opened = DatasetArguments((sys.argv[1],))
    address = Address(opened, pipeline.recipe, extras={"panel": ["Parameters"]})
    app.query_params.update(address.query())
    app.switch_page(f"../pages/{page}.py").run()
    assert not app.exception and not app.error, (page, app.exception, app.error)
    print(page, name in str([element.proto for element in app.main if hasattr(element, "proto")]))
"""


@pytest.fixture
def python(tmp_path):
    shutil.copy(TESTS / "fixtures" / "plugin" / "darkroom.py", tmp_path)
    (tmp_path / "mine.yaml").write_text(RECIPE)
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(TESTS.parent)])}

    def run(*arguments):
        command = [sys.executable, *arguments]
        return subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)

    return run


@pytest.fixture
def installed(tmp_path):
    """What pip leaves for a package that has the entry point."""
    folder = tmp_path / "darkroom-1.0.dist-info"
    folder.mkdir()
    (folder / "METADATA").write_text("Metadata-Version: 2.1\nName: darkroom\nVersion: 1.0\n")
    (folder / "entry_points.txt").write_text("[inspector.plugins]\ndarkroom = darkroom\n")


@pytest.mark.parametrize("by", ["decorator", "entry point"])
def test_in_recipes_the_loader_and_coverage(by, python, samples, request):
    if by == "entry point":
        request.getfixturevalue("installed")
    script = "import darkroom" * (by == "decorator") + OPENING + LIBRARY
    done = python("-c", script, samples / "scenes")
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith(str(samples / "scenes"))
    assert done.stdout.endswith(".jpg: ZeroDivisionError: a bug ZeroDivisionError\n")


def test_an_encoder_without_a_judge_ignores_do_not_care_regions(python, samples):
    script = """
import sys, inspector
from inspector.extend import Encoder, register

@register("bare")
class Bare(Encoder, frozen=True, kw_only=True):
    def outputs(self, num_classes):
        return {}

data = inspector.open_dataset(sys.argv[1])
recipe = inspector.Recipe({"targets": [{"type": "bare"}]})
fates = inspector.coverage(inspector.Pipeline(data, recipe))
unreadable = data.objects["text"][fates["object"]].eq("###").to_numpy()
print(*set(fates["fate"][unreadable]), *set(fates["fate"][~unreadable]))
"""
    done = python("-c", script, samples / "signs")
    assert done.stdout.split() == ["ignored", "trained"], done.stderr


def test_it_is_unknown_until_registered(python, samples):
    assert "there is no step 'flood'" in python("-c", OPENING, samples / "scenes").stderr


def test_in_a_command(installed, python, samples):
    main = "from inspector.cli import main; main()"
    done = python("-c", main, "coverage", samples / "scenes", "--recipe", "mine.yaml", "--json")
    assert done.returncode == 0, done.stderr
    wide = open_dataset(samples / "scenes").objects.query("x2 - x1 >= 50 & ~crowd")
    assert json.loads(done.stdout)["recipes"][0]["objects"] == len(wide)


def test_in_the_app(installed, python, samples):
    done = python("-c", OPENING + APP, samples / "scenes", TESTS / "entry.py")
    assert done.stdout.split() == ["augment", "True", "targets", "True", "loader", "True"], done
