import errno
import subprocess
import sys

import pytest

from inspector.common.errors import DatasetError
from inspector.datasets import open_dataset
from inspector.datasets import write as writers

KILLED_MIDWAY = """
import os, signal, sys
import inspector

def progress(done, total):
    if done == total - 1:
        os.kill(os.getpid(), signal.SIGKILL)

getattr(inspector, sys.argv[1])(inspector.open_dataset(sys.argv[2]), sys.argv[3], progress=progress)
"""

pytestmark = pytest.mark.parametrize("write", [writers.export, writers.pack])


@pytest.fixture(scope="module")
def signs(samples):
    return open_dataset(samples / "signs")


def test_a_kill_leaves_no_output_and_the_next_run_tidies_up(write, samples, signs, tmp_path):
    out = tmp_path / "out [1]"
    command = [sys.executable, "-c", KILLED_MIDWAY, write.__name__, samples / "signs", out]
    assert subprocess.run(command, cwd=samples.parent).returncode == -9
    assert [path.suffix for path in tmp_path.iterdir()] == [".draft"]
    write(signs, out)
    assert list(tmp_path.iterdir()) == [out]
    assert len(open_dataset(out)) == len(signs)


def test_a_full_disk_is_named_and_leaves_nothing(write, signs, tmp_path):
    def fail(done, total):
        raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(DatasetError, match="out cannot be written: No space"):
        write(signs, tmp_path / "out", progress=fail)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("target", ["", "mine.txt", "mine.txt/inside"])
def test_nothing_is_overwritten(write, signs, tmp_path, target):
    (tmp_path / "mine.txt").write_text("mine")
    with pytest.raises(DatasetError, match=r"already exists|cannot be written"):
        write(signs, tmp_path / target)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_folder_that_appears_meanwhile_is_not_overwritten(write, signs, tmp_path):
    def rival(done, total):
        (tmp_path / "out/theirs").mkdir(parents=True, exist_ok=True)

    with pytest.raises(DatasetError, match="cannot be written"):
        write(signs, tmp_path / "out", progress=rival)
    assert [path.name for path in tmp_path.rglob("*")] == ["out", "theirs"]


def test_an_empty_folder_will_do(write, signs, tmp_path):
    write(signs, tmp_path)
    assert len(open_dataset(tmp_path)) == len(signs)
