"""Checks on what a caller passes, so that a slip is named where it is made."""

from __future__ import annotations

import operator
from contextlib import suppress
from typing import Any

from inspector.common.errors import InspectorError


def require(given: object, kind: Any, what: str) -> None:
    """Raise unless `given` is an instance of `kind`. `what` describes such a value in words."""
    if not isinstance(given, kind):
        raise InspectorError(f"this takes {what}, not {type(given).__name__}")


def whole(name: str, value: Any, low: int, high: int) -> int:
    with suppress(TypeError):
        if not isinstance(value, bool) and low <= (number := operator.index(value)) <= high:
            return number
    raise InspectorError(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")


def switch(name: str, value: Any) -> bool:
    """Check a true-or-false argument. Text is refused, since "false" would count as true."""
    if value not in (True, False):
        raise InspectorError(f"{name} must be True or False, not {value!r}")
    return bool(value)
