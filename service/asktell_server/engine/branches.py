"""The conditions of a space, by column: which parameters apply, and how many settings there are."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from asktell_server.engine.arrays import Array, Mask, Random
from asktell_server.engine.axes import Continuous, Discrete
from asktell_server.spec.conditions import Condition

TRIES = 4  # points in which a conditional parameter is made to apply
MOST_CASES = 10_000  # that a count tells apart


class Branches:
    """It is false without conditions. `order` has each column after those that it depends on."""

    def __init__(
        self, axes: Mapping[str, Continuous | Discrete], conditions: Mapping[str, Condition]
    ) -> None:
        columns = {name: column for column, name in enumerate(axes)}
        # For each conditional column, the coordinates that other columns must have.
        self._needs = {
            columns[name]: {
                columns[parent]: np.sort(axes[parent].encode([value for _, value in allowed]))
                for parent, allowed in condition.items()
            }
            for name, condition in conditions.items()
        }
        chains = (column for child, needs in self._needs.items() for column in (*needs, child))
        self.order = list(dict.fromkeys([*chains, *columns.values()]))

    def __len__(self) -> int:
        """How many points `open_each` changes."""
        return TRIES * len(self._needs)

    def applies(self, points: Array) -> Mask:
        applies = np.ones(points.shape, bool)
        for column in self._needs:
            applies[:, column] = self.opens(column, points)
        return applies

    def opens(self, column: int, points: Array) -> Mask:
        """At which points one parameter applies."""
        applies = np.ones(len(points), bool)
        for parent, allowed in self._needs.get(column, {}).items():
            applies &= np.isin(points[:, parent], allowed)
        return applies

    def open_each(self, points: Array, rng: Random) -> None:
        """Changes the points in place, so that each conditional parameter applies in some."""
        for index, needs in enumerate(self._needs.values()):
            for parent, allowed in needs.items():
                points[index :: len(self._needs), parent] = rng.choice(allowed, TRIES)

    def count(self, sizes: Mapping[int, int]) -> int:
        """The settings of a finite space, or more where its conditions are too tangled to follow."""
        cases = Counter({frozenset[int](): 1})  # the settings so far, by which later columns they rule out
        for column in self.order:
            outcomes, later = self._ruled_out_by(column, sizes[column]), Counter[frozenset[int]]()
            for idle, settings in cases.items():
                for more, levels in ({frozenset[int](): 1} if column in idle else outcomes).items():
                    later[(idle | more) - {column}] += settings * levels
            cases = later if len(later) <= MOST_CASES else Counter({frozenset(): later.total()})
        return cases.total()

    def _ruled_out_by(self, parent: int, size: int) -> Counter[frozenset[int]]:
        """How many of a column's levels rule out each set of columns."""
        children = {child: {*needs[parent]} for child, needs in self._needs.items() if parent in needs}
        named = set[float]().union(*children.values())
        outcomes = Counter(
            frozenset(child for child, allowed in children.items() if level not in allowed) for level in named
        )
        return outcomes + Counter({frozenset(children): size - len(named)})
