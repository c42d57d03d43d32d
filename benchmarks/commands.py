"""The commands as a user meets them: `--help`, and a first and a second `check` of a dataset.

    python -m benchmarks.commands DATASET [--rounds N]

Times are medians of CPU seconds. The checks run in this process, each first one on an empty cache.
"""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2

import inspector
from benchmarks.timing import print_table


def seconds_to_run(*command: str | Path) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, check=True, capture_output=True)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def seconds_to_check(path: Path) -> float:
    data = inspector.open_dataset(path)
    start = time.process_time()
    inspector.check(data)
    return time.process_time() - start


def seconds_to_decode(path: Path) -> float:
    files = inspector.open_dataset(path).images["path"].tolist()
    start = time.process_time()
    for file in files:
        cv2.imread(file)
    return time.process_time() - start


def one_round(path: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["INSPECTOR_CACHE"] = cache
        return {
            "Importing pandas": seconds_to_run(sys.executable, "-c", "import pandas"),
            "`--help`": seconds_to_run(Path(sys.executable).with_name("inspector"), "--help"),
            "Decoding the pictures": seconds_to_decode(path),
            "First `check`": seconds_to_check(path),
            "Second `check`": seconds_to_check(path),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    rounds = [one_round(options.dataset) for _ in range(options.rounds)]
    medians = {name: statistics.median(times[name] for times in rounds) for name in rounds[0]}
    print_table(["", "CPU seconds"], ((name, f"{spent:.2f}") for name, spent in medians.items()))


if __name__ == "__main__":
    main()
