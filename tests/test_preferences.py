"""Studies that are judged by eye or taste."""

import numpy as np
import pytest

from asktell_server.engine.models.features import Features
from asktell_server.engine.models.kernels import Stationary, rbf
from asktell_server.engine.models.preference import Verdicts
from asktell_server.engine.models.process import Process
from asktell_server.engine.samplers.duel import gain_over
from helpers import at_once, bowl, categorical, definition, mixture, ok, real, refused
from numerics import PROCESSES, SPACE, slopes

ON_BOTH_DATABASES = True
ARMS, ALL = np.array([[0.0], [1.0], [2.0], [3.0]]), np.ones(1, bool)
INDEPENDENT = Process(Stationary(rbf, ALL), Features(ALL), offset=0), np.array([-4.0, 0.0])


def tasting(api, *parameters, **fields):
    return api.create(*parameters, objectives=None, feedback="preference", **fields)


def judge(study, loss, times):
    for _ in range(times):
        winner, loser = sorted(study.ask(), key=lambda trial: loss(trial["params"]))
        study.tell(winner=winner["id"], loser=loser["id"])


def test_the_known_mode_and_the_known_worth_of_a_pair():
    posterior = Verdicts(ARMS[:2], np.array([0]), np.array([1]), np.ones(1), sharpness=1).posterior(
        *INDEPENDENT
    )
    assert posterior.fitted == pytest.approx([-0.3578345467, 0.3578345467], abs=1e-8)
    assert np.exp(gain_over(posterior, ARMS[2])(ARMS[3:]).value) == pytest.approx([0.5641895835])


def test_the_challengers_gradient():
    rng, process = np.random.default_rng(0), PROCESSES["matern52"]
    x, points = SPACE.sample(5, rng), SPACE.sample(3, rng)
    posterior = Verdicts(x, np.array([0, 0, 3]), np.array([1, 2, 4]), np.ones(3)).posterior(
        process, process.prior.mean
    )
    worth = gain_over(posterior, x[0])
    expected = slopes(lambda moved: worth(np.where(SPACE.categorical, points, moved)).value.sum(), points)
    assert worth(points).gradient() == pytest.approx(expected, rel=1e-4, abs=1e-6)


@pytest.mark.quickly_on("sqlite")
def test_comparisons_lead_to_the_favourite(api):
    study = tasting(api, real("x"), real("y"), real("z"), constraints=mixture(*"xyz", total=1.2))
    assert study.get("best") == {"observed": [], "recommended": []}
    judge(study, bowl, 20)
    best = study.get("best")
    assert best["observed"][0]["id"] == best["recommended"][0]["trial"]
    assert bowl(best["recommended"][0]["params"]) < 0.01
    good, bad = ok(
        study.post("predict", points=[{"x": 0.3, "y": 0.7, "z": 0.2}, {"x": 1, "y": 0, "z": 0.2}])
    )["predictions"]
    assert good["preference"]["mean"] > bad["preference"]["mean"]


def test_a_pair_holds_the_favourite_and_only_new_trials_cost_budget(api):
    study = tasting(api, budget=7)
    assert [trial["id"] for trial in study.ask(2)] == [1, 2]
    told = ok(study.post("tell", winner=1, loser=2, note="bitter"))["trials"]
    assert [(trial["state"], trial["comparisons"]) for trial in told] == [
        ("completed", []),
        ("completed", [{"against": 1, "result": "lost", "note": "bitter"}]),
    ]
    assert [trial["id"] for trial in study.ask(4)] == [1, 3, 1, 4]
    assert sorted([trial["id"] for trial in pair] for pair in at_once(study.ask, study.ask)) == [
        [1, 5],
        [1, 6],
    ]
    reply = ok(study.post("ask", count=4, request_id="k"))
    assert (len(reply["trials"]), "budget" in reply["reason"], study.ask()) == (2, True, [])
    assert ok(study.post("ask", count=4, request_id="k")) == reply


def test_a_few_recipes_are_compared_again(api):
    study = tasting(api, categorical("c", [2, 0, 1]))
    judge(study, lambda params: params["c"], 8)
    assert study.recommended()["params"] == {"c": 0}
    assert len({trial["params"]["c"] for trial in study.ask()}) == 2


def test_ties_repeats_corrections_and_exclusions(api):
    study = tasting(api, real("x"))
    study.tell(results=[{"params": {"x": 0.2}}, {"params": {"x": 0.8}}])
    study.tell(tie=[1, 2])
    for _ in range(2):
        ok(study.post("tell", winner=2, loser=1, request_id="once"))
    assert [each["result"] for each in study.trials()[1]["comparisons"]] == ["tied", "won"]
    assert study.recommended()["trial"] == 2
    [trial] = ok(study.post("trials/2/correct", comparisons={"against": 1, "result": "lost"}))["trials"]
    assert (study.recommended()["trial"], len(trial["history"][0]["was"]["comparisons"])) == (1, 2)
    ok(study.post("trials/1/correct", excluded=True))
    assert study.get("best")["recommended"] == []


def test_a_sheet_adds_samples_once(api):
    study, sheet = tasting(api), "x,y,note\n0.1,0.2,ours\n0.3,0.4,theirs\n"
    counts = [ok(study.send(sheet)), ok(study.send(sheet))]
    study.tell(winner=2, loser=1)
    counts.append(ok(study.send(sheet)))
    assert [(each["added"], each["unchanged"]) for each in counts] == [(2, 0), (0, 2), (0, 2)]
    assert study.get("best")["recommended"][0]["params"] == {"x": 0.3, "y": 0.4}


def test_bad_comparisons(api):
    study, measured = tasting(api), api.create()
    study.ask(3), measured.ask(2), study.tell(trial=3, state="failed")
    before = study.trials()
    refused(study.post("tell", winner=1), 422, "winner and loser")
    refused(study.post("tell", tie=[1, 1]), 422, "two different")
    refused(study.post("tell", winner=1, loser=2, trial=1), 422, "trial stands beside")
    refused(study.post("tell", winner=1, loser=9), 404, "9")
    refused(
        study.post("tell", results=[{"tie": [1, 2]}, {"winner": 1, "loser": 3}]), 409, "results[1]", "failed"
    )
    refused(study.post("tell", trial=1, value=3), 422, "winner")
    refused(study.post("predict", points={"x": 0, "y": 0}), 409, "comparison")
    refused(measured.post("tell", winner=1, loser=2), 422, "preference")
    refused(api.post("/studies", json=definition(feedback="preference")), 422, "drop objectives")
    refused(
        api.post(
            "/studies", json=definition(feedback="preference", objectives=None, method={"surrogate": "tpe"})
        ),
        422,
        '"gp"',
    )
    assert study.trials() == before


def test_samples_and_survivors_get_a_rival_before_there_is_a_favourite(api):
    told, asked = (tasting(api, categorical("c", [*"abc"])) for _ in range(2))
    told.tell(results=[{"params": {"c": c}} for c in "abc"])
    assert len({trial["params"]["c"] for trial in told.ask()}) == 2
    asked.ask(), asked.tell(trial=2, state="failed")
    assert ([trial["id"] for trial in asked.ask()], ok(asked.post("ask"))["status"]) == ([1, 3], "wait")
