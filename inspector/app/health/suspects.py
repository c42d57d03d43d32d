"""Suspects from embeddings as tiles, and as cases in which one key accepts the proposal."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from inspector.app.review.decisions import accepting
from inspector.app.review.queue import Case
from inspector.app.widgets.gallery import TILE_ASPECT, Thumbnail
from inspector.app.widgets.pictures import size_of, thumbnail
from inspector.checks import CODES
from inspector.datasets import Dataset
from inspector.embeddings.neighbours import most_alike
from inspector.embeddings.result import Embeddings
from inspector.embeddings.suspects import KINDS, ODD_IMAGE
from inspector.evaluation.pictures import PREDICTION_COLOR
from inspector.evaluation.suspects import BAD_BOX, MISSING
from inspector.structures.arrays import Floats
from inspector.visualization.overlay import Boxes, Overlay, Style
from inspector.visualization.paint import window_around

_EXAMPLES = 3  # of each class


def with_proposal(
    found: Embeddings, data: Dataset, tile: Thumbnail, finding: dict[Any, Any]
) -> Thumbnail:
    """A finding's tile with the box that is proposed, if one is."""
    overlay, box = _proposed_box(found, data, finding)
    if box is None:
        return tile
    image = finding["image"]
    picture = thumbnail(data, image, window_around(box, size_of(data, image), TILE_ASPECT))
    return replace(tile, picture=picture, overlay=tile.overlay + overlay, frame=None)


def suspect_case(found: Embeddings, data: Dataset, finding: dict[Any, Any]) -> Case:
    """The case of a finding that has a `suspect`, beside the nearest examples of its classes."""
    position, image, row = finding["suspect"], finding["image"], finding["object"]
    kind = KINDS[found.analysis.kind[position]]
    label, examples = None, []
    if kind != ODD_IMAGE:
        label = found.data.class_names[found.analysis.label[position]]
        label = data.edited.present_names.get(label, label) if data.edited else label
        given = label if row is None else data.class_names[data.classes[row]]
        for name in dict.fromkeys([given, label]):
            is_named = np.array([other == name for other in data.class_names])[data.classes]
            among = is_named & (data.image_of != image)
            query = found.suspect_vector(position)
            examples.append((name, most_alike(found, data, True, query, among, _EXAMPLES)))
    overlay, box = _proposed_box(found, data, finding)
    return Case(
        CODES[kind].title,
        finding["message"],
        f"The suspicion is {found.analysis.score[position]:.2f}. It is a guess, so look first.",
        overlay=overlay,
        box=box,
        proposal=accepting(data, kind, image, row, label, found.analysis.box[position]),
        likely=[label] if label else [],
        examples=examples,
    )


def _proposed_box(
    found: Embeddings, data: Dataset, finding: dict[Any, Any]
) -> tuple[Overlay, Floats | None]:
    """The proposed box as an overlay, and the (4,) box around it and the label. Most have none."""
    position, row = finding["suspect"], finding["object"]
    if KINDS[found.analysis.kind[position]] not in (MISSING, BAD_BOX):
        return Overlay(), None
    proposed = found.analysis.box[[position]]
    both = proposed if row is None else np.vstack([proposed, data.boxes[row]])
    overlay = Overlay([Boxes("Proposal", proposed, Style(PREDICTION_COLOR, dash=(5, 3)))])
    return overlay, np.concatenate([both[:, :2].min(axis=0), both[:, 2:].max(axis=0)])
