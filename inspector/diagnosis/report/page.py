"""Gathers what the report needs, and lays out the page."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path

import pandas as pd

from inspector.checks import check
from inspector.common.parallel import Progress, staged
from inspector.common.text import counted
from inspector.diagnosis.report import sections
from inspector.diagnosis.report.markup import Content, Html, tag
from inspector.diagnosis.run import from_scans
from inspector.evaluation import Evaluation
from inspector.pipeline import Pipeline
from inspector.recipe_coverage.suggestions.changes import Suggestion
from inspector.recipe_coverage.summary import Summary, summarize

_TITLE = "Inspector report"
_HEAD_BYTES = 8192  # of a report, within which its title lies
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def report_html(
    pipeline: Pipeline,
    epochs: int | None = None,
    *,
    summary: Summary | None = None,
    findings: pd.DataFrame | None = None,
    suggestions: Sequence[Suggestion] | None = None,
    evaluation: Evaluation | None = None,
    pixels: bool = True,
    executor: Executor | None = None,
    progress: Progress | None = None,
) -> str:
    """A page with no script and no outside file. With an empty recipe it has no coverage.

    Args:
        summary: What `summarize` gave for `pipeline` and `epochs`, if it has been done.
        findings: What `check` gave, likewise.
        pixels: Check and show the image files too. Without this, none is touched.
        progress: Called with the percentage done and 100.
    """
    data, recipe = pipeline.data, pipeline.recipe

    if findings is None:
        findings = check(data, pixels=pixels, executor=executor, progress=staged(progress, 0, 0.4))
    facts = [counted(len(data), "image"), counted(len(data.boxes), "object"), data.format]
    parts: dict[str, Content] = {"Diagnosis": ""}  # it leads, but needs the scans below
    outcomes = None
    if recipe.named_steps or recipe.targets:
        stage = staged(progress, 0.4, 0.8)
        summary = summary or summarize(pipeline, epochs, executor=executor, progress=stage)
        outcomes = summary.outcomes
        facts += [recipe.name, counted(outcomes.epochs, "epoch"), f"seed {pipeline.seed}"]
        parts["Coverage"] = sections.coverage_section(outcomes)
        if outcomes.counts.undertrained:
            parts["Worst cases"] = sections.worst_section(
                outcomes, pixels, staged(progress, 0.8, 1)
            )
        if suggestions is not None:
            parts["Suggestions"] = sections.suggestion_section(summary, suggestions)
        if summary.totals.objects:
            parts["Breakdowns"] = sections.breakdown_section(summary)
    if evaluation:
        parts["Predictions"] = sections.prediction_section(evaluation, pixels)
    diagnosis = from_scans(data, findings, outcomes, evaluation, pixels)
    parts["Diagnosis"] = sections.diagnosis_section(diagnosis)
    parts["Findings"] = sections.findings_section(data, findings, pixels)
    parts["Statistics"] = sections.statistics_section(data)
    if "Coverage" in parts:
        parts["Recipe"] = tag("pre", recipe.to_yaml())
    sources = data.images["source"].unique()[:3]
    page = _page(
        ", ".join(filter(None, sources)) or "Dataset", " · ".join(filter(None, facts)), parts
    )
    if progress:
        progress(100, 100)
    return page


def is_report(path: Path) -> bool:
    """Whether a file is a report that `report_html` made."""
    with path.open("rb") as file:
        start = file.read(_HEAD_BYTES)
    return start.startswith(b"<!doctype html>") and f"{_TITLE}</title>".encode() in start


def _page(name: str, facts: str, parts: dict[str, Content]) -> str:
    style = Html(Path(__file__).with_name("report.css").read_text(encoding="utf-8"))
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{name} · {_TITLE}"),
        tag("style", style),
    )
    anchors = {title: title.lower().replace(" ", "-") for title in parts}
    links = (tag("a", title, href=f"#{anchor}") for title, anchor in anchors.items())
    body = (
        tag("header", tag("h1", name), tag("p", facts, class_="dim"), tag("nav", links)),
        (tag("section", tag("h2", title), parts[title], id=anchors[title]) for title in parts),
    )
    return f"<!doctype html>\n{tag('html', tag('head', head), tag('body', body), lang='en')}\n"
