"""On 100,000 images: how soon an edit shows in the app, and `diff` beside opening both versions.

python -m benchmarks.editing [--coco FILE] [--only edits|diff]
"""

from __future__ import annotations

import argparse
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import median

import numpy as np

import inspector
from benchmarks.browser import EMPTY_APP, SERVE_EMPTY, empty_laps, lap, synthetic
from benchmarks.timing import print_table
from inspector.app.launch import APP_ROOT
from tests.browser.driver import LAPTOP, Tab, chromium, serve

IMAGES = 100_000
ROUNDS = 11


def key_laps(tab: Tab, key: str, changed: str = ".viewer") -> Iterator[float]:
    while True:
        with tab.rerun():
            milliseconds = lap(tab, changed, "keydown", lambda: tab.page.keyboard.press(key))
        yield milliseconds


def edits(folder: Path, labels: Path) -> None:
    """In the review, the cases are objects that the check has found small or odd."""
    shutil.copytree(APP_ROOT / ".streamlit", folder / ".streamlit")
    (folder / "empty.py").write_text(EMPTY_APP)
    data, rows = inspector.open_dataset(labels), []
    first = int(np.flatnonzero(data.image_of == data.image_of.min())[0])
    in_viewer = {"view": "image", "image": data.image_of[first], "object": first}
    with (
        serve() as app,
        serve(folder / "empty.py", program=SERVE_EMPTY, ready="URL") as empty,
        chromium() as browser,
    ):
        baseline = empty_laps(Tab(browser.new_page(viewport=LAPTOP), empty.url))
        tab = Tab(browser.new_page(viewport=LAPTOP), app.url)
        tab.page.set_default_timeout(600_000)  # for the check
        in_review = {"labels_only": "on", "review": "on", "kind": "warning"}
        for name, page, query, laps in (
            ("Mark an object in the viewer", "browse", in_viewer, key_laps(tab, "i")),
            ("Delete an object, to the next case", "health", in_review, key_laps(tab, "d")),
            ("The same, to its count", "health", in_review, key_laps(tab, "d", ".st-key-dataset")),
        ):
            tab.open(page, data=labels, label_edits=folder / f"{len(rows)}.edits.jsonl", **query)
            turns = islice(zip(baseline, laps, strict=False), 1, ROUNDS + 1)
            nothing, with_edits = map(median, zip(*turns, strict=True))
            rows.append(
                (
                    name,
                    f"{nothing:.0f} ms",
                    f"{with_edits:.0f} ms",
                    f"{with_edits / nothing:.1f}x (3x)",
                )
            )
    print_table(["Key to paint, median", "Empty rerun", "The edit", "Ratio (limit)"], rows)


def differences(folder: Path, labels: Path) -> None:
    """The later version has one object in a hundred moved, and as many deleted."""
    data = inspector.open_dataset(labels)
    objects = data.objects.drop(index=data.objects.index[::100])
    objects.loc[objects.index[::99], "x2"] += 3
    inspector.export(data.replace(objects=objects), folder / "later", images=False)
    os.environ["INSPECTOR_CACHE"] = str(folder / "empty-cache")
    times = [time.process_time()]
    versions = [inspector.open_dataset(path) for path in (labels, folder / "later")]
    times.append(time.process_time())
    changes = inspector.diff(*versions)
    opening, comparing = np.diff([*times, time.process_time()])
    row = f"{opening:.1f} s", f"{comparing:.1f} s", f"{comparing / opening:.1f}x (3x)"
    header = ["Objects", "Changes", "First open of both, CPU", "diff, CPU", "Ratio (limit)"]
    print_table(header, [(f"{len(data.boxes):,}", f"{len(changes):,}", *row)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--coco", type=Path, help="a large COCO file; by default one is made")
    parser.add_argument("--only", choices=["edits", "diff"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["INSPECTOR_CACHE"] = str(folder / "cache")
        labels = synthetic(folder / "large", IMAGES, options.coco)
        if options.only != "diff":
            edits(folder, labels)
        if options.only != "edits":
            differences(folder, labels)


if __name__ == "__main__":
    main()
