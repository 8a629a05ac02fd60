"""asktell run, and training loops in the client."""

import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest

import asktell
from asktell.output import Reader
from helpers import command, eventually, unique_name

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs signals")
EPOCHS = asktell.Fidelity("epochs", 1, 9, budget=70)


def create(client, space=None, **options):
    space = space or {"x": asktell.Float(0, 1)}
    return client.create_study(unique_name(), space, minimize="loss", seed=1, **options)


def arguments(server, study, script, *rest, options=()):
    return [
        "run",
        study.name,
        f"--url={server.url}",
        *options,
        "--",
        sys.executable,
        "-S",
        "-c",
        script,
        *rest,
    ]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_values_reach_the_program_as_they_are_and_without_a_shell(client, server):
    words = ["a b", "$(echo no); {x}", "é'\""]
    space = {
        "Temp (°C)": asktell.Float(-2e-7, -1e-7),
        "word": words,
        "x": asktell.Int(1, 1, when={"word": "a b"}),
    }
    study = create(client, space, budget=6)
    script = (
        "import sys, json; print(json.dumps({'loss': 1, 'seen': json.dumps(sys.argv[1:])})); print('done')"
    )
    given = ["--heat={Temp (°C)}", "{word}", "--x", "{x}", '{"id": {trial}}', "{{word}}"]
    ended = command(*arguments(server, study, script, *given, options=["--workers=2"]))
    assert (ended.returncode, "Best measured" in ended.stdout, "done" in ended.stderr) == (0, True, True), (
        ended
    )
    assert {trial.params["word"] for trial in study.trials()} == {*words}
    for trial in study.trials():
        heat, *rest = json.loads(trial.metadata["seen"])
        assert (float(heat.removeprefix("--heat=")), "e-" in heat) == (trial.params["Temp (°C)"], False)
        own = ["--x", "1"] if "x" in trial.params else []
        assert rest == [trial.params["word"], *own, f'{{"id": {trial.id}}}', "{word}"]


@posix_only
def test_crashes_and_timeouts_fail_their_trials_and_leave_no_process(client, server):
    study = create(client, budget=5)
    script = """
import os, subprocess, sys, time
trial = int(os.environ["ASKTELL_TRIAL"])
sys.stderr.buffer.write(b"noise\\n" * 30000 + b"\\xff\\0 the cause\\n")
child = subprocess.Popen(["sleep", "600"])
print(child.pid, file=sys.stderr)
print(["loss=1", "loss=1", "loss: nan", "nothing", "loss=2"][trial - 1])
time.sleep({1: 600, 5: 1}.get(trial, 0))
sys.exit(3 * (trial == 2))
"""
    options = ["--timeout=4", "--workers=5", "--lease-seconds=2", "--quiet"]
    ended = command(*arguments(server, study, script, "{x}", options=options))
    slow, crashed, nan, silent, good = study.trials()
    assert (ended.returncode, ended.stderr, good.values) == (0, "", {"loss": 2})
    assert (nan.state, "not a result" in nan.note) == ("failed", True)
    for trial, words in ((slow, "over 4 s"), (crashed, "code 3"), (silent, "no result")):
        assert (trial.state, words in trial.note, "the cause" in trial.note) == ("failed", True, True)
        eventually(lambda: is_gone(int(trial.note.split()[-1])), 5)  # noqa: B023


@posix_only
@pytest.mark.parametrize(
    ("number", "state", "workers"),
    [("SIGINT", "cancelled", 2), ("SIGHUP", "expired", 1), ("SIGKILL", "expired", 2)],
)
def test_a_signal_ends_the_programs_and_fails_no_trial(client, server, number, state, workers):
    study = create(client)
    script = "import os, time; print('pid', os.getpid()); time.sleep(600)"
    run = arguments(server, study, script, "{x}", options=[f"--workers={workers}"])
    with subprocess.Popen(
        [sys.executable, "-m", "asktell", *run], stderr=subprocess.PIPE, text=True
    ) as runner:
        pids = [int(runner.stderr.readline().split()[1]) for _ in range(workers)]
        runner.send_signal(getattr(signal, number))
        assert runner.wait(60)
    ended = ([state] * workers, True)
    eventually(
        lambda: ([trial.state for trial in study.trials()], all(map(is_gone, pids))) == ended,
        seconds=60 if number == "SIGKILL" else 0,
    )


@posix_only
def test_a_wrappers_children_may_finish_their_output_and_their_checkpoint(client, server, tmp_path):
    study = create(client, budget=2)
    script = """
    if [ $1 = 1 ]; then (sleep 0.3; echo loss=1) & exit; fi
    (trap 'sleep 0.3; touch saved; exit' TERM; sleep 600 & wait)
    echo loss=2
    """
    options = [f"--url={server.url}", "--timeout=1", "--workers=2"]
    command("run", study.name, *options, "--", "sh", "-c", script, "{x}", "{trial}", cwd=tmp_path)
    assert ([trial.values for trial in study.trials()], (tmp_path / "saved").exists()) == (
        [{"loss": 1}, {}],
        True,
    )


def test_a_program_that_prints_its_curve_is_stopped_early(client, server):
    study = create(client, fidelity=asktell.Fidelity("epochs", 1, 9, budget=120))
    script = """
import sys
for epoch in range(1, int(sys.argv[2]) + 1):
    print(f"epochs={epoch} val_loss=7 loss={(float(sys.argv[1]) - 0.3) ** 2 + 1 / epoch}")
"""
    assert command(*arguments(server, study, script, "{x}", "{epochs}")).returncode == 0
    assert {trial.state for trial in study.trials()} == {"stopped", "completed"}
    for trial in study.trials():
        assert study.reports(trial)[trial.fidelity] == trial.values


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([sys.executable, "--rate={rat}", "{epochs}"], "use {rate}"),
        (["no-such-program", "{rate}", "{epochs}"], "cannot be started"),
    ],
)
def test_a_mistaken_command_spends_no_budget(client, server, given, words):
    study = create(client, {"rate": asktell.Float(0, 1)}, fidelity=EPOCHS)
    ended = command("run", study.name, f"--url={server.url}", "--", *given)
    assert (ended.returncode, words in ended.stderr) == (1, True), ended.stderr
    assert {trial.state for trial in study.trials()} <= {"cancelled"}


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("starting\n0.5\nDone.", 0.5),
        ("[1] -1e-3\r", -0.001),
        ("loss=0.251\n0.25123", 0.25123),
        ("loss =\n\n    0.4100\n\nepochs =\n\n    9", 0.41),
        ("step=9,loss=0.41,acc=0.9\ntrain loss: 0.05", 0.41),
        ('{"metrics": {"loss": "0.41"}}', 0.41),
        ("loss=1\nloss: tensor(0.3) 120/500", 0.3),
        ("loss=0.41\n42", "a bare number follows"),
        ("loss =\n 1.0e-03 *\n 0.4100", "a bare number follows"),
        *((f"loss=1\n{last}", "not one number") for last in ("0,41", "loss: 1 234.5", "loss: 91 / 100")),
        *(
            (f"loss: {text}", "not one number")
            for text in (
                "2 min 30 s",
                "0m2.5s",
                "1h30",
                "1 day, 2:03:04",
                "2 minutes and 30 seconds",
                "2s 30ms",
            )
        ),
        *((f"loss: {text}", "not one number") for text in ("1.5D-03", "1_000", "1'234", "10^-3", "10**-3")),
        *(
            (f"loss: 2{rest}", 2)
            for rest in (" min", "s 30ms/step", " s, 30 items", " - 5s", "**", " m=3", ".0e0 7")
        ),
        ("\x1b[32mLoss\x1b[0m : 0.5, val_loss: 7, train/loss=8", 0.5),
        ("{'loss': 0.5}", 0.5),
        ('{"loss": 0.5, "lr": 2}\n{"event": "end"}', 0.5),
        ("loss=1\nloss: 0,35", "'0,35' is not one number"),
        ('{"loss": true}', "not one number"),
        ("val loss: 1, test loss: 2", "twice"),
        ("", "no result"),
    ],
)
def test_results_in_output(output, expected):
    reader = Reader(SimpleNamespace(objectives=[{"name": "loss"}], limits=[], fidelity=None), {})
    for line in output.split("\n"):
        reader.read(line)
    if isinstance(expected, str):
        with pytest.raises(asktell.AsktellError, match=expected):
            reader.last()
    else:
        assert reader.last()["loss"] == expected


def test_a_result_in_another_unit_than_the_first_fails_its_trial(client, server):
    study = create(client, budget=4)
    script = "import sys; print('loss:', ['0', '950 ms', '1.2 s', '800ms'][int(sys.argv[1]) - 1])"
    command(*arguments(server, study, script, "{trial}", "{x}"))
    assert [trial.values.get("loss") for trial in study.trials()] == [0, 950, None, 800]
    assert "keep to one unit" in study.trials()[2].note


def test_an_objective_gets_its_fidelity_or_reports(client):
    def reporting(trial, x):
        for epoch in range(1, trial.fidelity + 1):
            if trial.report(epoch, (x - 0.3) ** 2 + 1 / epoch):
                return

    for objective in (lambda x, epochs: (x - 0.3) ** 2 + 1 / epochs, reporting):
        study = create(client, fidelity=EPOCHS)
        [best] = study.optimize(objective, workers=2, progress=False).observed
        assert (best.fidelity, best.values) == (9, {"loss": (best.params["x"] - 0.3) ** 2 + 1 / 9})
        assert study.counts()["failed"] == study.counts()["pending"] == 0


def test_an_objective_must_take_its_fidelity_and_do_without_what_may_not_apply(client):
    with pytest.raises(TypeError, match="epochs"):
        create(client, fidelity=EPOCHS).optimize(lambda x: x)
    with pytest.raises(TypeError, match="'x'"):
        create(client, {"on": [0, 1], "x": asktell.Float(0, 1, when={"on": 1})}).optimize(lambda on, x: x)


def test_several_objectives_are_read_by_name_from_any_line():
    reader = Reader(
        SimpleNamespace(
            objectives=[{"name": "loss"}, {"name": "time"}], limits=[{"name": "size"}], fidelity=None
        ),
        {},
    )
    for line in ("time: 1", '{"loss": 0.5, "size": null}', "time=12 s", "7"):
        reader.read(line)
    assert reader.last() == {"loss": 0.5, "size": None, "time": 12}
