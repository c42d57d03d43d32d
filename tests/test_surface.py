"""What the manual shows must keep working. Its code blocks are run by test_docs.py, and its names
and defaults are listed in fixtures/surface.txt.

Add a line there for each name that you document. A line leaves only with an upgrade step in
CHANGELOG.md.
"""

import inspect
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import typer.main

import inspector
from inspector import cli
from inspector.app.navigation import PAGES
from inspector.components.component import Component
from inspector.components.registry import registered
from inspector.curation.selection import Filters
from inspector.links import DatasetArguments, Place
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.recipe import Document

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests/fixtures"
PINNED = FIXTURES / "surface.txt"
MODULES = "inspector", "inspector.extend", *["inspector.torch"] * bool(find_spec("torch"))


def words_in_the_manuals_code():
    pages = ROOT / "README.md", *(ROOT / "docs").rglob("*.md")
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    return set(re.findall(r"[\w-]+", " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))))


def described(name, function):
    """A line for the name, and one for each argument that has a default."""
    yield name
    if inspect.isfunction(function) or inspect.ismethod(function):
        for argument in inspect.signature(function).parameters.values():
            if argument.default is not argument.empty:
                yield f"{name}({argument.name}={argument.default!r})"


def exports():
    for module in map(import_module, MODULES):
        for name in module.__all__:
            yield f"{module.__name__}.{name}", getattr(module, name)


def python_names():
    for name, thing in exports():
        yield from described(name, thing.__init__ if inspect.isclass(thing) else thing)
        for member in dir(thing) if inspect.isclass(thing) else ():
            yield from described(f"{name}.{member}", getattr(thing, member, None))


def commands_and_links():
    for name, command in typer.main.get_command(cli.program()).commands.items():
        yield from (f"command {name} {flag}" for option in command.params for flag in option.opts)
    for part in DatasetArguments, Place, Filters:
        yield from (f"link {key}" for key in part.__struct_encode_fields__)


def pages_and_recipes():
    yield from (f"page /{page}" for page in PAGES)
    yield from (f"preset {name}" for name in inspector.presets())
    for name, kind in ({"top": Document, "order": Order} | registered(Component)).items():
        if kind.__module__.startswith("inspector."):
            yield from (f"recipe {name}.{p.name} = {p.default!r}" for p in kind.parameters())


def pinned():
    lines = PINNED.read_text(encoding="utf-8").splitlines()
    return {line for line in lines if find_spec("torch") or "inspector.torch" not in line}


def test_nothing_pinned_has_gone_or_changed():
    assert pinned() - {*python_names(), *commands_and_links(), *pages_and_recipes()} == set()


def test_every_default_that_a_saved_recipe_relies_on_is_pinned():
    assert set(pages_and_recipes()) - pinned() == set()


def test_nothing_is_exported_or_pinned_that_the_manual_does_not_show():
    lines = {name for name, _ in exports()} | pinned() - set(pages_and_recipes())
    names = {re.split(r"[ .(]", line.partition("=")[0])[-1] for line in lines}
    assert names - words_in_the_manuals_code() == set()


def test_a_recipe_of_version_1_means_what_it_meant(samples):
    data = inspector.open_dataset(samples / "scenes")
    recipe = inspector.Recipe.load(FIXTURES / "recipe-v1.yaml")
    batch = inspector.Loader(inspector.Pipeline(data, recipe, seed=7)).batch(epoch=1, step=2)
    assert batch["index"].tolist() == [41, 39, 24, 9]
    assert batch["image"].shape == (4, 3, 288, 416)
    np.testing.assert_allclose(batch["gt_boxes"][0, 0], [349.27, 83.76, 358.95, 95.69], atol=0.01)
    assert batch["yolo_target0"].shape[1:3] == (3, 8)
