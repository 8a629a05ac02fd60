"""Fills a batch with a model's choices, by one search after another."""

import math
from typing import Protocol

from asktell_server.engine.acquisition.worth import Acquisition
from asktell_server.engine.arrays import Array
from asktell_server.engine.samplers.ground import Ground


class Sampler(Protocol):
    most_searches: int  # in one ask; a larger batch takes several settings from each

    def choose(self, ground: Ground, turn: int, picks: int) -> tuple[Array, str]:
        """Up to that many settings that the ground allows, and what proposed them."""


class ModelSampler(Sampler, Protocol):
    def acquisition(self, ground: Ground) -> Acquisition:
        """What it rates a setting by."""


def fill(sampler: Sampler, ground: Ground) -> None:
    batch = ground.batch
    picks = math.ceil(batch.missing / sampler.most_searches)
    turn = ground.model.history.settings + len(batch.choices)
    for wishes in ground.less_and_less_choosy():
        while batch.missing and len(batch.add(*sampler.choose(wishes, turn, min(picks, batch.missing)))):
            turn += 1
