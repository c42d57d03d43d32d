"""Record what mmdetection's ATSS trains each anchor on. Needs mmdet 3.3, but not Inspector.

    pip install mmdet==3.3.0 mmcv-lite==2.1.0
    python tests/reference/mmdetection_atss.py tests/reference/mmdetection_atss.npz
    python tests/reference/mmdetection_atss.py out.npz --coco instances.json

The tests read the first file, or the one that INSPECTOR_ATSS_REFERENCE names.
"""

import argparse
import importlib.machinery
import json
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import torch

CANVAS = 1344  # the side of the batch that each scene is padded into
NAMES = "size", "boxes", "labels", "bbox_targets", "centerness"


def stock_head():
    # Assignment calls none of mmcv's compiled operators, which the lite build lacks.
    sys.modules["mmcv._ext"] = MagicMock(__spec__=importlib.machinery.ModuleSpec("_ext", None))
    import mmdet
    from mmdet.registry import MODELS
    from mmdet.utils import register_all_modules
    from mmengine import Config

    register_all_modules()
    configs = Path(mmdet.__file__).parent / ".mim" / "configs"
    model = Config.fromfile(configs / "atss" / "atss_r50_fpn_1x_coco.py").model
    return MODELS.build(model.bbox_head | {"train_cfg": model.train_cfg, "num_classes": 1000})


def synthetic_scenes(count):
    """Sizes and boxes. None is on whole pixels, where `torch.topk` would have ties to break."""
    rng = np.random.default_rng(0)
    for _ in range(count):
        size = rng.integers(40, CANVAS, 2)
        sides = np.exp(rng.uniform(np.log(4), np.log(1400), (rng.integers(0, 16), 1)))
        sides = sides * np.exp(rng.uniform(-1, 1, (len(sides), 2)))
        center = rng.uniform(0, 1, sides.shape) * size
        corners = np.hstack([center - sides / 2, center + sides / 2]).clip(0, np.tile(size, 2))
        yield size, corners + rng.uniform(-0.5, 0.5, corners.shape)


def coco_scenes(path):
    """The file's boxes, at a short side of 800."""
    coco = json.loads(path.read_text())
    for image in coco["images"]:
        size = np.array([image["width"], image["height"]])
        xywh = [note["bbox"] for note in coco["annotations"] if note["image_id"] == image["id"]]
        boxes = np.reshape([[x, y, x + w, y + h] for x, y, w, h in xywh], (-1, 4))
        resized = np.rint(size * min(800 / size.min(), 1333 / size.max())).astype(int)
        yield resized, boxes * np.tile(resized / size, 2)


def training_targets(head, size, boxes):
    """Each anchor's object from 1, or 0, or −1 if it is ignored; and the positives' targets."""
    from mmengine.structures import InstanceData

    facts = [{"img_shape": size[::-1], "pad_shape": -(-size[::-1] // 32) * 32}]
    grids = [(-(-CANVAS // stride),) * 2 for stride, _ in head.prior_generator.strides]
    objects = InstanceData(bboxes=torch.tensor(boxes), labels=torch.arange(len(boxes)))
    by_level = head.get_targets(*head.get_anchors(grids, facts, "cpu"), [objects], facts)
    anchors, owners, weights, wanted = (torch.cat(parts, dim=1)[0] for parts in by_level[:4])
    positive = owners < head.num_classes
    labels = torch.where(positive, owners + 1, weights.long() - 1).short()
    pairs = anchors[positive], wanted[positive]
    return labels, head.bbox_coder.encode(*pairs), head.centerness_target(*pairs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--coco", type=Path, help="use this file's boxes")
    parser.add_argument("--scenes", type=int, default=40, help="how many synthetic scenes")
    options = parser.parse_args()

    head, recorded = stock_head(), {}
    scenes = coco_scenes(options.coco) if options.coco else synthetic_scenes(options.scenes)
    for number, (size, boxes) in enumerate(scenes):
        boxes = boxes.astype(np.float32)
        arrays = size, boxes, *training_targets(head, size, boxes)
        for name, array in zip(NAMES, arrays, strict=True):
            recorded[f"{name}{number}"] = array
    np.savez_compressed(options.out, canvas=CANVAS, count=number + 1, **recorded)


if __name__ == "__main__":
    main()
