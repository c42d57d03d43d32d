import pytest

from inspector.cli import main
from inspector.datasets import open_dataset


@pytest.mark.parametrize(
    ("command", "format", "said"),
    [
        ("convert --repair", "coco", "clipped: "),
        ("convert --to yolo", "yolo", "lost: YOLO cannot hold shapes"),
        ("pack --shards 2", "shards", "missing: "),
    ],
)
def test_it_writes_once_and_says_what_changed(samples, tmp_path, capsys, command, format, said):
    arguments = [*command.split(), str(samples / "defects"), "--output", str(tmp_path / "out")]
    for status in 0, 2:
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == status
    printed = capsys.readouterr()
    assert said in printed.out
    assert "already exists" in printed.err
    assert open_dataset(tmp_path / "out").format == format
