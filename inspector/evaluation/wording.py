"""Puts an evaluation into sentences and text tables, for the command, the page and the report."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from inspector.common.text import counted, listed
from inspector.datasets.files import base_name
from inspector.evaluation import matching, recall, suspects
from inspector.evaluation.costs import CLASS_AND_BOX
from inspector.evaluation.evaluation import Evaluation
from inspector.evaluation.remedy import Remedy, missed_and_undertrained
from inspector.evaluation.traits import MAX_PICTURES
from inspector.pipeline.splits import is_held_out
from inspector.recipe_coverage.grading import RARELY
from inspector.recipe_coverage.wording import NO_VALUE

TITLES = {
    matching.FOUND: "Found",
    matching.WRONG_CLASS: "Wrong class",
    matching.MISPLACED: "Misplaced",
    matching.MISSED: "Missed",
    matching.IGNORED: "Ignored",
    matching.RIGHT: "Right",
    matching.DUPLICATE: "Duplicate",
    matching.ON_NOTHING: "On nothing",
    matching.LOW_SCORE: "Under the threshold",
    suspects.MISSING: "Missing label",
    suspects.BAD_BOX: "Bad box",
    suspects.SPURIOUS: "Spurious label",
}
ERROR_TITLES = {
    matching.WRONG_CLASS: "Wrong class",
    matching.MISPLACED: "Poor box",
    CLASS_AND_BOX: "Wrong class and poor box",
    matching.DUPLICATE: "Duplicate",
    matching.ON_NOTHING: "Background",
    matching.MISSED: "Miss",
}
COSTS_NOTE = "A cost is how far AP50 would rise without that error. Predictions of any score count."

_SHOWN = "AP", "AP50", "AP75", "APs", "APm", "APl", "AR100"
_GEOMETRIES = {"": "boxes", "keypoint_": "keypoints"}


def share(value: float) -> str:
    """Format a share as a percentage, which reads 0% or 100% only if it is exactly that."""
    if math.isnan(value) or value < 0:
        return NO_VALUE
    return f"{value if value in (0, 1) else min(max(value, 0.01), 0.99):.0%}"


def headline(result: Evaluation) -> list[str]:
    """The evaluation's conclusions, the main one first.

    Show the predictions' `notes` before them.
    """
    counts = result.objects["status"].value_counts()
    total, found = int(counts.sum() - counts[matching.IGNORED]), int(counts[matching.FOUND])
    if not total:
        return ["These images have no labelled object to find."]
    faults = {
        matching.MISSED: "misses {:,}",
        matching.WRONG_CLASS: "gives {:,} the wrong class",
        matching.MISPLACED: "misplaces {:,}",
    }
    said = [f"finds {found:,} of {counted(total, 'object')} ({share(found / total)})"]
    said += [words.format(counts[status]) for status, words in faults.items() if counts[status]]
    statuses = f"At a score of {result.min_score:g} or more, the model {listed(said)}."
    if result.is_misread:
        return [
            "The predictions are at fault, so the figures say little about the model or labels.",
            statuses,
        ]
    recipe = (
        _recipes_part(result) if result.outcomes is not None and counts[matching.MISSED] else []
    )
    return [*recipe, statuses, *_left_out(result), *_unseen_classes(result), *_validators(result)]


def scope(result: Evaluation) -> str:
    """Say which images and classes were counted."""
    data, images = result.data, result.images
    splits = [name for name in data.images["split"].take(images).unique() if name]
    parts = [f"Images counted: {len(images):,}{f' in {listed(splits)}' if splits else ''}."]
    if unseen := len(np.setdiff1d(images, result.predicted.covered)):
        parts.append(f"The model found nothing in {unseen:,} of them, or did not see them.")
    taught = result.scope.class_of[: data.num_classes]
    if (taught < 0).any():
        parts.append(f"Ignored: {counted(int((taught < 0).sum()), 'class')} that it is not taught.")
    if len(result.scope.class_names) < (taught >= 0).sum():
        parts.append("Classes that were merged for training count as one.")
    if result.rotated:
        parts.append("IoU is that of the rotated boxes.")
    return " ".join(parts)


def no_suspects_note(result: Evaluation) -> str:
    return f"No label is listed as suspect, because {result.why_no_suspects}."


def training_note(result: Evaluation) -> str:
    """Warn that a model cannot reveal the errors in labels that it was trained on."""
    splits = result.data.images["split"].iloc[result.images].unique()
    start = "These are held-out images. But a" if all(map(is_held_out, splits)) else "A"
    return (
        f"{start} model learns the errors of the images that it was trained on, so on those its"
        " predictions hide them."
    )


def remedy_line(result: Evaluation, found: Remedy | None) -> str:
    if found is None:
        return "None of the changes that were tried would train them."
    wanted, suggestion = len(missed_and_undertrained(result)), found.suggestion
    return (
        f"{suggestion.title} would train {found.regained:,} of those {wanted:,}, for"
        f" {suggestion.pixels:.2f}× the pixels and {suggestion.locations:.2f}× the anchors or"
        " points."
    )


def metric_table(result: Evaluation) -> pd.DataFrame:
    kinds = {"": "Rotated boxes" if result.rotated else "Boxes", "mask_": "Masks"}
    rows = []
    for prefix, title in (kinds | {"keypoint_": "Keypoints"}).items():
        if f"{prefix}AP" in result.metrics:
            values = {name: result.metrics.get(prefix + name, -1) for name in _SHOWN}
            rows.append(
                {"": title} | {k: f"{v:.3f}" if v >= 0 else NO_VALUE for k, v in values.items()}
            )
    return pd.DataFrame(rows)


def cost_table(result: Evaluation) -> pd.DataFrame:
    costs = result.error_costs()
    return pd.DataFrame(
        {
            "Error": costs["error"].map(ERROR_TITLES),
            "Count": costs["count"].map("{:,}".format),
            "Cost in AP50": costs["cost"].map("{:.3f}".format),
        }
    )


def classes_by_loss(result: Evaluation) -> pd.DataFrame:
    """Sort `result.classes()` by rising AP. Classes that are too rare to judge come last."""
    classes = result.classes()
    keys = -classes["objects"], classes["AP"], classes["objects"] < recall.MIN_GROUP
    return classes.take(np.lexsort(keys)).reset_index(drop=True)


def class_table(classes: pd.DataFrame) -> pd.DataFrame:
    """Format rows of `result.classes()` as text."""
    return pd.DataFrame(
        {
            "Class": classes["label"],
            "Objects": classes["objects"].map("{:,}".format),
            **{name: classes[name].map("{:.3f}".format) for name in ("AP", "AP50")},
            **{name.title(): classes[name].map(share) for name in ("recall", "precision")},
        }
    )


def image_table(result: Evaluation, images: pd.DataFrame) -> pd.DataFrame:
    """Format rows of `result.worst_images()` as text."""
    titles = {"objects": "Objects", "unfound": "Not found", "spare": "Spare predictions"}
    names = [base_name(result.data.path(image)) for image in images["image"]]
    counts = {title: images[name].map("{:,}".format) for name, title in titles.items()}
    return pd.DataFrame({"Worst images": names, **counts})


def slice_table(slices: pd.DataFrame) -> pd.DataFrame:
    """Format rows of `result.slices()` as text."""
    return pd.DataFrame(
        {
            "Recall is clearly lower for": slices["title"],
            "Objects": slices["objects"].map("{:,}".format),
            "Recall": slices["recall"].map(share),
            "95% interval": _intervals(slices),
            "The rest": slices["rest"].map(share),
        }
    )


def slices_note(result: Evaluation, slices: pd.DataFrame) -> str:
    if slices.empty:
        return "No group of objects has a clearly lower recall than the rest."
    note = "A group is listed only if size, class and the other groups do not explain it."
    if (
        len(result.images) > MAX_PICTURES
        and slices["trait"].isin(["brightness", "sharpness"]).any()
    ):
        note += f" Brightness and sharpness are counted in {MAX_PICTURES:,} random images."
    return note


def recall_table(result: Evaluation) -> pd.DataFrame:
    table = result.recall_by_outcome()
    return pd.DataFrame(
        {
            "Under the recipe": table["outcome"],
            **{
                name.title(): table[name].map("{:,}".format)
                for name in ("objects", "found", "missed")
            },
            "Recall": table["recall"].map(share),
            "95% interval": _intervals(table),
        }
    )


def suspect_table(result: Evaluation, most: int) -> pd.DataFrame:
    rows = result.suspects.head(most).to_dict("records")
    columns = ["Suspect", "Suspicion", "Image", "Why"]
    cells = [
        (
            TITLES[row["kind"]],
            f"{row['score']:.2f}",
            base_name(result.data.path(row["image"])),
            disagreement(result, row["object"], row["prediction"]),
        )
        for row in rows
    ]
    return pd.DataFrame(cells, columns=columns)


def disagreement(result: Evaluation, row: int | None, prediction: int | None) -> str:
    """Say what the label and the model each claim about one place."""
    data, predicted = result.data, result.predicted
    labelled = (
        "no label" if row is None else f"object {row} is {data.class_names[data.classes[row]]}"
    )
    seen = result.closest(row) if prediction is None and row is not None else prediction
    if seen is None:
        return f"{labelled}; no prediction fits it"
    name, score = result.name_of(seen), predicted.score[seen]
    said = f"{labelled}; the model sees {name} at {score:.2f}"
    if prediction is None:
        why = "under the threshold" if score < result.min_score else "but that is another label's"
        return f"{said}, {why}"
    return said if row is None else f"{said}, with an IoU of {result.iou(row, seen):.2f}"


def _intervals(table: pd.DataFrame) -> list[str]:
    return [f"{share(low)} to {share(high)}" for low, high in table[["low", "high"]].to_numpy()]


def _left_out(result: Evaluation) -> list[str]:
    sentences, scope = [], result.scope
    if len(scope.unseen):
        sentences.append(
            f"The model does not seem to have been run on {counted(len(scope.unseen), 'image')},"
            " which have no prediction and are not counted."
        )
    if len(scope.stray):
        splits = listed(
            [name or "no split" for name in result.data.images["split"].take(scope.stray).unique()]
        )
        sentences.append(
            f"Left out: the predictions for {counted(len(scope.stray), 'image')} in {splits}, since"
            " that split has hardly any others."
        )
    return sentences


def _validators(result: Evaluation) -> list[str]:
    figures = result.validator_metrics
    parts = [
        f"{figures[prefix + 'mAP50']:.3f} and {figures[prefix + 'mAP50-95']:.3f} for {noun}"
        for prefix, noun in _GEOMETRIES.items()
        if prefix + "mAP50" in figures
    ]
    return [
        f"By the rules of {result.validator.trainer_name}, mAP50 and mAP50-95 are {listed(parts)}."
    ] * bool(parts)


def _unseen_classes(result: Evaluation) -> list[str]:
    """Say how many missed objects have a class that the training images lack."""
    data, splits = result.data, result.data.images["split"]
    trained = ~splits.isin([*filter(is_held_out, splits.unique())]).to_numpy()
    missed = result.objects.index[result.objects["status"] == matching.MISSED]
    classes = result.scope.labels.classes
    count = np.isin(classes[missed], classes[trained[data.image_of]], invert=True).sum()
    if not count or not trained.any():
        return []
    return [f"The training images lack the class of {counted(count, 'missed object')}."]


def _recipes_part(result: Evaluation) -> list[str]:
    assert result.outcomes is not None
    weak, rest = recall.undertrained_and_trained(result.objects)
    missed = counted(weak.missed + rest.missed, "missed object")
    if not weak.objects:
        return [f"The recipe does not explain the {missed}: it gives such objects sound targets."]
    rare = (result.objects["outcome"][missed_and_undertrained(result)] == RARELY).any()
    how = "never, weakly or rarely" if rare else "never or weakly"
    count = "none is" if not weak.missed else "1 is" if weak.missed == 1 else f"{weak.missed:,} are"
    main = f"Of {missed}, {count} of a kind that this recipe {how} trains."
    if min(weak.objects, rest.objects) < recall.MIN_GROUP:
        few = f"{weak.objects:,} of that kind and {counted(rest.objects, 'other')}"
        return [main, f"With {few}, there are too few objects to tell whether that matters."]
    shares = (
        f"The model finds {share(weak.share)} of such objects and {share(rest.share)} of the rest"
    )
    if weak.interval[1] >= rest.interval[0]:
        return [main, f"{shares}, so these objects cannot tell whether the recipe matters."]
    return [main, f"{shares}. That is an association, not proof: they may also be harder to see."]
