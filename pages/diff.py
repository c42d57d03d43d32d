"""What has changed since an earlier version of this dataset?"""

import streamlit as st

from inspector.app import export
from inspector.app.diff import changes
from inspector.app.diff.view import DiffView
from inspector.app.state.session import current
from inspector.app.widgets.errors import boundary
from inspector.app.widgets.layout import panes, toolbar
from inspector.curation.spreadsheets import table_bytes

view = DiffView(current())
heading, found = st.container(key="headline"), None
with (bar := toolbar(wrap=False)):
    is_edited = view.session.data.edited is not None
    st.text_input(
        "Earlier version",
        placeholder="This dataset without its edits, or another path"
        if is_edited
        else "Type the path of an earlier version, and press Enter",
        icon=":material/history:",
        label_visibility="collapsed",
        disabled=view.fixes.value,
        **view.earlier.widget,
    )
    changes.options_switch(view)
    if view.fixes.toggle("Preview the fixes", "Show what **Fix** would change in this dataset."):
        export.fix_button(view.session)
with st.container(key="work-diff"), boundary():
    found = changes.difference(view)

if found is None:
    heading.header("What has changed?", anchor=False)
    st.caption("Name an earlier version of this dataset, in any format, or make some edits.")
else:
    heading.header(found.headline, anchor=False)
    if any(found.counts.values()):
        known = found
        bar.download_button(
            "CSV",
            lambda: table_bytes(known.table, "csv"),
            "changes.csv",
            on_click="ignore",
            icon=":material/download:",
        )
        side, main = panes(270)
        with side:
            change = changes.kind_list(view, found)
        with main:
            changes.before_and_after(view, found, change)
