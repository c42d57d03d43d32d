import pytest


@pytest.fixture(autouse=True)
def no_packaged_components(monkeypatch):
    """Each AppTest would read every installed package's metadata, and ours are declared in code."""
    monkeypatch.setattr("streamlit.components.v2.manifest_scanner.scan_component_manifests", list)
