"""YAML as people write it by hand, without the traps: repeated keys, octals, runaway aliases."""

from __future__ import annotations

import re
from typing import Any

import yaml

MAX_BYTES = 1 << 20
MAX_NODES = 200_000  # with aliases written out
MAX_DEPTH = 32

_TAG = "tag:yaml.org,2002:"
_ODD_BASE = re.compile(r"[-+]?0[0-9_]+|.*:.*")


class _Loader(yaml.CSafeLoader):
    """YAML 1.1 reads 0600 as 384 and 4:3 as 243. Here they stay text, as 0800 does."""

    def construct_yaml_int(self, node: yaml.ScalarNode) -> Any:
        return node.value if _ODD_BASE.fullmatch(node.value) else super().construct_yaml_int(node)


_Loader.add_constructor(f"{_TAG}int", _Loader.construct_yaml_int)
# As `yaml.dump` writes a pair.
_Loader.add_constructor(f"{_TAG}python/tuple", _Loader.yaml_constructors[f"{_TAG}seq"])


def parse_yaml(text: str | bytes, *, as_text: bool = False) -> Any:
    """Plain data, or with `as_text` every scalar as written. Raises `ValueError` with its place."""
    if len(text) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes")
    try:
        _check_as_written(text)
        loader = (yaml.CBaseLoader if as_text else _Loader)(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check_expanded(root)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark  # for an unclosed bracket, it is past the last line
        line = f" on line {min(mark.line + 1, len(text.splitlines()))}" if mark else ""
        raise ValueError(f"it is not valid YAML{line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise ValueError("it is not YAML text in UTF-8 or UTF-16") from error
    except (AttributeError, LookupError, TypeError) as error:  # PyYAML's answers to `!!bool maybe`
        raise ValueError("it is not valid YAML: a value does not suit its `!!` tag") from error


def _check_as_written(text: str | bytes) -> None:
    """Stops at the limits without building anything. Deep nesting would crash libyaml's builder."""
    depth = seen = 0
    for event in yaml.parse(text, _Loader):
        seen += isinstance(event, yaml.NodeEvent)
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        _require_within(seen, depth)


def _check_expanded(root: yaml.Node) -> None:
    waiting, seen = [(root, 0)], 1
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats([key for key, _ in node.value])
            children = [part for pair in node.value for part in pair]
        _require_within(seen := seen + len(children), depth + 1)
        waiting += [(child, depth + 1) for child in children]


def _require_within(values: int, depth: int) -> None:
    if values > MAX_NODES:
        raise ValueError(f"with its aliases written out, it has over {MAX_NODES:,} values")
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    names = set()
    for key in keys:
        if isinstance(key, yaml.ScalarNode):
            if key.value in names:
                raise ValueError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
            names.add(key.value)
