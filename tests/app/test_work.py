import threading
from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from inspector import InspectorError


def page():
    import streamlit as st

    from inspector.app.state.work import long_work
    from inspector.app.widgets.errors import boundary

    with boundary():
        job = long_work("Counting", st.session_state["key"], st.session_state["work"])
        st.session_state["job"] = job
        st.text(str(job.result))


def start(key, work):
    app = AppTest.from_function(page, default_timeout=30)
    app.session_state["key"], app.session_state["work"] = key, work
    return app.run()


@pytest.fixture
def slow():
    """Work that goes on until its gate opens."""
    gate, runs = threading.Event(), []

    def work(job):
        runs.append(job)
        while not gate.wait(0.01):
            job.progress(1, 2)
        return "whole"

    yield SimpleNamespace(work=work, gate=gate, runs=runs)
    gate.set()


def test_the_result_is_kept_for_other_tabs(slow):
    app = start("kept", slow.work)
    assert app.text[0].value == "None"
    slow.gate.set()
    assert slow.runs[0].ended.wait(10)
    assert start("kept", slow.work).text[0].value == "whole"
    assert len(slow.runs) == 1


def test_cancelled_work_stops_and_waits_to_be_started_again(slow):
    app = start("cancelled", slow.work).button("cancel-Counting").click().run()
    assert slow.runs[0].ended.wait(10)
    assert app.run().text[0].value == "None"
    slow.gate.set()
    app.button("again-Counting").click().run()
    assert slow.runs[1].ended.wait(10)
    assert app.run().text[0].value == "whole"


def test_a_new_key_stops_the_older_work(slow):
    app = start("older", slow.work)
    app.session_state["key"] = "newer"
    app.run()
    assert slow.runs[0].ended.wait(10)
    assert [job.running for job in slow.runs] == [False, True]


def test_work_goes_on_until_the_last_tab_leaves_it(slow):
    first, second, third = (start("shared", slow.work) for _ in range(3))
    (job,) = slow.runs
    first.button("cancel-Counting").click().run()
    assert "another tab" in first.caption[0].value
    second.session_state["key"] = "something else"
    second.run()
    assert job.running
    third.button("cancel-Counting").click().run()
    assert job.ended.wait(10) and job.result is None


def test_an_error_in_the_work_is_a_message():
    def work(job):
        raise InspectorError("the disk is full")

    app = start("failing", work)
    assert "the disk is full" in app.run().error[0].value
