"""Takes the docs' pictures from the sample data: `python -m docs.pictures [NAME...]`."""

from __future__ import annotations

import io
import os
import sys
import tempfile
from pathlib import Path

from PIL import Image

from tests.browser.driver import LAPTOP, Tab, chromium, serve

FOLDER = Path(__file__).with_name("pictures")
VIEWS: dict[str, dict[str, object]] = {
    "overview": {},
    "browse": {},
    "augment": {"recipe": "yolov5", "image": 10},
    "targets": {"recipe": "tensorpack-fpn", "image": 0, "object": 13},
    "coverage": {"recipe": "paddle-yolov3"},
    "predictions": {},
}


def take(tab: Tab, name: str) -> None:
    tab.open("" if name == "overview" else name, **VIEWS[name])
    if name == "overview":  # in place of where this checkout happens to lie
        tab.page.get_by_label("Dataset").evaluate("box => box.value = 'sample_data/scenes'")
    tab.page.wait_for_timeout(2500)  # charts give no sign when they are drawn
    picture = Image.open(io.BytesIO(tab.settle().page.screenshot()))
    picture.save(FOLDER / f"{name}.webp", quality=86, method=6)


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["INSPECTOR_CACHE"] = cache
        with serve() as server, chromium() as browser:
            page = browser.new_page(viewport=LAPTOP, device_scale_factor=1.25, color_scheme="dark")
            for name in sys.argv[1:] or VIEWS:
                take(Tab(page, server.url), name)


if __name__ == "__main__":
    main()
