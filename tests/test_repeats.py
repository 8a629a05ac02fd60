"""Idempotent requests."""

import pytest

from helpers import at_once, definition, ok, refused

ON_BOTH_DATABASES = True

RESULT = {"params": {"x": 0.5, "y": 0.5}, "value": 1}


@pytest.mark.parametrize(("route", "body"), [("ask", {"count": 2}), ("tell", RESULT)])
def test_a_repeat_gets_the_first_reply_by_field_or_header(api, route, body):
    study = api.create()
    first = study.post(route, **body, request_id=17)
    study.tell(trial=1, value=1, note="changed since")
    before = study.trials()
    repeat = api.post(f"{study.path}/{route}", json=body, headers={"Idempotency-Key": "17"})
    assert (repeat.status_code, repeat.content) == (200, first.content)
    assert study.trials() == before


def test_a_key_with_another_body_is_refused(api):
    study = api.create()
    study.ask(request_id="k")
    study.tell(**RESULT, request_id="k")
    refused(study.post("ask", count=2, request_id="k"), 422, "request_id", "another body")
    refused(study.post("tell", **RESULT | {"value": 2}, request_id="k"), 422, "request_id")
    assert len(study.trials()) == 2


def test_a_key_is_scoped_to_the_study_and_the_worker(api):
    study, other = api.create(), api.create(seed=2)
    assert [study.ask(request_id="k", worker=worker)[0]["id"] for worker in ("a", "b", None, "a")] == [
        1,
        2,
        3,
        1,
    ]
    assert other.ask(request_id="k", worker="b")[0]["id"] == 1


def test_a_request_that_changed_nothing_is_not_remembered(api):
    study = api.create(budget=1)
    study.ask()
    assert study.ask(request_id="k") == []
    study.tell(trial=1, state="cancelled")
    assert len(study.ask(request_id="k")) == 1


@pytest.mark.parametrize(("route", "body"), [("ask", {}), ("tell", RESULT)])
def test_simultaneous_repeats_act_once(api, route, body):
    study = api.create()
    replies = at_once(*[lambda: ok(study.post(route, **body, request_id="k"))] * 12)
    assert replies == [{**replies[0], "trials": study.trials()}] * 12


def test_creation_can_be_repeated(api):
    body = definition(request_id="k")
    assert ok(api.post("/studies", json=body), 201) == ok(api.post("/studies", json=body), 201)
    refused(api.post("/studies", json=body | {"budget": 3}), 422, "request_id")
