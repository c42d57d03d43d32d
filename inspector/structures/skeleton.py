"""What a class's keypoints are called, how they are joined, and which mirror each other."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, TypeAlias

MAX_KEYPOINTS = 1000  # of one object; a face mesh has 478

Side: TypeAlias = Literal["left", "right", ""]

# "left" or "right" as a word, a lone "l" or "r" at either end, or one in Chinese or Japanese.
_SIDE = re.compile(r"(?<![a-z])(left|right)(?![a-z])|^([lr])(?![a-z])|(?<![a-z])([lr])$|([左右])")
_JOINED_SIDE = re.compile(r"^(left|right|l|r)(?=[a-z]{3})")  # "lefteye" and "rwrist"
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


class Mark(IntEnum):
    """A keypoint's third number."""

    UNLABELLED = 0
    HIDDEN = 1
    VISIBLE = 2


@dataclass(frozen=True)
class Skeleton:
    """K keypoints. `edges` and `flip` count them from 0."""

    names: tuple[str, ...]  # their numbers, where the files give no names
    edges: tuple[tuple[int, int], ...] = ()
    flip: tuple[int, ...] | None = None  # YOLO's `flip_idx` as written, sound or not

    @classmethod
    def numbered(cls, count: int) -> Skeleton:
        return cls(tuple(map(str, range(count))))

    def __len__(self) -> int:
        return len(self.names)

    @property
    def is_named(self) -> bool:
        return self.names != self.numbered(len(self)).names

    @property
    def flip_fault(self) -> str:
        """Why `flip` cannot be used, or "" if it can or there is none."""
        flip = self.flip
        if flip is None:
            return ""
        if sorted(flip) != list(range(len(self))):
            return f"it must hold each number from 0 to {len(self) - 1} once"
        for point, other in enumerate(flip):
            if flip[other] != point:
                return f"it takes {point} to {other}, but {other} to {flip[other]} and not back"
        return ""

    @cached_property
    def mirror(self) -> tuple[int, ...] | None:
        """What each point becomes in a mirror image, from `flip` or else from the names.

        None if that is unknown: no name has a side, or one that has lacks its partner.

        >>> Skeleton(("nose", "left_eye", "right_eye")).mirror
        (0, 2, 1)
        """
        if self.flip is not None and not self.flip_fault:
            return self.flip
        position = {sided: point for point, sided in enumerate(self._sided) if sided[0]}
        order = tuple(
            position.get(("left" if side == "right" else "right", rest), -1) if side else point
            for point, (side, rest) in enumerate(self._sided)
        )
        return order if position and sorted(order) == list(range(len(self))) else None

    @cached_property
    def sides(self) -> tuple[Side, ...]:
        """Each point's side. Of a pair whose names do not say, the first counts as left."""
        return tuple(
            side or ("" if other == point else "left" if point < other else "right")
            for point, ((side, _), other) in enumerate(
                zip(self._sided, self.mirror or range(len(self)), strict=True)
            )
        )

    @cached_property
    def _sided(self) -> list[tuple[Side, str]]:
        """Each name's side, and the rest of it."""
        names = [_CAMEL.sub("_", name).lower() for name in self.names]
        known = set(names)
        return [_split_side(name, known) for name in names]


def in_usual_order(names: Sequence[str]) -> tuple[str, ...]:
    """Order keypoint names that no file orders: like COCO's person, by number, or else as given."""
    if set(names) <= set(COCO_PERSON.names):
        return tuple(sorted(names, key=COCO_PERSON.names.index))
    if all(name.isdecimal() for name in names):
        return tuple(sorted(names, key=lambda name: (len(name), name)))
    return tuple(names)


def _split_side(name: str, known: set[str]) -> tuple[Side, str]:
    match = _SIDE.search(name)
    if not match and (joined := _JOINED_SIDE.match(name)):  # unless it is "leg" or "rump"
        other = {"l": "r", "r": "l", "left": "right", "right": "left"}[joined[0]]
        match = joined if other + name[joined.end() :] in known else None
    if not match:
        return "", name
    rest = re.sub(r"[\W_]+", "", name[: match.start()] + name[match.end() :])
    return "left" if match[0][0] in "l左" else "right", rest


_PAIRED = ("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
COCO_PERSON = Skeleton(
    ("nose", *(f"{side}_{part}" for part in _PAIRED for side in ("left", "right"))),
    (
        *((15, 13), (13, 11), (16, 14), (14, 12), (11, 12), (5, 11), (6, 12), (5, 6), (5, 7)),
        *((6, 8), (7, 9), (8, 10), (1, 2), (0, 1), (0, 2), (1, 3), (2, 4), (3, 5), (4, 6)),
    ),
)
