"""Results as sentences and as tables of text, so that the commands and the report read alike."""

from __future__ import annotations

import math
from collections.abc import Sequence

import pandas as pd

from inspector.analysis.anchors import AnchorFit
from inspector.analysis.suggestions import Suggestion
from inspector.analysis.summary import CANDIDATES_NOTE, GROUPINGS, Grouping, Summary
from inspector.core.assignment import Fate
from inspector.pipeline import Recipe
from inspector.pipeline.fates import LOST

NO_VALUE = "–"

_EPOCHS_AGAINST_LUCK = 5


def percent(share: float) -> str:
    """It reads 0% or 100% only if it is exactly that."""
    if math.isnan(share):
        return NO_VALUE
    if share in (0, 1):
        return f"{share:.0%}"
    return "<0.01%" if share < 1e-4 else ">99.99%" if share > 1 - 1e-4 else f"{share:.2%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def headline(summary: Summary) -> list[str]:
    """The result in a few sentences, the main one first."""
    totals = summary.totals
    if not totals.objects:
        return ["There is no object to train on."]
    objects = counted(totals.objects, "object")
    if totals.appearances == totals.objects:
        lines = [f"Lost: {totals.lost:,} of {objects} ({percent(totals.lost_share)})."]
    else:
        lines = [
            f"Lost: {totals.lost:,} of {totals.appearances:,} appearances"
            f" ({percent(totals.lost_share)}).",
            f"Of {objects}, never trained: {totals.never_trained:,};"
            f" sometimes lost: {totals.sometimes_lost:,}.",
        ]
    if totals.out_of_view:
        rest = (totals.lost - totals.out_of_view) / (totals.appearances - totals.out_of_view or 1)
        lines.append(
            f"Cropped away whole: {totals.out_of_view:,}. Of the rest, {percent(rest)} are lost."
        )
        if totals.never_trained and summary.table["epoch"].nunique() < _EPOCHS_AGAINST_LUCK:
            lines.append("A random crop misses some objects by chance; scan more epochs to tell.")
    if ignored := summary.fates[Fate.IGNORED.label]:
        lines.append(f"Ignored on purpose, and not counted: {ignored:,}.")
    return lines + ([CANDIDATES_NOTE] if summary.candidates_only else [])


def breakdown_table(summary: Summary, by: Grouping, limit: int | None = None) -> pd.DataFrame:
    """Only the columns that say something. With more groups than `limit`, those that lose most."""
    table = summary.breakdown(by)
    table = table[table["appearances"] > 0]
    if by == "class":
        lost = table[LOST].sum(axis=1).sort_values(ascending=False, kind="stable")
        table = table.loc[lost.index[:limit]]
    columns = {GROUPINGS[by]: table["group"], "Objects": table["objects"].map(_whole)}
    if summary.totals.appearances != summary.totals.objects:
        columns["Never trained"] = table["never_trained"].map(_whole)
    if summary.totals.trained or not summary.candidates_only:
        columns["Trained"] = table["trained_share"].map(percent)
    if summary.candidates_only:
        columns["Candidate"] = table["candidate_share"].map(percent)
    columns["Lost"] = table["lost_share"].map(percent)
    if summary.totals.out_of_view:
        columns |= _without_crops(table.assign(lost=table[LOST].sum(axis=1)))
        table = table.assign(dropped=table["dropped"] - table["out_of_view"])
    columns |= {fate.capitalize(): table[fate].map(_whole) for fate in LOST if table[fate].any()}
    measures = {
        "positives": ("Candidates" if summary.candidates_only else "Positives", "{:,.1f}"),
        "best_iou": ("Best IoU", "{:.2f}"),
        "zoom": ("Zoom", "{:.2f}"),
        "visible": ("Visible", "{:.2f}"),
        "swell": ("Swell", "{:.2f}"),
    }
    for name, (title, form) in measures.items():
        values = table[name].dropna()
        if len(values) and (name in ("positives", "best_iou") or (values.round(2) != 1).any()):
            columns[title] = values.map(form.format).reindex(table.index, fill_value=NO_VALUE)
    return pd.DataFrame(columns)


def comparison_table(comparison: pd.DataFrame) -> pd.DataFrame:
    """Of what `compare` gives."""
    columns = {"Recipe": comparison["recipe"], **_totals(comparison)}
    for title, name in ("Objects won", "objects_won"), ("Objects lost", "objects_lost"):
        columns[title] = comparison[name].map(_whole).mask(comparison.index == 0, NO_VALUE)
    return pd.DataFrame(columns)


def fit_table(fit: AnchorFit) -> pd.DataFrame:
    rows = {"Before": fit.before} | ({"After": fit.after} if fit.improved else {})
    return pd.DataFrame({"Anchors": list(rows), **_totals(pd.DataFrame([*rows.values()]))})


def suggestion_table(suggestions: Sequence[Suggestion]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Change": suggestion.title,
            "Regained": f"{round(suggestion.regained, 1):,g}",
            "Won": _whole(suggestion.won),
            "Newly lost": _whole(suggestion.lost),
            "Lost after": percent(suggestion.after.lost_share),
            "Pixels": f"{suggestion.pixels:.2f}×",
            "Anchors or points": f"{suggestion.locations:.2f}×",
        }
        for suggestion in suggestions
    )


def changed_lines(before: Recipe, after: Recipe) -> list[str]:
    """The lines of the second recipe's YAML that the first does not have."""
    old = set(before.to_yaml().splitlines())
    return [line.strip() for line in after.to_yaml().splitlines() if line not in old]


def _totals(totals: pd.DataFrame) -> dict[str, pd.Series[str]]:
    def measure(name: str, form: str) -> pd.Series[str]:
        return totals[name].map(form.format).mask(totals[name].isna(), NO_VALUE)

    candidates = totals["candidates"].any()
    return {
        "Trained": totals["trained"].map(_whole),
        **({"Candidate": totals["candidates"].map(_whole)} if candidates else {}),
        "Lost": totals["lost"].map(_whole),
        "Share lost": totals["lost_share"].map(percent),
        **(_without_crops(totals) if totals["out_of_view"].any() else {}),
        "Never trained": totals["never_trained"].map(_whole),
        "Locations": measure("positives", "{:,.1f}"),
        "Best IoU": measure("best_iou", "{:.3f}"),
    }


def _without_crops(counts: pd.DataFrame) -> dict[str, pd.Series[str]]:
    """What was cropped away whole is no fault of an encoder's, so it is shown apart."""
    lost, away, total = (counts[name] for name in ("lost", "out_of_view", "appearances"))
    return {
        "Cropped away": (away / total).map(percent),
        "Lost in view": ((lost - away) / (total - away)).map(percent),
    }


def _whole(count: int) -> str:
    return f"{count:,}"
