"""Is anything in this dataset broken?"""

import streamlit as st

from inspector.app.health import kinds, reviewing
from inspector.app.health.view import HealthView
from inspector.app.state import content, opened
from inspector.app.state.session import current
from inspector.app.widgets.layout import headline_place, panes, toolbar

session = current()
view = HealthView(session)
if view.reviewing.value:
    if (task := content.findings(session, not view.labels_only.value)).result is not None:
        reviewing.review_findings(view, task)
    session.publish()
    st.stop()

with toolbar():
    heading = headline_place()
    labels_only = view.labels_only.toggle(
        "Labels only",
        "Read no image file. That is quicker, but misses broken and duplicated images.",
    )
    st.button(
        "Check again",
        key="check-again",
        icon=":material/refresh:",
        on_click=opened.forget,
        args=(session.source,),
    )
    files = st.container(horizontal=True, gap="xsmall", wrap=False, width="content")

if not labels_only:
    with files if content.known(session) else st.container():  # the offer needs a row of its own
        kinds.content_status(session)
findings = content.findings(session, pixels=not labels_only).result
if findings is None:
    heading.header("Is anything broken?", anchor=False)
else:
    heading.header(kinds.headline(findings), anchor=False)
    with files:
        kinds.downloads(session.data, findings, pixels=not labels_only)
    if findings.empty:
        what = "the labels" if labels_only else "the labels and the image files"
        st.success(f"Nothing was found wrong with {what}.", icon=":material/check:")
    else:
        side, main = panes(280)
        with side:
            chosen = kinds.kind_list(session, findings)
        with main:
            kinds.kind_view(session, findings, chosen)
