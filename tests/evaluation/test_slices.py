import json

import cv2
import numpy as np
import pytest

from inspector import evaluate, open_dataset, open_predictions

IMAGES, OBJECTS = 60, 8


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Every fifth image is dark, and the one after it blurred. Specks are mostly small."""
    folder, random, images, objects = (
        tmp_path_factory.mktemp("set"),
        np.random.default_rng(0),
        [],
        [],
    )
    for number in range(IMAGES):
        picture = random.integers(60, 200, (100, 400), np.uint8) // (3 if number % 5 == 0 else 1)
        cv2.imwrite(
            str(folder / f"{number}.png"), cv2.blur(picture, (5, 5)) if number % 5 == 1 else picture
        )
        images.append({"id": number, "file_name": f"{number}.png", "width": 400, "height": 100})
        images[-1]["weather"] = "rain {}" if number % 5 == 2 else "sun"
        for place in range(OBJECTS):
            side = random.uniform(8, 40)
            record = {
                "id": len(objects),
                "image_id": number,
                "bbox": [50 * place + 5, 30, side, side],
            }
            record["category_id"] = (
                0 if side < 16 and random.random() < 0.8 else int(random.integers(1, 4))
            )
            objects.append(record | {"attributes": {"occluded": bool(random.random() < 0.2)}})
    names = [{"id": n, "name": name} for n, name in enumerate(["speck", "cup", "mug", "jug"])]
    document = {"images": images, "annotations": objects, "categories": names}
    (folder / "labels.json").write_text(json.dumps(document))
    return open_dataset(folder / "labels.json")


def slices(data, misses, seed=0):
    scores = np.where(np.random.default_rng(seed).random(len(data.boxes)) < misses, 0.01, 0.9)
    return evaluate(data, open_predictions(data.objects.assign(score=scores), data)).slices()


PLANTS = {
    "with a mean grey of": lambda data: data.image_of % 5 == 0,
    "Objects in blurred images": lambda data: data.image_of % 5 == 1,
    "Objects in images whose weather is rain {}": lambda data: data.image_of % 5 == 2,
    "Objects whose occluded is True": lambda data: data.attributes["occluded"].to_numpy(bool),
    "Objects near the image's edge": lambda data: np.isin(data.boxes[:, 0], [5, 355]),
    "The class mug": lambda data: data.classes == 2,
    "Small objects": lambda data: data.sides[:, 0] < 16,  # which also explains the specks
}


@pytest.mark.parametrize("title", PLANTS)
def test_a_planted_slice_is_the_only_one(data, title):
    members = PLANTS[title](data)
    (found,) = slices(data, np.where(members, 0.6, 0.08)).itertuples()
    assert title in found.title and found.low < found.recall < found.high < found.rest
    assert found.objects == len(found.rows) and members[found.rows].mean() > 0.8


def test_a_trait_comes_before_size(data):
    dark, small = data.image_of % 5 == 0, data.sides[:, 0] < 16
    assert slices(data, 0.05 + 0.4 * dark + 0.5 * small)["trait"].tolist() == ["brightness", "size"]


@pytest.mark.parametrize("seed", range(4))
def test_misses_at_random_give_none(data, seed):
    """The objects of an image are missed together under every other seed."""
    by_image = np.random.default_rng(seed).beta(0.5, 1.5, IMAGES)[data.image_of]
    assert slices(data, by_image if seed % 2 else 0.25, seed).empty
