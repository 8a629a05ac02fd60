"""The progress bar of `Study.optimize`, on standard error."""

from typing import TYPE_CHECKING, Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from asktell.records import Trial

if TYPE_CHECKING:
    from asktell.study import Study


class Display:
    """Counts this call's trials. Where there is no terminal to draw on, it prints each new best."""

    def __init__(self, study: "Study", trials: int | None, enabled: bool) -> None:
        self._outcome, self._sign = (
            study.objectives[0]["name"],
            -1 if study.objectives[0]["goal"] == "maximize" else 1,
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
        self._task = self._bar.add_task(study.name, total=trials or study.budget, summary="")

    def advance(self, trial: Trial) -> None:
        value = trial.values.get(self._outcome)
        if value is None:
            self._failed += 1
        elif self._best is None or self._sign * value < self._sign * self._best:
            self._best = value
            if self._enabled and not (self._console.is_terminal or self._console.is_jupyter):
                self._console.print(f"trial {trial.id}: {self._outcome} {value:.6g}, the best so far")
        parts = [] if self._best is None else [f"best {self._outcome} {self._best:.6g}"]
        parts += [f"{self._failed} failed"] if self._failed else []
        self._bar.update(self._task, advance=1, summary=", ".join(parts))

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
