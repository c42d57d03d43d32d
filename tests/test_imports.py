"""Whatever the tests and benchmarks import is installed, or they skip without it.

CI also runs this file with nothing but the `test` extra, which is all that `make test` installs.
"""

import ast
import re
import subprocess
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

NEEDS = {
    "learning": "torch",
    "mending": "torch",
    "loading": "albumentations",
    "mosaic": "albumentations",
    "suspects": "cleanlab",
}
TESTS = Path(__file__).parent
FOLDER = TESTS.parent / "benchmarks"


@pytest.mark.parametrize(
    "name",
    sorted({path.stem for path in FOLDER.glob("*.py")} - {"__init__", "baselines", "timing"}),
)
def test_a_benchmark_can_be_started(name, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    if name in NEEDS:
        pytest.importorskip(NEEDS[name])
    assert callable(import_module(f"benchmarks.{name}").main)


def test_a_test_skips_without_a_package_that_it_imports_while_it_runs():
    """Collecting the tests shows only the imports at the top of their files."""
    unguarded = []
    for path in TESTS.rglob("test_*.py"):
        source = path.read_text(encoding="utf-8")
        nodes = list(ast.walk(ast.parse(source)))
        names = [alias.name for node in nodes if type(node) is ast.Import for alias in node.names]
        names += [node.module for node in nodes if type(node) is ast.ImportFrom]
        for package in {name.partition(".")[0] for name in names}:
            if not find_spec(package) and not re.search(
                rf'(importorskip|find_spec)\("{package}', source
            ):
                unguarded.append(f"{path.name} imports {package}")
    assert not unguarded


def test_the_package_and_its_help_import_nothing_heavy():
    script = "import sys, inspector.cli\ntry: inspector.cli.main(['--help'])\n"
    script += "finally: print(sorted({'numpy', 'pandas', 'cv2'} & set(sys.modules)))"
    printed = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "record shards" in printed and printed.endswith("[]\n")


def test_a_name_that_is_imported_alone_finds_the_steps_and_the_trainers():
    script = "from inspector import Recipe; print(Recipe({'steps': [{'type': 'flip'}]})"
    script += ".to_code('albumentations'))"
    assert "HorizontalFlip" in subprocess.check_output([sys.executable, "-c", script], text=True)
