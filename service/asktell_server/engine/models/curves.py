"""One GP over settings and fidelities.

u      a point's last coordinate, its brevity: 0 at full fidelity and 1 at the lowest
link   the correlation of two fidelities
early  min(u, u'), the covariance of what fades as a run goes on

The covariance is link (the settings' + a run's luck) + a shared curve + early (a trend + a run's walk).
Only the first term reaches full fidelity.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from asktell_server.engine.arrays import Array
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.kernels import Covariance, Kernel, Points, Trend, matern32
from asktell_server.engine.models.prior import Prior
from asktell_server.engine.models.process import Process

FULL_LEVEL, DESCENT = -1.1, 1.8  # the prior mean at full fidelity, and how much higher it is at the lowest
BEND = 0.3  # of the shared curve's variance, beside its slope's
POINTS_AT_ONCE = 128
EARLY_TREND = Prior.single(mean=0, sd=1.5, low=-12, high=3)
PRIOR = Prior.join(
    Prior.single(mean=1.2, sd=0.7, low=-3, high=4),  # the link's length scale
    Prior.single(mean=-4, sd=1.5, low=-14, high=2),  # luck
    Prior.single(mean=0, sd=1.5, low=-8, high=4),  # the shared curve
    Prior.single(mean=-4, sd=1.5, low=-14, high=2),  # the walk
    EARLY_TREND,
    EARLY_TREND,
)


class CurveProcess(Process):
    """theta holds that of `full`, the process at full fidelity, and then what PRIOR lists."""

    def __init__(self, main: Kernel, features: Features) -> None:
        self.full = Process(main, features, robust=True, level=FULL_LEVEL)
        self.features = Features(np.zeros(features.columns + 1, bool))  # `full` works out the real ones
        self.categorical, self.prior = self.features.categorical, Prior.join(self.full.prior, PRIOR)

    def _settings(self, a: Points) -> Points:
        return self.full.points(a.x[:, :-1])

    def mean(self, a: Points) -> Array:
        return self.full.mean(self._settings(a)) + DESCENT * a.x[:, -1]

    def covariance(self, theta: Array, a: Points, b: Points) -> Covariance:
        """It has no gradient in the points, since searches run at full fidelity."""
        (inner, own), u, v = np.split(theta, [-len(PRIOR)]), a.x[:, -1, None], b.x[:, -1]
        left, right, early = self._settings(a), self._settings(b), np.minimum(u, v)
        settings, trend = self.full.covariance(inner, left, right), Trend().covariance(own[4:], left, right)
        r2, same = np.square((u - v) / np.exp(own[0])), cdist(left.x, right.x, "sqeuclidean") == 0
        (link, slope), luck, walk = matern32(r2), np.exp(own[1]) * same, np.exp(own[3]) * same * early
        lasting, shared = settings.value + luck, np.exp(own[2]) * (u * v + BEND * early)

        def by_theta(weights: Array) -> Array:
            terms = (-2 * r2 * slope * lasting, link * luck, shared, walk)
            by_own = [np.vdot(weights, term) for term in terms]
            return np.concatenate(
                [settings.by_theta(weights * link), by_own, trend.by_theta(weights * early)]
            )

        return Covariance(link * lasting + shared + early * trend.value + walk, by_theta, lambda _: 0.0)


def at_full_fidelity(curves: Posterior, settings: Array) -> tuple[Posterior, float]:
    """An ordinary posterior with `fitted` at some settings, and the variance of a run's luck.

    A setting's covariance with a known point is the ordinary one times the link, which the weights take in.
    """
    assert isinstance(curves.process, CurveProcess)
    full, (inner, own) = curves.process.full, np.split(curves.theta, [-len(PRIOR)])
    link = matern32(np.square(curves.known.x[:, -1] / np.exp(own[0])))[0]
    known = full.points(curves.known.x[:, :-1])
    posterior = replace(
        curves, process=full, theta=inner, known=known, root=curves.root * link, alpha=curves.alpha * link
    )
    return replace(posterior, fitted=posterior.mean(settings)), float(np.exp(own[1]))


def curves_at(curves: Posterior, settings: Array, brevities: Array) -> tuple[Array, Array]:
    """For each setting, the mean and the covariance of its curve at some brevities and at its end."""
    length = len(brevities) + 1
    means, covariances = np.empty((len(settings), length)), np.empty((len(settings), length, length))
    step = max(POINTS_AT_ONCE // length, 1)
    for start in range(0, len(settings), step):
        some, rows = settings[start : start + step], slice(start, start + step)
        x = np.column_stack([some.repeat(length, axis=0), np.tile([*brevities, 0], len(some))])
        means[rows] = curves.mean(x).reshape(-1, length)
        covariances[rows] = np.einsum("iaib->iab", curves.covariance(x).reshape(2 * (len(some), length)))
    return means, covariances
