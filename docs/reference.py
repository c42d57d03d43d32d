"""Writes docs/reference.md from the declarations: `python -m docs.reference`."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import msgspec.inspect as types

from inspector import Recipe, presets
from inspector.components.component import Parameter, Settings
from inspector.components.encoder import Encoder
from inspector.components.registry import registered
from inspector.components.step import Step
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.recipe import Document

PAGE = Path(__file__).with_suffix(".md")


def page() -> str:
    return "\n\n".join(_blocks()) + "\n"


def _blocks() -> Iterator[str]:
    yield "# Recipe reference"
    yield (
        "`make reference` writes this page from the parameters' declarations. A tag such as R1"
        " marks a switch that `faithful: true` turns on: see [the origins' mistakes](origins.md)."
    )
    yield "## Presets"
    yield _table(("Name", "What"), [(f"`{n}`", Recipe.load(n).description) for n in presets()])
    yield from ("## Top level", _parameters(Document))
    yield from ("## Order", _parameters(Order))
    for title, base, per_batch in (
        ("Steps", Step, False),
        ("Batch steps", Step, True),
        ("Encoders", Encoder, False),
    ):
        yield from (f"## {title}", "Each takes:", _parameters(base))
        for name, kind in registered(base).items():
            built_in = kind.__module__.startswith("inspector.")
            if built_in and getattr(kind, "per_batch", False) == per_batch:
                yield from (f"### `{name}`", kind.summary())
                if len(kind.parameters()) > len(base.parameters()):
                    yield _parameters(kind, beyond=base)


def _parameters(kind: type[Settings], beyond: type[Settings] = Settings) -> str:
    shared = {parameter.name for parameter in beyond.parameters()}
    rows = [
        (f"`{p.name}`", f"`{json.dumps(p.default)}`", _values(p.type), _meaning(p))
        for p in kind.parameters()
        if p.name not in shared
    ]
    return _table(("Key", "Default", "Values", "Meaning"), rows)


def _meaning(parameter: Parameter) -> str:
    if not parameter.quirk:
        return parameter.help
    origin = f", for `origin: {parameter.only_for}`" if parameter.only_for else ""
    return f"**{parameter.quirk}**{origin}: {parameter.help}"


def _values(declared: types.Type) -> str:
    match declared:
        case types.Metadata():
            return _values(declared.type)
        case types.IntType() | types.FloatType() if declared.le is not None:
            low = f"above {declared.gt:g}" if declared.ge is None else f"{declared.ge:g}"
            return f"{low} to {declared.le:,.10g}"
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in declared.values)
        case types.UnionType():
            return " or ".join(map(_values, declared.types))
        case types.TupleType():
            return f"{len(declared.item_types)} of ({_values(declared.item_types[0])})"
        case types.VarTupleType():
            lengths = range(declared.min_length or 0, (declared.max_length or 99) + 1)
            count = " or ".join(map(str, lengths)) if len(lengths) <= 2 else "list"
            return f"{count} of ({_values(declared.item_type)})"
    names = {"BoolType": "true or false", "NoneType": "null", "StrType": "text"}
    return (names | {"DictType": "mapping"}).get(type(declared).__name__, "number")


def _table(header: tuple[str, ...], rows: list[tuple[str, ...]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ("---",) * len(header), *rows))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
