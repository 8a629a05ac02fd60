"""Speaks the HTTP contract directly, as a lab script would."""

import itertools
import math
import os
import subprocess
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier
from urllib.parse import quote

import httpx
import pytest
from sqlalchemy import select

from asktell_server.storage.tables import schema

ROOT = Path(__file__).parent.parent
LONG = bool(os.environ.get("ASKTELL_LONG_TESTS"))
long_only = pytest.mark.skipif(not LONG, reason="it is slow; set ASKTELL_LONG_TESTS=1")


def real(name="x", low=0, high=1, **options):
    return {"name": name, "type": "float", "low": low, "high": high, **options}


def whole(name, low, high, **options):
    return {"name": name, "type": "int", "low": low, "high": high, **options}


def ordinal(name, values, **options):
    return {"name": name, "type": "ordinal", "values": values, **options}


def categorical(name, values, **options):
    return {"name": name, "type": "categorical", "values": values, **options}


def mixture(*names, total=1):
    return {"coefficients": dict.fromkeys(names, 1), "min": total, "max": total}


def goals(**named):
    return [{"name": name, "goal": goal} for name, goal in named.items()]


def unique_name():
    return f"study-{uuid.uuid4().hex}"


def definition(*parameters, goal="minimize", **fields):
    return {
        "name": unique_name(),
        "parameters": list(parameters) or [real("x"), real("y")],
        "objectives": [{"name": "loss", "goal": goal}],
        "seed": 1,
        **fields,
    }


def bowl(params):
    return (params["x"] - 0.3) ** 2 + (params["y"] - 0.7) ** 2


def smallest_gap(trials):
    points = [list(trial["params"].values()) for trial in trials]
    return min(math.dist(a, b) for a, b in itertools.combinations(points, 2))


def at_once(*calls):
    barrier = Barrier(len(calls))

    def run(call):
        barrier.wait()
        return call()

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def eventually(condition, seconds=60):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def command(*arguments, **options):
    arguments = [sys.executable, "-m", "asktell", *map(str, arguments)]
    return subprocess.run(arguments, capture_output=True, text=True, timeout=120, **options)


def rows(database):
    """Everything that is stored, by table."""
    with database.read() as transaction:
        queries = {name: select(table).order_by(*table.primary_key) for name, table in schema.tables.items()}
        return {
            name: [row._asdict() for row in transaction.connection.execute(q)] for name, q in queries.items()
        }


def edit(database, statement):
    with database.write() as transaction:
        transaction.connection.exec_driver_sql(statement)


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status, *words):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    for word in words:
        assert word in problem["detail"]


def result(value):
    return {"state": "failed"} if value is None else {"values" if isinstance(value, dict) else "value": value}


class Api(httpx.Client):
    def __init__(self, url, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        limits = httpx.Limits(max_connections=None)  # or it closes spare connections under other threads
        super().__init__(base_url=url, headers=headers, timeout=120, limits=limits, trust_env=False)

    def create(self, *parameters, **fields):
        return Study(self, ok(self.post("/studies", json=definition(*parameters, **fields)), 201)["name"])


class Study:
    def __init__(self, api, name):
        self.api, self.name, self.path = api, name, f"/studies/{quote(name, safe='')}"

    def post(self, route, **body):
        return self.api.post(f"{self.path}/{route}", json=body)

    def get(self, route="", **query):
        return ok(self.api.get(f"{self.path}/{route}".removesuffix("/"), params=query))

    def ask(self, count=1, **body):
        return ok(self.post("ask", count=count, **body))["trials"]

    def tell(self, **body):
        return ok(self.post("tell", **body))["trials"][-1]

    def add(self, objective, settings):
        self.tell(results=[{"params": params, **result(objective(params))} for params in settings])

    def update(self, **fields):
        return ok(self.post("update", **fields))

    def export(self, **query):
        response = self.api.get(f"{self.path}/trials", params={"format": "csv", **query})
        assert response.headers["content-type"] == "text/csv; charset=utf-8", response.text
        return response.content.decode("utf-8-sig")

    def send(self, sheet, /, **query):
        return self.api.post(f"{self.path}/import", content=sheet, params=query)

    def load(self, sheet, /, **query):
        """How many rows were added, unchanged and blank."""
        reply = ok(self.send(sheet, **query))
        return reply["added"], reply["unchanged"], reply["blank"]

    def trials(self):
        return self.get("trials")["trials"]

    def states(self):
        return [trial["state"] for trial in self.trials()]

    def predict(self, **params):
        return ok(self.post("predict", points=[params]))["predictions"][0]["loss"]

    def recommended(self):
        [recommendation] = self.get("best")["recommended"]
        return recommendation

    def run(self, objective, count, batch=1, **ask):
        """Ask and tell that many times, and return the settings. None from the objective is a failure."""
        settings = []
        for _ in range(count):
            trials = self.ask(batch, **ask)
            assert len(trials) == batch
            self.tell(results=[{"trial": each["id"], **result(objective(each["params"]))} for each in trials])
            settings += [trial["params"] for trial in trials]
        return settings
