"""The progress bar of `Study.optimize`, on standard error."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from asktell.records import Trial
lazy from asktell.study import Study


class Display:
    """Counts this call's trials, or their fidelity. Without a terminal, it prints each new best."""

    def __init__(self, study: Study, trials: int | None, enabled: bool) -> None:
        first = study.objectives[0]
        has_one_best = len(study.objectives) == 1 and first["goal"] != "target" and not study.limits
        self._outcome, self._sign = (
            first["name"] if has_one_best else "",
            -1 if first["goal"] == "maximize" else 1,
        )
        self._best: float | None = None
        self._failed, self._enabled = 0, enabled
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=24),
            MofNCompleteColumn(),
            TimeElapsedColumn(),
            TextColumn("{task.fields[summary]}", markup=False),
            console=self._console,
            redirect_stdout=Console().is_terminal,  # what the objective prints to a file stays there
            disable=not enabled,
        )
        fidelity = study.fidelity or {}
        self._full, self._counts_fidelity = fidelity.get("high"), not trials and fidelity.get("budget")
        total = trials or (fidelity["budget"] if fidelity else study.budget)
        self._task = self._bar.add_task(study.name, total=total, summary="")

    def advance(self, trial: Trial) -> None:
        value = trial.values.get(self._outcome)
        if not trial.values:
            self._failed += 1
        elif (
            value is not None
            and trial.fidelity == self._full
            and (self._best is None or self._sign * (value - self._best) < 0)
        ):
            self._best = value
            if self._enabled and not (self._console.is_terminal or self._console.is_jupyter):
                self._console.print(f"trial {trial.id}: {self._outcome} {value:.6g}, this run's best so far")
        parts = [] if self._best is None else [f"best {self._outcome} in this run {self._best:.6g}"]
        parts += [f"{self._failed} failed"] if self._failed else []
        self._bar.update(
            self._task, advance=trial.fidelity if self._counts_fidelity else 1, summary=", ".join(parts)
        )

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
