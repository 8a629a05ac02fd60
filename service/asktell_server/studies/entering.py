"""The rules by which a sheet's rows change trials, or add some. Nothing here touches the database."""

from collections import Counter
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError

from asktell_server.sheets.numbers import Shown
from asktell_server.sheets.reading import Row, Sheet
from asktell_server.spec.errors import Conflict, Invalid, first_refusal, naming, show
from asktell_server.spec.fields import Params, identity
from asktell_server.spec.replies import IMPORT, Trial
from asktell_server.spec.requests import Import, Tell
from asktell_server.storage.transaction import StoredStudy
from asktell_server.studies import findings
from asktell_server.studies.earlier_rows import EarlierRows


@dataclass
class Entry:
    """Enters rows as if each were told."""

    study: StoredStudy
    sheet: Sheet
    request: Import
    known: dict[int, Trial]
    changed: dict[int, Trial] = field(default_factory=dict)
    new: list[Trial] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    now: datetime = field(default_factory=lambda: datetime.now(UTC))

    def settles(self, row: Row) -> bool:
        """False for a result without a trial, which is left for `add`."""
        number, state, study = row.own.get("trial"), row.own.get("state", "pending"), self.study
        with naming(f"row {row.number}"):
            if row.own.get("uid", study.uid) != study.uid:
                raise Conflict(
                    f"its uid {show(row.own['uid'])} is another study's; import it there, or "
                    "delete the columns uid and trial to add its results here"
                )
            if number and number not in self.known:
                raise Invalid(
                    f"the study has no trial {number}; to add the row as a new result, blank its trial"
                )
            ended = state != "pending" and (number or state not in ("cancelled", "expired"))
            is_sample = study.definition.by_preference and state == "pending" and row.params and not number
            if not (ended or is_sample or row.values.keys() & study.definition.outcomes):
                self.counts["blank"] += 1
                if number:
                    self._annotate(self._trial(number), row)
            elif number:
                self._merge(self._trial(number), row)
            elif row.own.keys() >= {"uid", "state"} and state == "pending":
                raise Invalid(
                    "it comes from a worksheet but has lost its trial; put the id back, or blank its uid"
                )
            else:
                return False
        return True

    def _trial(self, number: int) -> Trial:
        return self.changed.get(number) or self.known[number]

    def _annotate(self, trial: Trial, row: Row) -> None:
        """The result may come by another way, so what was really run is kept now."""
        if trial.state == "pending":
            told = _told(
                replace(row, values={}, sd={}, fidelity=None), trial, params=self._params(row, trial)
            )
            if (after := findings.annotated(self.study.definition, trial, told)) is not trial:
                self.changed[trial.id] = after

    def add(self, rows: list[Row], imported: list[Trial]) -> None:
        settings = [(row, self._setting(row)) for row in rows]
        earlier = EarlierRows(self.study.definition, self.sheet, settings, imported)
        for index, (row, params) in enumerate(settings):
            with naming(f"row {row.number}"):
                if trial := earlier.found.get(index):
                    self._merge(trial, row)
                elif self.request.lookalikes != "new" and (trial := earlier.lookalike(index)):
                    self._merge(trial, self._as_the_same(trial, row))
                else:
                    self._add(row, params)

    def _as_the_same(self, trial: Trial, row: Row) -> Row:
        """The row without the extra cells that the trial has already."""
        if not self.request.lookalikes:
            raise Conflict(
                f"it equals trial {trial.id}, imported before, in all but its extra columns; "
                'say whether such rows are the same experiments, as lookalikes="same" or lookalikes="new"'
            )
        known = trial.values.keys() - self.study.definition.outcomes
        return replace(
            row,
            values={name: shown for name, shown in row.values.items() if name not in known},
            metadata={name: value for name, value in row.metadata.items() if name not in trial.metadata},
        )

    def _add(self, row: Row, params: Params) -> None:
        if "comparisons" in row.own:
            raise Invalid("its comparisons name trials by id; move a study by backup and restore")
        told = _told(row, None, params=params, worker=row.own.get("worker", self.request.worker))
        self.new.append(findings.unasked(self.study.definition, told, told.worker, self.now, IMPORT))
        self.counts["added"] += 1

    def _setting(self, row: Row) -> Params:
        with naming(f"row {row.number}"):
            return self.study.definition.accept(self._params(row, None))

    def _params(self, row: Row, trial: Trial | None) -> Params:
        """Those that say something new."""
        params = {}
        for name, cell in row.params.items():
            earlier = findings.versions(trial, ("params", name)) if trial else []
            earlier += findings.versions(trial, ("planned", name)) if trial and trial.planned else []
            value = self.sheet.value(name, cell, earlier)
            if identity(value) not in map(identity, earlier):
                params[name] = value
        return params

    def _merge(self, trial: Trial, row: Row) -> None:
        told, after = _told(row, trial, params=self._params(row, trial) or None), trial
        if told.model_fields_set:
            after = findings.merged(self.study.definition, trial, told, self.now)
        if after is not trial:
            self.changed[trial.id] = after
        self.counts["unchanged" if after is trial else "added"] += 1


def _told(row: Row, trial: Trial | None, **fields: Any) -> Tell:
    """A number that shows a stored one is that one."""

    def number(shown: Shown, *key: str) -> float:
        stored = findings.versions(trial, key) if trial else []
        return float(next(filter(shown.stands_for, stored), shown.value))

    for kind, numbers in (("values", row.values), ("sd", row.sd)):
        fields[kind] = {name: number(shown, kind, name) for name, shown in numbers.items()} or None
    state, note = row.own.get("state"), row.own.get("note")
    if state not in ("pending", "stopped") and not (trial and state in findings.versions(trial, ("state",))):
        fields["state"] = state
    if note and not (trial and note.split() == (trial.note or "").split()):
        fields["note"] = note
    fidelity = row.fidelity and number(row.fidelity, "fidelity")
    try:
        return Tell(
            **fields, fidelity=fidelity, excluded=row.own.get("excluded"), metadata=row.metadata or None
        )
    except ValidationError as error:
        raise first_refusal(error) from None
