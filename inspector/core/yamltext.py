"""YAML as people write it by hand, without the traps: repeated keys and runaway aliases."""

from __future__ import annotations

from typing import Any

import yaml

MAX_BYTES = 1 << 20
MAX_NODES = 200_000  # with aliases written out
MAX_DEPTH = 32


def parse_yaml(text: str | bytes) -> Any:
    """Plain data. Raises `ValueError` with a one-line cause and its place."""
    if len(text) > MAX_BYTES:
        raise ValueError(f"it is over the limit of {MAX_BYTES:,} bytes")
    try:
        if root := yaml.compose(text, yaml.SafeLoader):
            _check(root)
        return yaml.safe_load(text)
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"it is not valid YAML{line}: {error.problem}") from error
    except yaml.YAMLError as error:
        raise ValueError("it is not YAML text in UTF-8 or UTF-16") from error
    except RecursionError as error:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from error


def _check(root: yaml.Node) -> None:
    waiting, seen = [(root, 0)], 1
    while waiting:
        node, depth = waiting.pop()
        if isinstance(node, yaml.ScalarNode):
            continue
        children = node.value
        if isinstance(node, yaml.MappingNode):
            _refuse_repeats([key for key, _ in node.value])
            children = [part for pair in node.value for part in pair]
        if (seen := seen + len(children)) > MAX_NODES:
            raise ValueError(f"with its aliases written out, it has over {MAX_NODES:,} values")
        if depth >= MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
        waiting += [(child, depth + 1) for child in children]


def _refuse_repeats(keys: list[yaml.Node]) -> None:
    names = set()
    for key in keys:
        if isinstance(key, yaml.ScalarNode):
            if key.value in names:
                raise ValueError(f"line {key.start_mark.line + 1} repeats the key {key.value!r}")
            names.add(key.value)
