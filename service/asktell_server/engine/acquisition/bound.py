"""The upper confidence bound (Srinivas et al. 2010)."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logsumexp

from asktell_server.engine.acquisition.function import Marginal, Stakes
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import (
    Rule,
    Score,
    confidence_bound,
    expected_improvement,
)
from asktell_server.engine.arrays import Array
from asktell_server.engine.space import Space

RISK = 0.1  # that the regret bound behind the schedule of beta does not hold


@dataclass(frozen=True)
class ConfidenceBound(Marginal):
    logarithmic = False
    beta: float | Literal["schedule"]

    def rule(self, best: Array | float, stakes: Stakes) -> Rule:
        return confidence_bound(self._beta(stakes))

    def greedy_rule(self, outlook: Outlook, stakes: Stakes) -> Rule:
        return raised_bound(self._beta(stakes), outlook.means(outlook.running))

    def _beta(self, stakes: Stakes) -> float:
        return scheduled_beta(stakes.space, stakes.results + 1) if self.beta == "schedule" else self.beta


def scheduled_beta(space: Space, step: int) -> float:
    """Theorems 1 and 2 of Srinivas et al. 2010, with the constants a, b and r at 1."""
    if not space.continuous.any():
        return 2 * (math.log(space.size) + math.log(step**2 * math.pi**2 / (6 * RISK)))
    d = int(space.varying.sum())
    fineness = step**2 * d * math.log(4 * d / RISK) ** 0.5
    return 2 * math.log(step**2 * 2 * math.pi**2 / (3 * RISK)) + 2 * d * math.log(fineness)


def raised_bound(beta: float, outcomes: Array) -> Rule:
    """The expected rise of the batch's highest -mean + sqrt(beta pi / 2) |value - mean|.

    For one setting alone, that has the confidence bound as its expectation (Wilson et al. 2018). With g the
    setting's scaled deviation, centred on `swing` in a scenario, it adds max(|g| - behind, 0). That is the
    improvement of g and of -g on max(behind, 0), plus the sure `lead` where behind is negative.
    """
    width, beyond = max(beta * np.pi / 2, 1e-12) ** 0.5, expected_improvement(level=0)
    expected = outcomes.mean(axis=1, keepdims=True)
    highest = (width * abs(outcomes - expected) - expected).max(axis=0)

    def rule(means: Array, variance: Array) -> Score:
        mean = means.mean(axis=1, keepdims=True)
        behind, swing = highest + mean, width * (means - mean)
        up, down = (beyond(behind.clip(0) - way * swing, width**2 * variance) for way in (1, -1))
        lead = (-behind).clip(1e-300)
        terms = np.array([up.value, down.value, np.where(behind < 0, np.log(lead), -np.inf)])
        gain = logsumexp(terms, axis=(0, 2), keepdims=True)
        of_up, of_down, of_lead = np.exp(terms - gain)
        by_behind = np.where(behind < 0, -of_lead / lead, of_up * up.by_mean + of_down * down.by_mean)
        by_swing = width * (of_down * down.by_mean - of_up * up.by_mean)
        by_means = by_swing + (by_behind - by_swing).mean(axis=1, keepdims=True)
        by_variance = width**2 * (of_up * up.by_variance + of_down * down.by_variance)
        return Score(gain[0] - np.log(means.shape[1]), by_means, by_variance)

    return rule
