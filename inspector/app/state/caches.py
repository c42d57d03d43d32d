"""Caches that are emptied at each edit, or their keys would keep every edited dataset alive."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")

_clears: list[Callable[[], None]] = []


def until_edited(maxsize: int) -> Callable[[Callable[..., T]], Callable[..., T]]:
    def cache(function: Callable[..., T]) -> Callable[..., T]:
        cached = lru_cache(maxsize)(function)
        _clears.append(cached.cache_clear)
        return cached

    return cache


def clear() -> None:
    for clear_one in _clears:
        clear_one()
