"""Opens a saved audit. The app never runs a loader; it reads the file that the command wrote."""

from __future__ import annotations

import streamlit as st
from msgspec.structs import replace

from inspector.app import launch
from inspector.app.audit.view import AuditView
from inspector.app.state.session import Session
from inspector.datasets.files import Files, Stamp
from inspector.loader_audit.record import AuditRecord, decode_record, require_size

SAMPLE = launch.APP_ROOT / "sample_data" / "audit" / "audit.json"


def path_box(session: Session) -> None:
    st.text_input(
        "A saved audit",
        placeholder="The path of a saved audit",
        label_visibility="collapsed",
        icon=":material/folder_open:",
        width=260,
        **AuditView(session).path.widget,
    )


def chosen(session: Session) -> AuditRecord | None:
    """The audit at the typed path, or None.

    Without a path, the sample audit is shown only beside the sample data, so that nobody mistakes
    it for an audit of their own loader.
    """
    files = Files(launch.root())
    if typed := AuditView(session).path.value.strip():
        path = launch.allowed_path(typed)
    elif all(map(launch.is_sample, session.source.path)) and files.allows(SAMPLE):
        path = SAMPLE
    else:
        return None
    return _read(str(path), files.root, files.stamp(path))


def is_sample(session: Session) -> bool:
    return AuditView(session).path.value.strip() in ("", str(SAMPLE))


def how_to_start(session: Session) -> None:
    st.write(
        "An audit finds each source photo in what your own Dataset or DataLoader serves, and checks"
        " that the labels moved with it. Run this, and give the file's path above."
    )
    # The user's loader does not apply edits.
    dataset = replace(session.source, edits=None).in_a_command
    command = f"inspector audit {dataset} --loader train.py:make_dataset --output audit.json"
    st.code(command, "shell", wrap_lines=True)
    if Files(launch.root()).allows(SAMPLE):
        show = AuditView(session).path.set
        st.button("Show the sample audit", key="sample-audit", on_click=show, args=(str(SAMPLE),))


@st.cache_resource(max_entries=2, show_spinner="Opening the audit")
def _read(path: str, root: str, stamp: Stamp) -> AuditRecord:
    with Files(root or None).open(path) as file:
        require_size(stamp[0], path)
        return decode_record(file.read(), path)
