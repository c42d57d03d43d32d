"""The trainers whose runs are recognised only to say that they are not followed."""

from __future__ import annotations

from pathlib import Path

from inspector.common.errors import DatasetError, RecipeError
from inspector.components.trainer import Document, RunData, Settings, Trainer, register_trainer
from inspector.datasets.files import Files

_OPEN_THE_DATASET = "whose runs Inspector does not follow; open the dataset by its own path"
# A file in the run's folder, words that it holds, and what to say.
_SIGNS = (
    ("opt.yaml", ("hyp:", "weights:"), f"YOLOv5, {_OPEN_THE_DATASET}, with --recipe yolov5"),
    ("config.yaml", ("META_ARCHITECTURE", "DATASETS"), f"detectron2, {_OPEN_THE_DATASET}"),
    ("train_log.txt", ("yolox",), f"YOLOX, {_OPEN_THE_DATASET}"),
    (
        "log.txt",
        ("test_coco_eval_bbox", "train_loss_vfl"),
        "RT-DETR or D-FINE, which keeps no config; open the YAML that you trained with",
    ),
    (
        "log.txt",
        ("test_coco_eval_bbox", "train_loss_mal"),
        "DEIM, which keeps no config; open the YAML that you trained with",
    ),
)
_MMDETECTION = "dataset_type", "type="  # in the config that it copies to its work_dir


@register_trainer
class Unfollowed(Trainer):
    key = "unfollowed"

    def run_file(self, path: Path, files: Files) -> Path | None:
        found = _recognised(path, files)
        return found[0] if found else None

    def run_settings(self, file: Path, files: Files) -> Settings:
        raise DatasetError(_refusal(file, files))

    def run_data(self, file: Path, files: Files) -> RunData:
        raise DatasetError(_refusal(file, files))

    def run_document(self, file: Path, files: Files, changes: Settings) -> Document:
        raise RecipeError(_refusal(file, files))


def _recognised(path: Path, files: Files) -> tuple[Path, str] | None:
    """The telling file that `path` is or holds, and whose run that makes it."""
    signs = list(_SIGNS)
    is_work_dir = files.is_file(path / "last_checkpoint") or path.parent.name == "work_dirs"
    scripts = files.names(path, (".py",)) if is_work_dir else [path.name] * (path.suffix == ".py")
    signs += [(name, _MMDETECTION, f"mmdetection, {_OPEN_THE_DATASET}") for name in scripts]
    for name, words, trainer in signs:
        file = path if path.name == name else path / name
        if files.is_file(file) and all(word in files.head(file) for word in words):
            return file, trainer
    return None


def _refusal(file: Path, files: Files) -> str:
    found = _recognised(file, files)
    return f"{file} is from {found[1] if found else 'a trainer that is not followed'}"
