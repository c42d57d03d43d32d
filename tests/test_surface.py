"""What users may rely on. Lines can be added to fixtures/surface.txt, and never taken from it.

After adding to the surface, run `python -m tests.test_surface` to pin the new lines.
"""

import inspect
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import typer.main

import inspector
from inspector import cli
from inspector.analysis.dataset.selection import Filters
from inspector.app.navigation import PAGES
from inspector.components.component import Component
from inspector.components.registry import registered
from inspector.pipeline.links import DatasetArguments, Place
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.recipe import Document

FIXTURES = Path(__file__).parent / "fixtures"
PINNED = FIXTURES / "surface.txt"

MEMBERS = {
    "inspector.Dataset": "images mask objects select",
    "inspector.Loader": "__init__ batch epoch link load_state_dict outputs plan state_dict tuples",
    "inspector.Pipeline": "__init__ batch decode outputs sample trace variants",
    "inspector.Recipe": "__init__ edit from_yaml load replace save to_dict to_yaml",
    "inspector.Summary": "__init__ breakdown causes objects totals",
    "inspector.Trace": "arrays assignment draws fates picture targets",
    "inspector.extend.Encoder": "assign decode encode finer fit_anchors judge label_maps levels "
    "outputs rescaled values_at",
    "inspector.extend.GeometricStep": "warp",
    "inspector.extend.PixelStep": "paint",
    "inspector.extend.Step": "apply draw",
    "inspector.torch.BatchSampler": "__init__",
    "inspector.torch.Dataset": "__init__",
    "inspector.torch.VisionDataset": "__init__",
}


def described(name, thing):
    """A line for the name, and one for each argument with its position and default."""
    yield name
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        for position, argument in enumerate(inspect.signature(thing).parameters.values()):
            place = "keyword" if argument.kind is argument.KEYWORD_ONLY else position
            yield f"{name}({place}: {argument.replace(annotation=argument.empty)})"


def python_surface():
    for module in "inspector", "inspector.extend", *["inspector.torch"] * bool(find_spec("torch")):
        for export in import_module(module).__all__:
            name, thing = f"{module}.{export}", getattr(import_module(module), export)
            yield from described(name, thing)
            for member in MEMBERS.get(name, "").split():
                yield from described(f"{name}.{member}", getattr(thing, member))


def surface():
    yield from python_surface()
    for name, command in typer.main.get_command(cli.program()).commands.items():
        flags = (flag for option in command.params for flag in option.opts if flag[0] == "-")
        yield from (f"command {name} {flag}" for flag in flags)
    yield from (f"page /{page}" for page in PAGES)
    for part in DatasetArguments, Place, Filters:
        yield from (f"link {key}" for key in part.__struct_encode_fields__)
    yield from (f"preset {name}" for name in inspector.presets())
    for name, kind in ({"top": Document, "order": Order} | registered(Component)).items():
        if kind.__module__.startswith("inspector."):
            yield from (f"recipe {name}.{p.name} = {p.default!r}" for p in kind.parameters())


def pinned():
    lines = PINNED.read_text(encoding="utf-8").splitlines()
    return {line for line in lines if find_spec("torch") or "inspector.torch" not in line}


def test_nothing_pinned_has_gone_or_changed():
    assert pinned() - set(surface()) == set()


def test_everything_public_is_pinned():
    assert set(surface()) - pinned() == set()


def test_a_recipe_of_version_1_means_what_it_meant(samples):
    data = inspector.open_dataset(samples / "scenes")
    recipe = inspector.Recipe.load(FIXTURES / "recipe-v1.yaml")
    batch = inspector.Loader(inspector.Pipeline(data, recipe, seed=7)).batch(epoch=1, step=2)
    assert batch["index"].tolist() == [41, 39, 24, 9]
    assert batch["image"].shape == (4, 3, 288, 416)
    np.testing.assert_allclose(batch["gt_boxes"][0, 0], [349.27, 83.76, 358.95, 95.69], atol=0.01)
    assert batch["yolo_target0"].shape[1:3] == (3, 8)


if __name__ == "__main__":
    earlier = PINNED.read_text(encoding="utf-8").splitlines()
    PINNED.write_text("\n".join(sorted({*earlier, *surface()})) + "\n", encoding="utf-8")
