import socket

import pytest

from inspector.cli import main
from tests.browser.driver import free_port


@pytest.fixture
def refusal(monkeypatch, capsys):
    """The one line that the command stops with, before any server starts."""
    monkeypatch.setattr("inspector.cli.app.serve", lambda port: pytest.fail("it would serve"))

    def run(*arguments, port=None):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments), "--port", str(port or free_port())])
        assert stop.value.code == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run


def test_a_missing_dataset(refusal, tmp_path):
    assert "nothing.json" in refusal(tmp_path / "nothing.json")


def test_a_misspelt_preset(refusal):
    assert "atss" in refusal("--recipe", "atsss")


def test_a_busy_port(refusal):
    with socket.create_server(("127.0.0.1", port := free_port())):
        assert f"port {port} is in use" in refusal(port=port)


def test_the_root_holds_for_the_dataset_and_the_recipe(refusal, samples, tmp_path):
    (tmp_path / "mine.yaml").write_text("steps: []")
    assert "outside the allowed" in refusal(samples / "scenes", "--root", tmp_path)
    assert "outside the allowed" in refusal("-r", tmp_path / "mine.yaml", "--root", samples)
    assert "not a folder" in refusal("--root", tmp_path / "mine.yaml")
