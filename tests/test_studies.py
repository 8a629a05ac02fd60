"""Creating, reading and deleting studies."""

import pytest

from asktell_server.spec.definition import Definition
from helpers import Study, bowl, categorical, definition, ok, real, refused, unique_name, whole

ON_BOTH_DATABASES = True


def test_a_study_shows_its_definition_method_and_counts(api):
    study = api.create(real("Temp (°C)", 20, 120, step=0.5), budget=9, seed=None)
    study.ask(3)
    study.tell(results=[{"trial": 1, "value": 2}, {"trial": 2, "state": "failed"}])
    shown, flags = study.get(), dict.fromkeys(["log", "periodic", "per_batch", "context"], False)
    assert shown["parameters"] == [real("Temp (°C)", 20, 120, step=0.5, when=None) | flags]
    assert shown["method"] == {
        "design": {"type": "sobol", "size": 5, "central": True},
        "surrogate": {"type": "gp", "kernel": "matern52", "robust": True}
        | dict.fromkeys(["length_scale", "period", "signal_sd", "noise_sd"]),
        "acquisition": {"type": "ei", "xi": 0, "augmented": True},
        "batch": {"type": "believer"},
        "search": {"type": "alternating"},
        "scheduler": None,
    }
    assert shown["counts"] == {
        "pending": 1,
        "completed": 1,
        "failed": 1,
        "cancelled": 0,
        "expired": 0,
        "stopped": 0,
    }
    assert shown in ok(api.get("/studies"))["studies"]


def test_the_shown_seed_and_method_reproduce_a_study(api):
    first = api.create(seed=None)
    shown = first.get()
    ok(api.post("/studies", json={field: shown.get(field) for field in Definition.model_fields}))
    assert api.create(seed=shown["seed"], method=shown["method"]).run(bowl, 8) == first.run(bowl, 8)


def test_the_same_definition_joins_the_study_however_it_is_spelled(api):
    body = definition(real("x"), whole("n", 1, 3), seed=None)
    created = ok(api.post("/studies", json=body), 201)
    respelled = body | {
        "parameters": [whole("n", 1.0, 3.0, step=1), real("x", 0.0, 1.0, log=False)],
        "objectives": body["objectives"][0],
        "method": {"design": {"type": "sobol", "central": True}},
    }
    assert ok(api.post("/studies", json=body)) == ok(api.post("/studies", json=respelled)) == created


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"budget": 7}, "budget is 7 here but absent"),
        (
            {"parameters": [real("x", high=2), categorical("c", [0, 1])]},
            "parameters.x.high is 2.0 here but 1.0",
        ),
        (
            {"parameters": [real("x"), categorical("c", [False, True])]},
            "parameters.c.values[0] is false here but 0",
        ),
        ({"parameters": [real("x")]}, "parameters.c is absent here"),
        ({"objectives": {"name": "loss", "goal": "maximize"}}, "objectives.loss.goal"),
        ({"method": {"design": "random"}}, "method.design.type"),
    ],
)
def test_another_definition_is_a_conflict_that_names_the_difference(api, change, words):
    body = definition(real("x"), categorical("c", [0, 1]))
    ok(api.post("/studies", json=body), 201)
    refused(api.post("/studies", json=body | change), 409, words)


@pytest.mark.parametrize("name", ["a b", "涂层 🧪", "50% done?#", "a%2Fb", "x'; DROP TABLE studies", "<b>\\"])
def test_a_name_is_only_text(api, name):
    study = api.create(real(name), name=name + unique_name())
    assert list(study.ask()[0]["params"]) == [name]
    assert study.get()["name"] == study.name


def test_a_study_made_again_after_deletion_is_another_study(api):
    body = definition()
    old_uid = ok(api.post("/studies", json=body), 201)["uid"]
    study = Study(api, body["name"])
    study.run(bowl, 7)
    study.ask(request_id="first")
    assert api.delete(study.path).status_code == 204
    refused(api.get(study.path), 404, study.name)
    refused(study.post("ask"), 404, study.name)

    new_uid = ok(api.post("/studies", json=body), 201)["uid"]
    assert study.get("best", uid=new_uid) == {"observed": [], "recommended": []}
    assert study.ask(request_id="first", uid=new_uid)[0]["id"] == 1
    refused(study.post("tell", trial=1, value=1, uid=old_uid), 409, "uid")
    refused(study.post("ask", uid=old_uid), 409, "uid")
    refused(api.delete(study.path, params={"uid": old_uid}), 409, "uid")
    assert [trial["state"] for trial in study.trials()] == ["pending"]


def test_trials_come_in_pages_and_by_state(api):
    study = api.create(method={"surrogate": "none"})
    study.ask(1200, worker="rig-3")
    study.tell(results=[{"trial": number, "value": number} for number in (2, 4, 6)])

    def page(**query):
        reply = study.get("trials", **query)
        return [trial["id"] for trial in reply["trials"]], reply["next"]

    assert page() == (list(range(1, 1001)), 1000)
    assert page(after=1000, limit=200) == (list(range(1001, 1201)), None)
    assert page(state="completed", limit=2) == ([2, 4], 4)
    assert page(state="completed", after=4) == ([6], None)
    assert page(after=10**30) == ([], None)
    trial = study.trials()[1]
    assert trial["worker"] == "rig-3"
    assert trial["created_at"] < trial["finished_at"]
    assert trial["finished_at"].endswith("Z")


@pytest.mark.parametrize(
    "request_parts",
    [
        {},
        {"json": []},
        {"content": b"", "headers": {"Content-Type": "application/x-www-form-urlencoded"}},
        {"content": b'{"count": 1.0, "worker": null}'},
        {
            "content": b'\xef\xbb\xbf{"count": 1}\r\n',
            "headers": {"Content-Type": "Application/JSON; charset=utf-8"},
        },
    ],
)
def test_ask_takes_the_bodies_that_lab_software_sends(api, request_parts):
    reply = ok(api.post(f"{api.create().path}/ask", **request_parts))
    assert (reply["status"], len(reply["trials"]), reply["reason"]) == ("ok", 1, None)


def test_a_lone_item_is_a_list_of_one(api):
    study = api.create(parameters=categorical("c", "water"), objectives={"name": "loss", "goal": "minimize"})
    assert study.tell(results={"params": {"c": "water"}, "value": 1})["id"] == 1
