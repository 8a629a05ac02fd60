"""The part of the unit cube where `rows @ u <= bounds`. It may be thin, or flat as a mixture is.

tight        the rows that hold with equality all over it
directions   span it, stretched to its shape at its analytic centre (Dikin's ellipsoid)
"""

from functools import cached_property

import numpy as np
from scipy.linalg import null_space
from scipy.optimize import linprog

from asktell_server.engine.arrays import Array, Mask, Random

FLAT = 1e-9  # any thinner counts as flat
CLOUD = 256  # points that samples start from
STEPS_FROM_THE_CLOUD = 4
SWEEPS = 12


class Empty(Exception):
    """Nothing satisfies the rows."""


class Polytope:
    def __init__(self, rows: Array, bounds: Array, tolerances: Array) -> None:
        """Rows have unit length. Each may be exceeded by its tolerance, which is for rounding."""
        self.rows, self.bounds, self.tolerances, size = rows, bounds, tolerances, rows.shape[1]
        faces = np.vstack([rows, np.eye(size), -np.eye(size)])
        ends = np.concatenate([bounds, np.ones(size), np.zeros(size)])
        tight, centre, ends = _interior(faces, ends)
        self.tight: Mask = tight[: len(rows)]
        self._flats, self._levels, self._faces, self._ends = (
            faces[tight],
            ends[tight],
            faces[~tight],
            ends[~tight],
        )
        self._lift = np.linalg.pinv(self._flats)
        self._centre, self._directions = self._centred(self._flattened(centre), null_space(self._flats))

    def _flattened(self, u: Array) -> Array:
        return u - (u @ self._flats.T - self._levels) @ self._lift.T

    def _centred(self, centre: Array, basis: Array) -> tuple[Array, Array]:
        """By damped Newton steps, which never leave the polytope."""
        directions = basis
        for _ in range(100 if basis.size else 0):
            q, r = np.linalg.qr(self._faces @ basis / (self._ends - self._faces @ centre)[:, None])
            directions, pull = basis @ np.linalg.inv(r), q.sum(axis=0)
            centre = centre - directions @ pull / (1 + np.linalg.norm(pull))
            if np.linalg.norm(pull) < 0.1:
                break
        return centre, directions

    def excess(self, u: Array) -> Array:
        """Over each row's bound."""
        return u @ self.rows.T - self.bounds

    def holds(self, u: Array) -> Mask:
        return np.all(self.excess(u) <= self.tolerances, axis=1)

    def sample(self, count: int, rng: Random) -> Array:
        return self._walked(self._cloud[rng.integers(CLOUD, size=count)], STEPS_FROM_THE_CLOUD, rng)

    @cached_property
    def _cloud(self) -> Array:
        steps = min(20 + 5 * self._directions.shape[1], 200)
        return self._walked(np.tile(self._centre, (CLOUD, 1)), steps, np.random.default_rng(0))

    def _walked(self, u: Array, steps: int, rng: Random) -> Array:
        """Hit and run (Smith 1984): each step goes to a random place on a random line."""
        for _ in range(steps if self._directions.size else 0):
            ways = rng.normal(size=(len(u), self._directions.shape[1])) @ self._directions.T
            rates = (ways @ self._faces.T) / np.maximum(self._ends - u @ self._faces.T, 1e-300)
            u = u + rng.uniform(1 / rates.min(axis=1), 1 / rates.max(axis=1))[:, None] * ways
        return self._flattened(u).clip(0, 1)

    def project(self, u: Array) -> Array:
        """Nearby points that it holds. Those that sweeps do not bring in are drawn towards the centre."""
        u = self.swept(u, np.ones(u.shape[1], bool))
        if (outside := ~self.holds(u)).any():
            ways = self._flattened(u[outside]) - self._centre
            rates = (ways @ self._faces.T) / (self._ends - self._faces @ self._centre)
            u[outside] = self._centre + ways / rates.max(axis=1, initial=1)[:, None]
        return u.clip(0, 1)

    def swept(self, u: Array, movable: Mask) -> Array:
        """Meets one row after another, by the shortest move within the cube. They may not all hold after."""
        u, flats = u.copy(), self.rows[self.tight]
        if len(flats) > 2:  # sweeps never quite settle between two equations
            u[:, movable] -= self.excess(u)[:, self.tight] @ np.linalg.pinv(flats[:, movable]).T
            u = u.clip(0, 1)
        for _ in range(SWEEPS):
            broken = np.flatnonzero(np.any(self.excess(u) > self.tolerances, axis=0))
            for row, bound in zip(self.rows[broken], self.bounds[broken], strict=True):
                ways = row * (movable & np.where(row > 0, u > 0, u < 1))
                reach = np.maximum(u @ row - bound, 0) / np.maximum(np.square(ways).sum(axis=1), 1e-100)
                u = (u - reach[:, None] * ways).clip(0, 1)
            if not len(broken):
                break
        return u


def _interior(faces: Array, ends: Array) -> tuple[Mask, Array, Array]:
    """The tight faces, a point as far as can be from the others, and the ends once thin is made flat."""
    tight, aim = np.zeros(len(faces), bool), np.append(np.zeros(faces.shape[1]), -1)
    while True:
        loose = np.column_stack([faces, ~tight])
        found = linprog(
            aim,
            loose[~tight],
            ends[~tight],
            loose[tight],
            ends[tight],
            bounds=[*[(None, None)] * faces.shape[1], (None, 1)],
            options={"primal_feasibility_tolerance": FLAT / 10},
        )
        if found.x is None or found.x[-1] < -FLAT:
            raise Empty
        if found.x[-1] > FLAT:
            return tight, found.x[:-1], ends
        binding = np.flatnonzero(~tight)[found.ineqlin.marginals < -FLAT]
        tight[binding] = True
        ends[binding] -= max(found.x[-1], 0)
