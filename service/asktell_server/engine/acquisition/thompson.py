"""Thompson sampling: a function from the prior, moved to agree with the results (Wilson et al. 2020)."""

import numpy as np

from asktell_server.engine.acquisition.function import Function, Stakes
from asktell_server.engine.acquisition.outlook import Outlook
from asktell_server.engine.acquisition.worth import Acquisition, Worth
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.models.gp import Expansion
from asktell_server.engine.models.paths import prior_path
from asktell_server.engine.searches.region import Region


class Thompson(Function):
    logarithmic = False

    def build(self, stakes: Stakes, outlook: Outlook, region: Region, rng: Random) -> Acquisition:
        return thompson(outlook, rng)


def thompson(outlook: Outlook, rng: Random) -> Acquisition:
    posterior = outlook.posterior
    process, known, root = posterior.process, posterior.known, posterior.root
    path = prior_path(process, posterior.theta, rng)
    imagined = path(known)[0] + rng.normal(0, np.sqrt(posterior.noise))
    weights = posterior.alpha - root.T @ (root @ imagined)
    if outlook.shifts:  # the first scenario is as random as any
        weights += outlook.shifts.weights[:, 0]
    correction = Expansion(process, posterior.theta, known, weights[:, None])

    def acquisition(x: Array) -> Worth:
        points = process.points(x)
        (values, gradient), (corrections, by_corrections) = path(points), correction.at(x)

        def downhill() -> Array:
            prior = process.widened(process.mean_gradient(points) + gradient(), points)
            return -prior - by_corrections(np.ones((len(x), 1)))

        return Worth(-process.mean(points) - values - corrections[:, 0], downhill)

    return acquisition
