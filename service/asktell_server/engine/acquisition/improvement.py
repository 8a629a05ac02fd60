"""Expected improvement (Jones et al. 1998), and its discount for noise (Huang et al. 2006), in logs."""

from dataclasses import dataclass, replace

import numpy as np

from asktell_server.engine.acquisition.function import Marginal, Stakes
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import Rule, Score, expected_improvement
from asktell_server.engine.arrays import Array

CROWD_CAUTION = 0.2  # n settings at once explore anyway, so each sees the deviation over n to this power


@dataclass(frozen=True)
class ExpectedImprovement(Marginal):
    augmented: bool

    def rule(self, best: Array | float, stakes: Stakes) -> Rule:
        if self.augmented:
            return augmented_improvement(best - stakes.margin, stakes.noise, stakes.at_once**-CROWD_CAUTION)
        return expected_improvement(best - stakes.margin)

    def greedy_rule(self, outlook: Outlook, stakes: Stakes) -> Rule:
        """A batch clears the margin once, and not again with each pick."""
        return self.rule(outlook.levels.clip(max=outlook.best - stakes.margin), replace(stakes, margin=0))


def augmented_improvement(level: Array | float, noise: float, boldness: float) -> Rule:
    """Expected improvement with a scaled deviation, times the share of a result that is not noise.

    That share, 1 - sqrt(noise / (noise + variance)), stops the search from measuring one spot for ever.
    """
    plain = expected_improvement(level)

    def rule(mean: Array, variance: Array) -> Score:
        score, total_sd = plain(mean, boldness**2 * variance), np.sqrt(variance + noise)
        scale = total_sd * (total_sd + noise**0.5)  # the share is variance / scale, without cancellation
        by_variance = boldness**2 * score.by_variance + 1 / variance - 0.5 / total_sd**2 - 0.5 / scale
        return Score(score.value + np.log(variance / scale), score.by_mean, by_variance)

    return rule
