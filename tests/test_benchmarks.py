"""Timings stay out of the tests, but a benchmark that no longer imports is caught here."""

from importlib import import_module
from pathlib import Path

import pytest

NEEDS = {
    "learning": "torch",
    "loading": "albumentations",
    "mosaic": "albumentations",
    "suspects": "cleanlab",
}
FOLDER = Path(__file__).parent.parent / "benchmarks"


@pytest.mark.parametrize(
    "name",
    sorted({path.stem for path in FOLDER.glob("*.py")} - {"__init__", "baselines", "timing"}),
)
def test_a_benchmark_can_be_started(name, monkeypatch):
    monkeypatch.setenv("NO_ALBUMENTATIONS_UPDATE", "1")
    if name in NEEDS:
        pytest.importorskip(NEEDS[name])
    assert callable(import_module(f"benchmarks.{name}").main)
