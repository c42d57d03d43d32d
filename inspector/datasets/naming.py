"""Works with the names of a dataset's images: finds an image by name, and finds related images."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from inspector.datasets.files import folded
from inspector.structures.images import IMAGE_SUFFIXES

_VIDEO = "mp4|m4v|mov|avi|mkv|webm|mpe?g|wmv"
# Folder names that only sort files, and say nothing about which video or photo they came from.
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


_MAX_PARTS = 3  # of a written path that count; the folders above may be another machine's


class ImageNames:
    """Finds the images that a written name or path may mean.

    Letter case, the spelling of accents and the direction of slashes do not count.

    Args:
        paths: The path of each image.
        rows: What `find` returns for each image. By default, its position in `paths`.
    """

    def __init__(self, paths: Sequence[str], rows: Iterable[int] | None = None) -> None:
        self._parts = list(map(_last_parts, paths))
        self._rows = range(len(paths)) if rows is None else list(rows)
        self._indexes: dict[tuple[int, str], dict[str, list[int]]] = {}

    def find(self, written: str) -> list[int]:
        """Return the images whose paths share the longest ending with `written`.

        The suffix may be missing or another one. A name of digits may lack its leading zeros, as
        Ultralytics writes such a name as a number.
        """
        parts = _last_parts(written)
        for depth in range(len(parts), 0, -1):
            ending = "/".join(parts[-depth:])
            stem = _without_suffix(ending)
            tries = [("name", ending), ("stem", ending), ("stem", stem)]
            for spelling, key in tries + [("number", stem.lstrip("0"))] * stem.isdecimal():
                if rows := self._index(depth, spelling).get(key):
                    return rows
        return []

    def namesakes(self, written: str) -> list[int]:
        """Return the images that have exactly this file name, in any folder."""
        return self._index(1, "name").get(_last_parts(written)[-1], [])

    def _index(self, depth: int, spelling: str) -> dict[str, list[int]]:
        """The images by one spelling of the last `depth` parts of their paths."""
        if (depth, spelling) not in self._indexes:
            index, spell = defaultdict(list), _SPELLINGS[spelling]
            for parts, row in zip(self._parts, self._rows, strict=True):
                index[spell("/".join(parts[-depth:]))].append(row)
            self._indexes[depth, spelling] = index
        return self._indexes[depth, spelling]


def _last_parts(path: str) -> list[str]:
    return folded(path).replace("\\", "/").rsplit("/", _MAX_PARTS)[-_MAX_PARTS:]


def _without_suffix(name: str) -> str:
    return name.rpartition(".")[0] if name.endswith(IMAGE_SUFFIXES) else name


_SPELLINGS: dict[str, Callable[[str], str]] = {
    "name": str,
    "stem": _without_suffix,
    "number": lambda name: _without_suffix(name).lstrip("0"),
}


class Origin(NamedTuple):
    """What an image's path says about where it came from.

    The texts are keys that related images share. They are only for comparing, and name no real
    file.
    """

    video: str  # the video that it is a frame of, or ""
    original: str  # the photo or frame that it was made from, which may be itself
    piece: str  # like `original`, but each tile has its own
    version: str  # the copy of the original that it is, or that it is a tile of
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
    place, video = _without_sorting_folders(folder), _video(folder, original)
    keys = f"{place}/{original}", f"{place}/{piece}", f"{folder}/{version}"
    return Origin(video, *keys, bool(video) or original != stem, is_altered)


def _video(folder: str, stem: str) -> str:
    for pattern in _FRAME_NAMES:
        if match := pattern.fullmatch(stem):
            return f"{_without_sorting_folders(folder)}/{match[1]}"
    for pattern in _FRAME_FOLDERS:
        if match := pattern.fullmatch(f"{folder}/{stem}"):
            return f"/{_without_sorting_folders(match[1])}"
    if _BARE_FRAME.fullmatch(stem) and not _SORTING.fullmatch(folder.rpartition("/")[2]):
        return f"/{_without_sorting_folders(folder)}"
    return ""


def _without(mark: re.Pattern[str], stem: str) -> str:
    """The stem without the ending that `mark` matches, such as a tile's position."""
    return match[1] if (match := mark.fullmatch(stem)) else stem


def _folder_and_stem(path: str) -> tuple[str, str]:
    folder, _, name = path.replace("\\", "/").casefold().rpartition("/")
    return f"/{folder}", name.rpartition(".")[0] or name


def _without_sorting_folders(folder: str) -> str:
    return "/".join(name for name in folder.split("/") if name and not _SORTING.fullmatch(name))
