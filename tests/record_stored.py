"""Writes the present schema's file in `stored`: python tests/record_stored.py

It holds the rows of a small database with every kind of stored thing, and requests with their replies.
Never record a released schema again.
"""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import Boolean

from asktell_server.process import ServerProcess
from asktell_server.spec.limits import LEASE_SECONDS
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.database import Database
from asktell_server.storage.tables import schema
from asktell_server.studies import tokens
from helpers import (
    ROOT,
    Api,
    Study,
    categorical,
    definition,
    eventually,
    goals,
    mixture,
    ok,
    ordinal,
    real,
    rows,
    whole,
)

EPOCHS = {"name": "epochs", "low": 1, "high": 9}
FIXED_GP = {"kernel": "periodic", "length_scale": 0.3, "period": 0.5, "signal_sd": 1, "noise_sd": 0.1}
METHODS = [
    {"design": {"type": "lhs", "size": 4}, "surrogate": {"type": "gp", **FIXED_GP}, "acquisition": "kg"},
    {"design": "grid", "surrogate": "none"},
    {"surrogate": "forest", "acquisition": {"type": "pi", "xi": 0.1}, "scheduler": "hyperband"},
    {
        "surrogate": {"type": "tpe", "samples": 8},
        "batch": {"type": "liar", "lie": "mean"},
        "scheduler": "bohb",
    },
    {"acquisition": "thompson", "search": "trust_region", "batch": "greedy"},
    {"acquisition": "es", "search": {"type": "rembo", "dimensions": 1}},
    {"acquisition": "pes", "scheduler": {"type": "asha", "eta": 2}},
    {"acquisition": "mes", "search": {"type": "additive", "groups": [["x"], ["y"]]}},
]


class Recorder:
    def __init__(self, api):
        self.api, self.exchanges = api, []

    def keep(self, method, url, **request):
        """A later release must give the same reply."""
        request = {"method": method, "url": url, **request}
        response = self.api.request(**request)
        self.exchanges.append({"request": request, "status": response.status_code, "reply": response.json()})
        return response.json()

    def once(self, url, **body):
        """A write, whose repeat is answered from the stored replies."""
        reply = self.keep("POST", url, json={"request_id": f"key {len(self.exchanges)}", **body})
        assert "detail" not in reply, reply


def coating(recorder):
    heat, study = "Temp (°C)", Study(recorder.api, "coating")
    parameters = [
        real(heat, 20, 120, step=0.5),
        real("rate", 1e-6, log=True),
        whole("layers", 1, 12),
        ordinal("nozzle", [0.2, 0.4, 0.8], log=True),
        categorical("solvent", ["water", 7, True]),
    ]
    recorder.once("/studies", **definition(*parameters, name="coating", goal="maximize", budget=30))
    recorder.once(f"{study.path}/ask", count=5, worker="rig-3")
    told = {
        "values": {"loss": 684, "cost": 3},
        "sd": {"loss": 0.5},
        "params": {heat: 86.1},
        "note": "it's hot",
    }
    recorder.once(f"{study.path}/tell", trial=1, metadata={"plate": [1, None]}, **told)
    recorder.once(f"{study.path}/trials/1/correct", values={"loss": 68.4, "cost": None}, reason="typo")
    study.tell(trial=1, note="it's warm", metadata={"photo": "1.png"})
    study.tell(results=[{"trial": number, "value": 60 + number} for number in (2, 3, 4)])
    study.tell(params=study.trials()[0]["params"] | {heat: 10}, value=1e22, excluded=True)
    study.tell(trial=5, state="failed")
    study.ask(3, lease_seconds=LEASE_SECONDS)
    study.tell(trial=7, state="cancelled")
    study.tell(trial=8, state="expired")
    study.tell(trial=study.ask()[0]["id"], state="expired")


def network(recorder):
    parameters = [real("x"), categorical("solver", ["sgd", "adam"]), real("m", when={"solver": ["sgd"]})]
    study = recorder.api.create(
        *parameters,
        name="network",
        fidelity=EPOCHS | {"budget": 200},
        lease_seconds=LEASE_SECONDS,
        method={"design": {"type": "sobol", "size": 3}},
    )
    for _ in range(30):
        [trial] = study.ask()
        path, loss = f"{study.path}/trials/{trial['id']}/report", trial["params"]["x"]
        if trial["bars"]:
            return recorder.once(path, fidelity=trial["bars"][0]["fidelity"], value=100)
        for fidelity in (rung for rung in (1, 3, 9) if rung <= trial["fidelity"]):
            ok(study.api.post(path, json={"fidelity": fidelity, "value": loss + 1 / fidelity}))
        study.tell(trial=trial["id"], state="completed")
    raise AssertionError("no trial had bars")


def glaze(recorder):
    def parameters(kilns, finishes):
        descriptors = {kiln: [len(kiln)] for kiln in kilns}
        return [
            *(real(name, step=0.1) for name in "ab"),
            categorical("kiln", kilns, per_batch=True, descriptors=descriptors),
            ordinal("finish", finishes),
            categorical("lot", [], context=True),
        ]

    study = recorder.api.create(
        *parameters(["gas", "wood", "pit"], ["matt", "satin", "glossy"]),
        name="glaze",
        objectives=[*goals(gloss="maximize"), {"name": "pH", "goal": "target", "target": 8}],
        limits=[{"name": "cost", "max": 5}],
        constraints=[mixture("a", "b")],
        forbidden=[{"kiln": "gas", "a": 0}],
    )
    sheet = (
        "a,b,kiln,finish,lot,gloss,pH,cost,by\n0.2,0.8,pit,satin,A,3,7,4,Jo\n0.6,0.4,gas,matt,B,5,9,6,Al\n"
    )
    recorder.keep("POST", f"{study.path}/import?request_id=sheet", content=sheet)
    turn = real("turn", 0, 360, periodic=True, previously=0)
    recorder.once(f"{study.path}/update", parameters=[*parameters(["gas", "wood"], ["matt", "glossy"]), turn])
    study.ask(2)


def espresso(recorder):
    candidates = [{"x": x} for x in (0.2, 0.4, 0.6, 0.9)]
    study = recorder.api.create(
        real(), name="espresso", objectives=[], feedback="preference", candidates=candidates
    )
    study.ask()
    study.tell(winner=2, loser=1, note="less sour")
    study.tell(tie=[trial["id"] for trial in study.ask()])


def methods(recorder):
    for number, method in enumerate(METHODS):
        recorder.api.create(
            name=f"method {number}", method=method, fidelity=method.get("scheduler") and EPOCHS
        )
    recorder.api.create(name="halving", fidelity=EPOCHS, method={"scheduler": "successive_halving"}).ask()
    method = {"design": {"type": "random", "size": 2}, "acquisition": {"type": "ucb", "beta": "schedule"}}
    study = recorder.api.create(name="region", replicates=True, method=method | {"search": "trust_region"})
    study.run(lambda params: params["x"], 3)


def read_back(recorder):
    for study in ok(recorder.api.get("/studies"))["studies"]:
        path = Study(recorder.api, study["name"]).path
        recorder.keep("GET", path)
        for trial in recorder.keep("GET", f"{path}/trials")["trials"]:
            if trial["milestones"]:
                recorder.keep("GET", f"{path}/trials/{trial['id']}/reports")


def access(recorder, database):
    for grant in (Grant(Role.reader, "coating"), Grant(Role.worker), Grant(Role.admin)):
        token = tokens.create_token(database, grant, f"a {grant.role}")
        if grant.role == Role.admin:
            tokens.revoke_token(database, tokens.list_tokens(database)[-1].id)
        headers = {"Authorization": f"Bearer {token}"}
        recorder.keep("GET", "/studies/halving/trials?after=1", headers=headers)
        recorder.keep("POST", "/studies/coating/trials/9/heartbeat", headers=headers)
        recorder.keep("DELETE", "/studies/absent", headers=headers)


def check_complete(stored, exchanges, parts):
    """A turn lasts only seconds, so its columns stay empty."""
    filled = {
        (name, column)
        for name, table in stored.items()
        for row in table
        for column in row
        if row[column] not in (None, "", [], {}) and row[column] is not False
    }
    columns = {(name, column.name) for name, table in schema.tables.items() for column in table.c}
    assert columns - filled == {("studies", "turn_holder"), ("studies", "turn_ends")}, columns - filled
    studies = [each["reply"] for each in exchanges if "counts" in each["reply"]]
    for state in studies[0]["counts"]:
        assert any(study["counts"][state] for study in studies), state
    for part, types in parts.items():
        used = {study["method"][part]["type"] for study in studies if study["method"][part]}
        assert used == {each["type"] for each in types}, part


def statements(connection):
    """In SQL that both databases read."""

    def literal(column, value):
        if isinstance(column.type, Boolean):
            return str(bool(value)).upper()
        return connection.execute("SELECT quote(?)", [value]).fetchone()[0]

    for table in schema.sorted_tables:
        names = ", ".join(f'"{column.name}"' for column in table.c)
        for row in connection.execute(f"SELECT {names} FROM {table.name}").fetchall():
            values = ", ".join(map(literal, table.c, row, strict=True))
            yield f"INSERT INTO {table.name} ({names}) VALUES ({values})"


def record(file):
    with Database(file) as database:
        database.migrate()
        token = tokens.create_token(database, Grant(Role.admin), None)
        with ServerProcess(file) as server, Api(server.url, token) as api:
            recorder = Recorder(api)
            for part in (coating, network, glaze, espresso, methods, read_back):
                part(recorder)
            access(recorder, database)
            eventually(lambda: rows(database)["studies"][0]["watched_at"])
            check_complete(rows(database), recorder.exchanges, ok(api.get("/methods"))["parts"])
            with closing(sqlite3.connect(file)) as connection:
                [(revision,)] = connection.execute("SELECT version_num FROM alembic_version")
                lists = {"exchanges": recorder.exchanges, "statements": list(statements(connection))}
    lines = {
        name: ",\n".join(json.dumps(item, ensure_ascii=False) for item in items)
        for name, items in lists.items()
    }
    text = "".join(f',\n"{name}": [\n{each}\n]' for name, each in lines.items())
    (ROOT / f"tests/stored/{revision}.json").write_text(f'{{"token": "{token}"{text}}}\n', encoding="utf-8")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(Path(folder, "stored.db"))
