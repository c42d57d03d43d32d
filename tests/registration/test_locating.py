import os

import cv2
import numpy as np
import pytest

from inspector.registration.features import detect, grey_of
from inspector.registration.locating import locate
from inspector.registration.sources import Sources
from inspector.structures import affine
from tests.loader_audit.support import write_scenes

MAPS = {
    "mirrored": [[-1.1, 0, 250], [0, 0.8, 10], [0, 0, 1]],
    "turned": [[0, -1, 200], [1, 0, -20], [0, 0, 1]],
    "in perspective": [[1.1, 0.1, -10], [-0.05, 1.2, 5], [0.0006, 0.0004, 1]],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    return Sources(write_scenes(tmp_path_factory.mktemp("locating") / "scenes", 6))


@pytest.mark.parametrize("name", MAPS)
def test_the_map_is_found_to_a_fraction_of_a_pixel(sources, name):
    matrix, half = np.array(MAPS[name], float), np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    centred = np.linalg.inv(half) @ matrix @ half
    picture = cv2.warpPerspective(sources.data.read_image(3), centred, (220, 200))
    (part,) = locate(picture, np.array([220, 200]), sources).parts
    points = np.array([[40.0, 30], [180, 30], [180, 150], [40, 150]])
    found, true = (
        affine.move_points(mapping, points) for mapping in (part.alignment.matrix, matrix)
    )
    assert part.image == 3 and np.abs(found - true).max() < 0.4


def test_a_source_is_not_shown_under_a_patch(sources):
    picture = sources.data.read_image(0)
    picture[40:120, 60:160] = 114
    (part,) = locate(picture, np.array([240, 180]), sources).parts
    assert not part.alignment.certain[40:120, 60:160].any()
    assert part.alignment.certain[:, :40].mean() > 0.95


def test_mirrored_descriptors_are_those_of_the_mirrored_picture(sources):
    grey, size = grey_of(sources.data.read_image(0)), np.array([240, 180])
    plain, mirrored = (detect(picture.copy(), size, 100) for picture in (grey, grey[:, ::-1]))
    likeness = (plain.both_ways() @ mirrored.descriptors.T).max(axis=1)
    assert np.median(likeness[100:]) > 0.97 > np.median(likeness[:100])


def test_the_index_is_cached_until_an_image_changes(sources):
    def images_read():
        calls = []
        assert len(Sources(sources.data, lambda done, total: calls.append(done)).index.images)
        return max(calls, default=0)

    images_read()
    assert images_read() == 0
    os.utime(sources.data.path(2), (1, 1))
    assert images_read() == 6
