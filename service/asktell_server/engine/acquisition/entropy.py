"""Entropy search (Hennig and Schuler 2012; Villemonteix et al. 2009), in logs.

The chance that a representer is the optimum is the share of joint draws in which it is. A result weighs each
draw by its likelihood, which gives the chances afterwards. Quadrature averages their entropy over results.

tilt   the correlations of a result with the normals behind the draws
"""

from collections.abc import Callable

import numpy as np
from scipy.special import entr, roots_hermitenorm

from asktell_server.engine.acquisition.draws import Draws
from asktell_server.engine.acquisition.function import Function, Stakes
from asktell_server.engine.acquisition.outlook import Outlook, Slopes, normals
from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.searches.region import Region

DRAWS = 1024
MOST_SCENARIOS = 4
LEAST_GAIN = 1e-9
RESULTS, _WEIGHTS = roots_hermitenorm(7)
WEIGHTS = _WEIGHTS / _WEIGHTS.sum()


class EntropySearch(Function):
    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        return entropy_search(outlook, Draws.of_contenders(outlook, region, rng).representers(rng), rng)


def entropy_search(outlook: Outlook, representers: Draws, rng: Random, draws: int = DRAWS) -> Acquisition:
    behind = normals(representers.rank, draws, rng)
    means = representers.means[:, :MOST_SCENARIOS]
    winners = (means[:, None] + (representers.factor @ behind)[..., None]).argmin(axis=0)
    wins = np.eye(len(means))[winners].reshape(draws, -1)  # a column for each representer in each scenario
    wins, scenarios = wins[:, wins.any(axis=0)], means.shape[1]
    before = entr(wins.mean(axis=0)).sum() / scenarios
    blur = 1 + 64 / draws  # a little more noise, or an exact result would leave a single draw standing

    def rule(means: Array, variance: Array, loadings: Array) -> tuple[Array, Callable[[], Slopes]]:
        total = blur * np.maximum(variance + outlook.noise, np.square(loadings).sum(axis=1, keepdims=True))
        tilt = loadings / np.sqrt(total)
        rest = 1 - np.square(tilt).sum(axis=1)[:, None, None]
        misses = RESULTS[:, None] - (tilt @ behind)[:, None]  # by point, result and draw
        likelihood = np.square(misses) / (-2 * rest)
        likelihood = np.exp(likelihood - likelihood.max(axis=2, keepdims=True))
        likelihood /= likelihood.sum(axis=2, keepdims=True)
        chances = (likelihood.reshape(-1, draws) @ wins).reshape(len(tilt), len(RESULTS), -1)
        after = entr(chances).sum(axis=2) / scenarios
        gain = np.maximum(before - after @ WEIGHTS, LEAST_GAIN)

        def gradient() -> Slopes:
            surprisal = -np.log(chances + 1e-300) @ wins.T / scenarios
            by_log_likelihood = WEIGHTS[:, None] * likelihood * (after[..., None] - surprisal)
            pull = by_log_likelihood * misses / rest
            by_rest = (pull * misses / (2 * rest)).sum(axis=(1, 2))
            by_tilt = pull.sum(axis=1) @ behind.T - 2 * by_rest[:, None] * tilt
            by_tilt *= ((gain > LEAST_GAIN) / gain)[:, None]
            return Slopes(0 * means, -blur * by_tilt * tilt / (2 * total), by_tilt / np.sqrt(total))

        return np.log(gain), gradient

    return outlook.joint(rule, representers.loadings())
