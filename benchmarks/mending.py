"""How much of the AP that bad labels cost comes back after `fix`, with the surest suspects taken.

    python -m benchmarks.mending DATASET [--seeds N]

Wrong classes, missing labels and broken rows are planted in the training split. The example
detector is trained on the clean, the spoilt and the mended labels, under Ultralytics' rules for
label files, and is scored on the other splits. It needs the extra `embed`.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import inspector
from benchmarks.timing import print_table
from sample_data.draw.predictions import predicted

SHARE = 0.1  # of the objects for each error in a label, and of the images for broken rows
SURE = 0.5
COLUMNS = ["image", "label", "x1", "y1", "x2", "y2"]
RECIPE = """\
epochs: 20
steps:
  - {type: ultralytics_labels}
  - {type: resize, width: 288, height: 192}
  - {type: affine, scale: 0.15, shift: 0.05, min_side: 1}
  - {type: flip}
  - {type: normalize}
targets:
  - {type: centernet, stride: 4}
order: {batch_size: 6}
"""


def spoil(clean, folder, random):
    """Write the dataset as YOLO, plant the errors in its training files, and open only those."""
    inspector.export(clean, folder, "yolo")
    for file in sorted(folder.glob("labels/**/*.txt")):
        rows = []
        for row in file.read_text().splitlines():
            number, box = row.split(" ", 1)
            chance = random.random()
            if chance < SHARE:
                number = (int(number) + random.integers(1, clean.num_classes)) % clean.num_classes
            if chance < 1 - SHARE:
                rows.append(f"{number} {box}")
        if rows and random.random() < SHARE:
            rows[0] += "  # checked"
        file.write_text("".join(f"{row}\n" for row in rows))
    return inspector.open_dataset(folder, split="train")


def with_suspects_accepted(data):
    suspects = inspector.embed(data).suspects.query("score >= @SURE")
    swaps, missing = (suspects[suspects["kind"] == k] for k in ("wrong-class", "missing-label"))
    print(f"Accepted {len(swaps)} other classes and {len(missing)} new labels.", flush=True)
    objects = data.objects[COLUMNS].astype({"label": str})
    objects.loc[swaps["object"], "label"] = swaps["label"].astype(str).to_numpy()
    objects = pd.concat([objects, missing[COLUMNS]], ignore_index=True)
    return data.replace(objects=objects.astype({"image": int, "label": str}))


def average_precisions(training, scored, seed):
    pipeline = inspector.Pipeline(training, inspector.Recipe.from_yaml(RECIPE), seed)
    found = inspector.open_predictions(predicted(pipeline, scored), scored)
    metrics = inspector.evaluate(scored, found).metrics
    return metrics["AP"], metrics["AP50"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--seeds", type=int, default=1)
    arguments = parser.parse_args()
    data = inspector.open_dataset(arguments.dataset)
    is_trained = data.images["split"] == "train"
    clean, scored = data.select(is_trained), data.select(~is_trained)
    with tempfile.TemporaryDirectory() as scratch:
        spoilt = spoil(clean, Path(scratch, "spoilt"), np.random.default_rng(0))
        mended = with_suspects_accepted(inspector.fix(spoilt))
        rows = []
        for name, training in ("Clean", clean), ("Spoilt", spoilt), ("Mended", mended):
            runs = [average_precisions(training, scored, seed) for seed in range(arguments.seeds)]
            rows.append((name, *(f"{score:.3f}" for score in np.mean(runs, axis=0))))
    print_table(["Labels", "AP", "AP50"], rows)


if __name__ == "__main__":
    main()
