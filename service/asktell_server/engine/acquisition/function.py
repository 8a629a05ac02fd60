"""What each acquisition in `spec/acquisitions.py` implements. Its options arrive as fields."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import Rule
from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.searches.region import Region
from asktell_server.engine.space import Space


@dataclass(frozen=True)
class Stakes:
    space: Space
    margin: float  # xi, on the model's scale
    noise: float  # the variance of a result
    results: int
    at_once: int  # settings that will be running


@dataclass(frozen=True, kw_only=True)
class Function(ABC):
    logarithmic: ClassVar[bool] = True  # whether its values are logarithms
    xi: float = 0.0  # in the objective's units

    @abstractmethod
    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        """What the next search of the region climbs."""


class Marginal(Function):
    """It needs only each point's own mean and variance, which a forest has too."""

    @abstractmethod
    def rule(self, best: Array | float, stakes: Stakes) -> Rule: ...

    def greedy_rule(self, outlook: Outlook, stakes: Stakes) -> Rule:
        """What a point adds to the running trials. Unless overridden, the average over their scenarios."""
        return self.rule(outlook.levels, stakes)

    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        rule = self.greedy_rule(outlook, stakes) if outlook.shifts else self.rule(outlook.levels, stakes)
        return outlook.marginal(rule)
