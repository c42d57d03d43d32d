"""Resizing, letterboxing and padding."""

import numpy as np

from tests.support import pipeline

KEEP_VALUES = {"type": "normalize", "mean": [0, 0, 0], "std": [1, 1, 1], "scale": 1}


def resize_sizes(inputs, faithful):
    rule = inputs["rule"]
    if rule == "paddlers-fixed":
        height, width = inputs["target"]
        step = {"type": "resize", "width": width, "height": height, "clip": True}
    else:
        limit = inputs["max_size"]
        step = {"type": "resize_short", "rule": rule, "short": inputs["short"], "max_size": limit}
    # mx-rcnn's vectors name a box's last pixel, and a dataset the edge after it.
    last_pixel = np.float32([0, 0, 1, 1]) * (rule == "mx-rcnn")
    image = inputs | {"boxes": np.reshape(inputs["boxes"], (-1, 4)) + last_pixel}
    made = pipeline(image, faithful=faithful, steps=[step], targets=[{"type": "boxes"}]).sample(0)
    return {"size": made["image"].shape[:2], "boxes": made["gt_boxes"] - last_pixel}


def ssd_letterbox(inputs, faithful):
    draws = inputs["draws"] or {"scale_w": 1.0, "scale_h": 1.0, "flip": False}
    white = np.full((inputs["height"], inputs["width"], 3), 255, np.uint8)
    made = pipeline(
        inputs | {"image": white},
        faithful=faithful,
        origin="mindspore",
        steps=[{"type": "letterbox", "size": inputs["image_size"]}, {"type": "flip"}],
        targets=[{"type": "boxes", "relative": True}],
    )
    stretch = {name: draws[name] for name in ("scale_w", "scale_h")}
    sample = made.chunk(
        [0], draws={"letterbox": stretch, "flip": {"applied": draws["flip"]}}
    ).sample(0)
    rows, columns = (np.flatnonzero(sample["image"].any(axis=axes)) for axes in ((1, 2), (0, 2)))
    return {"content": [columns[0], rows[0], len(columns), len(rows)], "boxes": sample["gt_boxes"]}


def batch_pad(inputs, faithful):
    """The vectors have any number of channels, so each goes through as a grey picture."""
    pictures = [
        ((np.arange(np.prod(shape)) + 7 * number) % 251 + 1).astype(np.uint8).reshape(shape)
        for number, shape in enumerate(inputs["shapes"])
    ]
    pad = {"type": "pad", "pad_to_stride": inputs["pad_to_stride"]}
    planes = []
    for channel in range(pictures[0].shape[2]):
        greys = [picture[..., [channel] * 3].copy() for picture in pictures]
        images = [{"height": len(grey), "width": grey.shape[1], "image": grey} for grey in greys]
        made = pipeline(*images, faithful=faithful, steps=[KEEP_VALUES], batch=[pad])
        planes.append(made.batch(range(len(images)))["image"][:, 0])
    return {"image": np.stack(planes, axis=1)}
