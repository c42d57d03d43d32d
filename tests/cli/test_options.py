import pytest
import typer
from typer.testing import CliRunner

from inspector.cli.options import JsonOption, with_dataset
from inspector.cli.terminal import console, plain
from inspector.datasets import Dataset
from tests.datasets.trees import TREES, write

app = typer.Typer()


@app.command()
@with_dataset
def show(data: Dataset, as_json: JsonOption = False) -> None:
    console.print(plain(f"{len(data)} {data.class_names} {as_json}"))


@pytest.mark.parametrize("classes", ["[red]mug, :cat:", "names.txt", "names"])
def test_a_command_gets_several_paths_as_one_dataset(tmp_path, monkeypatch, classes):
    monkeypatch.chdir(write(tmp_path, dict.fromkeys(["names.txt", "names"], "[red]mug\n:cat:")))
    paths = [str(write(tmp_path / name, TREES["boxlist"])) for name in "ab"]
    result = CliRunner().invoke(app, [*paths, "--classes", classes, "--split", "train", "--json"])
    assert result.output == "2 ['[red]mug', ':cat:'] True\n"


def test_control_characters_are_spelled_out():
    assert plain("é\x1b[2J\n\u202e") == "é\\x1b[2J\\n\\u202e"
