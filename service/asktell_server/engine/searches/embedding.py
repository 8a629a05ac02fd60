"""REMBO (Wang et al. 2016): search z in a small box, and run clip(A z) on parameters scaled to [-1, 1].

The GP compares the settings themselves, which is the paper's high-dimensional kernel. So z is never stored,
and results from outside the embedding count too.
"""

import numpy as np

from asktell_server.engine.acquisition.worth import Acquisition, Worth
from asktell_server.engine.arrays import Array, Random
from asktell_server.engine.searches.box import Box
from asktell_server.engine.searches.region import BoxRegion, Filter
from asktell_server.engine.space import Space
from asktell_server.spec.parameters import FloatParameter


class Embedding:
    """`inner` is the box of z, scaled to [0, 1]."""

    def __init__(self, space: Space, dimensions: int, seed: int) -> None:
        self.space = space
        self.inner = Space(
            [FloatParameter(name=f"z{i}", type="float", low=0, high=1) for i in range(dimensions)]
        )
        # The paper's box has the half side sqrt(d). Past two dimensions, nearly all of that is clipped.
        half_side = min(dimensions**0.5, 2 / dimensions**0.5)
        self._matrix = half_side * np.random.default_rng([seed, 0, 2]).normal(
            size=(dimensions, space.dimensions)
        )

    def lift(self, inner: Array) -> Array:
        return self.space.project(self.space.levels_at((0.5 + (inner - 0.5) @ self._matrix).clip(0, 1)))

    def lowered(self, acquisition: Acquisition) -> Acquisition:
        def of_inner(inner: Array) -> Worth:
            points = self.lift(inner)
            worth, moving = acquisition(points), self.space.continuous & (points > 0) & (points < 1)
            return Worth(worth.value, lambda: (moving * worth.gradient()) @ self._matrix.T)

        return of_inner

    def beneath(self, point: Array, rng: Random) -> Array:
        """A setting's z, or one close to it: the nearest of many, moved to fit what is not clipped."""
        tries = self.inner.sample(256, rng)
        start = tries[self.space.distances(self.lift(tries), point[None]).argmin()]
        free = ~self.space.categorical & (point > 0) & (point < 1)
        missing = point - 0.5 - (start - 0.5) @ self._matrix
        return (start + np.linalg.lstsq(self._matrix.T[free], missing[free])[0]).clip(0, 1)


class EmbeddedRegion:
    def __init__(self, embedding: Embedding, centre: Array, rng: Random) -> None:
        self.space, self._embedding, inner = embedding.space, embedding, embedding.inner
        self._inner = BoxRegion(inner, embedding.beneath(centre, rng), Box.of(inner), rng)

    def candidates(self, each: int) -> Array:
        return self._embedding.lift(self._inner.candidates(each))

    def search(self, acquisition: Acquisition, allowed: Filter, picks: int = 1) -> Array:
        lift = self._embedding.lift
        return lift(
            self._inner.search(self._embedding.lowered(acquisition), lambda z: allowed(lift(z)), picks)
        )
