"""XML, YAML and JSON label files, parsed within limits."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from inspector.common.errors import DatasetError
from inspector.common.yamltext import parse_yaml
from inspector.datasets.read.reading import Reading

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(\.(?:0|[0-9]{0,8}[1-9]))?")
_ENCODING = re.compile(rb"""<\?xml[^>]{0,80}encoding\s*=\s*["']([\w-]{1,40})["'][^>]{0,80}>""")
# Windows declares the first encoding of each pair, and writes the second, which is wider.
_WIDER = {"gb2312": "gb18030", "gbk": "gb18030", "shift_jis": "cp932", "euc-kr": "cp949"}


def read_xml(reading: Reading, path: Path) -> Element:
    content = reading.files.read(path).lstrip()
    if b"<!ENTITY" in content.replace(b"\0", b""):  # in UTF-16 too
        raise DatasetError(f"{path} declares XML entities, which are not expanded")
    try:
        if (declared := _ENCODING.match(content)) and not content.isascii():
            return ElementTree.fromstring(_decoded(content, declared[1].decode().lower()))
        return ElementTree.fromstring(content[declared.end() :] if declared else content)
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise DatasetError(f"{path} is not valid XML: {error}") from error


def _decoded(content: bytes, encoding: str) -> str:
    """Decode XML by its declared encoding. Python's parser refuses multi-byte ones such as GBK."""
    encoding = _WIDER.get(encoding, encoding)
    try:
        text = content.decode("utf-8" if encoding.startswith("utf") else encoding)
    except UnicodeError:  # an editor saved it as UTF-8, and left the old declaration
        text = content.decode()
    if "<!ENTITY" in text:
        raise ValueError("it declares entities")
    return text


def read_json(reading: Reading, path: Path) -> Any:
    try:
        return json.loads(reading.files.read(path))
    except RecursionError as error:
        raise DatasetError(f"{path} nests JSON too deeply") from error
    except ValueError as error:
        raise DatasetError(f"{path} is not valid JSON: {error}") from error


def read_yaml(reading: Reading, path: Path) -> Any:
    """Read YAML with every scalar as text, so that the classes `no`, `007` and `1.10` keep their
    names.
    """
    try:
        return parse_yaml(reading.files.text(path), as_text=True)
    except ValueError as error:
        raise DatasetError(f"{path}: {error}") from error


def plain_xml(element: Element, but: Collection[str] = (), depth: int = 20) -> dict[str, Any]:
    """Convert an element's attributes and children to a dict, leaving out the names in `but`."""
    keys: dict[str, Any] = {k: typed(v) for k, v in element.items() if k not in but}
    children = defaultdict(list)
    for child in element:
        if child.tag not in but and depth:
            is_leaf = not (len(child) or child.keys())
            children[child.tag].append(
                typed(child.text) if is_leaf else plain_xml(child, (), depth - 1)
            )
    if text := (element.text or "").strip():
        keys["text"] = text
    return keys | {tag: values if values[1:] else values[0] for tag, values in children.items()}


def typed(text: str | None) -> str | int | float | bool:
    """Convert XML text to a number or a boolean, if writing that back would give the same text."""
    text = (text or "").strip()
    if text in ("true", "false"):
        return text == "true"
    if match := _NUMBER.fullmatch(text):
        return float(text) if match[1] else int(text)
    return text
