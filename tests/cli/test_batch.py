import json

import inspector


def test_a_step_from_the_start_of_training_is_that_ranks_batch(command, samples):
    options = "--step 33 --batch-size 2 --rank 1 --world-size 2 --seed 5 --json"
    _, out, _ = command("batch", samples / "scenes", "-r", "paddle-yolov3", *options.split())
    printed = json.loads(out)
    pipeline = inspector.Pipeline(inspector.open_dataset(samples / "scenes"), "paddle-yolov3", 5)
    loader = inspector.Loader(pipeline, batch_size=2, rank=1, world_size=2)
    batch = loader.batch(epoch=2, step=3)  # 60 images make 15 steps an epoch
    assert (printed["epoch"], printed["step"], printed["link"]) == (2, 3, loader.link(2, 3))
    assert [sample["image"] for sample in printed["samples"]] == batch["index"].tolist()
    ranges = {array["key"]: array["max"] for array in printed["arrays"]}
    assert ranges["target0"] == batch["target0"].max()


def test_a_batch_that_cannot_be_made_is_still_listed(command, samples):
    status, out, err = command("batch", samples / "defects", "-r", "atss", "--batch-size", 28)
    assert status == 2 and "clean-2.jpg" in out
    assert len(err.splitlines()) == 1 and ".jpg" in err


def test_a_step_past_the_epochs_end(command, samples):
    options = "--epoch 0 --step 30 --batch-size 2"
    status, out, err = command("batch", samples / "scenes", "-r", "paddle-yolov3", *options.split())
    assert (status, out) == (2, "") and "from 0 to 29" in err


def test_dropping_the_last_batch_shortens_the_epochs(command, samples):
    options = "--step 7 --drop-last --json"
    _, out, _ = command("batch", samples / "scenes", "-r", "paddle-yolov3", *options.split())
    printed = json.loads(out)
    assert (printed["epoch"], printed["step"]) == (1, 0)  # 60 images fill 7 batches of 8


def test_stand_ins_are_those_that_training_got(command, samples):
    options = "--batch-size 6 --no-shuffle --unreadable replace --json"
    status, out, _ = command("batch", samples / "defects", "-r", "yolov5-eval", *options.split())
    pipeline = inspector.Pipeline(inspector.open_dataset(samples / "defects"), "yolov5-eval")
    served = inspector.Loader(pipeline, 6, unreadable="replace").batch(0, 0)["index"].tolist()
    assert status == 0 and served != [*range(6)]
    assert [sample["image"] for sample in json.loads(out)["samples"]] == served
