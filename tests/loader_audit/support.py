"""Small scenes that are quick to place, with boxes, masks and poses."""

import json

import cv2
import numpy as np

from benchmarks.loaders import by_hand
from inspector import audit, open_dataset

SIZES = (240, 180), (200, 200), (240, 150)
CLASSES = "arrow", "kite", "wedge"
JOINTS = "top", "left_tip", "right_tip", "left_foot", "right_foot"
PAIRS = [0, 2, 1, 4, 3]
OUTLINE = np.array([[0.5, 0], [0, 0.4], [0.2, 1], [0.9, 1], [1, 0.3]])


def write_scenes(folder, count=12, first=0):
    """Each has four objects, one in each quarter, on a ground of its own."""
    folder.mkdir(parents=True)
    images, annotations = [], []
    for number in range(first, first + count):
        rng, size = np.random.default_rng(number), np.array(SIZES[number % len(SIZES)])
        colours, detail = rng.integers(0, 256, (4, 4, 3)), rng.integers(0, 256, (24, 30, 1))
        picture = sum(
            cv2.resize(np.resize(layer, (*layer.shape[:2], 3)).astype("f4"), size, None, 0, 0, 2)
            / 2
            for layer in (colours, detail.repeat(3, axis=2))
        )
        for quarter in (0, 0), (1, 0), (0, 1), (1, 1):
            sides = rng.uniform(36, 55, 2)
            ring = (
                quarter * size / 2 + rng.uniform(4, size / 2 - sides - 4) + OUTLINE * sides
            ).round()
            cv2.fillPoly(picture, [ring.astype(np.int32)], rng.integers(0, 256, 3).tolist())
            annotations.append({
                "id": len(annotations) + 1,
                "image_id": 100 + number,
                "category_id": 10 * int(rng.integers(1, 4)),
                "bbox": [*ring.min(axis=0), *np.ptp(ring, axis=0)],
                "segmentation": [ring.ravel().tolist()],
                "keypoints": np.c_[ring[[0, 1, 4, 2, 3]], [2] * 5].ravel().tolist(),
            })  # fmt: skip
        cv2.imwrite(str(folder / f"{number}.png"), picture.clip(0, 255).astype(np.uint8))
        width, height = size.tolist()
        images.append({"id": 100 + number, "file_name": f"{number}.png"})
        images[-1] |= {"width": width, "height": height}
    categories = [{"id": 10 * n, "name": c, "keypoints": JOINTS} for n, c in enumerate(CLASSES, 1)]
    document = {"images": images, "annotations": annotations, "categories": categories}
    (folder / "labels.json").write_text(json.dumps(document))
    return open_dataset(folder / "labels.json")


def flip(record, rng, **options):
    return by_hand.flip(record, rng, **{"pairs": PAIRS} | options)


def pad(record, rng, padding=1):
    shift = np.array([0, 30])
    by = by_hand.scaling(0.9, shift * padding)
    return by_hand.moved(record, by_hand.scaling(0.9, shift), (224, 224), labels_by=by)


def items_of(data, *steps, count=6, **options):
    loader = by_hand.Handmade(data, steps, **options)
    return [loader[index] for index in range(count)]


def grave(result):
    return result.findings.query("severity != 'info'")["code"].tolist()


def audited(data, *steps, **options):
    return audit(items_of(data, *steps, **options), data)
