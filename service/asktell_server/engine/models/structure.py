"""What no descent finds, and so is found by trying: the periods of a kernel, and the groups of a sum."""

from collections.abc import Iterator

import numpy as np

from asktell_server.engine.arrays import Array
from asktell_server.engine.models.additive import Additive
from asktell_server.engine.models.evidence import Evidence
from asktell_server.engine.models.gp import inverse_root
from asktell_server.engine.state import Groups

MOST_SCANNED = 4  # parameters, those that matter most
CYCLES = np.arange(0.5, 20.1, 0.25)  # in a parameter's range
LENIENCE = 0.1  # a noise variance under which a period that is nearly right does not look hopeless
MOST_MERGES = 48  # tried at one fit


def _misfit(covariance: Array, z: Array, noise: Array) -> float:
    """The negative log likelihood, up to a constant."""
    root = inverse_root(covariance, noise)
    return float(0.5 * np.square(root @ z).sum() - np.log(root.diagonal()).sum())


def scanned_periods(evidence: Evidence, fitted: Array) -> Array:
    """A start for the fit, with each period in turn set to the best of many."""
    process, theta = evidence.process, evidence.prior.mean.copy()
    dimensions, points = len(process.categorical), process.points(evidence.x)
    theta[-2] = max(theta[-2], np.log(LENIENCE))
    z, noise = evidence.standardized(theta)
    periods = -np.log(CYCLES[: CYCLES.searchsorted(len(z) / 2) + 1])
    scales = np.exp(fitted[:dimensions][~process.categorical] + fitted[dimensions + 1 : -2])
    for index in dimensions + 1 + np.argsort(scales)[:MOST_SCANNED]:
        costs = []
        for period in periods:
            theta[index] = period
            costs.append(_misfit(process.covariance(theta[:-2], points, points).value, z, noise))
        theta[index] = periods[np.argmin(costs)]
    return theta


def regrouped(evidence: Evidence, theta: Array, largest: int) -> Groups:
    """Split off and merge while the results are better explained, by more than chance would give."""
    process, kernel = evidence.process, evidence.process.main
    assert isinstance(kernel, Additive)
    points, (z, noise) = process.points(evidence.x), evidence.standardized(theta)
    groups = {tuple(group) for group in kernel.groups}
    covariance = process.covariance(theta[:-2], points, points).value
    misfit, price = _misfit(covariance, z, noise), np.log(len(process.categorical))  # of one group less

    def term(group: tuple[int, ...]) -> Array:
        return kernel.term(theta[:-2], list(group), points, points).value

    def moves() -> Iterator[tuple[set[tuple[int, ...]], set[tuple[int, ...]]]]:
        """The groups to take away and to add. They are drawn up late, from the groups as they stand."""
        for column in range(len(process.categorical)):
            [home] = (group for group in groups if column in group)
            if len(home) > 1:
                yield {home}, {(column,), tuple(other for other in home if other != column)}
        alone = np.array([term((column,)) for column in range(len(process.categorical))])
        for pair in _interactions(alone, inverse_root(covariance, noise), z)[:MOST_MERGES]:
            homes = {group for group in groups if not {*pair}.isdisjoint(group)}
            if len(homes) == 2 and sum(map(len, homes)) <= largest:
                yield homes, {tuple(sorted(sum(homes, ())))}

    for old, new in moves():
        changed = covariance + sum(map(term, sorted(new))) - sum(map(term, sorted(old)))
        if (rival := _misfit(changed, z, noise)) + price * (len(old) - len(new)) < misfit:
            groups, covariance, misfit = groups - old | new, changed, rival
    return tuple(sorted(groups))


def _interactions(terms: Array, root: Array, z: Array) -> list[list[int]]:
    """Pairs of parameters, by how fast the likelihood would rise with the product of their terms added."""
    precision = root.T @ root
    alpha = precision @ z
    for axis in (1, 2):  # without their constant parts, a product holds nothing that its factors do
        terms -= terms.mean(axis=axis, keepdims=True)
    flat = terms.reshape(len(terms), -1)
    slopes = (flat * (np.outer(alpha, alpha) - precision).ravel()) @ flat.T
    pairs = np.transpose(np.triu_indices(len(terms), 1))
    return pairs[np.argsort(-slopes[*pairs.T])].tolist()
