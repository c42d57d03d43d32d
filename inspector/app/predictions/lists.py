"""The Predictions page's lists: statuses with recall by outcome, and suspect labels."""

from __future__ import annotations

from functools import partial

import streamlit as st

from inspector.app.predictions.cases import Pick, beside_crops
from inspector.app.predictions.view import PredictionsView
from inspector.app.state.session import Session
from inspector.app.widgets.layout import dot
from inspector.app.widgets.lists import entries, pick_line
from inspector.app.widgets.text import literal
from inspector.evaluation import Evaluation, matching, wording
from inspector.evaluation.pictures import STATUS_COLORS
from inspector.visualization.styles import FATE_STYLES, OUTCOME_COLORS

_HEIGHT = 440  # px


def statuses(session: Session, result: Evaluation) -> None:
    with beside_crops(session, result, 330, ("object", matching.MISSED)) as pick, entries(_HEIGHT):
        line = partial(_line, session, pick)
        if result.outcomes is not None:
            st.caption("Not found, by what the recipe does with such an object")
            for row in result.recall_by_outcome().to_dict("records"):
                name = row["outcome"]
                color = OUTCOME_COLORS.get(name) or FATE_STYLES[name].color
                recall = f":gray[recall {wording.share(row['recall'])} of {row['objects']:,}]"
                label = f"{dot(color)} {name.capitalize()} {recall}"
                line(label, row["objects"] - row["found"], "outcome", name)
        for side, table in ("object", result.objects), ("prediction", result.predictions):
            st.caption(f"{side.capitalize()}s")
            for status, count in table["status"].value_counts(sort=False).items():
                if count:
                    name = str(status)
                    line(f"{dot(STATUS_COLORS[name])} {wording.TITLES[name]}", count, side, name)


def suspects(session: Session, result: Evaluation) -> None:
    if result.why_no_suspects:
        st.info(literal(wording.no_suspects_note(result)), icon=":material/info:")
        return
    with beside_crops(session, result, 280, ("suspect",)) as pick:
        with entries(175):
            _line(session, pick, "All, likeliest first", len(result.suspects), "suspect")
            for kind, count in result.suspects["kind"].value_counts(sort=False).items():
                _line(session, pick, wording.TITLES[str(kind)], count, "suspect", str(kind))
        st.button(
            "Review",
            icon=":material/keyboard:",
            type="primary",
            disabled=result.suspects.empty,
            help="One key decides a case, and each decision is saved as an edit.",
            on_click=PredictionsView(session).reviewing.set,
            args=(True,),
        )
        st.caption(
            "The model contradicts these labels, and is seldom wrong in such cases. Far down the"
            f" list, the model is more often at fault. {wording.training_note(result)}"
        )


def _line(session: Session, chosen: Pick, label: str, count: int, *pick: str) -> None:
    pick_line(PredictionsView(session).cases, chosen, label, count, "-".join(pick), *pick)
