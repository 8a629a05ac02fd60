"""Installs outside the checkout, into fresh environments. These tests need the package index."""

import os
import shutil
import subprocess
import sys
import venv
from zipfile import ZipFile

import pytest

from helpers import ROOT, long_only

pytestmark = pytest.mark.skipif(
    not os.environ.get("CI"), reason="slow and needs the network; set CI=1 to run"
)

STUDY = """
import asktell
study = asktell.Client().create_study("installed", {"x": asktell.Float(0, 1)}, minimize="loss", budget=12)
assert study.optimize(lambda x: (x - 0.3) ** 2, workers=2).observed[0].values["loss"] < 1e-3
"""


def run(*command, **options):
    ended = subprocess.run(command, capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def install(folder, requirement):
    venv.create(folder)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    pip = [sys.executable, "-m", "pip", "--python", programs / "python"]
    run(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", requirement)
    return programs


def git_url():
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.resolve().as_uri()}"


def test_the_wheel_holds_every_file(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", f"--wheel-dir={tmp_path}", ROOT)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        packed = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = [path for path in ROOT.glob("*/asktell*/**/*") if path.is_file() and path.suffix != ".pyc"]
    assert packed == {"/".join(path.relative_to(ROOT).parts[1:]) for path in files}


@long_only
def test_an_installed_server_runs_a_study(tmp_path):
    """pip builds a wheel on the way."""
    programs = install(tmp_path / "environment", git_url())
    serve = [programs / "asktell", "serve", "--port=0"]
    with subprocess.Popen(serve, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = next(line.split()[-1] for line in server.stdout if line.startswith("Address:"))
            run(programs / "python", "-c", STUDY, cwd=tmp_path, env=os.environ | {"ASKTELL_URL": url})
        finally:
            server.terminate()


def test_the_client_installs_alone(tmp_path, own_server):
    programs = install(tmp_path / "environment", ROOT / "client")
    alone = "import importlib.util as u; assert not any(map(u.find_spec, ['numpy', 'fastapi', 'scipy']))"
    run(
        programs / "python",
        "-c",
        alone + STUDY,
        cwd=tmp_path,
        env=os.environ | {"ASKTELL_URL": own_server.url},
    )
    ended = subprocess.run(
        [programs / "asktell", "serve", "--port=0"], cwd=tmp_path, capture_output=True, text=True
    )
    assert ended.returncode == 1
    assert "pip install" in ended.stderr
    best = run(programs / "asktell", "best", "installed", f"--url={own_server.url}", cwd=tmp_path)
    assert "Recommended" in best
