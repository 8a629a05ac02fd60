"""What a model sees of a point. Most coordinates are their own feature.

A periodic one becomes a point on a circle, and a category with descriptors becomes those.
"""

from collections.abc import Collection
from typing import Self

import numpy as np

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.space import Space
from asktell_server.spec.parameters import CategoricalParameter, label

RADIUS = 0.3
MOST_DESCRIPTORS = 6  # more are cut down to as many principal components


class Features:
    """`sources` has each feature's column. The first features stand in the columns' own order."""

    def __init__(self, categorical: Mask) -> None:
        self.categorical, self.columns, self.sources = (
            categorical,
            len(categorical),
            np.arange(len(categorical)),
        )
        self.bowled: Mask = ~categorical  # where the ends of the range are expected to be worse
        self._circles: dict[int, int] = {}  # for each column, the feature that holds its sine
        self._tables: dict[int, tuple[list[int], Array]] = {}

    @classmethod
    def of(cls, space: Space, mixed: Collection[str] = ()) -> Self:
        """`mixed` names the parts of mixtures."""
        features = cls(space.categorical.copy())
        features.bowled &= ~(
            space.context | space.periodic | [each.name in mixed for each in space.parameters]
        )
        for column, parameter in enumerate(space.parameters):
            if space.periodic[column]:
                [features._circles[column]] = features._added(column, 1)
            elif isinstance(parameter, CategoricalParameter) and parameter.descriptors:
                table = _table(parameter)
                # Descriptors that leave two categories alike only add to what tells them apart.
                apart = len(np.unique(table[: len(parameter.values)], axis=0)) == len(parameter.values) > 1
                features.categorical[column] = not apart
                own = [column] * apart + features._added(column, table.shape[1] - apart)
                features._tables[column] = own, table
        return features

    def _added(self, column: int, count: int) -> list[int]:
        self.sources = np.append(self.sources, np.full(count, column))
        self.categorical, self.bowled = (np.pad(mask, (0, count)) for mask in (self.categorical, self.bowled))
        return list(range(len(self.sources) - count, len(self.sources)))

    def __call__(self, x: Array) -> Array:
        if not self._circles and not self._tables:
            return x
        features = x[:, self.sources]
        for column, sine in self._circles.items():
            angles = 2 * np.pi * x[:, column]
            features[:, column], features[:, sine] = (
                0.5 + RADIUS * np.cos(angles),
                0.5 + RADIUS * np.sin(angles),
            )
        for column, (own, table) in self._tables.items():
            features[:, own] = table[np.where(x[:, column] < -len(table), 0, x[:, column]).astype(int)]
        return features

    def pull_back(self, by_features: Array, x: Array) -> Array:
        """A gradient in the features, as one in the coordinates."""
        gradient = by_features[:, : self.columns]
        for column, sine in self._circles.items():
            angles = 2 * np.pi * x[:, column]
            turn = np.cos(angles) * by_features[:, sine] - np.sin(angles) * by_features[:, column]
            gradient[:, column] = 2 * np.pi * RADIUS * turn
        gradient[:, list(self._tables)] = 0
        return gradient


def _table(parameter: CategoricalParameter) -> Array:
    """A row for each coordinate, so the retired values count from the end. Columns span about [0, 1]."""
    assert parameter.descriptors
    offered = np.array([parameter.descriptors[label(value)] for value in parameter.values])
    unit = abs(offered).max(axis=0) + 1e-300
    mean = (offered / unit).mean(axis=0)
    retired = [parameter.descriptors.get(label(value), mean * unit) for value in reversed(parameter.retired)]
    table, count = np.vstack([offered, *retired]) / unit - mean, len(offered)
    table /= table[:count].std(axis=0) + 1e-9
    if table.shape[1] > MOST_DESCRIPTORS:
        table = table @ np.linalg.svd(table[:count], full_matrices=False)[2][:MOST_DESCRIPTORS].T
    # As spread out in all as two numeric parameters, or as one if there is one descriptor.
    spread = np.sqrt(np.square(table[:count]).mean(axis=0).sum() / min(table.shape[1], 2)) + 1e-9
    return 0.5 + (table / spread).clip(-20, 20) / 12**0.5
