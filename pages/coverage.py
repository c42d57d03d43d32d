"""Over the whole training run, which objects are never learned, and what would fix that?"""

import streamlit as st

from inspector.app.coverage import charts, fixes, lists
from inspector.app.coverage.compare import change_note, comparison
from inspector.app.coverage.header import header
from inspector.app.coverage.scan import judge, judged
from inspector.app.coverage.view import CoverageView
from inspector.app.state.session import current
from inspector.app.widgets.layout import toolbar

TABS = {
    "Objects": lists.objects,
    "Suggestions": fixes.suggestions,
    "Compare": comparison,
    "Anchors": fixes.anchors,
    "Breakdown": charts.breakdown,
    "Size and shape": charts.size_and_shape,
    "Fates": lists.fates,
}
OF_ONE_ENCODER = "Breakdown", "Size and shape", "Fates"

session = current()
with st.container(gap="xsmall"):
    if summary := header(session):
        with toolbar():
            tab = CoverageView(session).tab.among(TABS).buttons("View")
            if tab in OF_ONE_ENCODER and len(summary.encoders) > 1:
                judge(session, summary).menu("Encoder", 150)
                summary = judged(session, summary)
            change_note(session)
        TABS[tab](session, summary)
