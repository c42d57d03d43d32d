"""Tells which pictures in a folder are masks, and which image each mask belongs to."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from inspector.common.errors import DatasetError
from inspector.datasets.files import FOLDERS, Files, folded
from inspector.datasets.read.locating import IMAGE_FOLDERS, is_split, split_named
from inspector.datasets.read.pairing import stem_of
from inspector.datasets.read.reading import Reading
from inspector.structures.images import IMAGE_SUFFIXES, is_label_map

INSTANCE_FOLDER = "SegmentationObject"

_MASK_FOLDER = re.compile(
    r"(?:^|[\W_]|train|val|test)"
    r"(?:masks?|annot(?:ation)?s?|anns?|labels?|gts?|gtfine|ground_?truths?|seg|trimaps"
    r"|segmentations?(?:class(?:aug|png|raw)?|object(?:png)?)?)(?:$|[\W_\d])"
)
_BEFORE_MASKS = re.compile(r"(?<=[a-z])(?=Masks?$)")  # as in PedMasks
_NEITHER = re.compile(r"panoptic|visuali[sz]|overlay|preview|(?<![a-z])vis?z?(?![a-z])")
_MASK_END = re.compile(
    r"[_.-](?:mask|seg|segmentation|labels?|gt|l|gtfine_label(?:train)?ids)$", re.IGNORECASE
)
_IMAGE_END = re.compile(r"_(?:leftimg8bit|sat|img|image|rgb)$")


def find(top: Path, files: Files) -> list[Path]:
    """The masks in a dataset's folder, or in a folder of masks that was opened itself."""
    masks: list[Path] = []
    stems: set[str] = set()
    for folder in files.walk(top):
        names = files.names(folder, IMAGE_SUFFIXES)
        if not names or _NEITHER.search(folder.name.lower()):
            continue
        is_named = holds_masks(folder, top)
        if is_named and (not _is_top(folder, top) or looks_like_a_mask(files, folder / names[0])):
            masks += [folder / name for name in names]
        else:
            masks += _beside_their_images(files, folder, names)
            stems.update(map(stem_of, names))
    # A folder such as `with_mask/` holds photos. They match no other picture's name.
    if masks and stems.isdisjoint(_MASK_END.sub("", stem_of(path.name)) for path in masks):
        masks = masks if looks_like_a_mask(files, masks[0]) else []
    classes = [path for path in masks if not path.parent.name.startswith(INSTANCE_FOLDER)]
    return classes or masks


def holds_masks(folder: Path, top: Path) -> bool:
    """Whether a folder holds masks, by its name or that of one around it, as in `masks/train`."""
    if _is_top(folder, top):  # which may be the masks' own folder
        folder_name = top.parent.name if is_split(top.name) else top.name
        return bool(_MASK_FOLDER.fullmatch(folder_name.lower()))
    for written in reversed(folder.relative_to(top).parts):
        name = _BEFORE_MASKS.sub("_", written).lower()
        if _MASK_FOLDER.search(name) or name in map(str.lower, IMAGE_FOLDERS):
            return bool(_MASK_FOLDER.search(name))
    return False


def _is_top(folder: Path, top: Path) -> bool:
    """Whether `folder` is `top`, or one of its split folders such as `top/train`."""
    return all(map(is_split, folder.relative_to(top).parts))


class MaskPairing:
    """Finds each image's mask. Splits reuse file names, so the nearest folder wins."""

    def __init__(self, reading: Reading, masks: list[Path]) -> None:
        self._reading = reading
        self._masks = set(masks)
        self._images: dict[Path, dict[str, str]] = {}  # each folder's file names, by stem
        self._homes: dict[str, list[Path]] = defaultdict(list)
        for folder in self._image_folders():
            names = reading.files.names(folder, IMAGE_SUFFIXES)
            image_names = [name for name in names if folder / name not in self._masks]
            self._images[folder] = {_IMAGE_END.sub("", stem_of(name)): name for name in image_names}
            self._images[folder] |= {stem_of(name): name for name in image_names}
            for stem in self._images[folder]:
                self._homes[stem].append(folder)
        self._nearest: dict[tuple[Path, Path], Path | None] = {}
        self.mask_of: dict[Path, Path] = {}
        self.orphans: list[Path] = []
        # Where an image has several, such as Cityscapes' two numberings, the last by name counts.
        for mask in masks:
            if image := self._image_of(mask):
                self.mask_of[image] = mask
            else:
                self.orphans.append(mask)

    def images(self) -> Iterator[Path]:
        """Every image of the folders in which some image has a mask."""
        for folder in sorted({image.parent for image in self.mask_of}):
            names = self._reading.files.names(folder, IMAGE_SUFFIXES)
            yield from (folder / name for name in names if folder / name not in self._masks)

    def _image_folders(self) -> Iterator[Path]:
        files, top = self._reading.files, self._reading.top
        if self._reading.request.images:
            yield from files.walk(self._reading.request.images)
            return
        tops = [top]
        if holds_masks(top, top) and _is_top(min(self._masks).parent, top):
            above = top.parents[is_split(top.name)]
            names = set(IMAGE_FOLDERS).intersection(files.names(above, FOLDERS))
            tops = [above / name for name in sorted(names)]
        for start in tops:
            for folder in files.walk(start):
                is_other = _is_top(folder, start) or not holds_masks(folder, start)
                if is_other and not _NEITHER.search(folder.name.lower()):
                    yield folder

    def _image_of(self, mask: Path) -> Path | None:
        whole = stem_of(mask.name)
        for stem in whole, _MASK_END.sub("", whole), whole.removeprefix("mask_"):
            if not (homes := self._homes.get(stem)):
                continue
            key = mask.parent, homes[0]  # so that a thousand sequences are compared once each
            if stem not in self._images.get(self._nearest.get(key) or mask, ()):
                self._nearest[key] = self._nearest_of(homes, mask.parent)
            if home := self._nearest[key]:
                return home / self._images[home][stem]
        return None

    def _nearest_of(self, homes: list[Path], folder: Path) -> Path | None:
        split_of = self._reading.split_of
        split = split_of(folder) or split_named(folder.name)
        return min(
            (home for home in homes if not split or split_of(home) in ("", split)),
            key=lambda home: (
                len(set(home.parts) ^ set(folder.parts)),
                home.name not in IMAGE_FOLDERS,
            ),
            default=None,
        )


def _beside_their_images(files: Files, folder: Path, names: list[str]) -> list[Path]:
    """Find the masks that share a folder with their images.

    `a_mask.png` beside `a.jpg` is one. So is `a.png`, if it is grey or has a palette.
    """
    if not (pngs := [name for name in names if name.lower().endswith(".png")]):
        return []
    stems = {_IMAGE_END.sub("", stem_of(name)) for name in names}
    named = [n for n in pngs if _MASK_END.search(s := stem_of(n)) and _MASK_END.sub("", s) in stems]
    others = {stem_of(name) for name in names if not name.lower().endswith(".png")}
    found = named or [name for name in pngs if stem_of(name) in others]
    is_plain = bool(named) and "mask" in folded(named[0])[-8:]
    if is_plain or all(looks_like_a_mask(files, folder / name) for name in found[:3]):
        return [folder / name for name in found]
    return []


def looks_like_a_mask(files: Files, path: Path) -> bool:
    try:
        return is_label_map(files.read(path))
    except DatasetError:
        return False
