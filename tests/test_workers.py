"""A real scheduler and two worker processes, on the loopback interface only."""

import os
import signal
import socket
import threading

import pytest

from fieldsift.errors import FieldsiftError
from fieldsift.workers import connect, map_jobs


def test_results_keep_their_order_and_jobs_are_drawn_as_needed():
    drawn = []
    jobs = (drawn.append(job) or job for job in range(100))
    results = map_jobs(pow, 2, jobs, threads=2)
    assert next(results) == 1
    assert len(drawn) <= 4
    assert list(results) == [2**job for job in range(1, 100)]


def test_threads_run_side_by_side():
    both_arrived = threading.Barrier(2, timeout=30)
    places = map_jobs(lambda barrier, _: barrier.wait(), both_arrived, range(2), threads=2)
    assert sorted(places) == [0, 1]


def test_a_cluster_gives_the_same_results_from_both_workers(scheduler):
    def work(shared, job):
        return shared["scale"] * job, os.getpid()

    with connect(scheduler):
        results, processes = zip(*map_jobs(work, {"scale": 3}, range(40)), strict=True)
    assert results == tuple(3 * job for job in range(40))
    assert len(set(processes) - {os.getpid()}) == 2


@pytest.mark.filterwarnings("error:Sending large graph")
def test_a_job_carries_a_chunk_of_data_without_a_warning(scheduler):
    with connect(scheduler):
        assert list(map_jobs(lambda _, job: len(job), None, [bytes(2**24)])) == [2**24]


def test_a_mistake_on_a_worker_stays_a_mistake(scheduler):
    def work(shared, job):
        raise FieldsiftError("No such variable.")

    with connect(scheduler), pytest.raises(FieldsiftError, match="No such variable"):
        list(map_jobs(work, None, [1]))


def test_jobs_within_a_job_stay_on_its_worker(scheduler):
    def work(shared, job):
        return set(map_jobs(lambda *_: os.getpid(), None, range(4))) == {os.getpid()}

    with connect(scheduler):
        assert all(map_jobs(work, None, range(4)))


def test_a_killed_worker_loses_nothing(scheduler, tmp_path):
    def work(killed, job):
        if job == 5 and not killed.exists():
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return job * job

    with connect(scheduler):
        assert list(map_jobs(work, tmp_path / "killed", range(20))) == [j * j for j in range(20)]
    assert (tmp_path / "killed").exists()


def test_an_address_where_no_scheduler_listens_is_named(monkeypatch):
    monkeypatch.setattr("fieldsift.workers._CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(FieldsiftError, match=address), connect(address):
            pass
