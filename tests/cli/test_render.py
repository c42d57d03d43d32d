import cv2
import pytest

from inspector import open_dataset
from inspector.cli import main
from tests.app.support import write_coco
from tests.datasets.trees import picture, write


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["render", *map(str, arguments)])
    return stop.value.code


def test_it_paints_the_labels_on_the_image(tmp_path):
    labels = write_coco(tmp_path, ["cat"])
    assert run(labels, "-o", tmp_path / "out", "--hide", "classes") == 0
    changed = (cv2.imread(tmp_path / "out" / "000000-a-labels.png") != 90).any(axis=2)
    assert changed[50, 10] and changed[40, 20]
    assert not changed[50, 20] and not changed[:35].any()


def test_a_recipe_gives_the_sample_and_each_encoder(samples, tmp_path):
    assert run(samples / "scenes", "-o", tmp_path, "-r", "atss", "--image", 7, "--side", 200) == 0
    files = sorted(tmp_path.iterdir())
    assert [file.name for file in files] == [
        f"000007-coast_07-{n}.png" for n in ("atss", "augmented")
    ]
    assert max(cv2.imread(files[0]).shape) == 200


def test_broken_images_are_named_and_do_not_stop_it(samples, tmp_path, capsys):
    assert run(samples / "defects", "-o", tmp_path, "--limit", 0, "--side", 64) == 0
    assert len(list(tmp_path.iterdir())) == 28
    assert "missing-image-labels.png is blank" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [("--class shp", "ship"), ("--image 60", "no image 60"), ("--stages", "needs a --recipe")],
)
def test_bad_input_is_one_line(samples, tmp_path, capsys, options, message):
    assert run(samples / "scenes", "-o", tmp_path, *options.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_pictures_never_join_the_dataset(tmp_path):
    write(tmp_path, {"day/a.png": picture(), "notes/.keep": ""})
    assert [run(tmp_path, "-o", tmp_path / name) for name in ("", "day", "notes")] == [2, 2, 2]
    assert [run(tmp_path, "-o", tmp_path / "rendered") for _ in range(2)] == [0, 0]
    assert len(open_dataset(tmp_path)) == 1
