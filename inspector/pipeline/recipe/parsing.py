"""Validates a recipe's plain data as settings, with errors that name the place."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

import msgspec
from msgspec.inspect import LiteralType, Type, UnionType

import inspector.steps
import inspector.targets  # noqa: F401  (both register their types)
from inspector.common.errors import RecipeError
from inspector.components.component import Component, Origin, Settings
from inspector.components.registry import registered

S = TypeVar("S", bound=Settings)
C = TypeVar("C", bound=Component)


def parse_component(
    kind: type[C], entry: Mapping[str, Any], place: str, faithful: bool, origin: Origin | None
) -> C:
    types, values = registered(kind), dict(entry)
    name = values.pop("type", None)
    if not isinstance(name, str):
        raise RecipeError(f"{place} needs a `type`, as in `- {{type: NAME, KEY: VALUE}}`")
    if name not in types:
        what = kind.__name__.lower()
        raise RecipeError(f"{place}: there is no {what} {name!r}; {nearest(name, types)}")
    return parse_settings(types[name], values, f"{place} ({name})", faithful, origin)


def parse_settings(
    kind: type[S],
    values: Mapping[str, Any],
    place: str,
    faithful: bool = False,
    origin: Origin | None = None,
) -> S:
    """Validate the parameters of one step, encoder or order.

    This is the only place where `faithful` turns quirks on. A quirk that the recipe sets by name
    keeps that value.
    """
    parameters = {parameter.name: parameter for parameter in kind.parameters()}
    for key in values:
        if key not in parameters:
            raise RecipeError(f"{place}: unknown key {key!r}; {nearest(str(key), parameters)}")
    quirks = {
        name: True
        for name, parameter in parameters.items()
        if faithful and parameter.quirk and parameter.only_for in (None, origin)
    }
    try:
        # Not strict, because YAML 1.1 reads 1e-3 as text.
        return msgspec.convert({**quirks, **values}, kind, strict=False)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$.")
        key = path.rstrip("`")
        if not key:
            raise RecipeError(f"{place}: {cause}") from error
        name, *positions = key.replace("]", "").split("[")
        given = values.get(name)
        for position in filter(str.isdigit, positions):
            given = given[int(position)] if isinstance(given, list) else given
        cause = cause.replace("`object", "`mapping").replace("`array", "`list")  # YAML's words
        if isinstance(given, str) and (choices := _choices(parameters[name].type)):
            cause = nearest(given, choices)
        raise RecipeError(f"{place}: `{key}` cannot be {given!r:.60}: {cause}") from error


def _choices(kind: Type) -> list[str]:
    """The words that a parameter takes, if it is a choice."""
    kinds = kind.types if isinstance(kind, UnionType) else (kind,)
    return [str(word) for kind in kinds if isinstance(kind, LiteralType) for word in kind.values]


def nearest(name: str, known: Iterable[str]) -> str:
    """The end of a message about a name that does not exist."""
    close = get_close_matches(name.lower(), list(known), n=1)
    return f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(known)}"
