import numpy as np
import pytest

from inspector import Pipeline, Recipe, open_dataset, outcomes
from inspector.components import registry
from inspector.extend import Encoder, Fate, register
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.suggestions.changes import suggest
from tests.support import pipeline

RESIZE = [{"type": "resize", "width": 320, "height": 320}]
# At 320 px this is 2 px wide, between the points at 4 and 12, and over one of stride 4.
SPECK = {"width": 640, "height": 640, "boxes": [[10, 10, 14, 14], [200, 200, 300, 300]]}


def by_title(bound):
    return {suggestion.title: suggestion for suggestion in suggest(bound)}


def test_each_is_measured_and_ranked_against_its_cost():
    bound = pipeline(SPECK, SPECK, steps=RESIZE, targets=[{"type": "yolov8"}])
    found = by_title(bound)
    assert list(found) == [
        *("Input 1.25× the size", "Input 1.5× the size", "A finer level"),
        *("Input 2× the size", "Tiles of 320 px"),
    ]
    *_, finer, larger, tiled = found.values()
    assert (finer.regained, finer.won, finer.lost, finer.pixels) == (2, 2, 0, 1)
    assert finer.locations == (80**2 + 40**2 + 20**2 + 10**2) / (40**2 + 20**2 + 10**2)
    assert (larger.pixels, larger.locations, tiled.pixels) == (4, 4, 9)
    assert larger.recipe.steps[0].width == 640


def test_a_suggested_recipe_gives_what_was_promised(samples):
    data = open_dataset(samples / "scenes").select(range(20))
    found = suggest(Pipeline(data, "paddle-yolov3", seed=2), epochs=2)
    assert found[0].title == "max_boxes of 100"
    for suggestion in found:
        bound = Pipeline(data, Recipe.from_yaml(suggestion.recipe.to_yaml()), seed=2)
        assert outcomes(bound, 2).counts == suggestion.after
        assert suggestion.regained == suggestion.won - suggestion.lost > 0


class Queue(Encoder, frozen=True, kw_only=True):
    """Its limit is not named like one, and another parameter is."""

    seats: int = 1
    max_age: int = 1

    def outputs(self, num_classes):
        return {}

    def judge(self, scenes, assignment, context):
        verdicts = super().judge(scenes, assignment, context)
        place = np.arange(len(scenes.objects)) - scenes.offsets[scenes.objects.scene]
        verdicts.rule(place >= self.seats, Fate.OVER_CAPACITY, "no seat")
        return verdicts


def test_a_limit_is_found_by_what_it_does(monkeypatch):
    monkeypatch.setattr(registry, "TYPES", dict(registry.TYPES))
    register("queue")(Queue)
    (only,) = suggest(pipeline(SPECK, targets=[{"type": "queue"}]))
    assert (only.title, only.regained) == ("seats of 50", 1)


def test_fitted_anchors_cost_nothing():
    pole = {"width": 320, "height": 320, "boxes": [[10, 10, 13, 300]]}
    best = suggest(pipeline(*[pole] * 8, targets=[{"type": "yolov5"}]))[0]
    assert (best.title, best.regained, best.pixels, best.locations) == ("Fitted anchors", 8, 1, 1)


def test_a_faithful_recipe_is_offered_its_correction(samples):
    recipe = Recipe.load("mindspore-ssd").replace(faithful=True)
    found = by_title(Pipeline(open_dataset(samples / "scenes").select([0]), recipe))
    assert found["Without the origin's mistakes"].after.never_trained == 0


@pytest.mark.parametrize("area", [20, 10**6], ids=["one is filtered", "all are"])
def test_there_may_be_nothing_to_suggest(area):
    steps = [{"type": "min_area", "area": area}, *RESIZE]
    assert suggest(pipeline(SPECK, SPECK, steps=steps, targets=[{"type": "fcos"}])) == []


def test_what_is_offered_is_measured_on_the_whole_of_a_large_dataset():
    crowded = SPECK | {"boxes": SPECK["boxes"] * 100}
    bound, calls = pipeline(*[crowded] * 300, steps=RESIZE, targets=[{"type": "yolov8"}]), []
    best = suggest(bound, 3, progress=lambda *call: calls.append(call))[0]
    assert best.before.undertrained == 30_000 and not best.after.undertrained
    assert best.regained == 300  # the other 99 in each image are repeats
    assert calls[-1][0] == calls[-1][1] > 1


def test_a_limit_that_counts_cropped_objects_is_raised_far_enough(real):
    best = suggest(Pipeline(open_dataset(real / "dota-devkit"), "centernet"), 10)[0]
    assert best.title == "max_objects of 550" and best.regained > 390


@pytest.mark.parametrize(
    ("side", "others", "offered"), [(3, 20, True), (3, 2000, False), (1, 20, False)]
)
def test_a_change_needs_a_gain_in_sound_objects_that_is_worth_its_cost(side, others, offered):
    plain = {"width": 64, "height": 64, "boxes": [[8, 8, 40, 40]]}
    speck = plain | {"boxes": [[9, 9, 9 + side, 9 + side]]}
    steps = [{"type": "resize", "width": 64, "height": 64}]
    made = pipeline(speck, *[plain] * others, steps=steps, targets=[{"type": "yolov8"}])
    found = outcomes(made, 3)
    assert found.counts.undertrained == 1 and bool(suggest(made, 3)) == offered
    assert ("only faulty labels" in wording.nothing_to_change(found)) == (side == 1)


def test_a_recipe_without_an_encoder_is_not_said_to_train():
    (line,) = wording.headline(outcomes(pipeline(SPECK)))
    assert "no encoder" in line and "trained" not in line
