"""The example detector's predictions for the sample scenes, after training on other scenes.

    python -m sample_data.draw.predictions

It needs PyTorch, and a few minutes.
"""

import json
import tempfile
from pathlib import Path

import pandas as pd
import torch

import inspector
from examples import train_detector
from inspector.torch import tensors
from sample_data.draw import scenes

TRAINING = range(1000, 1300)  # the scenes' seeds
INPUT = 192, 128
RECIPE = """\
version: 1
description: The example detector's training, on an input too small for the smallest objects.
epochs: 24
steps:
  - {type: drop_flagged, flags: [crowd]}
  - {type: resize, width: 192, height: 128}
  - {type: affine, scale: 0.15, shift: 0.05, min_side: 1}
  - {type: flip}
  - {type: normalize}
targets:
  - {type: centernet, stride: 4}
order: {batch_size: 6}
"""


def other_scenes(folder: Path, seeds: range) -> inspector.Dataset:
    scenes.write(folder, seeds)
    return inspector.open_dataset(folder)


def predicted(training: inspector.Pipeline, data: inspector.Dataset) -> pd.DataFrame:
    """Train a detector, and run it on `data` with no random step."""
    torch.manual_seed(training.seed)
    recipe = training.recipe
    model = train_detector.Detector(len(training.class_names))
    steps = recipe.epochs * len(inspector.Loader(training))
    train_detector.train(model.to(memory_format=torch.channels_last), training, steps)
    fixed = [step for step in recipe.to_dict()["steps"] if step["type"] not in ("affine", "flip")]
    plain = inspector.Pipeline(data, recipe.replace(steps=fixed))
    model.eval()
    with torch.no_grad():
        return pd.concat(
            plain.decode(model(tensors(batch)["image"]), batch, min_score=0.05, max_overlap=0.5)
            for batch in inspector.Loader(plain, shuffle=False, workers=0)
        )


def write(folder: Path) -> None:
    data = inspector.open_dataset(folder.with_name("scenes"))
    with tempfile.TemporaryDirectory() as scratch:
        training = other_scenes(Path(scratch), TRAINING)
        table = predicted(inspector.Pipeline(training, inspector.Recipe.from_yaml(RECIPE)), data)
    ids = data.images["id"].tolist()
    records = (
        {
            "image_id": ids[row.image],
            "category_id": scenes.CATEGORY_IDS[row.label],
            "bbox": [
                round(value, 1) for value in (row.x1, row.y1, row.x2 - row.x1, row.y2 - row.y1)
            ],
            "score": round(row.score, 3),
        }
        for row in table[table["score"].round(3) >= 0.15].itertuples()
    )
    lines = ",\n".join(json.dumps(record, separators=(",", ":")) for record in records)
    folder.mkdir(exist_ok=True)
    (folder / "scenes.json").write_text(f"[\n{lines}\n]\n")
    (folder / "scenes.yaml").write_text(RECIPE)


if __name__ == "__main__":
    write(Path(__file__).parents[1] / "predictions")
