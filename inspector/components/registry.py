"""The step and encoder types that a recipe may name."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from pkgutil import walk_packages
from typing import TypeVar

from inspector.common.errors import RecipeError
from inspector.components.component import Component

C = TypeVar("C", bound=Component)

TYPES: dict[str, type[Component]] = {}


def register(name: str) -> Callable[[type[C]], type[C]]:
    """Class decorator: make a step or an encoder available to recipes as `type: name`."""

    def add(component: type[C]) -> type[C]:
        taken = TYPES.get(name, component)
        # The same class may come again, as when a notebook cell is rerun.
        if (taken.__module__, taken.__name__) != (component.__module__, component.__name__):
            raise RecipeError(f"The type {name!r} is already registered by {taken.__module__}.")
        component.type = name
        TYPES[name] = component
        return component

    return add


def registered(kind: type[C]) -> dict[str, type[C]]:
    """Every known type of that kind, by name, with those of installed plugins."""
    load_plugins()
    return {name: found for name, found in sorted(TYPES.items()) if issubclass(found, kind)}


def import_modules_of(package: str) -> None:
    """Import a package's modules, so that a new type needs no line outside its own file."""
    for module in walk_packages(import_module(package).__path__, f"{package}."):
        import_module(module.name)


@cache
def load_plugins() -> None:
    """Import everything that registers itself: our own packages first, then installed plugins."""
    for package in "steps", "targets", "trainers":
        import_module(f"inspector.{package}")
    for plugin in entry_points(group="inspector.plugins"):
        try:
            plugin.load()
        except Exception as error:
            raise RecipeError(f"The plugin {plugin.name!r} failed to load: {error}") from error
