"""Does coverage predict learning? Train under a recipe that loses objects, then as suggested.

    python -m benchmarks.learning [--seeds N]

The example detector learns from generated scenes, and is evaluated on others. Held-out objects are
grouped by what the first recipe would do with them. It needs PyTorch, and a quarter of an hour.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import inspector
from benchmarks.timing import print_table
from inspector.evaluation import Evaluation
from inspector.extend import boxes
from sample_data.draw import predictions

SIDES = [0, 1, 2, 3, 4, 8, np.inf]  # px on the input


def found(result: Evaluation) -> pd.Series:
    statuses = result.objects["status"]
    return statuses[statuses != "ignored"] == "found"


def report(title: str, groups: pd.Series, runs: dict[str, list[pd.Series]]) -> None:
    rows = []
    for name, members in groups.groupby(groups, observed=True):
        recalls = [[run[members.index].mean() for run in seeds] for seeds in runs.values()]
        cells = (f"{np.mean(each):.0%} ({min(each):.0%} to {max(each):.0%})" for each in recalls)
        rows.append((name, len(members), *cells))
    print_table([title, "Objects", *runs], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    with tempfile.TemporaryDirectory() as folder:
        train = predictions.other_scenes(Path(folder, "train"), predictions.TRAINING)
        held_out = predictions.other_scenes(Path(folder, "val"), range(2000, 2300))
        first = inspector.Recipe.from_yaml(predictions.RECIPE)
        best = inspector.suggest(inspector.Pipeline(train, first))[0]
        print(f"In training: {best.before}\n{best.title}: {best.after}\n", flush=True)
        runs: dict[str, list[pd.Series]] = {"Recall": [], f"Recall with: {best.title}": []}
        for found_by_seed, recipe in zip(runs.values(), (first, best.recipe), strict=True):
            for seed in seeds:
                table = predictions.predicted(inspector.Pipeline(train, recipe, seed), held_out)
                found_by_seed.append(
                    found(inspector.evaluate(held_out, inspector.open_predictions(table, held_out)))
                )
        rows = found_by_seed[0].index
        outcomes = inspector.outcomes(inspector.Pipeline(held_out, first)).objects["outcome"]
        report("Outcome under the first recipe", outcomes[rows], runs)
        scale = predictions.INPUT / held_out.sizes[held_out.image_of]
        shorter = pd.Series((boxes.sides(held_out.boxes) * scale).min(axis=1))[rows]
        report("Shorter side on the first input, px", pd.cut(shorter, SIDES, right=False), runs)


if __name__ == "__main__":
    main()
