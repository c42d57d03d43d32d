"""How time grows with the objects of one image, for every preset and for tiles.

python -m benchmarks.crowds [PRESET...]
"""

from __future__ import annotations

import re
import sys
import tracemalloc
from functools import partial

import numpy as np

import inspector
from benchmarks.timing import cpu_race, print_table
from inspector.datasets import Builder
from inspector.pipeline.fates import fate_table

FEW, MANY = 1000, 10_000
SIDES = {"small": (4, 24), "mixed": (8, 160)}  # px, on an image of 1024


def scattered(count: int, side: int, least: float, most: float) -> inspector.Dataset:
    rng, builder = np.random.default_rng(0), Builder()
    image, sizes = builder.add_image("crowd.png", side, side), rng.uniform(least, most, (count, 2))
    for (x, y), (w, h) in zip(rng.uniform(0, side - sizes).tolist(), sizes.tolist(), strict=True):
        builder.add_object(image, "thing", rings=[[x, y, x + w, y, x + w, y + h, x, y + h]])
    return inspector.Dataset(builder.tables())


def targets_and_fates(pipeline: inspector.Pipeline) -> None:
    chunk = pipeline.chunk([0])
    fate_table(chunk)
    if not chunk.failures:
        chunk.targets(0)


def presets(names: list[str]) -> None:
    sets = {(kind, n): scattered(n, 1024, *SIDES[kind]) for kind in SIDES for n in (FEW, MANY)}
    rows = []
    for name in names:
        made = {key: inspector.Pipeline(data, name) for key, data in sets.items()}
        times = cpu_race(
            {key: partial(targets_and_fates, contender) for key, contender in made.items()}, 3
        )
        ratios = ((1e3 * times[kind, MANY], times[kind, MANY] / times[kind, FEW]) for kind in SIDES)
        rows.append([name, *(f"{ms:,.0f} ms, {ratio:.1f}x" for ms, ratio in ratios)])
    print_table(["Preset", *(f"{MANY:,} {kind} objects, against {FEW:,}" for kind in SIDES)], rows)


def tiles() -> None:
    data, rows = scattered(MANY, 16_000, 8, 40), []
    for size in 1024, 512, 256:
        recipe = {"steps": [{"type": "tile", "size": size}], "targets": [{"type": "boxes"}]}
        pipeline = inspector.Pipeline(data, inspector.Recipe(recipe))
        scan = partial(inspector.coverage, pipeline)
        seconds = cpu_race({size: scan}, 5)[size]
        tracemalloc.start()
        count, peak = len(scan()), tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([size, pipeline.variants()[0], count, f"{1e3 * seconds:.0f}", peak >> 20])
    print_table(["Tile, px", "Tiles", "Rows", "Coverage, ms", "Peak MB"], rows)


def main() -> None:
    tiles()
    # An instance map of lanes holds 255 at most, and the others that are left out assign nothing.
    names = [name for name in inspector.presets() if not re.search("lane|-eval|-image", name)]
    presets(sys.argv[1:] or names)


if __name__ == "__main__":
    main()
