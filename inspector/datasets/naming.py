"""What an image's path says of where it came from: a video, or an original photo."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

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


class Origin(NamedTuple):
    """Keys that related images share. They are for comparing, and name no real file."""

    video: str  # "" if the image is no frame
    original: str  # the photo or frame that it was made from, which may be itself
    piece: str  # the same but for tiles, of which each is a piece of its own
    version: str  # the copy of the original that it is, or was cut from
    is_derived: bool  # its name marks it as a frame, a tile or a copy
    is_altered: bool  # its name says how it was altered, as in "cat_flip"


def origins(paths: Sequence[str]) -> list[Origin]:
    """The origin of each image, from the paths of all the images of a dataset."""
    parts = [_folder_and_stem(path) for path in paths]
    stems = {_without(_TILE, stem) for _, stem in parts}
    return [_origin(folder, stem, stems) for folder, stem in parts]


def _origin(folder: str, stem: str, stems: set[str]) -> Origin:
    version = _without(_TILE, stem)
    piece = _without(_ROBOFLOW, version)
    original = _without(_TILE, piece)  # the tiles may have been cut before Roboflow saw them
    # "cat_aug_1" and "cat_aug_2" may be of two cats, unless there is a "cat".
    match = _AUGMENTED.fullmatch(original)
    is_altered = bool(match and (match[1] in stems or re.search(r"\d", match[1])))
    if match and is_altered:
        original = piece = match[1]
    place, video = _unsorted(folder), _video(folder, original)
    keys = f"{place}/{original}", f"{place}/{piece}", f"{folder}/{version}"
    return Origin(video, *keys, bool(video) or original != stem, is_altered)


def _video(folder: str, stem: str) -> str:
    for pattern in _FRAME_NAMES:
        if match := pattern.fullmatch(stem):
            return f"{_unsorted(folder)}/{match[1]}"
    for pattern in _FRAME_FOLDERS:
        if match := pattern.fullmatch(f"{folder}/{stem}"):
            return f"/{_unsorted(match[1])}"
    if _BARE_FRAME.fullmatch(stem) and not _SORTING.fullmatch(folder.rpartition("/")[2]):
        return f"/{_unsorted(folder)}"
    return ""


def _without(mark: re.Pattern[str], stem: str) -> str:
    return match[1] if (match := mark.fullmatch(stem)) else stem


def _folder_and_stem(path: str) -> tuple[str, str]:
    folder, _, name = path.replace("\\", "/").casefold().rpartition("/")
    return f"/{folder}", name.rpartition(".")[0] or name


def _unsorted(folder: str) -> str:
    return "/".join(name for name in folder.split("/") if name and not _SORTING.fullmatch(name))
