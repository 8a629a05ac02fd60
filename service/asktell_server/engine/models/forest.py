"""A random forest, whose trees' disagreement stands for uncertainty (Hutter et al. 2011).

As in SMAC, it models log losses, and draws thresholds at random so that the trees disagree between results.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
lazy from sklearn.tree import ExtraTreeRegressor  # half a second, which other methods need not spend

from asktell_server.engine.arrays import Array, Mask, Rows
from asktell_server.engine.models.features import Features
from asktell_server.engine.models.gp import LEAST_VARIANCE
from asktell_server.engine.models.results import Results
from asktell_server.engine.models.warp import Excess, Scaled, Warp

TREES = 24
SHARE_OF_PARAMETERS = 5 / 6  # that a split may choose from
WIDTH = 0.1  # of the warp
PRIME = 20_011  # brings the coordinates of unlisted categories down to size


class Trees:
    def __init__(self, x: Array, z: Array, features: Features) -> None:
        rng = np.random.default_rng(len(x))
        self._features, self._shuffles = features, rng.random((TREES, features.categorical.sum()))
        self._trees, self._seen = [], np.zeros((TREES, len(x)), bool)
        for inputs, seen in zip(self._inputs(x), self._seen, strict=True):
            tree = ExtraTreeRegressor(max_features=SHARE_OF_PARAMETERS, random_state=rng.integers(2**31))
            resampled = rng.integers(len(x), size=len(x))
            seen[resampled] = True
            self._trees.append(tree.fit(inputs[resampled], z[resampled], check_input=False))

    def _inputs(self, x: Array) -> Iterator[Any]:
        """Categories have no order, so each tree sees them in another."""
        x, categorical = self._features(x), self._features.categorical
        inputs, scattered = x.astype(np.float32, order="C"), 1e3 * (1 + x[:, categorical] % PRIME) ** 2
        for shuffle in self._shuffles:
            inputs[:, categorical] = scattered * shuffle % 1
            yield inputs

    def at(self, x: Array, voters: Mask | bool = True) -> tuple[Array, Array]:
        """The mean and the variance over the trees."""
        pairs = zip(self._trees, self._inputs(x), strict=True)
        votes = np.array([tree.predict(inputs, check_input=False) for tree, inputs in pairs])
        return votes.mean(axis=0, where=voters), np.maximum(votes.var(axis=0, where=voters), LEAST_VARIANCE)

    def out_of_bag(self, x: Array) -> tuple[Array, Array]:
        """At the results, each by the trees that never saw it, if there are any."""
        return self.at(x, ~self._seen | self._seen.all(axis=0))


@dataclass(frozen=True)
class Forest(Scaled):
    rows: Rows
    x: Array
    z: Array
    features: Features

    @classmethod
    def of(cls, results: Results, features: Features) -> Self:
        rows = results.most_telling()
        losses = results.losses[rows]
        excess = Excess.of(losses, robust=True)
        warp = Warp.of(excess(losses), WIDTH)
        return cls(excess, warp, rows, results.points[rows], warp(excess(losses)), features)

    @cached_property
    def trees(self) -> Trees:
        return Trees(self.x, self.z, self.features)

    @cached_property
    def fitted(self) -> Array:
        return self.mean(self.x)

    def mean(self, points: Array) -> Array:
        return self.trees.at(points)[0]

    def assuming(self, x: Array, z: Array) -> Trees:
        """The trees if these points came out so."""
        return Trees(np.vstack([self.x, x]), np.append(self.z, z), self.features) if len(x) else self.trees

    def quantiles(self, points: Array, deviations: Array) -> Array:
        return self.losses(*self.trees.at(points), deviations)
