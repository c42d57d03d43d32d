import enum
import json
from typing import Annotated, Literal

import pytest

from inspector.app.editor.controls import fields
from inspector.common.yamltext import parse_yaml
from inspector.components.component import Component, Settings, Side, SidePair, param, quirk
from inspector.components.registry import registered
from inspector.pipeline.recipe.order import Order
from inspector.pipeline.recipe.parsing import parse_settings
from inspector.structures.color import Color


class Mode(enum.Enum):
    FAST = "fast"
    EXACT = "exact"


class Plugin(Settings, frozen=True, kw_only=True):
    share: Annotated[float, param("A `share`.", 0, 1)] = 0.5
    side: Side | SidePair | None = 800
    free: float = 3.0
    limit: float = float("inf")
    mode: Mode = Mode.FAST
    flags: tuple[Literal["a", "b"], ...] = ("a",)
    weighted: tuple[Literal[3, 5], ...] = (3, 5, 5)
    fill: Color = (1, 2, 3)
    anchors: tuple[tuple[float, float], ...] = ((10, 13), (16, 30))
    mistake: Annotated[bool, quirk("X1", "Err.")] = False


def described(given=None, faithful=False):
    return {field["name"]: field for field in fields(Plugin, given or {}, faithful, None)}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("share", {"kind": "number", "slider": [0, 1], "step": 0.01}),
        ("free", {"kind": "number", "slider": None}),
        ("limit", {"kind": "yaml", "value": ".inf"}),
        ("mode", {"kind": "choice", "options": ["fast", "exact"], "value": "fast"}),
        ("flags", {"kind": "ticks", "value": ["a"]}),
        ("weighted", {"kind": "yaml", "value": "[3, 5, 5]"}),
        ("fill", {"kind": "color", "value": [1, 2, 3]}),
        ("anchors", {"kind": "yaml", "value": "[[10, 13], [16, 30]]", "list": True}),
    ],
)
def test_a_declared_type_gives_its_control(name, expected):
    assert expected.items() <= described()[name]["control"].items()


def test_a_union_offers_each_form_near_the_present_value():
    union = described({"side": 600})["side"]["control"]
    forms = {form["name"]: form["value"] for form in union["forms"]}
    assert forms == {"number": 600, "pair": [600, 600], "not set": None}
    assert described({"side": [500, 700]})["side"]["control"]["control"]["kind"] == "tuple"


@pytest.mark.parametrize(("value", "end"), [(800, 3201), (9000, 9000)])
def test_a_long_range_has_a_short_slider_that_reaches_the_value(value, end):
    assert described({"side": value})["side"]["control"]["control"]["slider"] == [1, end]


def test_a_value_that_its_control_cannot_show_is_kept_as_text():
    field = described({"share": "half"})["share"]
    assert (field["control"]["value"], field["default"]) == ("half", "0.5")


@pytest.mark.parametrize("typed", [".nan", "[1, .inf]", "2020-01-02", "!!set {a}", "[{a: 1}, 2]"])
@pytest.mark.parametrize("name", ["share", "side", "mode", "flags", "fill"])
def test_whatever_was_typed_can_be_sent_to_the_browser(name, typed):
    assert json.dumps(described({name: parse_yaml(typed)}), allow_nan=False)


@pytest.mark.parametrize("faithful", [False, True])
def test_a_quirk_has_its_tag_and_follows_faithful(faithful):
    field = described(faithful=faithful)["mistake"]
    assert (field["quirk"], field["control"]["value"]) == ("X1", faithful)


@pytest.mark.parametrize("kind", [*registered(Component).values(), Order], ids=lambda k: k.__name__)
def test_every_shipped_parameter_has_a_control_that_shows_its_default(kind):
    controls = fields(kind, {}, False, None)
    assert {field["name"] for field in controls} == {p.name for p in kind.parameters()}
    json.dumps(controls, allow_nan=False)
    shown = {
        field["name"]: field["control"]["value"]
        for field in controls
        if field["control"]["kind"] not in ("yaml", "union")
    }
    assert parse_settings(kind, shown, "") == kind()
