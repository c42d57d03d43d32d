"""Which images are frames of one video, or were made from one original, going by their paths."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from inspector.checks.copies import Link

FRAME = "is by its name a frame of the same video as"
COPY = "is by its name made from the same original as"

_VIDEO = "mp4|m4v|mov|avi|mkv|webm|mpe?g|wmv"
# Folders that sort files, and say nothing of where they came from.
_SORTING = re.compile(
    r"(images?|imgs?|jpegimages|frames|train(ing)?|val(id(ation)?)?|test(ing)?)\d*"
)
_ROBOFLOW = re.compile(r"(.+?)(_(jpe?g|png|bmp|webp|tiff?))?\.rf\.[0-9a-z]{16,}")
_TILE = re.compile(r"(.+?)__[\d.]+__\d+___\d+")  # as DOTA's tools name them
_AUGMENTED = re.compile(
    r"(.+?)([-_ ]+(aug(mented)?|[hv]?flip(ped)?|mirror(ed)?|rot(ated?)?|copy)([-_ ]?\d{1,3})?)+"
)
_FRAME_NAMES = (
    re.compile(rf"(.+)[._-](?:{_VIDEO})[-_#]+(?:frame[-_]?|t=)?[\d.]+"),
    re.compile(r"(.*[^\W_])[-_ .]*(?<![a-z])frame[-_ ]?\d+"),
    re.compile(r"(.*\d{8}[-_]\d{6})[-_]\d{1,5}"),  # a time to the second, and a counter
)
_FRAME_FOLDERS = (
    re.compile(rf"(.*/[^/]+\.(?:{_VIDEO}))/[^/]*\d"),
    re.compile(r"(.*/[^/]+)/img1/\d+"),  # MOT
    re.compile(r"(.*/sequences/[^/]+)/\d+"),  # VisDrone
    re.compile(r"(.*/clips/[^/]+/[^/]+)/\d+"),  # TuSimple
)
_BARE_FRAME = re.compile(r"frame[-_ ]?\d+")


def name_links(paths: Sequence[str]) -> Iterator[Link]:
    """Each image with the first of its video or original."""
    parts = [_parts(path) for path in paths]
    stems = {stem for _, stem in parts}
    firsts: dict[tuple[str, str], int] = {}
    derived = {key for folder, stem in parts if (key := _key(folder, stem, stems))}
    for image, (folder, stem) in enumerate(parts):
        # An original has no mark of its own, and is known by its copies.
        key = _key(folder, stem, stems) or (COPY, f"{_unsorted(folder)}/{stem}")
        if key in derived and (first := firsts.setdefault(key, image)) != image:
            yield Link(first, image, key[0])


def _parts(path: str) -> tuple[str, str]:
    folder, _, name = path.replace("\\", "/").casefold().rpartition("/")
    return f"/{folder}", name.rpartition(".")[0] or name


def _unsorted(folder: str) -> str:
    return "/".join(name for name in folder.split("/") if name and not _SORTING.fullmatch(name))


def _key(folder: str, stem: str, stems: set[str]) -> tuple[str, str] | None:
    """The relation, and what the related images have in common."""
    original = stem
    for pattern in _TILE, _ROBOFLOW, _TILE:  # either may have come first
        original = match[1] if (match := pattern.fullmatch(original)) else original
    # "cat_aug_1" and "cat_aug_2" may be of two cats, unless there is a "cat".
    match = _AUGMENTED.fullmatch(original)
    if match and (match[1] in stems or re.search(r"\d", match[1])):
        original = match[1]
    for pattern in _FRAME_NAMES:
        if match := pattern.fullmatch(original):
            return FRAME, f"{_unsorted(folder)}/{match[1]}"
    for pattern in _FRAME_FOLDERS:
        if match := pattern.fullmatch(f"{folder}/{original}"):
            return FRAME, _unsorted(match[1])
    if _BARE_FRAME.fullmatch(original) and not _SORTING.fullmatch(folder.rpartition("/")[2]):
        return FRAME, _unsorted(folder)
    return (COPY, f"{_unsorted(folder)}/{original}") if original != stem else None
