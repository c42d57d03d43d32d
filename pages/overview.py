import streamlit as st
from inspector.ui.state import current
from inspector.ui.gallery import *
from inspector.ui.navigation import *
s = current()
gallery(image_tiles(s.data, range(12))+object_tiles(s.data, range(12)), key="g", on_click=lambda i: go_to_viewer(i))
