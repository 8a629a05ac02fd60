"""Lab campaigns on measured tables: a setting's results are looked up."""

import csv
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import moocore
import numpy as np

import asktell
from problems import Params


@dataclass(frozen=True)
class Campaign:
    file: str
    goals: dict[str, str]  # by outcome
    budget: int
    batch: int
    listed: bool = False  # whether the rows are candidates, and not a full grid

    @cached_property
    def rows(self) -> list[Params]:
        with Path(os.environ["ASKTELL_TABLES"], self.file).open(newline="") as file:
            rows = list(csv.DictReader(file))
        return [
            {name: text if text[0].isalpha() else float(text) for name, text in row.items()} for row in rows
        ]

    @cached_property
    def levels(self) -> dict[str, list[Any]]:
        names = (name for name in self.rows[0] if name not in self.goals)
        return {name: sorted({row[name] for row in self.rows}, key=str) for name in names}

    @cached_property
    def losses(self) -> np.ndarray:
        signs = [1 if goal == "minimize" else -1 for goal in self.goals.values()]
        return signs * np.array([[row[name] for name in self.goals] for row in self.rows])

    @cached_property
    def _positions(self) -> dict[tuple[Any, ...], int]:
        return {tuple(row[name] for name in self.levels): index for index, row in enumerate(self.rows)}

    def position(self, params: Params) -> int:
        return self._positions[tuple(params[name] for name in self.levels)]

    def results(self, params: Params) -> dict[str, float]:
        return {name: self.rows[self.position(params)][name] for name in self.goals}

    def study(self) -> dict[str, Any]:
        """The arguments of `create_study`."""

        def parameter(levels: list[Any]) -> Any:
            if isinstance(levels[0], str):
                return levels
            return asktell.Float(min(levels), max(levels)) if self.listed else asktell.Ordinal(levels)

        terms: dict[str, Any] = {goal: name for name, goal in self.goals.items()}
        if self.listed:
            terms["candidates"] = [{name: row[name] for name in self.levels} for row in self.rows]
        return {"parameters": {name: parameter(levels) for name, levels in self.levels.items()}, **terms}

    def missing_volume(self, positions: list[int]) -> float:
        """In percent. The reference is the worst value of each objective."""
        found, whole = (
            moocore.hypervolume(some, ref=self.losses.max(axis=0))
            for some in (self.losses[positions], self.losses)
        )
        return 100 * (1 - found / whole)

    @cached_property
    def top(self) -> np.ndarray:
        """The best 1% of the rows."""
        return np.argsort(self.losses[:, 0], kind="stable")[: len(self.rows) // 100]


CAMPAIGNS = {
    "yield_and_cost": Campaign(
        "direct_arylation_yield_cost.csv", {"yield": "maximize", "cost": "minimize"}, 50, 5
    ),
    "arylation": Campaign("direct_arylation.csv", {"yield": "maximize"}, 50, 5),
    "catalysts": Campaign("oer_plate_3496.csv", {"overpotential": "minimize"}, 600, 1, listed=True),
    "barrels": Campaign("crossed_barrel.csv", {"toughness": "maximize"}, 600, 1, listed=True),
}
