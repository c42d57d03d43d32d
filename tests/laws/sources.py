"""Small datasets as users' tools write them, for each kind of geometry."""

import io
import json
from dataclasses import dataclass

import imagecodecs
import numpy as np
import tifffile
import yaml
from hypothesis import strategies as st

from tests.datasets.trees import png, write

WIDTH, HEIGHT = 96, 64
NAMES = ["cup", "plate", "pot"]
GEOMETRIES = [
    *("yolo-boxes", "yolo-polygons", "yolo-mixed", "yolo-rotated", "yolo-pose-2", "yolo-pose-3"),
    *("coco", "masks", "tusimple", "culane"),
]
PIXELS = {  # suffix, type and bands
    "rgb": (".png", np.uint8, 3),
    "16-bit": (".png", np.uint16, 1),
    "four bands": (".tif", np.uint16, 4),
    "pages": (".tif", np.uint8, 5),
}


@dataclass(frozen=True)
class Source:
    geometry: str
    pixels: str
    seed: int
    splits: tuple[str, ...]  # of each image; those of "test" have no labels

    def write(self, folder):
        rng, tree, labelled = np.random.default_rng(self.seed), {}, []
        suffix, dtype, bands = PIXELS["rgb" if self.geometry == "masks" else self.pixels]
        for number, split in enumerate(self.splits):
            pixels = rng.integers(0, np.iinfo(dtype).max, (HEIGHT, WIDTH, bands), dtype)
            tree[path := f"images/{split}/{number}{suffix}"] = _encoded(pixels, suffix)
            count = 0 if split == "test" else rng.integers(number < 3, 3, endpoint=True)
            labelled.append((path, split, [_random_object(rng, n) for n in range(count)]))
        writer = globals()[f"_{self.geometry.partition('-')[0]}"]
        return write(folder, tree | writer(labelled, self.geometry, bands))


def sources(geometry):
    more = st.lists(st.sampled_from(["train", "val", "test"]), max_size=3)
    splits = more.map(lambda extra: ("train", "val", "train", *extra))
    pixels = st.sampled_from(list(PIXELS))
    return st.builds(Source, st.just(geometry), pixels, st.integers(0, 999), splits)


def _encoded(pixels, suffix):
    if suffix == ".png":
        return imagecodecs.png_encode(pixels)
    stream = io.BytesIO()
    if pixels.shape[2] == 5:
        tifffile.imwrite(stream, np.moveaxis(pixels, 2, 0), photometric="minisblack")
    else:
        tifffile.imwrite(stream, pixels, photometric="rgb", extrasamples=["unspecified"])
    return stream.getvalue()


def _random_object(rng, column):
    """A class and a box. Each object has a column of the image to itself."""
    x, y = 32 * column + rng.integers(2, 9), rng.integers(2, 20)
    return int(rng.integers(3)), *map(
        int, (x, y, x + rng.integers(12, 22), y + rng.integers(12, 42))
    )


def _triangle(x1, y1, x2, y2):
    return [x1, y1, x2, y1, x1, y2]


def _yolo(labelled, geometry, bands):
    settings = {"train": "images/train", "val": "images/val", "names": NAMES, "channels": bands}
    numbers, tree = int(geometry[-1]) if "pose" in geometry else 0, {}
    if numbers:
        settings |= {"kpt_shape": [2, numbers], "flip_idx": [1, 0], "kpt_oks_sigmas": [0.05, 0.1]}
    for index, (_, split, objects) in enumerate(labelled):
        if split == "test":
            settings["test"] = "images/test"
            continue
        lines = []
        for label, x1, y1, x2, y2 in objects:
            x, y = (x1 + x2) / 2, (y1 + y2) / 2
            values = [x, y, x2 - x1, y2 - y1] + [x1 + 1, y, x2 - 1, y] * bool(numbers)
            if geometry == "yolo-polygons" or (geometry == "yolo-mixed" and not index):
                values = _triangle(x1, y1, x2, y2)
            elif geometry == "yolo-rotated":
                values = [x, y - 6, x + 6, y, x, y + 6, x - 6, y]
            fields = [f"{v / (WIDTH, HEIGHT)[at % 2]:.7f}" for at, v in enumerate(values)]
            if numbers == 3:
                fields = [*fields[:6], "2", *fields[6:], "1"]
            lines.append(" ".join([str(label), *fields]))
        tree[f"labels/{split}/{index}.txt"] = "\n".join(lines)
    return tree | {"data.yaml": yaml.safe_dump(settings)}


def _coco(labelled, geometry, bands):
    categories = [{"id": 10 * n + 3, "name": name} for n, name in enumerate(NAMES)]
    tree = {}
    for index, (path, split, objects) in enumerate(labelled):
        empty = {"images": [], "annotations": [], "categories": categories}
        document = tree.setdefault(f"annotations/instances_{split}.json", empty)
        name = path.rpartition("/")[2]
        document["images"].append(
            {"id": index, "file_name": name, "width": WIDTH, "height": HEIGHT}
        )
        for position, (label, x1, y1, x2, y2) in enumerate(objects):
            record = {"id": 10 * index + position + 1, "image_id": index}
            record |= {"category_id": 10 * label + 3, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            record |= {"segmentation": [_triangle(x1, y1, x2, y2)]} if label else {}
            document["annotations"].append(record | {"iscrowd": int(index == 2)})
    return tree


def _masks(labelled, geometry, bands):
    tree = {"classes.txt": "\n".join(["background", *NAMES])}
    for index, (_, split, objects) in enumerate(labelled):
        values = np.zeros((HEIGHT, WIDTH), np.uint8)
        for label, x1, y1, x2, y2 in objects:
            values[y1:y2, x1:x2] = label + 1
        tree[f"masks/{split}/{index}.png"] = png(values)
    return tree


def _tusimple(labelled, geometry, bands):
    tree = {}
    for path, split, objects in labelled:
        lanes = [[x1, x1 + 3, x2] for _, x1, _, x2, _ in objects]
        record = json.dumps({"lanes": lanes, "h_samples": [10, 20, 30], "raw_file": path})
        tree[f"label_data_{split}.json"] = tree.get(f"label_data_{split}.json", "") + f"{record}\n"
    return tree


def _culane(labelled, geometry, bands):
    return {
        f"{path.rpartition('.')[0]}.lines.txt": "".join(
            f"{x1} {y2} {x1 + 3} {y1 + 5} {x2} {y1}\n" for _, x1, y1, x2, y2 in objects
        )
        for path, _, objects in labelled
    }
