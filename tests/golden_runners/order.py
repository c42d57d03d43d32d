from inspector import Loader, Pipeline, Recipe
from tests.support import dataset


def served(preset, faithful, count, epoch=0, **options):
    """The batches' indices under a preset's order, on tiny images that each hold an object."""
    recipe = Recipe.load(preset).replace(faithful=faithful, steps=[], batch=[], targets=[])
    data = dataset(*[{"width": 4, "height": 4, "boxes": [[0, 0, 2, 2]]}] * count)
    loader = Loader(Pipeline(data, recipe), **options)
    return [batch["index"].tolist() for batch in loader.epoch(epoch)]


def shards(preset, faithful, count, ranks, **options):
    return [
        [
            index
            for batch in served(preset, faithful, count, rank=rank, world_size=ranks, **options)
            for index in batch
        ]
        for rank in range(ranks)
    ]


def lane_shards(inputs, faithful):
    count, ranks, shuffle = inputs["num_items"], inputs["num_trainers"], inputs["shuffle"]
    return {
        "order": [
            shards("lanenet", faithful, count, ranks, epoch=epoch, shuffle=shuffle)
            for epoch in range(inputs["epochs"])
        ]
    }


def eval_shards(inputs, faithful):
    count, ranks = inputs["num_items"], inputs["num_shards"]
    return {"shards": shards("tensorpack-fpn-eval", faithful, count, ranks)}


def mx_batches(inputs, faithful):
    preset = {"train": "mx-rcnn", "test": "mx-rcnn-eval"}[inputs["loader"]]
    count, size = inputs["num_items"], inputs["batch_size"]
    return {"batches": served(preset, faithful, count, batch_size=size, shuffle=False)}
