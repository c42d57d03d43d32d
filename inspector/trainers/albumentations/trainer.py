"""Albumentations behind the trainers' interface."""

from __future__ import annotations

from inspector.common.errors import RecipeError
from inspector.components.trainer import Document, Settings, Trainer, register_trainer
from inspector.components.translation import Node, Translation, reading
from inspector.pipeline import Recipe
from inspector.trainers.albumentations.live import as_saved, is_of_library
from inspector.trainers.albumentations.reading import NAME, pipeline_steps
from inspector.trainers.albumentations.writing import code_of


@register_trainer
class Albumentations(Trainer):
    name, key, writes_code = "Albumentations", "albumentations", True

    def read_transform(self, transform: object, into: Translation) -> list[Node] | None:
        if not any(map(is_of_library, type(transform).__mro__)):
            return None
        return pipeline_steps(as_saved(transform, into), into)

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
