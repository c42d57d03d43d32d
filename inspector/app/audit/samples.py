"""Shows an audit's findings, and its samples beside their source images."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

import streamlit as st

from inspector.app.audit.view import AuditView
from inspector.app.state.session import Session
from inspector.app.widgets.errors import show_empty
from inspector.app.widgets.layout import SEVERITY_MARKS, dot, pager, toolbar
from inspector.app.widgets.lists import choice_list
from inspector.app.widgets.payload import Attachment
from inspector.app.widgets.pictures import Picture
from inspector.app.widgets.viewer import viewer
from inspector.common.text import counted
from inspector.datasets.files import base_name
from inspector.loader_audit.codes import FAULTS
from inspector.loader_audit.record import AuditRecord, SampleRecord, SourceRecord, check_picture
from inspector.loader_audit.views import (
    SERVED,
    SERVED_COLOR,
    TRUE,
    TRUE_COLOR,
    codes_of,
    sample_overlay,
    source_overlay,
)

_ENTRY_HEIGHT = 36  # px


class Listing(NamedTuple):
    title: str
    samples: Sequence[SampleRecord]
    message: str = ""


def headline(record: AuditRecord) -> str:
    count = sum(FAULTS[fault.code].severity != "info" for fault in record.faults)
    return {
        "sound": "The loader is sound",
        "faulty": f"The loader has {counted(count, 'fault')}",
        "cannot tell": "The audit cannot tell",
    }[record.verdict]


def finding_list(session: Session, record: AuditRecord) -> Listing:
    """List the findings, the most severe first, and return the chosen one with its samples."""
    by_number = {sample.number: sample for sample in record.samples}
    listings = {}
    for place, fault in enumerate(record.faults):
        severity, title = FAULTS[fault.code]
        samples = [by_number[number] for number in fault.samples if number in by_number]
        name = f"{fault.code}-{place}" if fault.code in listings else fault.code
        listings[name] = Listing(f"{SEVERITY_MARKS[severity]} {title}", samples, fault.message)
    listings["all"] = Listing("All samples", record.samples)
    if unplaced := [sample for sample in record.samples if not sample.sources]:
        why = "No source image was found in these, so they count as neither sound nor faulty."
        listings["unplaced"] = Listing("Not placed", unplaced, why)
    lines = {name: (listing.title, len(listing.samples)) for name, listing in listings.items()}
    finding = AuditView(session).finding.among(listings)
    return listings[choice_list(finding, lines, _ENTRY_HEIGHT * min(len(listings), 9))]


def behaviour(record: AuditRecord) -> None:
    if record.behaviour:
        rows = (f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in record.behaviour.items())
        st.markdown("**What the loader does**")
        st.html(f'<dl class="pairs">{"".join(rows)}</dl>')


def sample_view(session: Session, record: AuditRecord, listing: Listing) -> None:
    if listing.message:
        st.text(listing.message)
    samples = [sample for sample in listing.samples if sample.picture]
    if not samples:
        show_empty("The audit keeps only its worst samples' pictures, and none of these.")
        return
    view = AuditView(session)
    with toolbar():
        st.markdown(
            f"{dot(SERVED_COLOR)} {SERVED} &ensp; {dot(TRUE_COLOR)} {TRUE}", width="content"
        )
        st.space("stretch")
        sources = st.container(width="content")
        place = pager(view.sample, len(samples), 1).start
    sample = samples[place]

    def step(by: int) -> None:
        view.sample.set(min(max(place + by, 0), len(samples) - 1) + 1)

    served, original = st.columns([3, 2], gap="xsmall")
    with served:
        title = " · ".join([f"Sample {sample.number}", *codes_of(record, sample)])
        overlay = sample_overlay(sample)
        viewer(
            _picture(sample),
            overlay,
            key="served",
            subject=sample.number,
            title=title,
            on_step=step,
        )
    if not sample.sources:
        return
    names = {str(at + 1): source for at, source in enumerate(sample.sources)}
    choice = view.source.among(names)
    if len(names) > 1:
        with sources:
            choice.buttons("Source image", help="The images in this sample")
    with original:
        source = names[choice.value]
        subject, title = (sample.number, choice.value), base_name(source.path)
        viewer(_picture(source), source_overlay(source), key="source", subject=subject, title=title)


def _picture(shown: SampleRecord | SourceRecord) -> Picture:
    window = 0, 0, *shown.size
    if not shown.picture:
        return Picture(window, problem="The image could not be read")
    check_picture(shown.picture)
    return Picture(window, Attachment(shown.picture))
