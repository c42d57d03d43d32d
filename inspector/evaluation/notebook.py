"""How an evaluation shows itself in a notebook."""

from __future__ import annotations

from inspector.datasets.files import base_name
from inspector.evaluation import matching, wording
from inspector.evaluation.evaluation import Evaluation
from inspector.evaluation.pictures import LABEL_COLOR, SCORES, STATUS_COLORS, prediction_overlay
from inspector.visualization import html
from inspector.visualization.overlay import Boxes, Overlay, Style
from inspector.visualization.paint import paint
from inspector.visualization.samples import image_view

_CLASSES_SHOWN = 10
_IMAGES_SHOWN = 4
_PICTURE_SIDE = 400  # px


def evaluation_html(result: Evaluation) -> str:
    """Show the headline, the metrics, the weakest classes and the images with the most errors."""
    first, *others = [*result.predicted.notes, *wording.headline(result)]
    worst = result.worst_images().head(_IMAGES_SHOWN)
    statuses = (matching.RIGHT, *matching.ERRORS)
    colors = {wording.TITLES[status]: STATUS_COLORS[status] for status in statuses}
    return html.cell(
        html.heading(first),
        html.paragraph(" ".join([*others, wording.scope(result)])),
        html.table(wording.metric_table(result)),
        html.table(wording.class_table(wording.classes_by_loss(result).head(_CLASSES_SHOWN))),
        html.legend({"Label": LABEL_COLOR} | colors) if len(worst) else "",
        html.row(_figure(result, *counts) for counts in worst.to_numpy().tolist()),
    )


def _figure(result: Evaluation, image: int, objects: int, unfound: int, spare: int) -> str:
    data = result.data
    view = image_view(data, image)
    # One colour for all labels, since the classes' colours would be taken for statuses.
    labels = Overlay([Boxes("Labels", data.boxes[data.image_of == image], Style(LABEL_COLOR))])
    predictions = prediction_overlay(result, image).hiding(SCORES)
    painted = paint(view.picture, labels + predictions, side=_PICTURE_SIDE)
    errors = f"Not found: {unfound:,} of {objects:,}. Spare predictions: {spare:,}."
    return html.figure(painted, f"{image}: {base_name(data.path(image))}", errors, view.problem)
