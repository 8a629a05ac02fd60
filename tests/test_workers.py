"""The client's heartbeats, dying workers, and executors."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context

import httpx
import psutil
import pytest

import asktell
from helpers import unique_name

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs signals and libc")


def create(client, **options):
    return client.create_study(unique_name(), {"x": asktell.Float(0, 1)}, minimize="loss", seed=1, **options)


def states(study):
    return [trial.state for trial in study.trials()]


def lose_machine(process):
    for each in (*process.children(), process):
        each.kill()


@contextmanager
def worker(server, study, body, setup="", **options):
    """A process that optimizes an objective with this body. It is yielded once the objective runs."""
    script = f"""
import asktell, ctypes, os, signal, subprocess, time
{setup}
def objective(x):
    os.write(1, b"started\\n")
    {body}
asktell.Client({server.url!r}).study({study.name!r}).optimize(objective, progress=False, **{options!r})
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as job:
        try:
            for _ in range(options.get("workers", 1)):
                assert job.stdout.readline() == b"started\n"
            yield job
        finally:
            job.kill()


@posix_only
def test_heartbeats_go_on_while_native_code_holds_the_gil(client, server):
    study = create(client, budget=1)
    with worker(server, study, "return ctypes.PyDLL(None).sleep(5)", lease_seconds=3) as job:
        assert job.wait(60) == 0
    assert [(trial.state, trial.history) for trial in study.trials()] == [("completed", [])]


@pytest.mark.parametrize("transport", [None, httpx.HTTPTransport])
def test_a_trial_asked_by_hand_is_kept_alive_too(server, transport):
    study = create(asktell.Client(server.url, transport=transport and transport()), budget=1, lease_seconds=3)
    [trial] = list(study)  # it does not wait for its own trial to expire
    time.sleep(4)
    assert study.tell(trial, 1).history == []


@posix_only
@pytest.mark.parametrize("workers", [1, 3])
def test_sigterm_expires_the_running_trials_and_costs_no_budget(client, server, workers):
    study = create(client, budget=3)
    train = "subprocess.run(['sleep', '60'], check=True)"
    with worker(server, study, train, workers=workers, lease_seconds=1000) as job:
        os.killpg(job.pid, signal.SIGTERM)
        assert job.wait(60) == 143
    assert states(study) == ["expired"] * workers
    study.optimize(lambda x: x, progress=False)
    assert states(study) == ["expired"] * workers + ["completed"] * 3


@posix_only
@pytest.mark.parametrize(("kill", "lease"), [(psutil.Process.kill, 1000), (lose_machine, 2)])
def test_a_killed_workers_setting_goes_to_one_that_waits(client, server, kill, lease):
    study = create(client, budget=1)
    with worker(server, study, "time.sleep(60)", lease_seconds=lease) as job:
        threading.Timer(0.3, kill, [psutil.Process(job.pid)]).start()
        study.optimize(lambda x: x, progress=False)
    lost, again = study.trials()
    assert (lost.state, again.state, again.parent, again.params) == ("expired", "completed", 1, lost.params)


@posix_only
def test_a_program_that_handles_sigterm_keeps_its_trial_and_later_failures_are_failures(client, server):
    study = create(client, budget=3)
    setup = "heard = []; signal.signal(signal.SIGTERM, lambda *_: heard.append(1))"
    body = "assert not heard\n    while not heard: time.sleep(0.01)\n    time.sleep(1); return x"
    with worker(server, study, body, setup) as job:
        time.sleep(1)
        for each in (process := psutil.Process(job.pid), *process.children()):
            each.terminate()
        assert job.wait(60) == 0
    assert states(study) == ["completed", "failed", "failed"]


@posix_only
def test_a_result_that_sigterm_strands_is_printed(own_server):
    study = create(asktell.Client(own_server.url))
    with worker(own_server, study, "time.sleep(1); return 123.456") as job:
        own_server.process.send_signal(signal.SIGSTOP)
        try:
            time.sleep(2)
            job.terminate()
            assert job.wait(30) == 143
        finally:
            own_server.kill()
        assert b"gave 123.456" in job.stderr.read()


def test_a_large_batch_is_kept_alive(client):
    study = create(client, method={"surrogate": "none"})
    study.ask(200, lease_seconds=6)
    time.sleep(7)
    assert study.counts()["pending"] == 200
    study.delete()


def test_a_trial_that_its_holder_dropped_or_passed_on_hangs_nobody(client):
    study = create(client, budget=2, lease_seconds=1)
    for _ in study:
        break
    study.optimize(lambda x: x, workers=2, progress=False)
    assert study.counts()["completed"] == 2

    study = create(client, budget=2, lease_seconds=1000)
    study.ask()
    study.optimize(lambda x: x, workers=2, progress=False)
    assert states(study) == ["pending", "completed"]


def test_a_lease_lives_through_an_outage(own_server):
    def objective(x):
        own_server.kill()
        time.sleep(3)
        own_server.start()
        time.sleep(4)
        return x

    study = create(asktell.Client(own_server.url), budget=1)
    assert study.optimize(objective, lease_seconds=3, progress=False).observed[0].history == []


class Awkward(Exception):
    def __init__(self, what, where):  # so that it cannot be unpickled
        super().__init__(f"{what} at {where}")


def sometimes_fails(x):
    if x > 0.7:
        raise Awkward("too hot", x)
    return {"loss": (x - 0.3) ** 2, "process": os.getpid(), "model": threading.Lock()}


def dies(x):
    os._exit(1)


@pytest.fixture
def pool():
    with ProcessPoolExecutor(2, get_context("spawn")) as executor:
        yield executor


def test_an_executor_runs_the_objective(client, pool):
    study = create(client, budget=12)
    study.optimize(sometimes_fails, executor=pool, progress=False)
    assert len({trial.worker for trial in study.trials()}) == 2
    assert os.getpid() not in {trial.values["process"] for trial in study.trials("completed")}
    assert {trial.note.split(" at ")[0] for trial in study.trials("failed")} == {
        "test_workers.Awkward: too hot"
    }
    assert len(study.trials()) == 12


@pytest.mark.parametrize(("objective", "error"), [(lambda x: x, "pickle"), (dies, "terminated abruptly")])
def test_an_executor_that_does_not_work_is_an_error_and_fails_no_trial(client, pool, objective, error):
    study = create(client, budget=5)
    with pytest.raises(Exception, match=error):
        study.optimize(objective, executor=pool, progress=False)
    assert set(states(study)) == {"cancelled"}


@pytest.mark.parametrize("error", [ConnectionError, BrokenExecutor])
def test_a_job_that_the_executor_loses_goes_out_again(client, error):
    class LosesTheSecond(ThreadPoolExecutor):
        def submit(self, *arguments):
            if len(study.trials()) != 2:
                return super().submit(*arguments)
            (lost := Future()).set_exception(error())
            return lost

    study = create(client, budget=2)
    with LosesTheSecond(1) as executor:
        if error is BrokenExecutor:
            with pytest.raises(BrokenExecutor):
                study.optimize(lambda x: x, executor=executor, progress=False)
        study.optimize(lambda x: x, executor=executor, progress=False)
    assert states(study) == ["completed", "expired", "completed"]
