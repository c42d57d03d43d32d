"""Gathers what the report needs, and lays out the page."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from inspector.analysis.checks import check
from inspector.analysis.chunks import Progress
from inspector.analysis.coverage import coverage
from inspector.analysis.report import sections
from inspector.analysis.report.markup import Content, Html, tag
from inspector.analysis.suggestions import Suggestion
from inspector.analysis.summary import Summary
from inspector.analysis.wording import counted
from inspector.pipeline import Pipeline

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STAGES = 3  # checking, scanning and painting


def report_html(
    pipeline: Pipeline,
    epochs: int = 1,
    *,
    summary: Summary | None = None,
    findings: pd.DataFrame | None = None,
    suggestions: Sequence[Suggestion] = (),
    pixels: bool = True,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> str:
    """A page with no script and no outside file. With an empty recipe it has no coverage.

    Args:
        summary: The scan of `pipeline` over `epochs`, if it has been done.
        findings: What `check` gave, likewise.
        pixels: Check and show the image files too. Without this, none is touched.
        progress: Called with the percentage done and 100.
    """
    data, recipe = pipeline.data, pipeline.recipe

    def stage(number: int) -> Progress:
        def tell(done: int, total: int) -> None:
            if progress:
                progress(int(100 * (number + done / max(total, 1)) / _STAGES), 100)

        return tell

    if findings is None:
        findings = check(data, pixels=pixels, executor=executor, progress=stage(0))
    facts = [counted(len(data), "image"), counted(len(data.boxes), "object"), data.format]
    parts: dict[str, Content] = {}
    if recipe.named_steps or recipe.targets:
        facts += [recipe.name, counted(epochs, "epoch"), f"seed {pipeline.seed}"]
        summary = summary or Summary(
            pipeline, coverage(pipeline, epochs, executor=executor, progress=stage(1))
        )
        parts["Coverage"] = sections.coverage_section(summary)
        if suggestions:
            parts["Suggestions"] = sections.suggestion_section(summary, suggestions)
        if summary.totals.lost:
            parts["Worst cases"] = sections.worst_section(summary, pixels, stage(2))
        if summary.totals.objects:
            parts["Breakdowns"] = sections.breakdown_section(summary)
    parts["Findings"] = sections.findings_section(data, findings, pixels)
    parts["Statistics"] = sections.statistics_section(data)
    if "Coverage" in parts:
        parts["Recipe"] = tag("pre", recipe.to_yaml())
    sources = data.images["source"].unique()[:3]
    page = _page(
        ", ".join(filter(None, sources)) or "Dataset", " · ".join(filter(None, facts)), parts
    )
    stage(2)(1, 1)
    return page


def _page(name: str, facts: str, parts: dict[str, Content]) -> str:
    style = Html(Path(__file__).with_name("report.css").read_text(encoding="utf-8"))
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name} · Inspector report"),
        tag("style", style),
    )
    anchors = {title: title.lower().replace(" ", "-") for title in parts}
    links = (tag("a", title, href=f"#{anchor}") for title, anchor in anchors.items())
    body = (
        tag("header", tag("h1", name), tag("p", facts, class_="dim"), tag("nav", links)),
        (tag("section", tag("h2", title), parts[title], id=anchors[title]) for title in parts),
    )
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', body), lang='en')}\n"
