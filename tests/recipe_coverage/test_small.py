"""The objects that are too small on the validation input."""

import pytest

from inspector import Pipeline, Recipe, open_dataset, presets
from inspector.recipe_coverage.small import small_at_input

TRAINING = [name for name in presets() if not name.endswith(("-eval", "-visual", "-pose"))]


@pytest.mark.parametrize("name", TRAINING)
def test_a_preset_agrees_with_its_twin_for_validation(samples, name):
    data = open_dataset(samples / "scenes")
    small = small_at_input(Pipeline(data, name))
    twin = f"{name}-eval" if f"{name}-eval" in presets() else name
    assert small.tolist() == small_at_input(Pipeline(data, twin)).tolist()


def test_the_limit_is_four_pixels_on_the_shorter_side(samples):
    data = open_dataset(samples / "scenes")
    recipe = Recipe({"steps": [{"type": "resize", "width": 200, "height": 100}, {"type": "flip"}]})
    shorter = (data.sides * [200, 100] / data.sizes[data.image_of]).min(axis=1)
    expected = data.objects.index[(shorter.round(4) < 4) & ~data.crowd]
    assert len(expected) and small_at_input(Pipeline(data, recipe)).tolist() == expected.tolist()
