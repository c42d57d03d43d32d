"""One pass over a dataset's image files: their faults, their appearance, and the copies among them.

The pass is slow, and `check`, `split`, `fix` and `report` all need it, so its result is cached for
as long as the files stay as they are. After an edit, only the links of the edited images are
judged again.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import closing, suppress

import msgspec
import numpy as np

from inspector.checks.duplicates.copies import Link, Match, PairComparison, Tie
from inspector.checks.duplicates.search import CopySearch, judged
from inspector.checks.finding import Finding
from inspector.checks.images.appearance import Appearance
from inspector.checks.images.files import examine_pictures
from inspector.common.disk_cache import DiskCache
from inspector.common.parallel import Progress, map_chunks, ranges, staged
from inspector.datasets import Dataset
from inspector.registration.sources import files_stamp

PICTURES_A_CHUNK = 32

_VERSION = 1  # raise it when a check of the files, or the search for copies, finds other things
_SURVEYS = DiskCache("pictures", ".msgpack", max_entries=64, max_bytes=2**30)
_READING = 0.6  # the usual share of the time that goes into reading, before the search
# The files with these faults are read again each time. A failure to read may pass, and the advice
# for a wrong size depends on the labels.
_NEVER_CACHED = {"missing-image", "unreadable-image", "truncated-image", "size-mismatch"}


class Survey(msgspec.Struct):
    """What the image files show. Each dict has the rows of the images that could be read."""

    findings: list[Finding] = []
    appearances: dict[int, Appearance] = {}
    digests: dict[int, bytes] = {}  # of the files' bytes
    matches: list[tuple[Match, Link]] = []
    label_digests: dict[int, bytes] = {}  # of the matched images, when their links were judged

    def links(self, data: Dataset) -> list[Link]:
        """One link for each related pair, the closest ties first."""
        links = [*self._repeats(data), *(link for _, link in self.matches)]
        closest = {link[:2]: link for link in sorted(links, key=lambda link: -link.tie)}
        return sorted(closest.values(), key=lambda link: (link.tie, link.earlier, link.later))

    def _repeats(self, data: Dataset) -> Iterator[Link]:
        """Link the files with the same bytes. Images that were not read are compared by path."""
        paths = data.images["path"].tolist()
        firsts: dict[bytes | str, int] = {}
        for image, path in enumerate(paths):
            if (first := firsts.setdefault(self.digests.get(image, path), image)) != image:
                is_one_file = path == paths[first]
                relation = "is listed before, as" if is_one_file else "has the same bytes as"
                yield Link(first, image, relation, Tie.SAME_FILE)


def survey_pictures(
    data: Dataset, executor: Executor | None = None, progress: Progress | None = None
) -> Survey:
    """Read every image file, or take what an earlier pass found in the same files."""
    key = f"{_VERSION}-{files_stamp(data)}"
    cached = _load(key, data)
    survey = cached or _read(data, executor, progress)
    images = {image for match, _ in survey.matches for image in match[:2]}
    labels = {image: _label_digest(data, image) for image in images}
    if cached and cached.label_digests == labels:
        return cached
    if cached:
        edited = {image for image in images if labels[image] != cached.label_digests[image]}
        stale = [at for at, (match, _) in enumerate(survey.matches) if edited & {*match[:2]}]
        again = judged(PairComparison(data), [survey.matches[at][0] for at in stale], progress)
        for position, found in zip(stale, again, strict=True):
            survey.matches[position] = found
    survey.label_digests = labels
    with suppress(OSError), _SURVEYS.storing(key) as file:  # a full cache only costs time
        file.write(msgspec.msgpack.encode(survey))
    return survey


def _read(data: Dataset, executor: Executor | None, progress: Progress | None) -> Survey:
    survey, search = Survey(), CopySearch(data)
    chunks, reading = ranges(len(data), PICTURES_A_CHUNK), staged(progress, 0, _READING)
    with closing(map_chunks(examine_pictures, data, chunks, executor)) as results:
        for chunk, (findings, likenesses) in zip(chunks, results, strict=True):
            survey.findings += findings
            for likeness in likenesses:
                search.add(likeness)
                survey.appearances[likeness.image] = likeness.appearance
                survey.digests[likeness.image] = likeness.digest
            reading(chunk.stop, len(data))
    survey.matches = search.matches(staged(progress, _READING, 1))
    return survey


def _load(key: str, data: Dataset) -> Survey | None:
    try:
        survey = msgspec.msgpack.decode(_SURVEYS.path(key).read_bytes(), type=Survey)
    except (OSError, msgspec.DecodeError):
        return None
    _SURVEYS.mark_used(key)
    faulty = {finding.image for finding in survey.findings if finding.code in _NEVER_CACHED}
    findings, likenesses = examine_pictures(data, sorted(faulty))
    if {likeness.image for likeness in likenesses} != faulty & survey.digests.keys():
        return None
    survey.findings = [found for found in survey.findings if found.image not in faulty] + findings
    return survey


def _label_digest(data: Dataset, image: int) -> bytes:
    rows, _ = data.rows_of(np.array([image]))
    content = data.boxes[rows].tobytes() + data.classes[rows].tobytes()
    return hashlib.blake2b(content, digest_size=8).digest()
