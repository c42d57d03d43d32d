"""My model misses these. Is it the model, the recipe or the label?"""

import streamlit as st

from inspector.app.predictions import charts, common, lists, results
from inspector.app.predictions.header import header
from inspector.app.predictions.reviewing import review_suspects
from inspector.app.predictions.view import PredictionsView
from inspector.app.state.session import current
from inspector.app.widgets.layout import toolbar
from inspector.evaluation.wording import metric_table

TABS = {
    "Objects": lists.statuses,
    "In common": common.in_common,
    "Suspect labels": lists.suspects,
    "Confusion matrix": charts.confusion_matrix,
    "Precision and recall": charts.curves,
}

session = current()
view = PredictionsView(session)
if view.reviewing.value and results.source(session):
    if unedited := results.before_edits(session):
        review_suspects(view, unedited)
    session.publish()
    st.stop()

with st.container(gap="xsmall"):
    if result := header(session):
        with toolbar():
            tab = view.tab.among(TABS).buttons("View")
            metrics = metric_table(result)
            st.space("stretch")
            with st.popover(f"AP {metrics['AP'][0]}", type="tertiary", key="metrics"):
                st.table(metrics.set_index(""))
        TABS[tab](session, result)
