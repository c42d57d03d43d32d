import os
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from inspector.cli import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

ROOT = Path(__file__).resolve().parent.parent
MAIN = sys.modules["__main__"]


@pytest.fixture(autouse=True)
def restore_main():
    """Streamlit's AppTest leaves its script as `__main__`, which a spawned process would run."""
    sys.modules["__main__"] = MAIN


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests, and the programs they start, out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("INSPECTOR_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture
def command(capsys):
    """Runs a command line, and gives its exit status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, arguments)])
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def samples():
    return ROOT / "sample_data"


@pytest.fixture(scope="session")
def real():
    """Public datasets that are not ours to ship."""
    folder = Path(os.environ.get("INSPECTOR_REAL", ROOT.parent / "shared" / "real"))
    if not folder.is_dir():
        pytest.skip("no folder of real datasets; set INSPECTOR_REAL")
    return folder
