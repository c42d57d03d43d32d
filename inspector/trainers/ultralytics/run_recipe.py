"""What a run's folder tells beyond its arguments: the version, the model and the epochs it ran."""

from __future__ import annotations

import pickletools
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import Any

from inspector.common.errors import DatasetError, RecipeError
from inspector.datasets.files import Files
from inspector.trainers.ultralytics.arguments import (
    NEWEST,
    USUAL_STRIDES,
    Arguments,
    StockModel,
    dotted,
)
from inspector.trainers.ultralytics.run_folder import read_arguments
from inspector.trainers.ultralytics.run_log import logged_epochs
from inspector.trainers.ultralytics.to_recipe import translated, validation_of

MAX_PICKLE_BYTES = 1 << 22  # of a checkpoint's description, which lies apart from its weights

_WANTED = "version", "yaml_file", "scale", "width_multiple"
_SIZES_BY_WIDTH = {"0.25": "n", "0.5": "s", "0.75": "m", "1.0": "l", "1.25": "x"}  # of YOLOv8
_ENDS = {"segment": "-seg", "pose": "-pose", "obb": "-obb"}


def run_document(file: Path, files: Files, changes: Mapping[str, Any]) -> dict[str, Any]:
    """The recipe of the run whose `args.yaml` this is. `changes` replace its arguments."""
    try:
        given = read_arguments(file, files)
    except DatasetError as error:
        raise RecipeError(str(error).removeprefix(f"{file}: ")) from error
    facts, notes = _checkpoint_texts(file.parent, files), list[str]()
    if not StockModel.named(str(given.get("model"))):
        architecture = _architecture(facts, _ENDS.get(str(given.get("task")), ""))
        if _is_resumed(given, file.parent) and "model" not in changes:
            notes += _restore_model(given, architecture)
        elif (model := StockModel.named(architecture)) and "model" not in changes:
            given |= {"strides": model.strides, "reg_max": 1 if model.family == "yolo26" else 16}
            given["architecture"] = architecture
    if re.fullmatch(r"\d{1,3}\.\d{1,3}\.\d{1,4}", version := facts.get("version", "")):
        given["version"] = version
    if "epochs" in changes:
        given["time"] = None
    elif changes.get("mode", given.get("mode", "train")) == "train":
        notes += _follow_results(given, changes, len(logged_epochs(file.parent, files)))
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


def _is_resumed(given: Mapping[str, Any], folder: Path) -> bool:
    """Resuming replaces `model` by the run's own last checkpoint."""
    own_checkpoint = folder.name, "weights", "last.pt"
    parts = PureWindowsPath(str(given.get("model"))).parts
    return bool(given.get("resume")) or parts[-3:] == own_checkpoint


def _architecture(facts: Mapping[str, str], task_end: str) -> str | None:
    """The name of the YAML that a checkpoint's model was built from, with its size letter."""
    if name := facts.get("yaml_file"):
        model = StockModel.named(name)
        if model is None:
            return name
        size = "" if model.size else facts.get("scale", "")
        return PureWindowsPath(name).name.replace(model.family, model.family + size, 1)
    # The published YOLOv8 weights are older than the key `yaml_file`.
    size = _SIZES_BY_WIDTH.get(facts.get("width_multiple", ""), "")
    return f"yolov8{size}{task_end}.yaml" if size and "C2f" in facts else None


def _restore_model(given: dict[str, Any], architecture: str | None) -> list[str]:
    """Put back the model that a resumed run began with, and say if that had to be assumed."""
    model = StockModel.named(architecture)
    has_weights = model and model.strides == USUAL_STRIDES and given.get("pretrained", True) is True
    if architecture:
        given["model"] = f"{Path(architecture).stem}.pt" if has_weights else architecture
        return []
    given["model"] = f"yolov8n{_ENDS.get(str(given.get('task')), '')}.pt"
    return [
        "The run was resumed, and without its weights nothing tells which model it began with."
        f" {given['model']} is assumed; else set `model`."
    ]


def _follow_results(given: dict[str, Any], changes: Mapping[str, Any], ran: int) -> list[str]:
    """Amend the schedule by how many epochs were run, and say how."""
    run, patience = Arguments.parse(given | dict(changes)), given.get("patience")
    if ran and run.time:
        given |= {"epochs": ran, "time": None}
        return [f"`time` chose the schedule, which is taken to be the {ran} epochs of results.csv."]
    if not 0 < ran < run.epochs:
        return []
    if isinstance(patience, int) and 0 < patience < ran:
        given["stopped"] = ran
        closed = "" if ran > run.mixing_epochs else ", before the mosaic closed"
        return [f"results.csv ends after {ran} of {run.epochs} epochs{closed}; only those count."]
    return [f"results.csv has {ran} of {run.epochs} epochs so far; the whole schedule counts."]


def _version_by_keys(given: Mapping[str, Any]) -> tuple[str, str]:
    """`args.yaml` lists every argument of its release, and releases differ in those."""
    if "half" not in given:
        return ("8.4.141", "8.4.141") if "end2end" in given else (dotted(NEWEST),) * 2
    if "rle" in given:
        return "8.4.60", "8.4.60"
    if "label_smoothing" in given:
        return "8.3.0", "8.3.0 or older"
    return ("8.3.100",) * 2 if given.keys() & {"save_hybrid", "crop_fraction"} else ("8.3", "8.3")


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
                    if key in _WANTED and isinstance(
                        value, float if key == "width_multiple" else str
                    ):
                        found.setdefault(str(key), str(value))
                    elif value == "C2f":  # the block that YOLOv8 is made of
                        found["C2f"] = ""
                    key = value
            return found
    return {}
