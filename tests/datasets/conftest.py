import pytest

from inspector.datasets import open_dataset
from tests.datasets.trees import write


@pytest.fixture
def folder(tmp_path_factory):
    """An empty folder with no other test's files near it, and no split in its name."""
    path = tmp_path_factory.mktemp("case") / "outer" / "set"
    path.mkdir(parents=True)
    return path


@pytest.fixture
def opened(folder):
    """Writes {path: content} and opens the folder, or `entry` within it."""
    return lambda tree, entry="", **options: open_dataset(write(folder, tree) / entry, **options)
