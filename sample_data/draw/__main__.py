"""Redraw the named sample datasets, or all of them, in place."""

import shutil
import sys
from pathlib import Path

from sample_data.draw import defects, harbour, land, lanes, poses, run, scenes, signs

WRITERS = {
    "scenes": scenes.write,
    "signs": signs.write,
    "lanes": lanes.write,
    "poses": poses.write,
    "harbour": harbour.write,
    "land": land.write,
    "run": run.write,
    "defects": defects.write,
}

for name in sys.argv[1:] or WRITERS:
    write = WRITERS[name]
    folder = Path(__file__).parent.parent / name
    shutil.rmtree(folder, ignore_errors=True)
    write(folder)
