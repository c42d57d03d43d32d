"""What a run's `results.csv` tells: the epochs that were run, and the score after each."""

from __future__ import annotations

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from inspector.common.errors import DatasetError, InspectorError
from inspector.components.trainer import RunLog
from inspector.datasets.files import Files
from inspector.trainers.ultralytics.arguments import Arguments
from inspector.trainers.ultralytics.run_folder import read_arguments

MAX_RESULTS_BYTES = 1 << 23

_METRIC = "mAP50-95"


def logged_epochs(folder: Path, files: Files) -> list[dict[str, str]]:
    """The cells of each epoch by their columns. An epoch that is logged twice counts once."""
    with suppress(DatasetError):
        lines = files.text(folder / "results.csv", MAX_RESULTS_BYTES).splitlines()
        separator = ";" if lines and ";" in lines[0] else ","
        rows = [[cell.strip(' "') for cell in line.split(separator)] for line in lines]
        epochs = {row[0]: row for row in rows if row[0].isdecimal()}
        return [dict(zip(rows[0], row, strict=False)) for row in epochs.values()]
    return []


def run_log(file: Path, files: Files) -> RunLog | None:
    """The log of the run whose `args.yaml` this is. Masks and poses come after boxes, and count."""
    epochs = logged_epochs(file.parent, files)
    if not epochs:
        return None
    columns = [name for name in epochs[0] if re.match(f"metrics/{_METRIC}", name)]
    with suppress(InspectorError, LookupError, ValueError):  # the run has no usable log
        scores = np.nan_to_num([float(row[columns[-1]].replace(",", ".")) for row in epochs])
        given = read_arguments(file, files)
        run, patience = Arguments.parse(given), given.get("patience")
        planned = len(scores) if run.time else run.epochs
        closes = run.mixing_epochs if run.mosaic and 0 < run.mixing_epochs < planned else None
        # The trainer goes by a blend of this score and mAP50, whose best epoch may be another.
        stalled = isinstance(patience, int) and 0 < 0.9 * patience <= len(scores) - scores.argmax()
        return RunLog(_METRIC, scores.tolist(), planned, closes, bool(stalled))
    return None
