"""Plant errors in real labels, and rank them by `embed` and by cleanlab on ResNet-18 crops.

    python -m benchmarks.embeddings DATASET... [--errors swapped,removed] [--seed 1] [--cleanlab]
    python -m benchmarks.embeddings DATASET --speed

The figure is the average precision of the suspects of the planted kind. Errors that the labels had
before count against it. The errors are planted by this file's own code, and not by the product's.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import inspector
from inspector.structures import boxes

SHARE = 0.05
CORNERS = ["x1", "y1", "x2", "y2"]
KINDS = {
    "swapped": "wrong-class",
    "removed": "missing-label",
    "moved": "bad-box",
    "added": "spurious-label",
}


def plant(data, errors, rng):
    """The spoilt dataset, and for each kind of error the image and the box of each planted one."""
    objects, areas = data.objects, boxes.areas(data.boxes)
    order = rng.permutation(np.flatnonzero(~data.crowd & (areas > 4)))
    count, truth, added = round(SHARE * len(order)), {}, []
    chosen = {name: order[at * count : (at + 1) * count] for at, name in enumerate(errors)}
    for row in chosen.get("swapped", ()):
        others = np.flatnonzero(data.classes != data.classes[row])
        alike = others[np.argsort(np.abs(np.log(areas[others].clip(1) / areas[row])))[:20]]
        objects.loc[row, "label"] = data.class_names[data.classes[rng.choice(alike)]]
    for row in chosen.get("moved", ()):
        shift = boxes.sides(data.boxes[row]) * rng.uniform(0.2, 0.4, 2) * rng.choice([-1, 1], 2)
        moved = data.boxes[row] + np.tile(shift, 2)
        objects.loc[row, CORNERS] = boxes.clip(moved, data.sizes[data.image_of[row]])
    for row in chosen.get("added", ()):
        image, sides = data.image_of[row], boxes.sides(data.boxes[row])
        lows = rng.random((50, 2)) * (data.sizes[image] - sides)
        places = np.hstack([lows, lows + sides])
        shared = boxes.intersection(places[:, None], data.boxes[data.image_of == image]).sum(axis=1)
        for place in places[shared == 0][:1]:
            added.append(
                {
                    "image": image,
                    "label": objects["label"][row],
                    **dict(zip(CORNERS, place, strict=True)),
                }
            )
    for name, rows in chosen.items():
        truth[name] = pd.DataFrame(added) if name == "added" else objects.loc[rows]
    objects = pd.concat([objects.drop(chosen.get("removed", [])), pd.DataFrame(added)])
    objects = objects[["image", "label", *CORNERS, "crowd"]].reset_index(drop=True)
    objects["crowd"] = objects["crowd"].fillna(False).astype(bool)
    images = data.images[["path", "width", "height", "split"]]
    return inspector.from_frames(images, objects), truth


def average_precision(hits, planted):
    hits = np.asarray(hits, bool)
    return (hits.cumsum() / np.arange(1, len(hits) + 1))[hits].sum() / planted


def hits_of(images, corners, truth):
    """Which boxes, in turn, are the first to lie on a planted error at an IoU of 0.5."""
    ious = boxes.iou(corners[:, None], truth[CORNERS].to_numpy(float))
    ious *= images[:, None] == truth["image"].to_numpy()
    hits = []
    for row in ious:
        hits.append(row.max() >= 0.5)
        if hits[-1]:
            ious[:, row.argmax()] = 0
    return np.array(hits, bool)


def resnet_features(data, side, rows):
    import timm
    import torch

    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    mean, deviation = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))
    features, started = {}, time.process_time()
    for image in np.unique(data.image_of[rows]):
        pixels, on_image = data.read_image(image), rows[data.image_of[rows] == image]
        crops = []
        for x1, y1, x2, y2 in data.boxes[on_image].clip(0).astype(int):
            crops.append(cv2.resize(pixels[y1 : y2 + 1, x1 : x2 + 1], (side, side)))
        batch = torch.from_numpy((np.float32(crops) / 255 - mean) / deviation).permute(0, 3, 1, 2)
        with torch.inference_mode():
            features.update(zip(on_image, model(batch).numpy(), strict=True))
    return np.array([features[row] for row in rows]), time.process_time() - started


def by_cleanlab(data):
    """The objects' rows, the most suspect first, by their ten nearest neighbours."""
    from cleanlab.rank import get_label_quality_scores
    from sklearn.neighbors import KNeighborsClassifier

    features, _ = resnet_features(data, 112, np.arange(len(data.boxes)))
    classes = np.unique(data.classes, return_inverse=True)[1]
    chances = KNeighborsClassifier(10, metric="cosine").fit(features, classes).predict_proba(None)
    return np.argsort(get_label_quality_scores(classes, chances), kind="stable")


def report_labels(data, errors, rng, with_cleanlab):
    spoilt, truth = plant(data, errors, rng)
    suspects = inspector.embed(spoilt).suspects
    for name, planted in truth.items():
        listed = suspects[suspects["kind"] == KINDS[name]]
        if name == "removed":
            corners = listed[CORNERS].to_numpy()
        else:
            corners = spoilt.boxes[listed["object"].to_numpy(int)]
        hits, shown = hits_of(listed["image"].to_numpy(), corners, planted), listed["score"] >= 0.5
        line = f"  {name}: AP {average_precision(hits, len(planted)):.2f}; {len(planted)} planted,"
        line += f" {shown.sum()} shown, {hits[shown].sum()} of them planted"
        if name == "swapped" and with_cleanlab:
            rows = by_cleanlab(spoilt)
            hits = hits_of(spoilt.image_of[rows], spoilt.boxes[rows], planted)
            line += f"; cleanlab AP {average_precision(hits, len(planted)):.2f}"
        print(line, flush=True)


def report_pictures(data, foreign, rng):
    """Replace two pictures each by foreign ones, by their negatives and by blurred copies."""
    images, odd = data.images, rng.permutation(len(data))[:6]
    with tempfile.TemporaryDirectory() as folder:
        for turn, image in enumerate(odd):
            pixels, size = data.read_image(image), data.sizes[image]
            pixels = [
                cv2.resize(foreign.read_image(rng.integers(len(foreign))), size.tolist()),
                255 - pixels,
                cv2.GaussianBlur(pixels, (0, 0), size.max() / 80),
            ][turn % 3]
            images.loc[image, "path"] = path = str(Path(folder, f"odd{image}.jpg"))
            cv2.imwrite(path, pixels[..., ::-1])
        objects = data.objects[["image", "label", *CORNERS]]
        spoilt = inspector.from_frames(images[["path", "width", "height"]], objects)
        listed = inspector.embed(spoilt).suspects.query("kind == 'odd-image'")
    hits, shown = listed["image"].isin(odd), listed["score"] >= 0.5
    print(
        f"  odd pictures: AP {average_precision(hits, len(odd)):.2f}; {len(odd)} planted,"
        f" {shown.sum()} shown, {hits[shown].sum()} of them planted"
    )


def report_speed(data):
    with tempfile.TemporaryDirectory() as os.environ["INSPECTOR_CACHE"]:
        for name in "first", "second":
            started = time.process_time()
            inspector.embed(data)
            print(f"  {name} pass: {time.process_time() - started:.1f} s of CPU", flush=True)
    _, seconds = resnet_features(data, 224, np.arange(len(data.boxes)))
    print(f"  its crops in ResNet-18 at 224 px: {seconds:.1f} s of CPU")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+")
    parser.add_argument("--errors", default=",".join(KINDS), help="planted together, 5%% each")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cleanlab", action="store_true")
    parser.add_argument("--foreign", help="plant odd pictures instead, some from this dataset")
    parser.add_argument("--speed", action="store_true", help="time it instead")
    options = parser.parse_args()
    for path in options.datasets:
        data, rng = inspector.open_dataset(path), np.random.default_rng(options.seed)
        print(path, data, flush=True)
        if options.speed:
            report_speed(data)
        elif options.foreign:
            report_pictures(data, inspector.open_dataset(options.foreign), rng)
        else:
            report_labels(data, options.errors.split(","), rng, options.cleanlab)


if __name__ == "__main__":
    main()
