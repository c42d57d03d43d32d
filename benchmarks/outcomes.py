"""How long each preset's outcomes take, as a multiple of `yolo11`'s on the same dataset.

    python -m benchmarks.outcomes [DATASET] [--presets NAME ...] [--epochs N] [--rounds N]

Without a dataset, it generates COCO files with polygons, of about 8,600 and 86,000 objects. The two
tables then also show how the time grows with the size. Times are CPU seconds on one thread.
"""

from __future__ import annotations

import argparse
import os
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.make_coco import TRAIN_IMAGES, write_coco
from benchmarks.timing import print_table
from inspector import Pipeline, open_dataset, outcomes, presets

BASELINE = "yolo11"


def seconds(path: Path, preset: str, epochs: int | None) -> float:
    """The dataset is opened anew, so that no preset gains from what another has worked out."""
    pipeline = Pipeline(open_dataset(path), preset)
    with ThreadPoolExecutor(1) as executor:
        start = time.process_time()
        outcomes(pipeline, epochs, executor=executor)
        return time.process_time() - start


def report(path: Path, names: list[str], epochs: int | None, rounds: int) -> None:
    # The presets take turns, so that a busy spell on the machine hits all of them alike.
    turns = [{name: seconds(path, name, epochs) for name in names} for _ in range(rounds)]
    medians = {name: statistics.median(turn[name] for turn in turns) for name in names}
    print(open_dataset(path), end="\n\n")
    print_table(
        ["Preset", "CPU seconds", f"Against `{BASELINE}`"],
        (
            (f"`{name}`", f"{medians[name]:.2f}", f"{medians[name] / medians[BASELINE]:.1f}×")
            for name in sorted(names, key=medians.__getitem__)
        ),
    )


def main() -> None:
    # LaneNet's maps are drawn at each picture's own size, which takes minutes on large photos.
    usual = [name for name in presets() if not name.startswith("lanenet")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, nargs="?")
    parser.add_argument("--presets", nargs="+", default=usual, help="by default, all but LaneNet's")
    parser.add_argument("--epochs", type=int, help="by default, each preset's own schedule")
    parser.add_argument("--rounds", type=int, default=3, help="the median of so many is given")
    options = parser.parse_args()
    names = list(dict.fromkeys([BASELINE, *options.presets]))
    if options.dataset:
        report(options.dataset, names, options.epochs, options.rounds)
        return
    with tempfile.TemporaryDirectory() as folder:
        os.environ["INSPECTOR_CACHE"] = folder
        for images in TRAIN_IMAGES // 100, TRAIN_IMAGES // 10:
            write_coco(path := Path(folder, f"{images}.json"), images)
            report(path, names, options.epochs, options.rounds)


if __name__ == "__main__":
    main()
