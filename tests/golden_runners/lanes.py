"""LaneNet's samples and colour jitter."""

import numpy as np

from tests.support import pipeline

JITTERS = ("brightness", "contrast", "saturation")


def image_of(inputs):
    stored = np.array(inputs["image"], np.uint8)
    picture = np.dstack([stored[..., 2::-1], stored[..., 3:]])
    return {"height": picture.shape[0], "width": picture.shape[1], "image": picture}


def lane_sample(inputs, faithful):
    resize, drawn, training = inputs["resize"], inputs["draws"], inputs["mode"] == "train"
    mean = inputs["mean"]
    fill = np.rint(255 * np.array([*mean[2::-1], *mean[3:]]))
    steps, draws = [], {}
    if resize["method"] == "unpadding":
        steps.append({"type": "resize", "width": resize["width"], "height": resize["height"]})
    elif resize["method"] == "rangescaling":
        steps.append({"type": "resize_long", "long": resize["long_side"], "by_factor": True})
    elif training:
        steps.append({"type": "rescale"})
        draws["rescale"] = {"scale": resize["scale"]}
    if training:
        steps += [
            {"type": "rotate", "pivot": "lanenet", "fill": fill, "enabled": "angle" in drawn},
            {"type": "flip", "direction": "vertical", "p": int(drawn.get("vflip", False))},
            {"type": "flip", "p": int(drawn.get("mirror", False))},
            {
                "type": "crop",
                "width": drawn["crop_width"],
                "height": drawn["crop_height"],
                "fill": fill,
            },
        ]
        draws["rotate"] = {"angle": drawn.get("angle", 0)}
        draws["crop"] = {"corner": [drawn["crop_x"], drawn["crop_y"]]}
    steps.append(
        {"type": "normalize", "mean": inputs["mean"], "std": inputs["std"], "channel_order": "bgr"}
    )
    maps = [np.array(inputs[name], np.uint8) for name in ("binary", "instance")]
    made = pipeline(
        image_of(inputs) | {"maps": (*maps, np.array([], int))},
        faithful=faithful,
        origin="lanenet",
        fuse=False,
        channels="rgba"[: np.shape(inputs["image"])[2]],
        steps=steps,
        targets=[{"type": "lane_maps"}],
    )
    return made.chunk([0], draws=draws).sample(0)


def lane_jitter(inputs, faithful):
    steps = [
        {"type": "color_jitter"},
        {"type": "normalize", "channel_order": "bgr", "layout": "hwc", "dtype": "uint8"},
    ]
    made = pipeline(image_of(inputs), faithful=faithful, origin="lanenet", fuse=False, steps=steps)
    # The vectors give the reference's weight, and the step draws the change in the picture's.
    drawn = {name: -inputs[name] for name in JITTERS} | {"order": inputs["order"]}
    return made.chunk([0], draws={"color_jitter": drawn}).sample(0)
