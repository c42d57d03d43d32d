import pytest

from inspector.recipe_coverage.samples.effect import effect, object_changes
from tests.support import pipeline

SQUARE = {"width": 100, "height": 100}


def test_each_object_is_named_by_what_the_steps_did_to_it():
    image = SQUARE | {"boxes": [[10, 10, 30, 30], [40, 0, 60, 20], [45, 25, 95, 45], [0, 0, 2, 2]]}
    steps = [{"type": "min_area", "area": 10}, {"type": "tile", "size": 50, "overlap": 0}]
    table = object_changes(pipeline(image, steps=steps).chunk([0]))
    assert table["change"].tolist() == ["whole", "cut", *["dropped but visible"] * 2]
    assert table["visible"].tolist() == pytest.approx([1, 0.5, 0.1, 1])


def test_a_turn_of_45_degrees_doubles_a_square():
    turning = pipeline(SQUARE | {"boxes": [[40, 40, 60, 60]]}, steps=[{"type": "rotate"}])
    table = object_changes(turning.chunk([0], draws={"rotate": {"angle": 45}}))
    assert (table["change"][0], table["swell"][0]) == ("loosened", pytest.approx(2))


def test_the_sample_is_limited_and_holds_all_tiles_of_its_images():
    images = [SQUARE | {"boxes": [[10, 10, 30, 30]]}] * 20
    found = effect(pipeline(*images, steps=[{"type": "tile", "size": 50, "overlap": 0}]), 10)
    assert (found.images, found.samples) == (3, 12)
    assert found.shares().set_index("change").loc["whole"].tolist() == [3, 1]


def test_sizes_are_counted_before_and_after():
    steps = [{"type": "resize", "width": 400, "height": 400}]
    sizes = effect(pipeline(SQUARE | {"boxes": [[0, 0, 20, 20]]}, steps=steps)).sizes()
    before, after = (sizes[sizes[when] > 0].iloc[0] for when in ("before", "after"))
    assert before["low"] <= 20 <= before["high"] and after["high"] == pytest.approx(80)


def test_samples_that_fail_are_listed():
    found = effect(pipeline(SQUARE, {"width": 0, "height": 0}))
    assert found.failures["sample"].tolist() == [1] and found.objects.empty
    assert found.sizes()["before"].sum() == 0
