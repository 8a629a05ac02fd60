"""Curves that are sent while a trial runs."""

import time

import pytest

from helpers import eventually, ok, refused
from training import campaign, curve, epochs, finish, report

ON_BOTH_DATABASES = True


def stopped_trial(api):
    """Its bracket ends it as soon as it goes past its fidelity of 1."""
    study = api.create(fidelity=epochs(9), method={"scheduler": "hyperband"})
    study.ask()
    assert [report(study, 1, 1, 0.9), report(study, 1, 2, 0.8)] == [False, True]
    return study


def result(study):
    [trial] = study.trials()
    return trial["state"], trial["fidelity"], trial["values"]


def reports(study, **query):
    return {
        each["fidelity"]: each["values"]["loss"] for each in study.get("trials/1/reports", **query)["reports"]
    }


def test_a_stopped_trials_result_is_its_last_report(api):
    study = stopped_trial(api)
    assert result(study) == ("stopped", 2, {"loss": 0.8})
    study.tell(trial=1, value=0.7, note="restored")
    assert result(study) == ("stopped", 2, {"loss": 0.7})
    assert report(study, 1, 1, 0.95)
    study.tell(trial=1, values={"loss": 0.6, "seconds": 5}, fidelity=4)
    study.tell(trial=1, state="completed")
    assert result(study) == ("stopped", 4, {"loss": 0.6, "seconds": 5})
    assert reports(study) == {1: 0.95, 2: 0.7, 4: 0.6}
    assert (reports(study, after=1, limit=1), study.get("trials/1/reports", limit=2)["next"]) == ({2: 0.7}, 2)
    refused(study.post("tell", trial=1, state="failed"), 409, "correct")


def test_no_report_undoes_a_correction(api):
    study = stopped_trial(api)
    ok(study.post("trials/1/correct", value=8))
    study.tell(trial=1, value=0.8)
    report(study, 1, 3, 0.7)
    assert result(study) == ("stopped", 2, {"loss": 8})


def test_a_repeated_request_does_not_undo_a_later_report(api):
    study = stopped_trial(api)
    for value, key in ((1, "a"), (2, "b"), (1, "a")):
        ok(study.post("trials/1/report", fidelity=3, value=value, request_id=key))
    assert reports(study)[3] == 2


@pytest.mark.parametrize(
    ("told", "ends"),
    [
        ({"value": 5}, ("completed", 9, {"loss": 5})),
        ({"value": 5, "fidelity": 6}, ("completed", 6, {"loss": 5})),
        ({"state": "completed"}, ("completed", 4, {"loss": 0.25})),
        ({"state": "completed", "values": {"seconds": 3}}, ("completed", 4, {"loss": 0.25, "seconds": 3})),
        ({"state": "failed"}, ("failed", 4, {})),
    ],
)
def test_how_far_a_trial_ran(api, told, ends):
    study = api.create(fidelity=epochs(9, budget=9))
    study.ask()
    assert not any(report(study, 1, epoch, 1 / epoch) for epoch in (0.5, 1, 4, 2))
    for _ in range(2):
        study.tell(trial=1, **told)
        assert result(study) == ends
    refused(study.post("trials/1/report", fidelity=5, value=1), 409, "no more reports")


@pytest.mark.quickly_on("postgres")
def test_reports_renew_a_lease_and_a_late_one_is_kept(api):
    study = api.create(fidelity=epochs(99, 99), lease_seconds=1.5)
    study.ask()
    for epoch in range(10):
        assert not report(study, 1, epoch, 1)
        time.sleep(0.2)
    assert study.states() == ["pending"]
    eventually(lambda: study.states() == ["expired"])
    assert not report(study, 1, 10, 2)
    assert (reports(study)[10], study.tell(trial=1, value=3)["state"]) == (2, "completed")


def test_what_a_cancelled_trial_has_run_is_charged(api):
    study = api.create(fidelity=epochs(9, 9, budget=9))
    report(study, study.ask()[0]["id"], 5, 1)
    study.tell(trial=1, state="cancelled")
    assert ok(study.post("ask"))["status"] == "done"


def test_cancelling_a_running_trial_stops_it(api):
    study = api.create(fidelity=epochs(9, 9))
    study.tell(trial=study.ask()[0]["id"], state="cancelled")
    assert report(study, 1, 2, 0.5)
    assert result(study) == ("stopped", 2, {"loss": 0.5})


@pytest.mark.parametrize("sign", [1, -1])
def test_a_job_that_ignores_its_fidelity_runs_while_it_is_among_the_best(api, sign):
    study = api.create(
        fidelity=epochs(9), method={"scheduler": "asha"}, goal=["maximize", "minimize"][sign > 0]
    )
    ends = [
        next(
            (epoch for epoch in range(1, 10) if report(study, trial["id"], epoch, sign * value(epoch))), None
        )
        for trial, value in zip(
            study.ask(4), [lambda _: 2, lambda _: 3, lambda e: e, lambda _: 0], strict=True
        )
    ]
    assert ends == [None, 2, 3, None]
    assert study.tell(trial=4, value=0)["fidelity"] == 9


@pytest.mark.quickly_on("postgres")
@pytest.mark.parametrize("sign", [1, -1])
def test_the_default_stops_a_hopeless_run_and_never_the_leader(api, sign):
    study = api.create(fidelity=epochs(9), budget=12, goal=["maximize", "minimize"][sign > 0])
    loss, watched = lambda params, epoch: sign * curve(params, epoch), []

    def end(study, trial):
        if trial["bars"] and len(watched) < 2:
            shift = [50, -50][len(watched)]
            watched.append(finish(study, trial, lambda *at: loss(*at) + sign * shift, reports=True))
        else:
            finish(study, trial, loss, reports=True)

    campaign(study, end=end)
    assert [(trial["state"], trial["fidelity"] < 9) for trial in watched] == [
        ("stopped", True),
        ("completed", False),
    ]


def test_bad_reports(api):
    study, plain = api.create(fidelity=epochs(9)), api.create()
    study.ask(), plain.ask()
    for body, status, words in [
        ({"fidelity": 10, "value": 1}, 422, "at most 9"),
        ({"fidelity": -1, "value": 1}, 422, "fidelity"),
        ({"fidelity": True, "value": 1}, 422, "fidelity"),
        ({"value": 1}, 422, "fidelity"),
        ({"fidelity": 1}, 422, "no value"),
        ({"fidelity": 1, "values": {"los": 1}}, 422, 'did you mean "loss"'),
        ({"fidelity": 1, "value": 1, "uid": "other"}, 409, "uid"),
    ]:
        refused(study.post("trials/1/report", **body), status, words)
    refused(study.post("trials/2/report", fidelity=1, value=1), 404, "no trial 2")
    refused(plain.post("trials/1/report", fidelity=1, value=1), 422, "has no fidelity")
    refused(plain.post("tell", trial=1, fidelity=1, value=1), 422, "has no fidelity")
    assert reports(study) == {}
