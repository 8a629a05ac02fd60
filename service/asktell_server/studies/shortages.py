"""Why an ask gets fewer trials than it wants, and whether waiting could help."""

from typing import TYPE_CHECKING

from asktell_server.spec import limits
from asktell_server.spec.errors import show
from asktell_server.spec.fields import Params

if TYPE_CHECKING:
    from asktell_server.engine.history import History

FULL = f"the study is full at {limits.TRIALS:,} trials"
EXHAUSTED = "the space is exhausted: every setting is pending or has been run"
RUNGS_WAIT = "the rungs are waiting for results"
EXPIRES = "unless a pending trial expires"
ENDS = "so nothing is due before a pending trial ends"


def explain(history: History, exhausted: bool, shared: Params, lacks_rival: bool) -> tuple[str, bool]:
    """The reason, and whether a pending trial's end could bring more. `shared` is what the ask has fixed."""
    reason = _reason(history, exhausted)
    passing = reason == RUNGS_WAIT or (reason != FULL and history.may_promote())
    if reason != EXHAUSTED:
        return reason, passing
    if shared:
        reason = f"every setting with {show(shared)} is pending or has been run"
    return reason, passing or lacks_rival


def _reason(history: History, exhausted: bool) -> str:
    definition, purse = history.definition, history.purse()
    if len(history) >= limits.TRIALS:
        return FULL
    if not purse.settings:
        return f"the budget of {definition.budget:,} trials is spent"
    if exhausted or not (fidelity := definition.fidelity):
        return EXHAUSTED
    if history.trials.pending.any() and history.runs.brackets.max() >= 0 and purse.fidelity >= fidelity.high:
        return RUNGS_WAIT
    return f"the budget of {fidelity.budget:,} {show(fidelity.name)} leaves no room for another full run"
