import pytest

from tests.loader_audit.support import write_scenes


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("audit") / "scenes")
