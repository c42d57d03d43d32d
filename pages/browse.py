import streamlit as st
from inspector.ui.state import current
from inspector.ui.viewer import viewer
from inspector.ui.pictures import *
from inspector.ui.widgets import *
from inspector.render.labels import *
s = current()
image_picker(s)
viewer(image_picture(s.data, s.place.image), image_overlay(s.data, s.place.image), key="v", subject=s.place.image, selected=s.place.object, on_step=s.step_image, on_click=lambda c: setattr(s.place,"object",c.object))
