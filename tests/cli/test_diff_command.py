import json

import pytest

from inspector import open_dataset
from inspector.datasets.editing.editor import Editor
from inspector.datasets.editing.edits import Edit, EditFile
from inspector.datasets.editing.targets import object_targets


@pytest.fixture
def edits(samples, tmp_path):
    data, file = open_dataset(samples / "harbour"), tmp_path / "my.jsonl"
    Editor(data, EditFile(file)).record(Edit("delete", on=tuple(object_targets(data, [0, 1]))))
    return file


def test_edits_are_exported_and_the_difference_sets_the_status(command, samples, edits, tmp_path):
    source, out = samples / "harbour", tmp_path / "out"
    assert command("convert", source, "--edits", edits, "-o", out)[0] == 0
    status, output, _ = command("diff", source, out, "--json")
    document = json.loads(output)
    assert (status, document["counts"]["removed"], len(document["changes"])) == (1, 2, 2)
    assert (document["changes"][0]["before"], document["changes"][0]["after"]) == (0, None)
    assert command("diff", out, source, "--edits", edits)[:2] == (0, "No differences.\n")
    assert command("diff", source, "--edits", edits)[1].startswith("2 objects removed.")


def test_stale_edits_are_named_by_every_command(command, samples, edits, tmp_path):
    status, _, errors = command(
        "convert", samples / "poses", "--edits", edits, "-o", tmp_path / "o"
    )
    assert (status, "2 stale edits" in errors) == (0, True)
    assert command("diff", samples / "poses")[0] == 2
