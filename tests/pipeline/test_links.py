import base64
import zlib
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from inspector import InspectorError, Pipeline, Recipe, open_dataset
from inspector.links import Address, DatasetArguments, Place, link


def parsed(url):
    return Address.parse(parse_qs(urlsplit(url).query, keep_blank_values=True))


@pytest.mark.parametrize("class_names", [None, ("a,b", "ü & ö"), ("one",), "/data/names.txt"])
def test_an_address_survives_its_url(class_names):
    address = Address(
        DatasetArguments(
            ("/data/a b#1", "/data/c&d"), class_names=class_names, relative=True, separator="\t"
        ),
        Recipe.load("atss").replace(steps=[{"type": "flip", "p": 0.25}]),
        Place(seed=-7, epoch=3, image=12, object=0, shuffle=False, world_size=4),
        {"label": ["cat", "007"]},
    )
    again = parsed(address.url("browse"))
    assert again == address
    assert again.recipe.to_dict() == address.recipe.to_dict()


def test_a_preset_goes_by_name_and_defaults_are_left_out():
    url = Address(DatasetArguments(("/data",)), Recipe.load("atss")).url("targets")
    assert url == "http://localhost:8501/targets?data=/data&recipe=atss"


def test_a_recipe_file_travels_in_the_link(tmp_path):
    recipe = Recipe({"steps": [{"type": "flip"}]})
    recipe.save(tmp_path / "mine.yaml")
    url = Address(recipe=Recipe.load(tmp_path / "mine.yaml")).url()
    (tmp_path / "mine.yaml").unlink()
    assert parsed(url).recipe == recipe


def test_a_link_cannot_name_a_file_to_read(tmp_path):
    Recipe().save(tmp_path / "mine.yaml")
    with pytest.raises(InspectorError, match="none such"):
        Address.parse({"recipe": [str(tmp_path / "mine.yaml")]})


@pytest.mark.parametrize(
    "packed", [zlib.compress(b" " * 20_000_000), zlib.compress(b"steps: [{type: flip}]")[:-6]]
)
def test_edits_that_are_huge_or_cut_off_are_refused(packed):
    with pytest.raises(InspectorError, match="cut off, or over"):
        Address.parse({"edits": [base64.urlsafe_b64encode(packed).decode()]})


def test_a_pipelines_link_rebuilds_its_samples(samples):
    data = open_dataset(samples / "defects", split="val")
    pipeline = Pipeline(data, Recipe({"steps": [{"type": "rotate"}]}), seed=5)
    address = parsed(link(pipeline, "loader", epoch=np.int64(2), step=9))
    again = Pipeline(open_dataset(**address.source.arguments), address.recipe, address.place.seed)
    assert address.place.step == 9
    assert again.trace(1, address.place.epoch).draws == pipeline.trace(1, 2).draws
    assert again.data.fingerprint == data.fingerprint
    assert link(Pipeline(data.select(images=[0]), Recipe()), "loader") is None
