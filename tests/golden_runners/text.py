"""Text polygons, point targets and packed masks."""

import numpy as np

from inspector import Pipeline, Recipe
from inspector.structures.polygons import Polygons
from inspector.targets.text_polygons import NINE_TO_EIGHT, eight_points, nine_points
from tests.support import dataset, pipeline


def polygon_expand(inputs, faithful):
    (encoder,) = Recipe({"faithful": faithful, "targets": [{"type": "point_targets"}]}).targets
    return {"points": eight_points(Polygons.of([[inputs["polygon"]]]), encoder.near_vertices)[0]}


def polygon_nine(inputs, faithful):
    image = {"width": 64, "height": 64, "segmentation": [[ring] for ring in inputs["polygons"]]}
    encoder = {"type": "point_targets", "keep_eight": True}
    eight = pipeline(image, faithful=faithful, targets=[encoder]).sample(0)["gt_polygons"]
    nine = nine_points(eight)
    np.testing.assert_array_equal(nine[:, NINE_TO_EIGHT], eight)
    return {"points": nine}


def point_targets(inputs, faithful):
    image = inputs | {"segmentation": [[ring] for ring in inputs["polygons"]]}
    encoder = {"type": "point_targets", "strides": inputs["strides"], "keep_eight": True}
    return pipeline(image, faithful=faithful, targets=[encoder]).sample(0)


def packed_masks(inputs, faithful):
    image = inputs | {"boxes": [[0, 0, 1, 1]] * len(inputs["segmentation"])}
    steps = [] if inputs["absolute_coords"] else [{"type": "relative_coords"}]
    return pipeline(
        image, faithful=faithful, steps=steps, targets=[{"type": "packed_masks"}]
    ).sample(0)


def text_sample(inputs, faithful):
    recipe = Recipe.load("tensorpack-text").replace(faithful=faithful)
    recipe = recipe.edit("steps", -2, short=inputs["short"], max_size=inputs["max_size"])
    recipe = recipe.edit("targets", 0, strides=inputs["strides"])
    # The vectors start after the half pixel that the origin's reader adds.
    steps = [step for step in recipe.to_dict()["steps"] if step["type"] != "shift_labels"]
    if not inputs["absolute_coords"]:
        steps.insert(0, {"type": "relative_coords"})
    made = Pipeline(dataset(inputs), recipe.replace(steps=steps))
    sample = made.chunk([0], draws={"rotate": {"angle": inputs["angle"]}}).sample(0)
    return sample | {"image_size": sample["image"].shape[:2]}
