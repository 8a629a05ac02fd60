"""The example in docs/architecture.md, applied to a copy of the package."""

import os
import re
import shutil
from pathlib import Path

import asktell_server
from asktell_server.process import ServerProcess
from helpers import ROOT, Api, bowl, definition, ok, refused


def add_the_example(package):
    manual = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    section = manual.partition("## A new acquisition")[2].partition("\n## ")[0]
    file, table = (package / path for path in re.findall(r"`(\w+/[\w/]+\.py)`", section))
    code, row = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    file.write_text(code, encoding="utf-8")
    table.write_text(table.read_text(encoding="utf-8").replace("\n}\n", f"\n{row}}}\n", 1), encoding="utf-8")


def next_setting(api, **method):
    study = api.create(method=method)
    study.tell(results=[{"trial": each["id"], "value": bowl(each["params"])} for each in study.ask(10)])
    [trial] = study.ask()
    assert trial["proposed_by"] == method.get("surrogate", "gp")
    return trial["params"]


def test_an_acquisition_takes_one_file_and_one_row(tmp_path, monkeypatch):
    add_the_example(shutil.copytree(Path(asktell_server.__file__).parent, tmp_path / "asktell_server"))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with ServerProcess(tmp_path / "studies.db") as server, Api(server.url) as api:
        assert ok(api.get("/methods"))["parts"]["acquisition"][-1]["options"] == {"t": 1}
        assert "MomentGenerating" in ok(api.get("/openapi.json"))["components"]["schemas"]
        negative = definition(method={"acquisition": {"type": "mgf", "t": -1}})
        refused(api.post("/studies", json=negative), 422, "method.acquisition.t")

        timid, bold = (next_setting(api, acquisition={"type": "mgf", "t": t}) for t in (1, 100))
        assert bowl(timid) < 0.01 < bowl(bold)
        assert bowl(next_setting(api, acquisition="mgf", surrogate="forest")) < 0.2
