"""The manual's examples run as written. Those of docs/cli.md and `asktell.local` are tested elsewhere."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from asktell_server.process import ServerProcess
from helpers import Api, Study, command, ok
from manual import PAGES, anchors, block, prose

needs_curl = pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")


@pytest.fixture
def run(server, api, tmp_path):
    """Runs a block in an empty folder, and gives its output."""

    def run(language, containing, page="README.md", database=""):
        script = block(language, containing, page).replace("localhost:8000", server.url)
        script = script.replace("postgresql://host/asktell", shlex.quote(database))
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        ended = subprocess.run(
            [sys.executable, "-c", script] if language == "python" else ["sh", "-ec", script],
            cwd=tmp_path,
            env=os.environ | {"ASKTELL_URL": server.url, "PATH": path, "no_proxy": "*"},
            capture_output=True,
            text=True,
        )
        assert ended.returncode == 0, ended.stderr
        return ended.stdout

    yield run
    api.delete("/studies/coating")  # several pages create it


@needs_curl
def test_the_readmes_curl_calls(run):
    assert '"state":"completed"' in run("sh", "curl")


def test_the_readmes_python(run):
    assert "Recommended: trial" in run("python", "create_study")


def test_the_python_page(run, api):
    run("python", "Ordinal", "docs/python.md")
    assert Study(api, "coating").get()["budget"] == 60


@pytest.mark.usefixtures("run")
def test_the_http_pages_study_takes_each_of_its_tells(api):
    ok(api.post("/studies", json=json.loads(block("json", "coating", "docs/http.md"))), 201)
    page = prose(next(each for each in PAGES if each.name == "http.md"))
    tells = re.findall(r'^\| `(\{"trial": 7.*\})` \|', page, re.MULTILINE)
    assert len(tells) > 5
    for tell in tells:
        [trial] = ok(api.post("/studies/coating/ask"))["trials"]
        body = json.loads(tell) | {"trial": trial["id"]}
        [told] = ok(api.post("/studies/coating/tell", json=body))["trials"]
        assert told["state"] == body.get("state", "completed")


@needs_curl
def test_the_lab_page(run, api):
    output = run("python", "glaze", "docs/lab.md")
    assert "Imported(added=6, unchanged=0, blank=0" in output
    assert "Recommended: trial" in output
    Study(api, "glaze").ask(2)
    assert json.loads(run("sh", "curl", "docs/lab.md"))["blank"] == 2


def test_the_training_page(run, api, tmp_path):
    assert "fidelity 27" in run("python", "Fidelity", "docs/training.md")
    study = Study(api, "network")
    ok(study.post("update", fidelity=study.get()["fidelity"] | {"budget": 260}))
    before = study.get()["counts"]["completed"]
    (tmp_path / "train.py").write_text("import sys; print(float(sys.argv[2]) / int(sys.argv[4]))")
    run("sh", "asktell run", "docs/training.md")
    assert study.get()["counts"]["completed"] > before


def test_the_deployment_pages_tokens_and_backup(run, tmp_path, postgres):
    with ServerProcess(tmp_path / "asktell.db") as server, Api(server.url) as api:
        study = api.create()
        study.tell(params={"x": 0.5, "y": 0.5}, value=1)
        output = run("sh", "asktell backup", "docs/deployment.md", postgres.new_database())
        assert output.count(study.name) == 2
        command("token", "create", "--role=reader", cwd=tmp_path)
        assert "Revoked token 2" in run("sh", "asktell token", "docs/deployment.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"
