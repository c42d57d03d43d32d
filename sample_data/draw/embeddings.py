"""Store what `embed` finds in the samples, so that their pages need no download and no extra.

Run it, with the extra `embed`, after redrawing a sample or changing how suspects are found.
"""

from pathlib import Path

import numpy as np

import inspector
from inspector.app.launch import SAMPLES
from inspector.embeddings.backbone import Backbone
from inspector.embeddings.features import picture_digests
from inspector.embeddings.run import SAMPLE_RESULTS, result_key
from inspector.embeddings.vectors import unit

LENGTH = 32  # of a stored vector, which keeps the package small


def shortened(vectors, like):
    """The vectors on the main axes of `like`."""
    axes = np.linalg.svd(like.astype(float), full_matrices=False)[2][:LENGTH]
    return unit(vectors @ axes.T).astype(np.float16)


def main():
    SAMPLE_RESULTS.mkdir(exist_ok=True)
    for old in SAMPLE_RESULTS.glob("*.npz"):
        old.unlink()
    for name in SAMPLES:
        data = inspector.open_dataset(Path(__file__).parent.parent / name)
        found = inspector.embed(data)
        objects, images = found.vectors(True), found.vectors(False)
        small = found.analysis._replace(
            object_vectors=shortened(objects, objects),
            missing_vectors=shortened(found.analysis.missing_vectors, objects),
            image_vectors=shortened(images, images),
            object_map=found.map(True),
            image_map=found.map(False),
        )
        key = result_key(data, Backbone(), picture_digests(data))
        np.savez_compressed(SAMPLE_RESULTS / f"{key}.npz", **small._asdict())
        print(name, found, *found.notes, sep="\n  ", flush=True)


if __name__ == "__main__":
    main()
