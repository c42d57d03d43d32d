"""Counts the objects that each detection preset leaves undertrained, with and without tiling.

    python -m benchmarks.presets DATASET [--tile SIZE]

These are counts over each preset's own schedule, so they are the same on any machine.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import print_table
from inspector import Pipeline, Recipe, open_dataset, outcomes, presets
from inspector.components.encoder import Size
from inspector.recipe_coverage.suggestions.changes import with_tiles


def detection_presets() -> Iterator[Recipe]:
    """Those that put boxes on a grid, and need nothing but boxes."""
    for recipe in map(Recipe.load, presets()):
        on_grid = any(encoder.levels(Size(64, 64)) for encoder in recipe.targets)
        if on_grid and not any(encoder.needs_outlines for encoder in recipe.targets):
            yield recipe


def row(pipeline: Pipeline, tile: int | None) -> dict[str, str]:
    found = outcomes(pipeline)
    counts = {
        "Epochs": found.epochs,
        "Never trained": found.counts.never_trained,
        "Weakly": found.counts.weakly_trained,
        "Rarely": found.counts.rarely_trained,
    }
    if tile:
        tiled = pipeline.with_recipe(with_tiles(pipeline.recipe, tile))
        counts["All three, with tiles"] = outcomes(tiled).counts.undertrained
    title = f"`{pipeline.recipe.name}`" + " (candidates)" * found.candidates_only
    return {"Preset": title} | {name: f"{count:,}" for name, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--tile", type=int, help="also with tiles of this size")
    options = parser.parse_args()
    data = open_dataset(options.dataset)
    rows = [row(Pipeline(data, recipe), options.tile) for recipe in detection_presets()]
    print_table(list(rows[0]), (preset_row.values() for preset_row in rows))


if __name__ == "__main__":
    main()
