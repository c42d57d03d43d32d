"""Where each image goes in an exported folder."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from inspector.datasets.files import folded
from inspector.datasets.writers.job import Job

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^\.')
_LONGEST_STEM = 200  # bytes, which leaves room for a number and a suffix


class Slot(NamedTuple):
    split: str  # "" in a dataset without splits
    stem: str  # unique in its split on any file system, as YOLO pairs files by it
    suffix: str

    def path(self, folder: Path, suffix: str | None = None) -> Path:
        return folder / self.split / f"{self.stem}{suffix or self.suffix}"


def lay_out(job: Job) -> list[Slot]:
    paths, splits = (job.data.images[name].tolist() for name in ("path", "split"))
    if any(splits) and (unassigned := splits.count("")):
        job.note("renamed", f"images without a split go to train ({unassigned:,} of them)")
        splits = [split or "train" for split in splits]
    taken: Counter[tuple[str, str]] = Counter()
    slots = []
    for written, own_split in zip(paths, splits, strict=True):
        path, split = PurePosixPath(written.replace("\\", "/")), _safe(own_split)
        stem = wanted = _safe(path.stem) or "image"
        while taken[split, folded(stem)]:
            taken[split, folded(wanted)] += 1
            stem = f"{wanted}_{taken[split, folded(wanted)]}"
        taken[split, folded(stem)] += 1
        slots.append(Slot(split, stem, _UNSAFE.sub("_", f"x{path.suffix[:16]}")[1:]))
        if stem != path.stem:
            job.note("renamed", f"{written} is {slots[-1].path(Path('images')).as_posix()}")
    return slots


def copy_images(job: Job, slots: list[Slot]) -> None:
    """Byte for byte, so that nothing is compressed twice."""
    for split in {slot.split for slot in slots}:
        (job.folder / "images" / split).mkdir(parents=True, exist_ok=True)
    for index, slot in enumerate(slots):
        if content := job.content(index):
            slot.path(job.folder / "images").write_bytes(content)


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name).encode()[:_LONGEST_STEM].decode(errors="ignore")
