"""JPEG bytes to normalised float32 on one core, beside albumentations and the origins' way.

    python -m benchmarks.loading [DATASET]

The dataset should hold real photos with boxes. Without one it is `coco-tiny` in $INSPECTOR_REAL,
or else the sample data. It needs `pip install albumentations==2.0.8`.
"""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import cycle, permutations
from pathlib import Path

import cv2
import numpy as np

import inspector
from benchmarks.timing import print_table, race
from inspector.datasets import Builder
from inspector.loader.loader import Loader

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it calls its makers' server
import albumentations as A

PHOTOS, LARGE_PHOTOS, BATCH = 48, 8, 8
MEAN, STD = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
ANGLE, SPREAD = 10, 0.2


@dataclass(frozen=True)
class Job:
    """One recipe in each entrant's terms."""

    name: str
    resize: dict
    their_resize: A.BasicTransform
    new_size: Callable[[int, int], tuple[int, int]]
    rotate: bool = False
    flip_and_color: bool = False

    def pipeline(self, data: inspector.Dataset) -> inspector.Pipeline:
        steps = [{"type": "rotate", "max_angle": ANGLE}] * self.rotate + [self.resize]
        steps += [{"type": "flip"}, {"type": "color_jitter"}] * self.flip_and_color
        recipe = {
            "steps": [*steps, {"type": "normalize"}],
            "targets": [{"type": "boxes"}],
            "order": {"batch_size": BATCH, "group_by_aspect": True},
        }
        return inspector.Pipeline(data, inspector.Recipe(recipe))

    def transforms(self) -> list[A.BasicTransform]:
        jitter = A.ColorJitter(SPREAD, SPREAD, SPREAD, hue=0, p=1)
        rotate = [A.Rotate(ANGLE, p=1)] * self.rotate  # its canvas does not grow, which is cheaper
        return [*rotate, self.their_resize, *[A.HorizontalFlip(), jitter] * self.flip_and_color]


def scaled(width: int, height: int, factor: float) -> tuple[int, int]:
    return round(width * factor), round(height * factor)


SHORT_800 = Job(
    "rotate, short side 800, flip, colour",
    {"type": "resize_short", "short": 800, "max_size": 0},
    A.SmallestMaxSize(800),
    lambda width, height: scaled(width, height, 800 / min(width, height)),
    rotate=True,
    flip_and_color=True,
)
SQUARE_416 = Job(
    "416 x 416, flip, colour",
    {"type": "resize", "width": 416, "height": 416},
    A.Resize(416, 416),
    lambda width, height: (416, 416),
    flip_and_color=True,
)
LARGE_TO_640 = Job(
    "12-megapixel photo, rotate, to 640",
    {"type": "resize_long", "long": 640},
    A.LongestMaxSize(640),
    lambda width, height: scaled(width, height, 640 / max(width, height)),
    rotate=True,
)


def decode(data: inspector.Dataset, index: int, flags: int = cv2.IMREAD_COLOR_RGB) -> np.ndarray:
    return cv2.imdecode(np.fromfile(data.path(index), np.uint8), flags)


def boxes_of(data: inspector.Dataset) -> list[np.ndarray]:
    """Each image's boxes, cut to the image and with some area, or albumentations refuses them."""
    corners = data.boxes.clip(0, np.tile(data.sizes[data.image_of], 2))
    usable = (corners[:, 2:] > corners[:, :2]).all(axis=1)
    return [corners[usable & (data.image_of == index)] for index in range(len(data))]


def albumentations(job: Job, data: inspector.Dataset) -> Callable[[], None]:
    """With the steps in the order that is fastest here."""
    boxes = [
        np.column_stack([image_boxes, np.zeros(len(image_boxes))]) for image_boxes in boxes_of(data)
    ]

    def run(steps: tuple, images: dict[int, np.ndarray] | None = None) -> None:
        for index in images or range(len(data)):
            image = images[index] if images else decode(data, index)
            composed[steps](image=image, bboxes=boxes[index])

    composed = {
        steps: A.Compose([*steps, A.Normalize()], A.BboxParams("pascal_voc"), seed=0)
        for steps in permutations(job.transforms())
    }
    trial = {index: decode(data, index) for index in range(max(len(data) // 8, 1))}
    times = race({steps: partial(run, steps, trial) for steps in composed}, rounds=2)
    return partial(run, min(times, key=times.get))


def unfolded(job: Job, data: inspector.Dataset) -> Callable[[], None]:
    """The origins' own operations, as `fuse: false` runs them on a float32 image."""
    recipe = job.pipeline(data).recipe
    steps = [{"type": "to_float32"}, *recipe.to_dict()["steps"]]
    pipeline = inspector.Pipeline(data, recipe.replace(steps=steps, fuse=False))
    return lambda: drain(map(pipeline.sample, range(len(data))))


def plain_float32(job: Job, data: inspector.Dataset) -> Callable[[], None]:
    """The origins' way as a lean script: float32 from the start, and one pass a step."""
    generator, boxes = np.random.default_rng(0), boxes_of(data)

    def sample(index: int) -> tuple[np.ndarray, np.ndarray]:
        image = decode(data, index).astype(np.float32)
        points = boxes[index][:, [0, 1, 2, 1, 2, 3, 0, 3]].reshape(-1, 2)
        size = np.array(image.shape[1::-1])
        if job.rotate:
            matrix = cv2.getRotationMatrix2D(size / 2, generator.uniform(-ANGLE, ANGLE), 1)
            grown = (np.abs(matrix[:, :2]) @ size).astype(int)
            matrix[:, 2] += (grown - size) / 2
            image, size = cv2.warpAffine(image, matrix, grown), grown
            points = points @ matrix[:, :2].T + matrix[:, 2]
        new_size = job.new_size(*size)
        image, points = cv2.resize(image, new_size), points * new_size / size
        if job.flip_and_color:
            if generator.random() < 0.5:
                image, points[:, 0] = cv2.flip(image, 1), new_size[0] - points[:, 0]
            brightness, contrast, saturation = generator.uniform(1 - SPREAD, 1 + SPREAD, 3).tolist()
            image *= brightness
            image = image * contrast + (1 - contrast) * float(np.mean(cv2.mean(image)[:3]))
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
            image = np.clip(image * saturation + (1 - saturation) * grey, 0, 255)
        corners = points.reshape(-1, 4, 2)
        moved = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        return (image - 255 * MEAN) / (255 * STD), moved

    return lambda: drain(map(sample, range(len(data))))


def floor(job: Job, data: inspector.Dataset, flags: int) -> Callable[[], None]:
    """Decode, and fill an output that is already allocated."""
    sizes = [job.new_size(*size) for size in data.sizes.tolist()]
    out = np.empty(3 * max(width * height for width, height in sizes), np.float32)

    def run() -> None:
        for index, (width, height) in enumerate(sizes):
            decode(data, index, flags)
            out[: 3 * width * height].fill(1)

    return run


def drain(items) -> None:
    for _ in items:
        pass


def photos() -> inspector.Dataset:
    real = os.environ.get("INSPECTOR_REAL")
    default = Path(real, "coco-tiny") if real else Path(__file__).parents[1] / "sample_data/scenes"
    data = inspector.open_dataset(sys.argv[1] if len(sys.argv) > 1 else default)
    return data.select(images=np.arange(min(len(data), PHOTOS)))


def large_photos(data: inspector.Dataset, folder: Path) -> inspector.Dataset:
    """4000 x 3000 JPEGs of 16 photos each, which weigh about what a camera's files do."""
    builder, indices = Builder(), cycle(range(len(data)))
    for number in range(LARGE_PHOTOS):
        tiles = [decode(data, next(indices), cv2.IMREAD_COLOR) for _ in range(16)]
        tiles = [cv2.resize(tile, (1000, 750), interpolation=cv2.INTER_CUBIC) for tile in tiles]
        sheet = np.vstack([np.hstack(tiles[start : start + 4]) for start in range(0, 16, 4)])
        path = str(folder / f"{number}.jpg")
        cv2.imwrite(path, sheet, [cv2.IMWRITE_JPEG_QUALITY, 92])
        builder.add_object(builder.add_image(path, 4000, 3000), "tile", [1000, 750, 2000, 1500])
    return inspector.Dataset(builder.tables())


def one_core(job: Job, data: inspector.Dataset, floor_flags: int) -> dict[str, float]:
    """Each entrant's ms an image."""
    pipeline = job.pipeline(data)
    loader = Loader(pipeline, workers=0)
    entrants = {
        "Loader": lambda: drain(loader),
        "Pipeline.sample": lambda: drain(map(pipeline.sample, range(len(data)))),
        "albumentations": albumentations(job, data),
        "Origins' operations": unfolded(job, data),
        "Lean float32 script": plain_float32(job, data),
        "Floor": floor(job, data, floor_flags),
    }
    return {name: 1e3 * time / len(data) for name, time in race(entrants, rounds=4).items()}


def cells(times: dict[str, float]) -> list[str]:
    """Times, and for the baselines how many times the loader's they are."""
    baselines = list(times)[2:-1]
    return [
        f"{time:.2f}" + f" ({time / times['Loader']:.2f}x)" * (name in baselines)
        for name, time in times.items()
    ]


def two_workers(job: Job, data: inspector.Dataset) -> list[str]:
    plain = job.pipeline(data)
    pipeline = inspector.Pipeline(data, plain.recipe.replace(order={"repeat": 4}))
    times = race({n: partial(drain, Loader(pipeline, workers=n)) for n in (1, 2)}, rounds=3)
    rates = (f"{4 * len(data) / time:.0f}" for time in times.values())
    return [job.name, *rates, f"{times[1] / times[2]:.2f}x"]


def main() -> None:
    cv2.setNumThreads(0)
    data = photos()
    print(f"{len(data)} photos of {data.images['source'][0]}; ms an image, boxes included\n")
    with tempfile.TemporaryDirectory() as folder:
        jobs = [
            (SHORT_800, data, cv2.IMREAD_COLOR),
            (SQUARE_416, data, cv2.IMREAD_COLOR),
            (LARGE_TO_640, large_photos(data, Path(folder)), cv2.IMREAD_REDUCED_COLOR_4),
        ]
        results = {job.name: one_core(job, job_data, flags) for job, job_data, flags in jobs}
        print_table(
            ["Recipe", *results[SHORT_800.name]],
            [[name, *cells(times)] for name, times in results.items()],
        )
        print_table(
            ["Recipe", "One worker, images/s", "Two workers", "Gain"],
            [two_workers(job, job_data) for job, job_data, _ in jobs],
        )


if __name__ == "__main__":
    main()
