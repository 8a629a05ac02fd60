"""The expected hypervolume improvement (Emmerich et al. 2011), in logs.

What no result dominates yet is cut into boxes. Outcomes are independent, so the part of a box that a setting
is expected to dominate is a product, with a factor for each objective:

    the integral, from the box's low to its high edge, of the chance that the shortfall is below t.

Volumes are in the outcomes' own proportions, whereas the GP is normal on a warped scale. With the warp taken
as straight between some knots, each factor is a weighted sum of the expected improvements on those knots.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from asktell_server.engine.acquisition.rules import density
from asktell_server.engine.acquisition.worth import Acquisition, Worth
from asktell_server.engine.arrays import Array
from asktell_server.engine.models.gp import Posterior
from asktell_server.engine.models.warp import Warp

MOST_BOXES = 400  # the largest are kept
BENDS = 12  # knots that follow the warp, beside those at the boxes' edges
TINY = 1e-300


class Boxes(NamedTuple):
    """A row each. Shortfalls are in typical excesses, so the best are near 0."""

    low: Array
    high: Array

    @classmethod
    def below(cls, reference: Array) -> Boxes:
        return cls(np.full((1, len(reference)), -np.inf), reference[None])

    def without(self, point: Array) -> Boxes:
        """Less what a point dominates. Each box that it reaches leaves up to one piece for each objective."""
        reached = np.all(point < self.high, axis=1)
        lows, highs = [self.low[~reached]], [self.high[~reached]]
        low, high = self.low[reached], self.high[reached]
        for column, edge in enumerate(point):
            beneath = low[:, column] < edge
            lows.append(low[beneath])
            highs.append(high[beneath])
            highs[-1][:, column] = low[beneath, column] = edge
        low, high = np.vstack(lows), np.vstack(highs)
        if len(low) <= MOST_BOXES:
            return Boxes(low, high)
        largest = np.argsort(-np.prod(high - np.where(np.isinf(low), high.clip(max=0) - 0.2, low), axis=1))
        return Boxes(low[largest[:MOST_BOXES]], high[largest[:MOST_BOXES]])


class Side:
    """One objective's factor in each box."""

    def __init__(self, warp: Warp, target: float, low: Array, high: Array) -> None:
        self._pivot = -np.inf
        spans = [(1, low, high)]
        if not np.isnan(target):  # within t of it means below target + t, and not below target - t
            low, self._pivot = low.clip(0), float(warp.extended(np.array(target)))
            spans = [(1, target + low, target + high), (-1, target - high, target - low)]
        edges = np.concatenate([[0], *(ends[np.isfinite(ends)] for _, *both in spans for ends in both)])
        knots = np.union1d(edges, warp.inverse(np.linspace(warp(np.array(0.0)), warp(edges.max()), BENDS)))
        self._levels = warp.extended(knots)
        rises = np.diff(self._levels)
        slopes = np.append(warp.width * warp.spread, np.diff(knots) / np.where(rises > 0, rises, np.inf))
        # The weights for the integral up to each knot, after a first row for that up to minus infinity.
        upto = np.cumsum(np.diag(slopes) - np.diag(slopes[1:], -1), axis=0)
        upto, knots = np.vstack([0 * knots, upto]), np.append(-np.inf, knots)
        self._weights: Array = np.sum(
            [
                sign * (upto[knots.searchsorted(end)] - upto[knots.searchsorted(start)])
                for sign, start, end in spans
            ],
            axis=0,
        ).T

    def at(self, mean: Array, variance: Array) -> tuple[Array, Array, Array]:
        """The factors, and the slopes in the mean and the variance of the improvements behind them."""
        # Below a target the improvements are large and cancel, so their mirror images are summed instead.
        way, sd = np.where(mean < self._pivot, -1, 1)[:, None], np.sqrt(variance)[:, None]
        z = way * (self._levels - mean[:, None]) / sd
        chance, height = ndtr(z), density(z)
        return np.maximum(sd * (height + z * chance) @ self._weights, TINY), -way * chance, height / (2 * sd)

    def pull_back(self, by_factors: Array) -> Array:
        return by_factors @ self._weights.T


def hypervolume_improvement(
    posteriors: Sequence[Posterior], warps: Sequence[Warp], targets: Array, boxes: Boxes, doubt: float = 1.0
) -> Acquisition:
    """`doubt` scales the variances."""
    sides = list(map(Side, warps, targets, boxes.low.T, boxes.high.T, strict=True))

    def acquisition(points: Array) -> Worth:
        moments = [posterior.at(points) for posterior in posteriors]
        factors = [
            side.at(each.mean, doubt * each.variance) for side, each in zip(sides, moments, strict=True)
        ]
        volumes = np.prod([factor for factor, _, _ in factors], axis=0)
        total = volumes.sum(axis=1, keepdims=True) + TINY

        def gradient() -> Array:
            by_points = np.zeros(points.shape)
            for side, each, (factor, by_mean, by_variance) in zip(sides, moments, factors, strict=True):
                by_knots = side.pull_back(np.where(factor > 1e10 * TINY, volumes / total / factor, 0))
                by_points += each.by_points(
                    (by_knots * by_mean).sum(1), doubt * (by_knots * by_variance).sum(1)
                )
            return by_points

        return Worth(np.log(total[:, 0]), gradient)

    return acquisition
