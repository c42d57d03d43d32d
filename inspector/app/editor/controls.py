"""Describes a control for each declared parameter, which editor.js then draws.

The control depends only on the declared type, so a plugin's steps and encoders get controls too. A
parameter is edited as a line of YAML if no other control suits its type or its present value.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
import yaml
from msgspec import inspect as types

from inspector.components.component import Origin, Settings
from inspector.pipeline.recipe.parsing import parse_settings
from inspector.structures.color import Color

Control = dict[str, Any]

_COLOR = types.type_info(Color)
# A slider covers a range up to this; of a longer range, it covers the usual part.
_WHOLE_RANGE = 360
_SEQUENCES = types.VarTupleType, types.ListType


def fields(
    kind: type[Settings], given: Mapping[str, Any], faithful: bool, origin: Origin | None
) -> list[Control]:
    """Describe a control for each parameter of `kind`, set to its value in `given` or its default.

    A type's own parameters come before the inherited ones, as they matter more.
    """
    defaults = parse_settings(kind, {}, kind.__name__, faithful, origin)
    described = []
    for parameter in sorted(kind.parameters(), key=lambda each: _depth(kind, each.name)):
        default = _plain(getattr(defaults, parameter.name))
        value = given.get(parameter.name, default)
        described.append(
            {
                "name": parameter.name,
                "help": parameter.help.replace("`", ""),
                "quirk": parameter.quirk,
                "default": as_text(default) if value != default else None,
                "control": control(parameter.type, value, default),
            }
        )
    return described


def control(declared: types.Type, value: Any, default: Any = None) -> Control:
    declared = _bare(declared)
    return _fitting(declared, value, default) or {
        "kind": "yaml",
        "value": as_text(value),
        "list": isinstance(declared, (*_SEQUENCES, types.TupleType)),
    }


def as_text(value: Any) -> str:
    """Write a value as it would appear on one line of a recipe."""
    if isinstance(value, list):
        return f"[{', '.join(map(as_text, value))}]"
    return _dumped(value) if isinstance(value, Hashable) else _dumped.__wrapped__(value)


@lru_cache(maxsize=4096, typed=True)  # every move of a slider writes all values again
def _dumped(value: Any) -> str:
    options: Any = {"default_flow_style": True, "allow_unicode": True, "sort_keys": False}
    return str(yaml.safe_dump([value], width=math.inf, **options)).strip()[1:-1]


def _fitting(declared: types.Type, value: Any, default: Any) -> Control | None:
    """The control that suits the type, or None if it cannot show this value."""
    if isinstance(declared, types.UnionType):
        return _union([_bare(option) for option in declared.types], value, default)
    if isinstance(declared, types.NoneType) and value is None:
        return {"kind": "none"}
    if isinstance(declared, types.BoolType) and isinstance(value, bool):
        return {"kind": "switch", "value": value}
    if isinstance(declared, types.StrType) and isinstance(value, str):
        return {"kind": "text", "value": value}
    if isinstance(declared, types.IntType | types.FloatType) and _is_number(value):
        return _number(declared, value, default)
    if value in (choices := _choices(declared)):
        return {"kind": "choice", "value": value, "options": choices}
    return _sequence(declared, value, default) if isinstance(value, list) else None


def _number(declared: types.IntType | types.FloatType, value: float, default: Any) -> Control:
    low, high = _bounds(declared)
    whole = isinstance(declared, types.IntType)
    if low is None or high is None:
        return {"kind": "number", "value": value, "step": 1 if whole else "any", "slider": None}
    if high - low > _WHOLE_RANGE:
        usual = max(4 * default, 100) if _is_number(default) and default > 1 else 2048
        high = min(high, max(low + usual, value))
    step = declared.multiple_of or 10 ** math.floor(math.log10((high - low or 1) / 60))
    step = max(step if declared.multiple_of else 1, 1) if whole else step
    start = math.ceil(round(low / step, 6)) * step  # so that the slider stops on round numbers
    return {"kind": "number", "value": value, "step": step, "slider": [round(start, 9), high]}


def _sequence(declared: types.Type, value: list[Any], default: Any) -> Control | None:
    if declared == _COLOR and len(value) == 3 and all(map(_is_number, value)):
        return {"kind": "color", "value": value}
    if len(items := _items(declared)) == len(value) > 0:
        defaults = default if isinstance(default, list) else [default]
        parts = [
            control(item, part, defaults[min(number, len(defaults) - 1)] if defaults else None)
            for number, (item, part) in enumerate(zip(items, value, strict=True))
        ]
        if all(part["kind"] != "yaml" for part in parts):
            return {"kind": "tuple", "value": value, "items": parts}
    if isinstance(declared, _SEQUENCES):
        choices = _choices(_bare(declared.item_type))
        # A repeated value weights a random choice, which tick boxes cannot show.
        if choices and _is_set_of(choices, value) and _is_set_of(choices, default or []):
            return {"kind": "ticks", "value": value, "options": choices}
    return None


def _union(options: Sequence[types.Type], value: Any, default: Any) -> Control | None:
    for chosen, option in enumerate(options):
        if inner := _fitting(option, value, default) or (
            isinstance(value, list) and isinstance(option, _SEQUENCES) and control(option, value)
        ):
            forms = [
                {"name": _form_name(each), "value": _example(each, [value, default])}
                for each in options
            ]
            return {"kind": "union", "forms": forms, "chosen": chosen, "control": inner}
    return None


def _example(declared: types.Type, hints: Sequence[Any]) -> Any:
    """A starting value for one type of a union, as near to the `hints` as that type allows."""
    hints = [part for hint in hints for part in (hint if isinstance(hint, list) else [hint])]
    if isinstance(declared, types.IntType | types.FloatType):
        low, high = _bounds(declared)
        number = next(filter(_is_number, hints), 0)
        number = max(number, number if low is None else low)
        number = min(number, number if high is None else high)
        return round(number) if isinstance(declared, types.IntType) else number
    if isinstance(declared, _SEQUENCES):
        return [_example(_bare(declared.item_type), hints)] * (declared.min_length or 0)
    if items := _items(declared):
        return [_example(_bare(item), hints) for item in items]
    if choices := _choices(declared):
        return choices[0]
    return {types.BoolType: False, types.StrType: "", types.DictType: {}}.get(type(declared))


def _form_name(declared: types.Type) -> str:
    if len(_items(declared)) == 2:
        return "pair"
    names = {
        types.NoneType: "not set",
        types.BoolType: "switch",
        types.IntType: "number",
        types.FloatType: "number",
        types.StrType: "text",
        types.DictType: "mapping",
    }
    return "choice" if _choices(declared) else names.get(type(declared), "list")


def _items(declared: types.Type) -> Sequence[types.Type]:
    """The types of a fixed-length sequence's members. For any other type, it is empty."""
    if isinstance(declared, _SEQUENCES) and declared.min_length == declared.max_length:
        return [declared.item_type] * (declared.min_length or 0)
    return declared.item_types if isinstance(declared, types.TupleType) else ()


def _choices(declared: types.Type) -> list[Any]:
    if isinstance(declared, types.EnumType):
        return [member.value for member in declared.cls]
    return list(declared.values) if isinstance(declared, types.LiteralType) else []


def _bounds(declared: types.IntType | types.FloatType) -> tuple[float | None, float | None]:
    low = declared.gt if declared.ge is None else declared.ge
    return low, declared.lt if declared.le is None else declared.le


def _bare(declared: types.Type) -> types.Type:
    return declared.type if isinstance(declared, types.Metadata) else declared


def _depth(kind: type[Settings], name: str) -> int:
    """A sort key: 1 for a parameter that every step or every encoder has, and 0 for the rest."""
    owner = [base for base in kind.__mro__ if name in vars(base).get("__annotations__", ())][-1]
    return int(owner.__module__.startswith("inspector.components."))


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < 2**53  # what JavaScript holds exactly


def _is_set_of(choices: list[Any], values: list[Any]) -> bool:
    return all(value in choices and values.count(value) == 1 for value in values)


def _plain(value: Any) -> Any:
    """Convert a value to the form that it has in a recipe's document, with lists for tuples."""
    value = msgspec.to_builtins(value)
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [*map(_plain, value)] if isinstance(value, list | tuple) else value
