"""Records for data frames, tables in a notebook, and a server of one's own."""

import os
import signal
import subprocess
import sys
from html.parser import HTMLParser

import httpx
import pandas
import psutil
import pytest

import asktell
from helpers import eventually, long_only, unique_name
from manual import block
from test_programs import is_gone

MARKUP = "<script>$a$ & \"b'"


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, _):
        self.tags.append(tag)

    def handle_data(self, text):
        self.texts.append(text)


def test_records_make_a_data_frame(client):
    space = {"solver": ["sgd", "007"], "momentum": asktell.Float(0, 1, when={"solver": "sgd"})}
    study = client.create_study(unique_name(), space, minimize=["loss", "time"])
    trial = study.ask(fixed={"solver": "sgd", "momentum": 0.5})
    study.tell(trial, {"loss": 0, "extra": 2}, params={"momentum": 0.6}, metadata={"gpus": [0, 1]})
    study.add({"solver": "007"}, {"loss": 3}, sd={"loss": 0.1})
    frame = pandas.DataFrame(study.records()).set_index("trial")
    assert list(frame)[:7] == ["state", "solver", "momentum", "loss", "time", "extra", "sd loss"]
    assert frame.loc[1, ["momentum", "planned momentum", "metadata gpus"]].tolist() == [0.6, 0.5, "[0, 1]"]
    assert (frame["solver"].tolist(), frame["loss"].tolist()) == (["sgd", "007"], [0, 3])
    assert (frame["finished_at"] - frame["created_at"]).dt.total_seconds().ge(0).all()
    assert study.records("pending") == []


def test_no_clash_of_names_loses_a_value(client):
    params = {"note": 1, "trial.note": 2, "sd worker": 3, "dropped": 4}
    space = dict.fromkeys(params, asktell.Int(0, 9))
    study = client.create_study(unique_name(), space, minimize="worker")
    study.add(params, 5, sd=6, note="seven")
    del space["dropped"]
    study.update(space)
    study.tell(1, {"dropped": 8})
    [record] = study.records()
    others = {"worker": 5, "trial.sd worker": 6, "trial.trial.note": "seven", "trial.dropped": 8}
    assert record.items() >= (params | others).items()


def test_tables_are_escaped_and_need_no_server(client, monkeypatch):
    study = client.create_study(unique_name() + MARKUP, {MARKUP: [MARKUP, "b"]}, minimize=f"y{MARKUP}")
    assert Page(study.best()).texts == ["No results yet."]
    trial = study.add({MARKUP: MARKUP}, 1e9 + 0.25, note=MARKUP)
    pages = [study, trial, study.trials(), study.best()]
    monkeypatch.delattr(httpx.Client, "send")
    for page in map(Page, pages):
        assert (MARKUP in page.texts, "script" in page.tags) == (True, False)
    assert "1000000000.25" in Page(trial).texts
    assert study.url.startswith(f"{client.url}/dashboard/study-")
    assert study.url.endswith("%3Cscript%3E%24a%24%20%26%20%22b%27")


def test_a_long_and_wide_list_shows_its_ends(client):
    space = {f"x{number}": asktell.Float(0, 1) for number in range(60)}
    study = client.create_study(unique_name(), space, minimize="loss", method={"surrogate": "none"})
    trials = study.ask(50)
    page = Page(trials)
    assert (page.tags.count("tr"), page.tags.count("th")) == (32, 41)
    assert {"15", "36", "50", "x59", "50 rows, 62 columns"} <= {*page.texts}
    assert not {"16", "35"} & {*page.texts}
    assert Page(trials[-3:]).tags.count("tr") == 4


def test_a_prediction_has_the_digits_that_tell_its_ends_apart():
    assert str(asktell.Interval(71.2345, 55.0123, 83.1)) == "71.23 (95%: 55.01 to 83.1)"
    assert str(asktell.Interval(1e9 + 1, 1e9, 1e9 + 2.5)) == "1000000001 (95%: 1000000000 to 1000000002.5)"


@long_only
def test_a_private_server_ends_with_its_last_client(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with asktell.local("~my studies.db") as client:
        client.create_study("kept", {"x": [1, 2]}, minimize="loss")
        assert client.url in repr(client)
    assert [path.name for path in tmp_path.iterdir() if path.stat().st_size] == ["~my studies.db"]  # no log


@long_only
def test_a_private_server_that_cannot_start_says_why(tmp_path):
    with pytest.raises(asktell.Unavailable, match=r"folder .*missing does not exist"):
        asktell.local(tmp_path / "missing" / "studies.db")


@long_only
def test_a_deleted_file_gives_a_fresh_start(tmp_path):
    with asktell.local(tmp_path / "studies.db") as before:
        before.create_study("old", {"x": [1, 2]}, minimize="loss")
        (tmp_path / "studies.db").unlink()
        with asktell.local(tmp_path / "studies.db") as after:
            assert after.studies() == []


def test_without_the_server_local_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "asktell_server", None)
    with pytest.raises(ModuleNotFoundError, match="pip install"):
        asktell.local(tmp_path / "studies.db")


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_the_pages_private_server_is_shared_and_outlives_an_interrupt_but_not_python(tmp_path):
    """In a folder and an environment that are both awkward."""
    (folder := tmp_path / "100%41 of ~é?#").mkdir()
    (folder / "random.py").write_text("raise SystemExit('this is not the module')")
    settings = ("URL", "TOKEN", "DATABASE", "HOST", "PORT", "WORKERS", "LOG_LEVEL")
    environment = os.environ | {f"ASKTELL_{name}": "für einen anderen" for name in settings}
    later = """
import os, signal, time
with asktell.local(os.path.abspath("studies.db")) as again:
    assert again.url == client.url
try:
    os.killpg(0, signal.SIGINT)
    time.sleep(60)
except KeyboardInterrupt:
    print("completed:", study.counts()["completed"], flush=True)
    input()
"""
    command = [sys.executable, "-P", "-c", block("python", "asktell.local", "docs/python.md") + later]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=environment, start_new_session=True, **pipes) as python:
        assert next(line for line in python.stdout if line.startswith("completed:")) == "completed: 10\n"
        family = psutil.Process(python.pid).children(recursive=True)
        assert sum(each.cmdline()[2:5] == ["-m", "asktell", "serve"] for each in family) == 1
        python.send_signal(signal.SIGKILL)
        eventually(lambda: all(is_gone(each.pid) for each in family))
    assert {path.name for path in folder.iterdir()} == {"studies.db", "studies.db-lock", "random.py"}
