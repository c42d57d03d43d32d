"""The datasets and arguments on which Inspector is compared with Ultralytics itself.

tests/reference/ultralytics_peer.py records its answers to them, so this imports neither.
"""

from pathlib import Path

import cv2
import numpy as np
import yaml

IMAGES = 144  # more than a mosaic's recent partners
FEW = 6
POSE = {"kpt_shape": [3, 3], "flip_idx": [0, 2, 1]}

# By name: the labels, and the arguments. `closed` asks for an epoch after the mosaic has closed.
RANDOM = {
    "defaults": ("detect", {}),
    "closed": ("detect", {"closed": True, "mixup": 0.5}),
    "large": ("detect", {"imgsz": 190, "scale": 0.9, "translate": 0.3}),
    "turned": ("detect", {"degrees": 40, "shear": 15, "mosaic": 0.5}),
    "slanted": ("detect", {"perspective": 0.003, "scale": [0.3, 0.8]}),
    "mixed": ("detect", {"mixup": 0.4, "cutmix": 0.9, "mosaic": 0.3, "scale": [0.3, 0.9]}),
    "cut": ("detect", {"cutmix": 1, "mosaic": 0, "scale": [0.4, 1]}),
    "rect": ("detect", {"rect": True, "batch": 8, "mixup": 0.5}),
    "part": ("detect", {"fraction": 0.4, "classes": [0, 2], "single_cls": True, "cache": "ram"}),
    "refitted": ("segment", {"task": "detect", "degrees": 45, "copy_paste": 0.3}),
    "segment": ("segment", {}),
    "pasted": ("segment", {"copy_paste": 0.6, "degrees": 20}),
    "pasted-other": ("segment", {"copy_paste": 0.7, "copy_paste_mode": "mixup", "mixup": 0.2}),
    "obb": ("obb", {}),
    "obb-turned": ("obb", {"degrees": 180, "flipud": 0.5, "shear": 5, "copy_paste": 0.2}),
    "pose": ("pose", {}),
    "pose-turned": ("pose", {"degrees": 30, "scale": 0.8, "translate": 0.3, "mosaic": 0.4}),
}

STILL = {"mosaic": 0, "scale": 0, "translate": 0, "fliplr": 0, "hsv_h": 0, "hsv_s": 0, "hsv_v": 0}
STILL |= {"imgsz": 128, "batch": 2}
FIXED = {
    f"{task}-{name}": (task, STILL | arguments)
    for task in ("detect", "segment", "obb", "pose")
    for name, arguments in {
        "plain": {},
        "flipped": {"fliplr": 1, "bgr": 1, "overlap_mask": False},
        "zoomed": {"scale": [1.5, 1.5], "flipud": 1, "mask_ratio": 2},
        "rect": {"rect": True, "mask_ratio": 8},
        "val": {"mode": "val", "rect": True},
    }.items()
}

BOX, RING = "0 .5 .5 .2 .2\n", "1 .1 .1 .5 .1 .5 .6 .1 .6\n"
FACE = "0 .5 .5 .2 .2 .5 .45 2 .55 .5 1 .45 .5 2\n"
_BOXES = {
    "sound": BOX,
    "empty": "",
    "only-spaces": "  \n",
    "blank-line": BOX + " \n\n1 .3 .3 .2 .2",
    "windows": BOX.replace("\n", "\r\n") + "1 .3 .3 .2 .2\r\n",
    "old-mac": BOX.replace("\n", "\r") + "1 .3 .3 .2 .2",
    "tabs": BOX.replace(" ", "\t"),
    "byte-order-mark": "\ufeff" + BOX,
    "utf-16": BOX.encode("utf-16"),
    "latin-1": b"0 .5 .5 .2 .2 # caf\xe9",
    "comment": "# drawn twice\n" + BOX,
    "commas": BOX.replace(" ", ","),
    "decimal-commas": "0 0,5 0,5 0,2 0,2",
    "exponents": "0 5e-1 5E-1 2e-1 .2",
    "nan": BOX + "1 nan .5 .2 .2",
    "infinite": BOX + "1 inf .5 .2 .2",
    "four-fields": BOX + "1 .5 .5 .2",
    "with-score": "0 .5 .5 .2 .2 .9",
    "class-name": BOX + "cat .5 .5 .2 .2",
    "class-as-float": "1.0 .5 .5 .2 .2",
    "class-fractional": BOX + "0.5 .3 .3 .2 .2",
    "class-negative": BOX + "-1 .3 .3 .2 .2",
    "class-too-high": BOX + "3 .3 .3 .2 .2",
    "negative-width": BOX + "1 .3 .3 -.001 .2",
    "no-area": BOX + "1 .3 .3 0 .2",
    "at-the-limits": "0 1.01 -.01 .2 .2",
    "over-the-limit": BOX + "1 1.011 .5 .2 .2",
    "under-the-limit": BOX + "1 .5 -.011 .2 .2",
    "corners-far-out": "0 .95 .95 .9 .9",
    "in-pixels": "0 30 20 10 10",
    "repeated": BOX + "1 .3 .3 .2 .2\n0 0.50 0.5 0.2 0.2000000001\n",
    "same-box-other-class": BOX + "1 .5 .5 .2 .2",
    "box-beside-polygon": RING + BOX,
    "polygon-among-boxes": RING,
    "tiny.9px": BOX,
    "animated.gif": BOX,
}
_RINGS = {
    "sound": RING,
    "repeated": RING + RING,
    "same-box-other-start": RING + "1 .5 .1 .5 .6 .1 .6 .1 .1\n",
    "odd": RING + "0 .1 .1 .5 .1 .5 .6 .3",
    "overhanging": "0 -.4 .1 .5 .1 .5 .6",
    "too-wide": "0 -.1 .1 1.1 .1 .5 .6",
    "beside-a-box": RING + BOX,
}
_POSES = {
    "sound": FACE,
    "no-points": FACE + BOX,
    "unlabelled-far-out": FACE.replace(".55 .5 1", "1.2 .5 0"),
    "unlabelled-as-minus-one": FACE.replace(".55 .5 1", "-1 -1 0"),
    "wide-box": FACE.replace(".2 .2", "1.2 .2"),
    "repeated": FACE + FACE,
    "same-box-other-points": FACE + FACE.replace(".45 2", ".44 2"),
}
# By name: the label files, more keys of data.yaml, and the arguments.
AWKWARD = {
    "boxes": (_BOXES, {}, {"task": "detect"}),
    "one-class": ({k: v for k, v in _BOXES.items() if "class" in k}, {}, {"single_cls": True}),
    "some-classes": ({k: _BOXES[k] for k in ("sound", "repeated")}, {}, {"classes": [1]}),
    "polygons": (_RINGS, {}, {"task": "segment"}),
    "poses": (_POSES, POSE, {"task": "pose"}),
    "poses-as-boxes": ({k: v for k, v in _POSES.items() if k != "no-points"}, POSE, {}),
}

STRIDES = {"usual": (8, 16, 32), "p2": (4, 8, 16, 32), "p6": (8, 16, 32, 64)}
CANVAS = 320, 256


def rectangles():
    """(N, 5) centre, sides and angle in px and radians, from far under a cell to the canvas."""
    rng = np.random.default_rng(0)
    sides = np.sort(np.exp(rng.uniform(np.log(2.1), np.log(260), (60, 2))))[:, ::-1]
    five = np.column_stack([rng.uniform(0, CANVAS, (60, 2)), sides, rng.uniform(-0.78, 2.35, 60)])
    five[::2, 2:4] = five[::2, 3:4] * [1.2, 1]
    five[:4] = [(100, 60, 16, 16, 0), (100, 64, 24, 8, 0), (96, 96, 64, 32, 0), (64, 64, 9, 7, 0)]
    return five


def write_labelled(folder, task, count=IMAGES):
    """A YOLO set of shapes of many sizes, on images of many shapes. Gives its YAML file."""
    rng, labels = np.random.default_rng(0), {}
    for number in range(count):
        width, height = rng.permutation([rng.integers(100, 200), rng.integers(50, 110)])
        labels[f"{number:03}.png"] = "\n".join(_row(rng, task) for _ in range(rng.integers(1, 5)))
        x, y = np.meshgrid(np.linspace(0, 255, width), np.linspace(0, 255, height))
        _write_image(folder, f"{number:03}.png", np.dstack([x, y, x * 0 + number]))
    return _described(folder, labels, POSE if task == "pose" else {})


def write_awkward(folder, labels, keys):
    named = {name + ".png" * ("gif" not in name): text for name, text in labels.items()}
    for name in named:
        _write_image(folder, name, np.zeros((9 if "9px" in name else 40, 60, 3)))
    return _described(folder, named, keys)


def summary(sizes, samples, marked):
    """Of one epoch: objects a sample, the quartiles of their size, and marked points an object."""
    return [len(sizes) / samples, *np.quantile(sizes, [0.25, 0.5, 0.75]), marked / len(sizes)]


def _row(rng, task):
    radius = np.exp(rng.uniform(np.log(0.015), np.log(0.3), 2))
    center = rng.uniform(radius.max(), 1 - radius.max(), 2)
    turns = rng.uniform(0, 2 * np.pi) + np.arange(7) * 2 * np.pi / 7
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    if task == "segment":
        values = center + circle * radius * rng.uniform(0.5, 1, (7, 1))
    elif task == "obb":
        along, across = circle[0] * radius[0], circle[0, ::-1] * [-1, 1] * radius[1]
        values = center + np.array([along + across, across - along]) * 0.7
        values = np.vstack([values, 2 * center - values])
    else:
        values = [*center, *2 * radius]
    if task == "pose":
        marks = rng.integers(0, 3, (3, 1))
        values += [*(np.hstack([center + circle[::3] * radius * 0.9, marks]) * (marks > 0)).ravel()]
    return " ".join([str(rng.integers(3)), *(f"{value:.6f}" for value in np.ravel(values))])


def _write_image(folder, name, pixels):
    Path(folder, "images/train").mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(Path(folder, "images/train", name)), pixels.astype(np.uint8))


def _described(folder, labels, keys):
    Path(folder, "labels/train").mkdir(parents=True)
    for name, text in labels.items():
        content = text if isinstance(text, bytes) else text.encode()
        Path(folder, "labels/train", name).with_suffix(".txt").write_bytes(content)
    file = Path(folder, "data.yaml")
    file.write_text(
        yaml.dump({"train": "images/train", "val": "images/train", "names": [*"abc"]} | keys)
    )
    return file
