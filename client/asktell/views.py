"""What people are shown of studies and trials, as tables of text, in a terminal and a notebook alike."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from asktell.flat import Column, cells, declared, results, titled, verdicts
from asktell.text import counted, printable, quoted, spelt
lazy from asktell.records import Best, Trial

NO_RESULTS = "No results yet."

Definition = Mapping[str, Any]  # a study's fields, as many as are known


class Table(NamedTuple):
    """All its text is printable. Without a header, each row is a name and a value."""

    header: list[str]
    rows: list[list[str]]
    title: str = ""


def trials(listed: Sequence[Trial], study: Definition | None = None, title: str = "") -> Table:
    """Only the columns that hold something, and the study's parameters in its order."""
    if not listed:
        return Table([], [], "No trials.")
    return _table([_trial(trial, study or {}) for trial in listed], study or {}, title)


def _trial(trial: Trial, study: Definition) -> dict[Column, Any]:
    own = {"comparisons": verdicts(trial), "excluded": trial.excluded, "note": trial.note}
    expected = trial.prediction if trial.state == "pending" else {}
    said = {name: value for name, value in own.items() if value}
    return results(trial, study) | cells("expected", expected) | cells("own", said)


def _table(rows: list[dict[Column, Any]], study: Definition, title: str) -> Table:
    filled = {column for row in rows for column in row}
    columns = titled([[column for column in declared(study) if column in filled], *rows])
    texts = [[spelt(row.get(column)) for column in columns] for row in rows]
    return Table(list(map(printable, columns.values())), texts, title)


def best(found: Best, study: Definition | None = None) -> list[Table]:
    measured = [trial for trial in found.observed if trial.values]
    rows = [
        {("key", "trial"): each.trial or "new"}
        | cells("params", each.params)
        | cells("expected", each.prediction)
        for each in found.recommended
    ]
    tables = [trials(measured, study, "Best measured"), _table(rows, study or {}, "Recommended")]
    return [table for table in tables if table.rows] or [Table([], [], NO_RESULTS)]


def studies(listed: Sequence[Definition]) -> Table:
    if not listed:
        return Table([], [], "No studies.")
    states = ("completed", "pending", "failed")
    rows = [
        [
            printable(each["name"]),
            str(sum(each["counts"].values())),
            *(str(each["counts"].get(state, 0)) for state in states),
            spelt(each["budget"]),
            each["created_at"][:10],
            _goals(each),
        ]
        for each in listed
    ]
    return Table(["study", "trials", *states, "budget", "created", "goal"], rows)


def study(fields: Definition) -> list[Table]:
    fidelity, counts = fields["fidelity"], fields.get("counts")
    facts = [
        ("study", fields["name"]),
        ("goal", _goals(fields)),
        *(("limit", _bounded(limit["name"], limit)) for limit in fields["limits"]),
        *(("constraint", _bounded(_sum(each["coefficients"]), each)) for each in fields["constraints"]),
        ("forbidden", fields.get("forbidden") and counted(len(fields["forbidden"]), "combination")),
        ("candidates", fields.get("candidate_count")),
        ("replicates", fields.get("replicates") and "allowed"),
        ("fidelity", fidelity and f"{fidelity['name']}, {_range(fidelity)}"),
        ("fidelity budget", fidelity and spelt(fidelity["budget"])),
        ("budget", fields["budget"]),
        ("trials", counts and (", ".join(f"{n} {state}" for state, n in counts.items() if n) or "none")),
        ("lease", fields["lease_seconds"] and f"{spelt(fields['lease_seconds'])} s"),
        ("method", ", ".join(f"{part} {it['type']}" for part, it in fields.get("method", {}).items() if it)),
        ("seed", spelt(fields.get("seed"))),
    ]
    parameters = [
        [printable(each["name"]), each["type"], printable(_domain(each))] for each in fields["parameters"]
    ]
    return [
        Table([], [[name, printable(str(value))] for name, value in facts if value]),
        Table(["parameter", "type", "values"], parameters),
    ]


def _goals(study: Definition) -> str:
    goals = [
        f"{each['name']} near {spelt(each['target'])}"
        if each["goal"] == "target"
        else f"{each['goal']} {each['name']}"
        for each in study["objectives"]
    ]
    return printable(", ".join(goals)) or "preference"


def _sum(coefficients: Mapping[str, float]) -> str:
    return " + ".join(name if each == 1 else f"{spelt(each)} * {name}" for name, each in coefficients.items())


def _bounded(what: str, bounds: Mapping[str, Any]) -> str:
    low, high = spelt(bounds["min"]), spelt(bounds["max"])
    if low == high:
        return f"{what} = {low}"
    return " <= ".join(filter(None, [low, what, high]))


def _range(bounds: Mapping[str, Any]) -> str:
    return f"{spelt(bounds['low'])} to {spelt(bounds['high'])}"


def _listed(values: Iterable[Any]) -> str:
    return ", ".join(quoted(value) if "," in str(value) else spelt(value) for value in values)


def _domain(parameter: Mapping[str, Any]) -> str:
    has_range = "low" in parameter and not parameter["context"]
    step = parameter.get("step")
    parts = [
        _range(parameter) if has_range else _listed(parameter.get("values", ())),
        f"step {spelt(step)}" if step and (parameter["type"], step) != ("int", 1) else "",
        *(
            flag.replace("_", " ")
            for flag in ("log", "periodic", "per_batch", "context")
            if parameter.get(flag)
        ),
        f"retired: {_listed(parameter['retired'])}" if parameter.get("retired") else "",
        *(
            f"when {name} is {' or '.join(map(spelt, any_of))}"
            for name, any_of in (parameter["when"] or {}).items()
        ),
    ]
    return "; ".join(filter(None, parts))
