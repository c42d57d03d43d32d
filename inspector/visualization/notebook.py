"""How a trace shows itself in a notebook."""

from __future__ import annotations

from html import escape

from inspector.pipeline import Trace
from inspector.visualization.labels import CLASSES, TRANSCRIPTIONS
from inspector.visualization.paint import data_uri, paint
from inspector.visualization.samples import Figure, encoder_views, stage_view

_STAGE_SIDE = 260
_ENCODER_SIDE = 640
_MAX_ROWS = 60
_COLUMNS = ["object", "label", "encoder", "fate", "positives", "best_iou", "level", "reason"]


def trace_html(trace: Trace) -> str:
    """Each stage with its draws, each encoder's locations, and the fates. It links to nothing."""
    data = trace.chunk.data
    title = f"<b>{escape(data.path(trace.index))}</b> · epoch {trace.epoch} · copy {trace.copy}"
    failure = f"<p>This sample cannot be made: {escape(trace.failure)}</p>" if trace.failure else ""
    stages = [_figure(stage_view(trace, at), _STAGE_SIDE) for at in range(len(trace.stages))]
    encoders = [_figure(view, _ENCODER_SIDE) for view in encoder_views(trace)]
    fates = trace.fates
    fates = fates.assign(label=[data.class_names[code] for code in data.classes[fates["object"]]])
    table = fates[_COLUMNS].to_html(
        index=False, max_rows=_MAX_ROWS, na_rep="", float_format="{:.2f}".format, border=0
    )
    rows = "".join(
        f'<div style="display:flex;flex-wrap:wrap;gap:12px;margin:8px 0">{"".join(row)}</div>'
        for row in (stages, encoders)
    )
    # Without the two classes, a notebook would typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{title}</p>{failure}{rows}{table}</div>'


def _figure(view: Figure, side: int) -> str:
    overlay = view.overlay.hiding(CLASSES, TRANSCRIPTIONS) if side == _STAGE_SIDE else view.overlay
    painted, name = paint(view.picture, overlay, side=side), escape(view.name)
    height, width = view.picture.shape[:2]
    notes = "<br>".join(escape(note) for note in (view.note, view.problem) if note)
    return (
        f'<figure style="margin:0;width:{max(painted.shape[1], 160)}px;font-size:12px">'
        f'<img src="{data_uri(painted)}" alt="{name}">'
        f"<figcaption><b>{name}</b> {width} × {height}<br>{notes}</figcaption></figure>"
    )
