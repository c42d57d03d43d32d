"""What was in that batch, and how do I train on exactly this?"""

from inspector.app.loader import panels
from inspector.app.loader.batch import batch_controls, batch_gallery, current_batch
from inspector.app.loader.view import LoaderView
from inspector.app.state.session import current
from inspector.app.widgets.layout import panes

PANELS = {
    "Arrays": panels.arrays,
    "Samples": panels.samples,
    "Speed": panels.speed,
    "Python": panels.python,
}

session = current()
batch_controls(session)
if replay := current_batch(session):
    side, main = panes(490, side_last=True)
    with main:
        batch_gallery(session, replay)
    with side:
        PANELS[LoaderView(session).panel.buttons("Panel", width="stretch")](session, replay)
