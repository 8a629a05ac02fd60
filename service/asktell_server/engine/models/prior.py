"""A normal prior on log hyperparameters, with bounds."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asktell_server.engine.arrays import Array


@dataclass(frozen=True)
class Prior:
    mean: Array
    precision: Array
    low: Array
    high: Array

    @classmethod
    def single(cls, mean: float, sd: float, low: float, high: float) -> Self:
        return cls(
            np.array([mean], float), np.array([[sd**-2]]), np.array([low], float), np.array([high], float)
        )

    @classmethod
    def shared(
        cls, count: int, mean: float, shared_sd: float, own_sd: float, low: float, high: float
    ) -> Self:
        """Each value is the mean, plus a part that all share, plus a part of its own."""
        precision = (np.eye(count) - 1 / (count + (own_sd / shared_sd) ** 2)) / own_sd**2
        return cls(
            np.full(count, mean, float), precision, np.full(count, low, float), np.full(count, high, float)
        )

    @classmethod
    def join(cls, *priors: Prior) -> Self:
        mean, low, high = np.hstack([[prior.mean, prior.low, prior.high] for prior in priors])
        precision, end = np.zeros((len(mean), len(mean))), 0
        for prior in priors:  # scipy's block_diag costs as much as several steps of a small fit
            start, end = end, end + len(prior)
            precision[start:end, start:end] = prior.precision
        return cls(mean, precision, low, high)

    def __len__(self) -> int:
        return len(self.mean)

    def fixing(self, values: Array) -> Self:
        """This prior with some hyperparameters held at given values. NaN leaves one free."""
        mean, low, high = np.where(np.isnan(values), [self.mean, self.low, self.high], values)
        return replace(self, mean=mean, low=low, high=high)

    def penalty(self, theta: Array) -> tuple[float, Array]:
        """The negative log density up to a constant, and its gradient."""
        away = theta - self.mean
        gradient = self.precision @ away
        return float(0.5 * away @ gradient), gradient
