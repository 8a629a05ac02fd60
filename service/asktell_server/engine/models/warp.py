"""The map from losses to the standardized values that the GP models.

Losses are skewed: a few bad runs would flatten all the rest. So the model sees
log1p(excess / width), where the excess over the best loss is measured in typical excesses
and the width is fitted. An infinite width leaves the losses' shape as it is.
"""

import math
import sys
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from asktell_server.engine.arrays import Array

ABSURD = 1e4  # typical excesses; a loss beyond this says only that the run went badly
FIRST = 5  # distinct results, which are mostly a design's


def _before_a_leap(rising: Array) -> float:
    """The last value, unless some of the top quarter leap absurdly far above the one before them."""
    top = rising[min(max(3 * len(rising) // 4 - 1, 2), len(rising) - 1) :]
    return float(top[np.argmax(np.append(top[1:] / ABSURD > top[:-1], True))])


@dataclass(frozen=True)
class Excess:
    """Losses in typical excesses over the best. Halves keep the difference of any two floats finite."""

    best: float
    half_typical: float
    ceiling: float

    @classmethod
    def of(cls, losses: Array, robust: bool, least: float = 0.0) -> Self:
        """Typical is the median if a warp will follow, and otherwise the largest that is not absurd."""
        halves, rows = np.unique(losses / 2 - losses.min() / 2, return_index=True)
        # Once a search has converged its results are all alike, which must not make the first ones absurd.
        first = np.sort(halves[np.argsort(rows)[:FIRST]])
        early = float(first[(len(first) - 1) // 2])
        middle = halves[len(halves) // 2] if robust else max(_before_a_leap(halves), early)
        half_typical = float(max(middle, least / 2) or abs(losses[0]) / 2 or 1.0)
        sane = halves[halves / ABSURD <= np.clip(early, half_typical, half_typical * ABSURD**3)]
        return cls(float(losses.min()), half_typical, max(2 * float(sane[-1] / half_typical), 2.0))

    def __call__(self, losses: Array) -> Array:
        return np.minimum(self.uncut(losses), self.ceiling)

    def uncut(self, losses: Array) -> Array:
        with np.errstate(over="ignore"):
            return (losses / 2 - self.best / 2) / self.half_typical

    def deviation(self, sd: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.minimum(sd / 2 / self.half_typical, ABSURD)

    def amount(self, difference: Array) -> Array:
        """A difference of excesses, in the losses' units."""
        return replace(self, best=0).inverse(difference)

    def inverse(self, excess: Array) -> Array:
        with np.errstate(over="ignore"):
            losses = 2 * (self.best / 2 + excess * self.half_typical)
        return losses.clip(-sys.float_info.max, sys.float_info.max)


@dataclass(frozen=True)
class Warp:
    width: float
    centre: float
    spread: float

    @classmethod
    def of(cls, excess: Array, width: float, least_spread: float = 0.0) -> Self:
        bent = np.log1p(excess / width)
        centre = float(bent.sum()) / len(bent)
        spread = math.sqrt(np.square(bent - centre).sum() / len(bent))
        return cls(width, centre, max(spread, least_spread / width) or 1 / width)

    def __call__(self, excess: Array) -> Array:
        return (np.log1p(excess / self.width) - self.centre) / self.spread

    def extended(self, excess: Array) -> Array:
        """Also below the best loss, as the inverse of `inverse`."""
        return self(excess.clip(0)) + excess.clip(max=0) / (self.width * self.spread)

    def slope(self, excess: Array) -> Array:
        return 1 / ((self.width + excess) * self.spread)

    def inverse(self, z: Array) -> Array:
        """Below the best loss the map goes on as a straight line, so no improvement is ruled out."""
        bent = np.minimum(z * self.spread + self.centre, 600)
        return self.width * np.where(bent > 0, np.expm1(bent), bent)

    def by_log_width(self, excess: Array, z: Array) -> tuple[Array, Array]:
        """The derivatives of z and of the log slope, with the centre and spread following the width."""
        by_bent = -excess / (self.width + excess)
        by_log_spread = z @ by_bent / (len(z) * self.spread)
        by_z = (by_bent - by_bent.sum() / len(z)) / self.spread - z * by_log_spread
        return by_z, -(1 + by_bent) - by_log_spread


@dataclass(frozen=True)
class Scaled:
    """A model on the warped scale, with the ways there and back."""

    excess: Excess
    warp: Warp

    def standardize(self, losses: Array) -> Array:
        return self.warp(self.excess(losses).clip(0))

    def margin(self, amount: float) -> float:
        """An improvement on the best loss, on the warped scale."""
        return float(self.excess.deviation(np.array(amount)) * self.warp.slope(np.array(0.0)))

    def losses(self, mean: Array, variance: Array, deviations: Array) -> Array:
        """At some standard deviations from the mean: a column for each."""
        return self.excess.inverse(self.warp.inverse(mean[:, None] + np.sqrt(variance)[:, None] * deviations))
