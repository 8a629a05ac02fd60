"""A space under linear constraints.

They are linear in the parameters' values, and so in the shares u: a value's place from its parameter's least
to its greatest. Only the parameters that are tied by a constraint, and vary, have one.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from cachetools import LRUCache, cached

from asktell_server.engine.arrays import Array, Mask, Random, Rows
from asktell_server.engine.axes import Continuous, Ordered, Stepped
from asktell_server.engine.restricted.lattice import Lattice
from asktell_server.engine.restricted.polytope import Empty, Polytope
from asktell_server.engine.space import MOST_NEIGHBOURS, Layout, Space
from asktell_server.spec.restrictions import Constraint

ROUNDING = 1e-13  # of the terms of a sum
WEIGHING = 0.01  # of a mixture's total: a result that was weighed out this closely counts as on it
MOST_LISTED = 2_000_000  # coordinates, while settings are being counted


class TooMany(Exception):
    """The space has too many settings to list."""


@cached(LRUCache(16), key=lambda *arrays: tuple((array.shape, array.tobytes()) for array in arrays))
def _polytope(rows: Array, bounds: Array, tolerances: Array) -> Polytope:
    return Polytope(rows, bounds, tolerances)


class ConstrainedSpace(Space):
    def __init__(self, layout: Layout, constraints: Sequence[Constraint]) -> None:
        """Raises Empty if nothing satisfies them."""
        super().__init__(*layout)
        weights = np.array([[c.coefficients.get(p.name, 0) for p in self.parameters] for c in constraints])
        named = weights.any(axis=0)
        self.tied = named & self.varying
        self._columns = np.flatnonzero(self.tied)
        self._numeric = cast(list[Continuous | Stepped | Ordered], self.free_axes)
        self._least, greatest = self._ends(np.flatnonzero(named))
        self._span = greatest - self._least
        self._rows, self._bounds, self._tolerances, self._leeway = self._scaled(
            constraints, weights, greatest
        )
        lengths = np.linalg.norm(self._rows, axis=1)
        if np.any((self._bounds + self._tolerances)[lengths == 0] < 0):
            raise Empty
        if len(self._columns):
            kept, lengths = lengths > 0, lengths[lengths > 0]
            rows, bounds = self._rows[kept] / lengths[:, None], self._bounds[kept] / lengths
            self.polytope = _polytope(rows, bounds, self._tolerances[kept] / lengths)

    def _ends(self, columns: Rows) -> Array:
        """The least and the greatest value of some parameters, and 0 for the others."""
        ends = np.zeros((2, self.dimensions))
        for column in columns:
            parameter, axis = self.parameters[column], self._numeric[column]
            if self.pinned[column]:
                ends[:, column] = self.pins[parameter.name]
            elif isinstance(axis, Continuous):
                ends[:, column] = axis.numbers(np.array([0, 1 - 1e-9 * self.periodic[column]]))
            else:
                ends[:, column] = axis.numbers(axis.coordinates(np.array([0, axis.size - 1.0])))
        return ends

    def _scaled(
        self, constraints: Sequence[Constraint], weights: Array, greatest: Array
    ) -> tuple[Array, Array, Array, Array]:
        """A row for each bound, in shares: its weights, its bound, and what rounding and weighing may add."""
        sides = [
            (sign * row, sign * bound, each.min == each.max)
            for each, row in zip(constraints, weights, strict=True)
            for sign, bound in ((1, each.max), (-1, each.min))
            if bound is not None
        ]
        rows, bounds, equal = map(np.array, zip(*sides, strict=True))
        rows, bounds = rows / (largest := abs(rows).max(axis=1, initial=1e-300))[:, None], bounds / largest
        terms = abs(rows) / self.dimensions @ np.maximum(abs(self._least), abs(greatest)) + 1e-300
        rows, bounds = rows / self.dimensions / terms[:, None], (bounds / self.dimensions / terms).clip(-2, 2)
        leeway = WEIGHING * equal * np.where(bounds, abs(bounds), 0.5)
        tolerances = np.full(len(rows), ROUNDING)
        return (rows * self._span)[:, self._columns], bounds - rows @ self._least, tolerances, leeway

    def shares(self, points: Array) -> Array:
        u = np.empty((len(points), len(self._columns)))
        for index, column in enumerate(self._columns):
            u[:, index] = (
                self._numeric[column].numbers(points[:, column]) - self._least[column]
            ) / self._span[column]
        return u

    def _with(self, points: Array, u: Array) -> Array:
        points = points.copy()
        for shares, column in zip(u.T, self._columns, strict=True):
            numbers = self._least[column] + shares * self._span[column]
            points[:, column] = self._numeric[column].places(numbers)
        return super().project(points)

    def _within(self, points: Array, allowance: Array) -> Mask:
        return np.all(self.shares(points) @ self._rows.T <= self._bounds + allowance, axis=1)

    def contains(self, points: Array, exactly: bool = False) -> Mask:
        allowance = 2 * self._tolerances + (0 if exactly else self._leeway)
        return super().contains(points) & self._within(points, allowance)

    def project(self, points: Array) -> Array:
        return self._mended(super().project(points), lambda u: self.polytope.project(u))

    def from_unit(self, unit: Array) -> Array:
        """A point that breaks a constraint gives way to an evenly drawn one."""
        rng = np.random.default_rng(unit.view(np.uint64).sum())
        return self._mended(super().from_unit(unit), lambda u: self.polytope.sample(len(u), rng))

    def sample_levels(self, count: int, rng: Random) -> Array:
        return self._mended(super().sample_levels(count, rng), lambda u: self.polytope.sample(len(u), rng))

    def _mended(self, points: Array, relaxed: Callable[[Array], Array]) -> Array:
        """`relaxed` gives shares that meet the constraints, but need not lie on steps."""
        if (broken := ~self._within(points, 2 * self._tolerances)).any():
            u = relaxed(self.shares(points[broken]))
            points[broken] = self._with(points[broken], self._lattice.on_steps(u) if self._lattice else u)
        return points

    @cached_property
    def _lattice(self) -> Lattice | None:
        axes = {index: self._numeric[column] for index, column in enumerate(self._columns)}
        stepped = {index: axis for index, axis in axes.items() if not isinstance(axis, Continuous)}
        least, span = self._least[self._columns], self._span[self._columns]
        return Lattice(self.polytope, stepped, least, span) if stepped else None

    def neighbours(self, point: Array, rng: Random) -> Array:
        """In a mixture one step alone leads nowhere, so each is also paired with another."""
        single = super().neighbours(point, rng)
        steps = (single - point)[np.any((single != point) & self.tied, axis=1)]
        pairs = steps[rng.integers(len(steps), size=(2, min(len(steps) ** 2, MOST_NEIGHBOURS)))].sum(axis=0)
        return self.project(np.vstack([single, point + pairs]))

    def slack(self, points: Array) -> tuple[Array, Array, Mask]:
        """For climbing: each row's slack at each point, its gradient, and which rows are equations."""
        polytope, nudge = self.polytope, 1e-6 * np.where(points < 0.5, 1, -1)
        u, gradients = self.shares(points), np.zeros((len(points), len(polytope.rows), self.dimensions))
        rates = (self.shares(points + nudge) - u) / nudge[:, self._columns]
        gradients[..., self._columns] = -polytope.rows * rates[:, None]
        return -polytope.excess(u), gradients, polytope.tight

    def listed(self) -> Array:
        """The settings of a finite space. Raises TooMany."""
        open_: Mask = np.ones(len(self._columns), bool)

        def pruned(points: Array, column: int) -> Array:
            least = self.shares(points)[:, ~open_] @ self._rows[:, ~open_].T
            least += self._rows[:, open_].clip(max=0).sum(axis=1)
            points = points[np.all(least <= self._bounds + 2 * self._tolerances, axis=1)]
            if points.size * self.levels[column] > MOST_LISTED:
                raise TooMany
            open_[self._columns == column] = False
            return points

        return self._grown(pruned)
