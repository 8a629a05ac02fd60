"""Bad input gets a 4xx that names the cause, and changes nothing."""

import json
import socket

import pytest
from pydantic import ValidationError

from asktell_server.spec.requests import Create, Tell
from helpers import categorical, definition, ok, ordinal, real, refused, whole

ON_BOTH_DATABASES = True

JSON = {"Content-Type": "application/json"}
SETTING = {"x": 0.5, "n": 2, "solvent": "water"}


@pytest.fixture(scope="module")
def study(api):
    created = api.create(real("x"), whole("n", 1, 5), categorical("solvent", ["water", "DMSO", 1]))
    created.ask(2)
    return created


@pytest.fixture(autouse=True)
def nothing_changes(api, study):
    before = ok(api.get("/studies")), study.trials()
    yield
    assert (ok(api.get("/studies")), study.trials()) == before


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


def send(api, path, body):
    return api.post(path, content=json.dumps(body), headers=JSON)


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        (real(low=2, high=1), ["parameters[0]", "low 2.0", "high 1.0"]),
        (real(low=0, log=True), ["low 0.0", "positive"]),
        (real(low=True), ["parameters[0].low is true", "number"]),
        (real(low="0"), ['parameters[0].low is "0"', "number"]),
        (real(high=float("inf")), ["parameters[0].high is Infinity", "finite"]),
        (real(high=10**400), ["parameters[0].high"]),
        (real(low=-1.7e308, high=1.7e308), ["too large"]),
        (real(step=0), ["parameters[0].step is 0", "greater than 0"]),
        (real(step=1e-300), ["step 1e-300"]),
        (real(log="yes"), ["parameters[0].log", "boolean"]),
        (real(hihg=1), ['"hihg"', 'did you mean "high"']),
        (real(type="double"), ['parameters[0].type is "double"', "float"]),
        (real(type=["float"]), ["parameters[0].type"]),
        ({"name": "x", "low": 0, "high": 1}, ["parameters[0].type is missing"]),
        ({"name": "x", "typ": "float"}, ["parameters[0].type is missing", '"typ"']),
        ({"name": "x", "type": "float", "low": 0}, ["parameters[0].high is missing"]),
        (whole("n", 0.5, 3), ["parameters[0].low is 0.5", "integer"]),
        (whole("n", 0, 2**70), ["parameters[0].high"]),
        (categorical("c", []), ["parameters[0]", 'values of "c" is empty']),
        (categorical("c", [1, "a", 1.0]), ["twice"]),
        (categorical("c", ["a", None]), ["parameters[0].values[1]", "null"]),
        (categorical("c", [[1]]), ["parameters[0].values[0]"]),
        (categorical("c", [float("nan")]), ["NaN"]),
        (categorical("c", list(range(10_001))), ["10,000"]),
        (ordinal("o", [1, "a"]), ["categorical"]),
        (ordinal("o", [0, 1], log=True), ["positive"]),
        (real(" "), ["blank"]),
        (real("a\0b"), ["control character"]),
        (real("State"), ["reserved"]),
        (real("loss"), ['"loss" is used twice']),
        ("x", ['parameters[0] is "x"', "object"]),
    ],
)
def test_a_bad_parameter(api, parameter, words):
    refused(send(api, "/studies", definition(parameter)), 422, *words)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"name": "a/b"}, ["name", '"a/b"']),
        ({"name": ".."}, ["name"]),
        ({"name": "n" * 201}, ["name", "200"]),
        ({"name": None}, ["name is missing"]),
        ({"parameters": []}, ["parameters is empty"]),
        ({"parameters": [real("x"), real("x")]}, ['"x" is used twice']),
        ({"parameters": [real(f"x{i}") for i in range(1001)]}, ["parameters", "1,000"]),
        ({"objectives": [{"name": "loss"}]}, ["objectives[0].goal is missing"]),
        ({"objectives": {"name": "loss", "goal": "max"}}, ['objectives.goal is "max"', "maximize"]),
        ({"objectives": [{"name": name, "goal": "minimize"} for name in "abcdefghi"]}, ["objectives", "8"]),
        ({"budget": 0}, ["budget is 0"]),
        ({"budget": True}, ["budget is true"]),
        ({"seed": -1}, ["seed is -1"]),
        ({"budjet": 5}, ['did you mean "budget"']),
        ({"method": {"design": "magic"}}, ["method.design", '"magic"', "sobol"]),
        ({"method": {"surrogate": "magic"}}, ["method.surrogate", '"magic"', "gp"]),
        ({"method": {"surrogate": "none", "acquisition": "ei"}}, ["needs a model"]),
    ],
)
def test_a_bad_definition(api, fields, words):
    refused(send(api, "/studies", definition() | fields), 422, *words)


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("ask", {"count": 0}, ["count is 0"]),
        ("ask", {"count": 1537}, ["count is 1537", "1536"]),
        ("ask", {"count": 1.5}, ["count is 1.5"]),
        ("ask", {"cuont": 1}, ['did you mean "count"']),
        ("ask", [1], ["the body is [1]", "object"]),
        ("tell", {}, ["trial", "params"]),
        ("tell", {"trial": 1, "value": float("nan")}, ["value", "NaN", '"state": "failed"']),
        ("tell", {"trial": 1, "values": {"loss": float("-inf")}}, ["values.loss", '"state": "failed"']),
        ("tell", {"trial": 1, "value": None}, ['"loss"', '"state": "failed"']),
        ("tell", {"trial": 1, "values": {"cost": 1}}, ['"loss"', '"state": "failed"']),
        ("tell", {"trial": 1, "values": {"Loss ": 1}}, ['did you mean "loss"']),
        ("tell", {"trial": 1, "values": {"loss": 1, "x": 1}}, ['"x"', "params"]),
        ("tell", {"trial": 1, "values": {"loss": 1, "uid": 1}}, ["reserved"]),
        ("tell", {"trial": 1, "value": True}, ["value is true", "number"]),
        ("tell", {"trial": 1, "value": "1,5"}, ['value is "1,5"', "number"]),
        ("tell", {"trial": True, "value": 1}, ["trial is true"]),
        ("tell", {"trial": 10**30, "value": 1}, ["trial"]),
        ("tell", {"trial": 1, "value": 1, "values": {"loss": 1}}, ["value and values"]),
        ("tell", {"trial": 1, "value": 1, "state": "failed"}, ["one or the other"]),
        ("tell", {"trial": 1, "state": "pending"}, ['state is "pending"', "failed"]),
        ("tell", {"trial": 1, "value": 1, "sd": -1}, ["sd is -1"]),
        ("tell", {"trial": 1, "value": 1, "sd": {"cost": 1}}, ["sd", '"cost"']),
        ("tell", {"trial": 1, "value": 1, "note": "a\0"}, ["note", "NUL"]),
        ("tell", {"trial": 1, "value": 1, "metadata": {"a": float("nan")}}, ["metadata", "NaN"]),
        ("tell", {"trial": 1, "value": 1, "metadata": nested(17)}, ["metadata", "16"]),
        ("tell", {"trial": 1, "value": 1, "metadata": {"a": "b" * 65536}}, ["metadata", "65,536"]),
        ("tell", {"trial": 1, "value": 1, "params": {"solvnet": "water"}}, ['did you mean "solvent"']),
        ("tell", {"trial": 1, "results": [{"trial": 2, "value": 1}]}, ["trial", "results"]),
        ("tell", {"results": []}, ["results is empty"]),
        (
            "tell",
            {"results": [{"trial": 1, "value": 1}, {"trial": 2, "vaule": 1}]},
            ["results[1]", '"value"'],
        ),
        ("tell", {"params": {"x": 0.5}, "value": 1}, ['"n" is missing']),
        ("tell", {"params": SETTING | {"n": 2.5}, "value": 1}, ['"n"', "2.5", "whole"]),
        ("tell", {"params": SETTING | {"x": True}, "value": 1}, ['"x"', "true", "number"]),
        ("tell", {"params": SETTING | {"solvent": "dmso "}, "value": 1}, ['did you mean "DMSO"']),
        ("tell", {"params": SETTING | {"solvent": True}, "value": 1}, ['"solvent"', "true"]),
        ("tell", {"params": SETTING, "state": "cancelled"}, ["cancelled", "trial"]),
        ("predict", {"points": [SETTING, {"x": 1}]}, ["points[1]", '"n"']),
        ("predict", {}, ["points is missing"]),
    ],
)
def test_a_bad_request(api, study, route, body, words):
    refused(send(api, f"{study.path}/{route}", body), 422, *words)


@pytest.mark.parametrize(
    ("content", "word"),
    [
        (b'{"trial": 1, "value": 1e999}', "failed"),
        (b'{"trial": 1, "value": 1' + b"0" * 400 + b"}", "value"),
        (b'{"trial": 1, "value": 1' + b"0" * 5000 + b"}", "JSON"),
        (b'{"trial": 1, "value": 1, "note": "\\ud800"}', "JSON"),
        (b'{"trial": 1, "value": 1, "note": "\xb0C"}', "UTF-8"),
        (b'{"trial": 1, "value": 1, "metadata": ' + b'{"a":' * 300 + b"1" + b"}" * 301, "JSON"),
        (b"{'trial': 1}", "line 1"),
        (b"null", "missing"),
    ],
)
def test_a_body_that_is_not_sound_json(api, study, content, word):
    refused(api.post(f"{study.path}/tell", content=content, headers=JSON), 422, word)


@pytest.mark.parametrize(
    ("model", "body"),
    [
        (Create, definition(*[categorical("c", [None] * 50)] * 50)),
        (Tell, {"results": [{"values": dict.fromkeys("abc", "high")}] * 50}),
        (Tell, {"params": dict.fromkeys("abc")}),
        (Tell, {"sd": dict.fromkeys("abc", -1)}),
    ],
)
def test_validation_stops_at_the_first_error(model, body):
    with pytest.raises(ValidationError) as refusal:
        model.model_validate(body)
    assert refusal.value.error_count() == 1


def test_too_much_is_refused_before_any_of_it_is_looked_at(api, study):
    refused(send(api, f"{study.path}/tell", {"results": [0] * 1_000_001}), 422, "results", "1,000,000")
    refused(send(api, f"{study.path}/predict", {"points": [0] * 100_001}), 422, "points", "100,000")
    refused(send(api, f"{study.path}/tell", {"metadata": {"a": [[]] * 2_500_000}}), 413, "objects and lists")


def test_a_form_is_told_which_header_to_add(api, study):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    refused(api.post(f"{study.path}/ask", content=b"{}", headers=form), 415, "Content-Type: application/json")


def test_a_large_body_is_refused_before_it_is_sent(server, study):
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        head = f"POST {study.path}/tell HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**25 + 1}\r\n\r\n"
        connection.sendall(head.encode())
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_a_large_body_of_unstated_length_is_refused(api, study):
    refused(api.post(f"{study.path}/tell", content=iter([b" " * 2**20] * 33), headers=JSON), 413, "32 MB")


@pytest.mark.parametrize(
    ("query", "word"),
    [("limit=0", "limit"), ("after=x", "after"), ("state=done", "completed"), ("stat=failed", '"state"')],
)
def test_a_bad_query(api, study, query, word):
    refused(api.get(f"{study.path}/trials?{query}"), 422, word)


def test_what_does_not_exist(api, study):
    refused(study.post("tell", trial=3, value=1), 404, "trial 3")
    refused(api.post("/studies/%00%ff/ask"), 404, "no study")
    refused(api.get("/nothing"), 404, "/nothing")
    refused(api.get(f"{study.path}/ask"), 405, "use POST")
