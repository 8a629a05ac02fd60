"""What a study's budgets have left."""

from dataclasses import dataclass


@dataclass
class Purse:
    """Infinite without a budget."""

    settings: float
    fidelity: float

    def affords(self, fidelity: float, new: bool) -> bool:
        return self.settings >= new and self.fidelity >= fidelity

    def pay(self, fidelity: float, new: bool) -> None:
        self.settings, self.fidelity = self.settings - new, self.fidelity - fidelity
