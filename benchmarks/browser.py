"""The app in Chromium: input to paint, frames while zooming, and the server's memory.

python -m benchmarks.browser [--coco FILE] [--views 500]
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from statistics import median
from typing import Any

import cv2
import numpy as np

import inspector
from benchmarks.make_coco import TRAIN_IMAGES, write_coco
from benchmarks.timing import print_table
from inspector.app.launch import APP_ROOT
from inspector.links import Address, DatasetArguments, Place
from tests.browser.driver import LAPTOP, Server, Tab, chromium, serve

ROUNDS = 15
PAGES_A_ROUND = 3  # what 100 images have after their first
IMAGES_WITH_FILES = 700
SLIDING = {
    "steps": [{"type": "rotate"}, {"type": "resize_short"}, {"type": "color_jitter"}],
    "targets": [{"type": "rpn_fpn"}],
}

# One button, under the app's own settings.
EMPTY_APP = """
import streamlit as st
st.button("Again")
st.session_state.runs = st.session_state.get("runs", 0) + 1
st.text(st.session_state.runs)
"""
SERVE_EMPTY = """
import sys; from streamlit.web.cli import main
main(["run", sys.argv[1], "--server.port", sys.argv[-1], "--server.headless", "true"])
"""
# From the next input event to the frame after the element has changed. A viewer sets `data-view`
# when it has drawn, and a gallery's tiles set `data-size`.
STOPWATCH = """(element, input) => {
  window.lap = new Promise(done => addEventListener(input, ({ timeStamp }) => {
    new MutationObserver((_, observer) => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => done(performance.now() - timeStamp)));
    }).observe(element, element.dataset.ready
      ? { subtree: true, attributeFilter: ["data-view", "data-size"] }
      : { subtree: true, characterData: true, childList: true });
  }, { capture: true, once: true }));
}"""
# Each frame turns the wheel or moves the pointer, and so has to be drawn anew.
FRAMES = """async (glass, kind) => {
  const { left, top, width, height } = glass.getBoundingClientRect();
  const times = [];
  for (let frame = 0; frame < 90; frame++) {
    const at = { clientX: left + width / 2 + 2 * frame, clientY: top + height / 2 };
    const deltaY = frame % 60 < 30 ? -30 : 30;
    const Input = kind === "wheel" ? WheelEvent : PointerEvent;
    glass.dispatchEvent(new Input(kind, { ...at, deltaY }));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, frame) => time - times[frame]);
}"""


def lap(tab: Tab, changed: str, event: str, act: Callable[[], object]) -> float:
    """Milliseconds from an input to the paint of what it changes."""
    tab.page.locator(changed).first.evaluate(STOPWATCH, event)
    act()
    return float(tab.page.evaluate("window.lap"))


def press_right(tab: Tab, changed: str) -> float:
    return lap(tab, changed, "keydown", lambda: tab.page.keyboard.press("ArrowRight"))


def empty_laps(tab: Tab) -> Iterator[float]:
    tab.page.goto(tab.url)
    button = tab.page.get_by_role("button", name="Again")
    while True:
        yield lap(tab, "[data-testid=stText]", "pointerup", button.click)
        tab.page.wait_for_timeout(120)


def next_image(tab: Tab, labels: Path) -> Iterator[float]:
    tab.open("browse", data=labels, view="image")
    while True:
        yield press_right(tab, ".viewer")
        tab.settle()


def select_object(tab: Tab, labels: Path) -> Iterator[float]:
    """The first click on each image, which also works out its fates."""
    data = inspector.open_dataset(labels)
    tab.open("browse", data=labels, view="image")
    for index in range(len(data)):
        for x1, y1, x2, y2 in data.boxes[data.image_of == index][:1]:
            at = tab.on_screen((x1 + x2) / 2, (y1 + y2) / 2)
            yield lap(tab, ".viewer", "pointerup", lambda at=at: tab.page.mouse.click(*at))
        tab.press("ArrowRight")


def move_slider(tab: Tab, labels: Path) -> Iterator[float]:
    address = Address(DatasetArguments((str(labels),)), inspector.Recipe(SLIDING), Place(image=1))
    tab.follow(address.url("augment"))
    tab.page.get_by_label("max_angle slider").focus()
    while True:
        yield press_right(tab, ".viewer")
        tab.settle()


def gallery_page(tab: Tab, labels: Path) -> Iterator[float]:
    """No page is seen twice: each round opens the file under a new name, with nothing kept."""
    for number in count():
        many = len(inspector.open_dataset(labels)) > IMAGES_WITH_FILES
        name = labels if many else shutil.copy(labels, labels.with_name(f"copy-{number}.json"))
        tab.open("browse", data=name, page=1 + many * number * (PAGES_A_ROUND + 1))
        for _ in range(PAGES_A_ROUND):
            yield press_right(tab, ".gallery")
            tab.settle()


def latencies(
    new_tab: Callable[[Server], Tab], app: Server, empty: Server, sets: list[Path]
) -> None:
    actions = {
        "Next image": (next_image, 2),
        "Select an object": (select_object, 3),
        "Move a slider": (move_slider, 3),
        "Gallery page": (gallery_page, 4),
    }
    baseline, tabs, rows = empty_laps(new_tab(empty)), [new_tab(app) for _ in sets], []
    for name, (action, limit) in actions.items():
        # They take turns, so that a busy spell on the machine hits all alike.
        turns = zip(baseline, *map(action, tabs, sets), strict=False)
        nothing, few, many = map(median, zip(*islice(turns, 1, ROUNDS + 1), strict=True))
        times = (f"{time:.0f} ms" for time in (nothing, few, many))
        rows.append((name, *times, f"{few / nothing:.1f}x ({limit}x)", f"{many / few:.2f}x (1.5x)"))
    small, large = (f"{len(inspector.open_dataset(path)):,} images" for path in sets)
    ratios = "Over an empty rerun (limit)", "Large over small (limit)"
    print_table(["Input to paint, median", "Empty rerun", small, large, *ratios], rows)


def smoothness(tab: Tab, folder: Path) -> None:
    cases = {
        "20 polygons, 640 × 480": (20, 640, 480),
        "2,000 polygons, 640 × 480": (2000, 640, 480),
        "20 polygons, 24 megapixels": (20, 6000, 4000),
        "2,000 polygons, 24 megapixels": (2000, 6000, 4000),
    }
    rows = []
    for number, (name, case) in enumerate(cases.items()):
        tab.open("browse", data=crowded_photo(folder / f"photo-{number}", *case), view="image")
        glass = tab.page.locator("#glass")
        frames = [glass.evaluate(FRAMES, kind) for kind in ("pointermove", "wheel")]
        rows.append(
            [name, *("{:.0f} / {:.0f} ms".format(*np.percentile(f, [50, 95])) for f in frames)]
        )
    print_table(["Frame time, median / 95th percentile", "Hovering", "Zooming"], rows)


def memory(tab: Tab, app: Server, labels: Path, views: int) -> None:
    """As Linux counts it. Pages of mapped files are the system's to take back at any time."""
    tab.open("browse", data=labels, view="image", image=100)
    rows = []
    for view in range(1, views + 1):
        press_right(tab, ".viewer")
        if view % max(views // 5, 1) == 0:
            status = Path(f"/proc/{app.process.pid}/status").read_text()
            sizes = re.findall(r"Rss(?:Anon|File):\s+(\d+) kB", status)
            rows.append([view, *(f"{int(size) / 1024:.0f} MB" for size in sizes)])
    print_table(["Images viewed", "Server's own memory", "Mapped files"], rows)


def scene(width: int, height: int, seed: int = 0) -> Any:
    """A sample scene with a camera's grain, so that its JPEG is as heavy as a photo's."""
    drawn = cv2.imread(str(APP_ROOT / "sample_data" / "scenes" / "images" / "coast_00.jpg"))
    grain = np.random.default_rng(seed).integers(0, 24, (height, width, 1), np.uint8)
    return cv2.add(cv2.resize(drawn, (width, height)), grain.repeat(3, axis=2))


def synthetic(folder: Path, images: int, existing: Path | None = None) -> Path:
    """A COCO file whose first images have files."""
    (folder / "images").mkdir(parents=True)
    labels = folder / "labels.json"
    if existing:
        shutil.copy(existing, labels)
    else:
        write_coco(labels, images)
    table = inspector.open_dataset(labels).images.head(IMAGES_WITH_FILES)
    # Each has its own grain, since the app sends and decodes equal pictures only once.
    for seed, (path, width, height) in enumerate(table[["path", "width", "height"]].to_numpy()):
        cv2.imwrite(str(folder / "images" / Path(path).name), scene(width, height, seed))
    return labels


def crowded_photo(folder: Path, polygons: int, width: int, height: int) -> Path:
    folder.mkdir()
    cv2.imwrite(str(folder / "photo.jpg"), scene(width, height))
    turns = np.linspace(0, 2 * np.pi, 12, endpoint=False)
    ring = np.stack([np.cos(turns), np.sin(turns)], axis=1) * width / 100
    centres = np.random.default_rng(0).uniform(0.02, 0.98, (polygons, 2)) * [width, height]
    annotations = [
        {
            "id": number,
            "image_id": 0,
            "category_id": number % 8,
            "segmentation": [(ring + centre).ravel().tolist()],
            "bbox": [*(centre - width / 100).tolist(), width / 50, width / 50],
        }
        for number, centre in enumerate(centres)
    ]
    document = {
        "images": [{"id": 0, "file_name": "photo.jpg", "width": width, "height": height}],
        "categories": [{"id": number, "name": f"class {number}"} for number in range(8)],
        "annotations": annotations,
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return folder / "labels.json"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coco", type=Path, help="a large COCO file; by default one is made")
    parser.add_argument("--views", type=int, default=500, help="images to view, for the memory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["INSPECTOR_CACHE"] = str(folder / "cache")
        sets = [
            synthetic(folder / "small", 100),
            synthetic(folder / "large", TRAIN_IMAGES, options.coco),
        ]
        shutil.copytree(APP_ROOT / ".streamlit", folder / ".streamlit")
        (folder / "empty.py").write_text(EMPTY_APP)
        with (
            serve() as app,
            serve(folder / "empty.py", program=SERVE_EMPTY, ready="URL") as empty,
            chromium() as browser,
        ):

            def new_tab(server: Server) -> Tab:
                return Tab(browser.new_page(viewport=LAPTOP), server.url)

            latencies(new_tab, app, empty, sets)
            smoothness(new_tab(app), folder)
            memory(new_tab(app), app, sets[1], options.views)


if __name__ == "__main__":
    main()
