import json

import pytest

from inspector.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["check", *map(str, arguments)])
    return stop.value.code


@pytest.mark.parametrize(
    ("name", "options", "status"),
    [
        ("signs", "--fail-on info", 0),
        ("scenes", "--no-pixels", 0),
        ("scenes", "--no-pixels --fail-on info", 1),
        (
            "scenes",
            "--no-pixels --fail-on info --skip size-outlier --skip aspect-outlier"
            " --skip rare-class",
            0,
        ),
        ("defects", "", 1),
        ("defects", "--skip typo", 2),
        ("nowhere", "", 2),
    ],
)
def test_exit_status(samples, name, options, status):
    assert run(samples / name, *options.split()) == status


def test_json_has_totals_by_source_and_every_finding(samples, capsys):
    run(samples / "signs", samples / "defects", "--json")
    document = json.loads(capsys.readouterr().out)
    totals = [(row["source"], row["split"], row["images"]) for row in document["totals"]]
    assert totals == [("signs", "", 12), ("defects", "train", 22), ("defects", "val", 6)]
    assert sum(document["counts"].values()) == len(document["findings"])
    assert document["findings"][0]["path"].endswith("missing-image.jpg")
    assert document["findings"][-1]["image"] is None


def test_names_are_printed_as_text(tmp_path, capsys):
    images = [{"id": 1, "file_name": "[red]\x1b[2J.jpg", "width": 9, "height": 9}]
    (path := tmp_path / "[bold].json").write_text(json.dumps({"images": images}))
    assert run(path) == 1
    printed = capsys.readouterr().out
    assert "[bold].json" in printed
    assert "[red]\\x1b[2J.jpg does not exist" in printed
