"""The saved audit, the command that writes it, and the page and notebook that show it."""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector import InspectorError
from inspector.app.launch import ROOT_VARIABLE
from inspector.loader_audit import record
from inspector.loader_audit.record import decode_record
from inspector.loader_audit.result import Audit
from inspector.loader_audit.views import SERVED, TRUE
from tests.app.support import drawn, open_page, settled
from tests.loader_audit.support import audited, flip

PROGRAM = """
import inspector
from benchmarks.loaders.by_hand import Handmade, change

print("starting")
data = inspector.open_dataset({path!r})
sound = Handmade(data, [])

def shifted():
    return Handmade(data, [change("boxes", lambda served: served + 20)])

def blank():
    return Handmade(data, [change("image", lambda served: served * 0)])

class Broken:
    def __len__(self):
        return 3

    def __getitem__(self, index):
        return {{}}["boxes"]

if __name__ == "__main__":
    raise SystemExit("this would train")
"""


@pytest.fixture
def run(command, data, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    monkeypatch.setattr("sys.argv", [])
    path = Path(data.path(0)).parent
    (tmp_path / "train.py").write_text(PROGRAM.format(path=str(path)))
    loader = f"{tmp_path / 'train.py'}:"
    return lambda name, *more: command(
        "audit", path, "--loader", loader + name, "--count", 3, *more
    )


@pytest.fixture(scope="module")
def saved(data, tmp_path_factory):
    result = audited(
        data,
        flip,
        lambda record, rng: record | {"boxes": record["boxes"] + 20},
        count=2,
        masks=True,
        poses=True,
    )
    path = tmp_path_factory.mktemp("saved") / "audit.json"
    result.save(path)
    return result, path


@pytest.mark.parametrize(
    ("name", "status", "verdict"),
    [("sound", 0, "sound"), ("shifted", 1, "faulty"), ("blank", 2, "cannot tell")],
)
def test_the_exit_code_is_the_verdict(run, name, status, verdict):
    code, out, err = run(name, "--json")
    assert (code, json.loads(out)["verdict"]) == (status, verdict) and "starting" in err


def test_the_command_saves_what_it_prints(run, tmp_path):
    _, out, _ = run("shifted", "--output", tmp_path / "audit.json")
    stored = decode_record((tmp_path / "audit.json").read_bytes(), "it")
    assert out.startswith(stored.headline) and stored.faults[0].message in out


def test_their_error_has_their_traceback_and_none_of_ours(run):
    code, _, err = run("Broken")
    assert code == 2 and 'return {}["boxes"]' in err and "your code failed on item 0" in err
    assert "fetching.py" not in err


def test_the_command_refuses_slips(run, tmp_path):
    assert "did you mean 'shifted'" in run("shiftd")[2]
    assert "needs arguments" in run("Handmade")[2]
    assert "another --output" in run("sound", "--output", tmp_path / "train.py")[2]


def test_a_saved_audit_opens_whole(saved):
    result, path = saved
    assert decode_record(path.read_bytes(), "it") == result.record


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text[:500], "cut off"),
        (lambda text: b"\x80\x04N.", "not a saved audit"),
        (lambda text: b'{"a":' + b"[" * 100_000, "not a saved audit"),
        (lambda text: text.replace(b'audit":1', b'audit":2'), "version 2"),
        (lambda text: text.replace(b"misaligned-boxes", b"odd"), "no code 'odd'"),
        (lambda text: text * 3, "limit"),
    ],
)
def test_a_bad_file_is_refused(saved, monkeypatch, change, cause):
    monkeypatch.setattr(record, "MAX_BYTES", 200_000)
    with pytest.raises(InspectorError, match=cause):
        decode_record(change(saved[1].read_bytes().ljust(70_000)), "it")


@settings(max_examples=100)
@given(st.data())
def test_a_damaged_file_is_shown_or_refused(saved, draw):
    document = holder = json.loads(saved[1].read_text())
    while True:
        key = draw.draw(
            st.sampled_from([*holder] if isinstance(holder, dict) else range(len(holder)))
        )
        if (
            not isinstance(holder[key], dict | list)
            or not holder[key]
            or draw.draw(st.integers(0, 5)) == 0
        ):
            break
        holder = holder[key]
    holder[key] = draw.draw(
        st.sampled_from([None, -1, 0, 2**28, 1e9, 1e300, "", "AAAA", [], [[]], {}])
    )
    with suppress(InspectorError):
        result = Audit(decode_record(json.dumps(document).encode(), "it"))
        assert str(result) and result._repr_html_()
        assert len(result.findings) + len(result.samples) + len(result.objects)


def test_a_notebook_shows_samples_beside_sources_and_keeps_text_literal(saved):
    document = json.loads(saved[1].read_text())
    document["samples"][0]["sources"][0]["path"] = document["faults"][0]["message"] = "<i>&"
    html = Audit(decode_record(json.dumps(document).encode(), "it"))._repr_html_()
    assert html.count("<img") == 4 and "<i>&" not in html and "&lt;i&gt;&amp;" in html


def test_the_page_starts_on_the_sample_audit(samples):
    app = open_page("audit")
    entries = [button.key for button in app.button if button.key.startswith("entry-")]
    assert entries[:3] == ["entry-misaligned-boxes", "entry-missing-object", "entry-phantom-object"]
    assert {SERVED, TRUE} <= set(drawn(app)["layers"]) and drawn(app)["picture"]["file"]
    assert "phantom-object" in drawn(settled(app.button(entries[2]).click().run()))["title"]


def test_beside_their_own_data_the_page_shows_only_their_audit(data, saved):
    folder = str(Path(data.path(0)).parent)
    assert "--loader" in open_page("audit", data=folder).code[0].value
    assert "1 fault" in open_page("audit", data=folder, audit=str(saved[1])).header[0].value


def test_the_page_reads_nothing_outside_the_root(saved, tmp_path, monkeypatch):
    monkeypatch.setenv(ROOT_VARIABLE, str(tmp_path))
    assert "outside" in open_page("audit", audit=str(saved[1])).error[-1].value
    shutil.copy(saved[1], tmp_path)
    assert "1 fault" in open_page("audit", audit="audit.json").header[0].value
