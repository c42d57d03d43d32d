"""The wheel holds all that the app needs, and finds it with no checkout near."""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from hatchling.builders.wheel import WheelBuilder

import inspector
from inspector.app.launch import SAMPLES
from inspector.app.navigation import PAGES

ROOT = Path(__file__).parent.parent

TOUR = """
import inspector
from inspector import cli
from inspector.app import launch
from streamlit.testing.v1 import AppTest

print(launch.APP_ROOT)
print(*inspector.presets())
print(*(name for name, path in launch.samples().items() if len(inspector.open_dataset(path))))
app = AppTest.from_string("from inspector.app.shell import main; main()", default_timeout=120).run()
assert not app.exception and not app.error, (app.exception, app.error)
print(app.query_params["data"])
cli.main(["--version"])
"""

SHIPPED = {*SAMPLES, "audit", "predictions"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which the wheel is unpacked, as pip would."""
    folder = tmp_path_factory.mktemp("wheel")
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(folder), versions=["standard"])
    with ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    return folder / "site"


def files(folder):
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder) for path in found if "__pycache__" not in path.parts}


def test_it_installs_one_package_and_nothing_needless(site):
    assert {path.name.partition("-")[0] for path in site.iterdir()} == {"inspector"}
    assert not list(site.rglob("*.pyc"))
    assert {path.name for path in (site / "inspector/_app/sample_data").iterdir()} == SHIPPED


def test_no_file_is_left_behind(site):
    app = site / "inspector/_app"
    assert files(ROOT / "inspector") <= files(site / "inspector")
    for folder in ".streamlit", "pages", *(f"sample_data/{name}" for name in SHIPPED):
        assert files(app / folder) == files(ROOT / folder)
    assert {path.stem for path in files(app / "pages")} == set(PAGES)
    assert (app / "streamlit_app.py").is_file()


def test_the_app_presets_and_samples_are_found_from_there(site, tmp_path):
    done = subprocess.run(
        [sys.executable, "-B", "-c", TOUR],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    app_root, presets, samples, opened, version = done.stdout.splitlines()
    assert Path(app_root) == site / "inspector/_app"
    assert (presets.split(), samples.split()) == (inspector.presets(), list(SAMPLES))
    assert str(site / "inspector/_app/sample_data/scenes") in opened
    assert (site / f"{version.replace(' ', '-')}.dist-info").is_dir()
