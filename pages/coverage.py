"""Across the whole dataset, which objects are never learned, and what change would fix that?"""

import streamlit as st

from inspector.ui.coverage import fixes, views
from inspector.ui.coverage.compare import comparison, undo_note
from inspector.ui.coverage.scan import scan_header
from inspector.ui.state.session import current
from inspector.ui.widgets.inputs import toolbar
from inspector.ui.widgets.listing import tabs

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
        with toolbar(wrap=False):
            view = tabs(session, "tab", [*OF_ONE_ENCODER, *OF_THE_RECIPE])
            undo_note(session)
        if view in OF_ONE_ENCODER:
            OF_ONE_ENCODER[view](session, chosen)
        else:
            OF_THE_RECIPE[view](session, whole)
