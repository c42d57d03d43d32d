"""A loader for the coastal scenes with three planted bugs. Can you see them before the audit does?

inspector audit sample_data/scenes --loader sample_data/audit/loader.py:Scenes
"""

import json
from pathlib import Path

import cv2
import numpy as np

FOLDER = Path(__file__).parent.parent / "scenes"
SIDE = 320


class Scenes:
    def __init__(self):
        coco = json.loads((FOLDER / "annotations.json").read_text())
        self.images = coco["images"]
        self.annotations = [one for one in coco["annotations"] if not one["iscrowd"]]
        self.rng = np.random.default_rng(0)

    def __len__(self):
        return len(self.images)

    def __getitem__(self, index):
        record = self.images[index]
        annotations = [one for one in self.annotations if one["image_id"] == record["id"]]
        image = cv2.imread(str(FOLDER / "images" / record["file_name"]))
        image = cv2.cvtColor(image, cv2.COLOR_BGR2RGB)
        boxes = np.array([one["bbox"] for one in annotations]).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        labels = np.array([one["category_id"] - 1 for one in annotations], int)
        boxes, labels = boxes[labels > 0], labels[labels > 0]

        side = int(min(image.shape[:2]) * self.rng.uniform(0.75, 1))
        top, left = self.rng.integers(np.array(image.shape[:2]) - side + 1)
        image = cv2.resize(image[top : top + side, left : left + side], (SIDE, SIDE))
        boxes = ((boxes - [left, top, left, top]) * SIDE / side).clip(0, SIDE)

        if self.rng.random() < 0.5:
            image = image[:, ::-1]
        return {"image": image, "boxes": boxes, "labels": labels}
