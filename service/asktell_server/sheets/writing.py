"""A study's trials as a CSV file."""

import csv
import io
from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json, to_json

from asktell_server.sheets.columns import FOR_THE_RECORD, OWN, READ, Columns
from asktell_server.sheets.text import folded, guarded, spellings
from asktell_server.spec.definition import Definition
from asktell_server.spec.fields import RESERVED_COLUMNS, identity, whole
from asktell_server.spec.parameters import CategoricalParameter, OrdinalParameter
from asktell_server.spec.replies import Trial

Key = tuple[str, str]  # a column's kind, and its name


def write_csv(definition: Definition, uid: str, trials: Iterable[Trial], decimal: str) -> bytes:
    """Decimal commas come with semicolons."""
    spelt = {
        name: spellings(list(parameter.known.values()))
        for name, parameter in definition.parameter_by_name.items()
        if isinstance(parameter, CategoricalParameter | OrdinalParameter)
    }

    def text(key: Key, value: Any) -> str:
        if isinstance(value, str):
            return guarded(spelt.get(key[1], {}).get(identity(value), value) if key[0] == "params" else value)
        if isinstance(value, bool):
            return str(value).lower()
        return repr(whole(value) if abs(value) < 1e15 else value).replace(".", decimal)

    taken = {folded(column.name) for column in Columns(definition).declared}
    # The columns are known only after the last trial. Until then each row waits as JSON, which is compact.
    layouts, rows = dict[tuple[Key, ...], int](), []
    for trial in trials:
        cells = _cells(definition, taken, uid, trial)
        texts = [text(key, value) for key, value in cells.items()]
        rows.append((layouts.setdefault(tuple(cells), len(layouts)), to_json(texts)))
    titles, keys = _titles(definition, {*layout for layout in layouts}), list(layouts)
    file = io.StringIO()
    writer = csv.writer(file, delimiter=";" if decimal == "," else ",")
    writer.writerow(map(guarded, titles.values()))
    for layout, packed in rows:
        writer.writerow(map(dict(zip(keys[layout], from_json(packed), strict=True)).get, titles))
    written = file.getvalue()
    return written.encode("utf-8" if written.isascii() else "utf-8-sig")  # Excel knows UTF-8 only by the mark


def _cells(definition: Definition, taken: set[str], uid: str, trial: Trial) -> dict[Key, Any]:
    own: dict[str, Any] = {
        "trial": trial.id,
        "state": trial.state,
        "uid": uid,
        "note": trial.note,
        "excluded": trial.excluded or None,
        "metadata": to_json(trial.metadata).decode() if trial.metadata else None,
        "worker": trial.worker,
        "comparisons": to_json(trial.comparisons, exclude_none=True).decode() if trial.comparisons else None,
        "created_at": trial.created_at.isoformat(timespec="seconds"),
        "finished_at": trial.finished_at and trial.finished_at.isoformat(timespec="seconds"),
    }
    declared = definition.parameter_by_name
    own |= {f"sd {name}": sd for name, sd in trial.sd.items()}
    own |= {f"former {name}": value for name, value in trial.params.items() if name not in declared}
    for name, value in (trial.planned or {}).items():
        if name in declared and value != trial.params.get(name):
            own[f"planned {name}"] = value
    cells: dict[Key, Any] = {("own", name): value for name, value in own.items() if value is not None}
    cells |= {("params", name): value for name, value in trial.params.items() if name in declared}
    for name, value in trial.values.items():
        if name in definition.signs:
            cells["outcome", name] = value
        else:  # an update may have given its name to something else
            cells[("own", f"former {name}") if folded(name) in taken else ("extra", name)] = value
    if definition.fidelity and trial.fidelity is not None:
        cells["fidelity", definition.fidelity.name] = trial.fidelity
    return cells


def _titles(definition: Definition, used: set[Key]) -> dict[Key, str]:
    """In their order."""
    users: list[Key] = [*Columns(definition).declared, *sorted(key for key in used if key[0] == "extra")]
    titles = {("own", name): name for name in RESERVED_COLUMNS} | {key: key[1] for key in users}
    taken, extra = (
        {folded(name) for _, name in users},
        {folded(name) for kind, name in users if kind == "extra"},
    )
    listed = [name for name in (*READ, *FOR_THE_RECORD) if name not in RESERVED_COLUMNS]
    by_name = sorted(name for kind, name in used if kind == "own" and " " in name)
    for name in (*by_name, "sd", *listed):
        if ("own", name) in used or name == "note" or name in extra:
            titles["own", name] = OWN + name if folded(name) in taken else name
    return titles
