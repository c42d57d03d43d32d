"""Works out which class each value or colour in a dataset's masks stands for."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from inspector.common.errors import DatasetError
from inspector.datasets.formats.yolo.layout import YoloConfig
from inspector.datasets.read.reading import Reading, is_number
from inspector.structures.arrays import Array
from inspector.structures.masks import VOID, voc_palette

MOST_VALUES = 1000  # in one mask
COLOUR = 2**24  # added to a colour of no class, to keep it apart from class values

_GREY = 0x010101  # times a grey level, it gives that grey as a colour
_NAME_FILES = ("classes.txt", "class_names.txt", "labels.txt", "labelmap.txt", "_classes.csv")
_BACKGROUND = re.compile(
    r"[\W_]*(?:back_?ground|bg|unlabell?ed|unknown|void|none|nothing|ignored?|others?|empty"
    r"|no[\W_].*|non[\W_].*|0|背景|фон|fond|fondo|hintergrund)[\W_]*",
    re.IGNORECASE,
)
_COLOURED = re.compile(r"(.+?):(\d{1,3}),(\d{1,3}),(\d{1,3}):.*")  # CVAT's labelmap.txt
_NUMBERED = re.compile(r"(\d{1,5})\s*[,:\t]\s*(.+)")
_VOC_CLASSES = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse"
    " motorbike person pottedplant sheep sofa train tvmonitor"
)


class Legend:
    """The name of each mask value, from a class list or from Ultralytics' `data.yaml`."""

    def __init__(self, reading: Reading, masks: list[Path]) -> None:
        self._reading = reading
        self.names: dict[int, str] = {}
        self._colours: dict[int, int] = {}  # the value of each 0xRRGGBB
        self._mapping: dict[int, int] = {}
        self.is_from_cvat = False
        near = [folder for folder in masks[0].parents[:3] if folder.is_relative_to(reading.top)]
        near += [reading.top, *reading.enclosing_folders()]
        if config := YoloConfig.nearby(reading, near):
            self.names = config.names()
            written = config.other_keys().get("label_mapping")
            self._mapping = {
                int(float(old)): int(float(new)) if is_number(str(new)) else VOID
                for old, new in (written.items() if isinstance(written, dict) else ())
                if is_number(old)
            }
        if not self.names:
            self._read_list(near)
        if not self.names and any(re.fullmatch(r"VOC20\d\d", folder.name) for folder in near):
            self.names = dict(enumerate(_VOC_CLASSES.split()))
        self.names = dict(enumerate(reading.request.class_names or ())) or self.names
        self.is_listed = bool(self.names)

    @property
    def background(self) -> str:
        """The name of value 0, or "" if that is a class like any other."""
        name = self.names.get(0, "background")
        return name if _BACKGROUND.fullmatch(name) else ""

    def values(self, stored: Array, is_colour: bool, name: str) -> Array:
        """Convert a mask's stored numbers, or its 0xRRGGBB colours, to (H, W) class values."""
        if not is_colour and self._are_colours(stored):
            stored, is_colour = stored.astype(np.int32) * _GREY, True
        if not is_colour and not self._mapping:
            return stored
        present, positions = np.unique(stored, return_inverse=True)
        if len(present) > MOST_VALUES:
            raise DatasetError(
                f"{name} has {len(present):,} colours, over the limit of {MOST_VALUES:,}: it is a"
                " picture, or a mask that was saved as JPEG or resized with blending"
            )
        present_values = present.tolist()
        if is_colour:
            present_values = self._values_of_colours(
                present_values, np.bincount(positions.ravel()) / stored.size
            )
        return np.array([self._mapping.get(value, value) for value in present_values], np.int32)[
            positions
        ]

    def _are_colours(self, stored: Array) -> bool:
        """Whether a grey mask is really a colour mask that happens to hold only grey or white
        classes.
        """
        if self._colours and not self.is_listed:  # the set's other masks have shown colours
            return True
        if not any(colour and colour % _GREY == 0 for colour in self._colours):
            return False
        present = np.unique(stored).tolist()
        is_listed = [value * _GREY in self._colours for value in present if value]
        is_index = [value in self.names for value in present if value]
        return any(is_listed) and (all(is_listed) or not any(is_index))

    def _values_of_colours(self, colours: list[int], shares: Array) -> list[int]:
        """The class value of each colour. `shares` are the parts of the mask that they cover.

        If no list gives colours, they are matched with VOC's palette, or else each becomes a new
        class.
        """
        if not self._colours:
            palette = (voc_palette().astype(int) @ [1 << 16, 1 << 8, 1]).tolist()
            known = {colour: value for value, colour in enumerate(palette)}
            if self.is_listed and known.keys() >= set(colours):
                return [known[colour] for colour in colours]
            self._colours, self.names, self.is_listed = {0: 0}, {0: "background"}, False
        for colour, share in zip(colours, shares, strict=True):
            is_a_class = not self.is_listed and (len(colours) <= 32 or share > 0.005)
            if colour not in self._colours and is_a_class and len(self.names) < VOID:
                self._colours[colour] = len(self.names)
                self.names[len(self.names)] = f"#{colour:06x}"
        # A colour that is on no list keeps its number, above those of all classes.
        return [self._colours.get(colour, COLOUR + colour) for colour in colours]

    def _read_list(self, folders: list[Path]) -> None:
        files = self._reading.files
        found = (
            folder / name
            for folder in folders
            for wanted in _NAME_FILES
            for name in files.names(folder, (wanted,))
        )
        file = next(found, None)
        lines = [line for _, line in self._reading.lines(file)] if file else []
        lines = [line for line in lines if not line.startswith(("# ", "Pixel Value", "__ignore__"))]
        coloured = [match for line in lines if (match := _COLOURED.fullmatch(line))]
        numbered = [match for line in lines if (match := _NUMBERED.fullmatch(line))]
        if coloured:
            self.is_from_cvat = True
            # The background is value 0 wherever it is listed, and the others keep their order.
            if backgrounds := [match for match in coloured if _is_background(match)]:
                first = min(backgrounds, key=lambda match: match[1] != "background")
                coloured.sort(key=lambda match: match is not first)
            for value, match in enumerate(coloured):
                red, green, blue = map(int, match.groups()[1:])
                self._colours.setdefault(red << 16 | green << 8 | blue, value)
                self.names[value] = match[1]
        elif len(numbered) == len(lines):
            self.names = {int(match[1]): match[2] for match in numbered}
        else:
            self.names = dict(enumerate(lines))


def _is_background(line: re.Match[str]) -> bool:
    """Whether a line of CVAT's label map is the background.

    A name such as `no_helmet` must be black.
    """
    is_black = not any(map(int, line.groups()[1:]))
    return line[1].lower() == "background" or (is_black and bool(_BACKGROUND.fullmatch(line[1])))
