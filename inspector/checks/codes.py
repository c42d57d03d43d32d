"""Every kind of finding: how grave it is, and what to do about it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)  # gravest first


class Code(NamedTuple):
    severity: Severity
    title: str
    advice: str
    other: Literal["image", "object"] | None = None  # the table that a finding's `other` points to
    # What it takes to find it again after an edit: the object's own image, the class list, the
    # whole set's statistics, or the trainer's rules. A finding of statistics is not looked for
    # again, and stands until its object is edited.
    scope: Literal["image", "classes", "statistics", "trainer"] = "image"


CODES: dict[str, Code] = {
    "missing-image": Code(
        "error",
        "Missing image",
        "Name the image folder with --images, restore the file, or remove its record.",
    ),
    "unreadable-image": Code("error", "Unreadable image", "Replace the file or remove its record."),
    "truncated-image": Code("error", "Cut-off image", "Copy or download the file again."),
    "size-mismatch": Code(
        "error",
        "Wrong image size",
        "If the image was resized after labelling, open with --sizes rescale. If only the declared "
        "size is wrong, with --sizes files.",
    ),
    "bad-record": Code("error", "Unreadable record", "Mend the record in the label file."),
    "unknown-class": Code(
        "error",
        "Unknown class",
        "Add the class to the class list, or relabel the object. Until then it is not trained on.",
    ),
    "orphan-annotation": Code(
        "error", "Annotation without an image", "Add the image, or delete the annotation."
    ),
    "duplicate-id": Code(
        "error",
        "Repeated id",
        "Renumber, as `inspector convert` does. Readers that index by id lose a record.",
    ),
    "empty-box": Code(
        "error", "Empty box", "Redraw the box, or drop it with `inspector convert --repair`."
    ),
    "bad-polygon": Code(
        "error", "Broken outline", "Redraw the outline with three or more points, not on one line."
    ),
    "bad-keypoints": Code(
        "error",
        "Wrong number of keypoints",
        "Write an x, a y and a mark for each of the class's points, with 0 0 0 for an absent one.",
    ),
    "mask-size-mismatch": Code(
        "error", "Mask of the wrong size", "Export the mask again at its image's size."
    ),
    "blended-mask": Code(
        "error",
        "Blurred mask",
        "Export the mask again as PNG, and resize it only by nearest neighbour.",
    ),
    "ambiguous-image": Code(
        "error", "Two images for one label file", "Rename or remove the image that is not meant."
    ),
    "lane-mask-mismatch": Code(
        "error",
        "Lane masks disagree",
        "Pair the right files in the list, or redraw the binary mask from the instance mask.",
    ),
    "shared-image": Code(
        "error",
        "One picture, two sets of labels",
        "One split's own pictures may be elsewhere. Put them in a folder named for it.",
    ),
    "ambiguous-rows": Code(
        "error",
        "Polygons or keypoints",
        "If the lines hold keypoints, add kpt_shape to data.yaml.",
    ),
    "missing-split": Code(
        "warning", "Missing split", "Correct the split's path, or take it out of the settings file."
    ),
    "stale-edit": Code(
        "warning",
        "Edit that no longer applies",
        "Look at the image. If the source has been mended, take the line out of the file of edits.",
    ),
    "missing-mask": Code(
        "warning", "Image without a mask", "Add its mask: all zeros, if it shows only background."
    ),
    "bad-flip": Code(
        "warning",
        "Unsound flip_idx",
        "List the number of each keypoint's mirror image. Swapping twice must change nothing.",
    ),
    "stray-keypoint": Code(
        "warning",
        "Keypoint far from its box",
        "Move the point or the box. If the point is absent, give it the mark 0.",
    ),
    "exif-rotated": Code(
        "warning",
        "EXIF turn",
        "Save the image upright. Inspector applies the turn, but loaders that ignore EXIF misplace "
        "every label.",
    ),
    "out-of-bounds": Code(
        "warning",
        "Box past the edge",
        "Clip it with `inspector convert --repair`, which leaves a rotated box whole. If it is far "
        "out, check the image's size and the coordinate convention.",
    ),
    "tiny-box": Code(
        "warning",
        "Box of a pixel",
        "Delete it if it is a stray click, or redraw it. No detector learns from it.",
    ),
    "relative-coordinates": Code(
        "warning",
        "Coordinates from 0 to 1",
        "If they are fractions, open with --relative.",
    ),
    "ambiguous-boxes": Code(
        "warning",
        "Corners or sizes",
        "Look at a few boxes in Browse. To settle it, rename the column to bbox_xyxy, bbox_xywh or "
        "bbox_cxcywh.",
    ),
    "grouped-shapes": Code(
        "warning",
        "One object in pieces",
        "Open with --format labelme-grouped to join them, as LabelMe's instance converters do.",
    ),
    "duplicate-object": Code(
        "warning",
        "Repeated object",
        "Delete one. `inspector convert --repair` drops exact repeats.",
        "object",
    ),
    "conflicting-classes": Code(
        "warning", "One box, two classes", "Keep the right class and delete the other.", "object"
    ),
    "self-crossing-polygon": Code(
        "warning", "Self-crossing outline", "Put the vertices in order around the object."
    ),
    "box-mask-mismatch": Code(
        "warning", "Box off its outline", "Look at the object, and redraw whichever is wrong."
    ),
    "split-leak": Code(
        "warning",
        "Image in two splits",
        "Keep related images in one split, as `inspector split` does. Until then, scores on the "
        "other are too good.",
        "image",
    ),
    "duplicate-image": Code(
        "warning", "Repeated image", "Keep the copy with the better labels.", "image"
    ),
    "blank-image": Code(
        "warning", "Blank image", "Restore the picture, or drop the image.", scope="statistics"
    ),
    "dark-image": Code(
        "warning",
        "Very dark image",
        "Drop it, unless the model will meet such pictures.",
        scope="statistics",
    ),
    "burnt-out-image": Code(
        "warning",
        "Burnt-out image",
        "Drop it, unless the model will meet such pictures.",
        scope="statistics",
    ),
    "blurred-image": Code(
        "warning",
        "Blurred image",
        "Drop it, unless the model will meet such pictures.",
        scope="statistics",
    ),
    "unlike-split": Code(
        "warning",
        "Split unlike training",
        "If that is not meant, train on such images too. Until then, its score mostly measures"
        " that difference.",
        scope="statistics",
    ),
    "wrong-class": Code(
        "warning",
        "Likely wrong class",
        "Look at it in the review on the Health page, where one key accepts the proposed class.",
        scope="statistics",
    ),
    "missing-label": Code(
        "warning",
        "Likely missing label",
        "Look at it in the review on the Health page, where one key adds the proposed box.",
        scope="statistics",
    ),
    "spurious-label": Code(
        "warning",
        "Likely box on nothing",
        "Look at it in the review on the Health page, where one key deletes it.",
        scope="statistics",
    ),
    "bad-box": Code(
        "warning",
        "Likely loose or shifted box",
        "Look at it in the review on the Health page, where one key accepts the proposed box.",
        scope="statistics",
    ),
    "similar-class-names": Code(
        "warning",
        "Look-alike class names",
        "Merge the classes, or give them distinct names.",
        scope="classes",
    ),
    "class-missing-from-split": Code(
        "warning",
        "Class absent from a split",
        "Move some of its images there, or drop the class.",
        scope="classes",
    ),
    "moved-dataset": Code(
        "info",
        "Dataset found elsewhere",
        "If it is the wrong one, open the right one and give the run with --recipe.",
    ),
    "near-duplicate-image": Code(
        "info",
        "Nearly the same image",
        "Keep one, unless the copies are meant, as video frames and augmented exports are.",
        "image",
    ),
    "shared-background": Code(
        "info",
        "One background in several splits",
        "Nothing, if the model will work in this same place. To test it on others, group by "
        "background when you split.",
    ),
    "odd-image": Code(
        "info",
        "Odd image",
        "Drop it if the model will never meet its like. Otherwise add more of its kind.",
        scope="statistics",
    ),
    "confused-classes": Code(
        "info",
        "Classes that are not kept apart",
        "Compare their objects in Browse. Agree on a rule and relabel them, or merge the classes.",
        scope="statistics",
    ),
    "left-out": Code("info", "Left out of a split", "Nothing. It would have spoilt the scores."),
    "fixed": Code("info", "Changed by a fix", "Nothing. It is listed for the record."),
    "size-outlier": Code(
        "info", "Unusual size", "Look for a stray click or a wrong class.", scope="statistics"
    ),
    "aspect-outlier": Code(
        "info", "Unusual shape", "Look for a slipped corner or a wrong class.", scope="statistics"
    ),
    "unused-record": Code(
        "info", "Record of another kind", "Nothing, unless it was meant to be an object."
    ),
    "rare-class": Code(
        "info",
        "Rare class",
        "Label more of its objects, or merge it into a like class.",
        scope="classes",
    ),
    "unused-class": Code(
        "info",
        "Unused class",
        "Label some examples, or take it off the class list.",
        scope="classes",
    ),
}


def add_codes(codes: Mapping[str, Code]) -> None:
    """Make a trainer's kinds of finding known. Each goes after the others of its severity."""
    ordered = sorted(
        [*CODES.items(), *codes.items()], key=lambda item: SEVERITIES.index(item[1].severity)
    )
    CODES.clear()
    CODES.update(ordered)
