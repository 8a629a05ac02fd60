"""Every way to call the service. Each entry prepares its input and gives the call that is to be timed."""

import json
import os
import subprocess
import sys
import uuid
from functools import partial
from pathlib import Path
from typing import Any

import httpx
import numpy as np
from playwright.sync_api import Page

import asktell
from asktell_server.process import ServerProcess
from timing import SPACE, any_setting, defects, one_round, open_fully, study_of

EPOCHS = 27
SHEET_ROWS = 24
DEFINITION = {
    "parameters": [{"name": "heat", "type": "float", "low": 20, "high": 120}],
    "objectives": [{"name": "defects", "goal": "minimize"}],
}


class Site:
    """A server with three studies of one size: an ordinary one, a training job and a tasting."""

    def __init__(self, server: ServerProcess, folder: Path, page: Page, size: int) -> None:
        self.server, self.folder, self.page, self.size = server, folder, page, size
        self.rng = np.random.default_rng(size)
        self.http = httpx.Client(base_url=server.url, timeout=600, trust_env=False)
        self.client = asktell.Client(server.url)
        self.study = study_of(self.client, size)
        self.job = study_of(self.client, size, fidelity=asktell.Fidelity("epochs", 1, EPOCHS))
        self.tasting = self.client.create_study("tasting", SPACE, feedback="preference", seed=0)
        samples = self.settings(size)
        verdicts = [
            dict(
                zip(
                    ("winner", "loser"),
                    sorted((n, n + 1), key=lambda m: defects(**samples[m - 1])),
                    strict=True,
                )
            )
            for n in range(1, size)
        ]
        for results in ([{"params": each} for each in samples], verdicts):
            self.request("POST", "tell", self.tasting, json={"results": results})()

    def settings(self, count: int) -> list[dict[str, Any]]:
        return [any_setting(self.rng) for _ in range(count)]

    def number(self) -> float:
        """Never the same, since a repeat would change nothing."""
        return self.rng.uniform(4, 5)

    def pending(self, study: asktell.Study | None = None, **body: Any) -> int:
        return self.request("POST", "ask", study, json=body)()["trials"][0]["id"]

    def reported(self) -> int:
        self.job.report(trial := self.pending(self.job), 1, 0.0)
        return trial

    def spare(self) -> asktell.Study:
        return study_of(self.client, self.size)

    def file(self, text: str | None = None, suffix: str = ".csv") -> Path:
        path = self.folder / f"{uuid.uuid4().hex}{suffix}"
        if text is not None:
            path.write_text(text)
        return path

    def sheet(self) -> Path:
        rows = [[*each.values(), defects(**each)] for each in self.settings(SHEET_ROWS)]
        return self.file("\n".join(",".join(map(str, row)) for row in [[*SPACE, "defects"], *rows]))

    def backup(self) -> Path:
        self.command("backup", file := self.file(suffix=".db"), "--study", self.study.name)()
        return file

    def elsewhere(self) -> str:
        """A new database."""
        return f"--database=sqlite:///{self.file(suffix='.db')}"

    def with_a_token(self) -> str:
        self.command("token", "create", "--role=reader", database := self.elsewhere())()
        return database

    def request(self, method: str, path: str, study: asktell.Study | None = None, **options: Any) -> Any:
        url = path if path.startswith("/") else f"/studies/{(study or self.study).name}/{path}".rstrip("/")

        def send() -> Any:
            reply = self.http.request(method, url, **options).raise_for_status()
            return reply.json() if method == "POST" else None

        return send

    def command(self, *arguments: Any) -> Any:
        environment = os.environ | {"ASKTELL_URL": self.server.url, "ASKTELL_DATABASE": self.server.database}
        words = [sys.executable, "-m", "asktell", *map(str, arguments)]
        return partial(subprocess.run, words, env=environment, check=True, capture_output=True)

    def visit(self, path: str, study: asktell.Study | None = None) -> Any:
        self.page.goto("about:blank")
        return partial(open_fully, self.page, (study.url if study else self.server.url) + path)


def new_study() -> dict[str, Any]:
    return DEFINITION | {"name": uuid.uuid4().hex}


def _get(path: str, **query: Any) -> Any:
    return lambda s: s.request("GET", path, params=query)


ROUTES = {
    **{f"GET {path}": _get(path) for path in ("/health", "/metrics", "/methods", "/studies")},
    "POST /studies": lambda s: s.request("POST", "/studies", json=new_study()),
    "GET /studies/{name}": _get(""),
    "DELETE /studies/{name}": lambda s: s.request("DELETE", "", s.spare()),
    "POST update": lambda s: s.request("POST", "update", json={"lease_seconds": 1e4 * s.number()}),
    "POST ask": lambda s: s.request("POST", "ask"),
    "POST tell": lambda s: s.request("POST", "tell", json={"trial": s.pending(), "value": s.number()}),
    "POST heartbeat": lambda s: s.request("POST", f"trials/{s.pending(lease_seconds=1e4)}/heartbeat"),
    "POST report": lambda s: s.request(
        "POST", f"trials/{s.pending(s.job)}/report", s.job, json={"fidelity": 1, "value": s.number()}
    ),
    "GET reports": lambda s: s.request("GET", f"trials/{s.reported()}/reports", s.job),
    "POST correct": lambda s: s.request("POST", "trials/1/correct", json={"value": s.number()}),
    "GET trials": _get("trials"),
    "GET trials, as CSV": _get("trials", format="csv"),
    "POST import": lambda s: s.request("POST", "import", content=s.sheet().read_bytes()),
    "GET best": _get("best"),
    "GET best, in the domain": _get("best", scope="domain"),
    "POST predict": lambda s: s.request("POST", "predict", json={"points": s.settings(100)}),
    **{f"GET {path}": _get(path) for path in ("progress", "slices", "contour", "diagnostics")},
    "GET curves": lambda s: s.request("GET", "curves", s.job),
}

CLIENT = {
    "create_study": lambda s: partial(s.client.create_study, uuid.uuid4().hex, SPACE, minimize="defects"),
    "study": lambda s: partial(s.client.study, s.study.name),
    "studies": lambda s: s.client.studies,
    "methods": lambda s: s.client.methods,
    "ask": lambda s: s.study.ask,
    "ask, with a fidelity": lambda s: s.job.ask,
    "ask, for a pair": lambda s: partial(s.tasting.ask, 2),
    "tell": lambda s: partial(s.study.tell, s.pending(), s.number()),
    "add": lambda s: partial(s.study.add, *s.settings(1), s.number()),
    "fail": lambda s: partial(s.study.fail, s.pending()),
    "cancel": lambda s: partial(s.study.cancel, s.pending()),
    "expire": lambda s: partial(s.study.expire, s.pending()),
    "correct": lambda s: partial(s.study.correct, 1, s.number()),
    "compare": lambda s: partial(s.tasting.compare, *s.tasting.ask(2)),
    "tie": lambda s: partial(s.tasting.tie, *s.tasting.ask(2)),
    "report": lambda s: partial(s.job.report, s.pending(s.job), 1, s.number()),
    "reports": lambda s: partial(s.job.reports, s.reported()),
    "finish": lambda s: partial(s.job.finish, s.reported()),
    "update": lambda s: partial(s.study.update, lease_seconds=1e4 * s.number()),
    "best": lambda s: s.study.best,
    "best, of a tasting": lambda s: s.tasting.best,
    "predict": lambda s: partial(s.study.predict, s.settings(100)),
    "counts": lambda s: s.study.counts,
    "trials": lambda s: s.study.trials,
    "records": lambda s: s.study.records,
    "export": lambda s: partial(s.study.export, s.file()),
    "import_sheet": lambda s: partial(s.study.import_sheet, s.sheet()),
    "optimize, 10 trials": lambda s: partial(s.study.optimize, defects, trials=10, progress=False),
    "delete": lambda s: s.spare().delete,
}

COMMANDS = {
    "--help": lambda s: s.command("--help"),
    "serve": lambda s: lambda: asktell.local(s.file(suffix=".db")).close(),
    "create": lambda s: s.command("create", s.file(json.dumps(new_study()), ".json")),
    "update": lambda s: s.command(
        "update", s.study.name, s.file(f"lease_seconds = {1e4 * s.number()}", ".toml")
    ),
    "list": lambda s: s.command("list"),
    **{
        name: lambda s, name=name: s.command(name, s.study.name)
        for name in ("show", "ask", "best", "trials", "export")
    },
    "tell": lambda s: s.command("tell", s.study.name, s.pending(), s.number()),
    "correct": lambda s: s.command("correct", s.study.name, 1, s.number()),
    "import": lambda s: s.command("import", s.study.name, s.sheet()),
    "run, 10 trials": lambda s: s.command("run", s.study.name, "--trials=10", "--", "echo", "{pH}"),
    "delete": lambda s: s.command("delete", s.spare().name, "--yes"),
    "backup": lambda s: s.command("backup", s.file(suffix=".db"), "--study", s.study.name),
    "restore": lambda s: s.command("restore", s.backup(), s.elsewhere()),
    "token, create": lambda s: s.command("token", "create", "--role=reader", s.elsewhere()),
    "token, list": lambda s: s.command("token", "list", s.with_a_token()),
    "token, revoke": lambda s: s.command("token", "revoke", 1, s.with_a_token()),
}

PAGES = {
    "Studies": lambda s: s.visit("/"),
    "New study": lambda s: s.visit("/new"),
    "API": lambda s: s.visit("/docs"),
    "Overview": lambda s: s.visit("", s.study),
    "Overview, with a fidelity": lambda s: s.visit("", s.job),
    "Overview, of a tasting": lambda s: s.visit("", s.tasting),
    "Experiments": lambda s: s.visit("/experiments", s.study),
    "Model": lambda s: s.visit("/model", s.study),
    "Trials": lambda s: s.visit("/trials", s.study),
    "Parameters": lambda s: s.visit("/parameters", s.study),
    "One trial": lambda s: s.visit("/trials/1", s.study),
}


def move_on(site: Site) -> None:
    """A new result in each study, so that no call is answered from what the last one left."""
    one_round(site.study)
    site.job.add(*site.settings(1), site.number())
    site.tasting.compare(*(int(n) for n in site.rng.choice(site.size, 2, replace=False) + 1))
