"""What is in the dataset."""

import streamlit as st

from inspector.app import launch
from inspector.app.overview import attributes, classes, geometry, opening, problems, shapes, totals
from inspector.app.overview.view import OverviewView
from inspector.app.state.session import current
from inspector.app.widgets.errors import boundary, show_empty

session = current()
opening.open_bar(session)
if not session.has_data:
    show_empty("Type the path of a label file or of a dataset's folder, and press **Open**.")
    st.stop()

data = session.data
if launch.is_sample(session.source.path[0]):
    st.caption("This is sample data. For your own, type its path above and press **Open**.")
if len(data):
    with st.container(gap="xsmall", key="problems"), boundary():
        problems.problems(session)
totals.totals(data)
if len(data.boxes):
    geometry.pixels(data)
    classes.histogram(data, OverviewView(session))
    geometry.keypoints(data)
    shapes.boxes(data)
    geometry.angles(data)
    attributes.attributes(data)
    attributes.tracks(data)
else:
    show_empty("There are no labels here. If there should be, open the label file itself.")
if len(data):
    shapes.images(data)
    classes.cooccurrence(data)
