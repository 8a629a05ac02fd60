"""The OpenAPI document tells the truth."""

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis.strategies import one_of
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

from asktell_server.process import ServerProcess
from helpers import LONG, Api, Study, ok

ON_BOTH_DATABASES = True


@pytest.fixture(scope="module")
def document(new_database, kind):
    """On a server of its own, after every example in the document was sent to it."""
    with ServerProcess(new_database(kind)) as server, Api(server.url) as api:
        for path, operations in ok(api.get("/openapi.json"))["paths"].items():
            if "post" in operations and not path.endswith(("heartbeat", "import")):
                for example in operations["post"]["requestBody"]["content"]["application/json"][
                    "examples"
                ].values():
                    name = "network" if path.endswith("report") and Study(api, "network").ask() else "coating"
                    response = api.post(path.format(name=name, trial=1), json=example["value"])
                    assert response.is_success, response.text
        sheet = ok(api.get("/openapi.json"))["paths"]["/studies/{name}/import"]["post"]["requestBody"][
            "content"
        ]
        assert ok(api.post("/studies/coating/import", content=sheet["text/csv"]["example"]))["unchanged"] == 1
        assert Study(api, "coating").get()["counts"]["completed"] == 5
        yield schemathesis.openapi.from_url(f"{server.url}/openapi.json")


@pytest.mark.quickly_on("postgres")
def test_generated_requests_get_documented_replies(document):
    operations = [found.ok() for found in document.exclude(method="DELETE").get_all_operations()]
    strategies = [
        operation.as_strategy(mode) for operation in operations for mode in GenerationMode if operation.body
    ]
    strategies += [operation.as_strategy() for operation in operations if not operation.body]

    names = {"report": "network", "reports": "network", "update": "glaze"}

    @settings(max_examples=3000 if LONG else 150, suppress_health_check=list(HealthCheck))
    @given(one_of(strategies))
    def check(case):
        if "name" in (case.path_parameters or {}):
            case.path_parameters["name"] = names.get(case.path.rpartition("/")[2], "coating")
        case.call_and_validate(
            checks=[not_a_server_error, status_code_conformance, response_schema_conformance]
        )

    check()
