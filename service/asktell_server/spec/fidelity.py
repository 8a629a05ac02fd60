"""How far a run goes: epochs, steps, or a share of the data."""

import math
from fractions import Fraction
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PlainSerializer, model_validator

from asktell_server.spec import limits
from asktell_server.spec.errors import Invalid
from asktell_server.spec.fields import ColumnName, Declared, Number, whole

ROUNDING = Fraction(1, 10**9)  # so that 0.111111111111 counts as a ninth

# A whole one comes back as an integer, for range(fidelity).
Level = Annotated[Number, Field(ge=0, le=limits.INTEGER), AfterValidator(whole), PlainSerializer(whole)]


class Fidelity(Declared):
    """Runs go to between `low` and `high`. If both are whole numbers, so is every trial's fidelity."""

    name: ColumnName
    low: Level
    high: Level
    budget: Level | None = Field(None, description="The most that all trials' fidelities may add up to.")

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.low > self.high:
            raise Invalid(f"low {self.low} is above high {self.high}; swap them")
        if not self.low or self.high / self.low > limits.FIDELITY_RATIO:
            raise Invalid(
                f"low {self.low} is too small beside high {self.high}; give the shortest useful run"
            )
        if self.budget is not None and self.budget < self.high:
            raise Invalid(f"budget {self.budget} pays for no run to high {self.high}; raise it")
        return self

    def rungs(self, eta: int) -> list[float]:
        """Each is eta times the one before, and the last is `high`."""
        low, rung, rungs = Fraction(str(self.low)), Fraction(str(self.high)), list[float]()
        counted = isinstance(self.low, int) and isinstance(self.high, int)
        while rung >= low * (1 - ROUNDING):
            rungs.insert(0, math.floor(rung + Fraction(1, 2)) if counted else whole(float(max(rung, low))))
            rung /= eta
        return rungs
