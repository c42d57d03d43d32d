"""Record PaddleOCR's DBNet maps for random words. Needs its source, but not Inspector.

pip install --no-deps --target FOLDER paddleocr==2.7.3 shapely
python tests/reference/paddleocr_dbnet.py FOLDER tests/reference/paddleocr_dbnet.npz
"""

import runpy
import sys
from pathlib import Path

import numpy as np

SIDE, SCENES, WORDS, VERTICES = 160, 8, 5, 10


def word(rng):
    """A band that is turned and perhaps bent. Some are under 8 px, and some overhang the image."""
    length, height, bend = rng.uniform(30, 110), rng.uniform(4, 30), rng.choice([0, 0.004])
    along = np.linspace(-length / 2, length / 2, VERTICES // 2)
    top = along + 1j * (bend * along**2 - height / 2)
    ring = np.append(top, top[::-1] + 1j * height) * np.exp(
        1j * rng.choice([0, rng.normal(0, 0.5)])
    )
    return np.column_stack([ring.real, ring.imag]) + rng.uniform(25, SIDE - 25, 2)


def main(folder, out):
    sys.path.insert(0, folder)
    steps = Path(folder, "paddleocr/ppocr/data/imaug")
    shrink = runpy.run_path(steps / "make_shrink_map.py")["MakeShrinkMap"]()
    border = runpy.run_path(steps / "make_border_map.py")["MakeBorderMap"]()
    rng, scenes = np.random.default_rng(0), []
    for _ in range(SCENES):
        rings, ignored = np.array([word(rng) for _ in range(WORDS)]), rng.random(WORDS) < 0.15
        sample = {"image": np.zeros((SIDE, SIDE, 3)), "polys": rings.copy()}
        sample = border(shrink(sample | {"ignore_tags": ignored.copy()}))
        maps = {key: sample[key] > 0 for key in ("shrink_map", "shrink_mask", "threshold_mask")}
        maps["threshold_map"] = np.rint(sample["threshold_map"] * 250).astype(np.uint8)
        scenes.append({"rings": rings, "ignored": ignored, "masked": sample["ignore_tags"]} | maps)
    np.savez_compressed(out, **{key: [scene[key] for scene in scenes] for key in scenes[0]})


if __name__ == "__main__":
    main(*sys.argv[1:])
