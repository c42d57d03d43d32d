"""What is in the dataset."""

import streamlit as st

from inspector.ui import overview_classes, overview_open, overview_shapes, overview_totals
from inspector.ui.errors import show_empty
from inspector.ui.state import current

session = current()
overview_open.open_bar(session)
if not session.has_data:
    show_empty("Type the path of a label file or of a dataset's folder, and press **Open**.")
    st.stop()

data = session.data
overview_totals.totals(data)
if len(data.boxes):
    overview_classes.histogram(data)
    overview_shapes.boxes(data)
else:
    show_empty("There are no labels here. If there should be, open the label file itself.")
if len(data):
    overview_shapes.images(data)
    overview_classes.cooccurrence(data)
