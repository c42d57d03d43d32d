"""Is my own loader right?"""

import streamlit as st

from inspector.app.audit import opening, samples
from inspector.app.state.session import current
from inspector.app.widgets.layout import headline_place, panes, toolbar

session = current()
with toolbar():
    heading = headline_place().empty()
    opening.path_box(session)

heading.header("Is my own loader right?", anchor=False)
record = opening.chosen(session)
if record is None:
    opening.how_to_start(session)
else:
    heading.header(samples.headline(record), anchor=False)
    if record.verdict != "faulty":
        st.text(record.headline)
    if opening.is_sample(session):
        st.caption(
            "This is the audit of a sample loader with planted bugs. For your own, run"
            " `inspector audit DATASET --loader FILE.py:NAME --output audit.json`."
        )
    side, main = panes(240)
    with side:
        listing = samples.finding_list(session, record)
        samples.behaviour(record)
    with main:
        samples.sample_view(session, record, listing)
