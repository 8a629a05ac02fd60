"""Study.optimize."""

import _thread
import itertools
import os
import signal
import subprocess
import sys
import threading

import httpx
import pytest

import asktell
from helpers import unique_name

SQUARE = {"x": asktell.Float(0, 1), "y": asktell.Float(0, 1)}


def create(client, **options):
    return client.create_study(unique_name(), SQUARE, minimize="loss", seed=1, **options)


def states(study):
    return {state: count for state, count in study.counts().items() if count}


def bowl(x, y):
    return (x - 0.3) ** 2 + (y - 0.7) ** 2


@pytest.mark.parametrize("workers", [1, 4])
def test_it_spends_the_budget_and_returns_the_best(client, capsys, workers):
    study = create(client, budget=24)
    study.optimize(bowl, workers=workers, trials=6, progress=False)
    assert (states(study), capsys.readouterr().err) == ({"completed": 6}, "")
    assert study.optimize(bowl, workers=workers).observed[0].values["loss"] < 1e-3
    assert states(study) == {"completed": 24}
    assert "best loss" in capsys.readouterr().err


def test_workers_run_at_the_same_time(client):
    together = threading.Barrier(3, timeout=30)
    study = create(client, budget=6)
    study.optimize(lambda x, y: together.wait(), workers=3)
    assert len({trial.worker for trial in study.trials("completed")}) == 3


def test_bad_runs_fail_with_their_reason_and_the_loop_goes_on(client):
    answers = iter([float("nan"), None, "high", {"lost": 1}, object(), OSError("no GPU \ud800\0"), 0.5])

    def objective(x, y):
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    study = create(client, budget=7)
    assert study.optimize(objective).observed[0].id == 7
    reasons = [
        "returned nan",
        "returned None",
        "returned 'high'",
        'did you mean "loss"',
        "<object",
        "OSError: no GPU",
    ]
    for trial, reason in zip(study.trials("failed"), reasons, strict=True):
        assert reason in trial.note


@pytest.mark.parametrize(("budget", "workers", "most"), [(3, 1, 3), (None, 1, 20), (None, 4, 24)])
def test_it_gives_up_with_the_error_if_everything_fails(client, budget, workers, most):
    study = create(client, budget=budget)
    with pytest.raises(asktell.ObjectiveFailed, match="division") as gave_up:
        study.optimize(lambda x, y: 1 / 0, workers=workers)
    assert isinstance(gave_up.value.__cause__, ZeroDivisionError)
    assert study.counts()["failed"] <= most
    assert study.counts()["pending"] == 0


def test_what_is_returned_beside_the_result_never_costs_it(client):
    returned = {"loss": 0.8, "seconds": 3, "norm": float("nan"), "checkpoint": "a.pt", "x": 1}
    [trial] = create(client, budget=1).optimize(lambda x, y: returned).observed
    assert trial.values == {"loss": 0.8, "seconds": 3}
    assert trial.metadata == {"norm": "nan", "checkpoint": "a.pt", "x": "1"}


def test_a_trial_settled_by_hand_does_not_end_the_loop(client, caplog):
    def objective(x, y):
        study.fail(1)
        return 0.25

    study = create(client, budget=3)
    study.optimize(objective)
    assert states(study) == {"failed": 1, "completed": 2}
    assert "Trial 1 is left as it is" in caplog.text
    assert "0.25" in caplog.text


@pytest.mark.skipif(os.name == "nt", reason="signals a process group")
def test_ctrl_c_in_a_terminal_cancels_trials_whose_subprocesses_it_kills(client, server):
    study = create(client)
    script = f"""
import asktell, signal, subprocess
signal.signal(signal.SIGINT, signal.default_int_handler)
train = lambda x, y: subprocess.run("echo started; exec sleep 60", shell=True, check=True)
asktell.Client({server.url!r}).study({study.name!r}).optimize(train, workers=4, progress=False)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, start_new_session=True
    ) as job:
        assert [job.stdout.readline() for _ in range(4)] == [b"started\n"] * 4
        os.killpg(job.pid, signal.SIGINT)
    assert states(study) == {"cancelled": 4}


def test_an_objective_may_name_types_that_only_a_checker_imports(client):
    def objective(x: Tensor, y: Tensor) -> Tensor:  # noqa: F821
        return x + y

    assert create(client).optimize(objective, trials=1).observed


def test_a_wrong_signature_spends_nothing(client):
    study = create(client)
    with pytest.raises(TypeError, match="keyword arguments"):
        study.optimize(lambda params: 1)
    assert study.trials() == []


@pytest.mark.parametrize("workers", [1, 3])
def test_ctrl_c_cancels_the_running_trials(client, workers):
    released, calls = threading.Event(), itertools.count(1)

    def objective(x, y):
        if next(calls) == workers:
            _thread.interrupt_main()
        released.wait(30)
        return 1

    study = create(client)
    with pytest.raises(KeyboardInterrupt):
        study.optimize(objective, workers=workers)
    assert states(study) == {"cancelled": workers}
    released.set()


@pytest.mark.parametrize(("route", "expected"), [("ask", "cancelled"), ("tell", "completed")])
@pytest.mark.parametrize("delivered", [True, False])
def test_ctrl_c_in_the_middle_of_a_request_loses_nothing(server, route, expected, delivered):
    class InterruptedOnce(httpx.HTTPTransport):
        interrupted = False

        def handle_request(self, request):
            if self.interrupted or not request.url.path.endswith(route):
                return super().handle_request(request)
            self.interrupted = True
            if delivered:
                super().handle_request(request).read()
            raise KeyboardInterrupt

    study = create(asktell.Client(server.url, transport=InterruptedOnce()))
    with pytest.raises(KeyboardInterrupt):
        study.optimize(bowl)
    assert states(study) == {expected: 1}


def test_results_that_could_not_be_told_are_in_the_error(own_server):
    together = threading.Barrier(2, action=own_server.kill, timeout=30)
    study = create(asktell.Client(own_server.url, retry_for=0.2))
    with pytest.raises(asktell.Unavailable) as gave_up:
        study.optimize(lambda x, y: 68.25 + together.wait(), workers=2)
    notes = "\n".join(gave_up.value.__notes__)
    assert "gave 68.25" in notes
    assert "gave 69.25" in notes
