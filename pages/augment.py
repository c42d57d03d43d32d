"""What do my augmentation settings do to the images and the labels?"""

from collections.abc import Callable

from inspector.app.augment import sample
from inspector.app.augment.effect import dataset_effect
from inspector.app.augment.view import AugmentView
from inspector.app.editor.files import recipe_panel
from inspector.app.editor.form import recipe_editor
from inspector.app.state.session import Session, current
from inspector.app.widgets.layout import panes, toolbar
from inspector.app.widgets.live import LivePart
from inspector.app.widgets.sample import image_picker, start_in_view
from inspector.pipeline import Trace

# The views that show a single sample return its trace.
VIEWS: dict[str, Callable[[Session], Trace | None]] = {
    "Result": sample.result,
    "Compare": sample.before_and_after,
    "Stages": sample.stages,
    "Draws": sample.many_draws,
    "Dataset": dataset_effect,
}

session = current()
start_in_view(session)
panel, main = panes(330)

with main:
    with toolbar():
        image_picker(session)
        view = AugmentView(session).look.buttons("View")
    picture = LivePart("picture", lambda: VIEWS[view](session))


def details() -> None:
    if picture.result:
        sample.object_table(session, picture.result)
    session.publish()


def editor() -> None:
    drawn = sample.drawn_values(session)
    recipe_editor(["steps", "batch"], opened=next(iter(drawn), ""), notes=drawn)


with main:
    LivePart("details", details)
with panel:
    recipe_panel(session, lambda: LivePart("editor", editor))
