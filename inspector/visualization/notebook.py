"""How a dataset and a trace show themselves in a notebook."""

from __future__ import annotations

import numpy as np
import pandas as pd

from inspector.common.text import counted, listed
from inspector.datasets import Dataset
from inspector.datasets.files import base_name
from inspector.pipeline import Trace
from inspector.structures.arrays import Ints
from inspector.visualization import html
from inspector.visualization.labels import CLASSES, TRANSCRIPTIONS
from inspector.visualization.paint import paint
from inspector.visualization.samples import Figure, encoder_views, image_view, stage_view

_THUMBNAIL_SIDE = 260  # px
_ENCODER_SIDE = 640  # px
_IMAGES_SHOWN = 6
_CLASSES_NAMED = 12
_FATE_COLUMNS = ["object", "label", "encoder", "fate", "positives", "best_iou", "level", "reason"]


def dataset_html(data: Dataset) -> str:
    """Show a dataset's totals, its splits, its commonest classes and a few labelled images."""
    totals = [
        counted(len(data), "image"),
        counted(len(data.boxes), "object"),
        counted(len(data.class_names), "class"),
    ]
    splits = data.images["split"].value_counts(sort=False).drop("", errors="ignore")
    per_class = np.bincount(data.classes[data.classes >= 0], minlength=len(data.class_names))
    classes = pd.Series(per_class, data.class_names).sort_values(ascending=False, kind="stable")
    return html.cell(
        html.heading(f"Dataset ({data.format}): {listed(totals)}"),
        html.paragraph(_tally("Images by split", splits)),
        html.paragraph(_tally("Objects by class", classes)),
        html.row(_thumbnail(data, image) for image in _examples(data).tolist()),
    )


def trace_html(trace: Trace) -> str:
    """Show each stage with its draws, each encoder's locations, and the objects' fates."""
    data, fates = trace.chunk.data, trace.fates
    fates = fates.assign(label=[data.class_names[code] for code in data.classes[fates["object"]]])
    stages = (stage_view(trace, stage) for stage in range(len(trace.stages)))
    return html.cell(
        html.heading(f"{data.path(trace.index)} · epoch {trace.epoch} · copy {trace.copy}"),
        html.paragraph(f"This sample cannot be made: {trace.failure}" if trace.failure else ""),
        html.row(_figure(view, _THUMBNAIL_SIDE, CLASSES, TRANSCRIPTIONS) for view in stages),
        html.row(_figure(view, _ENCODER_SIDE) for view in encoder_views(trace)),
        html.table(fates[_FATE_COLUMNS]),
    )


def _tally(title: str, counts: pd.Series[int]) -> str:
    named = [f"{name} {count:,}" for name, count in counts.head(_CLASSES_NAMED).items()]
    others = [f"and {len(counts) - len(named):,} more"] if len(counts) > len(named) else []
    return f"{title}: {', '.join(named + others)}." if named else ""


def _examples(data: Dataset) -> Ints:
    """Choose a few images, evenly spaced among those with objects, if any have objects."""
    images = np.unique(data.image_of) if len(data.image_of) else np.arange(len(data))
    count = min(len(images), _IMAGES_SHOWN)
    chosen: Ints = images[np.linspace(0, len(images) - 1, count).astype(int)]
    return chosen


def _thumbnail(data: Dataset, image: int) -> str:
    view = image_view(data, image)
    painted = paint(view.picture, view.overlay, side=_THUMBNAIL_SIDE)
    return html.figure(painted, f"{image}: {base_name(data.path(image))}", view.problem)


def _figure(view: Figure, side: int, *hidden_layers: str) -> str:
    height, width = view.picture.shape[:2]
    painted = paint(view.picture, view.overlay.hiding(*hidden_layers), side=side)
    return html.figure(painted, view.name, f"{width} × {height}", view.note, view.problem)
