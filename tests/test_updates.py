"""A running study's definition changes, and every result is kept."""

import pytest

from asktell_server.spec.requests import Tell, Update
from asktell_server.studies import telling, updating
from asktell_server.studies.queues import Ticket
from asktell_server.studies.snapshots import Snapshots
from direct import LocalEngines, ask, create, trials
from helpers import at_once, bowl, categorical, definition, goals, ok, ordinal, real, refused, whole

ON_BOTH_DATABASES = True
SOLVENTS = {"water": 1, "oil": 0.5, "DMSO": 0}


def reaction(params):
    return (params["x"] - 1.4) ** 2 + SOLVENTS[params["solvent"]]


@pytest.mark.quickly_on("sqlite")
def test_a_new_solvent_and_a_wider_range_after_thirty_results(api):
    study = api.create(real("x"), categorical("solvent", ["water", "oil"]))
    study.run(reaction, 6, batch=5)
    before = study.trials()
    shown = study.update(parameters=[categorical("solvent", ["DMSO", "oil", "water"]), real("x", 0, 2)])
    assert (study.trials(), shown["version"], shown) == (before, 2, study.get())
    assert study.predict(x=0.5, solvent="oil")["mean"] == pytest.approx(1.31, abs=0.02)
    assert min(map(reaction, study.run(reaction, 8))) < 0.01


def test_results_on_a_removed_category_and_range_inform_but_are_not_recommended(api):
    study = api.create(real("x", 0, 2), categorical("solvent", [*SOLVENTS]))
    study.add(reaction, [{"x": x / 4, "solvent": "DMSO"} for x in range(9)] + [{"x": 0, "solvent": "oil"}])
    pending, expired = study.ask(2, fixed={"solvent": "DMSO"})
    study.tell(trial=expired["id"], state="expired")
    shown = study.update(parameters=[real("x", 0, 1.6), categorical("solvent", ["water", "oil"])])
    assert shown["parameters"][1]["retired"] == ["DMSO"]
    study.tell(trial=pending["id"], value=reaction(pending["params"]), params=pending["params"])
    assert study.recommended()["params"] == {"x": 0, "solvent": "oil"}
    assert study.predict(x=1.4, solvent="oil")["mean"] < 1.5
    assert all(trial["params"]["solvent"] != "DMSO" and trial["params"]["x"] <= 1.6 for trial in study.ask(6))
    assert (
        study.update(parameters=[real("x"), categorical("solvent", [*SOLVENTS])])["parameters"][1]["retired"]
        == []
    )


@pytest.mark.parametrize("values", [["low", "mid", "high", "top"], [1, 2, 3, 4]])
def test_a_removed_level_keeps_its_place(api, values):
    study = api.create(ordinal("level", values))
    study.add(
        lambda params: abs(values.index(params["level"]) - 1), [{"level": value} for value in values[1:]]
    )
    study.update(parameters=ordinal("level", values[::2]))
    assert (study.recommended()["trial"], [trial["params"] for trial in study.ask(3)]) == (
        2,
        [{"level": values[0]}],
    )


def test_a_new_parameter_needs_its_earlier_value_and_a_removed_one_stays_on_record(api):
    study = api.create()
    study.run(bowl, 3)
    [pending] = study.ask()
    refused(study.post("update", parameters=[real("x"), real("z")]), 422, "trial 1", '"z"', '"previously"')
    refused(study.post("update", parameters=[real("x"), real("z", previously="a")]), 422, '"z"', "number")
    refused(study.post("update", parameters=[ordinal("x", ["a", "b"])]), 422, "trial 1", '"x"')
    study.update(parameters=[real("x"), real("z", previously=0.5)])
    told = study.tell(trial=pending["id"], value=1, params={"x": 0.1})
    assert (told["planned"], told["params"]) == (pending["params"] | {"z": 0.5}, told["planned"] | {"x": 0.1})
    assert study.ask()[0]["params"].keys() == study.recommended()["params"].keys() == {"x", "z"}
    assert study.load(study.export()) == (0, 4, 1)


def test_an_extra_outcome_becomes_the_objective(api):
    study = api.create()
    study.run(lambda params: {"loss": bowl(params), "cost": params["x"]}, 6)
    study.run(bowl, 1)
    study.update(objectives=goals(cost="maximize"), method={"surrogate": "forest"})
    costs = [trial["values"].get("cost", 0) for trial in study.trials()]
    assert study.get("best")["observed"][0]["values"]["cost"] == max(costs)
    assert study.tell(trial=7, note="no cost was measured")["state"] == "completed"


def test_budgets_and_restrictions_are_replaced_and_lifted(api):
    study = api.create(budget=1, constraints={"coefficients": {"x": 1}, "max": 0.1})
    assert (len(study.ask(2)), study.update(budget=3)["constraints"] != [], len(study.ask(3))) == (1, True, 2)
    lifted = study.update(budget=None, constraints=None)
    assert (lifted["budget"], lifted["constraints"], study.update(budget=None)["version"]) == (None, [], 3)
    assert max(trial["params"]["x"] for trial in study.ask(9)) > 0.1


def test_every_script_that_ever_fitted_still_joins(api):
    body = definition(categorical("c", [1, 2, 3]), budget=5)
    study = api.create(**body)
    for changes in ({"budget": 6}, {"parameters": categorical("c", [1, 2])}):
        study.update(**changes)
        assert (
            ok(api.post("/studies", json=body))
            == ok(api.post("/studies", json=body | {"budget": 6} | changes))
            == study.get()
        )
    refused(api.post("/studies", json=body | {"budget": 7}), 409, "update")


def test_a_repeat_does_not_undo_a_later_update_and_simultaneous_ones_add_up(api):
    study = api.create()
    first = study.update(budget=5, request_id="k")
    at_once(lambda: study.update(budget=9), lambda: study.update(replicates=True))
    assert study.update(budget=5, request_id="k") == first
    assert [study.get()[field] for field in ("budget", "replicates", "version")] == [9, True, 4]


def test_what_cannot_work_is_refused_and_changes_nothing(api):
    study = api.create(constraints={"coefficients": {"x": 1}, "min": 0.5})
    training = api.create(fidelity={"name": "epochs", "low": 1, "high": 9, "budget": 50})
    before = study.get()
    refused(study.post("update", parameters=real("y")), 422, "constraints[0]", '"x"')
    refused(study.post("update", parameters=real("x", 0, 0.4)), 422, "no setting")
    refused(study.post("update", name="other"), 422, "cannot change")
    refused(study.post("update", feedback="preference"), 422, "cannot change")
    refused(study.post("update", objectives=None), 422, "objectives")
    refused(study.post("update", budget=3, uid="another"), 409, "uid")
    refused(
        training.post("update", fidelity={"name": "epochs", "low": 1, "high": 27}), 422, "fidelity.budget"
    )
    assert training.update(fidelity={"name": "epochs", "low": 1, "high": 9})["fidelity"]["budget"] is None
    assert study.get() == before


def add_parameter(database):
    request = Update(parameters=[real("x"), real("y"), real("z", previously=0)])
    updating.commit(database, "s", request, updating.draft(Snapshots(database), "s", request))


def test_an_update_during_an_ask_is_honoured(database):
    create(database)
    [trial] = ask(database, engines=LocalEngines(database, lambda *_: add_parameter(database))).trials
    assert trial.params.keys() == {"x", "y", "z"}


def test_an_update_during_a_tell_stores_no_setting_that_lacks_a_parameter(database, monkeypatch):
    create(database)
    build = telling._build_unasked
    monkeypatch.setattr(telling, "_build_unasked", lambda *given: (build(*given), add_parameter(database))[0])
    telling.tell(database, "s", [ticket := Ticket("tell", Tell(params={"x": 0, "y": 0}, value=1))])
    assert (ticket.answer, trials(database)) == (None, [])


def test_a_pending_trial_is_told_as_it_was_asked_and_an_expired_one_keeps_to_new_steps(api):
    study = api.create(real("x", 0, 10), real("y"))
    pending, expired = study.ask(2)
    study.tell(trial=expired["id"], state="expired")
    study.update(parameters=whole("x", 0, 10))
    assert study.tell(trial=pending["id"], value=1, params=pending["params"])["params"] == pending["params"]
    [trial] = study.ask()
    assert (trial["parent"], type(trial["params"]["x"])) == (None, int)
