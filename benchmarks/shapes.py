"""Many distinct pictures, quickly: plain shapes on a mottled ground, with their boxes."""

from __future__ import annotations

import argparse
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

import inspector

SIZE = 400, 300
SHAPES = {"triangle": 3, "square": 4, "hexagon": 6, "disc": 24}


def scenes(scratch: Path, count: int) -> inspector.Dataset:
    """The first `count` of an endless series. Files that are there already are kept."""
    folder = scratch / "inspector-shapes"
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number:06}.jpg" for number in range(count)]
    objects = []
    for number, path in enumerate(paths):
        rng = np.random.default_rng(number)
        names = rng.choice(list(SHAPES), 8)
        rings = [_ring(rng, SHAPES[name]) for name in names]
        for name, ring in zip(names, rings, strict=True):
            objects.append((number, name, *ring.min(axis=0), *(ring.max(axis=0) + 1)))
        if not path.exists():
            cv2.imwrite(str(path), _painted(rng, rings))
    images = pd.DataFrame({"path": map(str, paths), "width": SIZE[0], "height": SIZE[1]})
    columns = ["image", "label", "x1", "y1", "x2", "y2"]
    return inspector.from_frames(images, pd.DataFrame(objects, columns=columns))


def _ring(rng: np.random.Generator, corners: int) -> np.ndarray:
    radius = rng.uniform(10, 45)
    angles = rng.uniform(0, 7) + np.arange(corners) * 2 * np.pi / corners
    middle = rng.uniform(radius, np.subtract(SIZE, radius + 1))
    return (middle + radius * np.column_stack([np.cos(angles), np.sin(angles)])).astype(np.int32)


def _painted(rng: np.random.Generator, rings: list[np.ndarray]) -> np.ndarray:
    def mottle(rows: int, channels: int) -> np.ndarray:
        cells = rng.integers(0, 256, (rows, rows * 4 // 3, channels), np.uint8)
        return cv2.resize(np.broadcast_to(cells, (*cells.shape[:2], 3)), SIZE, None, 0, 0, 2)

    picture = cv2.addWeighted(mottle(3, 3), 0.7, mottle(27, 1), 0.3, 0)
    for ring in rings:
        cv2.fillPoly(picture, [ring], rng.integers(0, 256, 3).tolist(), cv2.LINE_AA)
    return picture


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("count", type=int)
    arguments = parser.parse_args()
    print(scenes(arguments.folder, arguments.count))


if __name__ == "__main__":
    main()
