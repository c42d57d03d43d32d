"""Users' text, kept literal where Streamlit reads Markdown and Plotly reads HTML."""

from __future__ import annotations

import html
import re


def literal(text: object) -> str:
    """Markdown that shows a text as it is, for captions, alerts, headings and labels."""
    line = " ".join(str(text).splitlines())
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}"


def with_short_names(text: str) -> str:
    """A text whose files have lost their folders and, if long, the middle of their names."""
    text = re.sub(r"""[^\s'"(]*[/\\](?=[^\s/\\]+\.\w{2,5}\b(?![/\\]))""", "", text)
    return re.sub(r"(?<![\w.-])([\w.-]{16})[\w.-]{8,}([\w.-]{10})(?![\w-])", r"\1…\2", text)


def chart_text(text: object) -> str:
    """HTML that shows a text as it is, for a chart's ticks, legends and hover texts."""
    return html.escape(str(text), quote=False)
