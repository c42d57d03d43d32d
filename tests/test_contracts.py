"""What every step, encoder and preset must do. A new one is covered without a line here."""

import copy
import dataclasses

import msgspec.inspect as types
import numpy as np
import pytest

import inspector
from inspector import Pipeline, Recipe
from inspector.components.component import Component
from inspector.components.encoder import Encoder
from inspector.components.registry import registered
from inspector.components.step import Step
from tests.support import dataset


def built_in(kind):
    return [n for n, found in registered(kind).items() if found.__module__.startswith("inspector.")]


def scattered(count):
    rng = np.random.default_rng(count)
    corner = rng.uniform(0, 200, (count, 2))
    return np.hstack([corner, corner + rng.uniform(3, 120, (count, 2))])


def with_rings(boxes):
    rings = [
        [[[x1, y1], [x2, y1], [x2, y2], [(x1 + x2) / 2, y2], [x1, y2]]] for x1, y1, x2, y2 in boxes
    ]
    return {"boxes": boxes, "segmentation": rings, "classes": [n % 3 for n in range(len(boxes))]}


PIXELS = np.random.default_rng(0).integers(0, 255, (256, 320, 3), np.uint8)
PIXELS.flags.writeable = False
SIZED = {"width": 320, "height": 256, "image": PIXELS}
AWKWARD = {
    "ordinary": SIZED | with_rings(scattered(6)),
    "empty": SIZED,
    "crowd only": SIZED | {"boxes": [[20, 20, 200, 200]], "is_crowd": [1]},
    "no size": SIZED | with_rings([[50, 50, 50, 50], [60, 60, 60, 120], [60, 60, 120, 60]]),
    "inside out": SIZED | {"boxes": [[90, 90, 30, 30], [90, 30, 30, 90]]},
    "outside": SIZED | with_rings([[400, 300, 500, 400], [-90, -90, -10, -10], [300, 9, 340, 80]]),
    "enormous": SIZED | with_rings([[-1e8, -1e8, 1e8, 1e8], [1e-9, 1e-9, 2e-9, 2e-9]]),
    "turned": SIZED | {"corners": [[[9, 40], [90, 9], [99, 30], [18, 61]], [[5, 5]] * 4]},
    "posed": SIZED | {"boxes": [[9, 9, 90, 90]], "keypoints": [[[20, 20, 2], [400, 9, 1]]]},
    "upright": {"width": 130, "height": 300} | with_rings(scattered(3) / 2.5),
}
DATA = dataset(*AWKWARD.values())


def recipe_with(name):
    kind = registered(Component)[name]
    section = "targets" if issubclass(kind, Encoder) else "batch" if kind.per_batch else "steps"
    return Recipe({"targets": [{"type": "boxes"}]} | {section: [{"type": name}]})


def numbers_in(declared):
    if isinstance(declared, types.IntType | types.FloatType):
        yield declared
    for name in "type", "item_type", "item_types", "types":
        inner = getattr(declared, name, ())
        for part in inner if isinstance(inner, tuple) else (inner,):
            yield from numbers_in(part)


def assert_sound(made, index):
    trace = made.trace(index)
    assert trace.fates["fate"].notna().all()
    assert trace.fates["reason"][~trace.fates["fate"].isin(["trained", "candidate"])].ne("").all()
    assert trace.arrays.keys() == made.outputs.keys()
    for key, output in made.outputs.items():
        array = trace.arrays[key]
        assert array.dtype.type == output.dtype, key
        assert all(w in (None, got) for w, got in zip(output.shape, array.shape, strict=True)), key
        assert array.dtype.kind != "f" or np.isfinite(array).all(), key


@pytest.mark.parametrize("name", built_in(Component))
def test_each_parameter_has_help_a_range_and_a_valid_default(name):
    kind = registered(Component)[name]
    assert kind.summary()
    for parameter in kind.parameters():
        assert parameter.help, parameter.name
        for number in numbers_in(parameter.type):
            if isinstance(number, types.IntType) and number is not parameter.type:
                continue  # a position or a name in a list
            assert (number.ge, number.gt) != (None, None), parameter.name
            assert (number.le, number.lt) != (None, None), parameter.name
    spelled_out = {parameter.name: parameter.default for parameter in kind.parameters()}
    assert inspector.pipeline.recipe.parsing.parse_settings(kind, spelled_out, name) == kind()


@pytest.mark.parametrize("name", [n for n in built_in(Component) if n != "relative_coords"])
def test_awkward_images_give_finite_arrays_and_stated_fates(name):
    made = Pipeline(DATA, recipe_with(name))
    for index in range(len(DATA)):
        assert_sound(made, index)


@pytest.mark.parametrize("name", [n for n in built_in(Encoder) if n != "lane_maps"])
def test_five_thousand_objects(name):
    made = Pipeline(dataset(SIZED | with_rings(scattered(5000))), recipe_with(name))
    assert_sound(made, 0)


@pytest.mark.parametrize("name", [n for n in built_in(Component) if n != "relative_coords"])
def test_a_chunk_equals_its_samples_one_by_one(name):
    made = Pipeline(DATA, recipe_with(name))
    chunk = made.chunk(range(len(DATA)), batched=False)
    for index in range(len(DATA)):
        np.testing.assert_equal(chunk.targets(index), made.chunk([index]).targets(0))


def state(scenes):
    return copy.deepcopy((scenes.size, scenes.canvas, dataclasses.asdict(scenes.objects)))


@pytest.mark.parametrize("name", built_in(Component))
def test_no_input_is_modified(name):
    component = registered(Component)[name]()
    chunk = Pipeline(DATA, recipe_with("rotated_boxes")).chunk(range(len(DATA)), polygons=True)
    scenes, context = chunk.scenes, chunk.context(name)
    before = state(scenes)
    if isinstance(component, Step):
        component.apply(scenes, component.draw(scenes, context), context)
    else:
        assignment = component.assign(scenes, context)
        component.judge(scenes, assignment, context)
        arrays = component.encode(scenes, assignment, 0, context)
        for array in arrays.values():
            array.flags.writeable = False
        component.decode(arrays, chunk.canvas(0), 0.5)
    np.testing.assert_equal(state(scenes), before)


@pytest.mark.parametrize("name", inspector.presets())
def test_each_preset_on_awkward_images(name):
    made = Pipeline(DATA, name)
    for index in range(len(DATA)):
        assert_sound(made, index)
