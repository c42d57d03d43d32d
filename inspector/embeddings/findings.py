"""The suspects that can be trusted, as findings beside those of `check`."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from inspector.checks.after_edits import rows_after_edits
from inspector.checks.codes import CODES
from inspector.checks.finding import Finding, as_table, rows_in
from inspector.datasets import Dataset
from inspector.datasets.schema import NO_ROW
from inspector.datasets.views import BOX_COLUMNS
from inspector.embeddings.calibration import SHOWN
from inspector.embeddings.result import Embeddings, without_approved
from inspector.evaluation.matching import ON_IT
from inspector.evaluation.pairs import overlapping
from inspector.evaluation.suspects import BAD_BOX, MISSING, SPURIOUS, WRONG_CLASS
from inspector.structures import boxes


def shown_suspects(found: Embeddings, data: Dataset) -> pd.DataFrame:
    """The trusted suspects that are still open in `data`, which may be `found.data` after edits.

    The column `suspect` holds each one's row in `found.all_suspects`.
    """
    table = found.all_suspects.reset_index(names="suspect")
    table = table[table["score"] >= SHOWN]
    if data is not found.data and (edited := data.edited):
        table = rows_after_edits(edited, table[~np.isin(rows_in(table["object"]), edited.touched)])
        table = table.assign(
            label=table["label"].map(edited.present_names).astype(table["label"].dtype)
        )
        missing = table[table["kind"] == MISSING]
        pairs = overlapping(data, rows_in(missing["image"]), missing[list(BOX_COLUMNS)].to_numpy())
        is_edited = np.isin(edited.objects[pairs.object], edited.touched)
        table = table.drop(missing.index[pairs.prediction[is_edited & (pairs.iou >= ON_IT)]])
        swaps = table[table["kind"] == WRONG_CLASS]  # a merge may have made two classes one
        names = np.array(data.class_names, object)[data.classes[rows_in(swaps["object"])]]
        table = table.drop(swaps.index[swaps["label"].to_numpy(object) == names])
    return without_approved(data, table)


def content_findings(found: Embeddings, data: Dataset | None = None) -> pd.DataFrame:
    """The trusted suspects, likeliest first, and the confused classes, in the columns of `check`.

    Args:
        found: What `embed` gave.
        data: The dataset that was embedded, under later edits. By default, as it was then.
    """
    data = found.data if data is None else data
    findings = [
        _finding(data, suspect) for suspect in shown_suspects(found, data).to_dict("records")
    ]
    renamed = data.edited.present_names if data.edited and data is not found.data else {}
    names = [renamed.get(name, name) for name in found.data.class_names]
    for one, other, mistaken, total in found.analysis.confused.tolist():
        if names[one] != names[other]:
            message = (
                f"{names[one]!r} and {names[other]!r} are not kept apart: {mistaken:,} of their"
                f" {total:,} objects look more like the other class"
            )
            findings.append(Finding.on_dataset("confused-classes", message))
    return as_table(findings)


def with_content(findings: pd.DataFrame, content: pd.DataFrame) -> pd.DataFrame:
    """Join two tables of findings, the gravest kind first. Each kind keeps its own order."""
    both = pd.concat([findings, content], ignore_index=True)
    ranks = pd.Index(list(CODES)).get_indexer(pd.Index(both["code"]))
    return both.take(ranks.argsort(kind="stable")).reset_index(drop=True)


def _finding(data: Dataset, suspect: dict[Any, Any]) -> Finding:
    kind, image, row, label = (suspect[key] for key in ("kind", "image", "object", "label"))
    box = np.array([suspect[name] for name in BOX_COLUMNS])
    place = "({:.0f}, {:.0f}, {:.0f}, {:.0f})".format(*box)
    if row is None:
        cause = f"seems to show an unlabelled {label!r} at {place}"
        cause = cause if kind == MISSING else "is unlike the other pictures"
        return Finding(kind, image, NO_ROW, f"{data.path(image)} {cause}")
    name = data.class_names[data.classes[row]]
    causes = {
        WRONG_CLASS: f"this {name!r} looks like a {label!r}",
        SPURIOUS: f"nothing like a {name!r} is seen in this box",
        BAD_BOX: f"this {name!r} seems to lie at {place}, which has an IoU of"
        f" {boxes.iou(box[None], data.boxes[[row]])[0]:.2f} with its box",
    }
    return Finding.on_object(kind, data, row, causes[kind])
