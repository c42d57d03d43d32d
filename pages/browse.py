"""The pictures: a gallery under filters, and one image up close."""

from inspector.ui import browse_filters, browse_gallery, browse_viewer
from inspector.ui.browse_state import Browsing
from inspector.ui.state import current

browsing = Browsing(current())
if browsing.in_viewer:
    browse_viewer.close_up(browsing)
else:
    bar = browse_filters.filter_bar(browsing)
    browse_gallery.results(browsing, bar)
