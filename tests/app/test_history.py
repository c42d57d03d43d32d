from importlib import import_module

import pytest

from inspector import Recipe
from inspector.app.editor.files import EditorView, file_name
from inspector.app.navigation import PAGES
from inspector.app.state.drafts import Draft
from inspector.app.state.history import History
from inspector.app.state.session import Session
from inspector.app.widgets.sample import SampleView
from inspector.links import Address


def flipping(p):
    return Draft(Recipe({"steps": [{"type": "flip", "p": p}]}, "mine.yaml"))


@pytest.fixture
def session():
    session = Session()
    for p in 0.1, 0.2, 0.3:
        session.revise("set p", flipping(p))
    return session


def test_one_drag_is_undone_at_once(session):
    for p in 0.6, 0.7, 0.8:
        session.revise("set p", flipping(p), gesture="drag")
    session.undo()
    assert session.draft == flipping(0.3)
    session.redo()
    assert session.draft == flipping(0.8)


def test_an_earlier_address_leaves_the_later_revisions_to_redo(session):
    session.history.visit(flipping(0.1).recipe)
    session.redo()
    session.redo()
    assert session.draft == flipping(0.3)


def test_undo_brings_back_the_batch_size(session):
    session.place.batch_size = 5
    session.revise("choose yolov5", Draft(Recipe.load("yolov5")))
    assert session.loading["batch_size"] == 16
    session.undo()
    assert session.loading["batch_size"] == 5


def test_it_is_stored_whole(session):
    wrong = {"op": "set", "section": "steps", "position": 0, "name": "p", "value": 7}
    session.revise("set p", session.draft.edited(wrong).with_yaml("{", "mine.yaml"))
    session.revise("set p", flipping(0.9))
    session.undo()
    assert History.from_json(session.history.to_json()) == session.history


@pytest.mark.parametrize("text", ["", "[1]", '[5, [["", [null, null], "x", "steps: 3"]]]'])
def test_a_damaged_store_gives_an_empty_history(text):
    assert History.from_json(text) == History()


def test_only_a_preset_is_saved_under_a_presets_name():
    stock = Recipe.load("yolov5")
    assert file_name(stock) == "yolov5.yaml"
    assert file_name(stock.replace(faithful=True)) == "yolov5-edited.yaml"


def test_no_name_in_the_address_has_two_meanings():
    views = [getattr(import_module(f"inspector.app.{p}.view"), f"{p.title()}View") for p in PAGES]
    names = [name for view in (*views, SampleView, EditorView) for name in view.names()]
    query = {name: ["1"] for name in names}
    assert len(query) == len(names) and Address.parse(query) == Address(extras=query)
