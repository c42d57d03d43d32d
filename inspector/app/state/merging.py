"""Merges two sets of changes to one recipe: those typed as YAML, and those made by controls."""

from __future__ import annotations

from typing import Any

_ABSENT: Any = object()


def entry_names(entries: list[dict[str, Any]]) -> list[str]:
    """The names of a recipe's steps or encoders, such as "flip" and "flip 2"."""
    names = [f"{entry.get('prefix', '')}{entry['type']}" for entry in entries]
    counts = [names[: at + 1].count(name) for at, name in enumerate(names)]
    return [name if n == 1 else f"{name} {n}" for name, n in zip(names, counts, strict=True)]


def merged(base: Any, controls: Any, typed: Any) -> Any:
    """Apply to `base` the changes of both later versions. Where they clash, `typed` wins."""
    if typed == base:
        return controls
    versions = base, controls, typed
    if controls == base or typed is _ABSENT or controls is _ABSENT:
        return typed
    if all(version is _ABSENT or isinstance(version, dict) for version in versions):
        return _merged_mappings({} if base is _ABSENT else base, controls, typed)
    if all(map(_is_section, versions)):
        by_name = [dict(zip(entry_names(each), each, strict=True)) for each in versions]
        return list(_merged_mappings(*by_name).values())
    return typed


def _merged_mappings(
    base: dict[str, Any], controls: dict[str, Any], typed: dict[str, Any]
) -> dict[str, Any]:
    # Keep the typed order if the user moved something in the text, and otherwise the controls'
    # order.
    is_reordered = [key for key in typed if key in base] != [key for key in base if key in typed]
    order, others = ([*typed], [*controls]) if is_reordered else ([*controls], [*typed])
    for position, key in enumerate(others):
        if key not in order:  # insert it after the key that preceded it
            order.insert(order.index(others[position - 1]) + 1 if position else 0, key)
    versions = base, controls, typed
    values = {key: merged(*(version.get(key, _ABSENT) for version in versions)) for key in order}
    return {key: value for key, value in values.items() if value is not _ABSENT}


def _is_section(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(v, dict) and "type" in v for v in value)
