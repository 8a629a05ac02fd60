"""Predictive entropy search (Hernandez-Lobato et al. 2014), in logs.

Given that a sampled optimum beats the other representers, expectation propagation gives a normal belief in
the normals behind the draws. That it also beats the point in question is one more step of moment matching.

centre, spread   that belief's mean and covariance, for each sampled optimum
given, shared    under it, the variance of the point's value, and its covariance with the optimum's
gap              the point's value less the optimum's. Knowing that it is positive leaves the variance
                 given - lost(z) (given - shared)^2 / gap_variance, where z is its mean in deviations.
"""

from collections.abc import Callable

import numpy as np

from asktell_server.engine.acquisition.draws import Draws
from asktell_server.engine.acquisition.function import Function, Stakes
from asktell_server.engine.acquisition.outlook import Outlook, Slopes, in_scenarios
from asktell_server.engine.acquisition.rules import hazard
from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.models.gp import LEAST_VARIANCE
from asktell_server.engine.searches.region import Region

OPTIMA = 16
SWEEPS = 16
DAMPING = 0.6
SOFTNESS = 1e-9  # a variance that keeps the comparison of equal values well defined
COVERED = 1e-3  # of a point's variance: with less left over, the representers' comparisons include its own
LEAST_GAIN = 1e-12


class PredictiveEntropySearch(Function):
    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        return predictive_entropy_search(
            outlook, Draws.of_contenders(outlook, region, rng).representers(rng), rng
        )


def _truncated(z: Array) -> tuple[Array, Array, Array]:
    """For a standard normal above -z: its mean, the variance that it loses, and that loss's slope."""
    z = z.clip(-30)
    mean = hazard(z)
    lost = mean * (mean + z)
    return mean, lost, mean - lost * (2 * mean + z)


def given_all_positive(offsets: Array, directions: Array) -> tuple[Array, Array]:
    """The centre and spread of standard normals u, given offsets + directions @ u > 0. A stack of such."""
    lengths = np.sqrt(np.square(directions).sum(axis=2) + LEAST_VARIANCE)
    offsets, directions = offsets / lengths, directions / lengths[..., None]
    precisions, pulls = np.zeros((2, *offsets.shape))
    spread = identity = np.eye(directions.shape[2])
    centre = np.zeros(directions[:, 0].shape)
    for _ in range(SWEEPS):
        variance = ((directions @ spread) * directions).sum(axis=2)
        kept = 1 - precisions * variance  # without each comparison's own site
        mean, variance = (
            ((directions * centre[:, None]).sum(axis=2) - variance * pulls) / kept,
            variance / kept,
        )
        total = variance + SOFTNESS
        rise, lost, _ = _truncated((mean + offsets) / np.sqrt(total))
        left = total - lost * variance
        precisions += DAMPING * (lost / left - precisions)
        pulls += DAMPING * ((lost * mean + rise * np.sqrt(total)) / left - pulls)
        spread = np.linalg.inv(identity + directions.mT @ (precisions[..., None] * directions))
        centre = (pulls[:, None] @ directions @ spread)[:, 0]
    return centre, spread


def predictive_entropy_search(outlook: Outlook, representers: Draws, rng: Random) -> Acquisition:
    optima = representers.values(OPTIMA, rng).argmin(axis=0)
    scenarios = np.arange(OPTIMA) % representers.means.shape[1]
    rivals, factor = representers.means.T[scenarios], representers.factor
    own_mean, own = rivals[np.arange(OPTIMA), optima], factor[optima]
    centre, spread = given_all_positive(rivals - own_mean[:, None], factor - own[:, None])
    link = (own[:, None] @ spread)[:, 0]
    best_mean, best_variance = own_mean + (own * centre).sum(axis=1), (own * link).sum(axis=1)
    noise = outlook.noise + SOFTNESS

    def rule(means: Array, variance: Array, loadings: Array) -> tuple[Array, Callable[[], Slopes]]:
        unexplained = np.maximum(variance - np.square(loadings).sum(axis=1, keepdims=True), 0)
        stretched = loadings @ spread  # by optimum, point and normal
        given = unexplained + (stretched * loadings).sum(axis=2).T
        shared = loadings @ link.T
        gap_variance = np.maximum(given + best_variance - 2 * shared, LEAST_VARIANCE)
        z = (means[:, scenarios] + loadings @ centre.T - best_mean) / np.sqrt(gap_variance)
        _, lost, lost_by_z = _truncated(z)
        part = (unexplained > COVERED * variance) * (given - shared) / gap_variance
        reach = part * (given - shared)  # of the variance that the gap to the optimum could explain
        after = np.maximum(given - lost * reach, 0) + noise
        gain = (
            np.maximum(0.5 * np.log((variance + noise) / after).mean(axis=1, keepdims=True), 0) + LEAST_GAIN
        )

        def gradient() -> Slopes:
            by_after = -0.5 / (OPTIMA * after * gain)
            by_z = -by_after * reach * lost_by_z
            by_gap = by_z / np.sqrt(gap_variance)
            by_gap_variance = (by_after * lost * reach - by_z * z / 2) / gap_variance
            by_difference = -2 * by_after * lost * part
            by_given = by_after + by_difference + by_gap_variance
            by_loadings = 2 * (by_given.T[..., None] * (stretched - loadings)).sum(axis=0)
            by_loadings += by_gap @ centre - (by_difference + 2 * by_gap_variance) @ link
            by_variance = by_given + 0.5 / (OPTIMA * (variance + noise) * gain)
            return Slopes(in_scenarios(by_gap, means), by_variance, by_loadings)

        return np.log(gain[:, 0]), gradient

    return outlook.joint(rule, representers.loadings())
