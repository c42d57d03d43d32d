"""Running the app without a browser."""

import json
from pathlib import Path

import cv2
import numpy as np
from streamlit.testing.v1 import AppTest

ENTRY = Path(__file__).parent.parent / "entry.py"
AWKWARD = ["![](http://example.invalid/a.png)", "<b>bold</b> & co", "$x$ :red[r] __init__", "007"]


def open_page(name="overview", /, **query):
    app = AppTest.from_file(str(ENTRY), default_timeout=60)
    app.query_params.update(query)
    app.run()
    if name != "overview":
        app.switch_page(f"../pages/{name}.py").run()
    return settled(app)


def settled(app):
    """Run again for as long as long work is under way, as the browser would."""
    while any(button.label == "Cancel" for button in app.button):
        app.run()
    assert not app.exception
    return app


def drawn(app):
    """What the page's first canvas was given. The shell's script comes before it."""
    return payload(app.get("bidi_component")[1].proto)


def payload(proto):
    """A canvas gets a line of JSON before its files, and the editor plain JSON."""
    return json.loads(proto.bytes.partition(b"\n")[0])[0] if proto.bytes else json.loads(proto.json)


def captions(app):
    return [tile["caption"] for tile in drawn(app)["tiles"]]


def write_coco(folder, classes, files=("a.png",)):
    """Each class has one 20 × 20 box on the first of some 200 × 100 images, in rows of six."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in files:
        (folder / name).write_bytes(cv2.imencode(".png", np.full((100, 200, 3), 90, np.uint8))[1])
    document = {
        "images": [
            {"id": at, "file_name": name, "width": 200, "height": 100}
            for at, name in enumerate(files)
        ],
        "categories": [{"id": at, "name": name} for at, name in enumerate(classes)],
        "annotations": [
            {"id": at, "image_id": 0, "category_id": at, "bbox": [10 + 30 * (at % 6), 40, 20, 20]}
            for at in range(len(classes))
        ],
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return str(folder / "labels.json")


def reloaded(app, name):
    """A new tab that has nothing but this one's link."""
    query = app.session_state["session"].query
    return open_page(name, **query)
