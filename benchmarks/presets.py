"""What share of a dataset's objects each detection preset trains, by size, and what tiling adds.

    python -m benchmarks.presets DATASET [--epochs N] [--tile SIZE]

These are counts, so they are the same on any machine. docs/coverage.md has them for TACO, and with
`--tile` for DOTA's sample images.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from benchmarks.timing import print_table
from inspector import Dataset, Pipeline, Recipe, coverage, open_dataset, presets
from inspector.analysis.coverage.bins import Bins
from inspector.analysis.coverage.summary import Summary
from inspector.analysis.suggestions.changes import with_tiles
from inspector.components.encoder import Size

SIZES = Bins.between([32, 64, 128, 256], " px")


def detection_presets() -> Iterator[Recipe]:
    """Those that put boxes on a grid, and need nothing but boxes."""
    for recipe in map(Recipe.load, presets()):
        on_grid = any(encoder.levels(Size(64, 64)) for encoder in recipe.targets)
        if on_grid and not any(encoder.needs_outlines for encoder in recipe.targets):
            yield recipe


def summarize(data: Dataset, recipe: Recipe, epochs: int) -> Summary:
    pipeline = Pipeline(data, recipe)
    return Summary(pipeline, coverage(pipeline, epochs))


def in_view(summary: Summary) -> pd.DataFrame:
    """A mosaic crops most objects away on purpose, which would hide what its encoder does."""
    seen = summary.appearances
    return seen[(seen["fate"] != "ignored") & (seen["visible"] > 0)]


def title(summary: Summary) -> str:
    return f"`{summary.pipeline.recipe.name}`" + " (candidates)" * summary.candidates_only


def kept(seen: pd.DataFrame) -> str:
    return f"{1 - seen['lost'].mean():.1%}" if len(seen) else "–"


def by_size(data: Dataset, epochs: int) -> None:
    rows = []
    for recipe in detection_presets():
        summary = summarize(data, recipe, epochs)
        seen, totals = in_view(summary), summary.totals
        groups = seen.groupby(SIZES.of(seen["size"].to_numpy()), observed=False)
        shares = {name: kept(group) for name, group in groups}
        rows.append(
            {"Preset": title(summary)}
            | {name: shares.get(name, "–") for name in SIZES.names}
            | {
                "All": kept(seen),
                "Cropped away": f"{totals.out_of_view / totals.appearances:.0%}",
                "Never trained": f"{totals.never_trained:,}",
            }
        )
    print_table(list(rows[0]), (row.values() for row in rows))


def by_tiling(data: Dataset, epochs: int, size: int) -> None:
    rows = []
    for recipe in detection_presets():
        whole, tiled = (summarize(data, own, epochs) for own in (recipe, with_tiles(recipe, size)))
        never = (f"{own.totals.never_trained:,}" for own in (whole, tiled))
        rows.append((title(whole), kept(in_view(whole)), kept(in_view(tiled)), *never))
    print_table(
        ["Preset", "Whole images", "Tiles", "Never trained, whole", "Never trained, tiles"], rows
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--tile", type=int, help="compare whole images with tiles of this size")
    options = parser.parse_args()
    data = open_dataset(options.dataset)
    if options.tile:
        by_tiling(data, options.epochs, options.tile)
    else:
        by_size(data, options.epochs)


if __name__ == "__main__":
    main()
