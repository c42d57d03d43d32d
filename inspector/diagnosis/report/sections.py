"""The parts of the report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from inspector.checks import CODES
from inspector.common.parallel import Progress
from inspector.common.text import counted
from inspector.curation import statistics
from inspector.datasets import Dataset
from inspector.datasets.files import short_path
from inspector.diagnosis.report.markup import Content, Html, bar, table, tag, with_code
from inspector.diagnosis.report.pictures import case_picture, finding_picture, lost_picture
from inspector.diagnosis.run import MOST_SHOWN, Diagnosis
from inspector.evaluation import Evaluation
from inspector.evaluation import wording as predicted
from inspector.recipe_coverage import wording
from inspector.recipe_coverage.bins import BINS, Bins
from inspector.recipe_coverage.result import Outcomes
from inspector.recipe_coverage.suggestions.changes import Suggestion, commands_for
from inspector.recipe_coverage.summary import GROUPINGS, Grouping, Summary
from inspector.structures.arrays import Array
from inspector.visualization.paint import data_uri
from inspector.visualization.styles import FATE_STYLES

_WORST_CLASSES = 10
_CASES = 20
_OPEN_ROWS = 15  # of a long table; the rest is folded
_MESSAGES = 20  # of each kind of finding
_PICTURES = 4  # likewise
_BREAKDOWNS: tuple[Grouping, ...] = "size", "input_size", "class", "aspect", "level"
_OBJECTS_AN_IMAGE = Bins(
    [1, 2, 5, 10, 20, 50, 100], ["0", "1", "2–4", "5–9", "10–19", "20–49", "50–99", "100 and up"]
)


def coverage_section(outcomes: Outcomes) -> Iterator[Content]:
    main, *notes = wording.headline(outcomes)
    yield tag("p", main, class_="lead"), (tag("p", note) for note in notes)
    yield tag("p", wording.scope(outcomes), class_="dim")
    if outcomes.counts.undertrained:
        yield _folded(wording.cause_table(outcomes), outcomes.causes()["objects"].tolist())


def _appearances(summary: Summary) -> Iterator[Content]:
    yield tag("p", wording.appearance_note(summary))
    fates = summary.fates | {"dropped": summary.fates["dropped"] - summary.totals.out_of_view}
    fates = {fate: count for fate, count in fates.items() if count}
    parts = (bar(n / sum(fates.values()), FATE_STYLES[fate].color) for fate, n in fates.items())
    yield tag("div", parts, class_="stack")
    yield tag("p", (tag("span", _fate(fate), f" {n:,}") for fate, n in fates.items()), class_="key")
    if len(causes := summary.causes()):
        cells = {
            "Why, with one example each": causes["fate"].astype(str) + ": " + causes["example"],
            "Objects": causes["objects"],
            "Times": causes["appearances"],
        }
        yield _folded(_written(pd.DataFrame(cells)), causes["appearances"].tolist())
    if len(flags := summary.flags()):
        flags = flags.rename(columns={"flag": "warning"})[["warning", "objects", "times"]]
        yield table(_written(flags), flags["times"].tolist())


def breakdown_section(summary: Summary) -> Iterator[Content]:
    yield from _appearances(summary)
    yield tag("p", "The bars count undertrained objects. Size is the root of a box's area.")
    for by in _BREAKDOWNS:
        if by != "level" or summary.table["level"].notna().any():
            cells = wording.breakdown_table(summary, by)
            counts = summary.breakdown(by)[[*wording.OUTCOME_TITLES]].sum(axis=1)
            yield _folded(cells, counts[cells.index].tolist())


def suggestion_section(summary: Summary, suggestions: Sequence[Suggestion]) -> Iterator[Content]:
    if not suggestions:
        yield tag("p", wording.nothing_to_change(summary.outcomes))
        return
    yield tag("p", "Each was tried on the whole dataset. Most regained for the cost comes first.")
    yield tag("p", wording.SUGGESTION_RULE)
    yield table(
        wording.suggestion_table(suggestions), [suggestion.value for suggestion in suggestions]
    )
    for suggestion in suggestions:
        lines = commands_for(suggestion.recipe, summary.outcomes)
        lines = lines or wording.changed_lines(summary.pipeline.recipe, suggestion.recipe)
        yield tag("details", tag("summary", suggestion.title), tag("pre", "\n".join(lines)))


def worst_section(outcomes: Outcomes, pixels: bool, progress: Progress | None) -> Iterator[Content]:
    cases, cards = outcomes.undertrained.head(_CASES).reset_index().to_dict("records"), []
    for case in cases:
        picture, note = lost_picture(outcomes.pipeline, case, pixels)
        path = outcomes.pipeline.data.path(case["image"])
        times = f"In view {counted(case['in_view'], 'time')}. "
        caption = (
            tag("div", tag("b", case["label"]), f" {case['outcome']}"),
            tag("div", case["why"]),
            tag("div", f"Object {case['object']} in {short_path(path)}", class_="dim", title=path),
            tag("div", times, f"Shown {note}.", class_="dim"),
        )
        cards.append(_card(picture, case["why"], caption))
        if progress:
            progress(len(cards), len(cases))
    yield tag(
        "p",
        "The object is outlined in colour, one that took its place in blue, and others in white.",
    )
    yield tag("div", cards, class_="cards")


def prediction_section(result: Evaluation, pixels: bool) -> Iterator[Content]:
    main, *notes = predicted.headline(result)
    yield (tag("p", tag("b", note)) for note in result.predicted.notes)
    yield tag("p", main, class_="lead"), (tag("p", note) for note in notes)
    yield tag("p", predicted.scope(result), class_="dim")
    yield table(predicted.metric_table(result))
    if not result.is_misread:
        if pixels and len(slices := result.slices()):
            yield table(predicted.slice_table(slices))
        yield table(predicted.cost_table(result))
        yield table(predicted.class_table(predicted.classes_by_loss(result).head(_WORST_CLASSES)))
        if result.why_no_suspects:
            yield tag("p", predicted.no_suspects_note(result))
    if result.outcomes is not None:
        yield table(predicted.recall_table(result), result.recall_by_outcome()["recall"].tolist())
    if len(result.suspects):
        key = "The label is blue, and the prediction yellow."
        yield tag("h3", "Suspect labels"), tag("p", predicted.training_note(result), " ", key)
        cells, cards = predicted.suspect_table(result, _CASES).to_dict("records"), []
        for cell, case in zip(cells, result.suspects.head(_CASES).to_dict("records"), strict=True):
            name = tag("div", cell["Image"], class_="dim")
            caption = tag("div", tag("b", cell["Suspect"])), tag("div", cell["Why"]), name
            cards.append(_card(case_picture(result, case, pixels), cell["Why"], caption))
        yield tag("div", cards, class_="cards")


def diagnosis_section(diagnosis: Diagnosis) -> Iterator[Content]:
    yield tag("p", tag("strong", diagnosis.headline))
    yield tag(
        "ol",
        (
            tag(
                "li",
                problem.message,
                " ",
                tag("span", with_code(f"{problem.why} {problem.advice()}"), class_="dim"),
            )
            for problem in diagnosis.ranked[:MOST_SHOWN]
        ),
    )
    if diagnosis.sound:
        yield tag("p", diagnosis.scope()[0], class_="dim")


def findings_section(data: Dataset, findings: pd.DataFrame, pixels: bool) -> Iterator[Content]:
    counts = findings["severity"].value_counts(sort=False)
    said = ", ".join(f"{severity}: {count:,}" for severity, count in counts.items())
    yield tag(
        "p", said.capitalize() or "No findings", "." if pixels else ". No image file was read."
    )
    for code, found in findings.groupby("code", sort=False):
        kind = CODES[str(code)]
        heading = tag("span", kind.severity, class_=f"chip {kind.severity}"), f" {kind.title} "
        more = len(found) - _MESSAGES
        yield tag(
            "details",
            tag("summary", heading, tag("span", f"{code} · {len(found):,}", class_="dim")),
            tag("p", "Fix: ", with_code(kind.advice)),
            tag("div", _finding_cards(data, found) if pixels else [], class_="cards"),
            tag("ul", (tag("li", message) for message in found["message"].head(_MESSAGES))),
            tag("p", f"and {more:,} more", class_="dim") if more > 0 else [],
        )


def statistics_section(data: Dataset) -> Iterator[Content]:
    yield table(_written(statistics.totals(data)))
    classes = statistics.class_histogram(data).rename(columns={"label": "class"})
    classes = classes.sort_values("objects", ascending=False, kind="stable")
    yield _folded(_written(classes), classes["objects"].tolist())
    shapes, charts = statistics.box_shapes(data), []
    for by in "size", "aspect":
        counts = pd.Series(BINS[by].of(shapes[by].to_numpy())).value_counts(sort=False)
        cells = counts.rename_axis(GROUPINGS[by]).reset_index(name="objects")
        charts.append(table(_written(cells), counts.tolist()))
    counts = pd.Series(_OBJECTS_AN_IMAGE.of(statistics.objects_per_image(data))).value_counts(
        sort=False
    )
    cells = counts.rename_axis("objects per image").reset_index(name="images")
    charts.append(table(_written(cells), counts.tolist()))
    sizes = statistics.image_sizes(data).head(8)
    names = sizes["width"].astype(str) + " × " + sizes["height"].astype(str)
    cells = pd.DataFrame({"commonest image sizes": names, "images": sizes["images"]})
    charts.append(table(_written(cells), sizes["images"].tolist()))
    yield tag("div", charts, class_="pairs")


def _finding_cards(data: Dataset, found: pd.DataFrame) -> Iterator[Html]:
    for finding in found.dropna(subset="image").head(_PICTURES).to_dict("records"):
        image, row = finding["image"], finding["object"]
        if (picture := finding_picture(data, image, row)) is not None:
            name = short_path(data.path(image))
            yield _card(
                picture, finding["message"], name if row is None else f"Object {row} in {name}"
            )


def _card(picture: Array, description: str, caption: Content) -> Html:
    image = tag("img", src=data_uri(picture), alt=description)
    return tag("figure", image, tag("figcaption", caption))


def _fate(fate: str) -> Html:
    dot = tag("span", class_="dot", style=f"background:{FATE_STYLES[fate].color}")
    return tag("span", dot, fate, class_="fate")


def _folded(cells: pd.DataFrame, bars: Sequence[float]) -> Content:
    if len(cells) <= _OPEN_ROWS:
        return table(cells, bars)
    whole = tag("details", tag("summary", f"All {len(cells):,} rows"), table(cells, bars))
    return table(cells.head(_OPEN_ROWS), bars[:_OPEN_ROWS]), whole


def _written(cells: pd.DataFrame) -> pd.DataFrame:
    """The table with titles as its headers, and its counts as text."""
    texts = cells.map(lambda cell: f"{cell:,}" if isinstance(cell, int | np.integer) else str(cell))
    return texts.rename(columns=lambda name: name.replace("_", " ").capitalize())
