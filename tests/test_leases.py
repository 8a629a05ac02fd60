"""Leases over HTTP."""

import threading
import time

import pytest

from asktell_server.spec import limits
from asktell_server.studies.leases import Watch
from direct import ask, create, trials
from helpers import Api, categorical, edit, eventually, ok, refused

ON_BOTH_DATABASES = True


def expire(study, trial):
    return study.tell(trial=trial["id"], state="expired")


def test_a_silent_trial_expires_and_its_setting_goes_out_again(api):
    study = api.create(budget=2, lease_seconds=0.3)
    [silent], [kept] = study.ask(worker="dead"), study.ask(lease_seconds=1000)
    eventually(lambda: study.states() == ["expired", "pending"])
    [again] = study.ask(2, worker="alive", lease_seconds=1000)
    assert (again["params"], again["parent"], again["attempt"]) == (silent["params"], 1, 2)
    assert (again["worker"], again["proposed_by"], again["lease_seconds"]) == ("alive", "reissue", 1000)

    waiting = ok(study.post("ask"))
    assert (waiting["status"], waiting["trials"], waiting["retry_after"]) == ("wait", [], 1)
    for trial in (silent, kept, again):  # the late result too, beyond the budget
        study.tell(trial=trial["id"], value=1)
    assert study.states() == ["completed"] * 3
    assert ok(study.post("ask"))["status"] == "done"


def test_without_a_lease_there_is_nothing_to_wait_for(api):
    study = api.create(budget=1)
    assert study.ask()[0]["lease_seconds"] is None
    assert ok(study.post("trials/1/heartbeat"))["trials"][0]["state"] == "pending"
    assert ok(study.post("ask"))["status"] == "done"


def test_heartbeats_keep_a_trial_until_they_stop(api):
    study = api.create()
    study.ask(lease_seconds=1.5)
    for _ in range(12):
        time.sleep(0.2)
        ok(api.post(f"{study.path}/trials/1/heartbeat"))
    eventually(lambda: study.states() == ["expired"])
    refused(study.post("trials/1/heartbeat"), 409, "expired", "tell its result")
    refused(study.post("trials/2/heartbeat"), 404, "trial 2")
    refused(study.post("trials/1/heartbeat", uid="other"), 409, "uid")


@pytest.mark.parametrize(
    ("body", "state"),
    [({"value": 1}, "completed"), ({"state": "failed"}, "failed"), ({"state": "cancelled"}, "cancelled")],
)
def test_a_late_ending_is_kept_and_saves_the_second_run(api, body, state):
    study = api.create()
    [trial] = study.ask()
    assert expire(study, trial) == expire(study, trial)
    assert study.tell(trial=1, **body)["state"] == expire(study, trial)["state"] == state
    assert study.ask()[0]["parent"] is None


def test_only_a_pending_trial_can_expire(api):
    study = api.create()
    study.run(lambda _: 1, 1)
    refused(study.post("tell", trial=1, state="expired"), 409, "already")
    refused(study.post("trials/1/correct", state="expired"), 422, "pending")
    refused(study.post("tell", params={"x": 0, "y": 0}, state="expired"), 422, "give its id")
    refused(study.post("ask", lease_seconds=0), 422, "lease_seconds")


def test_a_setting_that_nobody_comes_back_from_is_given_up_at_no_cost(api):
    study = api.create(categorical("c", ["a", "b"]), budget=1)
    attempts = [expire(study, study.ask()[0]) for _ in range(limits.ATTEMPTS)]
    assert [trial["parent"] for trial in attempts] == [None, 1, 2, 3]
    assert len({trial["params"]["c"] for trial in attempts}) == 1
    [other] = study.ask()
    assert other["params"] != attempts[0]["params"]
    study.tell(trial=other["id"], state="cancelled")
    assert study.ask()[0]["params"] == other["params"]


def test_a_batch_holds_each_reissue_once_beside_new_settings(api):
    study = api.create(categorical("c", list("abcde")))
    first = study.ask(3)
    study.tell(results=[{"trial": trial["id"], "state": "expired"} for trial in first])
    again = study.ask(1) + study.ask(9)
    assert [trial["parent"] for trial in again] == [1, 2, 3, None, None]
    assert sorted(trial["params"]["c"] for trial in again) == list("abcde")


@pytest.mark.quickly_on("postgres")
def test_the_servers_downtime_does_not_count(own_server):
    with Api(own_server.url) as api:
        study = api.create()
        study.ask(lease_seconds=3)
        own_server.kill()
        time.sleep(3)
        own_server.start()
        time.sleep(0.5)
        assert study.states() == ["pending"]
        eventually(lambda: study.states() == ["expired"])


def test_a_restart_gives_back_the_downtime_and_no_more(database):
    create(database)
    ask(database, 2, lease_seconds=1000)
    now = time.time()
    edit(database, f"UPDATE studies SET watched_at = {now - 500}")
    edit(database, f"UPDATE trials SET lease_ends = {now - 400} - 200 * (id - 1)")
    Watch(database).look()
    assert [trial.state for trial in trials(database)] == ["pending", "expired"]
    with database.read() as transaction:
        assert transaction.leases.studies()[0].first_end == pytest.approx(now + 100, abs=20)


def test_a_long_wait_for_the_lock_is_given_back_to_every_study(database):
    def hold_the_locks():
        with database.write() as transaction:
            assert all(map(transaction.study, "abc"))
            locked.set()
            time.sleep(3)

    watch, locked = Watch(database), threading.Event()
    for name in "abc":
        create(database, name=name)
        ask(database, name=name, lease_seconds=2.5)
    watch.look()
    edit(database, "UPDATE studies SET watched_at = 0 WHERE name = 'b'")
    threading.Thread(target=hold_the_locks).start()
    locked.wait()
    watch.look()
    watch.look()
    assert [trials(database, name)[0].state for name in "abc"] == ["pending"] * 3
