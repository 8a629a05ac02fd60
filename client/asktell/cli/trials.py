"""asktell ask, tell, correct, trials and best."""

import time
from typing import Annotated, Any, Literal

from typer import Argument, Option

from asktell import views
from asktell.cli import words
from asktell.cli.command import Code, Misuse, end, say
from asktell.cli.options import RETRY_SECONDS, Json, Name, RetryFor, State, Url
from asktell.cli.printing import print_reply
from asktell.cli.remote import find
from asktell.text import quoted, spelt
lazy from asktell.records import Best, Trial

PAIR = "NAME=VALUE"

Fixed = Annotated[list[str] | None, Option(metavar=PAIR, help="Only with this value. May be repeated.")]
Worker = Annotated[str | None, Option(help="Who or what runs the trial.")]
RequestId = Annotated[str | None, Option(metavar="KEY", help="A repeat with the same key acts only once.")]
Values = Annotated[
    list[str] | None, Argument(metavar="RESULT", help="A number, or NAME=NUMBER for each outcome.")
]
Params = Annotated[
    list[str] | None, Option("--param", metavar=PAIR, help="What was really run. May be repeated.")
]
Sd = Annotated[list[str] | None, Option(metavar="RESULT", help="The known noise, written like a result.")]
Fidelity = Annotated[float | None, Option(help="How far it ran, if not to the trial's fidelity.")]
Failed = Annotated[bool, Option("--failed", help="It ran and gave nothing.")]
Cancelled = Annotated[bool, Option("--cancelled", help="It was never run. The budget is refunded.")]
Excluded = Annotated[bool | None, Option("--excluded/--included", help="An excluded result is not modelled.")]
Note = Annotated[str | None, Option(help="Any text, kept with the result.")]


def ask(
    study: Name,
    count: Annotated[int, Option(min=1, help="How many trials.")] = 1,
    fixed: Fixed = None,
    worker: Worker = None,
    lease_seconds: Annotated[float | None, Option(help="They expire if not told within this time.")] = None,
    wait: Annotated[bool, Option("--wait", help="Wait while a pending trial could make room.")] = False,
    request_id: RequestId = None,
    retry_for: RetryFor = RETRY_SECONDS,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """Get the next settings to run.

    Without a trial, the exit code is 10 if the study is done, and 11 if there may be one later.
    """
    found, routes = find(url, study, retry_for)
    fields = {"count": count, "fixed": words.setting(fixed, found), "worker": worker}
    fields |= {"lease_seconds": lease_seconds} | ({"request_id": request_id} if request_id else {})
    reply = routes.post("ask", **fields)
    if wait and reply["status"] == "wait":
        say(f"Waiting: {reply['reason']}")
    while wait and reply["status"] == "wait":
        time.sleep(reply["retry_after"])
        reply = routes.post("ask", **fields)
    if reply["trials"] or as_json:
        _print_trials(reply, found, as_json)
    if reply["status"] == "done":
        end(Code.DONE, f"Done: {reply['reason']}")
    if reply["status"] == "wait":
        end(Code.WAIT, f"No trial now: {reply['reason']}")
    if reply["reason"]:
        say(f"Fewer than {count}: {reply['reason']}")
    if (seconds := reply["trials"][-1]["lease_seconds"]) and not lease_seconds:
        say(f"Tell within {spelt(seconds)} s or the trial expires; --lease-seconds gives longer.")


def tell(
    study: Name,
    trial: Annotated[str, Argument(metavar="TRIAL", help="Its id, or 'new' for a result nobody asked for.")],
    values: Values = None,
    params: Params = None,
    failed: Failed = False,
    cancelled: Cancelled = False,
    beats: Annotated[int | None, Option(metavar="TRIAL", help="It was preferred to this one.")] = None,
    ties: Annotated[int | None, Option(metavar="TRIAL", help="It was as good as this one.")] = None,
    note: Note = None,
    sd: Sd = None,
    fidelity: Fidelity = None,
    excluded: Excluded = None,
    worker: Worker = None,
    request_id: RequestId = None,
    retry_for: RetryFor = RETRY_SECONDS,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """Store a result.

    \b
    asktell tell coating 7 68.4
    asktell tell coating 7 yield=68.4 cost=3 --param temperature=86.1
    asktell tell coating 7 --failed --note "clogged"
    asktell tell coating new 50 --param temperature=80 --param solvent=water
    asktell tell tasting 7 --beats 8
    """
    state, subject = _state(failed, cancelled), _subject(trial, beats, ties)
    if not subject and not params:
        raise Misuse("a new result needs its setting; give each parameter as --param NAME=VALUE")
    found, routes = find(url, study, retry_for)
    fields = subject | _findings(found, values, params, sd) | {"fidelity": fidelity, "excluded": excluded}
    reply = routes.post("tell", **fields, state=state, note=note, worker=worker, request_id=request_id)
    _print_trials(reply, found, as_json)


def correct(
    study: Name,
    trial: Annotated[int, Argument(metavar="TRIAL", help="Its id.")],
    values: Values = None,
    reason: Annotated[str | None, Option(help="Kept in the trial's history.")] = None,
    params: Params = None,
    failed: Failed = False,
    cancelled: Cancelled = False,
    note: Note = None,
    sd: Sd = None,
    fidelity: Fidelity = None,
    excluded: Excluded = None,
    request_id: RequestId = None,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """Change a finished trial.

    What it said before stays in its history. NAME=null withdraws an outcome.
    """
    state = _state(failed, cancelled)
    found, routes = find(url, study)
    fields = _findings(found, values, params, sd) | {"fidelity": fidelity, "excluded": excluded}
    reply = routes.post(
        f"trials/{trial}/correct", **fields, state=state, note=note, reason=reason, request_id=request_id
    )
    _print_trials(reply, found, as_json)


def list_trials(
    study: Name,
    state: State = None,
    last: Annotated[int | None, Option(min=1, metavar="COUNT", help="Only the latest ones.")] = None,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """List the trials."""
    found, routes = find(url, study)
    after = max(sum(found["counts"].values()) - last, 0) if last and not state else 0  # ids count up from 1
    trials = list(routes.trials(state, after))
    _print_trials({"trials": trials[-last:] if last else trials, "next": None}, found, as_json)


def best(
    study: Name,
    scope: Annotated[
        Literal["evaluated", "domain"], Option(help="domain may recommend a setting that has not been run.")
    ] = "evaluated",
    fixed: Fixed = None,
    as_json: Json = False,
    url: Url = None,
) -> None:
    """Show the best result, and the recommended setting."""
    found, routes = find(url, study)
    reply = routes.best(scope, words.setting(fixed, found))
    print_reply(reply, as_json, lambda: views.best(Best.read(reply, routes.uid), found))


def _print_trials(reply: dict[str, Any], study: dict[str, Any], as_json: bool) -> None:
    trials = (Trial.read(each, study["uid"]) for each in reply["trials"])
    print_reply(reply, as_json, lambda: [views.trials(list(trials), study)])


def _state(failed: bool, cancelled: bool) -> str | None:
    if failed and cancelled:
        raise Misuse("--failed and --cancelled are both given; keep one")
    return "failed" if failed else "cancelled" if cancelled else None


def _subject(trial: str, beats: int | None, ties: int | None) -> dict[str, Any]:
    """The fields that say which trials a tell is about."""
    if beats is not None and ties is not None:
        raise Misuse("--beats and --ties are both given; tell one comparison at a time")
    if not trial.isdecimal():
        if trial != "new":
            raise Misuse(f"the trial is {quoted(trial)}; give its id before the result, or the word new")
        if beats is not None or ties is not None:
            raise Misuse("a new trial cannot be compared yet; tell it first, and then use its id")
        return {}
    if beats is not None:
        return {"winner": int(trial), "loser": beats}
    return {"trial": int(trial)} if ties is None else {"tie": [int(trial), ties]}


def _findings(study: dict[str, Any], values: Values, params: Params, sd: Sd) -> dict[str, Any]:
    measured = words.outcomes(values, study)
    return {
        "values" if isinstance(measured, dict) else "value": measured,
        "params": words.setting(params, study) or None,
        "sd": words.outcomes(sd, study),
    }
