"""Recipes drawn from the declarations, on awkward images. INSPECTOR_FUZZ sets how many."""

import os

import msgspec.inspect as types
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

from inspector import InspectorError, Pipeline, Recipe
from inspector.components.encoder import Encoder
from inspector.components.registry import registered
from inspector.components.step import Step
from inspector.pipeline.fates import fate_table
from inspector.structures.masks import encode_rle
from tests.support import dataset

EXAMPLES = int(os.environ.get("INSPECTOR_FUZZ", "60"))
CHEAP = 400_000  # pixels; larger pictures have only their labels checked
SHAPE_ENCODERS = ["boxes", "image_info", "lane_maps", "packed_masks", "point_targets"]


def image(width, height):
    """A polygon, a run-length mask, a crowd, a bare point, and a box that lies outside."""
    mask = np.zeros((height, width), bool)
    mask[height // 2 :, width // 2 :] = True
    corners = [[0, 0, 1, 1], [0.5, 0.5, 1, 1], [0, 0, 0.5, 1], [0.3] * 4, [2, 2, 3, 3]]
    ring = np.multiply([[0, 0], [0.5, 0.1], [1, 0], [1, 1], [0, 1]], [width, height])
    return {
        "width": width,
        "height": height,
        "boxes": np.multiply(corners, [width, height] * 2),
        "segmentation": [[ring], None, None, None, None],
        "masks": [None, encode_rle(mask), None, None, None],
        "is_crowd": [0, 0, 1, 0, 0],
        "classes": [0, 1, 2, 0, 1],
    }


DATA = dataset(
    *(image(*size) for size in [(1, 1), (20000, 3), (1, 4), (67, 45)]),
    {"width": 40, "height": 50},
    {"width": 0, "height": 0, "boxes": [[1, 1, 5, 5]]},
)


def ascending(items):
    """Ranges must be, and it harms no other list."""
    return sorted(items) if all(isinstance(item, int | float) for item in items) else items


def values(declared):
    """Legal values of a declared type, with the ends of its range made likely."""
    match declared:
        case types.IntType(ge=None) | types.StrType():
            return st.sampled_from(["0", "1", "2"])
        case types.IntType(ge=low, le=high):
            return st.sampled_from([low, high]) | st.integers(low, min(high, low + 100))
        case types.FloatType(ge=low, le=high):
            return st.sampled_from([low, high]) | st.floats(low, high)
        case types.BoolType():
            return st.booleans()
        case types.NoneType():
            return st.none()
        case types.LiteralType():
            return st.sampled_from(declared.values)
        case types.UnionType():
            return st.one_of(*map(values, declared.types))
        case types.TupleType():
            return st.tuples(*map(values, declared.item_types)).map(ascending)
        case types.VarTupleType(min_length=least, max_length=most):
            items = values(declared.item_type)
            return st.lists(items, min_size=least or 0, max_size=min(most or 3, 3)).map(ascending)
        case types.DictType():
            return st.dictionaries(
                values(declared.key_type), values(declared.value_type), min_size=1
            )
    return values(declared.type)


def entries(kinds, least, most):
    def entry(name):
        declared = [
            p for p in kinds[name].parameters() if p.name not in ("enabled", "epochs", "branch")
        ]
        optional = {parameter.name: values(parameter.type) for parameter in declared}
        return st.fixed_dictionaries({"type": st.just(name)}, optional=optional)

    return st.lists(st.one_of(*map(entry, kinds)), min_size=least, max_size=most)


STEPS = {
    n: kind for n, kind in registered(Step).items() if kind.__module__.startswith("inspector.")
}
DOCUMENTS = st.fixed_dictionaries(
    {
        "steps": entries({n: kind for n, kind in STEPS.items() if not kind.per_batch}, 1, 5),
        "batch": entries({n: kind for n, kind in STEPS.items() if kind.per_batch}, 0, 1),
        "targets": entries({name: registered(Encoder)[name] for name in SHAPE_ENCODERS}, 1, 2),
        "fuse": st.booleans(),
        "channels": st.sampled_from(["rgb", "rgba"]),
    }
)


def largest_picture(scenes, position):
    sizes = [scenes.canvas[position].prod()]
    for effect in scenes.history:
        sizes += [effect.size[position].prod()] if hasattr(effect, "size") else []
        for layer in getattr(effect, "layers", ()):
            if layer.position[position] >= 0:
                sizes.append(largest_picture(layer.scenes, layer.position[position]))
    return max(sizes)


def assert_sound_sample(made, index, copy):
    sample = made.sample(index, copy=copy)
    assert sample.keys() == made.outputs.keys()
    for key, output in made.outputs.items():
        array = sample[key]
        assert array.dtype.type == output.dtype, key
        assert all(w in (None, got) for w, got in zip(output.shape, array.shape, strict=True)), key
        assert array.dtype.kind != "f" or np.isfinite(array).all(), key
    shapes = made.decode(sample, sample)
    assert np.isfinite(shapes[["x1", "y1", "x2", "y2", "score"]].to_numpy()).all()


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=EXAMPLES)
@given(DOCUMENTS, st.integers(0, 2**31 - 1))
def test_any_recipe_gives_sound_samples_or_says_why_not(document, copy):
    try:
        made = Pipeline(DATA, Recipe(document))
    except InspectorError:
        reject()
    assert Recipe.from_yaml(made.recipe.to_yaml()) == made.recipe

    chunk = made.chunk(range(len(DATA)), copies=[copy] * len(DATA), batched=False)
    cheap = [index for index in range(len(DATA)) if largest_picture(chunk.scenes, index) < CHEAP]
    together = fate_table(made.chunk(cheap, copies=[copy] * len(cheap), batched=False))
    for index in cheap:
        if index in chunk.failures:
            with pytest.raises(InspectorError):
                made.sample(index, copy=copy)
        else:
            assert_sound_sample(made, index, copy)
    for index in cheap[-3:-2]:
        sample_fates = together[together["sample"] == index].reset_index(drop=True)
        pd.testing.assert_frame_equal(
            made.trace(index, copy=copy).fates[list(sample_fates)], sample_fates
        )
