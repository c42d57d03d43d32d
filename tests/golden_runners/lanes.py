"""LaneNet's samples and colour jitter."""

import numpy as np

from inspector import Pipeline, Recipe
from tests.support import dataset, pipeline

JITTERS = ("brightness", "contrast", "saturation")


def image_of(inputs):
    stored = np.array(inputs["image"], np.uint8)
    picture = np.dstack([stored[..., 2::-1], stored[..., 3:]])
    return {"height": picture.shape[0], "width": picture.shape[1], "image": picture}


def lane_sample(inputs, faithful):
    """Through the shipped preset, with the steps switched on that the vector's settings ask for."""
    resize, drawn, training = inputs["resize"], inputs["draws"], inputs["mode"] == "train"
    mean, draws = inputs["mean"], {}
    fill = np.rint(255 * np.array([*mean[2::-1], *mean[3:]]))
    changes = {"normalize": {"mean": mean, "std": inputs["std"]}}
    if training:
        changes |= {
            "rotate": {"enabled": "angle" in drawn, "fill": fill},
            "flip": {"enabled": drawn.get("vflip", False), "p": 1},
            "flip 2": {"enabled": drawn.get("mirror", False), "p": 1},
            "crop": {"width": drawn["crop_width"], "height": drawn["crop_height"], "fill": fill},
        }
        draws["rotate"] = {"angle": drawn.get("angle", 0)}
        draws["crop"] = {"corner": [drawn["crop_x"], drawn["crop_y"]]}

    recipe = Recipe.load("lanenet" if training else "lanenet-eval")
    entries = zip(recipe.named_steps, recipe.to_dict()["steps"], strict=True)
    steps = [entry | changes.get(name, {}) for (name, _), entry in entries]
    if resize["method"] == "unpadding":
        steps[0] |= {"width": resize["width"], "height": resize["height"]}
    elif resize["method"] == "rangescaling":
        steps[0] = {"type": "resize_long", "long": resize["long_side"], "by_factor": True}
    else:
        steps[0] = {"type": "rescale", "enabled": training}
        draws["rescale"] = {"scale": resize.get("scale")}
    channels = "rgba"[: np.shape(inputs["image"])[2]]
    recipe = recipe.replace(faithful=faithful, fuse=False, channels=channels, steps=steps)
    maps = [np.array(inputs[name], np.uint8) for name in ("binary", "instance")]
    data = dataset(image_of(inputs) | {"maps": (*maps, np.array([], int))})
    return Pipeline(data, recipe).chunk([0], draws=draws).sample(0)


def lane_jitter(inputs, faithful):
    steps = [
        {"type": "color_jitter"},
        {"type": "normalize", "channel_order": "bgr", "layout": "hwc", "dtype": "uint8"},
    ]
    made = pipeline(image_of(inputs), faithful=faithful, origin="lanenet", fuse=False, steps=steps)
    # The vectors give the reference's weight, and the step draws the change in the picture's.
    drawn = {name: -inputs[name] for name in JITTERS} | {"order": inputs["order"]}
    return made.chunk([0], draws={"color_jitter": drawn}).sample(0)
