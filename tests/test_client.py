"""The Python client, against a real server."""

import pickle
import threading
from decimal import Decimal

import httpx
import numpy as np
import pytest

import asktell
from helpers import unique_name

SQUARE = {"x": asktell.Float(0, 1), "y": asktell.Float(0, 1)}


class Tensor:
    """Behaves as a torch tensor of one element does."""

    def __init__(self, number):
        self.tolist = lambda: number


class LosesEveryFirstReply(httpx.HTTPTransport):
    lose = True

    def handle_request(self, request):
        response = super().handle_request(request)
        response.read()
        self.lose = not self.lose
        if not self.lose:
            raise httpx.ReadError("the reply was lost")
        return response


def test_the_loop(client):
    parameters = {
        "rate": asktell.Float(1e-5, 1, log=True),
        "layers": asktell.Int(2, 12, step=2),
        "width": asktell.Ordinal(range(64, 257, 64)),
        "optimizer": ["sgd", "adam"],
    }
    study = client.create_study(f"50% #? {unique_name()}", parameters, maximize="score", budget=8)
    assert str(study.best()) == "No results yet."
    for trial in study:
        study.tell(trial, trial.params["layers"] + trial.id / 100)
    with pytest.raises(asktell.Done, match="budget"):
        study.ask()

    trials, best = client.study(study.name).trials(), study.best()
    assert best.observed == [max(trials, key=lambda trial: trial.values["score"])]
    assert study.predict([best.recommended[0].params]) == [best.recommended[0].prediction]
    assert f"trial {best.observed[0].id}, score = 12" in str(best)
    assert trials[-1].prediction["score"].low < trials[-1].prediction["score"].high
    assert study.uid in [each.uid for each in client.studies()]


def test_every_kind_of_tell(client):
    study = client.create_study(unique_name(), SQUARE, minimize="loss")
    first, second, third = study.ask(3)
    assert study.tell(first, {"loss": 684, "cost": None}, params={"x": 2}, sd=1, note="hot").params["x"] == 2
    assert study.correct(first, 68.4, reason="typo").history[0]["was"] == {"values": {"loss": 684}}
    assert study.fail(second, "clogged").note == "clogged"
    assert study.cancel(third.id).state == "cancelled"
    assert study.add({"x": 0, "y": 0}, 0, excluded=True).values == {"loss": 0}
    assert [trial.id for trial in study.trials("completed")] == [1, 4]


@pytest.mark.parametrize(
    "value",
    [np.float32(2), np.int64(2), np.array(2.0), np.array([2]), Tensor(2), Decimal(2), np.longdouble(2)],
)
def test_numpy_and_torch_values_are_numbers(client, value):
    parameters = {"n": asktell.Int(np.int64(1), Tensor(5)), "c": asktell.Categorical(np.array([True, False]))}
    study = client.create_study(unique_name(), parameters, minimize="loss", seed=np.uint8(1))
    assert study.tell(study.ask(), value).values == {"loss": 2}
    added = study.add({"n": np.int32(3), "c": np.True_}, {"loss": value}, metadata={"curve": np.arange(2)})
    assert (added.params, added.values, added.metadata) == (
        {"n": 3, "c": True},
        {"loss": 2},
        {"curve": [0, 1]},
    )


def test_refusals_are_exceptions_with_the_servers_words(client):
    study = client.create_study(unique_name(), SQUARE, minimize="loss")
    trial = study.ask()
    for nothing in (float("nan"), np.ma.masked):
        with pytest.raises(asktell.Invalid, match="failed"):
            study.tell(trial, nothing)
    with pytest.raises(asktell.NotFound, match="trial 9"):
        study.tell(9, 1)
    with pytest.raises(asktell.Conflict, match="budget"):
        client.create_study(study.name, SQUARE, minimize="loss", budget=3)
    with pytest.raises(TypeError, match=r"asktell\.Float"):
        client.create_study(study.name, {"x": (0, 1)}, minimize="loss")
    study.delete()
    successor = client.create_study(study.name, SQUARE, minimize="loss")
    successor.ask()
    with pytest.raises(asktell.Conflict, match="another study"):
        successor.tell(trial, 1)
    with pytest.raises(asktell.Conflict, match="uid"):
        study.tell(trial, 1)


def test_lost_replies_double_nothing(server):
    study = asktell.Client(server.url, transport=LosesEveryFirstReply()).create_study(
        unique_name(), SQUARE, minimize="loss"
    )
    study.tell(study.ask(), 1)
    study.add({"x": 0, "y": 0}, 2)
    assert [trial.values for trial in study.trials()] == [{"loss": 1}, {"loss": 2}]
    study.delete()


def test_a_result_waits_for_an_absent_server_or_ends_up_in_the_error(own_server):
    study = asktell.Client(own_server.url).create_study("s", SQUARE, minimize="loss")
    trial = study.ask()
    own_server.kill()
    with pytest.raises(asktell.Unavailable, match=r'"trial": 1, "value": 68\.4') as gave_up:
        study.retrying_for(0.2).tell(trial, 68.4)
    assert pickle.loads(pickle.dumps(gave_up.value)).request == gave_up.value.request
    restart = threading.Thread(target=own_server.start)
    restart.start()
    assert study.tell(trial, 68.4).state == "completed"
    restart.join()


def test_the_environment_names_the_server_and_proxies_do_not_apply_to_this_machine(server, monkeypatch):
    monkeypatch.setenv("ASKTELL_URL", server.url + "/")
    monkeypatch.setenv("ALL_PROXY", "unusable://127.0.0.1")
    study = asktell.Client().create_study(unique_name(), SQUARE, minimize="loss")
    assert pickle.loads(pickle.dumps(study)).ask().id == 1


def test_a_campaign_with_a_context_a_target_and_a_limit(client, tmp_path):
    space = {"x": asktell.Float(0, 1), "lot": asktell.Context(categorical=True)}
    study = client.create_study(
        unique_name(), space, target={"pH": 7}, limits=[asktell.Limit("cost", max=9)], budget=8, seed=1
    )
    best = study.optimize(lambda x, lot=None: {"pH": 10 * x, "cost": x, "lot": "A"}, progress=False)
    assert best.recommended[0].params == {"x": pytest.approx(0.7, abs=0.01), "lot": "A"}
    study.update(space | {"stirred": asktell.Categorical([True, False], previously=False)}, budget=None)
    assert (study.budget, study.ask(fixed={"lot": "B", "stirred": True}).params["lot"]) == (None, "B")
    assert study.best(fixed={"lot": "B"}).recommended[0].params["lot"] == "B"
    study.export(sheet := tmp_path / "all.csv")
    assert study.import_sheet(sheet, dry_run=True) == asktell.Imported(0, 8, 1, [])
    with pytest.raises(FileExistsError):
        study.export(sheet)
    with pytest.raises(TypeError, match="budgte"):
        study.update(budgte=3)


def test_a_tasting(client):
    study = client.create_study(
        unique_name(), {"x": asktell.Float(0, 1)}, feedback="preference", lease_seconds=60
    )
    first, second = study.ask(2)
    study.compare(second, first)
    study.tie(*study.ask(2))
    assert [trial.state for trial in study.trials()] == ["completed"] * 3
    assert study.best().recommended[0].trial != first.id
    with pytest.raises(TypeError, match="pairs"):
        study.ask()
