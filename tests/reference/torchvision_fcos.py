"""Record what torchvision's FCOS trains each point on. Needs torchvision, but not Inspector.

    python tests/reference/torchvision_fcos.py tests/reference/torchvision_fcos.npz
    python tests/reference/torchvision_fcos.py out.npz --coco instances.json

The tests read the first file, or the one that INSPECTOR_FCOS_REFERENCE names.
"""

import argparse
import json
from pathlib import Path

import numpy as np
import torch
from torchvision.models.detection import fcos_resnet50_fpn
from torchvision.models.detection.image_list import ImageList


def synthetic_scenes(count):
    """Width, height and boxes. Whole-pixel boxes and near twins put the tie rules to work."""
    rng = np.random.default_rng(0)
    for number in range(count):
        canvas = rng.integers(1, 43, 2) * 32
        size = np.exp(rng.uniform(np.log(4), np.log(1400), (rng.integers(0, 16), 1)))
        size = size * np.exp(rng.uniform(-1, 1, (len(size), 2)))
        center = rng.uniform(-0.05, 1.05, size.shape) * canvas
        boxes = np.hstack([center - size / 2, center + size / 2])
        if number % 3 == 0:
            boxes = np.hstack([np.floor(boxes[:, :2] / 4), np.ceil(boxes[:, 2:] / 4)]) * 4
        twins = boxes[:3] + rng.uniform(-0.05, 0.05, boxes[:3].shape)
        yield *canvas.tolist(), torch.tensor(np.vstack([boxes, twins]), dtype=torch.float32)


def coco_scenes(path, transform):
    """The file's boxes, resized and padded by the model's own transform."""
    coco = json.loads(path.read_text())
    for image in coco["images"]:
        xywh = [note["bbox"] for note in coco["annotations"] if note["image_id"] == image["id"]]
        boxes = torch.tensor([[x, y, x + w, y + h] for x, y, w, h in xywh]).reshape(-1, 4)
        pixels = torch.zeros(3, image["height"], image["width"])
        batch, targets = transform([pixels], [{"boxes": boxes}])
        yield batch.tensors.shape[3], batch.tensors.shape[2], targets[0]["boxes"]


def training_targets(model, width, height, boxes):
    """Each positive point's number, object, regression target and centre-ness."""
    pixels = torch.empty(1, 3, height, width, device="meta")
    features = [torch.empty(1, 1, *map_.shape[2:]) for map_ in model.backbone(pixels).values()]
    (anchors,) = model.anchor_generator(ImageList(pixels, [(height, width)]), features)
    logits = torch.zeros(1, len(anchors), 1, requires_grad=True)
    outputs = {
        "cls_logits": torch.zeros(1, len(anchors), 1),
        "bbox_regression": torch.ones(1, len(anchors), 4),
        "bbox_ctrness": logits,
    }
    targets = [{"boxes": boxes, "labels": torch.zeros(len(boxes), dtype=torch.int64)}]
    head_loss, seen = type(model.head).compute_loss, []

    def watched(*arguments):
        seen.extend(arguments[-1])
        return head_loss(model.head, *arguments)

    model.head.compute_loss = watched
    losses = model.compute_loss(targets, outputs, [anchors], [map_.numel() for map_ in features])
    (points,) = torch.where(seen[0] >= 0)
    owners = seen[0][points]
    # At a logit of 0, the mean cross-entropy has the slope (½ − target) / count.
    losses["bbox_ctrness"].backward()
    centerness = 0.5 - logits.grad[0, points, 0] * len(points)
    return points, owners, model.box_coder.encode(anchors[points], boxes[owners]), centerness


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--coco", type=Path, help="use this file's boxes")
    parser.add_argument("--scenes", type=int, default=60, help="how many synthetic scenes")
    options = parser.parse_args()

    model = fcos_resnet50_fpn(weights=None, weights_backbone=None).eval()
    model.backbone.to("meta")  # only the feature maps' sizes are needed
    scenes = synthetic_scenes(options.scenes)
    if options.coco:
        scenes = coco_scenes(options.coco, model.transform)
    columns = {}
    for number, (width, height, boxes) in enumerate(scenes):
        points, owners, regression, centerness = training_targets(model, width, height, boxes)
        scene = {
            "canvas": [[width, height]],
            "box_scene": np.full(len(boxes), number),
            "boxes": boxes,
            "point_scene": np.full(len(points), number),
            "points": points,
            "owners": owners,
            "regression": regression,
            "centerness": centerness,
        }
        for name, values in scene.items():
            columns.setdefault(name, []).append(values)
    np.savez_compressed(options.out, **{name: np.concatenate(c) for name, c in columns.items()})


if __name__ == "__main__":
    main()
