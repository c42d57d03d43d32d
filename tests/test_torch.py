import copy
import json
import os
import pickle
import re
import socket
import subprocess
import sys
from itertools import islice
from multiprocessing.reduction import ForkingPickler
from pathlib import Path

import numpy as np
import pytest

from inspector import InspectorError, Loader, Pipeline, Recipe, open_dataset
from tests.pipeline.compare import assert_same_arrays
from tests.support import pipeline

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader, Subset  # noqa: E402

from inspector.torch import BatchSampler, Dataset, DistributedSampler, VisionDataset  # noqa: E402

ROOT = Path(__file__).parents[1]
ONE = {"width": 16, "height": 12, "boxes": [[1, 1, 9, 9]]}
RECIPE = """
steps: [{type: rotate}, {type: color_jitter}, {type: normalize}]
batch: [{type: random_size, sizes: [96, 128, 160], interpolation: linear}]
targets: [{type: boxes}, {type: image_info, fields: [file_name]}]
"""
JOB = """
import json, os, sys, threading
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader
import inspector
from inspector.torch import Dataset, DistributedSampler

distributed.init_process_group("gloo")
rank, ranks = distributed.get_rank(), distributed.get_world_size()
data = inspector.open_dataset(sys.argv[1]).select(images=range(9))
pipeline = inspector.Pipeline(data, inspector.Recipe.from_yaml(sys.argv[2]))
model = nn.parallel.DistributedDataParallel(nn.Conv2d(3, 1, 1))
optimizer = torch.optim.SGD(model.parameters(), 0.01)


def train(batches):
    seen = []
    for batch in batches:
        optimizer.zero_grad()
        model(torch.as_tensor(batch["image"])).square().mean().backward()  # waits for its peer
        optimizer.step()
        seen.append({key: batch[key].tolist() for key in ("index", "epoch", "gt_boxes")})
    return seen


dataset = Dataset(pipeline)
sampler = DistributedSampler(dataset)
sampler.set_epoch(1)
report = {
    "ours": train(inspector.Loader(pipeline, 2, rank=rank, world_size=ranks).epoch(1)),
    "theirs": train(DataLoader(dataset, 2, sampler=sampler, collate_fn=dataset.collate)),
    "weights": model.module.weight.flatten().tolist(),
}
with open(f"{rank}.json", "w") as file:
    json.dump(report, file)
assert threading.active_count() == 1  # the loader has ended its threads
distributed.barrier()
# Gloo's threads outlive destroy_process_group(), and abort a process if they free a tensor while
# Python shuts down. See https://github.com/pytorch/pytorch/pull/179291.
os._exit(0)
"""


@pytest.fixture(scope="module")
def scenes(samples):
    data = open_dataset(samples / "scenes").select(images=range(9))
    return Pipeline(data, Recipe.from_yaml(RECIPE))


def assert_replays(scenes, batch, epoch):
    assert isinstance(batch["image"], torch.Tensor)
    arrays = {key: np.asarray(value) for key, value in batch.items()}
    assert_same_arrays(arrays, scenes.batch(arrays["index"], epoch, arrays["copy"]))


@pytest.mark.parametrize(
    ("method", "persistent"), [(None, False), ("fork", False), ("fork", True), ("spawn", True)]
)
def test_workers_follow_the_epoch(scenes, method, persistent):
    dataset = Dataset(scenes)
    dataset[0]  # OpenCV's threads now exist, which a fork must survive
    sampler = torch.utils.data.DistributedSampler(dataset, num_replicas=2, rank=1, shuffle=False)
    workers = {"num_workers": 1, "multiprocessing_context": method, "timeout": 120}
    options = workers | {"persistent_workers": persistent} if method else {}
    loader = DataLoader(dataset, 3, sampler=sampler, collate_fn=dataset.collate, **options)
    boxes = []
    for epoch in range(2):
        dataset.set_epoch(epoch)
        batches = list(loader)
        assert [batch["index"].tolist() for batch in batches] == [[1, 3, 5], [7, 0]]
        for batch in batches:
            assert_replays(scenes, batch, epoch)
        boxes.append(batches[0]["gt_boxes"])
    assert not torch.equal(*boxes)


@pytest.mark.parametrize("workers", [0, 2])
def test_the_batch_sampler_gives_the_loaders_batches_epoch_after_epoch(scenes, workers):
    dataset, ours = Dataset(scenes), Loader(scenes, 4)
    options = {"num_workers": workers, "persistent_workers": bool(workers)}
    sampler = BatchSampler(ours)
    loader = DataLoader(dataset, batch_sampler=sampler, collate_fn=dataset.collate, **options)
    for epoch in (0, 1, 7):
        if epoch == 7:
            sampler.set_epoch(7)
        assert len(loader) == 3
        for step, batch in enumerate(loader):
            assert batch["index"].tolist() == ours.plan(epoch)[step][0].tolist()
            assert_replays(scenes, batch, epoch)


def test_our_distributed_sampler_tells_the_dataset(scenes):
    dataset = Dataset(scenes)
    DistributedSampler(dataset, num_replicas=2, rank=0).set_epoch(3)
    assert dataset[0]["epoch"] == 3


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda given: Dataset(given.pipeline.data), "a Pipeline"),
        (lambda given: VisionDataset(given.pipeline.data), "a Pipeline"),
        (lambda given: BatchSampler(given), "a Loader"),
        (lambda given: given.set_epoch(1.5), "the epoch must"),
        (lambda given: DistributedSampler(Subset(given, [0]), 1, 0).set_epoch(1), "data.select"),
    ],
)
def test_wrong_arguments_are_named(call, words):
    with pytest.raises(InspectorError, match=words):
        call(Dataset(pipeline(ONE)))


def test_items_are_the_samples_that_the_order_keeps():
    images = ONE, {"width": 16, "height": 12}, ONE | {"broken": True}
    made = pipeline(*images, steps=[{"type": "mirrored_copy"}], order={"skip_empty": True})
    dataset = Dataset(made)
    assert len(dataset) == 4 and (dataset[2]["index"], dataset[2]["copy"]) == (0, 1)
    with pytest.raises(InspectorError, match=r"2\.png"):
        dataset[1]
    assert Dataset(made, unreadable="replace")[1]["index"] == 0


def test_spawned_workers_map_the_annotations_rather_than_copy_them(samples):
    selection = open_dataset(samples / "scenes").select(images=range(50))
    dataset = Dataset(Pipeline(selection, Recipe()))
    sent = ForkingPickler.dumps(dataset)  # as a DataLoader sends it
    assert len(sent) < len(pickle.dumps(selection)) / 5
    first, second = pickle.loads(sent), pickle.loads(ForkingPickler.dumps(dataset))
    assert np.shares_memory(first.pipeline.data.boxes, second.pipeline.data.boxes)
    assert first.pipeline.data.fingerprint == selection.fingerprint


def test_torchvisions_form():
    image = ONE | {
        "image": np.full((12, 16, 3), (255, 51, 0), np.uint8),
        "boxes": [[2, 2, 6, 20], [3, 3, 3, 8]],
        "classes": [2, 0],
        "segmentation": [[[(2, 2), (6, 2), (6, 20), (2, 20)]], None],
    }
    steps = [{"type": "flip", "p": 1}, {"type": "normalize"}]
    dataset = VisionDataset(pipeline(image, {"width": 8, "height": 6}, steps=steps), masks=True)
    images, (target, bare) = next(iter(DataLoader(dataset, 2, collate_fn=dataset.collate)))
    assert images[0].shape == (3, 12, 16) and images[1].shape == (3, 6, 8)
    assert images[0][:, 0, 0].tolist() == pytest.approx([1, 0.2, 0])
    assert target["boxes"].tolist() == [[10, 2, 14, 12]] and target["boxes"].dtype == torch.float32
    assert target["labels"].tolist() == [3] and target["labels"].dtype == torch.int64
    assert target["masks"][0, 2:, 10:14].sum() == target["masks"].sum() == target["area"][0] == 40
    assert (bare["boxes"].shape, bare["masks"].shape, bare["image_id"]) == ((0, 4), (0, 6, 8), 1)


def test_image_ids_are_those_of_the_coco_file(samples):
    data = open_dataset(samples / "scenes").select([9, 4])
    dataset = VisionDataset(Pipeline(data, Recipe(), splits="all"))
    ids = [dataset[position][1]["image_id"] for position in range(2)]
    assert ids == data.images["id"].tolist() != [0, 1]
    assert {type(image_id) for image_id in ids} == {int}


def test_two_processes_train_in_step(scenes, samples, tmp_path):
    (tmp_path / "job.py").write_text(JOB)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    command = [*torchrun, "job.py", samples / "scenes", RECIPE]
    subprocess.run(command, cwd=tmp_path, env=os.environ | loopback, check=True, timeout=300)

    first, second = (json.loads((tmp_path / f"{rank}.json").read_text()) for rank in (0, 1))
    assert first["weights"] == second["weights"]
    for kind, count in ("ours", 9), ("theirs", 10):
        assert len(first[kind]) == len(second[kind]) == 3
        batches = first[kind] + second[kind]
        served = [index for batch in batches for index in batch["index"]]
        assert len(served) == count and set(served) == set(range(9))
        for batch in batches:
            assert batch["gt_boxes"] == scenes.batch(batch["index"], 1)["gt_boxes"].tolist()


def test_the_example_starts_to_learn():
    command = [sys.executable, ROOT / "examples" / "train_detector.py", "--steps", "12"]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1"}  # other tests may have the other cores
    output = subprocess.check_output(command, env=one_thread, text=True, timeout=300)
    first, last = map(float, re.findall(r"loss (\S+)", output))
    assert last < 0.8 * first
    assert re.search(r"recall [\d.]+% of \d+ objects", output)


@pytest.mark.parametrize("workers", [0, 2])
def test_a_peek_does_not_move_the_sampler_to_the_next_epoch(workers):
    bound = pipeline(*[{"width": 8, "height": 8}] * 24)
    dataset, sampler = Dataset(bound), BatchSampler(Loader(bound, 1))
    batches = DataLoader(
        dataset, batch_sampler=sampler, collate_fn=dataset.collate, num_workers=workers
    )
    next(iter(batches))
    assert [{int(batch["epoch"]) for batch in batches} for _ in range(2)] == [{0}, {1}]


def flipping(count=24, **recipe):
    return pipeline(*[ONE] * count, **{"steps": [{"type": "flip"}]} | recipe)


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("distributed", [False, True])
@pytest.mark.parametrize("copied", [False, True])
def test_a_loop_that_never_tells_the_epoch_stops_in_its_second(workers, distributed, copied):
    dataset = copy.deepcopy(Dataset(flipping())) if copied else Dataset(flipping())
    sampler = torch.utils.data.DistributedSampler(dataset, 2, 0)
    order = {"sampler": sampler} if distributed else {"shuffle": True}
    batches = DataLoader(dataset, 4, collate_fn=dataset.collate, num_workers=workers, **order)
    list(batches)
    sampler.set_epoch(1)
    with pytest.raises(InspectorError, match=r"dataset\.set_epoch\(epoch\)"):
        list(batches)
    dataset.set_epoch(1)
    assert {epoch for epoch, _ in served(batches)} == {1}


def test_looks_single_items_and_recipes_without_chance_need_no_epoch():
    dataset = Dataset(flipping())
    assert [int(dataset[3]["epoch"]) for _ in range(3)] == [0, 0, 0]
    batches = DataLoader(dataset, 4, collate_fn=dataset.collate)
    next(iter(batches))
    assert len(list(batches)) == 6
    plain = Dataset(flipping(steps=[{"type": "letterbox", "size": 32}]))
    batches = DataLoader(plain, 4, collate_fn=plain.collate)
    assert served(batches) == served(batches) == served(batches)


def test_the_workers_of_a_deep_copy_follow_its_epoch():
    dataset = copy.deepcopy(original := Dataset(flipping()))
    options = {"num_workers": 1, "persistent_workers": True, "collate_fn": dataset.collate}
    batches = DataLoader(dataset, 12, **options)
    for epoch in range(2):
        dataset.set_epoch(epoch)
        assert {told for told, _ in served(batches)} == {epoch}
    assert original[0]["epoch"] == 0


@pytest.mark.parametrize(("cap", "epochs"), [(2, [0, 1, 2]), (1, [0, 0, 1])])
@pytest.mark.parametrize("persistent", [False, True])
def test_short_capped_epochs_advance(cap, epochs, persistent):
    dataset = Dataset(made := flipping())
    options = {"num_workers": 2, "persistent_workers": persistent, "collate_fn": dataset.collate}
    batches = DataLoader(dataset, batch_sampler=BatchSampler(Loader(made, 1)), **options)
    assert [served(batches, cap)[0][0] for _ in epochs] == epochs


@pytest.mark.parametrize("preset", ["atss", "paddle-yolov3"])
def test_batch_steps_see_the_whole_batch_under_a_concat_dataset(samples, preset):
    bound = Pipeline(open_dataset(samples / "scenes"), preset)
    dataset = Dataset(bound)
    joined = torch.utils.data.ConcatDataset([dataset, Dataset(bound)])
    batch = dataset.collate([joined[at] for at in (0, 1, len(dataset) + 2, 3)])
    for key, expected in bound.batch(batch["index"].numpy()).items():
        np.testing.assert_array_equal(batch[key], expected)


def test_lone_samples_that_cannot_be_made_again_are_refused():
    given = [{"width": width, "height": 64, "boxes": [[0, 0, 30, 30]]} for width in (64, 128)]
    recipe = {"batch": [{"type": "pad"}], "targets": [{"type": "atss"}]}
    dataset, other = (Dataset(pipeline(*given, **recipe)) for _ in range(2))
    changed = dataset[1]
    changed["image"].add_(1)
    for second in other[1], changed:
        with pytest.raises(InspectorError, match=r"inspector\.concat"):
            dataset.collate([dataset[0], second])


def served(batches, count=None):
    return [(int(b["epoch"][0]), b["index"].tolist()) for b in islice(batches, count)]


def test_a_sampler_goes_on_from_its_saved_state():
    bound = pipeline(*[{"width": 8, "height": 8}] * 12)
    dataset, sampler = Dataset(bound), BatchSampler(Loader(bound, 2))
    sampler.set_epoch(3)
    before = served(DataLoader(dataset, batch_sampler=sampler, collate_fn=dataset.collate), 4)
    resumed = BatchSampler(Loader(bound, 2))
    resumed.load_state_dict(json.loads(json.dumps(sampler.state_dict())))
    resumed.set_epoch(3)
    batches = DataLoader(dataset, batch_sampler=resumed, collate_fn=dataset.collate)
    whole = Loader(bound, 2)
    assert before + served(batches) + served(batches) == served([*whole.epoch(3), *whole.epoch(4)])
    with pytest.raises(InspectorError, match="batch_size"):
        BatchSampler(Loader(bound, 3)).load_state_dict(sampler.state_dict())


def test_a_sampler_starts_where_a_resumed_loader_does():
    bound = pipeline(*[{"width": 8, "height": 8}] * 12)
    dataset, loader = Dataset(bound), Loader(bound, 2)
    loader.load_state_dict(loader.state_dict() | {"epoch": 3, "step": 2})
    batches = DataLoader(dataset, batch_sampler=BatchSampler(loader), collate_fn=dataset.collate)
    assert served(batches) == served([loader.batch(3, step) for step in range(2, 6)])


def test_a_sampler_takes_a_state_that_release_2_saved_under_yolov8(samples):
    stored = Path(__file__).parent / "fixtures/yolov8-v2"
    signs, run = (
        BatchSampler(Loader(Pipeline(open_dataset(samples / folder), "yolov8"), 2))
        for folder in ("signs", "run")
    )
    signs.load_state_dict(json.loads((stored / "states.json").read_text())["yolov8 signs"])
    assert signs.position == (1, 1)
    # The run has a label file for which Ultralytics leaves out the image, as 2.0's preset did not.
    earlier = Loader(Pipeline(open_dataset(samples / "run"), stored / "yolov8.yaml"), 2)
    state = earlier.state_dict() | {"epoch": 1, "step": 1}
    with pytest.raises(InspectorError, match="now leaves out images"):
        run.load_state_dict(state)
    run.loader.load_state_dict(state)
    run.load_state_dict(state)
    assert run.position == (1, 1)


@pytest.mark.parametrize(("workers", "done"), [(0, 4), (2, 1), (2, 6), (2, None), (0, None)])
def test_torchdatas_loader_resumes_in_the_middle_of_an_epoch(workers, done):
    stateful = pytest.importorskip("torchdata.stateful_dataloader")
    bound = pipeline(*[{"width": 8, "height": 8}] * 12)

    def fresh():
        dataset, sampler = Dataset(bound), BatchSampler(Loader(bound, 2))
        options = {"batch_sampler": sampler, "collate_fn": dataset.collate, "num_workers": workers}
        return stateful.StatefulDataLoader(dataset, **options)

    first, second, whole = fresh(), fresh(), Loader(bound, 2)
    seen = served(first) + served(first, done)
    second.load_state_dict(first.state_dict())
    seen += (served(second) if done else []) + served(second)
    assert seen == served(batch for epoch in range(3) for batch in whole.epoch(epoch))
