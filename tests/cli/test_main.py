"""Whatever stops a command ends in one line and exit status 2."""

import os
import subprocess
import sys

import pytest

from inspector.cli import main
from tests.app.support import write_coco


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    labels = write_coco(tmp_path, ["cat"])

    def run(line):
        with pytest.raises(SystemExit) as stop:
            main([str(labels) if word == "DATA" else word for word in line.split()])
        return stop.value.code, *capsys.readouterr()

    return run


def launch(*arguments, stdout=subprocess.PIPE, **environment):
    command = [sys.executable, "-c", "from inspector.cli import main; main()", *map(str, arguments)]
    return subprocess.run(
        command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("check DATA --jsn", "--json"),
        ("check", "see `inspector check --help`"),
        ("check DATA --fail-on warn", "'warning'"),
        ("coverage DATA", "--recipe"),
        ("chek DATA --json", "did you mean 'check'?"),
        ("help", "see `inspector --help`"),
        ("report DATA --suggest", "needs a --recipe"),
        pytest.param(f"report DATA -o {'x' * 300}", "too long", id="long name"),
    ],
)
def test_a_wrong_command_line(run, line, cause):
    status, out, err = run(line)
    assert (status, out, len(err.splitlines())) == (2, "", 1)
    assert err.startswith("inspector: ") and cause in err


def test_an_unwritable_output_is_refused_before_the_work(run, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write anywhere
    monkeypatch.delattr("inspector.cli.report.report_html")
    assert run("report DATA") == (2, "", "inspector: report.html: it cannot be written\n")


def test_render_says_when_nothing_matches(run, samples, tmp_path):
    (tmp_path / "scenes").symlink_to(samples / "scenes")
    status, _, err = run("render scenes --image 22 --class ship")
    assert (status, err) == (2, "inspector: no chosen image has that class\n")


def test_ctrl_c(run, monkeypatch):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr("inspector.checks.check", interrupt)
    assert run("check DATA") == (2, "", "inspector: interrupted\n")


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_costs_no_file_and_is_no_result(samples, tmp_path, flags):
    reader, writer = os.pipe()
    os.close(reader)
    table = tmp_path / "fates.csv"
    done = launch(
        "coverage", samples / "signs", "-r", "atss", "--export", table, *flags, stdout=writer
    )
    os.close(writer)
    assert (done.returncode, table.exists()) == (2, True)
    assert done.stderr == f"Wrote {table}\ninspector: the output was closed before its end\n"


def test_an_ascii_terminal(samples):
    done = launch(
        "coverage", samples / "signs", "-r", "atss", "--by", "size", PYTHONIOENCODING="ascii"
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert r"32\u201364 px" in done.stdout


def test_help_names_the_presets(run):
    status, out, _ = run("coverage --help")
    assert status == 0 and "centernet" in out


def test_one_image_is_singular(run):
    assert "Packed 1 image as" in run("pack DATA -o packed")[1]


def test_a_bug_is_not_taken_for_a_missed_gate(command, samples, monkeypatch):
    monkeypatch.setattr("inspector.steps.geometry.flips.Flip.draw", lambda *_: 1 / 0)
    status, out, err = command("coverage", samples / "scenes", "-r", "atss", "--max-lost", "2%")
    assert (status, out) == (2, "") and "Traceback" in err
    assert err.endswith("inspector: stopped by an unexpected ZeroDivisionError\n")
