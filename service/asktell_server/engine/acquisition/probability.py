"""The probability of improvement (Kushner 1964), in logs."""

import numpy as np

from asktell_server.engine.acquisition.function import Marginal, Stakes
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.rules import Rule, Score, chance_below
from asktell_server.engine.arrays import Array

LEAST_GAIN = 0.005  # on the model's scale: with no margin, the surest improvement is the smallest step.
NEVER = -200.0  # a log weight. It is finite, so that settings still rank when the batch is sure to improve.


class ProbabilityOfImprovement(Marginal):
    def rule(self, best: Array | float, stakes: Stakes) -> Rule:
        return chance_below(_level(best, stakes), noise=0)

    def greedy_rule(self, outlook: Outlook, stakes: Stakes) -> Rule:
        """The chance of improving where none of the running trials does."""
        improved = outlook.means(outlook.running).min(axis=0) < _level(outlook.best, stakes)
        alone, weights = self.rule(outlook.best, stakes), np.where(improved, NEVER, 0)

        def rule(means: Array, variance: Array) -> Score:
            score = alone(means, variance)
            return score._replace(value=score.value + weights)

        return rule


def _level(best: Array | float, stakes: Stakes) -> Array | float:
    return best - (stakes.margin or LEAST_GAIN)
