"""The top of the Coverage page: the result in a few sentences, and its files."""

from __future__ import annotations

from functools import partial

import pandas as pd
import streamlit as st

from inspector.app.coverage.scan import scanned
from inspector.app.coverage.view import CoverageView
from inspector.app.editor.files import download
from inspector.app.state import scans
from inspector.app.state.session import Session
from inspector.app.state.view import bound
from inspector.app.widgets.layout import headline_place, toolbar
from inspector.app.widgets.text import literal
from inspector.curation.spreadsheets import TableFormat, named, table_bytes
from inspector.diagnosis.report import report_html
from inspector.pipeline.recipe.recipe import MAX_EPOCHS
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.summary import Summary


def header(session: Session) -> Summary | None:
    """Draw the headline and return the summary, or None during the scan or without objects."""
    epochs, scheduled = CoverageView(session).epochs, session.recipe.epochs
    with toolbar():
        heading = headline_place()
        with toolbar(wrap=False, width="content"):
            st.caption("Epochs", width="content")
            link = bound(
                "epochs",
                epochs.value or scheduled,
                lambda n: epochs.set(None if n == scheduled else n),
            )
            st.number_input(
                "Epochs to scan",
                1,
                MAX_EPOCHS,
                label_visibility="collapsed",
                width=80,
                **link,
            )
            tools = st.container(width="content")
    if (summary := scanned(session)) is None:
        heading.header("Which objects are never learned?", anchor=False)
        return None
    box = tools.popover("Download", icon=":material/download:", key="files", on_change="rerun")
    if box.open:
        with box, st.container(width=360, gap="xsmall"):
            _downloads(session, summary)
    main, *notes = wording.headline(summary.outcomes)
    heading.header(main.removesuffix("."), anchor=False)
    with st.container(gap=None, key="verdict"):
        if notes:
            st.text(" ".join(notes))
        st.caption(literal(wording.scope(summary.outcomes)))
    if not summary.totals.objects:
        st.caption("Open a dataset with labels, or take out the steps that ignore them all.")
        return None
    return summary


def _downloads(session: Session, summary: Summary) -> None:
    data, found = summary.pipeline.data, summary.outcomes
    tables = {
        "objects": ("Every object's outcome", lambda: named(_with_causes(found), data)),
        "fates": ("Every scanned appearance", lambda: named(summary.table, data)),
        "classes": ("By class", lambda: summary.breakdown("class")),
    }
    formats: dict[TableFormat, str] = {"csv": "CSV", "parquet": "Parquet"}
    for name, (title, table) in tables.items():
        with toolbar(wrap=False):
            st.markdown(title, width="stretch")
            for format, label in formats.items():
                content = partial(lambda table, format: table_bytes(table(), format), table, format)
                file = f"{name}.{format}"
                st.download_button(label, content, file, key=file, on_click="ignore")
    download(session, "The recipe, as YAML", key="recipe-file", width="stretch")
    if (findings := scans.findings(data).result) is not None:
        st.download_button(
            "The report, as one HTML file",
            lambda: report_html(summary.pipeline, summary=summary, findings=findings),
            "report.html",
            "text/html",
            key="report",
            on_click="ignore",
            type="primary",
            width="stretch",
        )


def _with_causes(found: Outcomes) -> pd.DataFrame:
    return found.objects.join(found.undertrained["why"]).reset_index()
