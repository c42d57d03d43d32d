"""Runs an audit: fetches samples, finds their sources, compares labels, and gives a verdict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from inspector.common.arguments import require, whole
from inspector.common.errors import InspectorError
from inspector.common.parallel import Progress, require_callbacks, staged
from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.loader_audit.behaviour import behaviour_of
from inspector.loader_audit.codes import FAULTS, Fault, share_of
from inspector.loader_audit.faults.boxes import fits_the_other_way, in_best_format, misaligned_boxes
from inspector.loader_audit.faults.classes import (
    background_faults,
    check_classes,
    describe_numbering,
)
from inspector.loader_audit.faults.keypoints import fit_poses, keypoint_faults
from inspector.loader_audit.faults.masks import fit_masks, mask_faults
from inspector.loader_audit.faults.pictures import channel_faults, split_faults
from inspector.loader_audit.faults.pixels import pixel_faults
from inspector.loader_audit.faults.presence import missing_objects, phantom_objects
from inspector.loader_audit.faults.repetition import Repetition
from inspector.loader_audit.items.fetching import Feed, Fetched
from inspector.loader_audit.items.served import BOX_FORMATS, BoxFormat
from inspector.loader_audit.matching.pairing import Placed
from inspector.loader_audit.matching.search import Search
from inspector.loader_audit.record import (
    MAX_SAMPLES,
    AuditRecord,
    FaultRecord,
    SampleRecord,
    Verdict,
)
from inspector.loader_audit.recording import Recorder, unplaced
from inspector.loader_audit.result import Audit
from inspector.registration.sources import Sources

MAX_PICTURED = 100  # only this many of the worst samples keep their pictures

_READ_AGAIN = 20  # samples that are read twice, to see whether labels change in place
_IN_PLACE = {
    "misaligned-boxes": "the boxes no longer lie on their objects",
    "misaligned-masks": "the masks no longer lie on their objects",
    "misaligned-keypoints": "the keypoints no longer lie on their objects",
    "unswapped-keypoints": "the keypoints have left and right confused",
    "wrong-class": "the classes have other labels than the first time",
}
# A misplaced box may leave the picture or land on another object, and so look like another fault.
# Alongside misplaced boxes, a fault therefore needs this many samples, and these shares of the
# aligned samples and of all samples.
_MIN_ALONGSIDE, _OF_THE_ALIGNED, _OF_ALL = 3, 0.3, 0.12
_MIN_PLACED_SHARE = 1 / 3  # share of the samples that must be placed to call a loader sound
_MIN_PLACED = 8  # below that share, faults are reported only from this many placed samples
# Labels changed in place if the second reading has this many times the first one's rate of faults,
# in at least this many samples.
_ABOVE_CHANCE, _MIN_CHANGED = 4, 3


def audit(
    samples: Any,
    data: Dataset,
    read: Callable[[Any], Any] | None = None,
    box_format: BoxFormat = "xyxy",
    count: int = 64,
    *,
    progress: Progress | None = None,
) -> Audit:
    """Check that a loader's labels lie on its pixels. The result is true if they do.

    Args:
        samples: Your own Dataset or DataLoader: anything indexable or iterable.
        data: The dataset that it reads.
        read: Turns an item of an unknown form into a dict with `image`, `boxes`, and perhaps
            `labels`, `masks`, `keypoints` and `path`.
        box_format: xyxy, xywh or cxcywh, with an `n` at the end for fractions. Items that state
            their own need none.
        count: How many samples to look at.
        progress: Called with the percentage done, and 100.

    Example:
        data = inspector.open_dataset("coco/annotations/instances_val2017.json")
        assert inspector.audit(my_dataset, data, box_format="xywh")
    """
    require(data, Dataset, "what `open_dataset` gives as `data`")
    require_callbacks(read=read, progress=progress)
    if box_format not in BOX_FORMATS:
        raise InspectorError(
            f"there is no box format {box_format!r}; choose from {listed(BOX_FORMATS)}"
        )
    feed = Feed(samples, read)
    fetched = feed.take(whole("count", count, 1, MAX_SAMPLES))
    if not fetched or not len(data):
        raise InspectorError(
            f"the {'dataset has no image' if fetched else 'loader gave no sample'}"
        )
    sources = Sources(data, staged(progress, 0, 0.5))
    search = Search(sources, feed)
    placed = _placed(search, fetched, box_format, staged(progress, 0.5, 1))
    if is_other_way := fits_the_other_way(placed):
        fetched = _read_the_other_way(fetched)
        placed = _placed(search, fetched, box_format)
    placed, box_format, faults = in_best_format(placed, box_format)
    placed = _looked_at_again(search, fetched, placed)
    label_faults, recorder = _compare(placed, sources)
    faults += label_faults + background_faults(placed, box_format)
    faults += split_faults(placed) + channel_faults(placed, sources)

    again = feed.again(fetched[:: len(fetched) // _READ_AGAIN or 1][:_READ_AGAIN]) if placed else []
    again = _read_the_other_way(again) if is_other_way else again
    later = _looked_at_again(search, again, _placed(search, again, box_format))
    faults += Repetition(feed, fetched, placed, search.find).faults()
    if spoilt := _changed_in_place(placed, later, faults, recorder):
        faults.append(spoilt)  # the record shows these samples as they were the second time
        placed = [one for one in placed if one.number not in spoilt.samples]
        placed += [one for one in later if one.number in spoilt.samples]
        recorder = _compare(placed, sources)[1]
    return Audit(_record(fetched, placed, faults, recorder, box_format))


def _placed(
    search: Search, fetched: Sequence[Fetched], format: BoxFormat, progress: Progress | None = None
) -> list[Placed]:
    """Place the samples on their sources, with boxes read in `format`. The rest are left out."""
    return [
        Placed.of(search.data, one.number, one.served, located, one.served.boxes(format))
        for one, located in zip(fetched, search.find_all(fetched, progress), strict=True)
        if located.parts
    ]


def _read_the_other_way(fetched: Sequence[Fetched]) -> list[Fetched]:
    return [one._replace(served=one.served.other or one.served) for one in fetched]


def _looked_at_again(
    search: Search, fetched: Sequence[Fetched], placed: Sequence[Placed]
) -> list[Placed]:
    by_number = {one.number: one for one in fetched}
    return [search.second_look(by_number[one.number], one) for one in placed]


def _changed_in_place(
    first: Sequence[Placed], later: Sequence[Placed], known: Sequence[Fault], recorder: Recorder
) -> Fault | None:
    """Find labels that are right only the first time that the loader serves them."""
    faults, second = _compare(later, recorder.sources)
    before, after = recorder.classes.numbering, second.classes.numbering
    shared = before.keys() & after.keys()
    if 2 * sum(before[name] != after[name] for name in shared) > len(shared):
        faults.append(Fault("wrong-class", "", {one.number: 1.0 for one in later}))
    # Some samples seem misaligned by chance in any reading, as when a faint image is mixed in.
    chance = sum(one.is_misaligned for one in first) / max(len(first), 1)
    for fault in faults:
        is_new = fault.code not in {old.code for old in known}
        is_common = len(fault.samples) >= max(
            _ABOVE_CHANCE * chance * len(later), min(_MIN_CHANGED, len(later) / 2)
        )
        if fault.code in _IN_PLACE and is_new and is_common:
            return fault._replace(
                message=f"In {share_of(len(fault.samples), len(later))} that were read a second"
                f" time, {_IN_PLACE[fault.code]}, so they are wrong from the second epoch. The"
                " loader changes its stored labels in place; copy them before they are transformed."
            )
    return None


def _compare(placed: Sequence[Placed], sources: Sources) -> tuple[list[Fault], Recorder]:
    masks = {one.number: fit for one in placed if (fit := fit_masks(one))}
    poses = {one.number: pose for one in placed if (pose := fit_poses(one))}
    classes = check_classes(placed)
    missing_faults, missing = missing_objects(placed)
    phantom_faults, phantoms = phantom_objects(placed)
    faults = misaligned_boxes(placed)
    others = [*classes.faults, *missing_faults, *phantom_faults]
    if faults:
        aligned = sum(not one.is_misaligned for one in placed)
        least = max(_MIN_ALONGSIDE, _OF_THE_ALIGNED * aligned, _OF_ALL * len(placed))
        others = [fault for fault in others if len(fault.samples) >= least]
    faults += others + mask_faults([*masks.values()]) + keypoint_faults([*poses.values()])
    return faults, Recorder(sources, classes, missing, phantoms, masks, poses)


def _record(
    fetched: Sequence[Fetched],
    placed: Sequence[Placed],
    faults: list[Fault],
    recorder: Recorder,
    box_format: BoxFormat,
) -> AuditRecord:
    are_few = len(placed) < _MIN_PLACED_SHARE * len(fetched)
    if are_few and len(placed) < _MIN_PLACED:
        faults = []
    faults += pixel_faults([(one.number, one.served) for one in fetched])
    faults.sort(key=lambda fault: list(FAULTS).index(fault.code))
    serious = [fault for fault in faults if FAULTS[fault.code].severity != "info"]
    by_number = {one.number: one for one in placed}

    def badness(one: Fetched) -> tuple[Any, ...]:
        found = by_number.get(one.number)
        is_example = bool(serious) and any(fault.clearest == one.number for fault in faults)
        clarity = [fault.samples.get(one.number, -1) for fault in serious]
        return is_example, clarity, bool(found and found.is_misaligned), found is None

    samples = []
    for rank, one in enumerate(sorted(fetched, key=badness, reverse=True)):
        if found := by_number.get(one.number):
            samples.append(recorder.placed(found, rank < MAX_PICTURED))
        else:
            corners = one.served.boxes(box_format)
            samples.append(unplaced(one.number, one.served, corners, rank < MAX_PICTURED))
    behaviour, numbering = behaviour_of(placed), recorder.classes.numbering
    if any(one.served.numbers is not None for one in placed):
        behaviour["Box format"] = box_format
    if numbering:
        behaviour["Classes"] = describe_numbering(recorder.sources.data, numbering)[:4096]
    verdict, headline = _conclusion(samples, serious, are_few)
    return AuditRecord(
        verdict=verdict,
        headline=headline,
        faults=[
            FaultRecord(
                fault.code,
                fault.message[:4096],
                sorted(fault.samples, key=lambda number: -fault.samples[number]),
                fault.objects.get(fault.clearest),
            )
            for fault in faults
        ],
        behaviour=behaviour,
        numbering=numbering,
        samples=samples,
    )


def _conclusion(
    samples: Sequence[SampleRecord], serious: Sequence[Fault], are_few: bool
) -> tuple[Verdict, str]:
    placed = [sample for sample in samples if sample.sources]
    found = f"{share_of(len(placed), len(samples))} could be placed"
    if serious:
        titles = list(dict.fromkeys(FAULTS[fault.code].title.lower() for fault in serious))
        return "faulty", f"The loader has {counted(len(serious), 'fault')}: {listed(titles)}."
    if are_few:
        found = f"only {found}" if placed else "no sample could be placed"
        return "cannot tell", (
            f"Cannot tell: {found} on the dataset's images. Check that the loader reads this"
            " dataset, and look at the samples: a blank, bent or blended picture cannot be placed."
        )
    statuses = [{one.status for one in sample.objects} for sample in placed]
    if not any("matched" in seen for seen in statuses):
        return "cannot tell", (
            f"Cannot tell: {found}, but no label could be compared. Pass a function as `read`"
            " that gives each item's `boxes`, `masks` or `keypoints`."
        )
    matched = sum(one.status == "matched" for sample in placed for one in sample.objects)
    labels, among = counted(matched, "object"), counted(len(placed), "sample")
    headline = f"No fault found: the labels of {labels} in {among} lie where the pixels do."
    if odd := sum("misaligned" in seen for seen in statuses):
        headline += f" Some do not in {counted(odd, 'sample')}, which is too few to name a cause."
    if left := len(samples) - len(placed):
        headline += f" {counted(left, 'more sample')} could not be placed."
    return "sound", headline
