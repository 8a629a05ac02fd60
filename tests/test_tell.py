"""How tells and corrections change trials."""

import pytest

from helpers import categorical, ok, ordinal, real, refused, whole

ON_BOTH_DATABASES = True

SETTING = {"heat": 80.0, "layers": 3, "nozzle": 0.4, "solvent": "water"}


@pytest.fixture
def study(api):
    created = api.create(
        real("heat", 20, 120, step=0.5),
        whole("layers", 1, 12),
        ordinal("nozzle", [0.2, 0.4]),
        categorical("solvent", ["water", 7]),
    )
    created.ask(3)
    return created


def test_everything_told_is_stored(study):
    details = {"note": "=1+1 涂层", "metadata": {"lot": [1, {"big": 1e22, "none": None}]}, "excluded": True}
    told = study.tell(trial=1, value=68.4, sd=0.5, **details)
    assert (
        told.items()
        >= ({"state": "completed", "values": {"loss": 68.4}, "sd": {"loss": 0.5}} | details).items()
    )
    assert study.trials()[0] == told


def test_what_was_run_is_kept_beside_what_was_planned(study):
    planned = study.trials()[0]["params"]
    told = study.tell(trial=1, value=1, params={"heat": 186.1})
    assert (told["planned"], told["params"]) == (planned, planned | {"heat": 186.1})
    assert study.tell(trial=1, value=1, params={"heat": 186.1}) == study.tell(trial=1, value=1) == told
    refused(study.post("tell", trial=1, value=1, params={"heat": 90}), 409, "params.heat", "186.1", "correct")


def test_a_result_nobody_asked_for_is_new_each_time_and_never_refused_for_its_bounds(study):
    params = {"heat": 300.25, "layers": 40.0, "nozzle": 0.3, "solvent": 7.0}
    first, second = (study.tell(params=params, value=50, worker="rig-3") for _ in range(2))
    assert (first["id"], second["id"], first["planned"], first["worker"]) == (4, 5, None, "rig-3")
    assert repr(first["params"]) == repr({"heat": 300.25, "layers": 40, "nozzle": 0.3, "solvent": 7})
    assert study.ask()[0]["id"] == 6


def test_tells_merge_by_outcome(study):
    first = study.tell(trial=1, values={"loss": 2, "cost": None})
    assert first["values"] == {"loss": 2}
    assert study.tell(trial=1, value=2.0) == first
    assert study.tell(trial=1, values={"cost": 5})["values"] == {"loss": 2, "cost": 5}
    refused(
        study.post("tell", trial=1, values={"loss": 2, "cost": 6, "purity": 1}),
        409,
        "cost",
        "/trials/1/correct",
    )
    refused(study.post("tell", trial=1, value=3), 409, "2.0", "3.0", "correct")
    assert study.trials()[0]["values"] == {"loss": 2, "cost": 5}


def test_a_late_outcome_may_resemble_one_that_is_filled(study):
    study.tell(trial=1, value=0)
    assert study.tell(trial=1, values={"losses": 2})["values"] == {"loss": 0, "losses": 2}
    assert ok(study.post("trials/1/correct", values={"losses": None}))["trials"][0]["values"] == {"loss": 0}


def test_a_tell_changes_no_setting_or_exclusion_of_a_finished_trial(study):
    told = study.tell(trial=1, value=1, params={"heat": 1, "layers": 20}, excluded=True)
    assert study.tell(trial=1, value=1, params={"heat": 1}) == told
    refused(study.post("tell", trial=1, params={"layers": 2}), 409, "params.layers", "correct")
    refused(study.post("tell", trial=1, excluded=False), 409, "excluded", "correct")


def test_many_additions_to_one_trial_take_room_in_proportion(study):
    study.tell(trial=1, value=1)
    response = study.post("tell", results=[{"trial": 1, "metadata": {f"epoch {i}": i}} for i in range(500)])
    assert len(ok(response)["trials"][0]["metadata"]) == 500
    assert len(response.content) < 500 * 200
    refused(study.post("tell", results=[{"trial": 1, "note": str(i)} for i in range(501)]), 422, "1,000")


def test_a_later_note_loses_nothing(study):
    study.tell(trial=1, value=2, note="cloudy", metadata={"lot": 1})
    told = study.tell(trial=1, note="cleared overnight", metadata={"photo": "a.png"})
    assert (told["note"], told["metadata"]) == ("cleared overnight", {"lot": 1, "photo": "a.png"})
    assert told["history"][0]["was"] == {"note": "cloudy", "metadata": {"photo": None}}
    assert study.tell(trial=1, value=2, note="cloudy", metadata={"lot": 1}) == told


@pytest.mark.parametrize("state", ["failed", "cancelled"])
def test_an_ending_can_be_repeated_but_never_replaces_a_result(study, state):
    ended = study.tell(trial=1, state=state, note="why")
    assert (ended["state"], ended["values"], ended["note"]) == (state, {}, "why")
    assert study.tell(trial=1, state=state, note="why") == ended
    study.tell(trial=2, value=1)
    refused(study.post("tell", trial=2, state=state), 409, "completed", "correct")


def test_a_result_revives_a_cancelled_trial_but_contradicts_a_failed_one(study):
    study.tell(results=[{"trial": 1, "state": "cancelled"}, {"trial": 2, "state": "failed"}])
    assert study.tell(trial=1, value=4)["state"] == "completed"
    assert study.tell(trial=1, state="cancelled")["state"] == "completed"
    refused(study.post("tell", trial=2, value=4), 409, "failed", "correct")
    assert ok(study.post("trials/2/correct", value=4))["trials"][0]["state"] == "completed"


@pytest.mark.parametrize(
    ("last", "status"),
    [({"trial": 99, "value": 1}, 404), ({"trial": 1, "value": 2}, 409), ({"trial": 2}, 422)],
)
def test_many_results_are_stored_all_or_none(study, last, status):
    before, good = study.trials(), [{"trial": 1, "value": 1}, {"params": SETTING, "value": 1}]
    refused(study.post("tell", results=[*good, last]), status, "results[2]")
    assert study.trials() == before
    assert [trial["id"] for trial in ok(study.post("tell", results=good))["trials"]] == [1, 4]


def test_a_correction_keeps_the_old_value_and_a_late_repeat_does_not_undo_it(study):
    study.tell(trial=1, value=684)
    [fixed] = ok(study.post("trials/1/correct", value=68.4, reason="typo"))["trials"]
    assert fixed["values"] == {"loss": 68.4}
    assert [(each["reason"], each["was"]) for each in fixed["history"]] == [
        ("typo", {"values": {"loss": 684}})
    ]
    assert study.tell(trial=1, value=684) == fixed == study.trials()[0]


def test_a_correction_can_exclude_include_and_withdraw(study):
    study.tell(trial=1, value=1, sd=0.1)
    for change, visible in [({"excluded": True}, 0), ({"excluded": False}, 1), ({"state": "failed"}, 0)]:
        ok(study.post("trials/1/correct", **change))
        assert len(study.get("best")["observed"]) == visible
    assert study.tell(trial=1, value=1)["values"] == {}
    refused(study.post("tell", trial=1, value=2), 409, "correct")
    refused(study.post("trials/2/correct", value=1), 409, "pending")
    refused(study.post("trials/9/correct", value=1), 404, "9")
    refused(study.post("trials/1/correct", reason="none"), 422, "nothing to correct")


def test_a_stale_repeat_of_null_metadata_undoes_nothing(api):
    study = api.create()
    study.ask()
    first = {"trial": 1, "value": 1, "metadata": {"photo": None}}
    assert study.tell(**first)["metadata"] == {"photo": None}
    filled = study.tell(trial=1, metadata={"photo": "1.png"})
    assert study.tell(**first) == filled
    assert ok(study.post("trials/1/correct", metadata={"photo": None}))["trials"][0]["metadata"] == {
        "photo": None
    }
