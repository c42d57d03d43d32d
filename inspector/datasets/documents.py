"""XML, YAML and JSON label files, parsed within limits."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import yaml
from defusedxml import DefusedXmlException, ElementTree

from inspector.core.errors import DatasetError
from inspector.datasets.jsonstream import MAX_NESTING
from inspector.datasets.reading import Reading

MAX_YAML_CHARACTERS = 2**21


def read_xml(reading: Reading, path: Path) -> Element:
    try:
        return ElementTree.fromstring(reading.files.read(path).lstrip())
    except DefusedXmlException as error:
        raise DatasetError(f"{path} declares XML entities, which are not expanded") from error
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DatasetError(f"{path} is not valid XML in UTF-8: {error}") from error


def read_json(reading: Reading, path: Path) -> Any:
    try:
        return json.loads(reading.files.read(path))
    except RecursionError as error:
        raise DatasetError(f"{path} nests JSON too deeply") from error
    except ValueError as error:
        raise DatasetError(f"{path} is not valid JSON: {error}") from error


def read_yaml(reading: Reading, path: Path) -> Any:
    """Every scalar stays text, so that the classes `no`, `007` and `1.10` keep their names."""
    text = reading.files.text(path)
    if len(text) > MAX_YAML_CHARACTERS:
        raise DatasetError(f"{path} is over the limit of {MAX_YAML_CHARACTERS:,} characters")
    try:
        _check_expansion(text, path)
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}," if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise DatasetError(f"{path}{place} is not valid YAML: {cause}") from error


def _check_expansion(text: str, path: Path) -> None:
    """An alias may repeat a short value. One that repeats a list can grow exponentially."""
    depth, short = 0, {}
    for event in yaml.parse(text, yaml.BaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise DatasetError(f"{path} nests YAML over {MAX_NESTING} levels deep")
        if isinstance(event, yaml.AliasEvent):
            if not short.get(event.anchor):
                raise DatasetError(f"{path} has a YAML alias to more than a short value")
        elif isinstance(event, yaml.NodeEvent):
            short[event.anchor] = isinstance(event, yaml.ScalarEvent) and len(event.value) < 1000
