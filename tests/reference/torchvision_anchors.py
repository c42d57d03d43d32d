"""Record what torchvision's RPN and RetinaNet match each anchor to. Needs only torchvision.

    python tests/reference/torchvision_anchors.py tests/reference/torchvision_anchors.npz
    python tests/reference/torchvision_anchors.py out.npz --coco instances.json

The tests read the first file, or the one that INSPECTOR_ANCHORS_REFERENCE names.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn, retinanet_resnet50_fpn
from torchvision.models.detection.image_list import ImageList
from torchvision.ops import box_iou
from torchvision_fcos import coco_scenes, synthetic_scenes

# The second box overlaps no anchor, which makes torchvision promote all of them.
FLOODED = 64, 32, torch.tensor([[8.0, 4, 40, 28], [5000, 5000, 5040, 5040], [30, 2, 60, 20]])


def matched(backbone, head, width, height, boxes):
    """Each anchor's object (−1 negative, −2 ignored), and the positives' regression targets."""
    pixels = torch.empty(1, 3, height, width, device="meta")
    features = [torch.empty(1, 1, *map_.shape[2:]) for map_ in backbone(pixels).values()]
    (anchors,) = head.anchor_generator(ImageList(pixels, [(height, width)]), features)
    owners = torch.full((len(anchors),), -1)
    if len(boxes):
        owners = head.proposal_matcher(box_iou(boxes, anchors))
    positive = owners >= 0
    regression = head.box_coder.encode_single(boxes[owners[positive]], anchors[positive])
    return owners.numpy().astype(np.int16), regression.numpy()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--coco", type=Path, help="use this file's boxes")
    parser.add_argument("--scenes", type=int, default=24, help="how many synthetic scenes")
    options = parser.parse_args()

    rcnn = fasterrcnn_resnet50_fpn(weights=None, weights_backbone=None).eval()
    retinanet = retinanet_resnet50_fpn(weights=None, weights_backbone=None).eval()
    # Only the feature maps' sizes are needed from the backbones.
    models = {
        "torchvision_rpn": (rcnn.backbone.to("meta"), rcnn.rpn),
        "retinanet": (retinanet.backbone.to("meta"), retinanet),
    }
    scenes = [*synthetic_scenes(options.scenes), FLOODED]
    if options.coco:
        scenes = list(coco_scenes(options.coco, rcnn.transform))
    arrays = {"canvases": np.array([scene[:2] for scene in scenes])}
    for number, scene in enumerate(scenes):
        arrays[f"boxes/{number}"] = scene[2].numpy()
        for name, model in models.items():
            owners, regression = matched(*model, *scene)
            arrays[f"{name}/owners/{number}"] = owners
            arrays[f"{name}/regression/{number}"] = regression
    np.savez_compressed(options.out, **arrays)


if __name__ == "__main__":
    main()
