"""A recipe while it is being edited, when it need not be valid."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

from inspector.core.errors import RecipeError
from inspector.core.registry import registered
from inspector.core.step import Step
from inspector.core.yamltext import parse_yaml
from inspector.pipeline import Recipe
from inspector.steps.normalize import Normalize

Document = dict[str, Any]
Edit = Mapping[str, Any]

_UNDO_DEPTH = 50


@dataclass(frozen=True)
class Draft:
    """An invalid edit stays in `document`, since it may be the first of two that belong together,
    as with anchors and their masks. Meanwhile `recipe` is the last one that was valid.
    """

    recipe: Recipe
    document: Document
    problem: str = ""
    past: tuple[Document, ...] = ()
    gesture: object = None  # of the last edit; a whole drag of a slider is undone at once

    @classmethod
    def of(cls, recipe: Recipe) -> Draft:
        return cls(recipe, recipe.to_dict())

    def following(self, recipe: Recipe) -> Draft:
        """In step with a recipe that something else may have changed."""
        if (recipe.name, recipe.to_dict()) == (self.recipe.name, self.recipe.to_dict()):
            return self
        past = self._remembered() if recipe.name == self.recipe.name else ()
        return replace(Draft.of(recipe), past=past)

    def edited(self, edit: Edit) -> Draft:
        """After one edit of editor.js: set, reset, add, remove, move, undo or discard."""
        if edit["op"] == "undo":
            return self._holding(self.past[-1], self.past[:-1]) if self.past else self
        same_gesture = self.gesture is not None and edit.get("gesture") == self.gesture
        past = self.past if same_gesture else self._remembered()
        options = [self._holding(document, past) for document in self._outcomes(edit)]
        chosen = next((option for option in options if not option.problem), options[0])
        return replace(chosen, gesture=edit.get("gesture"))

    def _remembered(self) -> tuple[Document, ...]:
        return (*self.past, self.document)[-_UNDO_DEPTH:]

    def _holding(self, document: Document, past: tuple[Document, ...]) -> Draft:
        try:
            return Draft(Recipe(document, self.recipe.name), document, past=past)
        except RecipeError as error:
            problem = str(error).removeprefix(f"{self.recipe.name}: ")
            return Draft(self.recipe, document, problem, past)

    def _outcomes(self, edit: Edit) -> Iterator[Document]:
        """The documents that the edit may mean, the likeliest first."""
        if edit["op"] == "add":
            yield from self._additions(edit["section"], edit["type"])
            return
        document = deepcopy(self.document)
        section, position = edit.get("section"), edit.get("position")
        match edit["op"]:
            case "discard":
                document = self.recipe.to_dict()
            case "set":
                _settings(document, section, position)[edit["name"]] = _parsed(edit["value"])
            case "reset":
                _settings(document, section, position).pop(edit["name"], None)
            case "remove":
                del document[edit["section"]][position]
            case "move":
                entries = document[edit["section"]]
                entries.insert(edit["to"], entries.pop(position))
        yield document

    def _additions(self, section: str, name: str) -> Iterator[Document]:
        entries = self.document.get(section) or []
        if section == "targets":
            for extra in ({}, {"prefix": f"{name}_{len(entries) + 1}_"}):
                yield self.document | {section: [*entries, {"type": name, **extra}]}
            return
        # As late as the recipe allows, but ahead of `normalize`. A move such as a turn also goes
        # ahead of the step that sets the input's size.
        kinds = registered(Step)
        new, steps = kinds[name](), [kinds[entry["type"]]() for entry in entries]
        end = next((at for at, step in enumerate(steps) if isinstance(step, Normalize)), len(steps))
        if new.moves_picture and not new.per_batch and not new.rescaled(2):
            end = max((at for at, step in enumerate(steps[:end]) if step.rescaled(2)), default=end)
        for at in range(end, -1, -1):
            yield self.document | {section: [*entries[:at], {"type": name}, *entries[at:]]}


def _settings(document: Document, section: str | None, position: int | None) -> Document:
    """The mapping that an edit changes: an entry of a list, `order`, or the top level."""
    if section is None:
        return document
    if position is None:
        document[section] = document.get(section) or {}
    settings: Document = document[section] if position is None else document[section][position]
    return settings


def _parsed(value: Any) -> Any:
    """Typed YAML becomes data. What does not parse stays text, which the recipe then refuses."""
    if isinstance(value, list):
        return [*map(_parsed, value)]
    if not isinstance(value, dict) or "yaml" not in value:
        return value
    text = value["yaml"].strip()
    with suppress(ValueError):
        if isinstance(parsed := parse_yaml(text), list) or not value["list"]:
            return parsed
    with suppress(ValueError):
        return parse_yaml(f"[{text}]") if value["list"] else text  # brackets may be left out
    return text
