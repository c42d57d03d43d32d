"""Train a tiny CenterNet on the sample scenes, on the CPU, and count the objects that it finds.

    python examples/train_detector.py [--steps N]

It shows that the dense targets can be learned and decoded. With 60 images nothing is held out.
"""

import argparse
from itertools import chain, count, islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn import functional

import inspector
from inspector.extend import boxes as geometry
from inspector.torch import tensors

SCENES = Path(__file__).parents[1] / "sample_data" / "scenes"
CORNERS = ["x1", "y1", "x2", "y2"]
RECIPE = """
steps:
  - {type: drop_flagged, flags: [crowd]}
  - {type: resize, width: 256, height: 192}
  - {type: flip}
  - {type: color_jitter, brightness: 0.1, contrast: 0.1, saturation: 0.1}
  - {type: normalize}
targets:
  - {type: centernet, stride: 4}
"""


def block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Detector(nn.Module):
    """Three levels, merged from the top down into one map of stride 4."""

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(block(3, 16, 2), block(16, 32, 2))
        self.middle = nn.Sequential(block(32, 48, 2), block(48, 48))
        self.coarse = nn.Sequential(block(48, 96, 2), block(96, 96), block(96, 48))
        self.to_fine = block(48, 32)
        self.head = nn.Sequential(block(32, 48), nn.Conv2d(48, classes + 4, 1))
        nn.init.constant_(self.head[-1].bias[:classes], -4)  # nearly every cell is background

    def forward(self, image: torch.Tensor) -> dict[str, torch.Tensor]:
        """Predictions under the keys of the targets, which is what `decode` takes."""
        fine = self.fine(image.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        middle = middle + functional.interpolate(self.coarse(middle), scale_factor=2)
        maps = self.head(fine + functional.interpolate(self.to_fine(middle), scale_factor=2))
        return {"hm": maps[:, :-4].sigmoid(), "wh": maps[:, -4:-2].exp(), "reg": maps[:, -2:]}


def loss(predicted: dict[str, torch.Tensor], batch: dict[str, torch.Tensor]) -> torch.Tensor:
    """Focal loss on the heatmaps, and L1 on each object's offset and log size."""
    heat, wanted = predicted["hm"].clamp(1e-4, 1 - 1e-4), batch["hm"]
    on_peak = (1 - heat) ** 2 * heat.log()
    elsewhere = (1 - wanted) ** 4 * heat**2 * (1 - heat).log()
    total = -torch.where(wanted == 1, on_peak, elsewhere).sum()

    sample, slot = batch["reg_mask"].nonzero(as_tuple=True)
    cell = batch["ind"][sample, slot]
    size, offset = (predicted[key].flatten(2)[sample, :, cell] for key in ("wh", "reg"))
    total += (size.log() - batch["wh"][sample, slot].log()).abs().sum()
    total += (offset - batch["reg"][sample, slot]).abs().sum()
    return total / max(len(cell), 1)


def train(model: Detector, pipeline: inspector.Pipeline, steps: int) -> None:
    loader = inspector.Loader(pipeline, batch_size=6, workers=1)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, total_steps=steps)
    batches = chain.from_iterable(map(loader.epoch, count()))
    for step, batch in enumerate(map(tensors, islice(batches, steps))):
        value = loss(model(batch["image"]), batch)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        schedule.step()
        if step % 100 == 0 or step == steps - 1:
            print(f"step {step}: loss {value.item():.3f}", flush=True)


@torch.no_grad()
def detect(model: Detector, pipeline: inspector.Pipeline) -> pd.DataFrame:
    """Boxes on the original images, under draws that training never saw."""
    unseen = inspector.Pipeline(pipeline.data, pipeline.recipe, seed=pipeline.seed + 1)
    model.eval()
    return pd.concat(
        unseen.decode(model(tensors(batch)["image"]), batch, min_score=0.3, max_overlap=0.6)
        for batch in inspector.Loader(unseen, shuffle=False)
    )


def count_found(objects: pd.DataFrame, detections: pd.DataFrame) -> int:
    """Objects that have a detection of their own, of their class, at an IoU of 0.5 or more."""
    found = 0
    for (image, label), class_detections in detections.groupby(["image", "label"]):
        left = objects[(objects["image"] == image) & (objects["label"] == label)][CORNERS].values
        for box in class_detections.sort_values("score", ascending=False)[CORNERS].values:
            overlaps = geometry.iou(left, box)
            if overlaps.max(initial=0) >= 0.5:
                left, found = np.delete(left, overlaps.argmax(), axis=0), found + 1
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--steps", type=int, default=1000)
    steps = parser.parse_args().steps

    torch.manual_seed(0)
    data = inspector.open_dataset(SCENES)
    pipeline = inspector.Pipeline(data, inspector.Recipe.from_yaml(RECIPE))
    model = Detector(len(pipeline.class_names)).to(memory_format=torch.channels_last)
    train(model, pipeline, steps)

    objects, detections = data.objects[~data.objects["crowd"]], detect(model, pipeline)
    found = count_found(objects, detections)
    print(f"recall {found / len(objects):.1%} of {len(objects)} objects at IoU 0.5")
    print(f"precision {found / max(len(detections), 1):.1%} of {len(detections)} detections")


if __name__ == "__main__":
    main()
