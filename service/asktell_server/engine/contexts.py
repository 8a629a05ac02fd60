"""The contexts of a study's trials: the latest that was told, and the span of those that are numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktell_server.engine.arrays import Array
from asktell_server.engine.spaces import Spans
from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import Params


def present(definition: Definition, contexts: NDArray[Any], stated: Array) -> tuple[Params, Spans]:
    """`contexts` has a column for each, with None where it is unknown. `stated` says when each was told."""
    latest, spans = {}, {}
    for name, values, times in zip(definition.contexts, contexts.T, stated.T, strict=True):
        known = np.not_equal(values, np.array(None))
        if len(told := np.flatnonzero(known & ~np.isnan(times))[::-1]):
            latest[name] = values[told[times[told].argmax()]]
        if known.any() and definition.parameter_by_name[name].type in ("float", "int"):
            spans[name] = float(values[known].min()), float(values[known].max())
    return latest, spans
