"""Trials as flat records: a column for each parameter, each outcome and each of the trial's own fields."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

lazy from asktell.records import Trial

Column = tuple[str, str]  # its kind and its name

# The kinds, in the order of their columns.
TITLES = {
    "key": "{}",
    "params": "{}",
    "fidelity": "{}",
    "values": "{}",
    "expected": "expected {}",
    "sd": "sd {}",
    "own": "{}",
    "planned": "planned {}",
    "metadata": "metadata {}",
}
USERS_NAMES = ("params", "fidelity", "values")
OWN_FIELDS = ("excluded", "note", "worker", "proposed_by", "parent", "created_at", "finished_at")


def flattened(trials: Sequence[Trial], study: Mapping[str, Any]) -> list[dict[str, Any]]:
    rows = [results(trial, study) | _bookkeeping(trial) for trial in trials]
    columns = titled([declared(study), *rows])
    return [{title: row.get(column) for column, title in columns.items()} for row in rows]


def declared(study: Mapping[str, Any]) -> list[Column]:
    """The columns that are there even while they are empty."""
    fields = {"parameters": "params", "objectives": "values", "limits": "values"}
    return [(kind, each["name"]) for field, kind in fields.items() for each in study.get(field, ())]


def cells(kind: str, named: Mapping[str, Any]) -> dict[Column, Any]:
    return {(kind, name): value for name, value in named.items()}


def results(trial: Trial, study: Mapping[str, Any]) -> dict[Column, Any]:
    row: dict[Column, Any] = {("key", "trial"): trial.id, ("key", "state"): trial.state}
    if trial.fidelity is not None:
        row["fidelity", (study.get("fidelity") or {}).get("name", "fidelity")] = trial.fidelity
    return row | cells("params", trial.params) | cells("values", trial.values) | cells("sd", trial.sd)


def verdicts(trial: Trial) -> str:
    verbs = {"won": "beat", "lost": "lost to", "tied": "tied with"}
    return ", ".join(f"{verbs[each['result']]} {each['against']}" for each in trial.comparisons)


def _bookkeeping(trial: Trial) -> dict[Column, Any]:
    own = {"comparisons": verdicts(trial)} if trial.comparisons else {}
    own |= {name: getattr(trial, name) for name in OWN_FIELDS}
    planned = {
        name: value for name, value in (trial.planned or {}).items() if value != trial.params.get(name)
    }
    metadata = {
        name: json.dumps(value, ensure_ascii=False) if isinstance(value, dict | list) else value
        for name, value in trial.metadata.items()
    }
    return cells("own", own) | cells("planned", planned) | cells("metadata", metadata)


def titled(rows: Iterable[Iterable[Column]]) -> dict[Column, str]:
    """A distinct title for each column. The user's names come first, and a taken one gets `trial.`."""
    columns = dict.fromkeys(column for row in rows for column in row)
    owners = dict[str, Column]()
    for kind, name in sorted(columns, key=lambda column: (*USERS_NAMES, column[0]).index(column[0])):
        title = TITLES[kind].format(name)
        while title in owners:
            title = f"trial.{title}"
        owners[title] = kind, name
    kinds = list(TITLES)
    in_order = sorted(owners.items(), key=lambda item: kinds.index(item[1][0]))
    return {column: title for title, column in in_order}
