"""From a definition to its space, as it is for one ask."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
from cachetools import LRUCache

from asktell_server.engine.arrays import Array
from asktell_server.engine.batch import SMALL_SPACE
from asktell_server.engine.restricted.constrained import ConstrainedSpace, TooMany
from asktell_server.engine.restricted.listed import ListedSpace
from asktell_server.engine.restricted.polytope import Empty
from asktell_server.engine.space import Space
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, show
from asktell_server.spec.fields import Params

Spans = Mapping[str, tuple[float, float]]  # of the values told, for each context that is a range
TRIES = (64, 4096, 65536)  # samples, in the search for one that is not forbidden


class Spaces:
    def __init__(self, definition: Definition) -> None:
        self._definition, self._latest = definition, LRUCache[str, Space](4)

    def of(self, pins: Params, spans: Spans) -> Space:
        """Refuses pins or restrictions that leave no setting."""
        if (key := repr((pins, spans))) not in self._latest:
            try:
                self._latest[key] = self._built(pins, spans)
            except Empty:
                raise self._refusal(pins) from None
        return self._latest[key]

    def _built(self, pins: Params, spans: Spans) -> Space:
        definition = self._definition
        parameters = [
            each.model_copy(update=dict(zip(("low", "high"), spans[each.name], strict=True)))
            if each.name in spans and not getattr(each, "periodic", False)
            else each
            for each in definition.parameters
        ]
        layout = (parameters, definition.conditions, pins, definition.forbidden)
        space = ConstrainedSpace(layout, definition.constraints) if definition.constraints else Space(*layout)
        if candidates := definition.candidates:
            return ListedSpace(
                layout, space, self._candidates, lambda row: definition.accept(candidates[row])
            )
        if isinstance(space, ConstrainedSpace) and space.size < np.inf:
            with suppress(TooMany):
                return ListedSpace(layout, space, space.listed())
        if definition.forbidden and space.size <= SMALL_SPACE:
            return ListedSpace(layout, space, space.everything())
        if definition.constraints or definition.forbidden or pins:
            rng, counts = np.random.default_rng(0), (min(n, 2**22 // space.dimensions) for n in TRIES)
            if not any(space.admits(space.sample_levels(count, rng)).any() for count in counts):
                raise Empty
        return space

    @cached_property
    def _candidates(self) -> Array:
        definition = self._definition
        return Space(definition.parameters, definition.conditions).encode(definition.candidates or [])

    def _refusal(self, pins: Params) -> Invalid:
        definition = self._definition
        given = [name for name in ("constraints", "forbidden", "candidates") if getattr(definition, name)]
        causes = " and ".join(given) or "conditions"
        if fixed := {name: value for name, value in pins.items() if name not in definition.contexts}:
            return Invalid(
                f"fixed {show(fixed)} leaves no setting under the study's {causes}; fix other values"
            )
        return Invalid(
            f"no setting within the parameters' ranges and steps satisfies the {causes}; loosen them"
        )
