"""Escapes users' text, since Streamlit reads strings as Markdown and Plotly as HTML."""

from __future__ import annotations

import html
import re


def literal(text: object) -> str:
    """Markdown that shows a text as it is, for captions, alerts, headings and labels."""
    line = " ".join(str(text).splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def chart_text(text: object) -> str:
    """HTML that shows a text as it is, for a chart's ticks, legends and hover texts."""
    return html.escape(str(text), quote=False)
