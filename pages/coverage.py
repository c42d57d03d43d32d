"""Across the whole dataset, which objects are never learned, and what change would fix that?"""

import streamlit as st

from inspector.ui.coverage import fixes, views
from inspector.ui.coverage.compare import change_note, comparison
from inspector.ui.coverage.scan import scan_header
from inspector.ui.coverage.view import CoverageView
from inspector.ui.state.session import current
from inspector.ui.widgets.layout import toolbar

OF_ONE_ENCODER = {
    "Objects": views.objects,
    "Breakdown": views.breakdown,
    "Size and shape": views.size_and_shape,
}
OF_THE_RECIPE = {
    "Compare": comparison,
    "Suggestions": fixes.suggestions,
    "Anchors": fixes.anchors,
}

session = current()
with st.container(gap="xsmall"):
    if scanned := scan_header(session):
        chosen, whole = scanned
        with toolbar():
            view = CoverageView(session).tab.among(OF_ONE_ENCODER | OF_THE_RECIPE).buttons("View")
            change_note(session)
        if view in OF_ONE_ENCODER:
            OF_ONE_ENCODER[view](session, chosen)
        else:
            OF_THE_RECIPE[view](session, whole)
