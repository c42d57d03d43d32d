"""The Predictions page's state in the address."""

from __future__ import annotations

from contextlib import suppress

from inspector.app.state.view import Choice, Number, Phrase, Phrases, Switch, View, ViewParameter
from inspector.evaluation.evaluation import MIN_SCORE

_OF_A_PICK = "cases", "cases_page"


class Threshold(ViewParameter[float]):
    def read(self, given: list[str]) -> float:
        with suppress(IndexError, ValueError):
            if 0 <= (number := float(given[-1])) <= 1:
                return number
        return MIN_SCORE


class PredictionsView(View):
    path = Phrase("predictions", resets=["trained_with"])  # Browse draws them once this is set
    trained_with = Phrase()  # the recipe that the user named for them, from `packed_with_name`
    min_score = Threshold(resets=["cases_page"])
    tab = Choice("predictions_tab", resets=_OF_A_PICK)
    common = Choice("in_common", resets=_OF_A_PICK)
    cases = Phrases(resets=["cases_page"])  # which cases are shown as crops
    page = Number("cases_page", low=1)
    reviewing = Switch("reviewing_suspects", resets=["suspect"])
    case = Number("suspect")
    curve = Choice(resets=_OF_A_PICK)  # the class whose curve is shown
