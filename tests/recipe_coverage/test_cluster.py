"""Against a real scheduler and two worker processes, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest
from pandas.testing import assert_frame_equal

from inspector import InspectorError, Pipeline, check, coverage, open_dataset
from inspector.cli import main
from inspector.common.parallel import connect, map_chunks

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Parcel:
    """Every copy that crosses the wire gets a stamp of its own."""

    def __init__(self):
        self.stamp = uuid.uuid4().hex

    def __reduce__(self):
        return Parcel, ()


def stamp_of(parcel, chunk):
    time.sleep(0.05)
    return os.getpid(), parcel.stamp


@contextmanager
def dask(folder, root, *arguments):
    command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
    command += ["--scheduler-file", folder / "scheduler.json"]
    environment = os.environ | {"PYTHONPATH": str(root), "DASK_TEMPORARY_DIRECTORY": str(folder)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, samples):
    folder = tmp_path_factory.mktemp("dask")
    with ExitStack() as stack:

        def start(*arguments):
            return stack.enter_context(dask(folder, samples.parent, *arguments))

        def two_workers():
            for name in "one", "two":
                if name not in workers or workers[name].poll() is not None:
                    workers[name] = start("worker", "--no-nanny", "--nthreads", "1")
            client.wait_for_workers(2, timeout=120)
            return list(workers.values())

        scheduler, workers = start("scheduler", "--port", "0"), {}
        while not (folder / "scheduler.json").exists():
            assert scheduler.poll() is None
            time.sleep(0.1)
        client = stack.enter_context(
            distributed.Client(scheduler_file=folder / "scheduler.json", set_as_default=False)
        )
        yield SimpleNamespace(
            address=client.scheduler.address, client=client, two_workers=two_workers
        )


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr("inspector.recipe_coverage.scan.OBJECTS_A_CHUNK", 60)


def test_each_worker_gets_the_shared_value_once(cluster):
    workers = cluster.two_workers()
    with connect(cluster.address) as executor:
        seen = set(map_chunks(stamp_of, Parcel(), range(60), executor))
    assert sorted(pid for pid, _ in seen) == sorted(worker.pid for worker in workers)


def test_checks_equal_the_local_ones(cluster, samples):
    cluster.two_workers()
    data = open_dataset(samples / "defects")
    with connect(cluster.address) as executor:
        assert_frame_equal(check(data, executor=executor), check(data))


def test_the_command_prints_the_same(cluster, samples, capsys, small_chunks):
    cluster.two_workers()
    printed = []
    for options in [], ["--scheduler", cluster.address]:
        with pytest.raises(SystemExit):
            main(["coverage", str(samples / "scenes"), "-r", "paddle-yolov3", "--json", *options])
        printed.append(json.loads(capsys.readouterr().out))
    assert printed[0] == printed[1]


@pytest.fixture
def killing(cluster):
    """A progress callback that kills the busiest worker early on, as is checked afterwards."""
    workers = {worker.pid: worker for worker in cluster.two_workers()}
    killed_at = []

    def kill_the_busiest(done, total):
        if not killed_at:
            held = cluster.client.has_what()
            pid = cluster.client.run(os.getpid)[max(held, key=lambda name: len(held[name]))]
            workers[pid].kill()
            workers[pid].wait()
            killed_at.append(done / total)

    yield kill_the_busiest
    assert killed_at[0] < 0.2
    assert len(cluster.client.nthreads()) == 1


def test_coverage_equals_the_local_one_when_a_worker_is_killed(
    cluster, killing, samples, small_chunks
):
    pipeline = Pipeline(open_dataset(samples / "scenes"), "yolov5", seed=3)
    with connect(cluster.address) as executor:
        remote = coverage(pipeline, 3, executor=executor, progress=killing)
    assert_frame_equal(remote, coverage(pipeline, 3))


def test_checks_equal_the_local_ones_when_a_worker_is_killed(
    cluster, killing, samples, monkeypatch
):
    monkeypatch.setattr("inspector.checks.survey.PICTURES_A_CHUNK", 1)
    data = open_dataset([samples / "defects", samples / "scenes"])
    with connect(cluster.address) as executor:
        remote = check(data, executor=executor, progress=killing)
    assert_frame_equal(remote, check(data))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr("inspector.common.parallel.PATIENCE", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InspectorError, match="cannot reach"), connect(address):
            pass


def test_a_scheduler_without_workers_is_refused(monkeypatch):
    monkeypatch.setattr("inspector.common.parallel.PATIENCE", 2)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with (
        distributed.LocalCluster(n_workers=0, protocol="tcp", **options) as empty,
        pytest.raises(InspectorError, match="has no workers"),
        connect(empty.scheduler_address),
    ):
        pass
