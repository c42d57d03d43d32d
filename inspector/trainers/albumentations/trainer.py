"""Albumentations behind the trainers' interface."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from inspector.common.errors import RecipeError
from inspector.components.trainer import Document, Settings, Trainer, register_trainer
from inspector.components.translation import OWN_CODE, Node, Translation, not_followed, reading
from inspector.pipeline import Recipe
from inspector.trainers.albumentations.reading import NAME, pipeline_steps
from inspector.trainers.albumentations.writing import code_of


@register_trainer
class Albumentations(Trainer):
    name, key, writes_code = "Albumentations", "albumentations", True

    def read_transform(self, transform: object, into: Translation) -> list[Node] | None:
        if not any(map(_is_of_library, type(transform).__mro__)):
            return None
        return pipeline_steps(_saved(transform), into)

    def settings_document(self, settings: Settings, changes: Settings) -> Document | None:
        saved = settings.get("transform")
        if not isinstance(saved, dict) or NAME not in saved:
            return None
        if changes:
            raise RecipeError(f"it is a saved pipeline, so it has no `{min(changes)}`")
        translation = Translation()
        with reading("the pipeline"):
            return translation.document(pipeline_steps(saved, translation))

    def write_code(self, recipe: Recipe) -> str:
        return code_of(recipe)


def _is_of_library(kind: type) -> bool:
    return kind.__module__.partition(".")[0] == "albumentations"


def _saved(transform: Any) -> dict[str, Any]:
    """A live transform as `A.save` writes it. That would refuse the user's own classes."""
    kind = type(transform)
    name = kind.__name__
    if any(base.__name__ == "ImageOnlyTransform" for base in kind.__mro__):
        known = {NAME: name if _is_of_library(kind) else f"your {name}"}
        with suppress(NotImplementedError):  # those that need reference images cannot be saved
            known = transform.to_dict_private() if _is_of_library(kind) else known
        return {**known, "image_only": True}
    if not _is_of_library(kind) or name == "Lambda":
        raise not_followed(name, OWN_CODE)
    if not hasattr(transform, "transforms"):
        return dict(transform.to_dict_private())
    saved = {
        key: getattr(transform, key) for key in ("p", "n", "replace") if hasattr(transform, key)
    }
    if name.endswith("Compose") and (boxes := transform.processors.get("bboxes")):
        saved["bbox_params"] = vars(boxes.params)
    return saved | {NAME: name, "transforms": [_saved(part) for part in transform.transforms]}
