"""Holds a recipe while it is edited: the valid part that is in use, and the refused values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations, islice
from typing import Any, NamedTuple

import yaml

from inspector.app.state.merging import merged
from inspector.common.errors import RecipeError
from inspector.common.yamltext import parse_yaml
from inspector.components.registry import registered
from inspector.components.step import Step
from inspector.pipeline import Recipe
from inspector.steps.normalize import Normalize

Document = dict[str, Any]

_MAX_TRIALS = 64  # groups of refused values to try; enough for all groups of six


class Setting(NamedTuple):
    """A value for one parameter of a step, an encoder or `order`, or (no section) of the recipe."""

    section: str | None
    position: int | None
    name: str
    text: str | None  # the value as YAML; None stands for the default

    @property
    def target(self) -> tuple[str | None, int | None, str]:
        return self.section, self.position, self.name


class RefusedYaml(NamedTuple):
    text: str
    base: str  # the recipe's YAML at the time, to tell what the controls have changed since
    problem: str


@dataclass(frozen=True)
class Draft:
    """A valid recipe, with the values that the user entered and it could not accept.

    A wrong value does not block other edits. It waits in `refused`, since it may be the first of
    two that belong together, such as strides and their anchor masks.
    """

    recipe: Recipe
    refused: tuple[Setting, ...] = ()
    refused_yaml: RefusedYaml | None = None

    @property
    def document(self) -> Document:
        """The recipe's document as the user sees it, with the refused values in place."""
        return _with(self.recipe, self.refused)

    def problem(self, setting: Setting) -> str:
        """Say why this setting is refused."""
        try:
            Recipe(_with(self.recipe, [setting]), self.recipe.name)
        except RecipeError as error:
            return cause(error, self.recipe.name)
        return "it does not agree with the other refused values"

    def with_yaml(self, text: str, name: str) -> Draft:
        """The draft after YAML is typed. Correcting a refused text keeps the edits made since."""
        base = self.refused_yaml.base if self.refused_yaml else self.recipe.to_yaml()
        try:
            typed = Recipe.from_yaml(text, name).to_dict()
            before = Recipe.from_yaml(base, name).to_dict()
            return Draft(Recipe(merged(before, self.recipe.to_dict(), typed), name))
        except RecipeError as error:
            return replace(self, refused_yaml=RefusedYaml(text, base, cause(error, name)))

    def edited(self, edit: Mapping[str, Any]) -> Draft:
        """The draft after one edit from editor.js: set, reset, discard, add, remove or move.

        A refused add, remove or move raises `RecipeError`, since it leaves no value to correct.
        """
        if edit["op"] == "add":
            return self._added(edit["section"], edit["type"])
        if edit["op"] in ("move", "remove"):
            return self._rearranged(edit["section"], edit["position"], edit.get("to"))
        text = _written(edit["value"]) if edit["op"] == "set" else None
        new = Setting(edit.get("section"), edit.get("position"), edit["name"], text)
        others = [setting for setting in self.refused if setting.target != new.target]
        return self._accepting(others if edit["op"] == "discard" else [new, *others])

    def _accepting(self, settings: Sequence[Setting]) -> Draft:
        """The draft with as many of these settings in use as make a valid recipe."""
        sizes = range(1, len(settings) + 1)
        groups = (group for size in sizes for group in combinations(settings, size))
        for group in islice(groups, _MAX_TRIALS):
            with suppress(RecipeError):
                recipe = Recipe(_with(self.recipe, group), self.recipe.name)
                rest = [setting for setting in settings if setting not in group]
                return replace(self, recipe=recipe)._accepting(rest)
        return replace(self, refused=tuple(settings))

    def _rearranged(self, section: str, position: int, to: int | None) -> Draft:
        entries = self.recipe.to_dict()[section]
        order = [at for at in range(len(entries)) if at != position]
        if to is not None:
            order.insert(to, position)
        return self._with_entries(section, [entries[at] for at in order], order)

    def _added(self, section: str, name: str) -> Draft:
        entries, errors = self.recipe.to_dict().get(section) or [], []
        for at, entry in _additions(section, name, entries):
            order = [*range(at), None, *range(at, len(entries))]
            try:
                return self._with_entries(section, [*entries[:at], entry, *entries[at:]], order)
            except RecipeError as error:
                errors.append(error)
        raise errors[0]

    def _with_entries(
        self, section: str, entries: list[Document], came_from: Sequence[int | None]
    ) -> Draft:
        """Replace a section's entries. Refused values follow their entry to its new position.

        `came_from` holds each new entry's old position, or None.
        """
        refused = [
            setting._replace(position=came_from.index(setting.position))
            if setting.section == section
            else setting
            for setting in self.refused
            if setting.section != section or setting.position in came_from
        ]
        return replace(self, recipe=self.recipe.replace(**{section: entries}))._accepting(refused)


def cause(error: RecipeError, name: str) -> str:
    """An error's message as plain text, without the recipe's name."""
    return str(error).removeprefix(f"{name}: ").replace("`", "")


def _additions(section: str, name: str, entries: list[Document]) -> Iterator[tuple[int, Document]]:
    """The positions and entries to try for a new step or encoder, the likeliest first."""
    if section == "targets":
        yield len(entries), {"type": name}
        yield len(entries), {"type": name, "prefix": f"{name}_{len(entries) + 1}_"}
        return
    # A step goes as late as the recipe allows, but before `normalize`. One that moves the picture,
    # such as a rotation, also goes before the step that sets the input's size.
    kinds = registered(Step)
    new, steps = kinds[name](), [kinds[entry["type"]]() for entry in entries]
    end = next((at for at, step in enumerate(steps) if isinstance(step, Normalize)), len(steps))
    if new.moves_picture and not new.per_batch and not new.rescaled(2):
        end = max((at for at, step in enumerate(steps[:end]) if step.rescaled(2)), default=end)
    entry: Document = {"type": name}
    if name == "choose":  # it goes first, so that any step can join its branch
        taken = sum(other["type"] == name for other in entries)
        end, entry = 0, entry | {"branches": {f"group {taken + 1}": 0.5}}
    yield from ((at, entry) for at in range(end, -1, -1))


def _with(recipe: Recipe, settings: Iterable[Setting]) -> Document:
    document = recipe.to_dict()
    for section, position, name, text in settings:
        owner = document
        if section is not None:
            document[section] = document.get(section) or {}
            owner = document[section] if position is None else document[section][position]
        if text is None:
            owner.pop(name, None)
        else:
            owner[name] = yaml.safe_load(text)
    return document


def _written(value: Any) -> str:
    return str(yaml.safe_dump(_parsed(value), sort_keys=False))


def _parsed(value: Any) -> Any:
    """Parse the YAML in a value from the editor. Invalid YAML stays text, and is then refused."""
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
