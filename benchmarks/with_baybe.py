"""BayBE with its defaults, for plain floats and categories."""

from typing import Any

import pandas
from baybe import Campaign, active_settings
from baybe.parameters import CategoricalParameter, NumericalContinuousParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget

from problems import Params, Problem


def _parameter(p: Params) -> Any:
    if p["type"] == "float":
        return NumericalContinuousParameter(p["name"], (p["low"], p["high"]))
    return CategoricalParameter(p["name"], p["values"])


class BayBE:
    def __init__(self, problem: Problem, seed: int) -> None:
        active_settings.random_seed = seed
        space = SearchSpace.from_product([_parameter(p) for p in problem.parameters])
        self.campaign = Campaign(space, NumericalTarget("loss", minimize=True))

    def ask(self, count: int) -> list[tuple[Params, Params]]:
        return [(params, params) for params in self.campaign.recommend(count).to_dict("records")]

    def tell(self, handle: Params, value: float | None) -> None:
        self.add([(handle, value)])

    def add(self, results: list[tuple[Params, float]]) -> None:
        self.campaign.add_measurements(pandas.DataFrame([p | {"loss": value} for p, value in results]))
