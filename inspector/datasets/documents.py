"""XML, YAML and JSON label files, parsed within limits."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import yaml
from defusedxml import DefusedXmlException, ElementTree

from inspector.core.errors import DatasetError
from inspector.core.yamltext import parse_yaml
from inspector.datasets.reading import Reading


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
    try:
        parse_yaml(text)  # refuses what is too large, too deep or too much repeated
    except ValueError as error:
        raise DatasetError(f"{path}: {error}") from error
    return yaml.load(text, yaml.BaseLoader)
