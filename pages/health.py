"""Is anything in this dataset broken?"""

import streamlit as st

from inspector.ui.health import views
from inspector.ui.state import opened, scans
from inspector.ui.state.session import current
from inspector.ui.widgets.inputs import Option, toolbar
from inspector.ui.widgets.listing import headline_place

session = current()
with toolbar(wrap=False):
    heading = headline_place()
    labels_only = Option(session, "labels_only").toggle(
        "Labels only", "Read no image file. It is quicker, and finds no broken or copied image."
    )
    st.button(
        "Check again",
        key="check-again",
        icon=":material/refresh:",
        on_click=opened.forget,
        args=(session.source,),
    )
    files = st.container(horizontal=True, gap="xsmall", wrap=False, width="content")

findings = scans.findings(session.data, pixels=not labels_only).result
if findings is None:
    heading.header("Is anything broken?", anchor=False)
else:
    heading.header(views.headline(findings), anchor=False)
    with files:
        views.downloads(session.data, findings, pixels=not labels_only)
    if findings.empty:
        what = "the labels" if labels_only else "the labels and the image files"
        st.success(f"Nothing was found wrong with {what}.", icon=":material/check:")
    else:
        with st.container(horizontal=True, wrap=False):
            with st.container(width=280, gap=None):
                chosen = views.kind_list(session, findings)
            with st.container(gap="xsmall"):
                views.kind_view(session, findings, chosen, pixels=not labels_only)
