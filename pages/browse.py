"""The pictures: a gallery under filters, and one image up close."""

import streamlit as st

from inspector.ui import browse_filters, browse_gallery, browse_viewer
from inspector.ui.browse_state import Browsing
from inspector.ui.errors import boundary
from inspector.ui.state import current


@st.fragment  # nothing here changes the sidebar, so a key or a click need not redraw it
def browse() -> None:
    browsing = Browsing(current())
    with boundary():
        browsing.session.load()
        if browsing.in_viewer:
            browse_viewer.close_up(browsing)
        else:
            bar = browse_filters.filter_bar(browsing)
            browse_gallery.results(browsing, bar)
    browsing.session.publish()


browse()
