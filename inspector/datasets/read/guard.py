"""Keeps a folder from opening as unlabelled images if it may hold labels that were not read.

Labels come in too many forms to list, so this module lists what cannot be labels instead.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.files import Files, folded
from inspector.datasets.formats.yolo.rows import IN_PIXELS, fields_of, is_in_pixels
from inspector.datasets.read.lines import IMAGE_END, image_paths, mostly
from inspector.datasets.read.locating import refuse_dicom
from inspector.datasets.read.pairing import stem_of, stems_for
from inspector.datasets.read.reading import numbered_lines
from inspector.structures.images import IMAGE_SUFFIXES, decode_label_map, is_flat

_ANY_NAME = ("",)
_DOCUMENT = "read[ _-]?me|licen[cs]e|copying|copyright|notice|citation|changelog|authors|terms"
_NEVER_NAMED = re.compile(
    rf"(?:.*[ _.-])?(?:{_DOCUMENT})s?(?:[ _.-].*)?\.(?:txt|html?|cff)"
    rf"|(?:{_DOCUMENT})(?:[_-][\w-]*|\.(?:apache|bsd|mit|lesser|dataset|roboflow))?"
    r"|requirements.*\.txt|makefile|dockerfile"
    r"|thumbs\.db|ehthumbs\.db|desktop\.ini|icon\r|.*:zone\.identifier"
    r"|(?:_|predefined_)?classes\.txt|.*\.names"  # class lists hold no objects
)
_NEVER_SUFFIXES = (
    *(".md", ".rst", ".pdf", ".doc", ".docx", ".ppt", ".pptx", ".rtf", ".bib", ".url", ".lnk"),
    *(".py", ".pyc", ".ipynb", ".sh", ".bat", ".ps1", ".c", ".cpp", ".h", ".css", ".toml"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".mp3", ".wav", ".ico", ".ttf"),
    *(".onnx", ".weights", ".safetensors", ".md5", ".sha256"),
    *(".aae", ".thm", ".tfw", ".jgw", ".pgw", ".prj", ".ovr", ".aux.xml"),  # of cameras and maps
)
_PROSE_SUFFIXES = (".txt", ".log")
_LOSSLESS = (".png", ".tif", ".tiff", ".bmp", ".gif", ".pgm", ".pbm")
_MAX_VALUES = 100  # distinct values in a mask; a drawing has more, along its smoothed edges
_MAX_KINDS = 200  # patterns of file names, of which one picture each is decoded
_OVERRULE = 'name its format, or open the images alone with format="images" or --format images'


def refuse_unread_labels(top: Path, files: Files, read: Collection[str]) -> None:
    """Raise if a file under `top` could be labels, and is not among the paths that were `read`."""
    pictures, others = list[Path](), list[Path]()
    for folder in files.walk(top):
        for name in files.names(folder, _ANY_NAME):
            (pictures if name.lower().endswith(IMAGE_SUFFIXES) else others).append(folder / name)
    stems = {stem_of(path.name) for path in pictures} if others else set()
    unread = (path for path in others if str(path) not in read)
    if suspect := next((path for path in unread if _could_be_labels(path, files, stems)), None):
        refuse_dicom(files, [suspect.parent])
        refuse_pixel_rows(suspect, head := files.head(suspect))
        if files.is_file(top / "opt.yaml") and files.is_file(top / "hyp.yaml"):
            raise DatasetError(
                f"{top} is a YOLOv5 run, whose pictures are charts; open the dataset that its"
                " opt.yaml names as `data`"
            )
        cause = "is in no known format" if head.strip() else "is empty, or cannot be read"
        raise DatasetError(f"{suspect} looks like labels but {cause}; {_OVERRULE}")
    for mask, picture in islice(_masks(pictures, files), 1):
        raise DatasetError(
            f"{mask} could be a mask of {picture}; move the masks into a folder named masks, under"
            ' their images\' names, or open all as images with format="images" or --format images'
        )


def refuse_pixel_rows(file: Path, head: str) -> None:
    """Raise if a file holds YOLO's rows with pixels in place of fractions."""
    if mostly(head, lambda line: len(fields := fields_of(line)) == 5 and is_in_pixels(fields)):
        raise DatasetError(f"{file}: {IN_PIXELS}")


def _could_be_labels(path: Path, files: Files, stems: set[str]) -> bool:
    """Whether a file that is no image may hold labels.

    `stems` are those of the dataset's images.
    """
    name = path.name.lower()
    if name.endswith(_NEVER_SUFFIXES):
        return False
    is_for_a_picture = not stems.isdisjoint(stems_for(name))
    if _NEVER_NAMED.fullmatch(name) and not (is_for_a_picture and name.endswith(".txt")):
        return False
    if not name.endswith(_PROSE_SUFFIXES):
        return True
    try:
        lines = [line for _, line in numbered_lines(files.text(path, 2**20))]
    except DatasetError:
        return True
    if all(len(image_paths(line)) == 1 for line in lines):
        return False  # it is empty, or lists images
    return is_for_a_picture or any(re.search(rf"\d|{IMAGE_END}", line) for line in lines)


def _masks(pictures: list[Path], files: Files) -> Iterator[tuple[Path, Path]]:
    """Yield each picture that looks like a mask of another picture, with that other picture.

    The two have the same size and the same number in their names, and the mask has fewer colours.
    Of the files in a folder whose names differ only in digits, only the first is decoded.
    """
    kinds: dict[tuple[Path, str], Path] = {}
    namesakes: dict[str, list[Path]] = {}
    for path in pictures:
        namesakes.setdefault(_key(path), []).append(path)
    for path in pictures:
        if path.name.lower().endswith(_LOSSLESS) and len(namesakes[_key(path)]) > 1:
            kinds.setdefault((path.parent, re.sub(r"\d+", "", path.name)), path)
    for mask in islice(kinds.values(), _MAX_KINDS):
        with suppress(DatasetError):
            if not (flatness := _flatness(mask, files)):
                continue
            for other in namesakes[_key(mask)][:4]:
                is_alike = other != mask and files.image_size(other) == files.image_size(mask)
                if is_alike and _flatness(other, files) < flatness:
                    yield mask, other


def _key(path: Path) -> str:
    """What the names of a picture and its mask share: their numbers, or else their first word."""
    stem = folded(path.stem)
    return (
        " ".join(re.findall(r"\d{2,}", stem) or re.findall(r"\d", stem))
        or re.split(r"[\W_]", stem)[0]
    )


def _flatness(path: Path, files: Files) -> int:
    """Rate how much a picture looks like a mask: 2 for a few greys, 1 for a few colours, 0 for a
    photo.
    """
    if not path.name.lower().endswith(_LOSSLESS):
        return 0
    values, is_colour = decode_label_map(files.read(path), str(path))
    has_regions = is_flat(values) and 1 < len(np.unique(values[::2, ::2])) <= _MAX_VALUES
    return has_regions * (2 - is_colour)
