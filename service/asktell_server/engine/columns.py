"""Trials as arrays. This is the engine's door: values are signed here so that lower is better."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from asktell_server.engine.arrays import Array, Keys, Mask
from asktell_server.engine.space import Space
from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.replies import PROMOTION, Revision, Trial


@dataclass(frozen=True)
class Columns:
    """Row i describes trial i + 1."""

    points: Array
    keys: Keys
    plans: Keys  # of what was suggested, which may differ from what was run
    losses: Array  # a column per outcome; NaN where there is nothing to learn from
    sd: Array  # NaN where the noise is unknown
    told: Mask  # it gave a result, at whatever fidelity
    pending: Mask
    leased: Mask  # pending, and may expire
    expired: Mask
    parents: NDArray[np.int64]  # ids, or 0
    again: Mask  # it reissues its parent
    failed: Mask
    taken: Mask  # its setting is not to be suggested again
    charged: Mask  # it counts against the budget
    corrections: NDArray[np.int64]
    steered: Mask  # a GP chose it, or it runs an earlier setting again
    created: Array  # the same for the trials of one ask
    finished: Array  # NaN while it is pending
    stated: Array  # for each context, when it was told; NaN if it was only assumed
    contexts: NDArray[Any]  # as told, since their scale grows with the study
    comparisons: NDArray[Any]  # a list each


def columns_of(definition: Definition, space: Space, trials: Sequence[Trial]) -> Columns:
    def by_outcome(rows: list[dict[str, float]]) -> Array:
        table = [[row.get(name, np.nan) for name in definition.outcomes] for row in rows]
        return np.array(table, float).reshape(len(rows), len(definition.outcomes))

    points = space.encode([trial.params for trial in trials])
    signs, keys = np.array([*definition.signs.values()]), space.keys(points)
    plans, strayed = keys.copy(), [row for row, t in enumerate(trials) if t.planned not in (None, t.params)]
    plans[strayed] = space.keys(space.encode([trials[row].planned or {} for row in strayed]))
    states = np.array([trial.state for trial in trials], str)
    pending, expired = states == "pending", states == "expired"
    included = np.array([not trial.excluded for trial in trials], bool)
    refunded = expired | (states == "cancelled")
    attempts = np.array([trial.attempt for trial in trials], int)
    # A setting that no worker comes back from is avoided like one that fails.
    hopeless = expired & (attempts >= limits.ATTEMPTS)
    losses = signs * by_outcome([{} if trial.excluded else trial.values for trial in trials])
    contexts = [[trial.params.get(name) for name in definition.contexts] for trial in trials]
    stated = [[_stated(trial, name) for name in definition.contexts] for trial in trials]
    asked = [trial.planned is not None and trial.proposed_by != PROMOTION for trial in trials]
    return Columns(
        points=points,
        keys=keys,
        plans=plans,
        losses=losses,
        sd=by_outcome([trial.sd for trial in trials]),
        told=(states == "completed") & included
        if definition.by_preference
        else ~np.isnan(losses).all(axis=1),
        pending=pending,
        leased=pending & np.array([trial.lease_seconds is not None for trial in trials], bool),
        expired=expired,
        parents=np.array([trial.parent or 0 for trial in trials], np.int64),
        again=attempts > 1,
        failed=((states == "failed") | hopeless) & included,
        taken=~refunded | hopeless,
        charged=~refunded & np.array(asked, bool),
        corrections=np.array([sum(_matters(definition, r) for r in t.history) for t in trials], np.int64),
        steered=np.array([trial.proposed_by in ("gp", "reissue") for trial in trials], bool),
        created=np.array([trial.created_at.timestamp() for trial in trials], float),
        finished=np.array([trial.finished_at and trial.finished_at.timestamp() for trial in trials], float),
        stated=np.array(stated, float).reshape(len(trials), len(definition.contexts)),
        contexts=np.array(contexts, object).reshape(len(trials), len(definition.contexts)),
        comparisons=np.fromiter((trial.comparisons or () for trial in trials), object, len(trials)),
    )


def _matters(definition: Definition, revision: Revision) -> bool:
    """Whether a change touched anything that is modelled."""
    if revision.was.get("state") in ("cancelled", "expired"):  # there was nothing to learn from
        return False
    outcomes = {*revision.was.get("values", ()), *revision.was.get("sd", ())}
    return bool(revision.was.keys() & {"state", "params", "excluded"} or outcomes & {*definition.outcomes})


def _stated(trial: Trial, context: str) -> float | None:
    if trial.state not in ("completed", "failed") or context in trial.assumed or not trial.finished_at:
        return None
    changes = (each.at for each in trial.history if "assumed" in each.was)
    return max([trial.finished_at, *changes]).timestamp()
