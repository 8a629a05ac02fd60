"""What one ask leaves for the next. It can always be rebuilt from the trials."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from asktell_server.spec.parts import KernelName

Groups = tuple[tuple[int, ...], ...]  # of columns; none unless the model is additive


class Fit(BaseModel):
    """Hyperparameters, and what they were fitted to."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    theta: list[float]
    shape: KernelName
    groups: Groups = ()
    outliers: list[int]  # rows of the history
    results: int


class State(BaseModel):
    model_config = ConfigDict(frozen=True)

    version: Literal[1] = 1
    definition: int = 1  # the version that the fits are for
    design_index: int = 0
    corrections: int = 0
    fits: dict[str, Fit] = {}
    fits_since_restart: dict[str, Fit] = {}
    failure_fit: Fit | None = None
    rung: int = 0  # whose values the fits are of

    @classmethod
    def read(cls, text: str | None, definition: int) -> Self:
        try:
            state = cls.model_validate_json(text or "{}")
        except ValidationError:
            state = cls()
        return state if state.definition == definition else state.unlearnt(definition=definition)

    def unlearnt(self, **fields: int) -> Self:
        return type(self).model_validate(
            {"definition": self.definition, "design_index": self.design_index} | fields
        )
