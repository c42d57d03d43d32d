import threading
from concurrent.futures import Executor, Future

import pytest

from inspector.common.parallel import connect, map_chunks


class FirstOnly(Executor):
    """Runs the first task and leaves the rest waiting."""

    def __init__(self):
        self.futures = []

    def submit(self, function, *arguments):
        self.futures.append(Future())
        if len(self.futures) == 1:
            self.futures[0].set_result(function(*arguments))
        return self.futures[-1]


def test_results_keep_their_order_when_a_later_chunk_ends_first(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 2)

    def after_the_second(second_done, chunk):
        if chunk == 1:
            second_done.set()
        assert second_done.wait(30)
        return chunk

    assert list(map_chunks(after_the_second, threading.Event(), range(50))) == list(range(50))


def test_few_chunks_are_in_flight_and_closing_cancels_them():
    executor = FirstOnly()
    results = map_chunks(pow, 2, range(5, 10**9), executor)
    assert next(results) == 32
    results.close()
    assert 1 < len(executor.futures) <= 24
    assert all(future.cancelled() for future in executor.futures[1:])


def test_an_error_in_a_chunk_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(map_chunks(divmod, 1, [1, 0, 2]))


def test_no_address_means_no_executor():
    with connect(None) as executor:
        assert executor is None
