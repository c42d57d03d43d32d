"""Which anchors, cells or points does this object get, and why so few?"""

from inspector.app.editor.files import recipe_panel
from inspector.app.editor.form import recipe_editor
from inspector.app.state.session import current
from inspector.app.targets import panels
from inspector.app.targets.choices import other_recipe
from inspector.app.targets.picture import encoder_view
from inspector.app.targets.view import TargetsView
from inspector.app.widgets.layout import panes
from inspector.app.widgets.live import LivePart

session = current()
side, main = panes(350)

with main:
    picture = LivePart("picture", lambda: encoder_view(session))


def details() -> None:
    shown, choice = picture.result, TargetsView(session).panel
    if other_recipe(session):  # the editor would change the recipe that is not shown
        choice = choice.among(["Objects", "Pixel"])
    elif not shown:  # without an encoder, only the editor is of use
        choice = choice.among(["Parameters"])
    panel = choice.buttons("Panel", width="stretch")
    if panel == "Parameters":
        opened = shown.found.name if shown else ""
        recipe_panel(
            session, lambda: LivePart("editor", lambda: recipe_editor(["targets"], opened))
        )
    elif shown:
        (panels.objects if panel == "Objects" else panels.pixel)(session, shown)
    session.publish()


with side:
    LivePart("details", details)
