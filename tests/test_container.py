"""The container's files, as far as they can be run without a Docker engine."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from string import Template

import pytest

from helpers import ROOT, Api, long_only

COMPOSE = shutil.which("docker-compose")


def can_become(user):
    """Only root can, and Python may be installed where no other user can reach it."""
    try:
        return subprocess.run([sys.executable, "-c", ""], user=user).returncode == 0
    except PermissionError:
        return False


def run_dockerfile(root):
    """Does each step with the image's folders under `root`. Returns how to start and to check the image."""
    steps = re.sub(r"(?<=[ =])/(?=src|opt|data)", f"{root}/", (ROOT / "Dockerfile").read_text())
    assert "\nUSER 10001\n" in steps
    if not can_become(10001):
        steps = steps.replace("10001", str(os.geteuid()))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment["PIP_COMPILE"] = "no"  # most modules are never imported
    image, commands = {"env": environment, "cwd": root}, {}
    for instruction, rest in re.findall(r"^([A-Z]+) (.*)", steps, re.MULTILINE):
        match instruction:
            case "WORKDIR":
                image["cwd"] = Path(rest)
                image["cwd"].mkdir(exist_ok=True)
            case "COPY" if not rest.startswith("--from"):
                *sources, target = rest.split()
                subprocess.run(["cp", "-r", *sources, image["cwd"] / target], cwd=ROOT, check=True)
            case "RUN":
                subprocess.run(rest, shell=True, check=True, **image)
            case "ENV":
                environment.update(pair.split("=") for pair in Template(rest).substitute(PATH="/bin").split())
            case "USER":
                image["user"] = int(rest)
            case "CMD" | "HEALTHCHECK":
                commands[instruction] = json.loads(rest[rest.index("[") :])
    return image, commands["CMD"], commands["HEALTHCHECK"]


@pytest.mark.skipif(not os.environ.get("CI") or os.name == "nt", reason="needs the network; set CI=1 to run")
@long_only
def test_the_dockerfiles_steps_give_a_healthy_server(postgres):
    with tempfile.TemporaryDirectory() as root:
        Path(root).chmod(0o755)
        image, serve, check = run_dockerfile(root)
        image["env"] |= {"ASKTELL_PORT": "0", "ASKTELL_DATABASE": postgres.new_database(), "HOME": "/"}
        with subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, **image) as server:
            try:
                port = (
                    next(line for line in server.stdout if line.startswith("Address:")).split(":")[-1].strip()
                )
                image["env"]["ASKTELL_PORT"] = port
                assert subprocess.run(check, **image).returncode == 0
                token = Path(root, "data/asktell.token")
                assert token.stat().st_uid == image["user"]
                api = Api(f"http://127.0.0.1:{port}", token.read_text().strip())
                assert api.create().ask()
                for path in ("/", "/static/dashboard.css", "/static/plotly.min.js"):
                    assert api.get(path).status_code == 200
            finally:
                server.terminate()
        assert subprocess.run(check, capture_output=True, **image).returncode == 1


@pytest.mark.skipif(not COMPOSE, reason="docker-compose is not installed")
def test_the_compose_file_is_valid_and_has_no_default_password():
    def config(password):
        command = [COMPOSE, "--env-file", os.devnull, "config"]
        environment = os.environ | {"POSTGRES_PASSWORD": password}
        return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    assert "choose a password" in config("").stderr
    assert config("p@ss/word").stdout.count("PASSWORD: p@ss/word") == 2
