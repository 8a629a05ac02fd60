"""What each column of a sheet holds.

Beside those that a study declares there are the trial's own. One whose name is taken is called `trial.NAME`.
"""

import re
from collections import Counter
from typing import Literal, NamedTuple

from asktell_server.sheets.text import folded, tidied, unguarded
from asktell_server.spec import limits
from asktell_server.spec.definition import Definition
from asktell_server.spec.errors import Invalid, nearest, show
from asktell_server.spec.fields import RESERVED_COLUMNS

OWN = "trial."
READ = (*RESERVED_COLUMNS, "note", "excluded", "metadata", "worker", "comparisons")
FOR_THE_RECORD = ("created_at", "finished_at")


class Column(NamedTuple):
    kind: Literal["own", "params", "outcome", "fidelity", "sd", "extra", "record", "unnamed"]
    name: str


class Columns:
    def __init__(self, definition: Definition) -> None:
        declared = [Column("params", name) for name in definition.parameter_by_name]
        declared += [Column("fidelity", definition.fidelity.name)] if definition.fidelity else []
        declared += [Column("outcome", name) for name in definition.outcomes]
        self.declared, self._outcomes = declared, definition.outcomes
        uses = Counter(folded(column.name) for column in declared)
        self._exact = {column.name: column for column in declared}
        self._loose = {folded(column.name): column for column in declared if uses[folded(column.name)] == 1}

    def _declared(self, title: str) -> Column | None:
        return self._exact.get(title) or self._exact.get(title.strip()) or self._loose.get(folded(title))

    def fit(self, row: list[str]) -> int:
        titles = {unguarded(title) for title in row[: limits.SHEET_COLUMNS]}
        return sum(bool(self._declared(title)) or folded(title) in RESERVED_COLUMNS for title in titles)

    def of(self, header: list[str]) -> list[Column]:
        titles = list(map(unguarded, header))
        while not titles[-1].strip():
            titles.pop()
        if len(titles) > limits.SHEET_COLUMNS:
            raise Invalid(f"it has {len(titles):,} columns; keep to {limits.SHEET_COLUMNS:,}")
        present = {folded(title): tidied(title) for title in titles}
        columns = [self._declared(title) or self._undeclared(title, present) for title in titles]
        for column, uses in Counter(columns).items():
            if uses > 1 and column.kind != "unnamed":
                raise Invalid(f"the column {show(column.name)} is there twice; keep one")
        absent = [column.name for column in self.declared if column not in columns]
        for name in (column.name for column in columns if column.kind == "extra"):
            slips = [nearest(each, absent, 0.75) for each in (re.split(r"[(\[]", name)[0], name) if absent]
            slips += ["trial"] * (
                bool(re.match(r"trial(?!\.)", folded(name))) and Column("own", "trial") not in columns
            )
            if meant := next(filter(None, slips), None):
                raise Invalid(
                    f"it has the column {show(name)} but not {show(meant)}; name it so, or clearly apart"
                )
            if not self._outcomes and folded(name) in ("winner", "loser", "tie"):
                raise Invalid(f"it has the column {show(name)}, but a sheet holds no comparisons; tell them")
        if self._outcomes and {*self._outcomes} <= {*absent} and Column("own", "state") not in columns:
            raise Invalid(
                f"it has no column {' or '.join(map(show, self._outcomes))}; add one with the results"
            )
        return columns

    def _undeclared(self, title: str, present: dict[str, str]) -> Column:
        name = folded(title).removeprefix(OWN)
        if not name or name.startswith("unnamed: "):  # an index, as pandas names it
            return Column("unnamed", "")
        if name == folded(title) and OWN + name in present:
            return Column("extra", tidied(title))
        if name in READ:
            return Column("own", name)
        if name == "sd" and len(self._outcomes) == 1:
            return Column("sd", self._outcomes[0])
        role, _, subject = tidied(title).removeprefix(OWN).partition(" ")
        about = self._declared(subject)
        if role.lower() == "sd" and (about.kind == "outcome" if about else folded(subject) in present):
            return Column("sd", about.name if about else present[folded(subject)])
        if name in FOR_THE_RECORD or role == "former" or (role == "planned" and about):
            return Column("record", tidied(title))
        return Column("extra", tidied(title))
