"""What a run's folder tells beyond its arguments: the version, the model and the epochs it ran."""

from __future__ import annotations

import pickletools
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from inspector.common.errors import DatasetError, RecipeError
from inspector.datasets.files import Files
from inspector.datasets.runs import read_arguments
from inspector.pipeline.ultralytics.arguments import NEWEST, Arguments, StockModel, dotted
from inspector.pipeline.ultralytics.translation import translated, validation_of

MAX_PICKLE_BYTES = 1 << 22  # of a checkpoint's description, which lies apart from its weights
MAX_RESULTS_BYTES = 1 << 23

_WANTED = "version", "yaml_file"


def run_document(file: Path, files: Files, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe of the run whose `args.yaml` this is. `changes` replace its arguments."""
    try:
        given = read_arguments(file, files)
    except DatasetError as error:
        raise RecipeError(str(error).removeprefix(f"{file}: ")) from error
    facts, notes = _checkpoint_texts(file.parent, files), list[str]()
    if not StockModel.named(str(given.get("model"))) and (
        model := StockModel.named(facts.get("yaml_file"))
    ):
        given |= {"strides": model.strides, "reg_max": 1 if model.family == "yolo26" else 16}
    if re.fullmatch(r"\d{1,3}\.\d{1,3}\.\d{1,4}", version := facts.get("version", "")):
        given["version"] = version
    if "epochs" in changes:
        given["time"] = None
    elif changes.get("mode", given.get("mode", "train")) == "train":
        notes += _follow_results(given, changes, _epochs_run(file.parent, files))
    return document_of(given, changes, notes)


def document_of(
    given: Mapping[str, Any], changes: Mapping[str, Any], notes: list[str] | None = None
) -> dict[str, Any]:
    """The recipe of some arguments, wherever they are from."""
    given, notes = dict(given), list(notes or ())
    if not {**given, **changes}.get("version") and "lr0" in given:  # all of them, so a run's
        given["version"], words = _version_by_keys(given)
        notes.append(f"Ultralytics {words} is assumed from the arguments; else set `version`.")
    if changes.get("mode") == "val" and given.get("mode", "train") == "train":
        return translated(validation_of({**given, **changes, "mode": "train"}) | dict(changes))
    return translated({**given, **changes}, notes)


def _follow_results(given: dict[str, Any], changes: Mapping[str, Any], ran: int) -> list[str]:
    """Amend the schedule by how many epochs were run, and say how."""
    own, patience = Arguments.parse(given | dict(changes)), given.get("patience")
    if ran and own.time:
        given |= {"epochs": ran, "time": None}
        return [f"`time` chose the schedule, which is taken to be the {ran} epochs of results.csv."]
    if not 0 < ran < own.epochs:
        return []
    if isinstance(patience, int) and 0 < patience < ran:
        given["stopped"] = ran
        closed = "" if ran > own.mixing_epochs else ", before the mosaic closed"
        return [f"results.csv ends after {ran} of {own.epochs} epochs{closed}; only those count."]
    return [f"results.csv has {ran} of {own.epochs} epochs so far; the whole schedule counts."]


def _version_by_keys(given: Mapping[str, Any]) -> tuple[str, str]:
    """`args.yaml` lists every argument of its release, and releases differ in those."""
    if "half" not in given:
        return ("8.4.141", "8.4.141") if "end2end" in given else (dotted(NEWEST),) * 2
    if "rle" in given:
        return "8.4.60", "8.4.60"
    return ("8.3.0", "8.3.0 or older") if "label_smoothing" in given else ("8.3", "8.3")


def _epochs_run(folder: Path, files: Files) -> int:
    """0 if that is unknown. A resumed run may list an epoch twice."""
    with suppress(DatasetError):
        lines = files.text(folder / "results.csv", MAX_RESULTS_BYTES).splitlines()
        return len(
            {own for line in lines if (own := re.split("[,;]", line)[0].strip()).isdecimal()}
        )
    return 0


def _checkpoint_texts(folder: Path, files: Files) -> dict[str, str]:
    """The texts that follow some keys in the run's checkpoint.

    Its pickle is never loaded. `genops` only lists the instructions, and carries none out.
    """
    for name in "last.pt", "best.pt":
        with (
            suppress(Exception),  # a damaged archive or pickle raises a dozen unrelated types
            files.open(folder / "weights" / name) as stream,
            zipfile.ZipFile(stream) as archive,
            archive.open(next(n for n in archive.namelist() if n.endswith("/data.pkl"))) as inner,
        ):
            found, key = dict[str, str](), None
            for operation, value, _ in pickletools.genops(inner.read(MAX_PICKLE_BYTES)):
                if "PUT" not in operation.name and operation.name != "MEMOIZE":
                    if key in _WANTED and isinstance(value, str):
                        found.setdefault(str(key), value)
                    key = value
            return found
    return {}
