"""Open Source Vizier with its default algorithm, in process and in memory, for continuous parameters."""

import uuid
from typing import Any

from vizier.service import SQL_MEMORY_URL, clients
from vizier.service import pyvizier as vz

from problems import Params, Problem


class Vizier:
    def __init__(self, problem: Problem, seed: int) -> None:
        clients.environment_variables.servicer_kwargs["database_url"] = SQL_MEMORY_URL
        config = vz.StudyConfig(algorithm="DEFAULT")
        for p in problem.parameters:
            config.search_space.root.add_float_param(p["name"], p["low"], p["high"])
        config.metric_information.append(vz.MetricInformation("loss", goal=vz.ObjectiveMetricGoal.MINIMIZE))
        self.study = clients.Study.from_study_config(config, owner="benchmark", study_id=uuid.uuid4().hex)

    def ask(self, count: int) -> list[tuple[Any, Params]]:
        return [(trial, dict(trial.parameters)) for trial in self.study.suggest(count=count)]

    def tell(self, handle: Any, value: float | None) -> None:
        handle.complete(vz.Measurement({"loss": value}))

    def add(self, results: list[tuple[Params, float]]) -> None:
        for params, value in results:
            self.study.add_trial(vz.Trial(parameters=params).complete(vz.Measurement({"loss": value})))
