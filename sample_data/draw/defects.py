"""A COCO set with two splits, in which each faulty image is named after its finding."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from PIL import ExifTags, Image, ImageEnhance

from sample_data.draw.canvas import save
from sample_data.draw.scenes import CATEGORY_IDS, Actor, CocoFile, Record, Stage, draw_scene

WIDTH, HEIGHT = SIZE = 400, 300
CLASSES = ("sailboat", "tree", "balloon", "house", "whale")  # no whale is drawn
MISTYPED = {"id": 20, "name": "Sailboat "}
TRAIN = (
    "clean-1 clean-2 clean-3 missing-image unreadable-image truncated-image size-mismatch "
    "exif-rotated bad-record unknown-class duplicate-id empty-box out-of-bounds duplicate-object "
    "conflicting-classes bad-polygon self-crossing-polygon box-mask-mismatch mask-size-mismatch "
    "size-outlier aspect-outlier"
)
VAL = "clean-4 clean-5 clean-6 clean-7"


def tidy(stage: Stage) -> Iterator[Actor]:
    """Objects that do not hide each other, so that nothing looks odd by chance."""
    columns = stage.rng.permutation([0.15, 0.38, 0.62, 0.85]) * stage.width
    for x, name in zip(columns, ("balloon", "sailboat", "sailboat", "tree"), strict=True):
        y = {"balloon": 0.35, "sailboat": 0.63, "tree": 0.95}[name] + stage.rng.uniform(-0.03, 0.03)
        yield Actor(name, [(x, y * stage.height)], stage.rng.uniform(52, 76))


def cottage(stage: Stage) -> Iterator[Actor]:
    yield Actor("house", [(stage.width / 2, 0.97 * stage.height)], 34)


def spoil_labels(name: str, annotations: list[Record]) -> None:
    boat = next(a for a in annotations if a["category_id"] == CATEGORY_IDS["sailboat"])
    x, y, width, height = boat["bbox"]
    bow_tie = [x, y, x + width, y + height, x + width, y, x, y + height]
    wrong_canvas = {"size": [HEIGHT // 2, WIDTH // 2], "counts": [9000, 40, 20960]}
    changes: dict[str, Record] = {
        "bad-record": {"bbox": [x, y, "wide", height], "segmentation": []},
        "unknown-class": {"category_id": 99},
        "duplicate-id": {"id": 1},
        "empty-box": {"bbox": [x, y, width, 0], "segmentation": []},
        "out-of-bounds": {"bbox": [WIDTH - width / 2, y, width, height], "segmentation": []},
        "bad-polygon": {"segmentation": [*boat["segmentation"], [x, y, x + 9, y + 9]]},
        "self-crossing-polygon": {"segmentation": [bow_tie]},
        "box-mask-mismatch": {"bbox": [x, y - 0.7 * height, width, height]},
        "mask-size-mismatch": {"segmentation": wrong_canvas},
        "size-outlier": {"bbox": [x + width / 2, y, 2, 2], "segmentation": []},
        "aspect-outlier": {"bbox": [20, y + height - 12, 360, 12], "segmentation": []},
        "clean-3": {"category_id": MISTYPED["id"]},
        "clean-4": {"category_id": MISTYPED["id"]},
    }
    if name == "duplicate-object":
        annotations.append(dict(boat))
    elif name == "conflicting-classes":
        annotations.append(boat | {"category_id": CATEGORY_IDS["tree"]})
    else:
        boat.update(changes.get(name, {}))


def save_spoilt(image: Image.Image, path: Path) -> None:
    save(image, path, quality=78)
    match path.stem:
        case "missing-image":
            path.unlink()
        case "unreadable-image":
            path.write_text("<html><body>404 Not Found</body></html>\n")
        case "truncated-image":
            path.write_bytes(path.read_bytes()[:5000])
        case "size-mismatch":
            save(image.resize((WIDTH * 3 // 4, HEIGHT * 3 // 4)), path)
        case "exif-rotated":
            exif = Image.Exif()
            exif[ExifTags.Base.Orientation] = 6
            save(image.transpose(Image.Transpose.ROTATE_90), path, exif=exif)


def write(folder: Path) -> None:
    files = {"train": CocoFile(), "val": CocoFile()}
    drawn = {}
    seeds = count(100)
    for split, names in (("train", TRAIN), ("val", VAL)):
        coco = files[split]
        coco.categories = [*(c for c in coco.categories if c["name"] in CLASSES), MISTYPED]
        for name in names.split():
            casts = [tidy, cottage] if name == "clean-3" else [tidy]
            canvas, annotations = draw_scene(next(seeds), SIZE, casts)
            spoil_labels(name, annotations)
            save_spoilt(canvas.image(), folder / split / f"{name}.jpg")
            coco.add(f"{name}.jpg", SIZE, annotations)
            drawn[name] = canvas.image(), annotations

    for split, name, original in (("train", "duplicate-image", 1), ("val", "split-leak", 2)):
        shutil.copy(folder / "train" / f"clean-{original}.jpg", folder / split / f"{name}.jpg")
        files[split].add(f"{name}.jpg", SIZE, drawn[f"clean-{original}"][1])
    image, annotations = drawn["clean-5"]
    brighter = ImageEnhance.Brightness(image).enhance(1.06)
    save(brighter, folder / "val" / "near-duplicate-image.jpg", quality=45)
    files["val"].add("near-duplicate-image.jpg", SIZE, annotations)
    files["train"].annotations.append(annotations[0] | {"id": 999, "image_id": 404})

    for split, coco in files.items():
        coco.save(folder / "annotations" / f"instances_{split}.json")
