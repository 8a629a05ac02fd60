"""The settings that a study may try, as points: rows with one coordinate per parameter.

Searches reach the space only through `sample`, `near`, `neighbours`, `project` and `admits`.
A parameter that does not apply rests at its middle, so that each setting is one point.
A pinned one offers a single value: what an ask has fixed, or the context of the moment.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from asktell_server.engine.arrays import Array, Keys, Mask, Random
from asktell_server.engine.axes import Categories, Continuous, Discrete, Ordered, Pinned, axis_of
from asktell_server.engine.branches import Branches
from asktell_server.spec.conditions import Condition
from asktell_server.spec.fields import Params
from asktell_server.spec.parameters import FloatParameter, Parameter

RESOLUTION = 1e-9  # continuous coordinates closer than this are the same setting
MOST_NEIGHBOURS = 256
FINE = 40  # levels

Layout = tuple[Sequence[Parameter], Mapping[str, Condition], Params, Sequence[Params]]  # Space's arguments


class Space:
    def __init__(
        self,
        parameters: Sequence[Parameter],
        conditions: Mapping[str, Condition] | None = None,
        pins: Params | None = None,
        forbidden: Sequence[Params] = (),
    ) -> None:
        self.parameters, self.dimensions, self.pins = parameters, len(parameters), pins or {}
        self.free_axes = free = [axis_of(parameter) for parameter in parameters]
        self.categorical: Mask = np.array([isinstance(axis, Categories) for axis in free])
        self.context: Mask = np.array([parameter.context for parameter in parameters])
        self.periodic: Mask = np.array([getattr(parameter, "periodic", False) for parameter in parameters])
        self.pinned: Mask = self.context | [parameter.name in self.pins for parameter in parameters]
        self.tied: Mask = np.zeros(self.dimensions, bool)  # to others, by a constraint
        self._axes: dict[str, Continuous | Discrete] = {
            parameter.name: Pinned(axis, self.pins.get(parameter.name)) if pinned else axis
            for parameter, axis, pinned in zip(parameters, free, self.pinned, strict=True)
        }
        axes = list(self._axes.values())
        self._discrete = {
            column: axis for column, axis in enumerate(axes) if not isinstance(axis, Continuous)
        }
        self.continuous: Mask = np.array([isinstance(axis, Continuous) for axis in axes])
        self.levels: Array = np.array([np.inf if isinstance(a, Continuous) else a.size for a in axes], float)
        self.varying: Mask = self.levels > 1
        self.fine: Mask = ~self.categorical & (self.levels >= FINE)  # searched like a continuous parameter
        self._branches = Branches(self._axes, conditions or {})
        self.applies = self._branches.applies
        sizes = {column: axis.size for column, axis in self._discrete.items()}
        # With restrictions it may be an upper bound.
        self.size: int | float = math.inf if self.continuous.any() else self._branches.count(sizes)
        self._rest = np.array([_middle(axis) for axis in free])
        self._pins = self._nearest(self._rest[None])[0]
        self._rounded = np.array([isinstance(axis, Continuous) for axis in free])
        self._salts = np.random.default_rng(0).integers(2**64, size=self.dimensions, dtype=np.uint64)
        self._forbidden = self._keys_by_columns(forbidden)

    @cached_property
    def with_fidelity(self) -> Space:
        return Space([*self.parameters, FloatParameter.model_construct(name="", type="float", low=0, high=1)])

    def encode(self, settings: Sequence[Params]) -> Array:
        [rest] = self._values(self._rest[None]) if self._branches else [{}]
        rest = {name: rest[name] for name in compress(rest, ~self.context)}
        whole = [rest | setting for setting in settings] if rest else settings
        columns = [self.encode_column(name, [setting.get(name) for setting in whole]) for name in self._axes]
        return self.settled(np.column_stack(columns))

    def encode_column(self, name: str, values: Sequence[Any]) -> Array:
        return self._axes[name].encode(values)

    def decode(self, points: Array) -> list[Params]:
        if not self._branches and not self.context.any():
            return self._values(points)
        known = ~self.context | [name in self.pins for name in self._axes]
        pairs = zip(self._values(points), self.applies(self._nearest(points)) & known, strict=True)
        return [dict(compress(setting.items(), applies)) for setting, applies in pairs]

    def _values(self, points: Array) -> list[Params]:
        columns = [axis.decode(column) for axis, column in zip(self._axes.values(), points.T, strict=True)]
        return [dict(zip(self._axes, values, strict=True)) for values in zip(*columns, strict=True)]

    def placed(self, points: Array) -> Array:
        """With the pinned values."""
        return np.where(self.pinned, self._pins, points)

    def contains(self, points: Array, exactly: bool = False) -> Mask:
        """Which results lie within the space, on steps or not. Unless `exactly`, a mixture has leeway."""
        within = (points >= 0) & ((points <= 1) | self.categorical)
        if self.pinned.any():
            fixed = self.applies(points) & (abs(points - self._pins) <= RESOLUTION)
            within = self.context | np.where(self.pinned, fixed, within)
        contained: Mask = np.all(within, axis=1)
        for column, axis in self._discrete.items():
            if isinstance(axis, Ordered) and len(axis.retired):
                contained &= ~np.isin(points[:, column], axis.retired)
        applies = self.applies(points) if self._forbidden else within
        for columns, keys in self._forbidden.items():
            contained &= ~(np.isin(self._hashed(points, [*columns]), keys) & applies[:, columns].all(axis=1))
        return contained

    def admits(self, points: Array) -> Mask:
        """Which points may be suggested: those that it contains exactly, and that are on its list, if any."""
        return self.contains(points, exactly=True)

    def are_candidates(self, keys: Keys) -> Mask:
        """Without a list of candidates, all settings are."""
        return np.ones(len(keys), bool)

    def keys(self, points: Array) -> Keys:
        """A 64-bit hash of each point, equal for the same setting in whatever context."""
        return self._hashed(points, ~self.context)

    def _hashed(self, points: Array, columns: Mask | list[int]) -> Keys:
        some = points[:, columns]
        rounded = np.where(self._rounded[columns], np.rint(some / RESOLUTION), some) + 0.0  # no negative zero
        mixed = rounded.view(np.uint64) ^ self._salts[columns]
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
        keys: Keys = (mixed ^ (mixed >> np.uint64(31))).sum(axis=1, dtype=np.uint64)
        return keys

    def _keys_by_columns(self, combinations: Sequence[Params]) -> dict[tuple[int, ...], Keys]:
        columns, alike = {name: column for column, name in enumerate(self._axes)}, dict[Any, list[Params]]()
        for combination in combinations:
            alike.setdefault(tuple(sorted(combination)), []).append(combination)
        keys = {}
        for names, some in alike.items():
            points, own = np.zeros((len(some), self.dimensions)), [columns[name] for name in names]
            for name in names:
                points[:, columns[name]] = self.encode_column(name, [each[name] for each in some])
            keys[tuple(own)] = self._hashed(points, own)
        return keys

    def distances(self, a: Array, b: Array) -> Array:
        """Euclidean distances, in which two different categories are 1 apart."""
        if not self.categorical.any():
            return cdist(a, b)
        ordered = ~self.categorical
        squared = cdist(a[:, ordered], b[:, ordered], "sqeuclidean")
        return np.sqrt(squared + self.categorical.sum() * cdist(a[:, ~ordered], b[:, ~ordered], "hamming"))

    def from_unit(self, unit: Array) -> Array:
        """The points that stand for positions in the unit cube. Evenly spread ones stay so."""
        return self.settled(self.levels_at(unit))

    def levels_at(self, unit: Array) -> Array:
        """Like `from_unit`, but with a value for the parameters that do not apply too."""
        points = unit.copy()
        for column, axis in self._discrete.items():
            points[:, column] = axis.coordinates(axis.spread(unit[:, column]))
        return points

    def at_random(self, unit: Array) -> Array:
        """The points that stand for independent positions in the unit cube."""
        return self.from_unit(unit)

    def sample(self, count: int, rng: Random) -> Array:
        return self.at_random(rng.random((count, self.dimensions)))

    def sample_levels(self, count: int, rng: Random) -> Array:
        """Like `sample`, but the crowded end of a log scale is as likely as any other level.

        Further points follow, in which each conditional parameter applies, however rare that is.
        """
        count, start = count + len(self._branches), count
        points = rng.random((count, self.dimensions))
        for column, axis in self._discrete.items():
            points[:, column] = axis.coordinates(np.floor(points[:, column] * axis.size))
        self._branches.open_each(points[start:], rng)
        return self.settled(points)

    def everything(self) -> Array:
        """Every point of a finite space, and perhaps some that it does not admit."""
        return self._grown(lambda points, _: points)

    def _grown(self, pruned: Callable[[Array, int], Array]) -> Array:
        """A column at a time. Before each, `pruned` may drop the points that lead nowhere."""
        points = self._pins[None]
        for column in filter(self.varying.item, self._branches.order):
            if not len(points := pruned(points, column)):
                break
            axis, applies = self._discrete[column], self._branches.opens(column, points)
            grown = np.tile(points[applies], (axis.size, 1))
            grown[:, column] = axis.coordinates(np.arange(axis.size, dtype=float)).repeat(applies.sum())
            points = np.vstack([points[~applies], grown])
        return self.settled(points)

    def ticks(self, column: int, count: int) -> Array:
        """Up to `count` coordinates of one parameter, evenly spaced from end to end. Categories all count."""
        axis = self._discrete.get(column)
        if axis and (self.categorical[column] or count >= axis.size):
            return axis.coordinates(np.arange(axis.size, dtype=float))
        even = np.arange(count) / (count - 1)
        return axis.coordinates(np.unique(axis.nearest(even))) if axis else even

    def project(self, points: Array) -> Array:
        """The nearest points that may be suggested, unless they are forbidden."""
        return self.settled(self._nearest(points))

    def settled(self, points: Array) -> Array:
        """With the parameters that do not apply at rest."""
        return np.where(self.applies(points), points, self._rest) if self._branches else points

    def _nearest(self, points: Array) -> Array:
        projected = np.where(self.periodic, points % 1, points.clip(0, 1))
        for column, axis in self._discrete.items():
            projected[:, column] = axis.coordinates(axis.nearest(points[:, column]))
        return projected

    def near(self, centre: Array, radii: Array, rng: Random) -> Array:
        """One point for each radius, which differs from the centre in one, a few or all parameters."""
        shape = (len(radii), self.dimensions)
        moved = centre + radii[:, None] * rng.normal(size=shape)
        if self._discrete:
            redrawn = ~self.fine & (self.categorical | (rng.random(shape) < 0.3))
            moved = np.where(redrawn, self.levels_at(rng.random(shape)), moved)
        share = rng.choice([1.5 / self.dimensions, 5 / self.dimensions, 1], (len(radii), 1))
        return self.project(np.where(rng.random(shape) < share, moved, centre))

    def neighbours(self, point: Array, rng: Random) -> Array:
        """Points that differ by one step, or by one category."""
        moves, [applies] = list[tuple[int, float]](), self.applies(point[None])
        for column, axis in self._discrete.items():
            level = axis.nearest(point[column : column + 1])
            others = (
                np.arange(axis.size, dtype=float) if self.categorical[column] else np.r_[level - 1, level + 1]
            )
            others %= axis.size if self.periodic[column] else np.inf
            others = others[applies[column] & (others != level) & (others >= 0) & (others < axis.size)]
            moves += [(column, x) for x in axis.coordinates(rng.permutation(others)[:MOST_NEIGHBOURS])]
        chosen = rng.permutation(len(moves))[:MOST_NEIGHBOURS]
        points = np.tile(point, (len(chosen), 1))
        for neighbour, index in zip(points, chosen, strict=True):
            column, neighbour[column] = moves[index]
        return self.settled(points)


def _middle(axis: Continuous | Discrete) -> float:
    if isinstance(axis, Continuous):
        return 0.5
    return 0.0 if isinstance(axis, Categories) else float(axis.coordinates(axis.nearest(np.array([0.5])))[0])
