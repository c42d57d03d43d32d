"""Draws an audit's samples as overlays, for the app and for notebooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from inspector.datasets.files import base_name
from inspector.loader_audit.codes import FAULTS
from inspector.loader_audit.record import (
    AuditRecord,
    Drawing,
    FaultRecord,
    SampleRecord,
    SourceRecord,
    decode_picture,
)
from inspector.structures.arrays import Floats
from inspector.visualization import html
from inspector.visualization.overlay import Boxes, Overlay, Points, Polyline, Shape, Style, Text
from inspector.visualization.paint import paint

SERVED, TRUE, NAMES, WINDOW = "Loader's labels", "True labels", "Classes", "In the sample"
GAPS = "To the right joint"
SERVED_COLOR, TRUE_COLOR = "#ff7a1a", "#19d3f3"  # distinct for colour-blind readers too

_NOTEBOOK_SAMPLES = 6
_NOTEBOOK_SIDE = 420
_MAX_NAMES = 12  # with more boxes, their class names would hide the picture


def sample_overlay(sample: SampleRecord, zoom: Floats | float = 1.0) -> Overlay:
    """Draw the served and the true labels, scaled by `zoom`. Faulty labels are drawn bolder."""
    shapes = [
        *_shapes(
            sample.true, TRUE, Style(TRUE_COLOR, dash=(6, 3), marker="square", radius=5), zoom
        ),
        *_shapes(sample.served, SERVED, Style(SERVED_COLOR), zoom),
    ]
    crowded = len(sample.true.boxes) + len(sample.served.boxes) > _MAX_NAMES
    return Overlay(shapes, frozenset([NAMES] * crowded))


def source_overlay(source: SourceRecord, zoom: Floats | float = 1.0) -> Overlay:
    window = Polyline(WINDOW, [np.reshape(source.window, (-1, 2)) * zoom], Style("#ffffff", 1.5))
    labels = _shapes(source.labels, TRUE, Style(TRUE_COLOR, dash=(6, 3)), zoom)
    return Overlay([window, *labels], frozenset([NAMES]))


def example_of(record: AuditRecord, fault: FaultRecord) -> str:
    """The sentence that names a fault's clearest sample."""
    shown = (sample for sample in record.samples if sample.number == fault.samples[0])
    names = [base_name(source.path) for sample in shown for source in sample.sources]
    return f"Clearest in sample {fault.samples[0]}" + (f" ({', '.join(names)})." if names else ".")


def codes_of(record: AuditRecord, sample: SampleRecord) -> list[str]:
    return list(dict.fromkeys(f.code for f in record.faults if sample.number in f.samples))


def audit_html(record: AuditRecord) -> str:
    """The findings, the worst samples beside their sources, and what the loader does."""
    faults = (
        f"{FAULTS[fault.code].severity} {fault.code}: {fault.message} {example_of(record, fault)}"
        for fault in record.faults
    )
    behaviour = pd.DataFrame(record.behaviour.items(), columns=["The loader", "Was seen to do"])
    pictured = [sample for sample in record.samples if sample.picture][:_NOTEBOOK_SAMPLES]
    return html.cell(
        html.heading(record.headline),
        *map(html.paragraph, faults),
        html.table(behaviour),
        html.legend({SERVED: SERVED_COLOR, TRUE: TRUE_COLOR}),
        *(html.row(_figures(record, sample)) for sample in pictured),
    )


def _figures(record: AuditRecord, sample: SampleRecord) -> Iterator[str]:
    notes = codes_of(record, sample) if sample.sources else ["unplaced"]
    caption = " · ".join([f"Sample {sample.number}", *notes])
    yield _figure(sample, partial(sample_overlay, sample), caption, _NOTEBOOK_SIDE)
    side = _NOTEBOOK_SIDE // min(len(sample.sources) or 1, 2)
    for source in sample.sources:
        if source.picture:
            yield _figure(source, partial(source_overlay, source), base_name(source.path), side)


def _figure(
    shown: SampleRecord | SourceRecord, overlay: Callable[[Floats], Overlay], text: str, side: int
) -> str:
    picture = decode_picture(shown.picture)
    painted = paint(picture, overlay(np.divide(picture.shape[1::-1], shown.size)), side=side)
    return html.figure(painted, text)


def _shapes(drawing: Drawing, layer: str, style: Style, zoom: Floats | float) -> Iterator[Shape]:
    thin, bold = (Style(style.color, width, style.dash) for width in (1.5, 3))
    for label in drawing.boxes:
        box = (np.reshape(label.box, (2, 2)) * zoom).reshape(1, 4)
        hover = f"{layer}: {label.name}" if label.name else layer
        yield Boxes(layer, box, bold if label.is_wrong else thin, label.object, hover)
        if label.name:
            corner = box[0, [0, 1] if layer == SERVED else [0, 3]].tolist()
            yield Text(NAMES, (corner[0], corner[1]), label.name, style.color, label.object)
    if rings := [np.array(outline) * zoom for outline in drawing.outlines if outline]:
        yield Polyline(
            layer, rings, Style(style.color, 1, style.dash, fill=0.2 * (layer == SERVED))
        )
    if drawing.gaps:
        lines = list(np.reshape(drawing.gaps, (-1, 2, 2)) * zoom)
        yield Polyline(GAPS, lines, Style("#ff3b6b"), hover=GAPS, closed=False)
    for pose in filter(None, drawing.poses):
        hovers = [f"{layer}: keypoint {number}" for number, _, _ in pose]
        yield Points(layer, np.array(pose)[:, 1:] * zoom, style, hover=hovers)
