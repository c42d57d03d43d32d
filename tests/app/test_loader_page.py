"""The Loader page, without a browser."""

from pathlib import Path, PurePath
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from inspector import Loader, Pipeline, Recipe, open_dataset
from inspector.links import Address, link
from tests.app.support import captions, drawn, open_page, settled, write_coco

SMALL = Recipe({"steps": [{"type": "resize_long", "long": 96}], "targets": [{"type": "boxes"}]})
DROP_LAST = Address(recipe=SMALL.replace(order={"drop_last": True})).query()


@pytest.fixture(scope="module")
def app():
    return open_page("loader", batch_size="1")


@pytest.fixture
def follow(app):
    def follow(link, **options):
        app.query_params = parse_qs(urlsplit(link).query) | options
        return settled(app.run())

    return follow


@pytest.fixture(scope="module")
def small(samples):
    return Pipeline(open_dataset(samples / "scenes"), SMALL, seed=5)


def names(loader, batch):
    return [PurePath(loader.pipeline.data.path(index)).name for index in batch["index"]]


@pytest.mark.parametrize("preset", ["lanenet", "tensorpack-text", "yolov5"])
def test_a_presets_link_opens_its_batch(follow, samples, preset):
    folder = "lanes" if "lanenet" in preset else "signs" if "text" in preset else "scenes"
    loader = Loader(Pipeline(open_dataset(samples / folder), preset), batch_size=2)
    app, batch = follow(loader.link(1, 2)), loader.batch(1, 2)
    table = app.dataframe[0].value.set_index("key")
    assert not app.error and captions(app) == names(loader, batch)
    assert table.index.tolist() == list(batch)
    image = batch["image"]
    shape = " × ".join(map(str, image.shape))
    assert table.loc["image"].tolist() == [shape, str(image.dtype), image.min(), image.max()]


@pytest.mark.parametrize(
    "settings",
    [
        {"batch_size": 3, "rank": 2, "world_size": 4},
        {"shuffle": False, "rank": 1, "world_size": 2},
        {"batch_size": 7, "drop_last": True},
    ],
)
def test_a_link_keeps_rank_shuffle_and_batch_size(follow, small, settings):
    loader = Loader(small, **settings)
    last = len(loader.plan(3)) - 1
    assert captions(follow(loader.link(3, last))) == names(loader, loader.batch(3, last))


def test_the_pictures_have_the_batchs_padding(follow, small):
    loader = Loader(small)
    height, width = loader.batch(0, 0)["image"].shape[1:3]
    tiles = drawn(follow(loader.link(0, 0)))["tiles"]
    assert all(tile["picture"]["window"] == [0, 0, width, height] for tile in tiles)
    edges = [
        shape["boxes"] for tile in tiles for shape in tile["shapes"] if shape["layer"] == "Padding"
    ]
    assert edges and all(edge[2] * edge[3] < width * height for edge in edges)


def test_the_python_gives_the_batch_in_view(follow, small, tmp_path, monkeypatch):
    loader = Loader(small, batch_size=3, rank=1, world_size=2)
    code = follow(loader.link(2, 4), about="Python").code[0].value
    monkeypatch.chdir(tmp_path)
    SMALL.save("recipe.yaml")
    exec(code, made := {})
    np.testing.assert_equal(made["shown"], loader.batch(2, 4))


def test_speed_is_measured_part_by_part(follow, small):
    app = follow(Loader(small).link(0, 0), about="Speed")
    assert float(app.metric[0].value.replace(",", "")) > 0
    assert all(part in app.get("plotly_chart")[0].proto.spec for part in ("decode", "resize_long"))


def test_a_batch_with_a_broken_image_names_it_and_shows_the_rest(follow, samples):
    loader = Loader(Pipeline(open_dataset(samples / "defects"), SMALL), shuffle=False)
    index = loader.pipeline.data.images["path"].str.endswith("missing-image.jpg").argmax()
    app = follow(loader.link(0, index // 8))
    pictures = {tile["caption"]: tile["picture"]["file"] for tile in drawn(app)["tiles"]}
    assert ".jpg" in app.error[0].value
    assert not pictures["missing-image.jpg"] and any(pictures.values())


def test_what_has_no_batch_says_what_to_change(follow, small):
    link = Loader(small, drop_last=True).link(0, 0)
    assert "Lower the batch size" in follow(link, batch_size="100").info[0].value
    assert "rank must be" in follow(link, rank="3").error[0].value
    assert "beyond the first" in follow(link, step="9999999999").error[0].value


def test_a_batch_too_large_to_hold_is_refused(follow, small):
    huge = Recipe({"steps": [{"type": "resize_long", "long": 4096}]})
    link = Loader(Pipeline(small.data, huge), batch_size=60).link(0, 0)
    assert "lower the batch size" in follow(link).error[0].value


@pytest.mark.parametrize(
    ("classes", "query", "cause"),
    [
        ([], {}, "no image has an object after the recipe's filters"),
        (["cup"], DROP_LAST, "With 1 sample in all, rank 0 of 1 gets no batch"),
    ],
)
def test_with_no_batch_it_names_the_cause(tmp_path, classes, query, cause):
    assert cause in open_page("loader", data=write_coco(tmp_path, classes), **query).info[0].value


def test_images_with_no_size_give_no_batch(tmp_path):
    labels = Path(write_coco(tmp_path, ["cup"]))
    labels.write_text(labels.read_text().replace(', "width": 200, "height": 100', ""))
    (tmp_path / "a.png").write_text("no picture")
    assert "no image has a size" in open_page("loader", data=str(labels)).info[0].value
    assert "cannot be made" in open_page("augment", data=str(labels), look="Draws").error[0].value
    app = open_page("augment", data=str(labels), look="Dataset")
    assert "cannot be made" in app.button("show-failure").click().run().error[0].value


def test_the_batch_size_is_the_chosen_recipes():
    app = open_page("loader")
    assert len(captions(app)) == Recipe.load("tensorpack-fpn").order.batch_size == 1
    alone = drawn(app)["width"]
    settled(app.selectbox("recipe").select("yolov5").run())
    assert alone > 2 * drawn(app)["width"]
    assert app.number_input("batch-batch_size").value == 16


def test_a_link_without_batch_size_or_shuffle_takes_the_recipes(follow, small):
    pipeline = Pipeline(small.data, SMALL.replace(order={"batch_size": 3, "shuffle": False}))
    app = follow(link(pipeline, "loader", step=1))
    assert captions(app) == names(Loader(pipeline), Loader(pipeline).batch(0, 1))
    assert "dashes" in " ".join(line.value for line in app.caption)
    app = follow(link(pipeline, "loader", batch_size=1))
    assert "dashes" not in " ".join(line.value for line in app.caption)
