"""What each kind of finding means for training: how to say it, and why it matters."""

from __future__ import annotations

from typing import NamedTuple

from inspector.checks import CODES
from inspector.diagnosis.advice import Tool
from inspector.diagnosis.problem import Harm, Remedy


class Rule(NamedTuple):
    sentence: str  # in the form that `agreeing` takes
    why: str
    harm: Harm = Harm.TEACHES_WRONGLY
    remedy: Remedy = "review"  # for the findings that `fix` does not mend
    loses_image: bool = False  # the trainer leaves out the whole image for one of its labels
    fixed_by_writing: str = ""  # how an export mends it, where it does
    task: str = ""  # for what `fix` does not mend, where the advice of `check` would not suit
    tool: Tool | None = None  # for that task; by default Health, if there are pictures to see
    if_fixable: str = ""  # the sentence for the findings that `fix` mends, if it can say more
    weight: float | None = None  # ranks a finding on the whole set, which otherwise counts as 1


_NOT_LEARNED = "A label that is not read is not learned, and its object is taught as background."
_ACCEPT = "Accept or refuse each proposal, with one key."
_MISPLACED = "The labels then lie beside their objects."
_UNOPENED = "Most trainers stop at such a file, and the others leave it out."

# A trainer adds the rules for its findings. A warning without a rule gets its title for a sentence.
RULES: dict[str, Rule] = {
    "missing-image": Rule("# image [file is|files are] missing", _UNOPENED, Harm.STOPS_TRAINING),
    "unreadable-image": Rule("# image [file|files] cannot be read", _UNOPENED, Harm.STOPS_TRAINING),
    "missing-split": Rule(
        "# [split is|splits are] named but not there",
        "A trainer that is told to use it stops before its first epoch.",
        Harm.STOPS_TRAINING,
        fixed_by_writing="Name only the splits that are there.",
    ),
    "bad-keypoints": Rule(
        "# [object has|objects have] the wrong number of keypoints",
        "Poses of unequal length do not fit into one batch.",
        Harm.STOPS_TRAINING,
    ),
    "shared-image": Rule(
        "# [picture has|pictures have] other labels in another split",
        "One set of labels belongs to other pictures, so the score on them means nothing.",
        Harm.SPOILS_SCORE,
    ),
    "truncated-image": Rule(
        "# image [file is|files are] cut off", "Labels on the lost part are taught on blank pixels."
    ),
    "size-mismatch": Rule("# [image is|images are] not of the declared size", _MISPLACED),
    "mask-size-mismatch": Rule("# [mask is|masks are] not of the image's size", _MISPLACED),
    "exif-rotated": Rule(
        "# [image is|images are] turned by an EXIF tag",
        "A loader that ignores the tag, as plain PIL does, puts every label in the wrong place.",
        task="If yours does, train on a fixed copy, whose pictures are upright.",
        tool=Tool.FIX,
    ),
    "relative-coordinates": Rule(
        "# label [file seems|files seem] to hold fractions, where the format has pixels",
        "Every box is then a dot in the corner of its image.",
    ),
    "bad-record": Rule("# [record|records] in the label files cannot be read", _NOT_LEARNED),
    "orphan-annotation": Rule(
        "# [annotation or label file belongs|annotations or label files belong] to no image",
        "The work of labelling is lost, and a renamed image is taught as background.",
    ),
    "ambiguous-image": Rule(
        "# [image shares its|images share their] label file with another picture of that name",
        "The labels fit only one of the two, and a trainer gives them to both.",
    ),
    "ambiguous-rows": Rule(
        "The label files may hold keypoints, and are read as polygons",
        "Every shape is then nonsense.",
    ),
    "ambiguous-boxes": Rule("The boxes may be given by corners or by sizes", _MISPLACED),
    "grouped-shapes": Rule(
        "Some objects are drawn in pieces", "Each piece is taught as an object of its own."
    ),
    "blended-mask": Rule(
        "# [mask has|masks have] blurred edges", "The blended values are read as other classes."
    ),
    "lane-mask-mismatch": Rule(
        "The two lane masks of # [image|images] disagree", "One of them teaches another road."
    ),
    "stale-edit": Rule(
        "# saved [edit no longer applies|edits no longer apply]",
        "What was decided there is not in the labels.",
    ),
    "unknown-class": Rule(
        "# [object has|objects have] a class that is not in the list",
        "A trainer stops at such a label, or leaves it out.",
    ),
    "duplicate-id": Rule(
        "# [id is|ids are] used more than once",
        "A loader that goes by id loses or mixes records.",
        fixed_by_writing="Renumber # repeated [id|ids].",
    ),
    "empty-box": Rule(
        "# [box has|boxes have] no area",
        "Some trainers stop at such a box, and none learns it.",
        task="Check how the coordinates are written, as they seem to be misread.",
    ),
    "bad-polygon": Rule("# [outline is|outlines are] broken", "No mask can be drawn from it."),
    "out-of-bounds": Rule(
        "# [box reaches|boxes reach] past the image's edge",
        "Some loaders refuse such a box, and others teach a centre that is off the object.",
        task="Check the image's size and the form of the coordinates, as either may be misread.",
    ),
    "tiny-box": Rule(
        "# [box is|boxes are] at most one pixel thick",
        "No detector can find such a box, so it only adds noise to the loss and the score.",
        task="Delete or redraw each. They may be real, so nothing deletes them for you.",
    ),
    "duplicate-object": Rule(
        "# [object is|objects are] labelled twice",
        "The model is taught two boxes for one object, and a right prediction leaves one missed.",
        task="The two labels differ a little, so keep the better one of each pair.",
    ),
    "conflicting-classes": Rule(
        "# [object has|objects have] two classes",
        "The model is taught both, and is marked wrong for either.",
    ),
    "duplicate-image": Rule(
        "# [image is a copy|images are copies] of another in the same split",
        "A copy counts twice, and where its labels differ, the two contradict each other.",
        if_fixable="# training [image repeats|images repeat] another, labels and all",
    ),
    "similar-class-names": Rule(
        "# [set of class names differs|sets of class names differ] only in case or spacing",
        "The model is made to tell apart what is probably one class.",
    ),
    "missing-mask": Rule("# [image has|images have] no mask", "Nothing is learned from it."),
    "bad-flip": Rule(
        "The pairs of keypoints for a flip are unsound", "Flipped samples teach left for right."
    ),
    "stray-keypoint": Rule(
        "# [object has|objects have] a keypoint far from the box",
        "The model is pulled towards a point that is not on the object.",
    ),
    "self-crossing-polygon": Rule(
        "# [outline crosses itself|outlines cross themselves]",
        "The mask then has holes or twists that the object lacks.",
    ),
    "blank-image": Rule("# [image is|images are] blank", "A label there is taught on nothing."),
    "unlike-split": Rule(
        "# [split is|splits are] unlike training",
        "The score there may be lower for that difference alone.",
        Harm.SPOILS_SCORE,
        "data",
        task="If the model will meet both kinds of picture, put both into each split.",
        weight=0,
    ),
    "wrong-class": Rule(
        "# [object looks|objects look] like another class",
        "A wrong class teaches the model to confuse the two.",
        task=_ACCEPT,
    ),
    "missing-label": Rule(
        "# [object seems|objects seem] to have no label",
        "An object without a label is taught as background.",
        task=_ACCEPT,
    ),
    "spurious-label": Rule(
        "# [box seems|boxes seem] to lie on nothing",
        "Such a box teaches false alarms.",
        task=_ACCEPT,
    ),
    "bad-box": Rule(
        "# [box seems|boxes seem] loose or shifted",
        "The model learns to place boxes as badly.",
        task=_ACCEPT,
    ),
    "box-mask-mismatch": Rule(
        "# [box does not fit its outline|boxes do not fit their outlines]",
        "The box and the mask then teach different objects.",
    ),
}


def rule_for(code: str) -> Rule:
    return RULES.get(code) or Rule(f"{CODES[code].title}, in # [case|cases]", "")
