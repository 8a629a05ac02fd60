"""The command line and the examples in other languages: what docs/cli.md describes."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from asktell.cli import app
from asktell_server.process import ServerProcess
from asktell_server.spec.roles import Grant, Role
from asktell_server.storage.database import Database
from asktell_server.studies.tokens import create_token
from helpers import LONG, ROOT, Api, Study, categorical, definition, goals, ordinal, real, unique_name, whole
from manual import block

TOML = block("toml", "paint", "docs/cli.md")
LOTS = ["007", 7, 1, "1", True, "true", "a=b", 2.5, "1.0", " wide ", "水"]


@pytest.fixture
def cli(server, tmp_path, monkeypatch):
    """Runs a command in this process, and checks its exit code."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASKTELL_URL", server.url)
    monkeypatch.delenv("ASKTELL_TOKEN", raising=False)

    def run(*arguments, code=0, **options):
        ended = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False, **options)
        assert ended.exit_code == code, ended.output
        return ended

    return run


@pytest.fixture
def at_a_terminal(monkeypatch):
    with CliRunner().isolation():
        stream = type(sys.stdout)
    monkeypatch.setattr(stream, "isatty", lambda _: True, raising=False)


@pytest.fixture(scope="module")
def guarded(new_database):
    """The environment for a server that needs a token, with a worker's."""
    with Database(url := new_database("sqlite")) as database:
        database.migrate()
        token = create_token(database, Grant(Role.worker), None)
    with ServerProcess(url) as server:
        yield {"ASKTELL_URL": server.url, "ASKTELL_TOKEN": token}


def rows(ended):
    return [line.split() for line in ended.stdout.splitlines()]


def shell(*arguments, **environment):
    return subprocess.run(
        arguments,
        capture_output=True,
        text=True,
        timeout=120,
        env=os.environ | {"no_proxy": "*"} | environment,
    )


def test_the_pages_commands(cli, api, tmp_path):
    (tmp_path / "paint.toml").write_text(TOML)
    for line in block("sh", "asktell create", "docs/cli.md").splitlines():
        ended = cli(*shlex.split(line)[1:])
    assert ["2", "completed", "86.1", "water", "71.2", "3"] in rows(ended)
    assert Study(api, "paint").states() == ["completed", "completed", "failed", "pending"]
    assert ["paint", "4", "2", "1", "1", "12"] in [row[:6] for row in rows(cli("list"))]
    assert "20 to 120; step 0.5" in cli("show", "paint").stdout


def test_an_edited_file_updates_the_study(cli, api, tmp_path):
    text = TOML.replace("paint", name := unique_name())
    (tmp_path / "study.toml").write_text(text)
    cli("create", "study.toml")
    cli("tell", name, "new", 50, "--param=temperature=80", "--param=solvent=water")
    (tmp_path / "study.toml").write_text(text.replace('"ethanol"', '"ethanol", "DMSO"'))
    assert "asktell update" in cli("create", "study.toml", code=3).stderr
    assert "DMSO" in cli("update", name, "study.toml").stdout
    cli("update", name, "-", input='{"budget": null}')
    shown = Study(api, name).get()
    assert (shown["version"], shown["budget"], shown["counts"]["completed"]) == (3, None, 1)


def test_the_version(cli):
    assert f"## {cli('--version').stdout}" in (ROOT / "CHANGELOG.md").read_text()


@pytest.mark.skipif(not (shutil.which("sh") and shutil.which("jq")), reason="sh or jq is not installed")
def test_the_pages_loop_ends_when_the_study_is_done(server, api):
    study = api.create(real("temperature", 20, 120), budget=1)
    script = block("sh", "while", "docs/cli.md").replace("paint", study.name)
    function = f'asktell() {{ {shlex.quote(sys.executable)} -m asktell "$@"; }}\n'
    ended = shell("sh", "-c", function + script, ASKTELL_URL=server.url)
    assert (ended.returncode, study.states()) == (0, ["completed"]), ended.stderr


@pytest.mark.parametrize("suffix", [".toml", ".JSON"])
def test_a_file_from_windows_gives_the_same_study(cli, tmp_path, suffix):
    name = f"塗装 {unique_name()} ?%"
    text = TOML if suffix == ".toml" else json.dumps(definition(real("°C")), indent=1, ensure_ascii=False)
    (tmp_path / f"plain{suffix}").write_text(text, encoding="utf-8")
    (tmp_path / f"saved{suffix}").write_text(text, encoding="utf-8-sig", newline="\r\n")
    plain, saved = (cli("create", stem + suffix, "--name", name, "--json") for stem in ("plain", "saved"))
    assert json.loads(plain.stdout) == json.loads(saved.stdout)
    assert json.loads(plain.stdout)["name"] == name


@pytest.mark.parametrize(
    ("file", "content", "code", "words"),
    [
        ("a.toml", TOML.encode("utf-16"), 1, "not UTF-8"),
        ("a.toml", b"name = 'a'\nbudget = = 3", 1, "line 2"),
        ("a.toml", b"name = 2026-01-05", 1, "put it in quotes"),
        ("a.json", b'{"budget": 1, "budget": 2}', 1, '"budget" is given twice'),
        ("a.toml", b"\r\n", 1, "it is empty"),
        ("a.json", b"[]", 1, "one object"),
        ("a.toml.txt", TOML.encode(), 1, ".json or .toml"),
        ("a.toml", TOML.replace("budget", "buget").encode(), 3, 'did you mean "budget"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_faulty_file_is_explained(cli, tmp_path, file, content, code, words):
    (tmp_path / file).write_bytes(content)
    [line] = cli("create", file, code=code).stderr.splitlines()
    assert words in line


def test_what_a_table_shows_can_be_typed_back_with_its_type(cli, api):
    study = api.create(categorical("lot=batch №", LOTS), whole("lot", 1, 1))
    study.add(lambda _: 1, [{"lot=batch №": lot, "lot": 1} for lot in LOTS])
    lines = cli("trials", study.name).stdout.splitlines()[1:]
    for line in lines:
        shown = [cell.strip() for cell in line.split("  ") if cell][2]
        cli("tell", study.name, "new", 2, "--param", f"lot=batch №={shown}", "--param", "lot=1")
    assert json.dumps([trial["params"]["lot=batch №"] for trial in study.trials()]) == json.dumps(LOTS * 2)


def test_fixed_values_take_their_declared_types(cli, api):
    contexts = [{"name": name, "type": "categorical", "context": True} for name in ("plate", "lot")]
    study = api.create(
        categorical("word", ["1", "2"]), ordinal("size", [0.5, 1]), real("x", -9, 9), *contexts
    )
    fixed = [f"--fixed={pair}" for pair in ("word=1", "size=.5", "x=-2", "plate=7", "lot=007")]
    [trial] = json.loads(cli("ask", study.name, *fixed, "--json").stdout)["trials"]
    assert trial["params"] == {"word": "1", "size": 0.5, "x": -2, "plate": 7, "lot": "007"}


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        ("-1.5e-7", {"values": {"loss": -1.5e-7}}),
        ("0 --sd .5 --excluded", {"values": {"loss": 0}, "sd": {"loss": 0.5}, "excluded": True}),
        ("-2 'a=b (µm)=-3' -logP=1", {"values": {"loss": -2, "a=b (µm)": -3, "-logP": 1}}),
        ("--note --5 -3", {"values": {"loss": -3}, "note": "--5"}),
        ("1 --param x=7", {"params": {"x": 7}}),
        ("--failed --note clogged", {"state": "failed", "note": "clogged"}),
        ("--cancelled", {"state": "cancelled"}),
    ],
)
def test_ways_to_tell(cli, api, words, stored):
    study = api.create(real("x"))
    study.ask()
    ended = cli("tell", study.name, 1, *shlex.split(words), "--json")
    assert json.loads(ended.stdout) == {"trials": study.trials()}
    assert {field: study.trials()[0][field] for field in stored} == stored


@pytest.mark.parametrize(
    ("words", "code", "message"),
    [
        ("1 68,4", 2, "decimal point"),
        ("1 nan", 2, "--failed"),
        ("1 loss=", 2, "write a number"),
        ("1 2 3", 2, "NAME=NUMBER"),
        ("1 2 loss=3", 2, "given twice"),
        ("1 2 x=0.5", 2, "--param"),
        ("1 2 --nite=3", 2, "no option --nite"),
        ("68.4", 2, "its id"),
        ("new 2", 2, "--param"),
        ("1 --failed --cancelled", 2, "keep one"),
        ("1", 3, "or --failed if"),
        ("1 2 --param xx=1", 3, 'did you mean "x"'),
        ("9 2", 4, "no trial 9"),
    ],
)
def test_a_mistaken_tell_stores_nothing(cli, api, words, code, message):
    study = api.create(real("x"))
    study.ask()
    ended = cli("tell", study.name, *words.split(), "--json", code=code)
    [line] = ended.stderr.splitlines()
    assert (message in line, ended.stdout, study.states()) == (True, "", ["pending"]), line


def test_a_typo_is_corrected(cli, api):
    study = api.create(real("x"))
    cli("tell", study.name, "new", 684, "cost=3", "--param", "x=0.5")
    assert "use 'asktell correct'" in cli("tell", study.name, 1, 68.4, code=3).stderr
    cli("correct", study.name, 1, -68.4, "cost=null", "--reason", "typo")
    [trial] = study.trials()
    assert (trial["values"], trial["history"][0]["reason"]) == ({"loss": -68.4}, "typo")


def test_comparisons(cli, api):
    study = api.create(objectives=[], feedback="preference")
    assert len(rows(cli("ask", study.name))) == 3
    cli("tell", study.name, 1, "--ties", 2)
    assert "tied with 1, lost to 1" in cli("tell", study.name, 1, "--beats", 2).stdout
    assert rows(cli("best", study.name))[2][0] == "1"


def test_ask_says_wait_and_done_in_its_exit_code(cli, api):
    study = api.create(budget=1, lease_seconds=600)
    assert "Fewer than 2" in cli("ask", study.name, "--count=2").stderr
    assert json.loads(cli("ask", study.name, "--json", code=11).stdout)["status"] == "wait"
    study.tell(trial=1, value=1)
    assert cli("ask", study.name, "--wait", code=10).stdout == ""


def test_ask_can_wait_for_a_lease_to_run_out(cli, api):
    study = api.create(budget=1)
    study.ask(lease_seconds=0.2)
    assert rows(cli("ask", study.name, "--wait"))[1][:2] == ["2", "pending"]


def test_json_is_the_servers_reply_with_all_pages(cli, api):
    study = api.create(whole("n", 0, 2000), objectives=goals(loss="minimize"), method={"surrogate": "none"})
    study.add(lambda params: params["n"], [{"n": n} for n in range(1002)])
    assert json.loads(cli("trials", study.name, "--json").stdout) == study.get("trials", limit=2000)
    assert json.loads(cli("show", study.name, "--json").stdout) == study.get()
    assert json.loads(cli("best", study.name, "--json").stdout) == study.get("best")
    assert [row[0] for row in rows(cli("trials", study.name, "--last=2"))] == ["trial", "1001", "1002"]


def test_text_stays_text_and_numbers_stay_whole(cli, api, at_a_terminal):
    note = "[red]:smile: \x1b[2J\x9b\u202e\nend"
    study = api.create(real("[/b]"))
    study.tell(params={"[/b]": 0.1 + 0.2}, value=1_000_000_000.25, note=note)
    shown = cli("trials", study.name).stdout
    assert all(each in shown for each in ("[/b]", "[red]:smile:", "0.30000000000000004", "1000000000.25"))
    as_json = cli("trials", study.name, "--json").stdout
    assert json.loads(as_json)["trials"][0]["note"] == note
    assert not {*"\x1b\x9b\u202e"} & {*shown, *as_json, *cli("export", study.name).stdout}


def test_a_narrow_terminal_loses_no_value(cli, api, at_a_terminal, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    study = api.create(*(real(f"反応温度{number}") for number in range(100)))
    shown = cli("ask", study.name, "--count=3").stdout + cli("tell", study.name, 1, 5).stdout
    assert max(len(line) + 4 * line.count("反") for line in shown.splitlines()) <= 50
    assert {repr(value) for trial in study.trials() for value in trial["params"].values()} <= {*shown.split()}


def test_a_worksheet_goes_out_and_comes_back(cli, api, tmp_path):
    study = api.create()
    study.ask(2)
    cli("export", study.name, "sheet.csv")
    assert (tmp_path / "sheet.csv").read_bytes() == cli("export", study.name).stdout_bytes
    (tmp_path / "sheet.csv").write_text(filled := "trial,loss\n1,-4\n2,\n")
    assert "--force" in cli("export", study.name, "sheet.csv", code=1).stderr
    assert ["added", "1"] in rows(cli("import", study.name, "-", "--dry-run", input=filled))
    assert study.states() == ["pending", "pending"]
    assert json.loads(cli("import", study.name, "sheet.csv", "--json").stdout)["blank"] == 1
    cli("export", study.name, "sheet.csv", "--force", "--state=completed")
    assert (tmp_path / "sheet.csv").read_text().count("completed") == 1


def test_remedies_are_worded_for_the_command_line(cli, api):
    study = api.create(real("x"), fidelity={"name": "epochs", "low": 1, "high": 9})
    taste = api.create(real("x"), objectives=[], feedback="preference")
    study.ask()
    taste.ask()
    assert "give it with --fidelity" in cli("tell", study.name, 1, 2, "epochs=3", code=3).stderr
    assert "use --beats, --ties, or --failed" in cli("tell", taste.name, 1, "score=2", code=3).stderr
    study.load("x,loss,plate\n0.5,1,a\n")
    for sheet, remedy in (
        ("x,loss,plate\n0.5,1,b\n", '--lookalikes "new"'),
        ("x;loss\n0,5;1.234\n0.5;1\n", '--decimal ","'),
    ):
        assert remedy in cli("import", study.name, "-", input=sheet, code=3).stderr


def test_delete_needs_a_terminal_or_yes(cli, api):
    study = api.create()
    assert "--yes" in cli("delete", study.name, input="y\n", code=2).stderr
    cli("delete", f"{study.name}/trials", "--yes", code=4)
    cli("delete", study.name, "--yes")
    assert "'asktell list'" in cli("show", study.name, code=4).stderr


def test_delete_asks_first(cli, api, at_a_terminal):
    study = api.create()
    study.ask(2)
    assert "with its 2 trials?" in cli("delete", study.name, input="\n", code=1).stderr
    cli("delete", study.name, input="y\n")
    assert api.get(study.path).status_code == 404


def test_a_result_that_did_not_arrive_is_in_the_error_and_counts_once(cli, api):
    study = api.create(real("x"))
    with socket.socket() as unserved:
        unserved.bind(("127.0.0.1", 0))
        away = {"ASKTELL_URL": f"http://127.0.0.1:{unserved.getsockname()[1]}"}
        ended = cli("tell", study.name, "new", -68.4, "--param=x=1", "--retry-for=0", env=away, code=6)
    again = shlex.split(ended.stderr.rpartition(": asktell ")[2])
    cli(*again), cli(*again)
    assert [trial["values"] for trial in study.trials()] == [{"loss": -68.4}]


def test_the_token_comes_from_the_environment(cli, guarded):
    name = json.loads(cli("create", "-", "--json", input=json.dumps(definition()), env=guarded).stdout)[
        "name"
    ]
    assert "needs admin" in cli("delete", name, "--yes", env=guarded, code=5).stderr
    assert "; set ASKTELL_TOKEN" in cli("list", "--url", guarded["ASKTELL_URL"], code=5).stderr


def test_help_loads_nothing_heavy():
    ended = shell(sys.executable, "-X", "importtime", "-m", "asktell", "--help")
    loaded = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert {"typer"} == loaded & {"typer", "httpx", "rich", "numpy", "fastapi", "sqlalchemy"}
    assert "export" in ended.stdout


@pytest.mark.parametrize("with_token", [True, False] if LONG else [True])
@pytest.mark.parametrize(
    ("programs", "file", "name"),
    [(["bash", "curl", "jq"], "loop.sh", "from-shell"), (["Rscript"], "loop.R", "from-r")],
)
def test_the_loop_in_other_languages(server, guarded, programs, file, name, with_token):
    if not all(map(shutil.which, programs)):
        pytest.skip(f"one of {', '.join(programs)} is not installed")
    environment = guarded if with_token else {"ASKTELL_URL": server.url, "ASKTELL_TOKEN": ""}
    ended = shell(programs[0], ROOT / "examples" / file, LANGUAGE="en", **environment)
    if "there is no package called" in ended.stderr:
        pytest.skip("R's httr or jsonlite is not installed")
    assert (ended.returncode, "temperature" in ended.stdout) == (0, True), ended.stderr
    with Api(*environment.values()) as api:
        trials = Study(api, name).trials()
    assert len(trials) == 8
    for trial in trials:
        temperature, solvent = trial["params"].values()
        exact = 90 - (temperature - 72) ** 2 / 70 - 8 * (solvent == "water")
        assert trial["values"]["yield"] == pytest.approx(exact, rel=1e-13)
