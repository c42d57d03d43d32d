"""The forms in which the libraries of transforms take ranges and colours."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from inspector.components.translation import Entry, Translation, step

Range = tuple[float, float]

_KERNELS = range(3, 16, 2)  # px; those of the `blur` step


def pair(value: Any) -> Range:
    """Read a range. A single number is both of its ends."""
    ends = value if isinstance(value, list | tuple) else [value]
    return float(ends[0]), float(ends[-1])


def spread(value: Any, middle: float = 0) -> Range:
    """Read a range. A single number is the distance to either side of `middle`."""
    if isinstance(value, list | tuple):
        low, high = sorted(pair(value))
        return low, high
    return middle - abs(float(value)), middle + abs(float(value))


def color(value: Any, name: str, into: Translation) -> list[float]:
    """Red, green and blue from a grey level or a colour. Anything else is noted, and black."""
    levels = value if isinstance(value, list | tuple) else [value or 0]
    if all(isinstance(level, int | float) and 0 <= level <= 255 for level in levels):
        return [*levels, *levels, *levels][:3]
    into.notes.append(f"{name} fills with black here, in place of {value!r:.40}.")
    return [0, 0, 0]


def margins(padding: Any) -> list[int]:
    """Left, top, right and bottom, from one, two or four numbers."""
    given = list(padding) if isinstance(padding, list | tuple) else [padding]
    return (given * 4)[:4]


def color_jitter(ranges: dict[str, Range], into: Translation) -> Entry:
    """The step for the ranges of brightness, contrast, saturation and hue."""
    reaches = {}
    for name, (low, high) in ranges.items():
        middle = float(name != "hue")
        reaches[name] = min(max(high - middle, middle - low), 1)
        if abs(high + low - 2 * middle) > 1e-6:
            into.notes.append(f"ColorJitter's {name} reaches equally far up and down here.")
    return step("color_jitter", **reaches)


def kernels(low: float, high: float) -> list[int]:
    """The `blur` step's kernel sizes in this range, or else the nearest."""
    nearest = min(_KERNELS, key=lambda side: abs(side - high))
    return [side for side in _KERNELS if low <= side <= high] or [nearest]


def kernels_for_sigma(sigmas: Sequence[float]) -> list[int]:
    """The kernel sizes whose default sigma in OpenCV lies in this range."""
    low, high = ((sigma - 0.35) / 0.15 for sigma in sigmas)
    return kernels(low, high)
