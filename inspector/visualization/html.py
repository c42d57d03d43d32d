"""The pieces of HTML from which results show themselves in a notebook.

Each function escapes the text that it is given. The HTML holds its pictures and links to nothing,
so a saved notebook still shows it on another machine.
"""

from __future__ import annotations

from collections.abc import Iterable
from html import escape

import pandas as pd

from inspector.structures.arrays import Array
from inspector.visualization.paint import data_uri

_MAX_ROWS = 60
_MIN_CAPTION_WIDTH = 160  # px


def cell(*pieces: str) -> str:
    """Join pieces of HTML into the output of one notebook cell."""
    # Without the two classes, a notebook would typeset what stands between two dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(pieces)}</div>'


def heading(text: str) -> str:
    return f"<p><b>{escape(text)}</b></p>"


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>" if text else ""


def legend(colors: dict[str, str]) -> str:
    """A line that tells what each colour means. `colors` maps a meaning to its "#rrggbb"."""
    keys = (f'<span style="color:{color}">■</span> {escape(key)}' for key, color in colors.items())
    return f"<p>{' · '.join(keys)}</p>"


def table(frame: pd.DataFrame) -> str:
    return frame.to_html(
        index=False, max_rows=_MAX_ROWS, na_rep="", float_format="{:.2f}".format, border=0
    )


def figure(picture: Array, name: str, *notes: str) -> str:
    """A uint8 (H, W, 3) RGB picture over its name and a line for each note that is not empty."""
    lines = [f"<b>{escape(name)}</b>", *(escape(note) for note in notes if note)]
    width = max(picture.shape[1], _MIN_CAPTION_WIDTH)
    return (
        f'<figure style="margin:0;width:{width}px;font-size:12px;overflow-wrap:anywhere">'
        f'<img src="{data_uri(picture)}" alt="{escape(name)}">'
        f"<figcaption>{'<br>'.join(lines)}</figcaption></figure>"
    )


def row(figures: Iterable[str]) -> str:
    """Lay figures side by side. They wrap where the notebook is too narrow."""
    return (
        f'<div style="display:flex;flex-wrap:wrap;gap:12px;margin:8px 0">{"".join(figures)}</div>'
    )
