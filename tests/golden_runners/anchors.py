"""Runs the golden cases of the encoders that match anchors by IoU."""

import numpy as np

from inspector.components.encoder import Size
from tests.support import pipeline

IMAGE_KEYS = ("width", "height", "boxes", "is_crowd", "classes")
UNIT = {"width": 1, "height": 1}  # on which shares of the canvas are also pixels


def split(inputs):
    """A case's image, and its parameters."""
    image = {key: value for key, value in inputs.items() if key in IMAGE_KEYS}
    return image, {key: value for key, value in inputs.items() if key not in IMAGE_KEYS}


def targets(kind, image, parameters, faithful):
    made = pipeline(image, targets=[{"type": kind, **parameters}], faithful=faithful)
    sample = made.sample(0)
    return {key: sample[key] for key in made.recipe.targets[0].outputs(1)}


def encoder(kind, parameters, faithful):
    made = pipeline(UNIT, targets=[{"type": kind, **parameters}], faithful=faithful)
    return made.recipe.targets[0]


def anchor_grids(inputs, faithful):
    parameters = dict(inputs)
    tensorpack = parameters.pop("origin") == "tensorpack"
    if tensorpack:
        (level,) = encoder("rpn_single", parameters, faithful).levels(Size(1, 1))
    else:
        canvas = Size(*(parameters.pop(f"feat_{side}") * inputs["stride"] for side in Size._fields))
        (level,) = encoder("mx_anchor_targets", parameters, faithful).levels(canvas)
    corners = level.boxes_at(*np.indices(level.shape))
    if tensorpack:
        return {"anchors": corners.astype(np.float32)}
    return {"anchors": corners.reshape(-1, 4) - [0, 0, 1, 1]}  # inclusive


def rpn_single(inputs, faithful):
    return targets("rpn_single", *split({"sampling": False} | inputs), faithful)


def rpn_fpn(inputs, faithful):
    return targets("rpn_fpn", *split({"sampling": False} | inputs), faithful)


def mx_anchor_targets(inputs, faithful):
    parameters = {"sampling": False, "first_class": 0} | inputs
    images = [
        image | {"boxes": np.reshape(image["boxes"], (-1, 4)) + np.array([0, 0, 1, 1])}
        for image in parameters.pop("images")
    ]
    resize = {key: parameters.pop(key) for key in ("short", "max_size")}
    made = pipeline(
        *images,
        steps=[{"type": "resize_short", "rule": "mx-rcnn", **resize}, {"type": "normalize"}],
        batch=[{"type": "pad"}],
        targets=[{"type": "mx_anchor_targets", **parameters}],
        faithful=faithful,
    )
    batch = made.batch(range(len(images)))
    arrays = {key: batch[key] for key in made.recipe.targets[0].outputs(1)}
    return arrays | {"data_shape": list(batch["image"].shape)}


def sampling_counts(inputs, faithful):
    parameters = inputs | {"sampling": True}
    run = {run.__name__: run for run in (rpn_single, rpn_fpn, mx_anchor_targets)}
    arrays = run[parameters.pop("encoder")](parameters, faithful)
    labels = np.concatenate([array.ravel() for key, array in arrays.items() if "label" in key])
    return {"num_positive": int((labels == 1).sum()), "num_negative": int((labels == 0).sum())}


def ssd_default_boxes(inputs, faithful):
    return encoder("ssd_encode", inputs, faithful).default_boxes._asdict()


def ssd_encode(inputs, faithful):
    return targets("ssd_encode", *split(UNIT | inputs | {"first_class": 0}), faithful)


def ssd_decode(inputs, faithful):
    ssd = encoder("ssd_encode", {"preset": inputs["preset"]}, faithful)
    decoded = []
    for index, loc in zip(inputs["index"], inputs["loc"], strict=True):
        arrays = {key: np.zeros(output.shape) for key, output in ssd.outputs(1).items()}
        arrays["label"][index], arrays["loc"][index] = 1, loc
        decoded.append(ssd.decode(arrays, Size(1, 1), min_score=0.5).boxes)
    return {"boxes": np.array(decoded, np.float32).reshape(-1, 4)}
