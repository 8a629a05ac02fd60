"""Brings the shares of a polytope onto their parameters' steps, and keeps them within it."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy.linalg import block_diag
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.spatial.distance import cdist

from asktell_server.engine.arrays import Array, Mask
from asktell_server.engine.axes import Ordered, Stepped
from asktell_server.engine.restricted.polytope import Empty, Polytope

MOVES = 1024
MATCH = 1e-13
ANCHORS = 64
SOLVED_ANCHORS = 8  # where rounding finds none
SOLVER_SECONDS = 2.0


class Lattice:
    def __init__(self, polytope: Polytope, axes: Mapping[int, Stepped | Ordered], least: Array, span: Array):
        self._polytope, self._axes, self._least, self._span = polytope, axes, least, span
        self._continuous: Mask = ~np.isin(np.arange(len(span)), list(axes))
        self._steps = np.zeros(len(span))  # from end to end, where they are even
        for index, axis in axes.items():
            self._steps[index] = axis.size - 1 if isinstance(axis, Stepped) else 0

    def on_steps(self, u: Array) -> Array:
        """Where rounding does not find its way back in, the nearest anchor stands in. Raises Empty."""
        u = self._rounded(u)
        if (lost := ~self._polytope.holds(u)).any():
            u[lost] = self._anchors[cdist(u[lost], self._anchors).argmin(axis=1)]
        return u

    def _stepped(self, u: Array, steps: int) -> Array:
        """Each share at that many levels from its nearest."""
        counts = self._steps.clip(1)
        u = np.where(self._steps, (np.rint(u * counts) + steps).clip(0, counts) / counts, u)
        for index, axis in self._axes.items():
            if self._steps[index]:
                continue
            least, span = self._least[index], self._span[index]
            levels = axis.nearest(axis.places(least + u[:, index] * span)) + steps
            u[:, index] = (axis.numbers(axis.coordinates(levels.clip(0, axis.size - 1))) - least) / span
        return u

    def _rounded(self, wanted: Array) -> Array:
        u = self._evened(self._stepped(wanted, 0))
        rows = np.flatnonzero(~self._polytope.holds(u))
        for _ in range(2 + len(self._axes)):
            if not len(rows):
                break
            u[rows], moved = self._bettered(u[rows], wanted[rows])
            rows = rows[moved & ~self._polytope.holds(u[rows])]
        u = self._evened(u)
        if self._polytope.tight.any() and len(lost := np.flatnonzero(~self._polytope.holds(u))):
            u[lost] = self._balanced(u[lost])
        return u

    def _balanced(self, u: Array) -> Array:
        """Equations with uneven weights need several steps at once. Two sets of moves meet in the middle."""
        moves, effects, mix = self._moves
        wanted = -(self._polytope.excess(u) @ mix)[:, None] - effects
        partners = effects.searchsorted(wanted - MATCH).clip(max=len(effects) - 1)
        rows, firsts = np.nonzero(abs(effects[partners] - wanted) <= MATCH)
        kept = np.random.default_rng(0).permutation(len(rows))[: 16 * len(u)]
        rows, firsts = rows[kept], firsts[kept]
        moved = self._stepped(u[rows] + moves[firsts] + moves[partners[rows, firsts]], 0)
        holds = self._polytope.holds(moved)
        u[rows[holds]] = moved[holds]
        return u

    @cached_property
    def _moves(self) -> tuple[Array, Array, Array]:
        """Of a few steps each, by their effect on a random mix of the equations; and that mix."""
        rng, shape = np.random.default_rng(0), (MOVES, len(self._steps))
        steps = np.rint(rng.normal(size=shape) * rng.uniform(0.5, 5, (MOVES, 1))) * (
            rng.random(shape) < 4 / shape[1]
        )
        moves = np.unique(steps * (self._steps > 0), axis=0) / self._steps.clip(1)
        mix = self._polytope.tight * rng.random(len(self._polytope.rows)) ** 2
        effects = moves @ self._polytope.rows.T @ mix
        return moves[effects.argsort()], np.sort(effects), mix

    def _evened(self, u: Array) -> Array:
        """The continuous shares make up for the others."""
        return self._polytope.swept(u, self._continuous) if self._continuous.any() else u

    def _bettered(self, u: Array, wanted: Array) -> tuple[Array, Mask]:
        """After the one step that does most for the rows, if any. Of equals, that which strays least."""
        moves = np.hstack([self._stepped(u, 1) - u, self._stepped(u, -1) - u])
        excess, after = self._polytope.excess(u), np.zeros(moves.shape)
        for over, row in zip(excess.T, self._polytope.rows, strict=True):
            after += np.maximum(over[:, None] + moves * np.tile(row, 2), 0)
        off, every = np.tile(u - wanted, 2), np.arange(len(u))
        best = (after + 1e-6 * (abs(off + moves) - abs(off))).argmin(axis=1)
        moved = after[every, best] < excess.clip(0).sum(axis=1) * (1 - 1e-9)
        u[every, best % u.shape[1]] += moved * moves[every, best]
        return u, moved

    @cached_property
    def _anchors(self) -> Array:
        """Some points that are known to hold."""
        rng = np.random.default_rng(0)
        u = self._rounded(self._polytope.sample(ANCHORS, rng))
        if not self._polytope.holds(u).any():
            u = self._rounded(
                np.array([self._solved(aim) for aim in rng.normal(size=(SOLVED_ANCHORS, u.shape[1]))])
            )
        if not (holds := self._polytope.holds(u)).any():
            raise Empty
        return u[holds]

    def _solved(self, aim: Array) -> Array:
        """By integer programming. A share is a number of steps, or one of some ordered values."""
        worths, highest, whole, choices = [], list[float](), list[bool](), []
        for index in range(len(aim)):
            axis, shares = self._axes.get(index), np.ones(1)
            if isinstance(axis, Ordered):
                numbers = axis.numbers(axis.coordinates(np.arange(axis.size, dtype=float)))
                shares = (numbers - self._least[index]) / self._span[index]
            steps = self._steps[index] or 1
            worths.append(shares[None] / steps)
            choices.append(np.full((1, len(shares)), float(isinstance(axis, Ordered))))
            highest += [steps] * len(shares)
            whole += [axis is not None] * len(shares)
        to_shares, chosen = block_diag(*worths), block_diag(*choices)
        scale, one = min(max(highest), 1e6), chosen.max(axis=1)  # a step must be noticed
        found = milp(
            aim @ to_shares,
            integrality=np.array(whole, int),
            bounds=Bounds(0, highest),
            constraints=[
                LinearConstraint(scale * self._polytope.rows @ to_shares, ub=scale * self._polytope.bounds),
                LinearConstraint(chosen, one, one),
            ],
            options={"time_limit": SOLVER_SECONDS, "mip_rel_gap": 1},
        )
        if found.x is None:
            raise Empty
        return to_shares @ found.x
