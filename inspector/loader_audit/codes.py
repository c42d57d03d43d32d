"""Every kind of fault that an audit names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from inspector.checks import Severity


class FaultKind(NamedTuple):
    severity: Severity
    title: str


FAULTS = {
    "scrambled-pixels": FaultKind("error", "Pixels scrambled"),
    "wrong-pixel-range": FaultKind("error", "Pixels in the wrong range"),
    "wrong-box-format": FaultKind("error", "Boxes in another format"),
    "misaligned-boxes": FaultKind("error", "Boxes off their objects"),
    "misaligned-masks": FaultKind("error", "Masks off their objects"),
    "misaligned-keypoints": FaultKind("error", "Keypoints off their objects"),
    "unswapped-keypoints": FaultKind("error", "Left and right confused"),
    "wrong-class": FaultKind("error", "Wrong classes"),
    "background-class": FaultKind("warning", "A class taken for background"),
    "missing-object": FaultKind("warning", "Objects left out"),
    "phantom-object": FaultKind("warning", "Boxes without an object"),
    "wrong-split": FaultKind("warning", "Splits mixed"),
    "repeated-augmentation": FaultKind("warning", "Augmentation repeats"),
    "swapped-channels": FaultKind("info", "Channels in BGR order"),
}


class Fault(NamedTuple):
    """One mistake of a loader, and the samples that show it."""

    code: str
    message: str
    samples: Mapping[int, float]  # how clearly each sample shows it, by the sample's number
    objects: Mapping[int, int] = {}  # the row of the clearest object, for some of the samples

    @property
    def clearest(self) -> int:
        return max(self.samples, key=self.samples.__getitem__)


def share_of(part: int, whole: int, noun: str = "sample") -> str:
    """Put a share into words, such as "3 of 64 samples" or "all 64 samples"."""
    if whole == 1:
        return f"the one {noun}"
    return f"all {whole:,} {noun}s" if part == whole else f"{part:,} of {whole:,} {noun}s"
