"""Names and categories are the same with their accents composed or decomposed."""

import sys
from functools import partial
from unicodedata import normalize

import pytest

from helpers import Study, categorical, command, definition, goals, ok, real, refused, unique_name


@pytest.fixture(params=[("NFC", "NFD"), ("NFD", "NFC")], ids=" then ".join)
def forms(request):
    """How the study spells a text, and how later requests do."""
    return [partial(normalize, form) for form in request.param]


def test_both_forms_of_a_name_are_one_study(api, forms):
    declared, sent = forms
    name = f"café {unique_name()}"
    created = ok(api.post("/studies", json=definition(name=declared(name))), 201)
    assert ok(api.post("/studies", json=definition(name=sent(name)))) == created
    assert Study(api, sent(name)).update(name=sent(name), budget=9)["uid"] == created["uid"]


def test_requests_are_stored_as_the_study_spells_them(api, forms):
    declared, sent = forms

    def setting(form):
        return {form("thé"): form("glacé"), form("côté"): 0.5}

    study = api.create(
        categorical(declared("thé"), [declared("glacé"), "noir"]),
        real(declared("côté")),
        categorical("lot", [], context=True),
        objectives=goals(**{"loss": "minimize", declared("수율"): "maximize"}),
    )
    [asked] = study.ask(fixed=setting(sent) | {"lot": declared("été")})
    told = {"params": setting(sent) | {"lot": sent("été")}, "sd": {sent("수율"): 1}}
    study.tell(
        results=[told | {"trial": trial, "values": {"loss": 1, sent("수율"): 2}} for trial in (1, None)]
    )
    assert study.load(sent("thé,côté,lot,loss,수율\nglacé,0.5,été,3,2\n").encode()) == (1, 0, 0)
    assert asked["params"] == setting(declared) | {"lot": "été"}
    assert [(trial["params"], trial["values"][declared("수율")]) for trial in study.trials()] == [
        (asked["params"], 2)
    ] * 3
    assert study.predict(**setting(sent)) == study.predict(**setting(declared))
    refused(study.post("tell", trial=1, values={declared("수율"): 2, sent("수율"): 3}), 422, "twice")
    refused(study.post("update", objectives=goals(**{sent("수율"): "maximize"})), 422, "accents")


def test_a_definition_cannot_hold_both_forms(api):
    both = [normalize(form, "é") for form in ("NFC", "NFD")]
    refused(api.post("/studies", json=definition(*map(real, both))), 422, "accents")
    refused(api.post("/studies", json=definition(categorical("c", both))), 422, "twice")


def test_the_command_line_takes_either_form(api, server, forms):
    declared, sent = forms
    study = api.create(real(declared("côté")), objectives=goals(**{declared("durée"): "minimize"}), budget=1)
    program = [sys.executable, "-X", "utf8", "-c", sent("print('durée:', {côté})")]
    command("run", study.name, f"--url={server.url}", "--", *program)
    command("tell", study.name, "new", 0.5, "--param", sent("côté=0.5"), f"--url={server.url}")
    errors = [
        trial["values"][declared("durée")] - trial["params"][declared("côté")] for trial in study.trials()
    ]
    assert errors == [0, 0]


def test_an_objective_may_return_either_form(api, client, forms):
    declared, sent = forms
    study = api.create(real(), categorical(declared("journée"), [], context=True), budget=1)
    client.study(study.name).optimize(lambda **_: {"loss": 1, sent("journée"): "lundi"}, progress=False)
    assert study.trials()[0]["params"][declared("journée")] == "lundi"
