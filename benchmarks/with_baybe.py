"""BayBE with its defaults, for continuous parameters."""

import pandas
from baybe import Campaign, active_settings
from baybe.parameters import NumericalContinuousParameter
from baybe.searchspace import SearchSpace
from baybe.targets import NumericalTarget

from problems import Params, Problem


class BayBE:
    def __init__(self, problem: Problem, seed: int) -> None:
        active_settings.random_seed = seed
        ranges = [NumericalContinuousParameter(p["name"], (p["low"], p["high"])) for p in problem.parameters]
        self.campaign = Campaign(SearchSpace.from_product(ranges), NumericalTarget("loss", minimize=True))

    def ask(self, count: int) -> list[tuple[Params, Params]]:
        return [(params, params) for params in self.campaign.recommend(count).to_dict("records")]

    def tell(self, handle: Params, value: float | None) -> None:
        self.add([(handle, value)])

    def add(self, results: list[tuple[Params, float]]) -> None:
        self.campaign.add_measurements(pandas.DataFrame([p | {"loss": value} for p, value in results]))
